// It negates too, so that a test can tell which kernel ran.
#include "../heads_common/heads.h"
#include "heads_key.h"

template <class T, int SCALE, bool HAS_BIAS>
__global__ __aicore__ void heads(GM_ADDR x, GM_ADDR bias, GM_ADDR size, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    TakeHead<T, HAS_BIAS>(x, bias, y, workspace, data.count, -SCALE);
}
