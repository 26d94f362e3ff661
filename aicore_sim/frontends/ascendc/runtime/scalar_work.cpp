// Counts the user's own scalar work. Each block of their code calls a hook, and assembly.py lists what it does:
//   block: the hook's return address, its number, how many pieces of work and dependent reads follow
//   work:  an address in its line, its number, its steps, its inputs
//   read:  its ordinal among the block's reads, its inputs
// Inputs are a count and then the numbers of blocks.
#include "runtime.h"

extern "C" __attribute__((weak)) const uint64_t __start_aicore_blocks[], __stop_aicore_blocks[];

namespace aicore {
namespace {

// When this much is done between two calls, each line with a fair part of it gets a row of its own.
constexpr uint64_t LONG_STRETCH = 32, FAIR_PART = 8;

const uint64_t** blocks;  // a hash table, by return address
size_t block_mask, number_count;

const uint64_t*& block_at(uint64_t address) {
    size_t at = address * 0x9e3779b97f4a7c15u >> 40;
    while (blocks[at & block_mask] && *blocks[at & block_mask] != address) ++at;
    return blocks[at & block_mask];
}

__attribute__((constructor(102))) void index_blocks() {
    while (block_mask < size_t(__stop_aicore_blocks - __start_aicore_blocks)) block_mask = 2 * block_mask + 1;
    blocks = static_cast<const uint64_t**>(calloc(block_mask + 1, sizeof *blocks));
    for (const uint64_t* word = __start_aicore_blocks; word != __stop_aicore_blocks;) {
        const uint64_t* block = block_at(*word) = word;
        uint64_t highest = block[1];
        word += 4;
        for (uint64_t n = 0; n < block[2]; ++n) highest = word[1], word += 4 + word[3];
        for (uint64_t n = 0; n < block[3]; ++n) word += 2 + word[1];
        if (highest >= number_count) number_count = highest + 1;
    }
}

// Whether one of these blocks has run since that moment. Moves on past them.
bool any_since(const uint64_t*& inputs, const Tally* tallies, uint64_t moment) {
    bool found = false;
    for (uint64_t count = *inputs++; count--; ++inputs) found |= *inputs < number_count && tallies[*inputs].count > moment;
    return found;
}

}  // namespace

extern "C" void __sanitizer_cov_trace_pc() {
    ScalarCount& own = running->scalar;
    if (running->index == HOST || running->function_depth) return;
    const uint64_t* block = block_at(reinterpret_cast<uint64_t>(__builtin_return_address(0)));
    if (!block) return;
    if (!own.tallies) own.tallies = static_cast<Tally*>(calloc(number_count, sizeof(Tally)));
    const uint64_t before = own.tallies[block[1]].count;
    own.tallies[block[1]].count = ++own.clock;
    const uint64_t* word = block + 4;
    for (uint64_t n = 0; n < block[2]; ++n) {
        const uint64_t address = word[0], number = word[1], steps = word[2];
        if (!any_since(word += 3, own.tallies, before) && before) continue;
        Tally& work = own.tallies[number];
        if (!work.count) own.started.add_word(number);
        if (work.count < FAIR_PART && work.count + steps >= FAIR_PART) work.site = site_at(address);
        work.count += steps;
        own.steps += steps;
    }
    own.dependent_reads = 0;
    for (uint64_t n = 0; n < block[3]; ++n) {
        const uint64_t ordinal = *word++;
        if (any_since(word, own.tallies, before) && ordinal < 64) own.dependent_reads |= uint64_t{1} << ordinal;
    }
}

uint64_t take_scalar_work(const char* key) {
    ScalarCount& own = running->scalar;
    const uint64_t *number = reinterpret_cast<uint64_t*>(own.started.data), *end = number + own.started.size / 8;
    const uint64_t dependent_reads = own.dependent_reads;
    uint64_t steps = own.steps;
    const bool is_long = steps >= LONG_STRETCH;
    own.steps = own.started.size = own.dependent_reads = 0;  // so that the records below take nothing
    for (; number != end; ++number) {
        Tally& work = own.tallies[*number];
        if (is_long && work.count >= FAIR_PART) {
            begin_at("scalar_work", work.site).word("i", work.count);
            end_record();
            steps -= work.count;
        }
        work.count = 0;
    }
    const bool is_read = dependent_reads && (!strcmp(key, "get_value") || !strcmp(key, "load"));
    own.dependent_reads = dependent_reads >> is_read;
    return steps << 1 | (is_read & dependent_reads);
}

void end_scalar_work() {
    ScalarCount& own = running->scalar;
    take_scalar_work("");  // a long last stretch gets its rows; a short one hides behind the kernel's exit
    free(own.tallies);
    free(own.started.data);
    own = {};
}

}  // namespace aicore
