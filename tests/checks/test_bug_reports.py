"""Bugs from public trackers, each reduced to a few lines, with a corrected twin that must be clean."""

import numpy as np
import pytest
from check_kit import barrier, copy_bytes, gm, launch, marks, only, ramp, sync, ub, zeros

import aicore_sim as sim
from aicore_sim import analysis, asc
from aicore_sim.asc import HardEvent, RoundMode, reg
from aicore_sim.testing import assert_clean

KIB = 1024
UNARY = asc.UnaryRepeatParams()


@asc.jit
def load_store_fill_store(x, out, fixed):
    a = ub(0, 64)
    asc.data_copy(a, gm(x), 64)  # load
    sync("MTE2_MTE3") if fixed else barrier("MTE2")
    asc.data_copy(gm(out), a, 64)  # store
    sync("MTE3_V") if fixed else barrier("MTE3")
    asc.duplicate(a, 0.0, 64)  # fill
    sync("V_MTE3") if fixed else barrier("V")
    asc.data_copy(gm(out + 64), a, 64)  # store again


def test_a_barrier_on_one_pipe_does_not_order_another():
    """vllm-project/vllm-ascend#9720"""
    findings = launch(load_store_fill_store, ramp(64), zeros(128), False).findings
    assert [marks(finding) for finding in findings] == [["load", "store"], ["store", "fill"], ["fill", "store again"]]
    for finding, event, hazard in zip(findings, ("MTE2_MTE3", "MTE3_V", "V_MTE3"), ("RAW", "WAR", "RAW"), strict=True):
        assert (finding.code, finding.severity) == ("race", "error")
        assert f"HardEvent.{event}" in finding.fix
        assert hazard in finding.message and "UB 0x0..0xff" in finding.message
        assert "orders one pipe only" in finding.message
    assert_clean(launch(load_store_fill_store, ramp(64), zeros(128), True))


@asc.jit
def quantise(x, out, fixed):
    values, whole = ub(0, 64), ub(256, 64, asc.int32)
    halves, small = ub(512, 64, asc.float16), ub(768, 64, asc.int8)
    asc.data_copy(values, gm(x), 64)
    asc.set_deq_scale(1.0)
    sync("MTE2_V")
    asc.muls(values, values, 0.5, 64)  # scale
    fixed and barrier("V")
    asc.cast(whole, values, RoundMode.CAST_RINT, 64)  # int32
    fixed and barrier("V")
    asc.cast(halves, whole, RoundMode.CAST_NONE if asc.get_chip().arch == "2201" else RoundMode.CAST_RINT, 64)  # half
    fixed and barrier("V")
    asc.cast(small, halves, RoundMode.CAST_RINT, 64)  # int8
    sync("V_MTE3")
    asc.data_copy(gm(out), small, 64)


def test_dependent_vector_instructions_need_barriers_only_on_2201_without_auto_sync():
    """hw-native-sys/pto-isa@a6528046"""
    findings = launch(quantise, ramp(64), zeros(64, np.int8), False, auto_sync=False).findings
    assert [marks(finding) for finding in findings] == [["scale", "int32"], ["int32", "half"], ["half", "int8"]]
    assert all("PIPE_V" in finding.fix and "RAW" in finding.message for finding in findings)
    assert_clean(launch(quantise, ramp(64), zeros(64, np.int8), True, auto_sync=False))
    assert_clean(launch(quantise, ramp(64), zeros(64, np.int8), False))
    assert_clean(launch(quantise, ramp(64), zeros(64, np.int8), False, auto_sync=False, chip="950pr"))


@asc.jit
def scalar_indices(x, out, fixed):
    data, indices, result = ub(0, 16), ub(64, 16, asc.int32), ub(128, 16)
    asc.data_copy(data, gm(x), 16)
    sync("MTE2_V")
    for i in range(16):
        indices.set_value(i, 15 - i)  # scalar
    fixed and sync("S_V")
    asc.muls(indices, indices, 4, 16)  # vector
    barrier("V")
    asc.gather(result, data, indices.reinterpret_cast(asc.uint32), 0, 16)
    sync("V_MTE3")
    asc.data_copy(gm(out), result, 16)


def test_scalar_stores_feed_a_vector_read():
    """hw-native-sys/PTOAS#735"""
    finding = only(launch(scalar_indices, ramp(16), zeros(16), False, auto_sync=False), "race")
    assert marks(finding) == ["scalar", "vector"]
    assert "HardEvent.S_V" in finding.fix and "raw pointers" in finding.message
    assert_clean(launch(scalar_indices, ramp(16), zeros(16), True, auto_sync=False))
    assert_clean(launch(scalar_indices, ramp(16), zeros(16), False))


