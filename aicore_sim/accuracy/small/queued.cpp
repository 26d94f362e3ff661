// The small kernels of arch 2201 that use queues, written from descriptions of the measured ones. All work on halves.
#include "kernel_operator.h"
using namespace AscendC;

constexpr uint32_t TILE = 8192;

struct Split {
    uint32_t cores;
    uint64_t each;  // elements, for every core but the last
    uint64_t last;
};

struct Rows {
    uint32_t cores;
    uint64_t rows;
    uint32_t width;
};

struct Tiles {
    uint32_t length;
    uint32_t count;
};

// One tensor in global memory, and the queue that carries it to or from the core.
template <class T, TPosition position, int depth = 1>
struct Lane {
    __aicore__ void Init(TPipe& pipe, GM_ADDR address, uint32_t elements) {
        base = reinterpret_cast<__gm__ T*>(address);
        pipe.InitBuffer(queue, 2, elements * sizeof(T));
    }
    __aicore__ void Load(uint64_t first, uint32_t count) {
        LocalTensor<T> tile = queue.template AllocTensor<T>();
        memory.SetGlobalBuffer(base + first, count);
        DataCopyPad(tile, memory, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0},
                    DataCopyPadExtParams<T>{false, 0, 0, 0});
        queue.EnQue(tile);
    }
    __aicore__ void Store(uint64_t first, uint32_t count) {
        LocalTensor<T> tile = Take();
        memory.SetGlobalBuffer(base + first, count);
        DataCopyPad(memory, tile, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0});
        queue.FreeTensor(tile);
    }
    __aicore__ LocalTensor<T> Take() { return queue.template DeQue<T>(); }
    __aicore__ LocalTensor<T> Fresh() { return queue.template AllocTensor<T>(); }

    TQue<position, depth> queue;
    GlobalTensor<T> memory;
    __gm__ T* base;
};

template <int depth = 1>
using Input = Lane<half, TPosition::VECIN, depth>;
template <class T = half, int depth = 1>
using Output = Lane<T, TPosition::VECOUT, depth>;

// This core's consecutive tiles.
struct Share {
    __aicore__ explicit Share(__gm__ Split* split) {
        first = split->each * GetBlockIdx();
        length = GetBlockIdx() + 1 < split->cores ? split->each : split->last;
    }
    __aicore__ uint32_t Count(uint64_t done) const { return length - done < TILE ? length - done : TILE; }

    uint64_t first, length;
};

extern "C" __global__ __aicore__ void relu(GM_ADDR x, GM_ADDR y, __gm__ Split* split) {
    TPipe pipe;
    const Share share(split);
    Input<> in;
    Output<> out;
    in.Init(pipe, x, TILE);
    out.Init(pipe, y, TILE);
    for (uint64_t done = 0; done < share.length; done += TILE) {
        const uint32_t count = share.Count(done);
        in.Load(share.first + done, count);
        LocalTensor<half> a = in.Take(), result = out.Fresh();
        Relu(result, a, count);
        out.queue.EnQue(result);
        in.queue.FreeTensor(a);
        out.Store(share.first + done, count);
    }
}

extern "C" __global__ __aicore__ void add4(GM_ADDR x1, GM_ADDR x2, GM_ADDR x3, GM_ADDR x4, GM_ADDR y,
                                           __gm__ Split* split) {
    TPipe pipe;
    const Share share(split);
    Input<> in1, in2, in3, in4;
    TBuf<TPosition::VECCALC> spare;
    Output<> out;
    in1.Init(pipe, x1, TILE);
    in2.Init(pipe, x2, TILE);
    in3.Init(pipe, x3, TILE);
    in4.Init(pipe, x4, TILE);
    pipe.InitBuffer(spare, TILE * sizeof(half));
    out.Init(pipe, y, TILE);
    for (uint64_t done = 0; done < share.length; done += TILE) {
        const uint32_t count = share.Count(done);
        in1.Load(share.first + done, count);
        in2.Load(share.first + done, count);
        in3.Load(share.first + done, count);
        in4.Load(share.first + done, count);
        LocalTensor<half> a = in1.Take(), b = in2.Take(), c = in3.Take(), d = in4.Take();
        LocalTensor<half> sum = spare.AllocTensor<half>(), result = out.Fresh();
        Add(sum, a, b, count);
        Add(sum, sum, c, count);
        Add(result, sum, d, count);
        out.queue.EnQue(result);
        in1.queue.FreeTensor(a);
        in2.queue.FreeTensor(b);
        in3.queue.FreeTensor(c);
        in4.queue.FreeTensor(d);
        spare.FreeTensor(sum);
        out.Store(share.first + done, count);
    }
}

