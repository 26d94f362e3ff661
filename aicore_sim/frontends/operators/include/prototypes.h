// A graph prototype, REG_OP(...).INPUT(...)..., says again what the OpDef says. It is read and dropped.
#pragma once

namespace aicore_host {
struct Prototype {
    Prototype ignored() const { return {}; }
};
}  // namespace aicore_host

#define REG_OP(op_type) static const auto AICORE_UNIQUE(__COUNTER__) = ::aicore_host::Prototype()
#define INPUT(...) ignored()
#define OPTIONAL_INPUT(...) ignored()
#define DYNAMIC_INPUT(...) ignored()
#define OUTPUT(...) ignored()
#define DYNAMIC_OUTPUT(...) ignored()
#define ATTR(...) ignored()
#define REQUIRED_ATTR(...) ignored()
#define DATATYPE(...) ignored()
#define OP_END_FACTORY_REG(op_type) ignored();
