// How a register call is added to the function being recorded. runtime/registers.cpp does the work.
#pragma once
#include "bridge.h"

namespace aicore::vf {

struct Value {
    uint64_t number = 0;  // never reused, so a register left over from an earlier function reads as unwritten
};

struct Operand {
    Value* values;
    int count;
    char kind;
};

// One execution of one instruction. It is built up by these calls, and ends with run().
struct Step {
    Step& to(Operand result);
    Step& from(Operand source);
    Step& merging(bool merges, Operand old);
    Step& mode(const char* name);  // null adds nothing
    Step& mode(const char* enumeration, int value);
    Step& scalar(uint64_t bits);
    Step& at(const volatile void* pointer, int64_t bytes = 0);
    Step& bytes(int64_t count);
    Step& count_down(uint32_t& elements, uint32_t size);  // takes up to a register's worth
    Step& block_stride(int blocks);
    void run();
};
Step& step(const char* op, int dtype = -1, int source_dtype = -1);

}  // namespace aicore::vf
