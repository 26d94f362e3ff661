// Defines: GetSubBlockIdx
inline int64_t GetSubBlockIdx() { return 0; }

// Defines: GetSubBlockNum
inline int64_t GetSubBlockNum() { return 1; }

// Defines: GetTaskRatio
inline int64_t GetTaskRatio() { return 1; }

// Defines: GetTaskRation
inline int64_t GetTaskRation() { return 1; }

// Defines: GetArchVersion
inline void GetArchVersion(uint32_t& version) { version = ON_REGISTERS ? 3510 : 2201; }

// Defines: AscendCUtils
struct AscendCUtils {
    template <class T, bool wanted = true, class... Mask>
    static void SetMask(Mask... mask) {
        if (wanted) SetVectorMask<T>(mask...);
    }
    static void ResetMask() { AscendC::ResetMask(); }
    static void SetOverflow(uint64_t keep_inf) { SetCtrlSpr<48, 48>(keep_inf == 1); }
    template <class T>
    static T* GetTemporaryBufferAddr(int32_t offset, int32_t) { return reinterpret_cast<T*>(aicore::UB_BASE + offset); }
    template <class T>
    static void FreeTemporaryBuffer(T*) {}
    static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
    static constexpr int32_t GetC0Count(int32_t size) { return ONE_BLK_SIZE / size; }
    static constexpr int32_t GetBitSize(int32_t size) { return 8 * size; }
};

// Defines: TQueConfig
struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

// Defines: DumpTensor DumpAccChkPoint
template <class Tensor>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t size, ShapeInfo info = {}) {
    aicore::send("dump", tensor, label, size, aicore::list(info.shape, info.shapeDim));
}
template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t start, uint32_t size) {
    aicore::send("dump", tensor[start], label, size);
}

// Defines globally: asc_dump
template <class T>
void asc_dump(T* data, uint32_t label, uint32_t size) {
    if (aicore::vf::active())
        aicore::vf::dump(data, nullptr, aicore::dtype_name<T>, label, size);
    else
        aicore::send("dump", data, label, size);
}

// Defines globally: asc_dump_gm asc_dump_ubuf
template <class T>
void asc_dump_gm(T* data, uint32_t label, uint32_t size) { asc_dump(data, label, size); }
template <class T>
void asc_dump_ubuf(T* data, uint32_t label, uint32_t size) { asc_dump(data, label, size); }
