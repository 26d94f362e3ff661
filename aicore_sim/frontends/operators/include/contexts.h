// The contexts of inference and tiling. Each is a view of the one node that main.cpp has read.
#pragma once
#include "platform.h"
#include "tensors.h"

namespace gert {

struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
    size_t start, count;
};

// A node's inputs or outputs. A plain index counts the tensors that are present; an IR index counts declarations.
struct Anchors {
    Tensor* at(size_t index) const;
    Tensor* at(size_t ir_index, size_t place) const;
    const AnchorInstanceInfo* declared(size_t ir_index) const;

    std::vector<Tensor*> tensors;
    std::vector<AnchorInstanceInfo> declarations;
};

struct ComputeNodeInfo {
    const char* GetNodeType() const { return type.c_str(); }
    const char* GetNodeName() const { return type.c_str(); }
    size_t GetIrInputsNum() const { return inputs.declarations.size(); }
    size_t GetIrOutputsNum() const { return outputs.declarations.size(); }
    size_t GetInputsNum() const { return inputs.tensors.size(); }
    size_t GetOutputsNum() const { return outputs.tensors.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t ir_index) const { return inputs.declared(ir_index); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t ir_index) const { return outputs.declared(ir_index); }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return inputs.at(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return outputs.at(index); }
    const RuntimeAttrs* GetAttrs() const { return &attributes; }

    std::string type;
    Anchors inputs, outputs;
    RuntimeAttrs attributes;
};

// The four ways to name an input, for one of the things that a context tells about it.
#define AICORE_INPUT_GETTERS(Result, What, convert)                                                              \
    Result GetInput##What(size_t index) const { return convert(node_->inputs.at(index)); }                       \
    Result GetDynamicInput##What(size_t ir, size_t place) const { return convert(node_->inputs.at(ir, place)); } \
    Result GetOptionalInput##What(size_t ir) const { return GetDynamicInput##What(ir, 0); }                      \
    Result GetRequiredInput##What(size_t ir) const { return GetDynamicInput##What(ir, 0); }

struct KernelContext {};

struct ExtendedKernelContext : KernelContext {
    AICORE_INPUT_GETTERS(const CompileTimeTensorDesc*, Desc, )
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return node_->outputs.at(index); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t ir) const { return node_->inputs.declared(ir); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t ir) const { return node_->outputs.declared(ir); }
    size_t GetComputeNodeInputNum() const { return node_->GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return node_->GetOutputsNum(); }
    const RuntimeAttrs* GetAttrs() const { return node_->GetAttrs(); }
    const char* GetNodeType() const { return node_->GetNodeType(); }
    const char* GetNodeName() const { return node_->GetNodeName(); }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return node_; }

    static inline ComputeNodeInfo* node_;
};

struct InferShapeContext : ExtendedKernelContext {
    AICORE_INPUT_GETTERS(const Shape*, Shape, shape_of)
    AICORE_INPUT_GETTERS(const Tensor*, Tensor, )
    Shape* GetOutputShape(size_t index) const { return shape_of(node_->outputs.at(index)); }

private:
    static Shape* shape_of(Tensor* tensor) { return tensor ? &tensor->MutableOriginShape() : nullptr; }
};

// Asked for the largest shape of an output whose shape the kernel decides.
struct InferShapeRangeContext : ExtendedKernelContext {
    AICORE_INPUT_GETTERS(const Range<Shape>*, ShapeRange, range_of)
    AICORE_INPUT_GETTERS(const TensorRange*, TensorRange, tensor_range_of)
    Range<Shape>* GetOutputShapeRange(size_t index) const { return range_of(node_->outputs.at(index)); }

private:
    static Range<Shape>* range_of(Tensor* tensor);
    static TensorRange* tensor_range_of(Tensor* tensor) { return tensor ? new TensorRange(tensor) : nullptr; }
};

struct InferDataTypeContext : ExtendedKernelContext {
    AICORE_INPUT_GETTERS(ge::DataType, DataType, type_of)
    ge::DataType GetOutputDataType(size_t index) const { return type_of(node_->outputs.at(index)); }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
        Tensor* output = node_->outputs.at(index);
        return output ? (output->SetDataType(type), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
    }

private:
    static ge::DataType type_of(const Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }
};

struct PlatformContext : ExtendedKernelContext {
    fe::PlatFormInfos* GetPlatformInfo() const { return &platform_; }

