// Tensors are views. A queue's tensor is a handle and an offset: only Python knows its address, until someone asks.
#pragma once
#include "arguments.h"
#include "wrapping.h"

namespace aicore {

struct View {
    uint32_t handle = 0;  // 0: the offset is the address itself
    AscendC::TPosition position = AscendC::TPosition::MAX;
    int64_t offset = 0;
    int64_t length = 0;  // in bytes
};

struct Shaped {
    void SetShapeInfo(const AscendC::ShapeInfo& shape) { shape_ = shape; }
    AscendC::ShapeInfo GetShapeInfo() const { return shape_; }
    AscendC::ShapeInfo shape_;
};

template <class T, class Tensor>
AICORE_API T get_value(const Tensor& tensor, int64_t index) {
    write("get_value", tensor, index);
    return *reinterpret_cast<const T*>(finish_with_answer());
}

// `z = x + y` on tensors: the assignment makes the call.
template <class Store>
struct Expression {
    Store store;
};
template <class Store>
Expression<Store> expression(Store store) { return {store}; }

}  // namespace aicore

namespace AscendC {

template <class T>
class LocalTensor : public aicore::Shaped {
    static constexpr int64_t BITS = aicore::element_bits<T>;

public:
    using PrimType = PrimT<T>;

    AICORE_API LocalTensor() {}
    AICORE_API explicit LocalTensor(const aicore::View& view) : view_(view) {}
    AICORE_API LocalTensor(TPosition position, uint32_t address, uint32_t size) {
        const aicore::Handle made = aicore::make("LocalTensor", aicore::Type<T>{}, position, address, size);
        view_ = {made.id, position, 0, size * BITS / 8};
    }

    AICORE_API LocalTensor operator[](uint32_t index) const {
        LocalTensor rest = *this;
        rest.view_.offset += index * BITS / 8;
        rest.view_.length -= index * BITS / 8;
        return rest;
    }
    template <class U>
    AICORE_API LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>(view_); }
    template <class U>
    void SetAddrWithOffset(const LocalTensor<U>& source, uint32_t index) { view_ = source[index].view_; }
    void SetAddr(const TBuffAddr& address) {
        view_ = {0, TPosition(address.logicPos), address.bufferAddr, address.dataLen};
    }

    AICORE_API uint64_t GetPhyAddr(uint32_t index = 0) const {
        const uint64_t start = view_.handle ? aicore::address_of(view_.handle) : 0;
        return aicore::UB_BASE + start + view_.offset + index * BITS / 8;
    }
    AICORE_API PrimType GetValue(uint32_t index) const { return aicore::get_value<PrimType>(*this, index); }
    template <class S>
    AICORE_API void SetValue(uint32_t index, S value) const {
        aicore::send("set_value", *this, int64_t{index}, static_cast<PrimType>(value));
    }
    PrimType& operator()(uint32_t index) const { return *static_cast<PrimType*>(aicore::accessor(GetPhyAddr(index))); }

    AICORE_API uint32_t GetSize() const { return view_.length > 0 ? view_.length * 8 / BITS : 0; }
    uint32_t GetLength() const { return view_.length; }
    AICORE_API void SetSize(uint32_t size) { view_.length = size * BITS / 8; }
    void SetBufferLen(uint32_t length) { view_.length = length; }
    int32_t GetPosition() const { return static_cast<int32_t>(view_.position); }
    void SetUserTag(int32_t tag) const { aicore::send("set_tag", *this, tag); }
    int32_t GetUserTag() const { return aicore::ask<int32_t>("get_tag", *this); }

    template <class Store>
    void operator=(const aicore::Expression<Store>& expression) const { expression.store(*this); }

    aicore::View view_;
};

template <class T>
class GlobalTensor : public aicore::Shaped {
    static constexpr int64_t BITS = aicore::element_bits<T>;

public:
    using PrimType = PrimT<T>;

    AICORE_API GlobalTensor() {}
    AICORE_API void SetGlobalBuffer(const PrimType* buffer, uint64_t size = 0) {
        address_ = const_cast<PrimType*>(buffer);
        end_ = size ? GetPhyAddr(size) : nullptr;
    }
    AICORE_API GlobalTensor operator[](uint64_t index) const {
        GlobalTensor rest = *this;
        rest.address_ = GetPhyAddr(index);
        return rest;
    }
    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.address_ = reinterpret_cast<PrimT<U>*>(address_);
        other.end_ = reinterpret_cast<PrimT<U>*>(end_);
        other.bypass_ = bypass_;
        return other;
    }

    AICORE_API PrimType* GetPhyAddr(uint64_t index = 0) const {
        return reinterpret_cast<PrimType*>(reinterpret_cast<uint64_t>(address_) + int64_t(index) * BITS / 8);
    }
    AICORE_API PrimType GetValue(uint64_t index) const { return aicore::get_value<PrimType>(*this, index); }
    AICORE_API void SetValue(uint64_t index, PrimType value) const {
        aicore::send("set_value", *this, int64_t(index), value);
    }
    PrimType& operator()(uint64_t index) const {
        return *static_cast<PrimType*>(aicore::accessor(reinterpret_cast<uint64_t>(GetPhyAddr(index))));
    }
    uint64_t GetSize() const { return end_ > address_ ? (uint64_t(end_) - uint64_t(address_)) * 8 / BITS : 0; }
    template <CacheRwMode direction = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        bypass_ = mode == CacheMode::CACHE_MODE_DISABLE ? bypass_ | int(direction) : bypass_ & ~int(direction);
    }

    PrimType* address_ = nullptr;
    PrimType* end_ = nullptr;  // null when no size was given
    int bypass_ = 0;  // the CacheRwMode bits that skip the L2 cache
};

}  // namespace AscendC

namespace aicore {

template <class T>
AICORE_API void put(Message& m, const AscendC::LocalTensor<T>& tensor) {
    m.mark("L", dtype_name<T>);
    m.more(uint64_t{tensor.view_.handle} << 8 | static_cast<uint8_t>(tensor.view_.position));
    m.more(tensor.view_.offset);
    m.more(tensor.view_.length);
}

template <class T>
AICORE_API void put(Message& m, const AscendC::GlobalTensor<T>& tensor) {
    m.mark("G", dtype_name<T>);
    m.more(reinterpret_cast<uint64_t>(tensor.address_));
    m.more(reinterpret_cast<uint64_t>(tensor.end_));
    m.more(tensor.bypass_);
}

}  // namespace aicore
