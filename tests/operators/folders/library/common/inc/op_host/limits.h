#pragma once
constexpr int64_t MOST_ELEMENTS = 64;
