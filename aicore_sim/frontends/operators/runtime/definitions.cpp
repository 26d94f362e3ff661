// What the operator's sources register, and its description for definition.py.

namespace aicore_host {

template <class T>
static std::map<std::string, T>& registry() {
    static std::map<std::string, T> entries;
    return entries;
}
using Maker = ops::OpDef* (*)(const char*);

Functions& functions_of(const char* op_type) { return registry<Functions>()[op_type]; }

template <class Items, class Describe>
static std::string joined(const Items& items, Describe describe) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : ",") + describe(item);
    return text;
}

template <class Map, class Describe>
static std::string object(const Map& map, Describe describe) {
    return "{" + joined(map, [&](const auto& entry) { return json(entry.first) + ":" + describe(entry.second); }) + "}";
}

template <class T>
static std::string described(const std::deque<T>& items) {
    auto as_is = [](const std::string& text) { return text; };
    return "[" + joined(items, [&](const T& item) { return object(item.members, as_is); }) + "]";
}

static std::string members_of(const ops::Parameters& op) {
    return "\"inputs\":" + described(op.inputs_) + ",\"outputs\":" + described(op.outputs_) +
           ",\"settings\":" + object(op.settings_, [](const std::string& text) { return json(text); });
}

static std::string described(const ops::OpDef* op) {
    auto config = [](const ops::OpAICoreConfig& config) { return "{" + members_of(config) + "}"; };
    return "{" + members_of(*op) + ",\"attributes\":" + described(op->attributes_) +
           ",\"configs\":" + object(op->core_.configs_, config) + "}";
}

static std::string described(const Functions& functions) {
    return "{\"infers_shapes\":" + json(bool(functions.infer_shape.function)) +
           ",\"infers_types\":" + json(bool(functions.infer_type.function)) +
           ",\"tiles\":" + json(bool(functions.tiling.function)) + ",\"value_inputs\":" + json(functions.value_inputs) +
           ",\"computed_shapes\":" + json(functions.computed_shapes) + ",\"private_attributes\":[" +
           joined(functions.private_attributes, [](const std::string& text) { return text; }) + "]}";
}

static std::string described(const optiling::TilingDef* tiling) {
    auto field = [&](const optiling::TilingDef::Field& field) {
        auto* inner = reinterpret_cast<const optiling::TilingDef*>(reinterpret_cast<const char*>(tiling) + field.member);
        return "{\"name\":" + json(field.name) + ",\"count\":" + json(field.count) + ",\"offset\":" + json(field.offset) +
               ",\"kind\":" + (field.is_tiling_def ? described(inner) : json(field.type)) + "}";
    };
    return "{\"name\":" + json(tiling->aicore_name) + ",\"fields\":[" + joined(tiling->aicore_fields, field) + "]}";
}

// Making a definition also registers its functions.
static std::map<std::string, const ops::OpDef*> make_definitions() {
    std::map<std::string, const ops::OpDef*> made;
    for (const auto& [name, make] : registry<Maker>()) made[name] = make(name.c_str());
    return made;
}

static void describe(const std::map<std::string, const ops::OpDef*>& definitions) {
    auto any = [](const auto& entry) { return described(entry); };
    reply("Registry", "\"definitions\":" + object(definitions, any) + ",\"functions\":" +
                          object(registry<Functions>(), any) + ",\"structs\":" +
                          object(registry<const optiling::TilingDef*>(), any));
}

template <class T>
static T& named(std::deque<T>& items, const char* name) {
    for (T& item : items)
        if (item.members["name"] == json(name)) return item;
    return items.emplace_back().set("name", name);
}

}  // namespace aicore_host

bool optiling::aicore_register_struct(const char* user, const TilingDef* example) {
    return aicore_host::registry<const TilingDef*>().emplace(user, example).second;
}

namespace gert {

OpImplRegisterV2& OpImplRegisterV2::InferOutDataTypeSameWithFirstInput() {
    return InferDataType([](InferDataTypeContext* context) {
        for (size_t index = 0; index < context->GetComputeNodeOutputNum(); ++index)
            context->SetOutputDataType(index, context->GetInputDataType(0));
        return ge::GRAPH_SUCCESS;
    });
}

OpImplRegisterV2& OpImplRegisterV2::InputsDataDependency(Indices inputs) {
    return functions_->value_inputs.insert(functions_->value_inputs.end(), inputs), *this;
}

OpImplRegisterV2& OpImplRegisterV2::OutputShapeDependOnCompute(Indices outputs) {
    return functions_->computed_shapes = outputs, *this;
}

}  // namespace gert

namespace ops {

bool aicore_define(const char* op_type, OpDef* (*make)(const char*)) {
    return aicore_host::registry<aicore_host::Maker>().emplace(op_type, make).second;
}

OpParamDef& OpParamDef::DataType(const std::vector<ge::DataType>& types) { return set("types", types); }
OpParamDef& OpParamDef::Format(const std::vector<ge::Format>& formats) { return set("formats", formats); }
OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& values) {
    std::vector<double> numbers;
    for (const ScalarVar& each : values) numbers.push_back(each.value);
    return set("initial", numbers);
}

Parameters::Parameters() = default;
Parameters::Parameters(const Parameters&) = default;
Parameters& Parameters::operator=(const Parameters&) = default;
Parameters::~Parameters() = default;
OpParamDef& Parameters::Input(const char* name) { return aicore_host::named(inputs_, name); }
OpParamDef& Parameters::Output(const char* name) { return aicore_host::named(outputs_, name); }

OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value) {
    return settings_[key] = value, *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* soc, const OpAICoreConfig& config) {
    return configs_[soc] = config, *this;
}

OpDef::OpDef(const char* op_type) : functions_(&aicore_host::functions_of(op_type)), core_{functions_} {}
OpDef::~OpDef() = default;
OpAttrDef& OpDef::Attr(const char* name) { return aicore_host::named(attributes_, name); }

}  // namespace ops
