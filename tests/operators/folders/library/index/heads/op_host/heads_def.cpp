// y[i] = x[i][:size] * scale + bias
#include "register/op_def_registry.h"

namespace ops {
struct Heads : OpDef {
    explicit Heads(const char* name) : OpDef(name) {
        Input("x").ParamType(DYNAMIC).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Input("size").ParamType(REQUIRED).DataType({ge::DT_INT64, ge::DT_INT64}).ValueDepend(OPTIONAL);
        Output("y").ParamType(DYNAMIC).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Attr("scale").AttrType(OPTIONAL).Int(1);
        OpAICoreConfig config;
        config.ExtendCfgInfo("opFile.value", "heads_apt");
        AICore().AddConfig("ascend910b").AddConfig("ascend950", config);
    }
};
OP_ADD(Heads);
}  // namespace ops
