// Data types, formats and status codes, with the toolkit's numbers.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

// Name, number and size. The size of a type that is narrower than a byte is 1000 plus its bits.
#define AICORE_DATA_TYPES(X) \
    X(FLOAT, 0, 4) X(FLOAT16, 1, 2) X(INT8, 2, 1) X(INT32, 3, 4) X(UINT8, 4, 1) X(INT16, 6, 2) X(UINT16, 7, 2) \
    X(UINT32, 8, 4) X(INT64, 9, 8) X(UINT64, 10, 8) X(DOUBLE, 11, 8) X(BOOL, 12, 1) X(STRING, 13, -1) \
    X(DUAL_SUB_INT8, 14, 1) X(DUAL_SUB_UINT8, 15, 1) X(COMPLEX64, 16, 8) X(COMPLEX128, 17, 16) X(QINT8, 18, 1) \
    X(QINT16, 19, 2) X(QINT32, 20, 4) X(QUINT8, 21, 1) X(QUINT16, 22, 2) X(RESOURCE, 23, 8) X(STRING_REF, 24, -1) \
    X(DUAL, 25, 5) X(VARIANT, 26, 8) X(BF16, 27, 2) X(UNDEFINED, 28, -1) X(INT4, 29, 1004) X(UINT1, 30, 1001) \
    X(INT2, 31, 1002) X(UINT2, 32, 1002) X(COMPLEX32, 33, 4) X(HIFLOAT8, 34, 1) X(FLOAT8_E5M2, 35, 1) \
    X(FLOAT8_E4M3FN, 36, 1) X(FLOAT8_E8M0, 37, 1) X(FLOAT6_E3M2, 38, 1006) X(FLOAT6_E2M3, 39, 1006) \
    X(FLOAT4_E2M1, 40, 1004) X(FLOAT4_E1M2, 41, 1004) X(HIFLOAT4, 42, 1004)
#define AICORE_FORMATS(X) \
    X(NCHW, 0) X(NHWC, 1) X(ND, 2) X(NC1HWC0, 3) X(FRACTAL_Z, 4) X(NC1C0HWPAD, 5) X(NHWC1C0, 6) X(C1HWNC0, 9) \
    X(NC1HWC0_C04, 12) X(FRACTAL_Z_C04, 13) X(CHWN, 14) X(HWCN, 16) X(C1HWNCoC0, 25) X(NDHWC, 27) X(FRACTAL_ZZ, 28) \
    X(FRACTAL_NZ, 29) X(NCDHW, 30) X(DHWCN, 31) X(NDC1HWC0, 32) X(FRACTAL_Z_3D, 33) X(CN, 34) X(NC, 35) X(DHWNC, 36) \
    X(FRACTAL_ZN_LSTM, 38) X(RESERVED, 40) X(ALL, 41) X(NULL, 42) X(ND_RNN_BIAS, 43) X(FRACTAL_ZN_RNN, 44) \
    X(NCL, 47) X(C1HWC0, 49) X(FRACTAL_NZ_C0_16, 50) X(FRACTAL_NZ_C0_32, 51) X(FRACTAL_NZ_C0_2, 52) \
    X(FRACTAL_NZ_C0_4, 53) X(FRACTAL_NZ_C0_8, 54) X(END, 55) X(MAX, 255)

#define AICORE_C_TYPE(name, number, size) C_DT_##name = number,
#define AICORE_C_FORMAT(name, number) C_FORMAT_##name = number,
enum C_DataType { AICORE_DATA_TYPES(AICORE_C_TYPE) C_DT_MAX };
enum C_Format { AICORE_FORMATS(AICORE_C_FORMAT) };
using UINT32 = unsigned int;

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;
using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331644;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
inline const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};
constexpr int32_t kDataTypeSizeBitOffset = 1000;

#define AICORE_GE_TYPE(name, number, size) DT_##name = number,
#define AICORE_GE_FORMAT(name, number) FORMAT_##name = number,
enum DataType { AICORE_DATA_TYPES(AICORE_GE_TYPE) DT_MAX };
enum Format { AICORE_FORMATS(AICORE_GE_FORMAT) };

int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t elements, DataType type);
const char* GetFormatName(Format format);
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xffff; }

class AscendString {
public:
    AscendString(const char* text = "") : text_(text ? text : "") {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    bool operator!=(const AscendString& other) const { return text_ != other.text_; }
    bool operator<(const AscendString& other) const { return text_ < other.text_; }

private:
    std::string text_;
};

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType type);
    static DataType SerialStringToDataType(const std::string& name);
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
    static Format SerialStringToFormat(const std::string& name);
    static Format DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return GetFormatName(format); }
    static bool GetDataTypeLength(DataType type, uint32_t& length) {
        length = GetSizeByDataType(type);
        return GetSizeByDataType(type) > 0;
    }
};

template <class A, class B, class Result>
bool MulOverflow(A a, B b, Result& result) { return __builtin_mul_overflow(a, b, &result); }
template <class A, class B, class Result>
bool AddOverflow(A a, B b, Result& result) { return __builtin_add_overflow(a, b, &result); }

// The shape that the library's tiling functions take.
class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
    graphStatus SetDim(size_t axis, int64_t size) { return dims_.at(axis) = size, GRAPH_SUCCESS; }
    std::vector<int64_t> GetDims() const { return dims_; }
    int64_t GetShapeSize() const {
        int64_t size = !dims_.empty();
        for (int64_t dim : dims_) size *= dim;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

class Operator;

}  // namespace ge
