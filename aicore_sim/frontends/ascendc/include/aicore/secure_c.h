// The bounded string functions of securec.h.
#pragma once
#include <errno.h>
#include <stdio.h>
#include <string.h>

using errno_t = int;
#define EOK 0

inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size) {
    return !to || !from ? EINVAL : size > room ? ERANGE : (memmove(to, from, size), EOK);
}
inline errno_t memmove_s(void* to, size_t room, const void* from, size_t size) { return memcpy_s(to, room, from, size); }
inline errno_t memset_s(void* to, size_t room, int byte, size_t size) {
    return !to ? EINVAL : size > room ? ERANGE : (memset(to, byte, size), EOK);
}
inline errno_t strcpy_s(char* to, size_t room, const char* from) { return memcpy_s(to, room, from, strlen(from) + 1); }
inline errno_t strcat_s(char* to, size_t room, const char* from) {
    return strcpy_s(to + strlen(to), room - strlen(to), from);
}
#define sprintf_s snprintf
#define snprintf_s(to, room, most, ...) snprintf(to, room, __VA_ARGS__)
#define vsnprintf_s(to, room, most, ...) vsnprintf(to, room, __VA_ARGS__)
