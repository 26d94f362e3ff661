// The positive elements of x, whose number only the kernel knows, and their sum added to a cleared output.
#include "../op_kernel/positives_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
    context->GetTilingData<PositivesPlan>()->length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    context->SetSimdNumBlocks(1);
    return ge::GRAPH_SUCCESS;
}

namespace ops {
struct Positives : OpDef {
    explicit Positives(const char* name) : OpDef(name) {
        Input("x").DataTypeList({ge::DT_INT32, ge::DT_FLOAT});
        Output("y").Follow("x").OutputShapeDependOnCompute();
        Output("total").Follow("x", FollowType::DTYPE).InitValue(100);
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Positives);
}  // namespace ops