// Each row of 256 has one divisor.
extern "C" __global__ __aicore__ void divide(GM_ADDR x, GM_ADDR divisors, GM_ADDR y, __gm__ Split* split) {
    constexpr uint32_t WIDTH = 256;
    TPipe pipe;
    const Share share(split);
    Input<2> in, below;
    Output<half, 2> out;
    in.Init(pipe, x, TILE);
    below.Init(pipe, divisors, TILE);
    out.Init(pipe, y, TILE);
    for (uint64_t done = 0; done < share.length; done += TILE) {
        const uint32_t count = share.Count(done), rows = (count + WIDTH - 1) / WIDTH;
        in.Load(share.first + done, count);
        below.Load((share.first + done) / WIDTH, rows);
        LocalTensor<half> a = in.Take(), b = below.Take(), result = out.Fresh();
        for (uint32_t row = 0; row < rows; ++row) {
            const half divisor = b(row);
            const uint32_t offset = row * WIDTH, length = count - offset < WIDTH ? count - offset : WIDTH;
            Duplicate(result[offset], divisor, length);
            Div(result[offset], a[offset], result[offset], length);
        }
        out.queue.EnQue(result);
        in.queue.FreeTensor(a);
        below.queue.FreeTensor(b);
        out.Store(share.first + done, count);
    }
}

// Compare gives bits, and the scalar unit spreads them to bytes in place, so it works from the last to the first.
extern "C" __global__ __aicore__ void equal(GM_ADDR x1, GM_ADDR x2, GM_ADDR y, __gm__ Split* split) {
    constexpr uint32_t CHUNK = 128;
    TPipe pipe;
    const Share share(split);
    Input<> in1, in2;
    Output<uint8_t> out;
    in1.Init(pipe, x1, TILE);
    in2.Init(pipe, x2, TILE);
    out.Init(pipe, y, TILE);
    for (uint64_t done = 0; done < share.length; done += TILE) {
        const uint32_t count = share.Count(done);
        in1.Load(share.first + done, count);
        in2.Load(share.first + done, count);
        LocalTensor<half> a = in1.Take(), b = in2.Take();
        LocalTensor<uint8_t> result = out.Fresh();
        for (uint32_t offset = 0; offset < count; offset += CHUNK) {
            Compare(result[offset], a[offset], b[offset], CMPMODE::EQ, CHUNK);
            for (int32_t byte = CHUNK / 8 - 1; byte >= 0; --byte) {
                const uint8_t bits = result[offset + byte].GetValue(0);
                for (uint32_t bit = 0; bit < 8; ++bit) result[offset + 8 * byte + bit].SetValue(0, (bits >> bit) & 1);
            }
        }
        out.queue.EnQue(result);
        in1.queue.FreeTensor(a);
        in2.queue.FreeTensor(b);
        out.Store(share.first + done, count);
    }
}

// Each element becomes a row.
extern "C" __global__ __aicore__ void expand(GM_ADDR x, GM_ADDR y, __gm__ Rows* shape) {
    TPipe pipe;
    const uint64_t cores = shape->cores, rows = shape->rows, core = GetBlockIdx();
    const uint32_t width = shape->width;
    const uint64_t each = rows / cores, extra = rows - each * cores;
    const uint64_t first = core * each + (core < extra ? core : extra), stop = first + each + (core < extra);
    Input<> in;
    Output<> out;
    in.Init(pipe, x, 1);
    out.Init(pipe, y, width);
    for (uint64_t row = first; row < stop; ++row) {
        in.Load(row, 1);
        LocalTensor<half> a = in.Take(), result = out.Fresh();
        Duplicate(result, a.GetValue(0), width);
        out.queue.EnQue(result);
        in.queue.FreeTensor(a);
        out.Store(row * width, width);
    }
}

// The first operator of the vendor's course, with one buffer in each queue.
extern "C" __global__ __aicore__ void tutorial_add(GM_ADDR x, GM_ADDR y, GM_ADDR z, __gm__ Tiles* tiles) {
    const Tiles tiling = *tiles;
    TPipe pipe;
    const uint32_t block = tiling.length / GetBlockNum(), tile = block / tiling.count;
    GlobalTensor<half> xs, ys, zs;
    xs.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x) + block * GetBlockIdx(), block);
    ys.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(y) + block * GetBlockIdx(), block);
    zs.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(z) + block * GetBlockIdx(), block);
    TQue<TPosition::VECIN, 1> left, right;
    TQue<TPosition::VECOUT, 1> sums;
    pipe.InitBuffer(left, 1, tile * sizeof(half));
    pipe.InitBuffer(right, 1, tile * sizeof(half));
    pipe.InitBuffer(sums, 1, tile * sizeof(half));
    for (uint32_t number = 0; number < tiling.count; ++number) {
        LocalTensor<half> a = left.AllocTensor<half>(), b = right.AllocTensor<half>();
        DataCopy(a, xs[number * tile], tile);
        DataCopy(b, ys[number * tile], tile);
        left.EnQue(a);
        right.EnQue(b);
        a = left.DeQue<half>();
        b = right.DeQue<half>();
        LocalTensor<half> sum = sums.AllocTensor<half>();
        Add(sum, a, b, tile);
        sums.EnQue(sum);
        left.FreeTensor(a);
        right.FreeTensor(b);
        sum = sums.DeQue<half>();
        DataCopy(zs[number * tile], sum, tile);
        sums.FreeTensor(sum);
    }
}
