"""The user's own scalar code is timed from what an optimising compiler would leave of it."""

import numpy as np
import pytest

import aicore_sim as sim

SOURCE = """\
#include "kernel_operator.h"
using namespace AscendC;
template <class T> __aicore__ inline T Same(T value) { return value; }
template <class T> __aicore__ inline T Ceiling(T a, T b) { return (a + b - 1) / b; }
class Worker {
public:
    __aicore__ inline void Init(uint32_t total, uint32_t parts) { total_ = total, parts_ = parts, unit_ = 8; }
    __aicore__ inline void Fill(uint32_t count) {
        Duplicate(tile_, 1, count);
    }
    __aicore__ inline void Wordy(uint32_t trips) {
        for (uint32_t i = 0; i < Same(trips); ++i) Fill(Same(Ceiling(total_, parts_)) / unit_ * unit_);
    }
    LocalTensor<int32_t> tile_{TPosition::VECCALC, 0, 64};
    uint32_t total_, parts_, unit_;
};
struct Split { uint32_t total, parts; };
__global__ __aicore__ void work(int how, uint32_t trips, Split split, __gm__ uint32_t* y) {
    const uint32_t total = split.total, parts = split.parts;
    Worker worker;
    worker.Init(total, parts);
    LocalTensor<int32_t> tile = worker.tile_;
    Duplicate(tile, 0, 64);
    uint32_t x = total;
    if (how == 0) for (uint32_t i = 0; i < trips; ++i) Duplicate(tile, 1, 8);
    if (how == 1) worker.Wordy(trips);
    if (how == 2)
        for (uint32_t i = 0; i < trips; ++i)
            x = (x * x + i) % parts;
    if (how == 3) for (uint32_t i = 0; i < trips; ++i) x += tile.GetValue(i % 64);
    if (how == 4) for (uint32_t i = 0; i < trips; ++i) x = tile.GetValue(x % 64);
    if (how == 5) for (uint32_t i = 0; i < trips; ++i) x = ((__ubuf__ uint32_t*)tile.GetPhyAddr())[x % 64];
    if (how == 6) for (uint32_t i = 0, base = tile.GetValue(0); i < trips; ++i) x += tile((base + i) % 64);
    if (how == 7) for (uint32_t i = 0; i < trips; ++i) x = (x * x + i) % parts, Duplicate(tile, 1, 8), x = total;
    if (how == 8) for (uint32_t i = 0; i < trips; ++i) x += parts;
    y[0] = x;
}
"""
PLAIN, WORDY, ARITHMETIC, INDEPENDENT, CHASED, CHASED_BY_POINTER, FROM_A_BASE, UNUSED, SUMMED = range(9)


@pytest.fixture
def work(build_cache):
    path = build_cache / "work.cpp"  # one path, so one build
    path.write_text(SOURCE)
    kernel = sim.load(path, "work")
    return lambda how, trips: sim.launch(
        kernel, how, trips, {"total": 56, "parts": 7}, np.zeros(1, np.uint32), checks=False
    )


def steps_a_trip(work, how):
    return (int(work(how, 200).events.steps.sum()) - int(work(how, 100).events.steps.sum())) / 100


def test_what_would_be_inlined_folded_hoisted_or_dropped_is_free(work):
    assert steps_a_trip(work, PLAIN) == steps_a_trip(work, WORDY) == 2  # an increment and a branch
    assert steps_a_trip(work, UNUSED) == 2
    assert steps_a_trip(work, SUMMED) == 0


def test_a_long_stretch_is_charged_to_its_own_lines(work):
    run = work(ARITHMETIC, 1000)
    by_line = {}
    for site, steps in zip(run.events.site, run.events.steps, strict=True):
        by_line[run.sites[site][1]] = by_line.get(run.sites[site][1], 0) + steps
    assert by_line[28] == pytest.approx(1000 * 2, abs=2)
    assert by_line[29] == 1000 * (2 + 1 + 20)  # a multiplication, an addition and a division
    assert by_line[36] < 32
    assert run.cycles - work(ARITHMETIC, 0).cycles == pytest.approx(25_000 * run.chip["scalar.step"], rel=0.02)


@pytest.mark.parametrize(
    ("how", "expected"), [(INDEPENDENT, 0), (CHASED, 49), (CHASED_BY_POINTER, 49), (FROM_A_BASE, 1)]
)
def test_a_read_waits_only_for_the_read_that_gave_its_address(work, how, expected):
    run = work(how, 50)
    reads = [run.templates[number] for number in run.events.instruction if run.templates[number].op == "get_value"]
    assert sum(read.work.dependent for read in reads) == pytest.approx(expected, abs=1)


def test_a_row_has_the_calls_that_led_to_it(work):
    run = work(WORDY, 1)
    last = [
        site
        for site, number in zip(run.events.site, run.events.instruction, strict=True)
        if run.templates[number].op == "duplicate"
    ][-1]
    assert [line for _, line in run.stack(last)] == [9, 12, 26]
