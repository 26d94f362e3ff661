"""Loads and stores of registers, and what is reported about their addresses."""

import numpy as np
import pytest
from register_bench import loaded, reg, run_on

import aicore_sim as sim
from aicore_sim import asc

BYTES = np.random.default_rng(1).integers(1, 256, 1024).astype(np.uint8)
HALVES, WORDS = BYTES.view(np.uint16), BYTES.view(np.uint32)


def codes(run):
    return [(finding.code, finding.severity) for finding in run.findings]


@pytest.mark.parametrize(
    ("dist", "expected"),
    [
        ("NORM", BYTES[:256]),
        ("BRC_B16", np.full(128, HALVES[0])),
        ("BLK", np.tile(BYTES[:32], 8)),
        ("E2B_B32", np.repeat(WORDS[:8], 8)),
        ("US_B16", np.repeat(HALVES[:64], 2)),
        ("DS_B8", BYTES[:512:2]),
        ("UNPACK_B16", HALVES[:64].astype(np.uint32)),
        ("UNPACK4_B8", BYTES[:64].astype(np.uint32)),
    ],
)
def test_load_distributions(dist, expected):
    @reg.vf
    def function(dst, src):
        x = reg.RegTensor(asc.uint8)
        reg.load_align(x, src, dist=reg.LoadDist[f"DIST_{dist}"])
        reg.store_align(dst, x, reg.create_mask(asc.uint8))

    out = np.zeros(256, np.uint8)
    assert codes(run_on(function, out, BYTES.copy())) == []
    assert out.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("dist", "expected"),
    [
        ("NORM", WORDS[:10]),
        ("FIRST_ELEMENT_B32", WORDS[:1]),
        ("PACK_B32", WORDS[:10].astype(np.uint16)),
        ("PACK4_B32", WORDS[:10].astype(np.uint8)),
    ],
)
def test_a_store_leaves_the_lanes_that_are_off_alone(dist, expected):
    @reg.vf
    def function(dst, src):
        reg.store_align(dst, loaded(src), reg.update_mask(asc.uint32, 10), dist=reg.StoreDist[f"DIST_{dist}"])

    out = np.zeros(64, np.uint32)
    run_on(function, out, WORDS.copy())
    assert out.tobytes() == expected.tobytes().ljust(256, b"\0")


def test_two_register_forms_swap_neighbours_and_ignore_the_mask():
    @reg.vf
    def function(dst, src):
        even, odd = reg.RegTensor(asc.uint32), reg.RegTensor(asc.uint32)
        reg.load_align(even, odd, src, dist=reg.LoadDist.DIST_DINTLV_B32)
        reg.store_align(dst, odd, even, reg.update_mask(asc.uint32, 1), dist=reg.StoreDist.DIST_INTLV_B32)

    out = np.zeros(128, np.uint32)
    run_on(function, out, WORDS.copy())
    assert np.array_equal(out, WORDS[:128].reshape(-1, 2)[:, ::-1].ravel())


def test_block_strides_with_post_update_transpose_blocks():
    @reg.vf
    def function(dst, src):
        x, every, source = reg.RegTensor(asc.uint32), reg.create_mask(asc.uint32), reg.Cursor(src)
        for column in reg.loop(4):
            reg.load_align(x, source, every, block_stride=4, post_update=1)
            reg.store_align(dst + column * 64, x, every)

    out = np.zeros(256, np.uint32)
    assert codes(run_on(function, out, WORDS.copy())) == []
    assert np.array_equal(out, WORDS.reshape(8, 4, 8).transpose(1, 0, 2).ravel())


def unaligned_copy(finish):
    @reg.vf
    def function(dst, src):
        x, reading, writing = reg.RegTensor(asc.uint32), reg.UnalignReg(), reg.UnalignReg()
        source, target = reg.Cursor(src + 3), reg.Cursor(dst + 1)
        reg.load_unalign_pre(reading, source)
        for _ in reg.loop(4):
            reg.load_unalign(x, reading, source, post_update=50)
            reg.store_unalign(target, x, writing, 50)
        if finish:
            reg.store_unalign_post(target, writing)

    return function


def test_an_unaligned_stream_copies_exactly_its_elements():
    out = np.zeros(208, np.uint32)
    assert codes(run_on(unaligned_copy(True), out, WORDS.copy())) == []
    assert np.array_equal(out, [0, *WORDS[3:203], *[0] * 7])


def test_an_unfinished_unaligned_stream_is_reported():
    run = run_on(unaligned_copy(False), np.zeros(208, np.uint32), WORDS.copy())
    assert codes(run) == [("truncated-copy", "error")]


def test_squeezed_stores_compact_a_tensor_and_count_its_bytes():
    counted = []

    def kernel(dst, src):
        with reg.scope():
            x, keep, stream = reg.RegTensor(asc.uint32), reg.MaskReg(), reg.UnalignReg()
            reg.clear_spr()
            for i in reg.loop(4):
                reg.load_align(x, reg.pointer(src) + i * 64)
                reg.compares(keep, x, 1 << 31, reg.create_mask(asc.uint32), asc.CMPMODE.GE)
                reg.squeeze(x, x, keep, reg.GatherMaskMode.STORE_REG)
                reg.store_unalign(dst, x, stream)
            reg.store_unalign_post(dst, stream)
        counted.append(reg.get_spr())

    out, kept = np.zeros(256, np.uint32), WORDS[WORDS >= 1 << 31]
    assert codes(run_on(kernel, out, WORDS.copy())) == []
    assert np.array_equal(out, np.append(kept, np.zeros(256 - len(kept))))
    assert counted == [kept.nbytes]


