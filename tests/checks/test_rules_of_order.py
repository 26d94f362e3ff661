"""State that outlives a kernel, and the manual's rules for cross-core flags, SyncAll and TPipe."""

import numpy as np
import pytest
from check_kit import gm, launch, only, ub, zeros

from aicore_sim import asc
from aicore_sim.lowering.core import current

MTE3, S = asc.PipeID.PIPE_MTE3, asc.PipeID.PIPE_S
LOADS = asc.DataCopyMVType.OUT_TO_UB


def steps(*calls, **options):
    return launch(asc.jit(lambda: [call() for call in calls] and None), **options)


@pytest.mark.parametrize(
    ("change", "restore", "words"),
    [
        (lambda: asc.set_atomic_max(asc.float16), asc.set_atomic_none, "atomic max is still on"),
        (lambda: asc.set_ctrl_spr(60, 60, 0), lambda: asc.set_ctrl_spr(60, 60, 1), "bit 60 of CTRL is still 0"),
        (lambda: asc.set_ctrl_spr(48, 48, 0), lambda: asc.reset_ctrl_spr(48, 48), "bit 48 of CTRL is still 0"),
        (
            lambda: asc.set_loop_mode_para(asc.LoopModeParams(1, 1), LOADS),
            lambda: asc.reset_loop_mode_para(LOADS),
            "loop mode",
        ),
    ],
)
def test_a_mode_that_is_left_on(change, restore, words):
    assert words in only(steps(change, chip="950pr"), "state").message
    assert not steps(change, restore, chip="950pr").findings


def test_clearing_bit_48_puts_it_back_in_a_kernel_that_first_set_it():
    assert not steps(lambda: asc.set_ctrl_spr(48, 48, 1), lambda: asc.set_ctrl_spr(48, 48, 0)).findings


def test_a_count_that_is_ignored_because_the_call_does_not_set_the_mask():
    def fill(count):
        return lambda: (asc.duplicate(ub(0), 1.0, 256), asc.adds(ub(0), ub(0), 1.0, count, is_set_mask=False))

    assert "the count of 256 is ignored" in only(steps(fill(256)), "mask").message
    assert not steps(fill(64)).findings
    assert not steps(fill(256), chip="950pr").findings


def signal(flag=0, mode=0, pipe=MTE3):
    return lambda: asc.cross_core_set_flag(flag, mode, pipe)


def wait(flag=0):
    return lambda: asc.cross_core_wait_flag(flag)


def declare(**facts):
    return lambda: vars(current().launch).update(facts)


@pytest.mark.parametrize(
    ("calls", "severity", "words"),
    [
        ([signal(pipe=S), wait()], "error", "PIPE_S"),
        ([signal()] * 16 + [wait()] * 16, "error", "set 16 times"),
        ([signal(mode=1), signal(), wait(), wait()], "error", "mode 1 has had no wait"),
        ([signal()], "warning", "never waited for"),
        ([signal(12), wait(12), asc.sync_all], "warning", "11 to 14"),
        ([declare(task_type="KERNEL_TYPE_AIV_ONLY"), signal(), wait()], "error", "leaves off"),
        ([declare(batch_mode=False), asc.sync_all, asc.sync_all], "note", "batch scheduling"),
        ([lambda: asc.sync_all(is_aiv_only=False)], "error", "cube cores"),
    ],
)
def test_rules_of_cross_core_flags(calls, severity, words):
    finding = only(steps(*calls, cores=2), "flag")
    assert finding.severity == severity and words in finding.message


def test_cross_core_flags_within_the_rules():
    calls = [signal()] * 15 + [wait()] * 15 + [signal(mode=1), wait(), signal(10), wait(10), asc.sync_all]
    assert not steps(declare(batch_mode=True, task_type="KERNEL_TYPE_MIX_AIV_1_0"), *calls, cores=2).findings


def test_the_workspace_of_a_software_barrier():
    kernel = asc.jit(lambda counts: asc.sync_all(gm(counts), ub(0, 64, asc.int32)))
    assert not launch(kernel, zeros(32, np.int32), cores=4).findings
    assert "nonzero" in only(launch(kernel, np.arange(32, dtype=np.int32), cores=4), "flag").message
    assert "128 bytes of global" in only(launch(kernel, zeros(24, np.int32), cores=4), "bounds").message


@pytest.mark.parametrize("destroy", [False, True])
def test_two_live_pipes(destroy):
    @asc.jit
    def kernel():
        first = asc.TPipe()
        first.init_buffer(asc.TBuf(), 32)
        if destroy:
            first.destroy()
        asc.TPipe()

    run = launch(kernel)
    assert not run.findings if destroy else only(run, "queue").severity == "error"


def test_the_reserved_top_of_the_unified_buffer():
    def fill(kib, chip):
        return steps(lambda: asc.TPipe().init_buffer(asc.TBuf(), kib * 1024), chip=chip)

    assert not fill(248, "950pr").findings and not fill(191, "910b1").findings
    assert fill(256, "950pr").complete and "above 248 KiB" in only(fill(256, "950pr"), "capacity").message


def test_copies_have_no_atomics_of_64_bits():
    assert "int64" in only(steps(lambda: asc.set_atomic_add(asc.int64), asc.set_atomic_none), "unsupported").message


def test_a_tensor_that_is_enqueued_after_each_of_its_loads_still_arrives():
    @asc.jit
    def kernel(x, out):
        queue = asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 1)
        asc.TPipe().init_buffer(queue, 1, 64)
        tile = queue.alloc_tensor(asc.float32)
        for start in (0, 8):
            asc.data_copy(tile[start], gm(x)[start], 8)
            queue.enque(tile)
        asc.data_copy(gm(out), queue.deque(asc.float32), 16)
        queue.free_tensor(tile)

    run = launch(kernel, np.arange(16, dtype=np.float32), out := zeros(16))
    assert "already queued" in only(run, "queue").message and out.tolist() == list(range(16))


def test_releasing_an_id_that_was_only_fetched():
    def release():
        pipe = asc.TPipe()
        pipe.release_event_id(pipe.fetch_event_id(asc.HardEvent.V_S), asc.HardEvent.V_S)

    assert only(steps(release), "flag").severity == "note"


def test_the_control_register_can_make_stores_atomic():
    @asc.jit
    def kernel(out):
        asc.duplicate(ub(0), 2.0, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.set_ctrl_spr(6, 10, 0b01_001)  # the greater, in float32
        asc.data_copy(gm(out), ub(0), 8)
        asc.reset_ctrl_spr(6, 10)

    out = np.arange(8, dtype=np.float32)
    assert not launch(kernel, out, chip="950pr").findings and out.tolist() == [2, 2, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("dtype", "filler", "chip", "words"),
    [(np.int64, 7, "950pr", "only 0 for 64-bit"), (np.complex64, 0, "910b1", "does not take complex64")],
)
def test_loads_that_the_manual_forbids(dtype, filler, chip, words):
    @asc.jit
    def kernel(x):
        padding = asc.DataCopyPadExtParams(x.dtype, True, 0, 2, filler)
        asc.data_copy_pad(ub(0, 4, x.dtype), gm(x), asc.DataCopyExtParams(1, 16), padding)

    run = launch(kernel, zeros(2, dtype), chip=chip)
    assert run.complete and words in only(run, "unsupported").message
