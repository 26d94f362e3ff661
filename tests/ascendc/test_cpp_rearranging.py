"""The C++ side of the gathers, sorting, layout copies and system calls."""

import numpy as np

import aicore_sim as sim

TENSORS = """
template <class T> GlobalTensor<T> remote(GM_ADDR at) { GlobalTensor<T> t; t.SetGlobalBuffer((__gm__ T*)at); return t; }
template <class T> LocalTensor<T> local(int n) { return LocalTensor<T>(TPosition::VECIN, 4096 * n, 4096 / sizeof(T)); }
"""


def test_sorting_gathering_and_packing(kernel):
    body = """
    TPipe pipe;
    auto scores = local<float>(0), records = local<float>(1), merged = local<float>(2), out = local<float>(3);
    auto index = local<int32_t>(4);
    auto offsets = index.ReinterpretCast<uint32_t>();
    DataCopy(scores, remote<float>(x), 64);
    PipeBarrier<PIPE_ALL>();
    CreateVecIndex(index, 0, 64);
    LocalTensor<float> prepared;
    Concat(prepared, scores, merged, 4);
    Sort<float, false>(records, prepared, offsets, merged, 2);
    MrgSortSrcList<float> queues;
    queues.src1 = records, queues.src2 = records[GetSortOffset<float>(32)];
    const uint16_t lengths[4] = {32, 32, 0, 0};
    uint32_t taken[4];
    MrgSort<float, true>(merged, queues, lengths, taken, 3, 1);
    MrgSort(merged, queues, MrgSort4Info(lengths, false, 3, 1));
    Extract(out, offsets, merged, 2);
    Muls(index, index, 4, 64);
    Gather(out, scores, offsets, 0u, 64);
    uint64_t kept = 0;
    GatherMask(out, out, 1, false, 0, {1, 1, 8, 0}, kept);
    PipeBarrier<PIPE_ALL>();
    DataCopy(remote<float>(x), out, kept);
    remote<uint32_t>(counts).SetValue(0, taken[0] + taken[1]);
    """
    x, counts = np.random.default_rng(0).permutation(64).astype(np.float32), np.zeros(1, np.uint32)
    stop = 64 - max(x[:32].min(), x[32:].min())
    run = sim.launch(kernel("GM_ADDR x, GM_ADDR counts", body, TENSORS), x, counts)
    assert not run.findings
    assert (x[:32].tolist(), counts[0]) == (list(range(63, 0, -2)), stop)


def test_layouts_casts_and_system_calls(kernel):
    body = """
    auto a = local<half>(0), b = local<half>(1);
    auto bytes = local<int8_t>(2);
    MultiCopyParams<half, 2> turn{{{1, 16}, {16, 1}, {16, 16}, {0, 0}, {0, 0}}, 0};
    DataCopy(a, remote<half>(x), turn);
    MutexID id = AllocMutexID();
    PipeBarrier<PIPE_ALL>();
    Mutex::Lock<PIPE_V>(id);
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = (uint64_t)b[16 * i].GetPhyAddr(), from[i] = (uint64_t)a[16 * i].GetPhyAddr();
    TransDataTo5HD<half>(to, from, TransDataTo5HDParams());
    Transpose(a, b);
    AddReluCast(bytes, a, b, 256);
    Mutex::Unlock<PIPE_V>(id);
    Mutex::Lock<PIPE_MTE3>(id);
    DataCopy(remote<int8_t>(y), bytes, 256);
    Mutex::Unlock<PIPE_MTE3>(id);
    auto* facts = (__gm__ int32_t*)z;
    WriteGmByPassDCache(facts, AtomicAdd(facts + 1, 5) + ScalarCast<float, int32_t, RoundMode::CAST_CEIL>(1.25f));
    AtomicAdd(facts + 2, CountLeadingZero(0x0100000000000020) + 10 * CountBitsCntSameAsSignBit(0x0100000000000020));
    AtomicAdd(facts + 3, GetSFFValue<1>(0x100) + 10 * GetBitCount<0>(7) + ToFloat(ToBfloat16(1024)));
    """
    x = np.random.default_rng(1).integers(-90, 90, (16, 16)).astype(np.float16)
    y, z = np.zeros((16, 16), np.int8), np.array([0, 30, 0, 0], np.int32)
    run = sim.launch(kernel("GM_ADDR x, GM_ADDR y, GM_ADDR z", body, TENSORS), x, y, z, chip="950pr")
    assert not run.findings
    np.testing.assert_array_equal(y, np.clip(x + x.T, 0, 127))
    assert z.tolist() == [32, 35, 67, 8 + 610 + 1024]
