#include "kernel_operator.h"
#include "positives_tiling.h"

__global__ __aicore__ void positives(GM_ADDR x, GM_ADDR y, GM_ADDR total, GM_ADDR shapes, GM_ADDR workspace,
                                     GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(PositivesPlan);
    uint64_t kept = 0;
    for (uint32_t i = 0; i < ((__gm__ PositivesPlan*)tiling)->length; ++i) {
        const DTYPE_X value = ((__gm__ DTYPE_X*)x)[i];
        if (value > 0) ((__gm__ DTYPE_Y*)y)[kept++] = value, *(__gm__ DTYPE_TOTAL*)total += value;
    }
    ((__gm__ SHAPE_WORD*)shapes)[0] = SHAPE_RANK;
    ((__gm__ SHAPE_WORD*)shapes)[1] = kept;
}
