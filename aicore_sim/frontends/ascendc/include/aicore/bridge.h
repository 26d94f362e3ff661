// How a header hands a call to the simulator. Arguments describe themselves, so Python needs no C++ signatures.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <type_traits>

// Our own code never dereferences device memory, so it skips the hooks that watch users' loads and stores.
// That also keeps it from being inlined into theirs.
#define AICORE_API __attribute__((no_sanitize_thread)) inline

// Where a core starts. assembly.py keeps the hooks in whatever such a function reaches.
#define AICORE_ENTRY __attribute__((noinline, noclone))

namespace aicore {

// Device memory lives in Python. Pointers into it are addresses in these two windows; protocol.py has the same values.
constexpr uint64_t UB_BASE = uint64_t{3} << 44;
constexpr uint64_t DEVICE_END = uint64_t{5} << 44;

// One call being written. Its shape is interned with the call stack, so only the words travel each time.
struct Message {
    void word(const char* kind, uint64_t value);
    void more(uint64_t value);
    void mark(const char* kind, const char* detail = "");
    void bytes(const void* data, size_t size);
};

struct Number {
    int64_t whole;
    double real;
};

Message& begin(const char* key);
void finish();
uint32_t finish_with_handle();
const Number* finish_with_answer();  // valid until the next call

uint32_t site();  // the id of the current call stack; CoreLink.site() turns it into the user's line
void enter_kernel(int schedule_mode);
bool on_core() noexcept;
__attribute__((const)) int64_t core_index() noexcept;
__attribute__((const)) int64_t core_count() noexcept;
uint64_t address_of(uint32_t tensor_handle);  // where a queue's tensor starts in UB; only the first use asks Python
void* accessor(uint64_t address);  // says that the coming access is `tensor(i)`, not a raw pointer's
void launch(const char* name, int64_t cores, void (*body)(void*), void* closure, const uint64_t* pointers,
            size_t count);

void unknown_stores() noexcept;  // does nothing, but the optimiser cannot know
constexpr void read_again() {
    if (!__builtin_is_constant_evaluated()) unknown_stores();
}

// How a call sets a variable of the user's. This is compiled with the hooks, so the variable then counts as set.
template <class T>
T& assigned(T& variable) {
    return variable = T();
}

// Made just before a variable that may hold scalars with no value, and told of it just after.
struct Variable {
    Variable() noexcept;
    ~Variable();
    template <class T>
    void is(T& variable, bool has_arguments) {
        if constexpr (std::is_object_v<T>)
            lies_at(__builtin_addressof(variable), std::is_scalar_v<T> && has_arguments ? 0 : sizeof variable,
                    !std::is_scalar_v<T>);
        else
            lies_at(nullptr, 0, false);  // it was the declaration of a function
    }
    void lies_at(const volatile void* address, size_t size, bool is_constructed) noexcept;

    Variable* outer;
    size_t first_store;
    char *start = nullptr, *unset = nullptr;  // a flag for each byte
    size_t size = 0;
};

// For the vendor's CPU mode.
extern uint64_t tiling_key;
void* allocate_shared(size_t size);
void free_shared(void* address);

struct Bytes {
    const void* data;
    size_t size;
};
struct Named {  // makes the next argument a keyword
    const char* name;
};
struct Handle {  // a Python object returned to make()
    uint32_t id;
};
template <class T>
struct List {
    const T* items;
    size_t count;
};
template <class T>
struct Type {};

namespace vf {

// A `for` loop written inside a register function, or under `#pragma unroll`.
struct Loop {
    explicit Loop(int32_t unroll);
    ~Loop();
    void next() { ++iteration; }
    static bool goes_on(bool condition) {  // g++ must not unroll it, as a call is known by its address
        asm("" : "+r"(condition));
        return condition;
    }
    int32_t unroll;  // 0 without a pragma, -1 for a pragma without a count
    uint32_t site;
    uint32_t iteration;
    Loop* outer;
};
Loop* loop();  // the innermost one inside this register function, or null

// The outermost scope sends what the recorder packed to the hook "vf", as one buffer.
struct Scope {
    Scope();
    ~Scope();
};
bool active();

// The register recorder defines these. The last one sees raw accesses inside a function, and returns true to take one.
void on_enter();
void on_leave();
bool scalar_access(void* address, size_t size, bool write);

// Prints a register, or UB as the function has left it so far.
struct Value;
void dump(const volatile void* pointer, const Value* value, const char* dtype, uint32_t label, uint32_t count);

}  // namespace vf
}  // namespace aicore