@reg.vf
def permute(dst, src, take, put):
    x, mask = reg.RegTensor(asc.uint32), reg.update_mask(asc.uint32, 40)
    reg.gather(x, src, loaded(take), mask)
    reg.scatter(dst, x, loaded(put), mask)


def test_gather_and_scatter_ignore_the_indices_of_lanes_that_are_off():
    take, put = (np.random.default_rng(seed).permutation(256)[:64].astype(np.uint32) for seed in (1, 2))
    take[40:] = put[40:] = 1 << 30
    out, expected = np.zeros((2, 256), np.uint32)
    expected[put[:40]] = WORDS[take[:40]]
    assert codes(run_on(permute, out, WORDS.copy(), take, put)) == []
    assert np.array_equal(out, expected)


@pytest.mark.parametrize("through_memory", [False, True])
def test_each_call_is_checked_against_its_own_indices(through_memory):
    @reg.vf
    def function(dst, index, scratch):
        every = reg.create_mask(asc.uint32)
        if through_memory:
            reg.store_align(scratch, loaded(index), every)
            reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
        places = loaded(scratch if through_memory else index)
        reg.scatter(dst, places, places, every)

    def kernel(index, scratch, dst, spare):
        function(dst, index, scratch)
        function(dst, index, scratch)
        asc.adds(index.reinterpret_cast(asc.int32), index.reinterpret_cast(asc.int32), 2, 64)
        function(dst, index, scratch)

    index, zeros = np.arange(64, dtype=np.uint32), np.zeros((3, 64), np.uint32)
    (finding,) = run_on(kernel, index, *zeros).findings
    assert (finding.code, finding.count) == ("bounds", 1)
    assert "8 bytes past the end" in finding.message


def test_an_index_outside_the_unified_buffer_stops_the_kernel():
    index = np.arange(64, dtype=np.uint32)
    with pytest.raises(sim.KernelError, match=r"bounds.*gather reads"):
        run_on(permute, np.zeros(64, np.uint32), WORDS.copy(), index << 20, index)


def test_gather_b_takes_byte_offsets_of_blocks():
    function = reg.vf(
        lambda dst, src, index: (
            reg.gather_b(x := reg.RegTensor(asc.uint32), src, loaded(index), reg.create_mask(asc.uint32)),
            reg.store_align(dst, x, reg.create_mask(asc.uint32)),
        )
    )
    blocks, out = np.resize(np.array([3, 0, 31, 3, 7, 8, 1, 2], np.uint32), 64), np.zeros(64, np.uint32)
    run_on(function, out, WORDS.copy(), blocks * 32)
    assert np.array_equal(out, WORDS.reshape(-1, 8)[blocks[:8]].ravel())
    with pytest.raises(sim.KernelError, match="no multiple of 32"):
        run_on(function, out, WORDS.copy(), blocks * 8)


def doubled(stored_lanes):
    @reg.vf
    def function(dst, src):
        x = loaded(src)
        reg.add(x, x, x, reg.create_mask(asc.uint32))
        reg.store_align(dst, x, reg.update_mask(asc.uint32, stored_lanes))

    return function


def test_a_load_past_the_tail_is_quiet_until_those_lanes_are_used():
    assert codes(run_on(doubled(8), np.zeros(64, np.uint32), WORDS[:8].copy())) == []
    used = run_on(doubled(9), np.zeros(64, np.uint32), WORDS[:8].copy())
    assert sorted(codes(used)) == [("bounds", "warning"), ("undefined", "error")]


def test_an_unused_tail_may_even_pass_the_end_of_the_unified_buffer():
    def kernel(data):
        last = asc.LocalTensor(asc.uint32, asc.TPosition.VECCALC, asc.get_chip().ub_size - 32, 8)
        doubled(8)(last, data)
        doubled(8)(data, last)

    data = np.arange(8, dtype=np.uint32)
    assert codes(run_on(kernel, data)) == []
    assert np.array_equal(data, 4 * np.arange(8))


def test_a_store_past_its_tensor_names_its_own_line():
    (finding,) = run_on(doubled(9), np.zeros(8, np.uint32), WORDS.copy()).findings[:1]
    assert (finding.code, finding.severity) == ("bounds", "error")
    assert "4 bytes past the end" in finding.message
    assert "reg.store_align(dst, x" in finding.message


def test_an_unaligned_store_cannot_exceed_its_register():
    run = run_on(reg.vf(lambda dst, src: reg.store(dst, loaded(src), 65)), WORDS.copy(), WORDS.copy())
    assert codes(run) == [("bounds", "error")]


def test_indices_of_the_wrong_width_are_refused():
    index = np.zeros(128, np.uint16)
    with pytest.raises(sim.KernelError, match="gather of uint32 takes uint32 indices"):
        run_on(permute, WORDS.copy(), WORDS.copy(), index, index.copy())


def test_a_misaligned_trip_stops_the_kernel():
    @reg.vf
    def function(data):
        for row in reg.loop(3):
            loaded(data + row * 12)

    with pytest.raises(sim.KernelError, match=r"(?s)alignment.*0x30, on trip 1"):
        run_on(function, WORDS.copy())


def test_storing_a_register_that_was_never_written_is_reported():
    function = reg.vf(lambda dst: reg.store_align(dst, reg.RegTensor(asc.uint32), reg.create_mask(asc.uint32)))
    assert codes(run_on(function, WORDS.copy())) == [("undefined", "warning")]


@pytest.mark.parametrize(("live", "expected"), [(32, []), (33, [("capacity", "note")])])
def test_spills_are_noted(live, expected):
    @reg.vf
    def function(data):
        total, *rest = (loaded(data) for _ in range(live))
        for term in rest:
            reg.add(total, total, term, reg.create_mask(asc.uint32))
        reg.store_align(data, total, reg.create_mask(asc.uint32))

    assert codes(run_on(function, WORDS.copy())) == expected
