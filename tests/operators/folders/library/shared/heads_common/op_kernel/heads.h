#pragma once
#include "../inc/moves.h"

// Each block takes one tensor of the list. Its head goes through the workspace on its way out.
template <class T, bool HAS_BIAS>
__aicore__ inline void TakeHead(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace, uint32_t count, int scale) {
    using namespace AscendC;
    const int block = GetBlockIdx();
    LocalTensor<T> head(TPosition::VECIN, 0, 64), added(TPosition::VECIN, 256, 64);
    Move(head, Global(ListTensorDesc(x).GetDataPtr<T>(block)), count);
    Muls(head, head, T(scale), count);
    if constexpr (HAS_BIAS) {
        Move(added, Global((__gm__ T*)bias), count);
        Add(head, head, added, count);
    }
    Move(Global((__gm__ T*)workspace)[block * count], head, count);
    Move(head, Global((__gm__ T*)GetUserWorkspace(workspace))[block * count], count);
    Move(Global(ListTensorDesc(y).GetDataPtr<T>(block)), head, count);
}
