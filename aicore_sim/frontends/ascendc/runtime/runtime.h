// What the parts of the runtime share. It uses only the C library, because it is compiled during a user's first build.
#pragma once
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "aicore/bridge.h"

// The linker sends users' memcpy through our hooks; the runtime itself wants the plain ones.
extern "C" void* __real_memcpy(void*, const void*, size_t);
extern "C" void* __real_memmove(void*, const void*, size_t);
extern "C" void* __real_memset(void*, int, size_t);

namespace aicore {

struct Buffer {
    char* data;
    size_t size, capacity;

    void* extend(size_t count) {
        if (size + count > capacity) {
            capacity = 2 * (size + count) + 256;
            data = static_cast<char*>(realloc(data, capacity));
            if (!data) abort();
        }
        size += count;
        return data + size - count;
    }
    void add(const void* bytes, size_t count) { __real_memcpy(extend(count), bytes, count); }
    void add_word(uint64_t word) { *static_cast<uint64_t*>(extend(8)) = word; }
};

constexpr int HOST = -1;
constexpr int KNOWN_ADDRESSES = 16;

// A block counts when it last ran, and a piece of work the steps that it has taken since the last record.
struct Tally {
    uint64_t count;
    uint32_t site;
};

struct ScalarCount {
    Tally* tallies;  // by the numbers that assembly.py gives
    Buffer started;  // the numbers of the work that has any steps
    uint64_t clock, steps;
    uint64_t dependent_reads;  // a bit for each coming read
};

struct Trial {
    int process, socket;
    uint32_t read_site;
    Buffer hashes;  // of its calls since the last answer
    size_t compared;
    int answers;
};
constexpr int LIVE_TRIALS = 4;

struct UnsetScalars {
    Variable* newest;
    int constructing;
    Buffer stores;  // those made by constructors, before their variable's address is known
    Buffer tried;  // the addresses of loads
    Trial trials[LIVE_TRIALS];
    int trial_count;
};

// The host or one core. Each is a thread, so that block-local variables are plain thread-local ones; only one runs.
struct Actor {
    int index;
    bool started, in_kernel;
    sem_t turn;
    void* stack_top;
    uint32_t handles;
    struct {
        uint32_t handle;
        uint64_t address;
    } known[KNOWN_ADDRESSES];
    Buffer function;
    int function_depth;
    uint32_t function_site;
    vf::Loop *loop, *loop_outside;
    ScalarCount scalar;
    UnsetScalars unset;
};
extern Actor* running;

enum State : uint64_t { FULL, ASKING, DONE, STOPPED };  // why a batch ends; protocol.py has the same values

// records.cpp
Message& begin_at(const char* key, uint32_t site);
uint32_t intern_stack(const uint64_t* frames, size_t count);
uint32_t site_at(uint64_t address);  // as site(), for this address of the function that called our caller
void end_record();
bool is_writing();
void drop_record();
bool batch_is_full();
void write_batch(int fd, State state);

// actors.cpp
void exchange(State state);
void send_last_batch();
extern Buffer answer;
extern int shared_file;

// host.cpp
bool is_shared(const void* address);
void map_shared();

// memory_hooks.cpp
void settle_store();
void unmap_device();  // host code has no hooks, so a crash is what tells of its use of a device pointer

// scalar_work.cpp
uint64_t take_scalar_work(const char* key);  // for a record: twice the steps ahead of it, plus 1 for a dependent read
void end_scalar_work();

// unset.cpp
void note_store(void* address, size_t size);
void check_load(void* address, size_t size, uint64_t code);
void end_unset_scalars();
void allow_trials();

// trials.cpp
extern bool is_trial;
bool start_trial(uint32_t read_site);  // true in the copy
[[noreturn]] void leave_trial();
void await_answer_in_trial();
bool is_behind_on_sites();  // other cores have run since the copy was made, so its new sites get other numbers
bool has_trials();
void compare_call(uint64_t hash, uint32_t call_site);
void share_answer();
void end_trials();

// signals.cpp
void watch_signals();
void use_signal_stack(void* memory, size_t size);
extern volatile int quiet_ticks;

}  // namespace aicore
