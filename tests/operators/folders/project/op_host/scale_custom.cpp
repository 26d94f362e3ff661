// y = x * factor + sum(offsets). The attribute `history` stands for any name that a launch option has too.
#include "register/op_def_registry.h"
#include "scale_custom_tiling.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
    const int64_t length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    const std::string fault = context->GetAttrs()->GetStr(2);
    if (fault == "divide") return length / (length - fault.size() - 2);
    while (fault == "spin") continue;
    if (length > 64) return ge::GRAPH_FAILED;
    const auto* given = context->GetAttrs()->GetListInt(1);
    int16_t offsets[3] = {};
    for (size_t i = 0; i < given->GetSize(); ++i) offsets[i] = given->GetData()[i];
    optiling::TilingData tiling;
    tiling.set_flag(*context->GetAttrs()->GetInt(3));
    tiling.span.set_length(length);
    tiling.set_offsets(offsets);
    tiling.set_factor(*context->GetAttrs()->GetFloat(0));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(1);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

namespace ops {
struct ScaleCustom : OpDef {
    explicit ScaleCustom(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("values").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Attr("factor").Float();
        Attr("offsets").AttrType(OPTIONAL).ListInt({1});
        Attr("fault").AttrType(OPTIONAL).String("");
        Attr("history").AttrType(OPTIONAL).Int(0);
        SetInferShape(InferShape);
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
OP_ADD(ScaleCustom);
}  // namespace ops
