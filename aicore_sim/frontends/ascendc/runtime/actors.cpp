// Taking turns. Python names who runs next; that actor runs until its batch is full, it needs an answer, or it ends.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime.h"

extern "C" void* __libc_stack_end;

namespace aicore {

Actor* running;
Buffer answer;
int shared_file;

namespace {

constexpr size_t CORE_STACK_BYTES = 8 << 20, SIGNAL_STACK_BYTES = 64 << 10;
int from_python, to_python;
Actor host;
Actor* cores;
int64_t launched_cores;
void (*kernel_body)(void*);
void* kernel_closure;

void read_exactly(void* into, size_t size) {
    for (char* at = static_cast<char*>(into); size;) {
        ssize_t got = read(from_python, at, size);
        if (got == 0 || (got < 0 && errno != EINTR)) _exit(1);
        if (got > 0) at += got, size -= got;
    }
}

void* run_core(void* actor) {
    char signal_stack[SIGNAL_STACK_BYTES];
    use_signal_stack(signal_stack, sizeof signal_stack);
    static_cast<Actor*>(actor)->stack_top = __builtin_frame_address(0);
    kernel_body(kernel_closure);
    settle_store();
    end_scalar_work();
    end_unset_scalars();
    free(running->function.data);
    exchange(DONE);
    return nullptr;
}

void wake(Actor* actor) {
    if (actor->started) {
        sem_post(&actor->turn);
        return;
    }
    actor->started = true;
    sem_init(&actor->turn, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CORE_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_core, actor)) {
        perror("cannot start a thread for a core");
        _exit(1);
    }
}

__attribute__((constructor(101))) void connect() {
    const char* pipes = getenv("AICORE_SIM_PIPES");
    if (!pipes || sscanf(pipes, "%d %d %d", &from_python, &to_python, &shared_file) != 3) {
        fputs("this program runs only under aicore-sim\n", stderr);
        _exit(2);
    }
    fcntl(from_python, F_SETFD, FD_CLOEXEC);
    fcntl(to_python, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    host.index = HOST;
    host.started = true;
    host.stack_top = __libc_stack_end;
    sem_init(&host.turn, 0, 0);
    running = &host;
    use_signal_stack(malloc(SIGNAL_STACK_BYTES), SIGNAL_STACK_BYTES);
    watch_signals();
}

}  // namespace

void send_last_batch() { write_batch(to_python, STOPPED); }

void exchange(State state) {
    if (is_trial) return state == ASKING ? await_answer_in_trial() : leave_trial();
    Actor* self = running;
    quiet_ticks = 0;
    write_batch(to_python, state);
    struct {
        int64_t actor;
        uint64_t size;
    } command;
    read_exactly(&command, sizeof command);
    answer.size = 0;
    read_exactly(answer.extend(command.size), command.size);
    Actor* next = running = command.actor == HOST ? &host : &cores[command.actor];
    if (next == self) return;
    wake(next);
    if (state != DONE)
        while (sem_wait(&self->turn)) continue;
}

void finish() {
    end_record();
    if (running == &host || batch_is_full()) exchange(FULL);
}

uint32_t finish_with_handle() {
    Message().mark("!");
    finish();
    return ++running->handles;
}

const Number* finish_with_answer() {
    end_record();
    exchange(ASKING);
    if (!is_trial) share_answer();
    return reinterpret_cast<Number*>(answer.data);
}

void enter_kernel(int schedule_mode) {
    if (!on_core()) return;
    running->in_kernel = true;
    begin("schedule_mode").word("i", schedule_mode);
    finish();
}

bool on_core() noexcept { return running != &host; }
int64_t core_index() noexcept { return running->index; }
int64_t core_count() noexcept { return launched_cores; }

uint64_t address_of(uint32_t handle) {
    auto* known = running->known;
    if (known[handle % KNOWN_ADDRESSES].handle != handle) {
        begin("addresses").word("i", handle);
        const Number* pairs = finish_with_answer();  // recent tensors come along, as they are asked for next
        for (size_t i = 0; i < answer.size / sizeof(Number); i += 2)
            known[pairs[i].whole % KNOWN_ADDRESSES] = {uint32_t(pairs[i].whole), uint64_t(pairs[i + 1].whole)};
    }
    return known[handle % KNOWN_ADDRESSES].address;
}

void launch(const char* name, int64_t count, void (*body)(void*), void* closure, const uint64_t* pointers,
            size_t size) {
    fflush(nullptr);
    Message& message = begin("launch");
    message.mark("s");
    message.bytes(name, strlen(name));
    message.word("i", count);
    message.mark("[");
    for (size_t i = 0; i < size; ++i) message.word("i", pointers[i]);
    message.mark("]");
    cores = static_cast<Actor*>(calloc(count > 0 ? count : 1, sizeof(Actor)));
    for (int64_t i = 0; cores && i < count && i < 65536; ++i) cores[i].index = i;  // Python refuses far fewer
    allow_trials();
    launched_cores = count;
    kernel_body = body;
    kernel_closure = closure;
    unmap_device();  // a core's loads and stores must go through Python, even to memory that the host shares
    finish_with_answer();
    free(cores);
    unmap_device();
    map_shared();
}

}  // namespace aicore
