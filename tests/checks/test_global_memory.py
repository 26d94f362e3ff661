"""The allocator's padding, memory that nothing has written, and the scalar unit's data cache."""

import contextlib

import numpy as np
import pytest
from check_kit import barrier, clean_cache, copy_bytes, gm, launch, marks, only, ramp, sync, ub, zeros

from aicore_sim import asc
from aicore_sim.testing import assert_clean


class Allocating:
    """A kernel of (x, y, workspace) whose last two the simulator allocates, as it does for an operator."""

    name = "allocating"

    def __init__(self, body):
        self.body = body

    @contextlib.contextmanager
    def bind(self, setup, args, kwargs):
        x, y = setup.map(args[0], "x"), setup.map(args[1], "y", fresh=True, result=True)
        workspace = setup.map(np.full(1024, np.nan, np.float32), "workspace", fresh=True)
        yield lambda: self.body(gm(x), gm(y), gm(workspace))


@asc.jit
def read_tail(x, out, count):
    asc.data_copy(ub(0), gm(x), count)
    sync("MTE2_MTE3")
    asc.data_copy(gm(out), ub(0), 8)


@pytest.mark.parametrize("order", ["program", "timeline"])
@pytest.mark.parametrize(("chip", "count"), [("910b1", 8), ("910b1", 16), ("950pr", 8)])
def test_a_read_in_the_padding_is_a_warning(chip, count, order):
    out = zeros(8)
    run = launch(read_tail, ramp(7), out, count, chip=chip, order=order)
    finding = only(run, "bounds")
    assert finding.severity == "warning" and f"{4 * count - 28} bytes past the end of x" in finding.message
    assert run.complete and out[:7].tolist() == ramp(7).tolist() and np.isnan(out[7])


@pytest.mark.parametrize(("chip", "count"), [("910b1", 24), ("950pr", 16)])
def test_a_read_beyond_the_padding_stops_the_run(chip, count):
    run = launch(read_tail, ramp(7), zeros(8), count, chip=chip)
    assert only(run, "bounds").severity == "error" and not run.complete


def test_a_store_goes_on_into_the_padding_only_of_memory_that_we_allocated():
    assert not launch(read_tail, ramp(8), zeros(7), 8).complete

    def body(x, y, _):
        asc.data_copy(ub(0), x, 8)
        sync("MTE2_MTE3")
        asc.data_copy(y, ub(0), 8)

    guarded = zeros(9)
    assert only(launch(Allocating(body), ramp(8), guarded[:7]), "bounds").severity == "warning"
    assert guarded.tolist() == [*ramp(7), 0, 0]


def test_an_exact_copy_is_not_told_to_be_one():
    run = launch(asc.jit(lambda x: copy_bytes(ub(0), gm(x)[3], 32)), ramp(8), chip="950pr")
    assert "exact length" in only(run, "bounds").fix and "12 bytes past" in run.findings[0].message


def tiles(x, y, starts):
    for start in starts:
        asc.data_copy(ub(0), x, 64)
        barrier("ALL")
        asc.data_copy(y[start], ub(0), 64)  # store
        barrier("ALL")


@pytest.mark.parametrize("values", [True, False])
def test_a_gap_in_an_output_that_we_allocated(values):
    def run(starts):
        return launch(Allocating(lambda x, y, _: tiles(x, y, starts)), ramp(64), zeros(256), values=values)

    assert not run([192, 0, 64, 128]).findings
    gap = only(run([0, 64, 192]), "unwritten")
    assert gap.severity == "warning" and "elements 128..191 of 256" in gap.message and marks(gap) == ["store"]
    assert "no core writes the output y" in only(run([]), "unwritten").message


def test_columns_that_fill_an_output_between_them():
    def body(x, y, _):
        asc.data_copy(ub(0), x, 64)
        sync("MTE2_MTE3")
        copy_bytes(y[3 * asc.get_block_idx()], ub(0), 12, rows=8, gaps=(0, 36))

    assert not launch(Allocating(body), ramp(64), zeros(96), cores=4).findings
    assert "96 of the 384 bytes" in only(launch(Allocating(body), ramp(64), zeros(96), cores=3), "unwritten").message


def test_a_gap_in_the_users_array_is_a_note_when_it_looks_unmeant():
    kernel = asc.jit(lambda x, y, starts: tiles(gm(x), gm(y), starts))
    assert not launch(kernel, ramp(64), zeros(256), (64,)).findings
    stuck = only(launch(kernel, ramp(64), zeros(256), (0, 0, 0, 0)), "unwritten")
    assert stuck.severity == "note" and "(75%)" in stuck.message and "offset advances" in stuck.fix
    assert "elements 256..259" in only(launch(kernel, ramp(260), zeros(260), (0, 64, 128, 192)), "unwritten").message


@pytest.mark.parametrize("cleared", [False, True])
def test_accumulating_into_an_output_that_nobody_cleared(cleared):
    def body(x, y, _):
        if cleared and asc.get_block_idx() == 0:
            asc.fill(y, 64, 0)
        asc.sync_all()
        asc.data_copy(ub(0), x, 64)
        barrier("ALL")
        asc.set_atomic_add(asc.float32)
        asc.data_copy(y, ub(0), 64)  # add
        asc.set_atomic_none()

    run = launch(Allocating(body), ramp(64), zeros(64), cores=4)
    assert not run.findings if cleared else marks(only(run, "undefined")) == ["add"]


