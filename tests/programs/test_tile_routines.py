"""The tile routines, called from a user's kernel."""

import dataclasses

import numpy as np
import pytest
from program_helpers import CHIPS, launch_tile, vector_ops
from scipy import special

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.programs import tiles
from aicore_sim.testing import assert_clean

both = pytest.mark.parametrize("chip", CHIPS)


def uniform(shape, dtype, magnitude=4.0):
    return np.random.default_rng(7).uniform(-magnitude, magnitude, shape).astype(dtype)


def to_nz(matrix):
    return matrix.reshape(len(matrix), -1, 16).transpose(1, 0, 2).copy()


def stop_of(routine, inputs, outputs, tmp_bytes=0):
    with pytest.raises(sim.KernelError) as stop:
        launch_tile(routine, inputs, outputs, tmp_bytes)
    (finding,) = stop.value.run.errors
    assert finding.locations[0][0] == __file__
    return finding


@both
@pytest.mark.parametrize("is_nz", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("room", [0, 0.3, 1])
def test_logsoftmax_of_a_padded_tile_with_any_legal_tmp(chip, is_nz, dtype, room):
    x = uniform((32, 96), dtype)
    rows, columns, size = 27, 75, x.itemsize
    least, most = (f(x.shape, size, chip) for f in (tiles.logsoftmax_min_tmp_size, tiles.logsoftmax_max_tmp_size))
    tmp_bytes = int(least + room * (most - least))
    y, sums, maxima = np.zeros_like(x), *np.zeros((2, 32, 32 // size), dtype)

    def routine(dst, sum_tensor, max_tensor, src, tmp):
        tiling, shape = tiles.logsoftmax_tiling(x.shape, size, tmp_bytes), tiles.SoftMaxShapeInfo(32, 96, rows, columns)
        tiles.logsoftmax(dst, sum_tensor, max_tensor, src, tmp, tiling, shape, is_data_format_nz=is_nz)

    run = assert_clean(launch_tile(routine, [to_nz(x) if is_nz else x], [y, sums, maxima], tmp_bytes, chip))
    y = y.reshape(6, 32, 16).transpose(1, 0, 2).reshape(32, 96) if is_nz else y
    data, rtol = x[:rows, :columns].astype(float), 1e-3 if size == 2 else 1e-5
    peak = data.max(1, keepdims=True)
    np.testing.assert_allclose(y[:rows, :columns], special.log_softmax(data, 1) / np.log(10), rtol)
    assert (maxima[:rows] == peak).all() and not maxima[rows:].any()
    assert np.allclose(sums[:rows], np.exp(data - peak).sum(1, keepdims=True), rtol) and not sums[rows:].any()
    assert any("base 10" in note for note in run.notes)


def test_logsoftmax_takes_its_shape_from_the_tensor():
    x, y, (sums, maxima) = np.zeros((2, 16), np.float32), np.zeros((2, 16), np.float32), np.zeros((2, 2, 8), np.float32)

    def routine(dst, sum_tensor, max_tensor, src, tmp):
        src.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, (2, 16)), asc.array(asc.int32, (2, 10))))
        tiles.logsoftmax(dst, sum_tensor, max_tensor, src, tmp, tiles.LogSoftMaxTiling())

    assert_clean(launch_tile(routine, [x], [y, sums, maxima], 1024))
    np.testing.assert_allclose(y[:, :10], -1, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "tmp_bytes", "in_place", "code"),
    [
        ((2, 12, 2, 12), 1024, False, "alignment"),
        ((4, 16, 4, 16), 1024, False, "bounds"),
        ((2, 16, 2, 17), 1024, False, "bounds"),
        ((2, 16, 2, 16), 256, False, "capacity"),
        ((2, 16, 2, 16), 1024, True, "overlap"),
    ],
)
def test_logsoftmax_stops_at_the_users_line(shape, tmp_bytes, in_place, code):
    def routine(dst, sums, maxima, src, tmp):
        tiles.logsoftmax(src if in_place else dst, sums, maxima, src, tmp, None, tiles.SoftMaxShapeInfo(*shape))

    x, *outputs = np.zeros((4, 2, 16), np.float32)
    assert stop_of(routine, [x], outputs, tmp_bytes).code == code


