// Shapes that a graph has not worked out yet.
#pragma once

namespace Ops::Base {

inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownShape(const gert::Shape& shape) {
    return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM);
}
inline void SetUnknownShape(int64_t rank, gert::Shape& shape) {
    shape.SetDimNum(rank);
    std::fill_n(&shape[0], rank, ge::UNKNOWN_DIM);
}
template <class Rank, class Axis>
bool CheckAxisBounds(Rank rank, Axis axis) {
    return rank ? -int64_t(rank) <= int64_t(axis) && int64_t(axis) < int64_t(rank) : axis == 0;
}

}  // namespace Ops::Base
