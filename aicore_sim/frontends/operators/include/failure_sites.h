// Many tilings fail with a bare `return ge::GRAPH_FAILED`. Noting where the name is evaluated gives them a line.
#pragma once

namespace ge {
constexpr graphStatus aicore_failed_at(const char* file, int line) {
    if (!__builtin_is_constant_evaluated()) aicore_host::note_failure(file, line);
    return GRAPH_FAILED;
}
}  // namespace ge

#define GRAPH_FAILED aicore_failed_at(__FILE__, __LINE__)