@reg.vf
def _through_memory(out, t, x, fixed):
    first, second = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32)
    mask = reg.create_mask(asc.float32)
    for i in reg.loop(8):
        reg.load_align(first, x + i * 64)
        reg.mul(first, first, first, mask)
        reg.store_align(t + i * 64, first, mask)  # store
        if fixed:
            reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
        reg.load_align(second, t + i * 64)  # load
        reg.adds(second, second, -1.0, mask)
        reg.store_align(out + i * 64, second, mask)


@asc.jit
def register_round_trip(x, out, fixed):
    a, t, result = ub(0, 512), ub(2048, 512), ub(4096, 512)
    asc.data_copy(a, gm(x), 512)
    sync("MTE2_V")
    _through_memory(result, t, a, fixed)
    sync("V_MTE3")
    asc.data_copy(gm(out), result, 512)


def test_a_register_store_then_load_needs_a_memory_barrier():
    """hw-native-sys/PTOAS#866"""
    finding = only(launch(register_round_trip, ramp(512), zeros(512), False, chip="950pr"), "race")
    assert (marks(finding), finding.severity) == (["store", "load"], "error")
    assert "VEC_STORE" in finding.fix and "VEC_LOAD" in finding.fix
    assert_clean(launch(register_round_trip, ramp(512), zeros(512), True, chip="950pr"))


@asc.jit
def one_id_on_two_events(x, out, waited_id):
    a, b = ub(0, 64), ub(256, 64)
    asc.duplicate(ub(0), 1.0, 128)
    sync("V_MTE3")
    asc.data_copy(gm(out), a, 64)
    asc.set_flag(HardEvent.MTE3_V, 2)
    asc.data_copy(gm(out + 64), b, 64)
    sync("MTE3_MTE2", 2)
    asc.data_copy(b, gm(x), 64)
    asc.wait_flag(HardEvent.MTE3_V, waited_id)  # wait
    asc.duplicate(a, 2.0, 64)


def test_flags_pair_by_event_and_id():
    """hw-native-sys/PTOAS#823"""
    assert_clean(launch(one_id_on_two_events, ramp(64), zeros(128), 2))
    run = launch(one_id_on_two_events, ramp(64), zeros(128), 3)
    (hang,) = (finding for finding in run.findings if finding.code == "deadlock")
    assert "wait" in marks(hang) and not run.complete
    assert "core 0: V waits for HardEvent.MTE3_V id 3" in hang.message


@asc.jit
def flag_from_v_to_v(x, out, fixed):
    a, b = ub(0, 64), ub(256, 64)
    asc.duplicate(b, 1.0, 64)
    asc.data_copy(a, gm(x), 64)
    sync("MTE2_V")
    if not fixed:
        asc.set_flag(HardEvent.V_V, 0)  # set
        asc.wait_flag(HardEvent.V_V, 0)
    asc.add(a, a, b, 64)
    sync("V_MTE3")
    asc.data_copy(gm(out), a, 64)


def test_3510_has_no_flag_from_v_to_v():
    """tile-ai/tilelang-ascend#1458"""
    finding = only(launch(flag_from_v_to_v, ramp(64), zeros(64), False, chip="950pr"), "flag")
    assert marks(finding) == ["set"] and "V_V" in finding.message and "950pr" in finding.message
    assert_clean(launch(flag_from_v_to_v, ramp(64), zeros(64), True, chip="950pr"))


@asc.jit
def fence(x, out, fixed):
    a = ub(0, 64)
    asc.data_copy(a, gm(x), 64)
    sync("MTE2_MTE3")
    asc.data_copy(gm(out), a, 64)
    barrier("MTE2")
    barrier("MTE3")
    if not fixed:
        asc.pipe_barrier(asc.PipeID.PIPE_FIX)  # fix pipe


def test_a_vector_core_has_no_fix_pipe():
    """hw-native-sys/PTOAS#1026"""
    finding = only(launch(fence, ramp(64), zeros(64), False), "flag")
    assert (marks(finding), finding.severity) == (["fix pipe"], "error")
    assert_clean(launch(fence, ramp(64), zeros(64), True))


