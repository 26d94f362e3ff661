// The parts of the high-level library that only C++ has.

// Defines: TensorShape GetDim GetShapeSize
struct TensorShape {
    TensorShape() = default;
    TensorShape(std::initializer_list<int64_t> sizes) { for (auto size : sizes) add(size); }
    template <class List, class = decltype(List().begin())>
    TensorShape(const List& sizes) { for (auto size : sizes) add(size); }
    size_t GetDimNum() const { return rank; }
    int64_t GetDim(size_t axis) const { return axis < rank ? dims[axis] : 0; }
    int64_t GetShapeSize() const { int64_t all = 1; for (auto size : *this) all *= size; return all; }
    // It stands for its own list of sizes, so that kernels need no <vector>.
    TensorShape GetDims() const { return *this; }
    size_t size() const { return rank; }
    bool empty() const { return !rank; }
    const int64_t* begin() const { return dims; }
    const int64_t* end() const { return dims + rank; }
    int64_t back() const { return dims[rank - 1]; }
    int64_t operator[](size_t axis) const { return dims[axis]; }
    template <class List, class = typename List::allocator_type>
    operator List() const { return List(begin(), end()); }
    friend void put(aicore::Message& m, const TensorShape& shape) { put(m, aicore::list(shape.dims, shape.rank)); }
    void add(int64_t size) { if (rank < 16) dims[rank++] = size; else dims[15] *= size; }
    int64_t dims[16] = {};
    uint32_t rank = 0;
};

// Defines globally: ge
namespace ge { using Shape = AscendC::TensorShape; using DataType = int; }

// Defines: TensorDataType
using TensorDataType = int;  // the DT_ names are macros

// Defines: Pattern
namespace Pattern::Reduce {
struct AR { static constexpr int axis = 1; };
struct RA { static constexpr int axis = 0; };
}

// Defines: BroadcastTiling GetBroadcastTilingInfo
struct BroadcastTiling { uint32_t rank = 0; bool padded = false; };
template <class T, int constRank = -1, uint32_t* = nullptr, uint32_t* = nullptr>
void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool padded, BroadcastTiling& tiling) {
    tiling = {constRank < 0 ? rank : constRank, padded};
}

// Defines: Broadcast
template <class T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr, bool = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from,
               BroadcastTiling* tiling) {
    BroadcastAnyRank(dst, src, to, from, tiling->rank, tiling->padded);
}

// Defines: SoftMaxFlashV2TilingFunc
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t, uint32_t,
                                                 bool = false, bool = false, bool = false, bool = false) {
    return SoftMaxTiling(shape.srcM, shape.srcK, shape.srcM * shape.srcK);
}

// Defines globally: SoftMaxTiling
using AscendC::SoftMaxTiling;
namespace optiling { using AscendC::SoftMaxTiling; }
namespace AscendC::tiling { using AscendC::SoftMaxTiling; }

// Defines globally: LogSoftMaxTiling
using AscendC::LogSoftMaxTiling;
namespace optiling { using AscendC::LogSoftMaxTiling; }
namespace AscendC::tiling { using AscendC::LogSoftMaxTiling; }

// Defines globally: RmsNormTiling
using AscendC::RmsNormTiling;
namespace optiling { using AscendC::RmsNormTiling; }
namespace AscendC::tiling { using AscendC::RmsNormTiling; }

// Defines globally: LayerNormTiling
using AscendC::LayerNormTiling;
namespace optiling { using AscendC::LayerNormTiling; }
namespace AscendC::tiling { using AscendC::LayerNormTiling; }

// Defines globally: LayerNormSeparateTiling
using AscendC::LayerNormSeparateTiling;
namespace optiling { using AscendC::LayerNormSeparateTiling; }
namespace AscendC::tiling { using AscendC::LayerNormSeparateTiling; }

// Defines globally: TopkTiling
using AscendC::TopkTiling;
namespace optiling { using AscendC::TopkTiling; }
namespace AscendC::tiling { using AscendC::TopkTiling; }
