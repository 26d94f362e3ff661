// Batches of call records. A record is an id and its words; an id's key, shape and call stack are defined once.
// The upper half of an id's word holds the scalar work that came before the call.
#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime.h"

namespace aicore {
namespace {

constexpr size_t STACK_DEPTH = 48;
constexpr size_t BATCH_BYTES = 32 << 10, BATCH_BLOB_BYTES = 512 << 10;
enum Definition : uint64_t { STACK, CALL };

// Numbers distinct sequences of words, from 1.
struct Interner {
    struct Slot {
        uint64_t hash;
        uint32_t id, count;
        size_t offset;
    };
    Slot* slots;
    size_t capacity;
    uint32_t used;
    Buffer keys;

    Slot* find(uint64_t hash, const uint64_t* words, size_t count) {
        for (size_t at = hash >> 32;; ++at) {
            Slot* slot = &slots[at & (capacity - 1)];
            if (!slot->id) return slot;
            if (slot->hash == hash && slot->count == count && !memcmp(keys.data + slot->offset, words, 8 * count))
                return slot;
        }
    }
    void grow() {
        Slot* old = slots;
        size_t old_capacity = capacity;
        capacity = capacity ? 4 * capacity : 1024;
        slots = static_cast<Slot*>(calloc(capacity, sizeof(Slot)));
        for (Slot* slot = old; slot != old + old_capacity; ++slot)
            if (slot->id) *find(slot->hash, reinterpret_cast<uint64_t*>(keys.data + slot->offset), slot->count) = *slot;
        free(old);
    }
    uint32_t intern(const uint64_t* words, size_t count, bool& is_new) {
        if (2 * used >= capacity) grow();
        uint64_t hash = count;
        for (size_t i = 0; i < count; ++i) hash = (hash + words[i]) * 0x9e3779b97f4a7c15u;
        Slot* slot = find(hash, words, count);
        is_new = !slot->id;
        if (is_new) {
            *slot = {hash, ++used, uint32_t(count), keys.size};
            keys.add(words, 8 * count);
        }
        return slot->id;
    }
};

Interner stacks, calls;
Buffer definitions, records, blobs;
Buffer shape;  // the site, then pairs of string literals: comparing their addresses is enough
size_t record_start, blob_start;
bool writing;
Message message;

void define_call(uint32_t id) {
    const uint64_t* words = reinterpret_cast<uint64_t*>(shape.data);
    Buffer text = {};
    for (size_t i = 1; i < shape.size / 8; ++i) {
        const char* part = reinterpret_cast<const char*>(words[i]);
        text.add(part, strlen(part));
        if (i % 2 == 0) text.add(" ", 1);
    }
    while (text.size % 8) text.add(" ", 1);
    const uint64_t head[] = {CALL, id, text.size / 8 + 1, words[0]};
    definitions.add(head, sizeof head);
    definitions.add(text.data, text.size);
    free(text.data);
}

bool is_call(const char* key) {
    return strcmp(key, "scalar_work") && strcmp(key, "is_users_read") && strcmp(key, "unset_scalar");
}

// Of the newest record's shape and arguments, but not of its site or the scalar work before it.
uint64_t record_hash() {
    uint64_t hash = 0;
    auto add = [&](const Buffer& bytes, size_t start) {
        for (size_t at = start; at < bytes.size; ++at) hash = (hash ^ uint8_t(bytes.data[at])) * 0x100000001b3u;
    };
    add(shape, 8);
    add(records, record_start + 8);
    add(blobs, blob_start);
    return hash;
}

// `innermost` takes the place of this frame's return address.
uint32_t site_above(void* start, uint64_t innermost) {
    uint64_t frames[STACK_DEPTH];
    frames[0] = innermost;
    size_t count = 1;
    for (void** frame = static_cast<void**>(start); count < STACK_DEPTH;) {
        void** caller = static_cast<void**>(frame[0]);
        if (caller <= frame || caller >= running->stack_top) break;
        frame = caller;
        frames[count++] = reinterpret_cast<uint64_t>(frame[1]);
    }
    return intern_stack(frames, count);
}

}  // namespace

uint32_t intern_stack(const uint64_t* frames, size_t count) {
    bool is_new;
    uint32_t id = stacks.intern(frames, count, is_new);
    if (is_new) {
        const uint64_t head[] = {STACK, id, count};
        definitions.add(head, sizeof head);
        definitions.add(frames, 8 * count);
    }
    return id;
}

uint32_t site() {
    return site_above(__builtin_frame_address(0), reinterpret_cast<uint64_t>(__builtin_return_address(0)));
}

__attribute__((noinline)) uint32_t site_at(uint64_t address) {
    return site_above(*static_cast<void**>(__builtin_frame_address(0)), address);
}

void Message::mark(const char* kind, const char* detail) {
    shape.add_word(reinterpret_cast<uint64_t>(kind));
    shape.add_word(reinterpret_cast<uint64_t>(detail));
}

void Message::more(uint64_t value) { records.add_word(value); }

void Message::word(const char* kind, uint64_t value) {
    mark(kind);
    more(value);
}

void Message::bytes(const void* data, size_t size) {
    more(blobs.size);
    more(size);
    blobs.add(data, size);
}

Message& begin_at(const char* key, uint32_t site) {
    const ScalarCount& own = running->scalar;
    const uint64_t scalar_work = own.steps | own.dependent_reads ? take_scalar_work(key) : 0;
    shape.size = 0;
    shape.add_word(site);
    message.mark(key);
    record_start = records.size;
    blob_start = blobs.size;
    writing = true;
    records.add_word(scalar_work << 32);
    return message;
}

Message& begin(const char* key) {
    settle_store();
    return begin_at(key, site());
}

void end_record() {
    bool is_new;
    uint32_t id = calls.intern(reinterpret_cast<uint64_t*>(shape.data), shape.size / 8, is_new);
    if (is_new) define_call(id);
    *reinterpret_cast<uint64_t*>(records.data + record_start) |= id;
    writing = false;
    const uint64_t* words = reinterpret_cast<uint64_t*>(shape.data);
    if (has_trials() && is_call(reinterpret_cast<const char*>(words[1]))) compare_call(record_hash(), words[0]);
}

bool is_writing() { return writing; }

void drop_record() {
    if (writing) records.size = record_start;
    writing = false;
}

bool batch_is_full() { return records.size >= BATCH_BYTES || blobs.size >= BATCH_BLOB_BYTES; }

void write_batch(int fd, State state) {
    uint64_t head[] = {state, definitions.size, records.size, blobs.size};
    iovec parts[] = {{head, sizeof head},
                     {definitions.data, definitions.size},
                     {records.data, records.size},
                     {blobs.data, blobs.size}};
    for (int first = 0; first < 4;) {
        ssize_t written = writev(fd, parts + first, 4 - first);
        if (written < 0 && errno != EINTR) _exit(1);
        size_t rest = written < 0 ? 0 : written;
        for (; first < 4 && rest >= parts[first].iov_len; ++first) rest -= parts[first].iov_len;
        if (first < 4) parts[first] = {static_cast<char*>(parts[first].iov_base) + rest, parts[first].iov_len - rest};
    }
    definitions.size = records.size = blobs.size = 0;
}

}  // namespace aicore
