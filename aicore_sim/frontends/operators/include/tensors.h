// Shapes, tensors and attributes, as the contexts hand them out.
#pragma once
#include <limits>

#include "graph_types.h"

namespace gert {

struct Shape {
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& dims) {
        for (int64_t dim : dims) AppendDim(dim);
    }
    bool operator==(const Shape& other) const {
        return rank_ == other.rank_ && !__builtin_memcmp(dims_, other.dims_, rank_ * sizeof *dims_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }
    const int64_t& operator[](size_t axis) const { return dims_[axis]; }
    int64_t& operator[](size_t axis) { return dims_[axis]; }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank_; ++axis)
            if (ge::MulOverflow(size, dims_[axis], size)) return kInvalidDimValue;
        return size;
    }
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t size) {
        if (axis >= kMaxDimNum) return;
        dims_[axis] = size;
        if (axis >= rank_) rank_ = axis + 1;
    }
    Shape& AppendDim(int64_t size) { return SetDim(rank_, size), *this; }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

struct Stride : Shape {
    using Shape::Shape;
    int64_t GetStride(size_t axis) const { return GetDim(axis); }
    void SetStride(size_t axis, int64_t stride) { SetDim(axis, stride); }
    Stride& AppendStride(int64_t stride) { return AppendDim(stride), *this; }
};

struct StorageShape {
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin_(origin), storage_(storage) {}
    bool operator==(const StorageShape& other) const { return origin_ == other.origin_ && storage_ == other.storage_; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }
    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }

private:
    Shape origin_, storage_;
};

struct StorageFormat {
    ge::Format GetOriginFormat() const { return format; }
    ge::Format GetStorageFormat() const { return format; }
    ge::Format format = ge::FORMAT_ND;
};

struct CompileTimeTensorDesc {
    ge::DataType GetDataType() const { return type_; }
    void SetDataType(ge::DataType type) { type_ = type; }
    const StorageFormat& GetFormat() const { return format_; }
    ge::Format GetOriginFormat() const { return format_.format; }
    ge::Format GetStorageFormat() const { return format_.format; }

    ge::DataType type_ = ge::DT_UNDEFINED;
    StorageFormat format_;
};

// As on the device, only an input that is declared value-dependent has data. Some operators cast a shape's address to
// its tensor, so the shape comes first.
struct ShapeFirst {
    StorageShape shape_;
};
struct Tensor : ShapeFirst, CompileTimeTensorDesc {
    const StorageShape& GetShape() const { return shape_; }
    StorageShape& GetShape() { return shape_; }
    const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type_); }
    const void* GetAddr() const { return data_; }
    template <class T>
    const T* GetData() const { return static_cast<const T*>(data_); }

    const void* data_ = nullptr;
};

template <class T>
struct Range {
    Range(T* least = nullptr, T* most = nullptr) : least_(least), most_(most ? most : least) {}
    T* GetMin() const { return least_; }
    T* GetMax() const { return most_; }
    void SetMin(T* least) { least_ = least; }
    void SetMax(T* most) { most_ = most; }

private:
    T *least_, *most_;
};
using TensorRange = Range<Tensor>;

struct ContinuousVector {
    size_t GetSize() const { return size_; }
    size_t GetCapacity() const { return size_; }
    const void* GetData() const { return data_; }

    size_t size_;
    const void* data_;
};

template <class T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data_); }
};

struct ContinuousVectorVector {
    size_t GetSize() const { return lists_.size(); }
    const ContinuousVector* Get(size_t index) const { return index < lists_.size() ? &lists_[index] : nullptr; }

    std::vector<ContinuousVector> lists_;
};

struct RuntimeAttrs {
    size_t GetAttrNum() const { return values_.size(); }
    template <class T>
    const T* GetAttrPointer(size_t index) const {
        return index < values_.size() ? static_cast<const T*>(values_[index]) : nullptr;
    }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    const Tensor* GetTensor(size_t index) const { return GetAttrPointer<Tensor>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }

    std::vector<const void*> values_;
};

}  // namespace gert
