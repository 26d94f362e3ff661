// The toolkit's log and error manager. An error goes to Python with its line; the other levels are off.
#pragma once
#include <string>
#include <vector>

namespace aicore_host {

void log_error(const char* file, int line, const char* format, ...);
void note_failure(const char* file, int line);

std::string json(const std::string& text);
std::string json(double number);
inline std::string json(const char* text) { return json(std::string(text)); }
inline std::string json(bool flag) { return flag ? "true" : "false"; }
template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
std::string json(T number) {
    if constexpr (std::is_enum_v<T>) return std::to_string(static_cast<int64_t>(number));
    else return std::to_string(number);
}
template <class T>
std::string json(const std::vector<T>& items) {
    std::string text;
    for (const T& item : items) text += (text.empty() ? "" : ",") + json(item);
    return "[" + text + "]";
}

}  // namespace aicore_host

#define AICORE_LOG_ERROR(...) ::aicore_host::log_error(__FILE__, __LINE__, __VA_ARGS__)
#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#define DLOG_EVENT 16
#define CheckLogLevel(module, level) ((level) == DLOG_ERROR)
#define AlogCheckDebugLevel(module, level) ((level) == DLOG_ERROR)
#define DlogRecord(module, level, ...) AICORE_LOG_ERROR(__VA_ARGS__)
#define AlogRecord(module, type, level, ...) AICORE_LOG_ERROR(__VA_ARGS__)
#define dlog_error(module, ...) AICORE_LOG_ERROR(__VA_ARGS__)
#define dlog_warn(...) void()
#define dlog_info(...) void()
#define dlog_debug(...) void()

// The operator libraries' CMake files define these labels for their logs.
#define OPS_UTILS_LOG_SUB_MOD_NAME "OP"
#define OPS_UTILS_LOG_PACKAGE_TYPE ""

// These repeat what has just been logged.
#define REPORT_INNER_ERR_MSG(...) void()
#define REPORT_INNER_ERROR(...) void()
#define REPORT_CALL_ERROR(...) void()
#define REPORT_PREDEFINED_ERR_MSG(...) void()
