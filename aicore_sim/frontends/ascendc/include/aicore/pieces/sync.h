// Defines: TQueSync
template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id) { set_flag(from, to, id); }
    void WaitFlag(TEventID id) { wait_flag(from, to, id); }
};

// Defines: Mutex
struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id) { ::aicore::MutexLock(id, pipe); }
    template <pipe_t pipe>
    static void Unlock(MutexID id) { ::aicore::MutexUnlock(id, pipe); }
};

// Defines: PipeMode GroupBarrier
enum class PipeMode { SCALAR_MODE, MTE3_MODE };
template <PipeMode mode>
class GroupBarrier {
public:
    GroupBarrier(uint8_t* workspace, uint32_t arrivers, uint32_t waiters)
        : workspace_(workspace), arrivers_(arrivers), waiters_(waiters) {}
    void Arrive(uint32_t index) { ::aicore::MeetGroup(workspace_, arrivers_, waiters_, false, index); }
    void Wait(uint32_t index) { ::aicore::MeetGroup(workspace_, arrivers_, waiters_, true, index); }
    uint64_t GetWorkspaceLen() { return 512 * uint64_t(arrivers_ > waiters_ ? arrivers_ : waiters_); }

private:
    uint8_t* workspace_;
    uint32_t arrivers_, waiters_;
};
