// Crashes and endless loops: send Python the stack, so that it can name the user's line.
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

#include "runtime.h"

namespace aicore {

volatile int quiet_ticks;

namespace {

constexpr int TICKS_PER_SECOND = 10;
constexpr size_t MAX_FRAMES = 48;
double core_seconds, stuck_host_seconds, host_seconds;

struct Trace {
    uint64_t frames[MAX_FRAMES];
    size_t count;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
    Trace* trace = static_cast<Trace*>(data);
    int interrupted = 0;
    uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    trace->frames[trace->count++] = address + interrupted;  // Python takes each for a return address, and steps back
    return trace->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Whether the processor's registers were the same at one of the last few ticks.
bool is_repeating(const void* context) {
    constexpr size_t REGISTER_BYTES = 128, REMEMBERED = 16;
    static char seen[REMEMBERED][REGISTER_BYTES];
    const void* registers = &static_cast<const ucontext_t*>(context)->uc_mcontext;
    bool found = false;
    for (int n = 0; n < quiet_ticks && n < int(REMEMBERED); ++n) found |= !memcmp(seen[n], registers, REGISTER_BYTES);
    __real_memcpy(seen[quiet_ticks % REMEMBERED], registers, REGISTER_BYTES);
    return found;
}

// Host code may well compute for long, so it gets far more time while its registers keep changing.
bool has_time_left(const void* context) {
    static int repeats;
    repeats = (quiet_ticks ? repeats : 0) + is_repeating(context);
    quiet_ticks = quiet_ticks + 1;
    const double seconds = on_core() ? core_seconds : 2 * repeats >= quiet_ticks ? stuck_host_seconds : host_seconds;
    return quiet_ticks < TICKS_PER_SECOND * seconds;
}

void stop(int signal, siginfo_t* info, void* context) {
    if (is_trial) leave_trial();
    if (signal == SIGVTALRM && has_time_left(context)) return;
    alarm(2);  // the code below may need a lock that the interrupted code holds
    Trace trace = {};
    _Unwind_Backtrace(add_frame, &trace);
    drop_record();
    Message& message = begin_at("signal", intern_stack(trace.frames, trace.count));
    message.word("i", signal);
    message.word("i", info ? reinterpret_cast<uint64_t>(info->si_addr) : 0);
    message.word("i", 1000 * quiet_ticks / TICKS_PER_SECOND);
    end_record();
    send_last_batch();
    _exit(128 + signal);
}

}  // namespace

void use_signal_stack(void* memory, size_t size) {
    stack_t stack = {memory, 0, size};
    sigaltstack(&stack, nullptr);
}

void watch_signals() {
    char* rest;
    core_seconds = strtod(getenv("AICORE_SIM_PATIENCE"), &rest);
    stuck_host_seconds = strtod(rest, &rest);
    host_seconds = strtod(rest, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = stop;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM};
    for (int signal : signals) sigaction(signal, &action, nullptr);
    atexit([] {
        if (on_core()) stop(0, nullptr, nullptr);
    });
    const timeval tick = {0, 1000000 / TICKS_PER_SECOND};
    const itimerval timer = {tick, tick};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);  // counts our own CPU time, so a busy machine cannot set it off
}

}  // namespace aicore
