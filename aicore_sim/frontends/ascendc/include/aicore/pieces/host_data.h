// Defines: GetUserWorkspace GetSysWorkSpacePtr SetSysWorkspace SetSysWorkSpacePtr SetSysWorkspaceForce
inline thread_local uint8_t* chosen_workspace;
inline void SetSysWorkspace(uint8_t* workspace) { chosen_workspace = workspace; }
inline void SetSysWorkspaceForce(uint8_t* workspace) { chosen_workspace = workspace; }
inline void SetSysWorkSpacePtr(uint8_t* workspace) { chosen_workspace = workspace; }
inline uint8_t* GetSysWorkSpacePtr() {
    return chosen_workspace ? chosen_workspace : reinterpret_cast<uint8_t*>(aicore::ask<uint64_t>("workspace"));
}
inline uint8_t* GetUserWorkspace(uint8_t* workspace) {
    return reinterpret_cast<uint8_t*>(aicore::ask<uint64_t>("user_workspace", uint64_t(workspace)));
}

// Defines globally: GetSysWorkSpacePtr
using AscendC::GetSysWorkSpacePtr, AscendC::GetUserWorkspace;

// Defines: ListTensorDesc TensorDesc
template <class T> struct TensorDesc {
    void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
    uint64_t GetDim() { return rank_; }
    uint64_t GetIndex() { return index_; }
    uint64_t GetShape(uint32_t axis) { return shape_[axis]; }
    T* GetDataPtr() { return data_; }
    GlobalTensor<T> GetDataObj() {
        uint64_t size = 1;
        for (uint32_t axis = 0; axis < rank_; ++axis) size *= shape_[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, size);
        return tensor;
    }
    uint32_t rank_ = 0, index_ = 0;
    uint64_t* shape_ = nullptr;
    T* data_ = nullptr;
};
// In GM: the byte offset of the pointers, then (rank, index) and a shape for each tensor, then the pointers.
class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* data, uint32_t = 0, uint32_t = 0) { Init(data); }
    void Init(void* data, uint32_t = 0, uint32_t = 0) {
        words_ = static_cast<uint64_t*>(data);
        pointers_ = words_ + words_[0] / 8;
        const uint64_t first = words_[1];
        rank_ = uint32_t(first);
        size_ = first >> 32 ? first >> 32 : (*(pointers_ - (rank_ ? rank_ + 1 : 2)) >> 32) + 1;
    }
    uint32_t GetSize() { return size_; }
    template <class T> T* GetDataPtr(uint32_t index) { return reinterpret_cast<T*>(pointers_[index]); }
    template <class T> void GetDesc(TensorDesc<T>& tensor, uint32_t index) {
        tensor.rank_ = rank_, tensor.index_ = index, tensor.data_ = GetDataPtr<T>(index);
        const uint64_t* shape = words_ + 2 + index * (rank_ + 1);
        for (uint32_t axis = 0; axis < rank_; ++axis) tensor.shape_[axis] = shape[axis];
    }
private:
    uint64_t *words_ = nullptr, *pointers_ = nullptr;
    uint32_t rank_ = 0, size_ = 0;
};
