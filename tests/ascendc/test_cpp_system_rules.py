"""Findings that only Ascend C can earn: offsets that wrap, and forms that the vendor's headers refuse."""

import linecache
import shutil
import warnings

import numpy as np
import pytest

import aicore_sim as sim

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;

template <class T, int rows>
struct Reader {
    static constexpr uint32_t WIDTH = rows * 8;
    GlobalTensor<T> input;
    uint32_t next = 0;
    __aicore__ static constexpr uint32_t Twice(uint32_t n) { return n * 2; }
    __aicore__ uint32_t Start(uint32_t row, uint32_t pitch) { return row * pitch; }  // returned
    __aicore__ T At(uint16_t offset) { return input[offset].GetValue(0); }
    __aicore__ T Read(int which, uint32_t big, uint32_t* unit) {
        const uint32_t fixed = Twice(rows) * WIDTH;
        static_assert(fixed == 64);
        int64_t wide = int64_t(big) * 4 + fixed;
        uint32_t back = -1, hash = big * 2654435761u % 7;
        if (which == 1) return input[Start(4, big)].GetValue(0);
        if (which == 2) return At(wide);  // argument
        if (which == 3) {
            int32_t cut = wide;  // variable
            return input[cut].GetValue(0);
        }
        for (int i = 0; i < (which == 4 ? 8 : 4); ++i) this->next += big;  // sum
        if (which == 5) input.SetGlobalBuffer(input.GetPhyAddr() + (big << 2));  // shift
        return input[next + hash + back * 8 + (uint32_t) * unit * fixed].GetValue(0);
    }
};

__aicore__ inline uint8_t Repeats(uint32_t count) { return count / 8; }

template <class T>
__aicore__ inline T Zero() {
    T zero(0);
    return zero;
}

extern "C" __global__ __aicore__ void k(GM_ADDR x, int which, uint32_t big) {
    ENABLE_PRINTF();
    Reader<float, 2> reader;
    uint32_t unit = 1;
    reader.input.SetGlobalBuffer((__gm__ float*)x);
    reader.Read(which, big, &unit);
    TPipe pipe;
    pipe.Init();
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, 64);
    LocalTensor<float> tile;
    if (which == 6) {
        queue.AllocTensor(tile);  // in place
    } else {
        tile = queue.AllocTensor<float>();
    }
    if (which == 7) {
        constexpr uint32_t size = GetUBSizeInBytes();  // size
    }
    AscendCUtils::SetOverflow(0);  // overflow
    if (which != 8) AscendCUtils::SetOverflow(1);
    if (which == 9) SetCtrlSpr<60, 60>(1);  // bit
    uint16_t within = which == 11 ? big >> 14 : 0;  // local
    tile[within].SetValue(0, 1);
    uint16_t bytes = which == 12 ? (big >> 14) + 32 : 32;  // length
    DataCopyExtParams copy{1, bytes, 0, 0, 0};
    if (which == 13) copy.srcStride = static_cast<uint16_t>(big);  // gap
    if (which == 14) Duplicate(tile, 0.0f, 8, Repeats(big + 8), 1, 1);  // result
    if (which == 15) Duplicate(tile, Zero<float>(), 8);
    if (which == 10) printf("one\\ntw");  // print
    if (which == 10) printf("o\\n");
    queue.FreeTensor(tile);
}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "k.cpp"
    path.write_text(SOURCE, encoding="utf-8")
    kernel = sim.load(path, "k")

    def launch(which, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sim.KernelWarning)
            return sim.launch(kernel, np.zeros(128, np.float32), which, 1 << 30, **options)

    return launch


def test_a_hash_and_a_small_negative_number_may_wrap(run):
    assert not run(0).findings


def test_a_scalar_that_is_constructed_from_a_value_is_set(run):
    assert not run(15).findings


@pytest.mark.parametrize(
    ("which", "code", "mark", "words"),
    [
        (1, "wrap", "returned", f"4 * {2**30} is {2**32}, and wraps to 0"),
        (2, "wrap", "argument", "cut to 16 bits"),
        (3, "wrap", "variable", f"it is {2**32 + 64}, and wraps to 64"),
        (4, "wrap", "sum", f"it is {2**32}, and wraps to 0"),
        (5, "wrap", "shift", "shift"),
        (6, "unsupported", "in place", "AllocTensor in place does not compile"),
        (7, "unsupported", "size", "GetUBSizeInBytes exists only on arch 3510"),
        (8, "state", "overflow", "with GetCtrlSpr first"),
        (11, "wrap", "local", "it is 65536"),
        (12, "wrap", "length", "it is 65568, and wraps to 32"),
        (13, "wrap", "gap", "cut to 16 bits"),
        (14, "bounds", "result", f"the repeat count is {2**27 + 1}"),
        (9, "unsupported", "bit", "bit 60 of CTRL"),
    ],
)
def test_the_line_at_fault_is_named(run, which, code, mark, words):
    (finding,) = run(which).findings
    assert finding.code == code and words in finding.message
    assert linecache.getline(*finding.locations[0]).partition("// ")[2].strip() == mark


def test_printing_can_say_its_core_and_line(run, capsys):
    line = next(number for number, text in enumerate(SOURCE.split("\n"), 1) if text.endswith("// print"))
    run(10, label_prints=True)
    assert capsys.readouterr().out == f"[core 0 k.cpp:{line}] one\n[core 0 k.cpp:{line}] two\n"
