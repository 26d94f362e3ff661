// Remembers values that lost bits on their way into a narrow field, so that Python gets them whole and can name them.
#pragma once
#include <type_traits>

#include "bridge.h"

namespace aicore {

template <class N>
using IfWhole = std::enable_if_t<std::is_convertible_v<N, int64_t>, int>;

template <class N>
constexpr bool is_narrow = std::is_same_v<N, uint8_t> || std::is_same_v<N, uint16_t>;

struct Cut {
    const char* name;  // of the field or variable; null for a value on its way into the very next one
    int64_t core, kept, whole;
};
constexpr unsigned MOST_CUTS = 128;
inline Cut cuts[MOST_CUTS];
inline unsigned cuts_made;

AICORE_API Cut* find_cut(const char* name, int64_t kept) {
    for (Cut* cut = cuts; cut < cuts + (cuts_made < MOST_CUTS ? cuts_made : MOST_CUTS); ++cut)
        if (cut->kept == kept && cut->whole != kept && cut->core == core_index())
            if (name && cut->name ? !__builtin_strcmp(name, cut->name) : name == cut->name) return cut;
    return nullptr;
}

// A value that fits takes the place of an earlier cut that left the same bits.
AICORE_API void remember(const char* name, int64_t kept, int64_t whole) {
    if (Cut* earlier = find_cut(name, kept))
        earlier->whole = whole;
    else if (whole != kept && on_core())
        cuts[cuts_made++ % MOST_CUTS] = {name, core_index(), kept, whole};
}

// What a value was before any cut. One without a name is used up.
template <class N>
AICORE_API int64_t uncut(const char* name, N value) {
    const int64_t given = value;
    Cut* cut = cuts_made ? find_cut(name, given) : nullptr;
    if (!cut) return given;
    const int64_t whole = cut->whole;
    if (!name) cut->whole = given;
    return whole;
}

// Passes on a value that is about to be stored in a `Narrow` of this name.
template <class Narrow, class N, std::enable_if_t<!std::is_class_v<N>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N stored(const char* name, N value) {
    if constexpr (is_narrow<std::decay_t<Narrow>> && std::is_integral_v<N>)
        if (const std::decay_t<Narrow> kept = value; !__builtin_is_constant_evaluated() && (cuts_made || kept != value))
            remember(name, kept, uncut(nullptr, value));
    return value;
}

// Passes on the value of a variable of this name, which is about to go into a field.
template <class N, std::enable_if_t<is_narrow<N>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N recalled(const char* name, N value) {
    if (!__builtin_is_constant_evaluated() && cuts_made) remember(nullptr, value, uncut(name, value));
    return value;
}

// Names are matched without their scopes, so both of those may meet something else. It passes untouched.
template <class Narrow, class N, std::enable_if_t<std::is_class_v<std::decay_t<N>>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N&& stored(const char*, N&& value) {
    return static_cast<N&&>(value);
}

template <class N, std::enable_if_t<!is_narrow<std::decay_t<N>>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N&& recalled(const char*, N&& value) {
    return static_cast<N&&>(value);
}

// A call is over, so what was on its way has arrived.
AICORE_API void forget_unnamed_cuts() {
    for (Cut& cut : cuts)
        if (!cut.name) cut.whole = cut.kept;
}

}  // namespace aicore
