// A trial is a copy of the process that goes on with another value in one variable, and gets the same answers.
// If it makes other calls than the kernel does, the value matters. If the value is only copied, it makes the same.
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

namespace aicore {

bool is_trial;

namespace {

constexpr size_t MOST_CALLS = 2000;
constexpr int MOST_ANSWERS = 100, MOST_MICROSECONDS = 200000;

Trial own;  // in the copy

bool send_buffer(int socket, const Buffer& bytes) {
    return send(socket, &bytes.size, sizeof bytes.size, MSG_NOSIGNAL) > 0 &&
           (!bytes.size || send(socket, bytes.data, bytes.size, MSG_NOSIGNAL) == ssize_t(bytes.size));
}

bool receive_buffer(int socket, Buffer& bytes) {
    size_t size = bytes.size = 0;
    return recv(socket, &size, sizeof size, MSG_WAITALL) == sizeof size &&
           (!size || recv(socket, bytes.extend(size), size, MSG_WAITALL) == ssize_t(size));
}

void end_trial(Trial& trial) {
    if (!trial.process) return;
    kill(trial.process, SIGKILL);
    waitpid(trial.process, nullptr, 0);
    close(trial.socket);
    free(trial.hashes.data);
    trial = {};
}

void await_calls(Trial& trial) {
    trial.compared = 0;
    if (!receive_buffer(trial.socket, trial.hashes)) end_trial(trial);
}

}  // namespace

bool start_trial(uint32_t read_site) {
    Trial& trial = running->unset.trials[running->unset.trial_count++ % LIVE_TRIALS];
    end_trial(trial);
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) return false;
    const pid_t copy = fork();
    close(sockets[copy != 0]);
    if (copy < 0) return close(sockets[0]), false;
    if (copy) {
        trial = {copy, sockets[0], read_site};
        await_calls(trial);
        return false;
    }
    own.socket = sockets[1];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    const itimerval limit = {{}, {0, MOST_MICROSECONDS}};
    setitimer(ITIMER_VIRTUAL, &limit, nullptr);
    return is_trial = true;
}

void leave_trial() {
    send_buffer(own.socket, own.hashes);
    _exit(0);
}

void await_answer_in_trial() {
    if (++own.answers > MOST_ANSWERS) leave_trial();
    if (!send_buffer(own.socket, own.hashes) || !receive_buffer(own.socket, answer)) _exit(0);
    own.hashes.size = 0;
}

bool is_behind_on_sites() { return own.answers; }

void share_answer() {
    for (Trial& trial : running->unset.trials) {
        if (trial.process && trial.compared == trial.hashes.size && send_buffer(trial.socket, answer))
            await_calls(trial);
        else
            end_trial(trial);
    }
}

void compare_call(uint64_t hash, uint32_t call_site) {
    if (is_trial) {
        own.hashes.add_word(hash);
        if (++own.compared == MOST_CALLS) leave_trial();
        return;
    }
    for (Trial& trial : running->unset.trials) {
        const bool has_more = trial.compared < trial.hashes.size;
        if (has_more && !memcmp(trial.hashes.data + trial.compared, &hash, sizeof hash)) {
            trial.compared += sizeof hash;
            continue;
        }
        if (has_more) {
            begin_at("unset_scalar", call_site).word("i", trial.read_site);
            end_record();
        }
        end_trial(trial);
    }
}

bool has_trials() {
    for (const Trial& trial : running->unset.trials)
        if (trial.process) return true;
    return is_trial;
}

void end_trials() {
    if (is_trial) leave_trial();
    for (Trial& trial : running->unset.trials) end_trial(trial);
}

}  // namespace aicore