    static inline fe::PlatFormInfos platform_;
    static inline void* compile_info_;
};

struct TilingParseContext : PlatformContext {
    const char* GetCompiledJson() const { return "{}"; }
    template <class T>
    T* GetCompiledInfo() const { return static_cast<T*>(compile_info_); }
};

class TilingData {
public:
    size_t GetCapacity() const { return sizeof bytes_; }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() { return bytes_; }
    const void* GetData() const { return bytes_; }
    void* Expand(size_t size) { return size_ + size > sizeof bytes_ ? nullptr : bytes_ + (size_ += size) - size; }
    template <class T>
    ge::graphStatus Append(const T& value) { return Append(&value, 1); }
    template <class T>
    ge::graphStatus Append(const T* values, size_t count) {
        void* room = Expand(count * sizeof(T));
        return room ? (__builtin_memcpy(room, values, count * sizeof(T)), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
    }
    template <class T>
    TilingData& operator<<(const T& value) { return Append(value), *this; }

private:
    alignas(64) unsigned char bytes_[1 << 18] = {};
    size_t size_ = 0;
};

#define AICORE_TILING_RESULT(Type, Name, member)                                    \
    ge::graphStatus Set##Name(Type value) { return member = value, ge::GRAPH_SUCCESS; } \
    Type Get##Name() const { return member; }

struct TilingContext : PlatformContext {
    AICORE_INPUT_GETTERS(const StorageShape*, Shape, shape_of)
    AICORE_INPUT_GETTERS(const Tensor*, Tensor, )
    const StorageShape* GetOutputShape(size_t index) const { return shape_of(node_->outputs.at(index)); }
    const void* GetCompileInfo() const { return compile_info_; }
    template <class T>
    const T* GetCompileInfo() const { return static_cast<const T*>(compile_info_); }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }

    // Every tensor reaches the kernel contiguous.
    AICORE_INPUT_GETTERS(const Stride*, Stride, no_stride)
    AICORE_INPUT_GETTERS(int64_t, Offset, no_offset)
    bool InputIsView(size_t) const { return false; }
    bool OptionalInputIsView(size_t) const { return false; }
    bool RequiredInputIsView(size_t) const { return false; }
    bool DynamicInputIsView(size_t, size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }
    const Stride* GetOutputStride(size_t) const { return nullptr; }

    AICORE_TILING_RESULT(uint64_t, TilingKey, key_)
    AICORE_TILING_RESULT(uint32_t, BlockDim, blocks_)
    AICORE_TILING_RESULT(uint32_t, SimdNumBlocks, blocks_)
    AICORE_TILING_RESULT(uint32_t, AicpuBlockDim, aicpu_blocks_)
    AICORE_TILING_RESULT(uint32_t, ScheduleMode, schedule_mode_)
    AICORE_TILING_RESULT(int32_t, TilingCond, condition_)
    AICORE_TILING_RESULT(uint32_t, LocalMemorySize, local_memory_)
    AICORE_TILING_RESULT(uint32_t, DynUBufSize, local_memory_)
    ge::graphStatus SetNeedAtomic(bool needed) { return clears_outputs_ = needed, ge::GRAPH_SUCCESS; }
    bool NeedAtomic() const { return clears_outputs_; }
    TilingData* GetRawTilingData() const { return &data_; }
    template <class T>
    T* GetTilingData() const {
        if (sizeof(T) > data_.GetCapacity()) return nullptr;
        data_.SetDataSize(sizeof(T));
        return static_cast<T*>(data_.GetData());
    }
    size_t GetWorkspaceNum() const { return workspace_count_; }
    size_t* GetWorkspaceSizes(size_t count) {
        return count > sizeof workspaces_ / sizeof *workspaces_ ? nullptr : (workspace_count_ = count, workspaces_);
    }

    static inline TilingData data_;
    uint64_t key_ = 0;
    uint32_t blocks_ = 0, aicpu_blocks_ = 0, schedule_mode_ = 0, local_memory_ = 0;
    int32_t condition_ = 0;
    bool clears_outputs_ = false;
    size_t workspaces_[16] = {}, workspace_count_ = 0;

private:
    static const StorageShape* shape_of(const Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }
    static const Stride* no_stride(const Tensor*) { return nullptr; }
    static int64_t no_offset(const Tensor*) { return 0; }
};

}  // namespace gert
