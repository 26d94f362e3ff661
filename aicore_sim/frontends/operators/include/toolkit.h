// What the toolkit's headers give an operator's host code. It is precompiled, and read before every host file.
#ifndef AICORE_HOST_TOOLKIT_H
#define AICORE_HOST_TOOLKIT_H

// The toolkit's own headers bring these in, and operators count on it.
#include <algorithm>
#include <array>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "aicore/hide_letters.h"
#include "aicore/bridge.h"
#include "aicore/secure_c.h"
#include "contexts.h"
#include "op_def.h"
#include "reporting.h"
#include "template_keys.h"
#include "tiling_data.h"
#include "aicore/restore_letters.h"

#define OPBASE_API

// The platform headers leak these names, and operators use them.
using std::map;
using std::string;
using std::vector;

namespace AscendC {}

#endif
