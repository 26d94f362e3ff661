// Handles to Python's TPipe, queues, buffers and pools. C++ remembers only each buffer's length.
#pragma once
#include "tensors.h"

namespace aicore {

template <class T>
constexpr uint32_t whole_blocks(T length) { return (uint32_t(length) + 31) / 32 * 32; }

// Python's object is made at first use, because kernels construct these as members long before.
struct Remote {
    template <class... A>
    AICORE_API Handle remote(const char* kind, const A&... arguments) const {
        if (!handle_.id) handle_ = make(kind, arguments...);
        return handle_;
    }
    mutable Handle handle_ = {0};
    uint32_t length_ = 0;
};

// What queues and buffers offer to a pool that the user writes, with EXTERN_IMPL_BUFPOOL.
template <class Self>
struct Placeable : Remote {
    void InitStartBufHandle(uint8_t*, uint8_t count, uint32_t length) { count_ = count, length_ = length; }
    template <class Pool>
    void InitBufHandle(Pool* pool, uint32_t index, uint8_t*, uint32_t address, uint32_t length) {
        send("place", pool->self(), static_cast<Self*>(this)->self(), index, count_, address, length);
        whole_ = {0};
    }
    uint8_t count_ = 0;
    Handle whole_ = {0};  // a TBuf's tensor
};

// What TPipe and TBufPool share.
template <class Self>
struct Allocator : Remote {
    template <class Queue>
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t length) {
        queue.length_ = whole_blocks(length);
        send("init_queue", self(), queue.self(), count, length);
        return true;
    }
    template <class Buffer>
    bool InitBuffer(Buffer& buffer, uint32_t length) {
        buffer.length_ = whole_blocks(length);
        buffer.whole_ = {0};
        send("init_buffer", self(), buffer.self(), length);
        return true;
    }
    template <class Pool, class... Shared>
    bool InitBufPool(Pool& pool, uint32_t length, Shared&... shared) {
        send("init_pool", self(), pool.self(), length, shared.self()...);
        return true;
    }
    void Reset() { send("reset", self()); }

private:
    Handle self() { return static_cast<Self*>(this)->self(); }
};

}  // namespace aicore

namespace AscendC {

class TPipe;
inline thread_local TPipe* g_tPipePtr;

class TPipe : public aicore::Allocator<TPipe> {
public:
    TPipe() { Init(); }
    ~TPipe() {
        if (handle_.id) aicore::send("destroy", handle_);
    }
    void Init() {
        g_tPipePtr = this;
        if (handle_.id) aicore::send("destroy", handle_, false);  // a second Init starts afresh
        if (aicore::on_core()) handle_ = aicore::make("TPipe");
    }
    void Destroy() {
        aicore::send("destroy", self());
        handle_ = {0};
    }
    void DestroyWithoutPipeAll() {
        aicore::send("destroy", self(), false);
        handle_ = {0};
    }

    template <HardEvent event>
    TEventID AllocEventID() { return aicore::ask<TEventID>("alloc_event_id", self(), event); }
    template <HardEvent event>
    void ReleaseEventID(TEventID id) { aicore::send("release_event_id", self(), id, event); }
    template <HardEvent event>
    TEventID FetchEventID() { return FetchEventID(event); }
    TEventID FetchEventID(HardEvent event) { return aicore::ask<TEventID>("fetch_event_id", self(), event); }

    aicore::Handle self() { return remote("TPipe"); }
};

template <TPosition source, TPosition target, int32_t depth, auto mask = 0>
class TQueBind : public aicore::Placeable<TQueBind<source, target, depth, mask>> {
    static constexpr TPosition POSITION = source == TPosition::GM ? target : source;

public:
    template <class T>
    AICORE_API LocalTensor<T> AllocTensor() { return take<T, false>("alloc_tensor"); }
    template <class T>
    void AllocTensor(LocalTensor<T>& tensor) { tensor = take<T, true>("alloc_tensor"); }
    template <class T>
    AICORE_API bool EnQue(const LocalTensor<T>& tensor) {
        aicore::send("enque", self(), tensor);
        return true;
    }
    template <TPosition from, TPosition to, class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        aicore::send("enque", self(), tensor, from, to);
        return true;
    }
    template <class T>
    AICORE_API LocalTensor<T> DeQue() { return take<T, false>("deque"); }
    AICORE_API void DeQue() { take<uint8_t, depth == 0>("deque"); }  // for a caller that still holds the tensor
    template <class T>
    void DeQue(LocalTensor<T>& tensor) {
        if (depth == 0)
            aicore::send("deque", self(), tensor);
        else
            tensor = take<T, true>("deque");
    }
    template <TPosition from, TPosition to, class T>
    LocalTensor<T> DeQue() { return take<T, false>("deque", from, to); }
    template <class T>
    AICORE_API void FreeTensor(const LocalTensor<T>& tensor) {
        aicore::send("free_tensor", self(), tensor);
    }

