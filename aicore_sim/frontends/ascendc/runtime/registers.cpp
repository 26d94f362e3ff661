// Records the calls of a register function, rolled up by call site. api/reg_binding.py reads the buffer.
//
// The buffer starts with what identifies the function: a header, a line of text for each step, and a record for each
// executed step. What changes from call to call follows: each step's first address, and the scalars.
#include <stdio.h>

#include "aicore/reg_step.h"
#include "runtime.h"

namespace aicore::vf {
namespace {

constexpr int SOURCES = 7, RESULT_SLOTS = 4, MODES = 4;
constexpr int32_t MOST_EXECUTED = 1 << 20, SPENT = -1;  // as in isa/reg/routine.py
constexpr int64_t FAR_AWAY = 1 << 30;

struct Record {
    int32_t step, offset, bytes, scalar, sources[SOURCES];
};

struct KnownStep {
    int64_t first_address;
    int32_t block_stride, next;  // the next step at the same site: a stride is part of a step, and may be a variable
};

struct Building {
    const char* op;
    int dtype, source_dtype, results, operands, modes, stride;
    Operand result[RESULT_SLOTS], operand[SOURCES];
    struct {
        const char* name;
        int value;
        bool numbered;
    } mode[MODES];
    bool has_address;
    int64_t address, bytes;
    int32_t scalar;
};

template <class T>
T* items(const Buffer& buffer) {
    return reinterpret_cast<T*>(buffer.data);
}

// A core that asks Python something inside a function lets others run, so each has its own.
thread_local struct {
    Building call;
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

Step builder;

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

void add_kinds(const Operand* registers, int count) {
    for (const Operand* each = registers; each != registers + count; ++each)
        for (int half = 0; half < each->count; ++half) recorder.text.add(&each->kind, 1);
    recorder.text.add("|", 1);
}

void describe(const Building& call, uint32_t at) {
    add_text("%s|%d|%d|%d|%u|", call.op, call.dtype, call.source_dtype, call.stride, at);
    add_kinds(call.result, call.results);
    add_kinds(call.operand, call.operands);
    for (int n = 0; n < call.results + call.operands; ++n) {
        const Operand& each = n < call.results ? call.result[n] : call.operand[n - call.results];
        if (each.kind != 'u') recorder.text.add(each.count == 2 ? "2" : "1", 1);
    }
    recorder.text.add("|", 1);
    for (int n = 0; n < call.modes; ++n)
        add_text(call.mode[n].numbered ? "%s:%d " : "%s ", call.mode[n].name, call.mode[n].value);
    recorder.text.add("|", 1);
    for (Loop* around = loop(); around; around = around->outer) add_text("%u:%d ", around->site, around->unroll);
    recorder.text.add("\n", 1);
}

int32_t step_number(const Building& call) {
    uint32_t at = site();
    Buffer& index = recorder.step_at_site;
    if (size_t needed = 8 * (size_t{at} + 1); index.size < needed) {
        size_t more = needed - index.size;
        __real_memset(index.extend(more), 0, more);
    }
    int32_t* latest = items<int32_t>(index) + 2 * at;
    int32_t first = uint32_t(latest[0]) == recorder.function ? latest[1] : -1;
    for (int32_t number = first; number >= 0; number = items<KnownStep>(recorder.steps)[number].next)
        if (items<KnownStep>(recorder.steps)[number].block_stride == call.stride) return number;
    KnownStep known = {call.address, call.stride, first};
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

Step& start(const char* op, int dtype, int source_dtype) {
    Building& call = recorder.call;
    call.op = op;
    call.dtype = dtype;
    call.source_dtype = source_dtype;
    call.results = call.operands = call.modes = 0;
    call.stride = 1;
    call.has_address = false;
    call.address = call.bytes = call.scalar = 0;
    return builder;
}

void note_store(const Building& call) {
    bool anywhere = call.op[1] == 'c' && call.operands;  // a scatter
    for (int n = 0; n < call.modes; ++n) anywhere |= call.mode[n].name[0] == 'A' && call.mode[n].name[1] == 'R';
    int64_t reach = call.bytes ? call.bytes : call.stride != 1 ? 32 * (7 * call.stride + 1) : 512;
    int64_t from = anywhere ? -FAR_AWAY : call.address, to = anywhere ? FAR_AWAY : call.address + reach;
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

}  // namespace

Step& step(const char* op, int dtype, int source_dtype) {
    if (!active()) refuse("vf_outside");
    if (recorder.store.size) collect_store();
    return start(op, dtype, source_dtype);
}

Step& Step::to(Operand result) {
    recorder.call.result[recorder.call.results++] = result;
    return *this;
}

Step& Step::from(Operand source) {
    recorder.call.operand[recorder.call.operands++] = source;
    return *this;
}

Step& Step::merging(bool merges, Operand old) { return merges ? from(old).mode("MERGING") : *this; }

Step& Step::mode(const char* name) {
    if (name) recorder.call.mode[recorder.call.modes++] = {name, 0, false};
    return *this;
}

Step& Step::mode(const char* enumeration, int value) {
    recorder.call.mode[recorder.call.modes++] = {enumeration, value, true};
    return *this;
}

Step& Step::scalar(uint64_t bits) {
    recorder.call.scalar = recorder.scalars.size / 8;
    recorder.scalars.add_word(bits);
    return *this;
}

Step& Step::at(const volatile void* pointer, int64_t bytes) {
    recorder.call.has_address = true;
    recorder.call.address = ub_offset(pointer) + bytes;
    return *this;
}

Step& Step::bytes(int64_t count) {
    recorder.call.bytes = count < FAR_AWAY ? count : FAR_AWAY;
    return *this;
}

Step& Step::count_down(uint32_t& elements, uint32_t size) {
    const uint32_t* const* first = items<const uint32_t*>(recorder.spent);
    const uint32_t* const* end = first + recorder.spent.size / sizeof *first;
    while (first != end && *first != &elements) ++first;
    uint32_t taken = elements < 256 / size ? elements : 256 / size;
    elements -= taken;
    if (taken && !elements && first == end) recorder.spent.add_word(reinterpret_cast<uint64_t>(&elements));
    recorder.call.scalar = loop() ? loop()->iteration : 0;
    return bytes(!taken && first != end ? SPENT : int64_t{taken} * size);
}

Step& Step::block_stride(int blocks) {
    recorder.call.stride = blocks;
    return mode("DATA_BLOCK_COPY");
}

void Step::run() {
    const Building& call = recorder.call;
    if (recorder.executed == MOST_EXECUTED) refuse("vf_too_long");
    int32_t number = step_number(call);
    Record* record = static_cast<Record*>(recorder.records.extend(sizeof(Record)));
    int64_t offset = call.address - items<KnownStep>(recorder.steps)[number].first_address;
    *record = {number, int32_t(offset), int32_t(call.bytes), call.scalar, {-1, -1, -1, -1, -1, -1, -1}};
    int32_t* source = record->sources;
    for (const Operand* each = call.operand; each != call.operand + call.operands; ++each)
        for (int half = 0; half < each->count; ++half) *source++ = local_number(each->values[half]);
    uint64_t value = recorder.first_value + RESULT_SLOTS * recorder.executed++;
    for (const Operand* each = call.result; each != call.result + call.results; ++each)
        for (int half = 0; half < each->count; ++half) each->values[half].number = value++;
    if (call.has_address && call.op[0] == 's' && strcmp(call.op, "scalar_load")) note_store(call);
}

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
        start(write ? "scalar_store" : "scalar_load", size_code, -1).at(address, done).bytes(unit);
        (write ? builder.scalar(0) : builder).run();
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
