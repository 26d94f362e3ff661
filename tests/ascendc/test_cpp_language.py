"""The parts of Ascend C that are not plain calls: pointers, block-local variables, printing and buffer classes."""

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.lowering.printing import format_as_c


def test_raw_pointers_see_and_feed_the_vector_unit(kernel):
    body = """
        __ubuf__ float scratch[8];
        LocalTensor<float> tensor(TPosition::VECCALC, 0, 8);
        __ubuf__ float* raw = (__ubuf__ float*)tensor.GetPhyAddr();
        Duplicate(tensor, 10.0f, 8);
        PipeBarrier<PIPE_ALL>();
        raw[1] += 8;
        PipeBarrier<PIPE_ALL>();
        Muls(tensor, tensor, 2.0f, 8);
        scratch[3] = tensor(1);
        Pair pair;
        memcpy(&pair, raw, sizeof pair);
        *(__gm__ Pair*)y = pair;
        *(__gm__ Pair*)y = *(__ubuf__ Pair*)raw;
        memcpy(y + 3, scratch + 3, sizeof(float));
    """
    y = np.zeros(4, np.float32)
    run = sim.launch(kernel("__gm__ float* y", body, "struct Pair { float a, b, c; };"), y)
    assert list(y) == [20, 36, 20, 36]
    assert not run.findings


def test_automatic_synchronisation_covers_accessors_and_not_raw_pointers(kernel):
    body = """
        LocalTensor<float> tile(TPosition::VECCALC, 0, 8);
        if (raw) *(__ubuf__ float*)tile.GetPhyAddr() = 1; else tile(0) = 1;
        Muls(tile, tile, 2.0f, 1);
    """
    probe = kernel("bool raw", body)
    assert not sim.launch(probe, False).findings
    with pytest.warns(sim.KernelWarning, match="S_V"):
        assert [finding.code for finding in sim.launch(probe, True).errors] == ["race"]


def test_a_raw_access_is_checked_at_its_line(kernel):
    probe = kernel("__gm__ int32_t* y, int32_t index", "int32_t value = 1;\ny[index] = value;")
    for index in (4, -1):
        with pytest.raises(sim.KernelError, match="outside y") as caught:
            sim.launch(probe, np.zeros(4, np.int32), index)
        assert [(f.code, f.locations[0][1]) for f in caught.value.run.errors] == [("bounds", 4)]


def test_a_view_keeps_the_size_given_to_its_global_tensor(kernel):
    body = "GlobalTensor<int> out;\nout.SetGlobalBuffer(y, 8);\nout[8].SetValue(0, out[3].GetSize());"
    y = np.zeros(16, np.int32)
    run = sim.launch(kernel("__gm__ int* y", body), y)
    assert y[8] == 5
    assert [(finding.code, finding.severity) for finding in run.findings] == [("bounds", "warning")]


def test_cores_keep_their_own_block_locals_and_may_poll_each_other(kernel):
    body = """
        mine = 10 * block_idx;
        if (GetBlockIdx() == 0) {
            while (((volatile __gm__ int32_t*)y)[16] == 0) {}
            while (y[32] == 0) {}
        }
        y[16 * GetBlockIdx()] = mine + block_num;
    """
    y = np.zeros(48, np.int32)
    sim.launch(kernel("__gm__ int32_t* y", body, "__BLOCK_LOCAL__ __inline__ int32_t mine;"), y, cores=3, checks=False)
    assert list(y[::16]) == [3, 13, 23]


def test_a_missing_flag_is_a_race_between_the_users_lines(kernel):
    body = """
        GlobalTensor<float> out;
        out.SetGlobalBuffer(y);
        LocalTensor<float> tile(TPosition::VECOUT, 0, 8);
        Duplicate(tile, 1.0f, 8);
        DataCopy(out, tile, 8);
    """
    with pytest.warns(sim.KernelWarning):
        run = sim.launch(kernel("__gm__ float* y", body), np.zeros(8, np.float32))
    assert [(f.code, sorted(line for _, line in f.locations)) for f in run.errors] == [("race", [6, 7])]


def test_printf_and_dump_tensor(kernel, capsys):
    body = """
        LocalTensor<half> tile(TPosition::VECOUT, 0, 16);
        Duplicate(tile, half(1.5), 16);
        printf("core %d: %s %.2f\\n", GetBlockIdx(), "got", tile.GetValue(3));
        AscendC::PRINTF("done\\n");
        DumpTensor(tile, 77, 4);
    """
    sim.launch(kernel("", body))
    out = capsys.readouterr().out
    assert out.startswith("core 0: got 1.50\ndone\n")
    assert "77" in out
    assert out.count("1.5") == 5


@pytest.mark.parametrize(
    ("template", "values", "text"),
    [
        ("%5d|%-3u|%03x", (42, 7, 255), "   42|7  |0ff"),
        ("%lld %x %lx", (-(1 << 40), -1, -1), "-1099511627776 ffffffff ffffffffffffffff"),
        ("100%% %c %e", (65, 0.5), "100% A 5.000000e-01"),
        ("%d and %d", (1,), "1 and %d"),
    ],
)
def test_formats_follow_c(template, values, text):
    assert format_as_c(template, values) == text


