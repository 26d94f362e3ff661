// Raw loads and stores. Users' code is compiled with -fsanitize=thread, which calls a hook before each one; we supply
// the hooks. A load from a device address first fetches its bytes from Python. A store is sent once it has happened.
#include <sys/mman.h>

#include "runtime.h"

namespace aicore {
namespace {

constexpr int CHUNK_BITS = 20, REMEMBERED_CHUNKS = 256;

struct {
    char* address;
    size_t size;
    uint32_t site;
    Buffer sent;  // its bytes when a load had to send it early
} store;

// The compiler's automatic synchronisation covers tensors' accessors, and not raw pointers.
constexpr int REMEMBERED_ACCESSORS = 8;
thread_local const void* accessors[REMEMBERED_ACCESSORS];
thread_local unsigned accessor_count;

bool is_raw(const void* address) {
    for (const void* known : accessors)
        if (known == address) return false;
    return true;
}

inline bool on_device(const void* address) {
    return reinterpret_cast<uint64_t>(address) - UB_BASE < DEVICE_END - UB_BASE;
}

uint64_t mapped[REMEMBERED_CHUNKS];

// Pages appear only where a hook has been, so that an access which no hook saw crashes instead of reading rubbish.
void map_pages(const void* address, size_t size) {
    uint64_t start = reinterpret_cast<uint64_t>(address);
    for (uint64_t chunk = start >> CHUNK_BITS; chunk <= (start + size) >> CHUNK_BITS; ++chunk) {
        uint64_t& slot = mapped[(chunk ^ chunk >> 14) % REMEMBERED_CHUNKS];
        if (slot == chunk) continue;
        mmap(reinterpret_cast<void*>(chunk << CHUNK_BITS), size_t{1} << CHUNK_BITS, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
        slot = chunk;
    }
}

void send_store(const char* address, size_t size, uint32_t site) {
    Message& message = begin_at("store", site);
    message.word("i", reinterpret_cast<uint64_t>(address));
    message.mark("B");
    message.bytes(address, size);
    message.word("b", is_raw(address));
    end_record();
}

bool taken_by_function(void* address, size_t size, bool write) {
    return vf::active() && vf::scalar_access(address, size, write);
}

__attribute__((noinline)) void before_store(void* address, size_t size) {
    settle_store();
    if (!on_core() || batch_is_full()) exchange(FULL);
    map_pages(address, size);
    if (taken_by_function(address, size, true)) return;
    store.address = static_cast<char*>(address);
    store.size = size;
    store.site = site();
    store.sent.size = 0;
}

__attribute__((noinline)) void before_load(void* address, size_t size) {
    // When a struct is assigned, both hooks run before the copy. So a store of the same size may still be to come.
    auto early = store;
    bool may_be_early = early.address && early.size == size && !early.sent.size;
    settle_store();
    map_pages(address, size);
    if (taken_by_function(address, size, false)) return;
    Buffer sent = {};
    if (may_be_early) sent.add(early.address, size);
    Message& message = begin("load");
    message.word("i", reinterpret_cast<uint64_t>(address));
    message.word("i", size);
    message.word("b", is_raw(address));
    const void* bytes = finish_with_answer();
    if (may_be_early) __real_memcpy(early.address, sent.data, size);  // another core may have used these addresses
    __real_memcpy(address, bytes, size);
    if (!may_be_early) return;
    __real_memcpy(sent.data, early.address, size);
    free(store.sent.data);
    store = {early.address, size, early.site, sent};
}

inline bool is_watched(const void* address, size_t size) {
    return on_device(address) && size && (on_core() || !is_shared(address));
}

inline void load_hook(const void* address, size_t size) {
    if (is_watched(address, size)) before_load(const_cast<void*>(address), size);
}

inline void store_hook(void* address, size_t size) {
    if (is_watched(address, size))
        before_store(address, size);
    else if (running && running->unset.newest)
        note_store(address, size);
}

inline void scalar_load_hook(void* address, size_t size, void* code) {
    load_hook(address, size);
    if (running && running->unset.newest) check_load(address, size, reinterpret_cast<uint64_t>(code));
}

}  // namespace

void* accessor(uint64_t address) {
    accessors[accessor_count++ % REMEMBERED_ACCESSORS] = reinterpret_cast<void*>(address);
    return reinterpret_cast<void*>(address);
}

void unknown_stores() noexcept {}

void unmap_device() {
    munmap(reinterpret_cast<void*>(UB_BASE), DEVICE_END - UB_BASE);
    __real_memset(mapped, 0, sizeof mapped);
}

void settle_store() {
    char* address = store.address;
    if (!address) return;
    store.address = nullptr;
    if (!store.sent.size || memcmp(store.sent.data, address, store.size)) send_store(address, store.size, store.site);
}

}  // namespace aicore

using aicore::load_hook;
using aicore::store_hook;

#define ACCESS_HOOKS(size)                                                                                \
    void __tsan_read##size(void* at) { aicore::scalar_load_hook(at, size, __builtin_return_address(0)); } \
    void __tsan_write##size(void* at) { store_hook(at, size); }

// Only the host's standard library uses atomics, on its own memory.
#define ATOMIC_UPDATE(bits, T, name, builtin) \
    T __tsan_atomic##bits##_##name(T* at, T value, int) { return builtin(at, value, __ATOMIC_SEQ_CST); }
#define ATOMIC_EXCHANGE(bits, T, strength)                                                              \
    bool __tsan_atomic##bits##_compare_exchange_##strength(T* at, T* expected, T value, int, int) {     \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    }
#define ATOMIC_HOOKS(bits, T)                                                                             \
    T __tsan_atomic##bits##_load(T* at, int) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); }            \
    void __tsan_atomic##bits##_store(T* at, T value, int) { __atomic_store_n(at, value, __ATOMIC_SEQ_CST); } \
    ATOMIC_UPDATE(bits, T, exchange, __atomic_exchange_n)                                                 \
    ATOMIC_UPDATE(bits, T, fetch_add, __atomic_fetch_add)                                                 \
    ATOMIC_UPDATE(bits, T, fetch_sub, __atomic_fetch_sub)                                                 \
    ATOMIC_EXCHANGE(bits, T, strong)                                                                      \
    ATOMIC_EXCHANGE(bits, T, weak)

extern "C" {

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_read_range(void* at, size_t size) { load_hook(at, size); }
void __tsan_write_range(void* at, size_t size) { store_hook(at, size); }

void* __wrap_memmove(void* to, const void* from, size_t size) {
    load_hook(from, size);
    store_hook(to, size);
    return __real_memmove(to, from, size);
}

void* __wrap_memcpy(void* to, const void* from, size_t size) { return __wrap_memmove(to, from, size); }

void* __wrap_memset(void* to, int value, size_t size) {
    store_hook(to, size);
    return __real_memset(to, value, size);
}
}