@asc.jit
def three_queues(size):
    pipe = asc.TPipe()
    pipe.init_buffer(asc.TQue(asc.TPosition.VECIN), 2, size)
    pipe.init_buffer(asc.TQue(asc.TPosition.VECIN), 2, size)
    pipe.init_buffer(asc.TQue(asc.TPosition.VECOUT), 2, size)  # third


def test_tiles_add_up_to_more_than_the_buffer():
    """tile-ai/tilelang-ascend#159"""
    finding = only(launch(three_queues, 40 * KIB), "capacity")
    assert marks(finding) == ["third"] and "240 KiB wanted of 192 KiB" in finding.message
    assert finding.message.count("2 x 40960") >= 3
    assert_clean(launch(three_queues, 30 * KIB))


@asc.jit
def tile_near_the_top(x, out, address):
    t = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, address, 64)  # tile
    bits = ub(0, 32, asc.uint8)
    asc.data_copy(t, gm(x), 64)
    sync("MTE2_V")
    asc.compare_scalar(bits, t, 8.0, asc.CMPMODE.GT, 64)
    asc.select(t, bits, t, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)  # scratch
    sync("V_MTE3")
    asc.data_copy(gm(out), t, 64)


def test_the_reserved_top_is_reported_when_a_call_uses_it():
    """hw-native-sys/pto-isa#170"""
    finding = only(launch(tile_near_the_top, ramp(64), zeros(64), 185 * KIB), "capacity")
    assert marks(finding) == ["scratch", "tile"] and "reserved" in finding.message
    assert_clean(launch(tile_near_the_top, ramp(64), zeros(64), 183 * KIB))
    smaller_reserve = sim.load_chip("910b1").replace({"ub.reserved": 4 * KIB})
    assert_clean(launch(tile_near_the_top, ramp(64), zeros(64), 185 * KIB, chip=smaller_reserve))


@asc.jit
def pad_nothing(x, out, fixed):
    tile = ub(0x20000, 16 * KIB)
    asc.data_copy(tile, gm(x), 16 * KIB)
    sync("MTE2_V")
    if not fixed:
        asc.duplicate(tile[16 * KIB], 0.0, 0, 1, 1, 8)  # fill
    sync("V_MTE3")
    asc.data_copy(gm(out), tile, 16 * KIB)


def test_an_address_outside_the_buffer_faults_under_an_empty_mask():
    """hw-native-sys/pto-isa#291"""
    finding = only(launch(pad_nothing, ramp(16 * KIB), zeros(16 * KIB), False), "bounds")
    assert marks(finding) == ["fill"] and "0x30000" in finding.message
    assert_clean(launch(pad_nothing, ramp(16 * KIB), zeros(16 * KIB), True))


@asc.jit
def carved_by_hand(x, address):
    a = ub(0, 8)
    c = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, address, 8)  # view
    asc.data_copy(a, gm(x), 8)
    sync("MTE2_V")
    asc.block_reduce_sum(c, a, 1, 8, 1, 1, 8)  # use


def test_hand_computed_offsets_lose_alignment():
    """vllm-project/vllm-ascend#6707"""
    finding = only(launch(carved_by_hand, ramp(8), 36), "alignment")
    assert marks(finding) == ["use", "view"] and "byte 36" in finding.message and "32-byte" in finding.message
    assert_clean(launch(carved_by_hand, ramp(8), 64))


@asc.jit
def four_floats_a_row(x, out, how):
    row, a = gm(out + 4 * asc.get_block_idx()), ub(0, 8)
    asc.data_copy(a, gm(x), 8)
    sync("MTE2_MTE3")
    if how == "exact":
        copy_bytes(row, a, 16)
    else:
        asc.data_copy(row, a, 4 if how == "short" else 8)  # store


def test_a_copy_of_half_a_block():
    """vllm-project/vllm-ascend#11940"""
    out = zeros(12)
    finding = only(launch(four_floats_a_row, ramp(8), out, "short", cores=2), "truncated-copy")
    assert marks(finding) == ["store"] and "16 B asked, 0 B moved" in finding.message and not out.any()
    finding = only(launch(four_floats_a_row, ramp(8), out, "rounded up", cores=2), "race")
    assert "GM out bytes 16..31" in finding.message and finding.cores == (0, 1)
    assert_clean(launch(four_floats_a_row, ramp(8), out, "exact", cores=2))


@asc.jit
def one_word_each(out, pitch):
    gm(out).set_value(pitch * asc.get_block_idx(), 1.0)  # store


