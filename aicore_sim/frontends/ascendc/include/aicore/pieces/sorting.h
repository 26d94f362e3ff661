// Defines: Concat
template <class T>
void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) { concat = src; }

// Defines: GetSortLen
template <class T> constexpr uint32_t GetSortLen(uint32_t records) { return records * 8 / sizeof(T); }

// Defines: GetSortOffset
template <class T> constexpr uint32_t GetSortOffset(uint32_t records) { return records * 8 / sizeof(T); }
