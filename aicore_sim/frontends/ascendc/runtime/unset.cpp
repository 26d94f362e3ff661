// Finds scalars that were never set, and that decide a call.
//
// Variables start as zeros, and unset_scalars.py has the kernel say where they are. When it reads bytes that it has not
// stored, a copy of the process goes on with another value there, as far as it can without Python. If the two then
// make different calls, the value matters. Copying it, or using it in a branch that is not taken, does not.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

namespace aicore {

bool is_trial;

namespace {

constexpr int MOST_TRIALS = 512;  // in one launch; each takes about a millisecond
constexpr size_t TRIAL_CALLS = 500, LARGEST_VARIABLE = 1 << 16;
constexpr int TRIAL_MICROSECONDS = 200000;

struct Span {
    const char* start;
    size_t size;
};

int trials;

Buffer own_reads;  // the addresses of loads in our headers, whose fields our calls store with no hook

bool holds(const Buffer& words, uint64_t word) {
    for (size_t at = 0; at < words.size; at += 8)
        if (!memcmp(words.data + at, &word, 8)) return true;
    return false;
}

void mark_set(const Variable& variable, const char* start, size_t size) {
    const size_t offset = start - variable.start;
    if (offset >= variable.size) return;
    __real_memset(variable.unset + offset, 0, size < variable.size - offset ? size : variable.size - offset);
}

void try_another_value(char* address, size_t size, const char* unset, uint32_t read_site) {
    UnsetScalars& own = running->unset;
    if (!own.trial) {
        void* page = mmap(nullptr, 8 * (TRIAL_CALLS + 1), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return;
        own.trial = static_cast<uint64_t*>(page);
    }
    own.trial[0] = own.compared = 0;
    own.read_site = read_site;
    if (const pid_t copy = fork()) {
        if (copy > 0) waitpid(copy, nullptr, 0);
        return;
    }
    is_trial = true;
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    const itimerval limit = {{}, {0, TRIAL_MICROSECONDS}};
    setitimer(ITIMER_VIRTUAL, &limit, nullptr);
    for (size_t n = 0; n < size; ++n)
        if (unset[n]) address[n] = size == 1 ? 1 : 0x41;  // a valid bool, or a float of ordinary size
}

}  // namespace

Variable::Variable() noexcept : outer(running->unset.newest), first_store(running->unset.stores.size) {
    if (!running->in_kernel) return;
    running->unset.newest = this;
    ++running->unset.constructing;
}

void Variable::lies_at(const volatile void* address, size_t count, bool is_constructed) noexcept {
    UnsetScalars& own = running->unset;
    if (own.newest != this) return;
    if (count <= LARGEST_VARIABLE) {
        start = static_cast<char*>(const_cast<void*>(address));
        unset = static_cast<char*>(__real_memset(malloc(size = count), 1, count));
    }
    for (size_t at = first_store; is_constructed && at < own.stores.size; at += sizeof(Span)) {
        const Span* stored = reinterpret_cast<Span*>(own.stores.data + at);
        mark_set(*this, stored->start, stored->size);
    }
    if (!--own.constructing) own.stores.size = 0;
}

Variable::~Variable() {
    if (running->unset.newest == this) running->unset.newest = outer;
    free(unset);
}

void note_store(void* address, size_t size) {
    UnsetScalars& own = running->unset;
    const Span stored = {static_cast<char*>(address), size};
    if (own.constructing) own.stores.add(&stored, sizeof stored);
    for (const Variable* each = own.newest; each; each = each->outer) mark_set(*each, stored.start, size);
}

void check_load(void* address, size_t size, uint64_t code) {
    UnsetScalars& own = running->unset;
    for (const Variable* each = own.newest; each; each = each->outer) {
        const size_t offset = static_cast<char*>(address) - each->start;
        if (offset >= each->size || offset + size > each->size || !each->unset[offset]) continue;
        const uint64_t zero = 0;
        if (size > sizeof zero || memcmp(address, &zero, size) || is_writing() || trials >= MOST_TRIALS) return;
        if (holds(own.tried, code) || holds(own_reads, code)) return;
        own.tried.add_word(code);
        const uint32_t read_site = site();
        settle_store();
        begin_at("is_users_read", read_site).word("i", read_site);
        if (!finish_with_answer()->whole) return own_reads.add_word(code);
        ++trials;
        return try_another_value(static_cast<char*>(address), size, each->unset + offset, read_site);
    }
}

bool is_comparing() {
    const UnsetScalars& own = running->unset;
    return is_trial || (own.trial && own.compared < own.trial[0]);
}

void compare_call(uint64_t hash, uint32_t call_site) {
    UnsetScalars& own = running->unset;
    if (is_trial) {
        own.trial[++own.trial[0]] = hash;
        if (own.trial[0] == TRIAL_CALLS) _exit(0);
    } else if (own.trial[++own.compared] != hash) {
        own.trial[0] = 0;
        begin_at("unset_scalar", call_site).word("i", own.read_site);
        end_record();
    }
}

void end_unset_scalars() {
    UnsetScalars& own = running->unset;
    if (is_trial) _exit(0);
    if (own.trial) munmap(own.trial, 8 * (TRIAL_CALLS + 1));
    free(own.stores.data);
    free(own.tried.data);
    own = {};
}

void allow_trials() { trials = 0; }

}  // namespace aicore
