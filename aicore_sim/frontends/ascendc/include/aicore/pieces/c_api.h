// What the C API's generated overloads need ahead of them.

// Defines globally: PointerTo
namespace aicore {
template <class T>
using PointerTo = Scalar<T>*;
}
