// The extent of a register function, its loops, and the buffer that is sent when it ends.
#include "runtime.h"

namespace aicore::vf {

Loop::Loop(int32_t unroll) : unroll(unroll), site(aicore::site()), iteration(0), outer(running->loop) {
    running->loop = this;
}

Loop::~Loop() { running->loop = outer; }

Loop* loop() { return running->loop; }

bool active() { return running->function_depth > 0; }

Scope::Scope() {
    if (running->function_depth) {
        ++running->function_depth;
        return;
    }
    if (is_behind_on_sites()) leave_trial();  // a function's record holds their numbers
    settle_store();
    running->function_depth = 1;
    running->function_site = site();
    running->loop_outside = running->loop;
    running->loop = nullptr;
    running->function.size = 0;
    on_enter();
}

Scope::~Scope() {
    Actor* self = running;
    if (self->function_depth == 1) {
        settle_store();
        on_leave();
        self->loop = self->loop_outside;
        if (self->function.size) {
            Message& message = begin_at("vf", self->function_site);
            message.mark("B");
            message.bytes(self->function.data, self->function.size);
            finish();
        }
    }
    --self->function_depth;
}

}  // namespace aicore::vf
