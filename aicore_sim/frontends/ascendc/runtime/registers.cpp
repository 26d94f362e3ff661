// Records the calls of a register function, rolled up by call site. api/reg_binding.py reads the buffer.
//
// The buffer starts with what identifies the function: a header, a line of text for each step, and a record for each
// executed step. What changes from call to call follows: each step's first address, and the scalars.
#include <stdio.h>

#include "aicore/reg_step.h"
#include "runtime.h"

namespace aicore::vf {
namespace {

constexpr int SOURCES = 8, RESULT_SLOTS = 4, ARGUMENTS = 12;
constexpr int32_t MOST_EXECUTED = 1 << 20, SPENT = -1;  // as in isa/reg/routine.py
constexpr int64_t FAR_AWAY = 1 << 30;

struct Record {
    int32_t step, offset, bytes, scalar, sources[SOURCES];  // what each register among the arguments held before
};

struct KnownStep {
    int64_t first_address;
    uint64_t modes;
    int32_t next;  // the next step at the same site: modes are part of a step, and a stride may be a variable
};

struct Argument {
    char kind;  // a register's v, m or u; pointer, number, integer mode, type; or - for an offset or a count
    int64_t value;  // a mode, or else a type's code
    Value* registers;
    int count;
    bool written;
};

struct Building {
    const char* key;
    int arguments;
    uint64_t modes;  // a hash of them
    char** pointer;
    int element;  // its size
    bool counts, keeps_pointer;
    int64_t offset, advance, bytes;
    int32_t scalar;
};

template <class T>
T* items(const Buffer& buffer) {
    return reinterpret_cast<T*>(buffer.data);
}

// A core that asks Python something inside a function lets others run, so each has its own.
thread_local struct {
    Building call;
    Argument argument[ARGUMENTS];
    Buffer text, records, steps, scalars;
    Buffer step_at_site;  // pairs: the function that it was last seen in, and its step there
    Buffer spent;         // the addresses of the counts that UpdateMask has run down in this function
    uint32_t function;
    int32_t executed;
    uint64_t first_value = 1;
    int64_t stored_from, stored_to;  // bounds on what the function has written so far
    struct {
        const char* address;
        size_t size, unit, first_scalar;
    } store;  // a scalar store, whose bytes are known only after its hook has returned
} recorder;

int64_t ub_offset(const volatile void* pointer) {
    uint64_t address = reinterpret_cast<uint64_t>(pointer);
    int64_t offset = address < uint64_t{1} << 32 ? address : address - UB_BASE;
    return offset < -FAR_AWAY ? -FAR_AWAY : offset > FAR_AWAY ? FAR_AWAY : offset;
}

template <class... A>
void add_text(const char* format, A... arguments) {
    char piece[96];
    recorder.text.add(piece, snprintf(piece, sizeof piece, format, arguments...));
}

void describe(const Building& call, uint32_t at) {
    add_text("%s|%u|", call.key, at);
    for (const Argument* each = recorder.argument; each != recorder.argument + call.arguments; ++each)
        add_text("%c:%ld:%d ", each->kind, each->value, each->count);
    recorder.text.add("|", 1);
    for (Loop* around = loop(); around; around = around->outer) add_text("%u:%d ", around->site, around->unroll);
    recorder.text.add("\n", 1);
}

int32_t step_number(const Building& call, int64_t address) {
    uint32_t at = site();
    Buffer& index = recorder.step_at_site;
    if (size_t needed = 8 * (size_t{at} + 1); index.size < needed) {
        size_t more = needed - index.size;
        __real_memset(index.extend(more), 0, more);
    }
    int32_t* latest = items<int32_t>(index) + 2 * at;
    int32_t first = uint32_t(latest[0]) == recorder.function ? latest[1] : -1;
    for (int32_t number = first; number >= 0; number = items<KnownStep>(recorder.steps)[number].next)
        if (items<KnownStep>(recorder.steps)[number].modes == call.modes) return number;
    KnownStep known = {address, call.modes, first};
    latest[0] = recorder.function;
    latest[1] = recorder.steps.size / sizeof known;
    recorder.steps.add(&known, sizeof known);
    describe(call, at);
    return latest[1];
}

// `again` when the store may still be to come: for a struct, the hook of the load runs after that of the store.
void collect_store(bool again = false) {
    auto& store = recorder.store;
    for (size_t done = 0; done < store.size; done += store.unit)
        __real_memcpy(items<uint64_t>(recorder.scalars) + store.first_scalar + done / store.unit, store.address + done, store.unit);
    if (!again) store.size = 0;
}

void add(char kind, int64_t value = 0) { recorder.argument[recorder.call.arguments++] = {kind, value, nullptr, 0, false}; }

// Only a plain store of one register has a reach that is known here.
void note_store(const Building& call, int64_t address) {
    int vectors = 0, streams = 0, modes = 0;
    for (const Argument* each = recorder.argument; each != recorder.argument + call.arguments; ++each) {
        if (each->written && each->kind != 'u') return;
        vectors += each->kind == 'v';
        streams += each->kind == 'u';
        modes += each->kind == 'i';
    }
    bool anywhere = !call.counts && (vectors > 1 || streams || modes > 1);
    int64_t from = anywhere ? -FAR_AWAY : address, to = anywhere ? FAR_AWAY : address + (call.counts ? call.bytes : 512);
    if (from < recorder.stored_from) recorder.stored_from = from;
    if (to > recorder.stored_to) recorder.stored_to = to;
}

void pack(Buffer& out) {
    size_t steps = recorder.steps.size / sizeof(KnownStep);
    const uint32_t head[] = {uint32_t(recorder.text.size), uint32_t(recorder.records.size), uint32_t(steps)};
    out.add(head, sizeof head);
    out.add(recorder.text.data, recorder.text.size);
    out.add(recorder.records.data, recorder.records.size);
    for (size_t n = 0; n < steps; ++n) out.add(&items<KnownStep>(recorder.steps)[n].first_address, 8);
    out.add(recorder.scalars.data, recorder.scalars.size);
}

// Sends the function so far, if it is needed to know these bytes.
void add_function_so_far(Message& message, bool needed) {
    Buffer so_far = {};
    if (needed && recorder.executed) pack(so_far);
    message.mark("B");
    message.bytes(so_far.data, so_far.size);
    free(so_far.data);
}

int32_t local_number(const Value& value) {
    return value.number < recorder.first_value ? -1 : int32_t(value.number - recorder.first_value);
}

void refuse(const char* key) {
    begin(key);
    finish_with_answer();
}

void begin_step(const char* key) { recorder.call = {key}; }

void finish_step(bool may_store) {
    const Building& call = recorder.call;
    if (recorder.executed == MOST_EXECUTED) refuse("vf_too_long");
    int64_t address = call.pointer ? ub_offset(*call.pointer) + call.offset : 0;
    if (call.keeps_pointer) address += call.counts ? 0 : call.advance;
    else if (call.pointer) *call.pointer += call.advance;
    int32_t number = step_number(call, address);
    Record* record = static_cast<Record*>(recorder.records.extend(sizeof(Record)));
    int64_t offset = address - items<KnownStep>(recorder.steps)[number].first_address;
    *record = {number, int32_t(offset), int32_t(call.bytes), call.scalar, {}};
    const Argument *first = recorder.argument, *end = first + call.arguments;
    int32_t* source = record->sources;
    for (const Argument* each = first; each != end; ++each)
        for (int half = 0; half < each->count; ++half) *source++ = local_number(each->registers[half]);
    uint64_t value = recorder.first_value + RESULT_SLOTS * recorder.executed++;
    for (const Argument* each = first; each != end; ++each)
        for (int half = 0; half < each->count * each->written; ++half) each->registers[half].number = value++;
    if (call.pointer && may_store) note_store(call, address);
}

}  // namespace

void start(const char* key) {
    if (!active()) refuse("vf_outside");
    if (recorder.store.size) collect_store();
    begin_step(key);
}

void add_register(char kind, const Value* values, int count, int dtype, bool written) {
    recorder.argument[recorder.call.arguments++] = {kind, dtype, const_cast<Value*>(values), count, written};
}

void add_scalar(uint64_t bits, int dtype) {
    add('n', dtype);
    recorder.call.scalar = recorder.scalars.size / 8;
    recorder.scalars.add_word(bits);
}

void add_mode(int64_t value) {
    add('i', value);
    recorder.call.modes = recorder.call.modes * 0x100000001b3 + value;
}

void add_type(int dtype) { add('t', dtype); }

void add_pointer(void* where, int dtype, int size) {
    add('p', dtype);
    recorder.call.pointer = static_cast<char**>(where);
    recorder.call.element = size;
}

void add_offset(int64_t distance, int unit) {
    add('-');
    recorder.call.offset = distance * (unit ? unit : recorder.call.element);
}

void add_advance(int64_t distance, int unit) {
    add('-');
    recorder.call.advance = distance * (unit ? unit : recorder.call.element);
}

void add_count(int64_t elements) {
    add_advance(elements, 0);
    recorder.call.counts = true;
    recorder.call.bytes = recorder.call.advance < FAR_AWAY ? recorder.call.advance : FAR_AWAY;
}

void add_count_down(uint32_t& elements, int size) {
    add('-');
    const uint32_t* const* first = items<const uint32_t*>(recorder.spent);
    const uint32_t* const* end = first + recorder.spent.size / sizeof *first;
    while (first != end && *first != &elements) ++first;
    uint32_t taken = elements < 256u / size ? elements : 256 / size;
    elements -= taken;
    if (taken && !elements && first == end) recorder.spent.add_word(reinterpret_cast<uint64_t>(&elements));
    recorder.call.scalar = loop() ? loop()->iteration : 0;
    recorder.call.bytes = !taken && first != end ? SPENT : int64_t{taken} * size;
}

void keep_pointer() { recorder.call.keeps_pointer = true; }

void run() { finish_step(true); }

void on_enter() {
    recorder.first_value += RESULT_SLOTS * uint64_t(recorder.executed);
    recorder.text.size = recorder.records.size = recorder.steps.size = recorder.scalars.size = recorder.spent.size = 0;
    recorder.executed = 0;
    recorder.stored_from = FAR_AWAY;
    recorder.stored_to = -FAR_AWAY;
    ++recorder.function;
}

void on_leave() {
    collect_store();
    if (recorder.executed) pack(running->function);
}

bool scalar_access(void* address, size_t size, bool write) {
    if (reinterpret_cast<uint64_t>(address) - UB_BASE >= uint64_t{1} << 32) return false;
    collect_store(!write);
    int size_code = size % 8 == 0 ? 3 : size % 4 == 0 ? 2 : size % 2 == 0;  // the codes of uint8 to uint64
    size_t unit = size_t{1} << size_code;
    if (write) recorder.store = {static_cast<char*>(address), size, unit, recorder.scalars.size / 8};
    for (size_t done = 0; done < size; done += unit) {
        char* element = static_cast<char*>(address) + done;
        begin_step(write ? "scalar_store" : "scalar_load");
        add_pointer(&element, size_code, unit);
        add_count(1);
        if (write) add_scalar(0, size_code);
        finish_step(write);
    }
    if (write) return true;
    int64_t offset = ub_offset(address);
    Message& message = begin("vf_load");
    message.word("i", offset);
    message.word("i", size);
    add_function_so_far(message, offset < recorder.stored_to && offset + int64_t(size) > recorder.stored_from);
    __real_memcpy(address, finish_with_answer(), size);
    return true;
}

void dump(const volatile void* pointer, const Value* value, const char* dtype, uint32_t label, uint32_t count) {
    collect_store();
    Message& message = begin("vf_dump");
    message.word("b", value != nullptr);
    message.word("i", value ? local_number(*value) : ub_offset(pointer));
    message.mark("T", dtype);
    message.word("i", label);
    message.word("i", count);
    add_function_so_far(message, true);
    finish();
}

}  // namespace aicore::vf
