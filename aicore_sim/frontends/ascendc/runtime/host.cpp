// What host code finds around it: memory that it shares with the device, its own path, and the heap.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

namespace std {
[[noreturn]] void __throw_bad_alloc();
}

namespace aicore {
namespace {

struct Shared {
    char* address;
    size_t size;
    int64_t start;  // in the file
};
Buffer shared;
Shared* first_shared() { return reinterpret_cast<Shared*>(shared.data); }
Shared* last_shared() { return reinterpret_cast<Shared*>(shared.data + shared.size); }

void map(const Shared& memory) {
    mmap(memory.address, memory.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, shared_file, memory.start);
}

// A program that looks for its data beside itself should look beside its source, and not in the build cache.
const char* own_path(const char* path) {
    return path && !strcmp(path, "/proc/self/exe") ? getenv("AICORE_SIM_PROGRAM") : nullptr;
}

}  // namespace

uint64_t tiling_key;

void* allocate_shared(size_t size) {
    begin("allocate_shared").word("u", size);
    const Number* reply = finish_with_answer();
    const Shared memory = {reinterpret_cast<char*>(reply[0].whole), size + getpagesize(), reply[1].whole};
    shared.add(&memory, sizeof memory);
    map(memory);
    return memory.address;
}

void free_shared(void* address) {
    for (Shared* each = first_shared(); each != last_shared(); ++each) {
        if (each->address != address) continue;
        munmap(address, each->size);
        *each = last_shared()[-1];
        shared.size -= sizeof *each;
        begin("free").word("i", reinterpret_cast<uint64_t>(address));
        finish_with_answer();
        return;
    }
}

bool is_shared(const void* address) {
    for (const Shared* each = first_shared(); each != last_shared(); ++each)
        if (size_t(static_cast<const char*>(address) - each->address) < each->size) return true;
    return false;
}

void map_shared() {
    for (const Shared* each = first_shared(); each != last_shared(); ++each) map(*each);
}

}  // namespace aicore

extern "C" ssize_t readlink(const char* path, char* into, size_t room) noexcept {
    const char* own = aicore::own_path(path);
    if (!own) return readlinkat(AT_FDCWD, path, into, room);
    const size_t size = strlen(own) < room ? strlen(own) : room;
    __real_memcpy(into, own, size);
    return size;
}

extern "C" char* realpath(const char* path, char* into) noexcept {
    static auto* const plain = reinterpret_cast<char* (*)(const char*, char*)>(dlsym(RTLD_NEXT, "realpath"));
    const char* own = aicore::own_path(path);
    return plain(own ? own : path, into);
}

// A core has no heap. A program's own operator new replaces this one.
__attribute__((weak)) void* operator new(size_t size) {
    if (aicore::running && aicore::running->in_kernel) {
        aicore::begin("heap");
        aicore::finish();
    }
    void* memory = malloc(size);
    if (!memory) std::__throw_bad_alloc();
    return memory;
}
