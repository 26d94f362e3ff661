// An operator's definition, and the registry of its functions. What only a graph compiler needs is taken and dropped.
#pragma once
#include <deque>

#include "contexts.h"
#include "reporting.h"

#define AICORE_IGNORED(Self, Name) \
    template <class... Any>        \
    Self& Name(const Any&...) { return *this; }

namespace aicore_host {

template <class Context>
struct Step {
    ge::graphStatus (*function)(Context*) = nullptr;
    const char* file = "";  // where it was registered
    int line = 0;
};

struct Functions {
    Step<gert::InferShapeContext> infer_shape;
    Step<gert::InferShapeRangeContext> infer_range;
    Step<gert::InferDataTypeContext> infer_type;
    Step<gert::TilingParseContext> parse;
    Step<gert::TilingContext> tiling;
    void* (*make_compile_info)() = nullptr;
    std::vector<int32_t> value_inputs, computed_shapes;
    std::vector<std::string> private_attributes;  // as JSON
};

Functions& functions_of(const char* op_type);

// The first registration stands: sources are linked with those for the chosen chip first.
#define AICORE_REGISTERS(Self, Name, Context, step)                                                          \
    Self& Name(ge::graphStatus (*function)(gert::Context*), size_t = 0, const char* file = __builtin_FILE(), \
               int line = __builtin_LINE()) {                                                                \
        if (!functions_->step.function) functions_->step = {function, file, line};                           \
        return *this;                                                                                        \
    }

}  // namespace aicore_host

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
public:
    using Self = OpImplRegisterV2;
    using Indices = std::initializer_list<int32_t>;
    using InferShapeKernelFunc = UINT32 (*)(InferShapeContext*);
    using InferDataTypeKernelFunc = UINT32 (*)(InferDataTypeContext*);
    using TilingKernelFunc = UINT32 (*)(TilingContext*);
    using TilingParseFunc = UINT32 (*)(TilingParseContext*);

    explicit OpImplRegisterV2(const char* op_type) : functions_(&aicore_host::functions_of(op_type)) {}
    AICORE_REGISTERS(Self, InferShape, InferShapeContext, infer_shape)
    AICORE_REGISTERS(Self, InferShapeRange, InferShapeRangeContext, infer_range)
    AICORE_REGISTERS(Self, InferDataType, InferDataTypeContext, infer_type)
    AICORE_REGISTERS(Self, Tiling, TilingContext, tiling)
    template <class CompileInfo>
    Self& TilingParse(TilingParseFunc function, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        if (functions_->parse.function) return *this;
        functions_->parse = {function, file, line};
        functions_->make_compile_info = []() -> void* { return new CompileInfo(); };
        return *this;
    }
    Self& InferOutDataTypeSameWithFirstInput();
    Self& InputsDataDependency(Indices inputs);
    Self& TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement> = {}) {
        return InputsDataDependency(inputs);
    }
    Self& OutputShapeDependOnCompute(Indices outputs);
    template <class T>
    Self& PrivateAttr(const char*, T value) {
        return functions_->private_attributes.push_back(aicore_host::json(value)), *this;
    }
    Self& HostInputs(Indices) { return *this; }
    Self& NullableOutputs(Indices) { return *this; }
    AICORE_IGNORED(Self, GenSimplifiedKey)
    AICORE_IGNORED(Self, InferFormat)

private:
    aicore_host::Functions* functions_;
};

}  // namespace gert

#define AICORE_JOIN_EXPANDED(a, b) a##b
#define AICORE_UNIQUE(counter) AICORE_JOIN_EXPANDED(aicore_registration_, counter)
#define IMPL_OP(op_type) static ::gert::OpImplRegisterV2 AICORE_UNIQUE(__COUNTER__) = ::gert::OpImplRegisterV2(#op_type)
#define IMPL_OP_INFERSHAPE IMPL_OP
#define IMPL_OP_OPTILING IMPL_OP
#define DEVICE_IMPL_OP_OPTILING IMPL_OP

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    ScalarVar(ScalarType, double number) : value(number) {}
    double value;
};

// Each call adds a member to a JSON object, whose names are those of definition.py.
template <class Self>
struct Described {
    template <class T>
    Self& set(const char* member, const T& value) {
        members[member] = aicore_host::json(value);
        return static_cast<Self&>(*this);
    }
    std::map<std::string, std::string> members;
};

