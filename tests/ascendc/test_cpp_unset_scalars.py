"""A scalar that was never set is reported where it decides a call, and nowhere else."""

import numpy as np
import pytest

import aicore_sim as sim

SOURCE = """\
#include <vector>
using namespace AscendC;
struct Span { uint32_t start, spare; };
class Filler {
public:
    __aicore__ inline Filler(int32_t value) : zero_(0), value_(value) {}
    __aicore__ inline void Init() { if (GetBlockIdx() == 0) start_ = 8, count_ = 8, twice_ = false; }
    __aicore__ inline void Fill(int how, __gm__ uint32_t* last) {
        LocalTensor<int32_t> tile(TPosition::VECCALC, 0, 64);
        uint32_t place = start_ * 2 + 8;
        zero_ += *last + (spare_ == 12345);
        if (how == 0) Duplicate(tile[place], value_, 8);
        if (how == 1) Duplicate(tile, count_, 8);
        if (how == 2 && twice_) Duplicate(tile, 7, 8);
        Duplicate(tile[zero_], value_, 8);
    }
    uint32_t zero_, start_, spare_;
    int32_t value_, count_;
    bool twice_;
};
__global__ __aicore__ void fill(int how, __gm__ uint32_t* y) {
    Filler filler(0);
    filler.Init();
    filler.Fill(how, y + 63);
    float scale;
    Span span, copy;
    span.start = 0;
    copy = span;
    if (how != 3) scale = 0;
    y[16 * GetBlockIdx()] = copy.start + uint32_t(scale);
    if (how == 4) { std::vector<uint32_t> list(8); y[16 * GetBlockIdx()] = list[3]; }
}
"""


@pytest.fixture
def fill(build_cache):
    path = build_cache / "unset.cpp"  # one path, so one build
    path.write_text(SOURCE)
    kernel = sim.load(path, "fill")
    return lambda how, cores: sim.launch(kernel, how, np.zeros(64, np.uint32), cores=cores)


def faults(run):
    return [(each.code, [line for _, line in each.locations]) for each in run.findings if each.severity != "note"]


@pytest.mark.parametrize(("how", "lines"), [(0, [10, 12]), (1, [13]), (2, [14, 15]), (3, [30])])
def test_as_an_offset_an_argument_a_condition_or_a_stored_value(fill, how, lines):
    assert faults(fill(how, cores=2)) == [("undefined", lines)]
    assert how == 3 or not faults(fill(how, cores=1))


def test_one_that_is_only_copied_or_computed_with_is_no_fault(fill):
    assert not faults(fill(5, cores=2))


def test_the_heap_is_an_error_and_the_run_goes_on(fill):
    with pytest.warns(sim.KernelWarning, match="std::vector"):
        assert faults(fill(4, cores=1)) == [("unsupported", [31])]