def test_logsoftmax_host_functions_give_the_published_formulas():
    sizes = [
        size((4, 6, 128), type_size, chip)
        for chip, type_size in (("910b1", 4), ("950pr", 2))
        for size in (tiles.logsoftmax_min_tmp_size, tiles.logsoftmax_max_tmp_size)
    ]
    assert sizes == [4 * 200, 4 * 24 * 200, 4 * (24 * 136 + 256 + 24), 4 * 24 * 208]
    # 21 rows fit, which rounds down to 16, and then to 8 so that it divides 24.
    tiling = tiles.logsoftmax_tiling((24, 128), 4, 21 * 800)
    assert dataclasses.astuple(tiling) == (24, 128, 3072, 24, 8, 192, 8, 128, 1024, 8, 8, 64, 3, 0, 0, 0)
    ragged = tiles.logsoftmax_tiling((21, 48), 2, 10 * 512)
    assert (ragged.split_m, ragged.range_m, ragged.tail_m, ragged.tail_split_size) == (8, 2, 5, 240)
    assert tiles.logsoftmax_tiling((64, 512), 4, 1 << 20).split_m == 16
    with pytest.raises(ValueError, match="one row needs 800"):
        tiles.logsoftmax_tiling((24, 128), 4, 799)


@both
@pytest.mark.parametrize("in_place", [False, True])
def test_abs_extend_is_not_adds_max(chip, in_place):
    x = np.array([-(2**31), -(2**31) + 1, -65536, -1, 0, 7, -3, -9], np.int32)
    y = x.copy() if in_place else np.full(8, -5, np.int32)
    run = launch_tile(lambda dst, src, tmp: tiles.abs_extend(dst, dst if in_place else src, tmp, 7), [x], [y], 32, chip)
    assert y.tolist() == [-(2**31), 2**31 - 1, 65536, 1, 0, 7, 3, -9 if in_place else -5]
    assert vector_ops(assert_clean(run))[1:] == ["adds", "max"] and "not" in vector_ops(run)[0]


def test_abs_extend_refuses_other_types():
    x, y = np.zeros((2, 16), np.int16)
    assert stop_of(lambda dst, src, tmp: tiles.abs_extend(dst, src, tmp, 16), [x], [y], 32).code == "unsupported"


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("with_tmp", [False, True])
@pytest.mark.parametrize("count", [None, 150])
def test_atanh_overloads(chip, dtype, with_tmp, count):
    x, y = uniform(208, dtype, 0.99), np.full(208, 9, dtype)

    def routine(dst, src, tmp):
        tiles.atanh(dst, src, *[tmp] * with_tmp, *[count] * bool(count))

    assert_clean(launch_tile(routine, [x], [y], tiles.atanh_tmp_size(x.shape, x.itemsize)[0], chip))
    np.testing.assert_allclose(y[:count], np.arctanh(x[:count].astype(float)), 1e-3 if x.itemsize == 2 else 1e-6, 2e-7)
    assert (y[count or 208 :] == 9).all()


def test_atanh_on_2201_is_the_documented_sequence():
    x, y = np.zeros((2, 64), np.float16)
    run = launch_tile(tiles.atanh, [x], [y], 1024)
    assert vector_ops(run) == ["cast", "adds", "muls", "adds", "div", "ln", "muls", "cast"]


def test_atanh_checks_count_and_position():
    x, y = np.zeros((2, 64), np.float32)
    assert "65 elements of src" in stop_of(lambda dst, src, tmp: tiles.atanh(dst, src, 65), [x], [y]).message

    def elsewhere(dst, src, tmp):
        tiles.atanh(dst, src, asc.LocalTensor(asc.uint8, asc.TPosition.A1))

    assert "not A1" in stop_of(elsewhere, [x], [y]).message