struct OpParamDef : Described<OpParamDef> {
    OpParamDef& ParamType(Option option) { return set("option", option); }
    OpParamDef& DataType(const std::vector<ge::DataType>& types);
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types) { return DataType(types).set("any_type", true); }
    OpParamDef& Format(const std::vector<ge::Format>& formats);
    OpParamDef& FormatList(const std::vector<ge::Format>& formats) { return Format(formats).set("any_format", true); }
    OpParamDef& ValueDepend(Option, DependScope = {}) { return set("value_dependent", true); }
    OpParamDef& InitValue(uint64_t value) { return set("initial", std::vector<double>{double(value)}); }
    OpParamDef& InitValue(const ScalarVar& value) { return InitValue(std::vector<ScalarVar>{value}); }
    OpParamDef& InitValue(const std::vector<ScalarVar>& values);
    OpParamDef& OutputShapeDependOnCompute() { return set("computed_shape", true); }
    OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) set("type_from", input);
        return what == FollowType::ALL || what == FollowType::SHAPE ? set("shape_from", input) : *this;
    }
    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    OpParamDef& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    AICORE_IGNORED(OpParamDef, AutoContiguous)
    AICORE_IGNORED(OpParamDef, IgnoreContiguous)
    AICORE_IGNORED(OpParamDef, Scalar)
    AICORE_IGNORED(OpParamDef, ScalarList)
    AICORE_IGNORED(OpParamDef, To)
    AICORE_IGNORED(OpParamDef, Version)
    AICORE_IGNORED(OpParamDef, Comment)
};

#define AICORE_ATTRIBUTE_KIND(Kind, ...)            \
    OpAttrDef& Kind() { return set("kind", #Kind); } \
    OpAttrDef& Kind(__VA_ARGS__ value) { return Kind().set("default", value); }

struct OpAttrDef : Described<OpAttrDef> {
    OpAttrDef& AttrType(Option option) { return set("option", option); }
    AICORE_ATTRIBUTE_KIND(Bool, bool)
    AICORE_ATTRIBUTE_KIND(Int, int64_t)
    AICORE_ATTRIBUTE_KIND(Float, float)
    AICORE_ATTRIBUTE_KIND(String, const char*)
    AICORE_ATTRIBUTE_KIND(ListBool, std::vector<bool>)
    AICORE_ATTRIBUTE_KIND(ListInt, std::vector<int64_t>)
    AICORE_ATTRIBUTE_KIND(ListFloat, std::vector<float>)
    AICORE_ATTRIBUTE_KIND(ListListInt, std::vector<std::vector<int64_t>>)
    AICORE_IGNORED(OpAttrDef, Version)
    AICORE_IGNORED(OpAttrDef, Comment)
};

struct Parameters {
    Parameters();
    Parameters(const Parameters&);
    Parameters& operator=(const Parameters&);
    ~Parameters();
    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    std::deque<OpParamDef> inputs_, outputs_;
    std::map<std::string, std::string> settings_;
};

struct OpAICoreConfig : Parameters {
    OpAICoreConfig(const char* = nullptr) {}
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);
    AICORE_IGNORED(OpAICoreConfig, DynamicCompileStaticFlag)
    AICORE_IGNORED(OpAICoreConfig, DynamicFormatFlag)
    AICORE_IGNORED(OpAICoreConfig, DynamicRankSupportFlag)
    AICORE_IGNORED(OpAICoreConfig, DynamicShapeSupportFlag)
    AICORE_IGNORED(OpAICoreConfig, NeedCheckSupportFlag)
    AICORE_IGNORED(OpAICoreConfig, PrecisionReduceFlag)
};

struct OpAICoreDef {
    AICORE_REGISTERS(OpAICoreDef, SetTiling, TilingContext, tiling)
    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = {});
    AICORE_IGNORED(OpAICoreDef, SetCheckSupport)
    AICORE_IGNORED(OpAICoreDef, SetOpSelectFormat)
    AICORE_IGNORED(OpAICoreDef, SetOpSupportInfo)
    AICORE_IGNORED(OpAICoreDef, SetOpSpecInfo)
    AICORE_IGNORED(OpAICoreDef, SetParamGeneralize)
    AICORE_IGNORED(OpAICoreDef, LaunchWithZeroEleOutputTensors)

    aicore_host::Functions* functions_;
    std::map<std::string, OpAICoreConfig> configs_;
};

class OpDef : public Parameters {
public:
    explicit OpDef(const char* op_type);
    ~OpDef();
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return core_; }
    AICORE_REGISTERS(OpDef, SetInferShape, InferShapeContext, infer_shape)
    AICORE_REGISTERS(OpDef, SetInferShapeRange, InferShapeRangeContext, infer_range)
    AICORE_REGISTERS(OpDef, SetInferDataType, InferDataTypeContext, infer_type)
    AICORE_IGNORED(OpDef, Comment)
    AICORE_IGNORED(OpDef, FormatMatchMode)
    AICORE_IGNORED(OpDef, EnableFallBack)

    aicore_host::Functions* functions_;
    std::deque<OpAttrDef> attributes_;
    OpAICoreDef core_;
};

// Definitions are made in main(), once the constants that they use have been initialised.
bool aicore_define(const char* op_type, OpDef* (*make)(const char*));

}  // namespace ops

#define OP_ADD(Type, ...)                          \
    static const bool AICORE_UNIQUE(__COUNTER__) = \
        ::ops::aicore_define(#Type, [](const char* name) -> ::ops::OpDef* { return new Type(name); })
