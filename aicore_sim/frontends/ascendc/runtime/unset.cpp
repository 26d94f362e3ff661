// Finds where a kernel reads a scalar that it has not stored. trials.cpp then finds whether the value matters.
// Variables start as zeros, and unset_scalars.py has the kernel say where they lie.
#include "runtime.h"

namespace aicore {

namespace {

constexpr int MOST_TRIALS = 512;  // in one launch; each takes about a millisecond
constexpr size_t LARGEST_VARIABLE = 1 << 16;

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
        if (is_trial || holds(own.tried, code) || holds(own_reads, code)) return;
        own.tried.add_word(code);
        const uint32_t read_site = site();
        settle_store();
        begin_at("is_users_read", read_site).word("i", read_site);
        end_record();
        exchange(ASKING);  // trials do not ask this, so they must not get the answer
        if (!reinterpret_cast<Number*>(answer.data)->whole) return own_reads.add_word(code);
        ++trials;
        if (!start_trial(read_site)) return;
        for (size_t n = 0; n < size; ++n)  // a valid bool, or a float of ordinary size
            if (each->unset[offset + n]) static_cast<char*>(address)[n] = size == 1 ? 1 : 0x41;
        return;
    }
}

void end_unset_scalars() {
    UnsetScalars& own = running->unset;
    end_trials();
    free(own.stores.data);
    free(own.tried.data);
    own = {};
}

void allow_trials() { trials = 0; }

}  // namespace aicore
