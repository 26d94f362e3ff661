// The operator libraries' logging and checking macros.
#pragma once

namespace Ops::Base {

inline const char* GetOpInfo(const char* name) { return name ? name : "nil"; }
inline const std::string& GetOpInfo(const std::string& name) { return name; }
inline std::string GetOpInfo(const gert::ExtendedKernelContext*) { return gert::ExtendedKernelContext().GetNodeType(); }
inline const char* GetSafeStr(const char* text) { return text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }
std::string ToString(const gert::Shape& shape);
std::string ToString(const std::vector<const gert::Shape*>& shapes);

}  // namespace Ops::Base

namespace aicore_host {
struct Text : std::string {
    Text(const std::string& text) : std::string(text) {}
    Text(const char* text) : std::string(text ? text : "nil") {}
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    Text(T number) : std::string(std::to_string(number)) {}
};
}  // namespace aicore_host

#define unlikely(condition) __builtin_expect((condition), 0)
#define likely(condition) __builtin_expect((condition), 1)

#define AICORE_STATEMENT(expression) do { expression; } while (0)
#define OP_LOGD(...) AICORE_STATEMENT()
#define OP_LOGI(...) AICORE_STATEMENT()
#define OP_LOGW(...) AICORE_STATEMENT()
#define OP_LOGE(op, ...) AICORE_STATEMENT(AICORE_LOG_ERROR(__VA_ARGS__))
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OP_LOGE_LIBOPAPI_REPORT OP_LOGE
#define D_OP_LOGD OP_LOGD
#define D_OP_LOGI OP_LOGI
#define D_OP_LOGW OP_LOGW
#define D_OP_LOGE OP_LOGE
#define OP_CHECK_IF(condition, log, leave) AICORE_STATEMENT(if (condition) { log; leave; })
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, AICORE_LOG_ERROR("%s is nullptr", #pointer), return ge::GRAPH_FAILED)

#define AICORE_TEXT(value) ::aicore_host::Text(value).c_str()
#define AICORE_SHOULD_BE(what, op, name, given, wanted) \
    OP_LOGE(op, "the " what " of %s is %s, and should be %s", AICORE_TEXT(name), AICORE_TEXT(given), AICORE_TEXT(wanted))
#define AICORE_REFUSED(what, op, name, given, reason) \
    OP_LOGE(op, "the " what " of %s is %s: %s", AICORE_TEXT(name), AICORE_TEXT(given), AICORE_TEXT(reason))
#define OP_LOGE_FOR_INVALID_SHAPE(...) AICORE_SHOULD_BE("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) AICORE_SHOULD_BE("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) AICORE_SHOULD_BE("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) AICORE_SHOULD_BE("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) AICORE_SHOULD_BE("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(...) AICORE_SHOULD_BE("tensor count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) AICORE_SHOULD_BE("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) AICORE_SHOULD_BE("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) AICORE_SHOULD_BE("stride", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(...) AICORE_SHOULD_BE("shape", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(...) AICORE_SHOULD_BE("size", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(...) AICORE_SHOULD_BE("format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(...) AICORE_SHOULD_BE("dtype", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR(...) AICORE_SHOULD_BE("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(...) AICORE_SHOULD_BE("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) AICORE_REFUSED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) AICORE_REFUSED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) AICORE_REFUSED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) AICORE_REFUSED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) AICORE_REFUSED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) AICORE_REFUSED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) AICORE_REFUSED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) AICORE_REFUSED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) AICORE_REFUSED("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) AICORE_REFUSED("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) AICORE_REFUSED("tensor count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) AICORE_REFUSED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) AICORE_REFUSED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) AICORE_REFUSED("length", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT(op, name) OP_LOGE(op, "%s is missing", AICORE_TEXT(name))
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(op, name, reason) \
    OP_LOGE(op, "%s is invalid: %s", AICORE_TEXT(name), AICORE_TEXT(reason))
#define OP_LOGE_FOR_INVALID_GRAPH_NODE(op, reason) OP_LOGE(op, "%s", AICORE_TEXT(reason))
#define OP_LOGE_FOR_INVALID_CONFIG(op, file, ...) AICORE_SHOULD_BE("setting", op, __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(op, file, ...) AICORE_REFUSED("setting", op, __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON
