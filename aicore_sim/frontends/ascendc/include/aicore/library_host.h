// What the host side of the real high-level library takes from the toolkit.
#pragma once
#include <algorithm>
#include <set>
#include <vector>

#include "platform.h"

#define TILING_LOG_DEBUG(...)
#define TILING_LOG_INFO(...)
#define TILING_LOG_WARNING(...)
#define TILING_LOG_ERROR(format, ...) ::fprintf(stderr, format "\n", ##__VA_ARGS__)
#define ASCENDC_HOST_ASSERT(condition, otherwise, ...) \
    do {                                               \
        if (!(condition)) {                            \
            TILING_LOG_ERROR(__VA_ARGS__);             \
            otherwise;                                 \
        }                                              \
    } while (0)