    bool VacantInQue() { return aicore::ask<bool>("vacant_in_que", self()); }
    bool HasTensorInQue() { return aicore::ask<bool>("has_tensor_in_que", self()); }
    bool HasIdleBuffer() { return aicore::ask<bool>("has_idle_buffer", self()); }
    int32_t GetTensorCountInQue() { return aicore::ask<int32_t>("get_tensor_count_in_que", self()); }
    void FreeAllEvent() { aicore::send("free_all_event", self()); }

    AICORE_API aicore::Handle self() {
        return this->remote("TQueBind", source, target, depth);
    }

private:
    template <class T, bool in_place, class... Route>
    AICORE_API LocalTensor<T> take(const char* how, Route... route) {
        if constexpr (in_place != (depth == 0)) aicore::send("refuse_form", self(), how);
        return LocalTensor<T>({aicore::make(how, self(), aicore::Type<T>{}, route...).id, POSITION, 0, this->length_});
    }
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECOUT ? position : TPosition::GM,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

template <TPosition position = TPosition::LCM>
class TBuf : public aicore::Placeable<TBuf<position>> {
public:
    template <class T>
    AICORE_API LocalTensor<T> Get() {
        if (!this->whole_.id) this->whole_ = aicore::make("get_buffer", self());
        return LocalTensor<T>({this->whole_.id, position, 0, this->length_});
    }
    template <class T>
    AICORE_API LocalTensor<T> Get(uint32_t size) { return GetWithOffset<T>(size, 0); }
    template <class T>
    AICORE_API LocalTensor<T> GetWithOffset(uint32_t size, uint32_t offset) {
        LocalTensor<T> part = Get<T>();
        part.view_.offset = offset;
        part.SetSize(size);
        return part;
    }
    // A TBuf answers to a queue's calls too, so that templates can take either. They do not synchronise.
    template <class T>
    LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <class T>
    LocalTensor<T> DeQue() { return Get<T>(); }
    template <class T>
    void EnQue(const LocalTensor<T>&) {}
    template <class T>
    void FreeTensor(const LocalTensor<T>&) {}

    aicore::Handle self() { return this->remote("TBuf", position); }
};

template <TPosition position, uint32_t capacity = 4>
class TBufPool : public aicore::Allocator<TBufPool<position, capacity>> {
public:
    aicore::Handle self() { return this->remote("TBufPool", position, capacity); }
};

template <class T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor) {
    aicore::write("stack_buffer");
    const aicore::Number* span = aicore::finish_with_answer();
    tensor = LocalTensor<T>({0, position, span[0].whole, span[1].whole});
    return true;
}

template <Hardware memory = Hardware::UB>
class LocalMemAllocator : aicore::Remote {
    static_assert(memory == Hardware::UB, "unsupported: a LocalMemAllocator outside UB");

public:
    uint32_t GetCurAddr() { return aicore::ask<uint32_t>("get_cur_addr", remote("LocalMemAllocator")); }
    template <TPosition position, class T>
    LocalTensor<T> Alloc(uint32_t size) {
        aicore::Handle tensor = aicore::make("alloc", remote("LocalMemAllocator"), position, aicore::Type<T>{}, size);
        return LocalTensor<T>({tensor.id, position, 0, size * aicore::element_bits<T> / 8});
    }
    template <TPosition position, class T, uint32_t size>
    LocalTensor<T> Alloc() { return Alloc<position, T>(size); }
    template <class T, uint32_t size>
    LocalTensor<T> Alloc() { return Alloc<TPosition::VECCALC, T>(size); }
    template <class T>
    LocalTensor<T> Alloc(uint32_t size) { return Alloc<TPosition::VECCALC, T>(size); }
};

}  // namespace AscendC

#define EXTERN_IMPL_BUFPOOL(Pool, position, capacity)                                                    \
public:                                                                                                  \
    aicore::Remote aicore_pool;                                                                          \
    aicore::Handle self() { return aicore_pool.remote("TBufPool", position, capacity); }                 \
    void Init() {}                                                                                       \
    void Reset() { aicore::send("reset", self()), SetCurBufSize(0); }                                    \
    uint8_t* GetBufHandle(uint8_t) { return nullptr; }                                                   \
    uint32_t GetCurAddr() { return aicore::ask<uint32_t>("pool_address", self()); }                      \
    void SetCurAddr(uint32_t address) { aicore::send("pool_address", self(), address); }                 \
    uint8_t GetCurBufSize() { return aicore_pool.length_; }                                              \
    void SetCurBufSize(uint8_t count) { aicore_pool.length_ = count; }

inline AscendC::TPipe* GetTPipePtr() { return AscendC::g_tPipePtr; }
namespace AscendC {
using ::GetTPipePtr;
}
