"""The rules of a @jit function: run-time scalars, arguments, structs and derived synchronisation."""

import ctypes
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aicore_sim as sim
from aicore_sim import asc


def global_tensor(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


@asc.jit
def divided(a, b):
    return a / b, a // b, a % b


@given(st.integers(-1000, 1000), st.integers(-1000, 1000).filter(bool))
def test_run_time_integers_divide_as_in_c(a, b):
    assert divided(a, b) == (math.trunc(a / b), math.trunc(a / b), math.fmod(a, b))


def test_what_is_known_at_compile_time_keeps_pythons_rules():
    seen = {}

    def plain(value):
        return -value // 2

    @asc.jit
    def kernel(x, n, fixed: asc.ConstExpr[int]):
        seen.update(argument=-n // 2, constant=-fixed // 2, literal=-7 // 2, helper=plain(n))
        seen.update(core=(asc.get_block_idx() - 7) // 2, loaded=global_tensor(x).get_value(0) // 2)
        carried = -6
        for i in range(7, 8):
            carried -= 1
            seen.update(counter=-i // 2, carried=carried // 2)
        for i in asc.static_range(7, 8):
            seen.update(unrolled=-i // 2)

    sim.launch(kernel, np.array([-7], np.int32), 7, 7)
    truncated = dict.fromkeys(("argument", "core", "loaded", "counter", "carried"), -3)
    assert seen == truncated | dict.fromkeys(("constant", "literal", "helper", "unrolled"), -4)


def test_a_pyasc_launch_keeps_the_first_run_time_type_and_launch_promotes():
    seen = []

    @asc.jit
    def kernel(n, scale):
        seen.append((n * 2**30, 1.0 / n, scale * n, scale // 0.25, asc.number(1, asc.uint32) - 2))

    kernel[1](4, 0.1)
    sim.launch(kernel, 4, 0.1)
    tenth = np.float32(0.1)
    shared = float(tenth * 4), float(tenth * 4), 2**32 - 1
    assert seen == [(0, 0, *shared), (2**32, 0.25, *shared)]


def test_a_loaded_value_has_its_tensors_type():
    seen = []

    @asc.jit
    def kernel(x):
        seen.append((global_tensor(x).get_value(0) - 2) * 2**31)

    for dtype in (np.int64, np.uint32):
        kernel[1](np.ones(1, dtype))
    assert seen == [-(2**31), 2**31]


def test_recompiling_keeps_closures_defaults_recursion_and_lines():
    log = []

    @asc.jit
    def countdown(n, step=2):
        nonlocal log
        alias = log
        log += [n]
        assert alias is log
        if n > 0:
            countdown(n - step)
        return 1 // (n + 2)

    assert countdown(3) == 0
    assert log == [3, 1, -1]
    with pytest.raises(ZeroDivisionError) as caught:
        countdown(-2)
    assert [str(entry.statement).strip() for entry in caught.traceback if entry.name == "countdown"] == [
        "return 1 // (n + 2)"
    ]


def test_a_kernel_with_no_source_says_that_it_divides_as_python_does():
    names = {}
    exec("def kernel(n): pass", names)
    assert "divide as in Python" in sim.launch(asc.jit(names["kernel"]), 1).notes[0]


@asc.jit
def double(x, y, n, tile: asc.ConstExpr[int] = 64):
    source, target = global_tensor(x), global_tensor(y)
    for at in range(0, n, tile):
        a, b = asc.LocalTensorAuto(x.dtype, tile), asc.LocalTensorAuto(x.dtype, (2, tile // 2))
        asc.data_copy(a, source[at:], count=tile)
        asc.add(b, a, a, tile)
        b.set_value(0, b.get_value(0) + 1)
        asc.set_flag(asc.HardEvent.V_MTE3, 0)  # never waited for, but insert_sync erases it
        asc.data_copy(target[at:], b, count=tile)


def doubled(x):
    return 2 * x + (np.arange(x.size) % 64 == 0).reshape(x.shape)


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
@pytest.mark.parametrize("order", ["program", "timeline"])
def test_auto_tensors_get_buffers_and_synchronisation(chip, order):
    x = np.arange(64 * 100, dtype=np.float32)
    run = sim.launch(double, x, np.zeros_like(x), x.size, chip=chip, auto_sync=False, order=order)
    np.testing.assert_array_equal(run.outputs["y"], doubled(x))
    assert not run.findings
    assert len(run.buffers) == 2
    assert any("approximate" in note for note in run.notes)


def test_insert_sync_false_leaves_the_kernel_as_written():
    x = np.zeros(64, np.float32)
    with pytest.warns(sim.KernelWarning):
        run = double[1, 0](x, x.copy(), 64, insert_sync=False)
    assert {finding.code for finding in run.findings} == {"race", "flag"}


def test_each_unrolled_pass_and_each_caller_gets_its_own_auto_tensor():
    addresses = []

    def declare():
        return asc.LocalTensorAuto(asc.float32, 8).address

    @asc.jit
    def kernel():
        for _ in range(2):
            addresses.append(declare())
            for _ in asc.static_range(2):
                addresses.append(declare())

    kernel[1]()
    assert addresses == [0, 32, 64] * 2


def test_strided_and_byte_swapped_arrays_are_updated_in_place():
    x = np.arange(128, dtype=">f4").reshape(2, 64)
    y = np.zeros((64, 4), np.float32)
    sim.launch(double, x, y[:, ::2].T, 128)
    np.testing.assert_array_equal(y[:, ::2].T, doubled(x))
    assert not y[:, 1::2].any()


def test_one_array_given_twice_is_one_memory():
    @asc.jit
    def kernel(x, y):
        tensor = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 8)
        asc.data_copy(tensor, global_tensor(x), 8)
        global_tensor(y).set_value(0, 1.0)

    x = np.zeros(8, np.float32)
    assert not sim.launch(kernel, x, x.copy()).findings
    with pytest.warns(sim.KernelWarning, match="race"):
        sim.launch(kernel, x, x)


class Tile(asc.Struct):
    flag = asc.Field(asc.int8, default=1)
    length = asc.Field(asc.int64, default=0)


class Tiling(asc.Struct):
    rows = asc.Field(asc.int16)
    tile = asc.StructField(Tile)
    scale = asc.Field(asc.float32, default=0.5)


def test_each_core_has_its_own_typed_copy_of_a_struct():
    seen, tiling = [], Tiling(rows=-7, tile=Tile(length=3))

    @asc.jit
    def kernel(given):
        given.tile.length += 1
        seen.append((given.rows // 2, given.tile.length))

    sim.launch(kernel, tiling, cores=2)
    assert (seen, tiling.tile.length) == ([(-3, 4), (-3, 4)], 3)


def test_a_struct_packs_as_c_does():
    def structure(**fields):
        return type("C", (ctypes.Structure,), {"_fields_": list(fields.items())})

    tile = structure(flag=ctypes.c_int8, length=ctypes.c_int64)
    tiling = structure(rows=ctypes.c_int16, tile=tile, scale=ctypes.c_float)
    assert Tiling(rows=-7, tile=Tile(length=3)).pack() == bytes(tiling(-7, tile(1, 3), 0.5))


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: Tiling(), TypeError, "needs a value for 'rows'"),
        (lambda: Tiling(rows=1, row=2), AttributeError, "no field 'row'"),
        (lambda: asc.jit(insert_synch=True)(global_tensor), TypeError, "no option 'insert_synch'"),
        (lambda: double["8"], TypeError, "whole number of cores"),
        (lambda: double[1](np.zeros(8)), TypeError, "kernel double: missing a required argument: 'y'"),
        (lambda: double[1](np.array(["a"]), 0, 0), TypeError, "argument x"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_a_list_of_arrays_and_a_workspace_reach_the_kernel():
    @asc.jit
    def kernel(arrays, workspace):
        tensors, described = asc.ListTensorDesc(arrays), asc.TensorDesc(asc.int32)
        for index in range(tensors.get_size()):
            tensors.get_desc(described, index)
            described.get_data_obj().set_value(0, asc.align_up(described.get_shape(described.get_dim() - 1), 4))
        global_tensor(asc.get_user_workspace(workspace)).set_value(0, 1)

    arrays, workspace = [np.zeros((2, 3), np.int32), np.zeros(5, np.int32)], np.zeros((16 << 20) + 8, np.uint8)
    sim.launch(kernel, arrays, workspace)
    assert ([array.flat[0] for array in arrays], np.flatnonzero(workspace).tolist()) == ([4, 8], [16 << 20])
