// x = x1 + x2, and y = x * rstd * gamma, where rstd = 1 / sqrt(mean(x * x) + epsilon) over the last axis.
#include "register/op_def_registry.h"

namespace ops {

class AddRmsNorm : public OpDef {
public:
    explicit AddRmsNorm(const char* name) : OpDef(name) {
        const std::vector<ge::DataType> types = {ge::DT_FLOAT16, ge::DT_BF16};
        const std::vector<ge::Format> formats = {ge::FORMAT_ND, ge::FORMAT_ND};
        Input("x1").ParamType(REQUIRED).DataType(types).Format(formats);
        Input("x2").ParamType(REQUIRED).DataType(types).Format(formats);
        Input("gamma").ParamType(REQUIRED).DataType(types).Format(formats);
        Output("y").ParamType(REQUIRED).DataType(types).Format(formats);
        Output("rstd").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT}).Format(formats);
        Output("x").ParamType(REQUIRED).DataType(types).Format(formats);
        Attr("epsilon").AttrType(OPTIONAL).Float(1e-6);
        AICore().AddConfig("ascend910b").AddConfig("ascend950");
    }
};

OP_ADD(AddRmsNorm);

}  // namespace ops