@both
@pytest.mark.parametrize("axis", [0, 1, 2, 3])
@pytest.mark.parametrize("is_log", [False, True])
def test_softmax_kernel_counts_axes_from_the_inside_and_keeps_to_its_window(chip, axis, is_log):
    x, y = uniform((3, 5, 24), np.float32), np.full((3, 5, 24), 9, np.float32)
    kernel, dst_info = tiles.SoftmaxKernel(), tiles.TensorInfo()
    kernel.configure(tiles.TensorInfo((3, 5, 20), asc.float32), dst_info, 2.0, is_log, axis, tiles.TensorInfo(), chip)
    rows = len(kernel.window())
    window = range(rows // 3, rows)

    def routine(dst, src, workspace):
        kernel.run_op(tiles.TensorPack(src, dst, workspace=workspace), window)

    assert_clean(launch_tile(routine, [x], [y], kernel.workspace_size(), chip))
    expected = (special.log_softmax if is_log else special.softmax)(2.0 * x[None, ..., :20].astype(float), 3 - axis)
    actual, first = y[..., :20].reshape(rows, -1), window.start
    np.testing.assert_allclose(actual[first:], expected.reshape(rows, -1)[first:], 1e-5, 1e-6)
    assert (actual[:first] == 9).all() and rows == [15, 3, 1, 1][axis]
    assert dst_info == tiles.TensorInfo((3, 5, 20), asc.float32)


@pytest.mark.parametrize(
    ("dtype", "is_log", "axis", "chip", "name", "output"),
    [
        (asc.float16, False, 0, "910b1", "SoftmaxKernel/membase_fp16_softmax", None),
        (asc.float32, True, 0, "950pr", "LogSoftmaxKernel/regbase_fp32_log_softmax", None),
        (asc.uint8, False, 1, "950pr", "SoftmaxKernel/membase_qu8_softmax", (1 / 256, 0)),
        (asc.int8, False, 0, "950pr", "SoftmaxKernel/regbase_qs8_softmax", (1 / 256, -128)),
        (asc.int8, True, 0, "910b3", "LogSoftmaxKernel/membase_qs8_log_softmax", (16 / 256, 127)),
    ],
)
def test_softmax_kernel_is_chosen_by_dtype_and_architecture(dtype, is_log, axis, chip, name, output):
    kernel, dst, tmp = tiles.SoftmaxKernel(), tiles.TensorInfo(), tiles.TensorInfo()
    kernel.configure(tiles.TensorInfo((2, 32), dtype, tiles.Quantization(0.5)), dst, 1.0, is_log, axis, tmp, chip)
    assert (kernel.name(), dst.quantization, tmp.dtype) == (name, output, output and asc.float32)
    assert name.partition("/")[2] in [entry.name for entry in kernel.get_available_kernels()]


FLOAT, UNSET = tiles.TensorInfo((2, 32), asc.float32), tiles.TensorInfo()
BYTES = tiles.TensorInfo((2, 32), asc.int8, tiles.Quantization(0.5, -10))


@pytest.mark.parametrize(
    ("src", "dst", "axis", "tmp", "words"),
    [
        (FLOAT, FLOAT, 3, UNSET, ""),
        (BYTES, UNSET, 0, FLOAT, ""),
        (FLOAT, None, 0, UNSET, "must all be given"),
        (tiles.TensorInfo((2,), asc.int32), UNSET, 0, UNSET, "not int32"),
        (FLOAT, UNSET, 4, UNSET, "axis"),
        (FLOAT, UNSET, -1, UNSET, "axis"),
        (FLOAT, BYTES, 0, UNSET, "dtype and shape"),
        (BYTES, BYTES, 0, UNSET, "offset=-128"),
        (FLOAT, UNSET, 0, FLOAT, "unless src is quantised"),
        (BYTES, UNSET, 0, BYTES, "tmp must be float32"),
        (BYTES, UNSET, 0, tiles.TensorInfo((2, 31), asc.float32), "tmp must be float32"),
    ],
)
def test_softmax_validate(src, dst, axis, tmp, words):
    status = tiles.SoftmaxKernel.validate(src, dst, 1.0, axis, False, tmp)
    assert bool(status) == (not words) and words in status.error
    if words:
        with pytest.raises(ValueError, match=words):
            tiles.SoftmaxKernel().configure(src, dst, 1.0, False, axis, tmp, "910b1")


@both
@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_argmax_of_a_padded_tile(chip, dim, dtype):
    x = uniform((3, 5, 16), dtype)
    x[..., 11:] = 99
    y = np.zeros(x.max(dim).shape, np.int32)

    def routine(dst, src, tmp):
        tiles.argmax(dst, src, dim, shape=(3, 5, 11), tmp=tmp)

    tmp_bytes = tiles.argmax_tmp_size((3, 5, 11), dim, getattr(asc, x.dtype.name))
    assert_clean(launch_tile(routine, [x], [y], tmp_bytes, chip))
    assert y[..., :11].tolist() == x[..., :11].argmax(dim).tolist()
