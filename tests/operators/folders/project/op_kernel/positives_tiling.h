#pragma once
struct PositivesPlan {
    uint32_t length;
};
