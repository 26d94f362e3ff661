// The two pipes to host.py. It sends numbers and counted bytes; each reply is a line of JSON.
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

namespace aicore_host {

static FILE* pipe_named(const char* variable, const char* mode) { return fdopen(atoi(getenv(variable)), mode); }

static FILE* requests() {
    static FILE* pipe = pipe_named("AICORE_SIM_REQUESTS", "r");
    return pipe;
}

static void reply(const char* kind, const std::string& members) {
    static FILE* pipe = pipe_named("AICORE_SIM_REPLIES", "w");
    fprintf(pipe, "{\"type\":\"%s\",%s}\n", kind, members.c_str());
    fflush(pipe);
}

static int64_t read_number() {
    int64_t number;
    if (fread(&number, sizeof number, 1, requests()) != 1) _exit(1);
    return number;
}

// Never freed, and followed by zeros: it may be read as a string, or as a wider number.
static gert::ContinuousVector read_bytes() {
    const size_t size = read_number();
    void* data = calloc(size + 8, 1);
    if (fread(data, 1, size, requests()) != size) _exit(1);
    return {size, data};
}

static std::string read_text() { return static_cast<const char*>(read_bytes().data_); }

std::string json(const std::string& text) {
    std::string quoted = "\"";
    for (unsigned char character : text) {
        char escape[8];
        snprintf(escape, sizeof escape, character < ' ' || strchr("\"\\", character) ? "\\u%04x" : "%c", character);
        quoted += escape;
    }
    return quoted + "\"";
}

std::string json(double number) {
    if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    char text[32];
    snprintf(text, sizeof text, "%.17e", number);
    return text;
}

static std::string place(const char* file, int line) { return "\"file\":" + json(file) + ",\"line\":" + json(line); }

void log_error(const char* file, int line, const char* format, ...) {
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    reply("Logged", place(file, line) + ",\"text\":" + json(text));
}

void note_failure(const char* file, int line) {
    static std::set<std::pair<const char*, int>> noted;
    if (noted.emplace(file, line).second) reply("Failure", place(file, line));
}

static void report_crash(int signal) {
    void* frames[64];
    const int depth = backtrace(frames, std::size(frames));
    std::vector<uint64_t> addresses;
    for (int frame = 1; frame < depth; ++frame) addresses.push_back(uint64_t(frames[frame]));
    fflush(stdout);
    reply("Crash", "\"signal\":" + json(signal) + ",\"stack\":" + json(addresses));
    _exit(1);
}

// Ahead of the operator's own static objects, which may crash too.
__attribute__((constructor(101))) static void catch_crashes() {
    static char room[1 << 17];  // to run on when the stack has overflowed
    const stack_t spare{room, 0, sizeof room};
    sigaltstack(&spare, nullptr);
    struct sigaction action = {};
    action.sa_handler = report_crash;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM}) sigaction(signal, &action, nullptr);
    alarm(atoi(getenv("AICORE_SIM_SECONDS")));
}

}  // namespace aicore_host

// A call of one of the library's host functions, in the tokens and words that decoding.py reads.
namespace aicore {

static std::vector<std::string> tokens;
static std::vector<int64_t> words;

Message& begin(const char* key) {
    static Message message;
    tokens = {key}, words = {};
    return message;
}

void Message::mark(const char* kind, const char* detail) { tokens.push_back(std::string(kind) + detail); }
void Message::more(uint64_t value) { words.push_back(value); }
void Message::word(const char* kind, uint64_t value) { mark(kind), more(value); }

const Number* finish_with_answer() {
    using namespace aicore_host;
    reply("LibraryCall", "\"tokens\":" + json(tokens) + ",\"words\":" + json(words));
    return static_cast<const Number*>(read_bytes().data_);
}

}  // namespace aicore