def test_two_cores_store_to_one_cache_line():
    """hw-native-sys/pypto#2513"""
    finding = only(launch(one_word_each, zeros(32), 1, cores=2), "race")
    assert marks(finding) == ["store"] and "64-byte cache line" in finding.message
    assert_clean(launch(one_word_each, zeros(32), 16, cores=2))


@asc.jit
def split_at_the_repeat_limit(x, out, repeats):
    count = 255 * 64 + 5
    a, result = ub(0, 256 * 64), ub(64 * KIB, 256 * 64)
    copy_bytes(a, gm(x), 4 * count)
    sync("MTE2_V")
    asc.abs(result, a, 64, repeats, UNARY)  # body
    asc.abs(result[255 * 64], a[255 * 64], 5)
    sync("V_MTE3")
    asc.data_copy_pad(gm(out), result, asc.DataCopyExtParams(1, 4 * count))  # store


def test_off_by_one_at_255_repeats():
    """hw-native-sys/pto-isa@6c4f75d3"""
    unwritten, nothing = launch(split_at_the_repeat_limit, ramp(16325), zeros(16325), 0).findings
    assert (unwritten.code, marks(unwritten)) == ("undefined", ["store"]) and "65280 undefined" in unwritten.message
    assert marks(nothing) == ["body"] and "does nothing" in nothing.message
    assert marks(only(launch(split_at_the_repeat_limit, ramp(16325), zeros(16325), 256), "bounds")) == ["body"]
    assert_clean(launch(split_at_the_repeat_limit, ramp(16325), zeros(16325), 255))


@asc.jit
def counter_mode_left_on(out, restore, cast):
    a, halves = ub(0, 64), ub(256, 64, asc.float16)
    asc.set_mask_count()  # mode
    asc.set_vector_mask(64)
    asc.duplicate(a, 1.0, 0, 1, 1, 8, is_set_mask=False)
    if restore:
        asc.set_mask_norm()
        asc.reset_mask()
    if cast:
        asc.cast(halves, a, RoundMode.CAST_NONE, [2**64 - 1, 0], 1, asc.UnaryRepeatParams(1, 1, 4, 8))  # cast
        sync("V_MTE3")
        asc.data_copy(gm(out), halves, 64)


def test_the_mask_is_left_in_counter_mode():
    """hw-native-sys/pto-isa#256"""
    assert marks(only(launch(counter_mode_left_on, zeros(64, np.float16), False, True), "mask")) == ["cast", "mode"]
    at_exit = only(launch(counter_mode_left_on, zeros(64, np.float16), False, False), "mask")
    assert (marks(at_exit), at_exit.severity) == (["mode"], "warning")
    assert_clean(launch(counter_mode_left_on, zeros(64, np.float16), True, True))


@asc.jit
def trusts_the_mask_mode(reset):
    reset and asc.set_mask_norm()
    asc.duplicate(ub(0, 64), 1.0, [2**64 - 1, 0], 1, 1, 8)


def test_a_kernel_can_start_from_dirty_mask_state():
    """hw-native-sys/PTOAS#117"""
    assert_clean(launch(trusts_the_mask_mode, False))
    assert "counter mode" in only(launch(trusts_the_mask_mode, False, dirty_mask=True), "mask").message
    assert_clean(launch(trusts_the_mask_mode, True, dirty_mask=True))


@asc.jit
def row_sums(x, out, widen, saturate=False):
    halves, floats = ub(0, 4096, asc.float16), ub(8 * KIB, 4096)
    sums = ub(24 * KIB, 64, out.dtype)
    asc.set_saturation(saturate)
    asc.data_copy(halves, gm(x), 4096)
    sync("MTE2_V")
    if widen:
        asc.cast(floats, halves, RoundMode.CAST_NONE, 4096)
    asc.whole_reduce_sum(sums, floats if widen else halves, 64, 64, 1, 1, 8 if widen else 4)  # sum
    asc.set_saturation(False)
    sync("V_MTE3")
    asc.data_copy(gm(out), sums, 64)


