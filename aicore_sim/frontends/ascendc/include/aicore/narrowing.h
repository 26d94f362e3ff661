// Remembers values that lost bits on their way into a narrow field, so that Python gets them whole and can name them.
#pragma once
#include <type_traits>

#include "bridge.h"

namespace aicore {

template <class N>
using IfWhole = std::enable_if_t<std::is_convertible_v<N, int64_t>, int>;

template <class N>
constexpr bool is_narrow = std::is_same_v<N, uint8_t> || std::is_same_v<N, uint16_t>;

// A cut is filed under the name of the variable or field that holds it, or under where it is going: "(2" is a call's
// third argument, "{2" a struct's third field, and "=" whatever is being assigned.
struct Cut {
    const char* name;
    int64_t core, kept, whole;  // it is spent once the last two are equal
};
constexpr unsigned MOST_CUTS = 128;
inline Cut cuts[MOST_CUTS];
inline unsigned cuts_made;

AICORE_API Cut* find_cut(const char* name, int64_t kept) {
    for (Cut* cut = cuts; cut < cuts + (cuts_made < MOST_CUTS ? cuts_made : MOST_CUTS); ++cut)
        if (cut->kept == kept && cut->whole != kept && cut->core == core_index() && !__builtin_strcmp(name, cut->name))
            return cut;
    return nullptr;
}

// A value that fits takes the place of an earlier cut that left the same bits.
AICORE_API void remember(const char* name, int64_t kept, int64_t whole) {
    if (Cut* earlier = find_cut(name, kept))
        earlier->whole = whole;
    else if (whole != kept && on_core())
        cuts[cuts_made++ % MOST_CUTS] = {name, core_index(), kept, whole};
}

// What a value was before any cut.
AICORE_API int64_t uncut(const char* name, int64_t value) {
    const Cut* cut = cuts_made ? find_cut(name, value) : nullptr;
    return cut ? cut->whole : value;
}

// A call, a struct or an assignment is complete, so what was on its way there has arrived.
__attribute__((no_sanitize_thread)) constexpr void arrived(char bracket) {
    if (__builtin_is_constant_evaluated() || !cuts_made) return;
    for (Cut& cut : cuts)
        if (cut.name && *cut.name == bracket) cut.whole = cut.kept;
}

// Passes on a value that is about to be stored in a `Narrow` of this name.
template <class Narrow, class N, std::enable_if_t<!std::is_class_v<N>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N stored(const char* name, N value, const char* from = "=") {
    if constexpr (std::is_integral_v<N> && std::is_integral_v<std::decay_t<Narrow>>) {
        const std::decay_t<Narrow> kept = value;
        if (__builtin_is_constant_evaluated() || (!cuts_made && kept == value)) return value;
        const int64_t whole = uncut(from, value);
        arrived('=');
        if (is_narrow<std::decay_t<Narrow>>) remember(name, kept, whole);
    }
    return value;
}

// Passes on the value of the variable of this name.
template <class N, std::enable_if_t<is_narrow<N>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N recalled(const char* name, const char* to, N value) {
    if (!__builtin_is_constant_evaluated() && cuts_made) remember(to, value, uncut(name, value));
    return value;
}

// Names are matched without their scopes, so both of those may meet something else. It passes untouched.
template <class Narrow, class N, std::enable_if_t<std::is_class_v<std::decay_t<N>>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N&& stored(const char*, N&& value) {
    return static_cast<N&&>(value);
}

template <class N, std::enable_if_t<!is_narrow<std::decay_t<N>>, int> = 0>
__attribute__((no_sanitize_thread)) constexpr N&& recalled(const char*, const char*, N&& value) {
    return static_cast<N&&>(value);
}

}  // namespace aicore
