// How the host packs a kernel's template arguments into the tiling key. template_arguments.py unpacks them.
#pragma once
#include <initializer_list>

#include "aicore/template_constants.h"

namespace aicore_host {

struct TemplateParameter {
    const char* name;
    int bits;
    bool is_listed;  // the key holds the value's place among those declared, not the value
    std::vector<uint64_t> declared;
};

uint64_t template_key(const char* file, int line, const std::vector<TemplateParameter>& parameters,
                      std::initializer_list<uint64_t> arguments);

}  // namespace aicore_host

constexpr uint64_t INVALID_TILING_KEY = ~uint64_t{0};

#define ASCENDC_TPL_UINT_DECL(name, bits, ...) {#name, bits, true, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_DECL(name, ...) {#name, 1, false, {}}
#define ASCENDC_TPL_DTYPE_DECL(name, ...) {#name, 8, false, {}}
#define ASCENDC_TPL_DATATYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_ARGS_DECL(op, ...) \
    static const std::vector<::aicore_host::TemplateParameter> g_tilingDeclareParams{__VA_ARGS__}
#define ASCENDC_TPL_SEL(...)
#define GET_TPL_TILING_KEY(...) ::aicore_host::template_key(__FILE__, __LINE__, g_tilingDeclareParams, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