def test_summing_in_half():
    """tile-ai/tilelang-ascend#1724"""
    x, out = np.random.default_rng(1).normal(size=(64, 64)).astype(np.float16), zeros(64, np.float16)
    assert_clean(launch(row_sums, x, out, False))
    tree = x
    while tree.shape[1] > 1:
        tree = tree[:, 0::2] + tree[:, 1::2]
    assert (out == tree[:, 0]).all() and (out != x.astype(np.float32).sum(axis=1).astype(np.float16)).any()

    x[:] = 2000
    finding = only(launch(row_sums, x, out, False), "overflow")
    assert (marks(finding), finding.severity) == (["sum"], "warning") and "not saturating" in finding.message
    assert "the mode is saturating" in only(launch(row_sums, x, out, False, True), "overflow").message
    assert (out == 65504).all()
    assert_clean(launch(row_sums, x, zeros(64), True))


@reg.vf
def _spread_blocks(dst, src, stride):
    row, mask = reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
    for i in reg.loop(128):
        reg.load_align(row, src + i * 64)
        reg.store_align(dst + i * 8, row, mask, block_stride=stride)  # store


@asc.jit
def to_nz(x, stride):
    rows, columns = ub(0, 8192), ub(32 * KIB, 8 * 8 * 129)
    asc.data_copy(rows, gm(x), 8192)
    sync("MTE2_V")
    _spread_blocks(columns, rows, stride)


def test_a_stride_that_keeps_to_one_bank():
    """hw-native-sys/pto-isa@541ec379"""
    even, odd = (assert_clean(launch(to_nz, ramp(8192), stride, chip="950pr")) for stride in (128, 129))
    lost = [analysis.stalls(run).query("cause == 'bank-conflict'").cycles.sum() for run in (even, odd)]
    assert lost[0] > 2 * lost[1] and even.cycles > odd.cycles
    assert any("129" in loss.advice and loss.banks for cost in even.costs for loss in cost.losses)


@asc.jit
def two_buffers(x, out, fixed):
    if fixed:
        asc.set_flag(HardEvent.V_MTE2, 0)
        asc.set_flag(HardEvent.MTE3_V, 0)
    for tile in range(8):
        a, b = ub(tile % 2 * 16 * KIB, 4096), ub((2 + tile % 2) * 16 * KIB, 4096)
        asc.data_copy(a, gm(x + tile * 4096), 4096)
        sync("MTE2_V") if fixed else asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # loaded
        asc.abs(b, a, 4096)
        sync("V_MTE3") if fixed else asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # computed
        asc.data_copy(gm(out + tile * 4096), b, 4096)
        if fixed:
            for event in (HardEvent.V_MTE2, HardEvent.MTE3_V):
                asc.wait_flag(event, 0)
                asc.set_flag(event, 0)
        else:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # stored
    if fixed:
        asc.wait_flag(HardEvent.V_MTE2, 0)
        asc.wait_flag(HardEvent.MTE3_V, 0)


def test_barriers_on_all_pipes_undo_double_buffering():
    """hw-native-sys/PTOAS#233"""
    slow, fast = (launch(two_buffers, ramp(32768), zeros(32768), fixed, needless_sync=True) for fixed in (False, True))
    fixes = {marks(finding)[0]: finding.fix for finding in slow.findings}
    assert "set and wait HardEvent.MTE2_V" in fixes["loaded"] and "set and wait HardEvent.V_MTE3" in fixes["computed"]
    assert all(f"previous pass's HardEvent.{event}" in fixes["stored"] for event in ("V_MTE2", "MTE3_V"))
    assert not fast.findings and fast.cycles < 0.8 * slow.cycles
    promised = int(slow.findings[0].message.split("alone, and ")[1].split()[0].replace(",", ""))
    assert promised == pytest.approx(slow.cycles - fast.cycles, rel=0.02)


@reg.vf
def _double(dst, src, count):
    value, left = reg.RegTensor(asc.float32), reg.Count(count)
    mask = reg.update_mask(asc.float32, left)
    reg.load_align(value, src)
    reg.add(value, value, value, mask)
    reg.store_align(dst, value, mask)


@asc.jit
def legal_but_unusual(x, out):
    a, b = ub(0, 64), ub(256, 64)
    copy_bytes(a, gm(x), 20)
    sync("MTE2_V")
    if asc.get_chip().arch == "3510":
        _double(b, a, 5)
    else:
        asc.add(b, a, a, 64)
    sync("V_MTE3")
    copy_bytes(gm(out), b, 4)
    copy_bytes(gm(out + 1), b, 20)


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_legal_code_stays_quiet(chip):
    out = zeros(6)
    assert not launch(legal_but_unusual, ramp(5), out, chip=chip).findings
    assert out.tolist() == [2, 2, 4, 6, 8, 10]
