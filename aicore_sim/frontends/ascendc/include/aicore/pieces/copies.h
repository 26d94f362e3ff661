// ND-DMA's structs are templates of a number, which a declaration cannot say.

// Defines: NdDmaLoopInfo NdDmaParams kDefaultNdDmaConfig
constexpr NdDmaConfig kDefaultNdDmaConfig = {};
template <uint8_t dim>
struct NdDmaLoopInfo {
    uint64_t loopSrcStride[dim] = {};
    uint32_t loopDstStride[dim] = {};
    uint32_t loopSize[dim] = {};
    uint8_t loopLpSize[dim] = {};
    uint8_t loopRpSize[dim] = {};
};
template <class T, uint8_t dim>
struct NdDmaParams {
    NdDmaLoopInfo<dim> loopInfo = {};
    T constantValue = {};
};
template <class T, uint8_t dim, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, NdDmaParams<T, dim> params) {
    const auto& loops = params.loopInfo;
    ::aicore::NdDmaCopy(dst, src, dim, loops.loopSrcStride, loops.loopDstStride, loops.loopSize, loops.loopLpSize,
                        loops.loopRpSize, params.constantValue, config);
}

// Defines: MultiCopyConfig MultiCopyLoopInfo MultiCopyParams kDefaultMultiCopyConfig
using MultiCopyConfig = NdDmaConfig;
template <uint8_t dim>
using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
template <class T, uint8_t dim>
using MultiCopyParams = NdDmaParams<T, dim>;
constexpr NdDmaConfig kDefaultMultiCopyConfig = {};