@pytest.mark.parametrize("used", [1, 2])
def test_unwritten_workspace_matters_once_it_reaches_an_output(used):
    def body(x, y, workspace):
        asc.data_copy(ub(0), x, 64)
        barrier("ALL")
        copy_bytes(workspace, ub(0), 4, rows=8, gaps=(0, 28))
        barrier("ALL")
        asc.data_copy(ub(512), workspace, 64)  # load
        barrier("ALL")
        asc.whole_reduce_sum(ub(1024), ub(512), used, 8, 1, 1, 1)
        asc.reset_mask()
        barrier("ALL")
        asc.data_copy(y, ub(1024), 8)  # store

    run = launch(Allocating(body), ramp(64), zeros(8))
    assert not run.findings if used == 1 else marks(only(run, "undefined")) == ["load", "store"]


@asc.jit
def padded_slot(workspace, y, count):
    ub(0).set_value(0, 5.0)  # short
    asc.data_copy(gm(workspace), ub(0), 16)  # park
    barrier("ALL")
    asc.data_copy(ub(512), gm(workspace), 16)  # load
    barrier("ALL")
    asc.data_copy_pad(gm(y), ub(512), asc.DataCopyExtParams(1, 4 * count, 0, 0))  # store


@pytest.mark.parametrize("count", [1, 2])
def test_undefined_bytes_are_followed_through_the_workspace(count):
    *errors, note = launch(padded_slot, zeros(16), zeros(count), count).findings
    assert (note.severity, marks(note)) == ("note", ["short", "park"])
    assert [marks(error) for error in errors] == [["load", "store"]] * (count - 1)


def test_a_scalar_read_of_unwritten_workspace():
    def body(_, y, workspace):
        workspace.set_value(0, 1.0)
        y.set_value(0, workspace.get_value(0))
        y.set_value(1, workspace.get_value(1))  # read

    assert marks(only(launch(Allocating(body), ramp(8), zeros(2)), "undefined")) == ["read"]


@asc.jit
def publish(shared, out, reader, then):
    if asc.get_block_idx() == 0:
        gm(shared).set_value(0, 7.0)  # store
        then(gm(shared))
    asc.sync_all()
    if asc.get_block_idx() == reader:
        asc.data_copy(ub(0), gm(shared), 8)  # load
        sync("MTE2_MTE3")
        asc.data_copy(gm(out), ub(0), 8)


@pytest.mark.parametrize("reader", [0, 1])
def test_a_scalar_store_needs_cleaning_before_a_copy_reads_it(reader):
    def run(then):
        return launch(publish, zeros(64), zeros(8), reader, then, cores=2)

    assert_clean(run(clean_cache))
    assert_clean(run(lambda shared: asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, shared)))
    wrong_line = run(lambda shared: asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, shared[16]))
    assert marks(only(wrong_line, "data-cache")) == ["store", "load"]


@asc.jit
def clean_late(shared, writer, meetings):
    if asc.get_block_idx() == writer:
        gm(shared).set_value(0, 7.0)  # store
    asc.sync_all()
    clean_cache(gm(shared))
    for _ in range(meetings):
        asc.sync_all()
    if asc.get_block_idx() != writer:
        asc.data_copy(ub(0), gm(shared), 8)  # load


@pytest.mark.parametrize("writer", [0, 1])
def test_a_clean_after_the_barrier_comes_too_late_for_another_core(writer):
    assert marks(only(launch(clean_late, zeros(64), writer, 0, cores=2), "data-cache")) == ["store", "load"]
    assert_clean(launch(clean_late, zeros(64), writer, 1, cores=2))


@asc.jit
def reread(shared, first, then):
    if asc.get_block_idx() == 1:
        gm(shared).get_value(first)  # fetch
    asc.sync_all()
    if asc.get_block_idx() == 0:
        asc.duplicate(ub(0), 1.0, 8)
        sync("V_MTE3")
        asc.data_copy(gm(shared), ub(0), 8)  # store
    asc.sync_all()
    if asc.get_block_idx() == 1:
        then(gm(shared))
        gm(shared).get_value(12)
        gm(shared).get_value(3)  # read


def test_a_scalar_read_of_a_line_that_changed_after_it_was_fetched():
    stale = only(launch(reread, zeros(64), 15, lambda _: None, cores=2), "data-cache")
    assert marks(stale) == ["read", "store", "fetch"]
    assert_clean(launch(reread, zeros(64), 15, clean_cache, cores=2))
    assert_clean(launch(reread, zeros(64), 16, lambda _: None, cores=2))


def test_a_software_barrier_on_workspace_that_nobody_cleared():
    def body(x, y, workspace):
        asc.sync_all(workspace.reinterpret_cast(asc.int32), ub(1024, 64, asc.int32))
        tiles(x, y, [0])

    assert "never set" in only(launch(Allocating(body), ramp(64), zeros(64)), "flag").message
