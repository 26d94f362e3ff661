// The parts of the headers that need no state. They are here so that no operator's build compiles them again.

namespace ge {

int GetSizeByDataType(DataType type) {
#define AICORE_SIZE(name, number, size) if (type == number) return size;
    AICORE_DATA_TYPES(AICORE_SIZE)
    return -1;
}

int64_t GetSizeInBytes(int64_t elements, DataType type) {
    const int size = GetSizeByDataType(type);
    if (size < 0 || elements < 0) return -1;
    return size > kDataTypeSizeBitOffset ? (elements * (size - kDataTypeSizeBitOffset) + 7) / 8 : elements * size;
}

const char* GetFormatName(Format format) {
#define AICORE_FORMAT_NAME(name, number) if (GetPrimaryFormat(format) == number) return #name;
    AICORE_FORMATS(AICORE_FORMAT_NAME)
    return "RESERVED";
}

std::string TypeUtils::DataTypeToSerialString(DataType type) {
#define AICORE_TYPE_NAME(name, number, size) if (type == number) return type == DT_BF16 ? "DT_BFLOAT16" : "DT_" #name;
    AICORE_DATA_TYPES(AICORE_TYPE_NAME)
    return "UNDEFINED";
}

DataType TypeUtils::SerialStringToDataType(const std::string& name) {
    for (int type = 0; type < DT_MAX; ++type)
        if (DataTypeToSerialString(DataType(type)) == name) return DataType(type);
    return DT_UNDEFINED;
}

Format TypeUtils::SerialStringToFormat(const std::string& name) {
    for (int format = 0; format < FORMAT_END; ++format)
        if (GetFormatName(Format(format)) == name && name != "RESERVED") return Format(format);
    return FORMAT_RESERVED;
}

}  // namespace ge

namespace gert {

Tensor* Anchors::at(size_t index) const { return index < tensors.size() ? tensors[index] : nullptr; }

Tensor* Anchors::at(size_t ir_index, size_t place) const {
    const AnchorInstanceInfo* group = declared(ir_index);
    return group && place < group->count ? at(group->start + place) : nullptr;
}

const AnchorInstanceInfo* Anchors::declared(size_t ir_index) const {
    return ir_index < declarations.size() ? &declarations[ir_index] : nullptr;
}

Range<Shape>* InferShapeRangeContext::range_of(Tensor* tensor) {
    static std::map<Tensor*, Range<Shape>> ranges;
    if (!tensor) return nullptr;
    const Shape& shape = tensor->GetOriginShape();
    return &ranges.try_emplace(tensor, new Shape(shape), new Shape(shape)).first->second;
}

}  // namespace gert

namespace Ops::Base {

const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
    static const gert::Shape one_element{1};
    return shape.IsScalar() ? one_element : shape;
}

std::string ToString(const gert::Shape& shape) {
    std::string text;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) text += (axis ? ", " : "") + std::to_string(shape[axis]);
    return "[" + text + "]";
}

std::string ToString(const std::vector<const gert::Shape*>& shapes) {
    std::string text;
    for (const gert::Shape* shape : shapes) text += (text.empty() ? "" : ", ") + ToString(*shape);
    return "[" + text + "]";
}

}  // namespace Ops::Base

namespace optiling {

bool TilingDef::aicore_declare(const char* type, const char* name, size_t count, const void* member, size_t size) {
    const size_t offset = (aicore_end + size - 1) / size * size, bytes = size * (count ? count : 1);
    aicore_fields.push_back({type, name, count, false, uintptr_t(member) - uintptr_t(this), offset, bytes});
    aicore_end = offset + bytes;
    return true;
}

// A struct starts on a multiple of 8 bytes.
bool TilingDef::aicore_nest(const char* type, const char* name, const void* record, size_t size) {
    aicore_fields.push_back({type, name, 0, false, uintptr_t(record) - uintptr_t(this), GetDataSize(), size});
    aicore_end = GetDataSize() + size;
    return true;
}

bool TilingDef::aicore_nest(const char* type, const char* name, const TilingDef* member) {
    aicore_nest(type, name, member, member->GetDataSize());
    return aicore_fields.back().is_tiling_def = true;
}

void TilingDef::SaveToBuffer(void* buffer, size_t capacity) const {
    if (capacity < GetDataSize())
        return AICORE_LOG_ERROR("%s takes %zu bytes, and its buffer has %zu", aicore_name, GetDataSize(), capacity);
    memset(buffer, 0, GetDataSize());
    for (const Field& field : aicore_fields) {
        const char* member = reinterpret_cast<const char*>(this) + field.member;
        char* place = static_cast<char*>(buffer) + field.offset;
        if (field.is_tiling_def) reinterpret_cast<const TilingDef*>(member)->SaveToBuffer(place, field.size);
        else memcpy(place, member, field.size);
    }
}

}  // namespace optiling

namespace aicore_host {

// A declaration is a list, or a count of ranges, their bounds, and then any single values.
static int64_t place_among(const std::vector<uint64_t>& declared, uint64_t value) {
    const size_t ranges = declared[0] == ASCENDC_TPL_UI_LIST ? 0 : declared[1];
    size_t at = declared[0] == ASCENDC_TPL_UI_LIST ? 1 : 2;
    int64_t passed = 0;
    for (size_t range = 0; range < ranges; ++range, at += 2) {
        if (declared[at] <= value && value <= declared[at + 1]) return passed + value - declared[at];
        passed += declared[at + 1] - declared[at] + 1;
    }
    for (; at < declared.size(); ++at, ++passed)
        if (declared[at] == value) return passed;
    return -1;
}

uint64_t template_key(const char* file, int line, const std::vector<TemplateParameter>& parameters,
                      std::initializer_list<uint64_t> arguments) {
    uint64_t key = 0;
    int shift = 0;
    for (size_t index = 0; index < std::min(parameters.size(), arguments.size()); ++index) {
        const TemplateParameter& parameter = parameters[index];
        const uint64_t value = arguments.begin()[index];
        const int64_t code = parameter.is_listed ? place_among(parameter.declared, value) : value;
        if (code < 0) {
            log_error(file, line, "ASCENDC_TPL_ARGS_DECL does not list %s = %" PRIu64, parameter.name, value);
            return INVALID_TILING_KEY;
        }
        key |= uint64_t(code) << shift;
        shift += parameter.bits;
    }
    return key;
}

}  // namespace aicore_host