def test_buffers_pools_and_tensor_operators(kernel):
    body = """
        TPipe pipe;
        TBufPool<TPosition::VECCALC> pool;
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> relay;
        TBuf<> scratch;
        pipe.InitBufPool(pool, 1024);
        pool.InitBuffer(scratch, 100);
        GetTPipePtr()->InitBuffer(relay, 1, 32);
        GlobalTensor<float> out;
        out.SetGlobalBuffer(y);

        LocalTensor<float> a = scratch.Get<float>(8), b = scratch.GetWithOffset<float>(8, 64), rest;
        Duplicate(a, 3.0f, 8);
        b = a * a;
        event_t id = static_cast<event_t>(pipe.FetchEventID(HardEvent::V_MTE3));
        set_flag(PIPE_V, PIPE_MTE3, id);
        wait_flag(PIPE_V, PIPE_MTE3, id);
        DataCopy(out, b, 8);

        LocalTensor<float> passing = relay.AllocTensor<float>();
        DataCopy(passing, out[8], 8);
        relay.EnQue(passing);
        facts[0] = relay.GetTensorCountInQue();
        passing = relay.DeQue<float>();
        DataCopy(out[16], passing, 8);
        relay.FreeTensor(passing);
        PopStackBuffer<float, TPosition::LCM>(rest);
        facts[1] = scratch.Get<half>().GetSize();
        facts[2] = (uint32_t)passing.GetPhyAddr();
        facts[3] = (uint32_t)rest.GetPhyAddr();
        facts[4] = NumericLimits<int16_t>::Lowest() + DivCeil(7, 2) + min(1u, 2);
    """
    y, facts = np.arange(24, dtype=np.float32), np.zeros(5, np.int32)
    run = sim.launch(kernel("__gm__ float* y, __gm__ int32_t* facts", body), y, facts)
    assert list(y) == [9] * 8 + [*range(8, 16)] * 2
    assert list(facts) == [1, 64, 1024, 1056, -32768 + 4 + 1]
    assert not run.findings


def test_calls_can_be_passed_as_pointers_and_take_arguments_from_global_memory(kernel):
    before = """
        using Tile = const LocalTensor<float>&;
        template <void (*scale)(Tile, Tile, const float&, const int32_t&)>
        void Apply(Tile tile, __gm__ float* y,
                   void (*join)(Tile, Tile, Tile, uint64_t, uint8_t, const BinaryRepeatParams&)) {
            scale(tile, tile, y[0], 8);
            join(tile, tile, tile, 8, 1, {});
        }
    """
    body = """
        LocalTensor<float> tile(TPosition::VECCALC, 0, 8);
        Duplicate(tile, 2, 8);
        Apply<Muls<float>>(tile, y, Add);
        y[1] = tile.GetValue(7);
    """
    y = np.array([5, 0], np.float32)
    sim.launch(kernel("__gm__ float* y", body, before), y)
    assert y[1] == 20


def test_what_the_vendors_compiler_takes_and_gcc_alone_does_not(kernel):
    before = """
        struct StepConfig { int step; };
        template <const StepConfig& config> int Step() { return config.step; }
        namespace far { struct Tag {}; template <int n> int Times(Tag) { return n; } }
        template <class T> struct Walker {
            static constexpr StepConfig shared = {100};
            int Walk() {
                static constexpr StepConfig own = [] { return StepConfig{sizeof(T)}; }();
                return Step<own>() + Step<shared>() + Times<10>(far::Tag{});
            }
        };
    """
    y = np.zeros(1, np.int32)
    sim.launch(kernel("__gm__ int* y", "y[0] = Walker<half>().Walk() + 1000 * ge::DT_INT8;", before), y)
    assert y[0] == 2112


def test_without_values_a_scalar_read_is_refused(kernel):
    body = "LocalTensor<int32_t> tile(TPosition::VECOUT, 0, 8);\nDuplicate(tile, 1, 8);\ntile.GetValue(0);"
    with pytest.raises(sim.KernelError, match="values=False"):
        sim.launch(kernel("", body), values=False)


def test_mull_truncate_and_muls_cast(kernel):
    body = """
        LocalTensor<uint32_t> low(TPosition::VECCALC, 0, 8), high(TPosition::VECCALC, 32, 8);
        LocalTensor<float> real(TPosition::VECCALC, 64, 8);
        LocalTensor<half> narrow(TPosition::VECCALC, 96, 16);
        Duplicate(low, 0x30001u, 8);
        Mull(low, high, low, low, 8);
        Duplicate(real, 2.75f, 8);
        Truncate<float, RoundMode::CAST_FLOOR>(real, real, 8);
        MulsCast(narrow, real, 1.5f, 8);
        y[0] = low(0), y[1] = high(0), y[2] = real(0), y[3] = narrow(0);
    """
    y = np.zeros(4, np.float32)
    sim.launch(kernel("__gm__ float* y", body), y, chip="950pr")
    assert list(y) == [0x30001**2 % 2**32, 0x30001**2 >> 32, 2, 3]
