// `z = x + y` on tensors: the operator gives a lambda, and LocalTensor's assignment calls it.

// Defines: expression
template <class T> auto operator+(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Add(dst, a, b, dst.GetSize()); });
}
template <class T> auto operator-(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Sub(dst, a, b, dst.GetSize()); });
}
template <class T> auto operator*(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Mul(dst, a, b, dst.GetSize()); });
}
template <class T> auto operator/(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Div(dst, a, b, dst.GetSize()); });
}
template <class T>  // arch 2201 counts the elements of And and Or as 16 bits wide
constexpr int aicore_halves = sizeof(T) == 4 && !ON_REGISTERS ? 2 : 1;
template <class T> auto operator&(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { And(dst, a, b, dst.GetSize() * aicore_halves<T>); });
}
template <class T> auto operator|(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Or(dst, a, b, dst.GetSize() * aicore_halves<T>); });
}
template <class T> auto operator<(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Compare(dst, a, b, CMPMODE::LT, a.GetSize()); });
}
template <class T> auto operator>(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Compare(dst, a, b, CMPMODE::GT, a.GetSize()); });
}
template <class T> auto operator==(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Compare(dst, a, b, CMPMODE::EQ, a.GetSize()); });
}
template <class T> auto operator<=(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Compare(dst, a, b, CMPMODE::LE, a.GetSize()); });
}
template <class T> auto operator>=(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Compare(dst, a, b, CMPMODE::GE, a.GetSize()); });
}
template <class T> auto operator!=(const LocalTensor<T>& a, const LocalTensor<T>& b) {
    return aicore::expression([a, b](const auto& dst) { Compare(dst, a, b, CMPMODE::NE, a.GetSize()); });
}
