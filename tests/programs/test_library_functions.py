"""The high-level library against NumPy and SciPy, on both architectures."""

import numpy as np
import pytest
from program_helpers import CHIPS, launch_tile
from scipy import special

from aicore_sim.frontends import adv
from aicore_sim.programs.library import integers, normalization, quantization, reductions
from aicore_sim.programs.library.catalogue import ELEMENTWISE
from aicore_sim.programs.library.elementwise import evaluate, tmp_size
from aicore_sim.programs.library.softmax import adjust_softmax_result, softmax_flash, softmax_grad
from aicore_sim.programs.vector.shapes import MAX, MIN, SUM, RowTile
from aicore_sim.testing import assert_clean

both = pytest.mark.parametrize("chip", CHIPS)
floats = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def uniform(shape, dtype, low=-4.0, high=4.0, seed=3):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-3 if actual.dtype == np.float16 else 1e-5, 1e-6)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def faster_gelu_v2(x):
    return x * (np.sign(x) * (0.5 - 0.1444 * (np.minimum(np.abs(0.7071 * x), 1.769) - 1.769) ** 2) + 0.5)


REFERENCES = {  # the function, and the range of its arguments
    "Acos": (np.arccos, -1, 1),
    "Acosh": (np.arccosh, 1, 60000),
    "Asin": (np.arcsin, -1, 1),
    "Asinh": (np.arcsinh, -50, 50),
    "Atan": (np.arctan, -6, 6),
    "Ceil": (np.ceil, -9, 9),
    "Cos": (np.cos, -65504, 65504),
    "Cosh": (np.cosh, -10, 10),
    "Erf": (special.erf, -5, 5),
    "Erfc": (special.erfc, -5, 11),
    "Exp": (np.exp, -10, 10),
    "FasterGelu": (lambda x: x * special.expit(1.702 * x), -100, 100),
    "FasterGeluV2": (faster_gelu_v2, -4, 4),
    "Floor": (np.floor, -9, 9),
    "Fma": (lambda x, y, z: x * y + z, -2, 2),
    "Fmod": (np.fmod, -4, 4),
    "Frac": (lambda x: np.modf(x)[0], -9, 9),
    "GeGLU": (lambda x, y: x * gelu(y), -4, 4),
    "Gelu": (gelu, -20, 20),
    "Log": (np.log, 0.01, 100),
    "Log10": (np.log10, 0.01, 100),
    "Log2": (np.log2, 0.01, 100),
    "Power": (np.power, 0.1, 4),
    "Rint": (np.rint, -1000, 1000),
    "Round": (np.rint, -1000, 1000),
    "Sigmoid": (special.expit, -100, 100),
    "Sign": (np.sign, -1, 1),
    "Silu": (lambda x: x * special.expit(x), -100, 100),
    "Sin": (np.sin, -65504, 65504),
    "Sinh": (np.sinh, -10, 10),
    "SwiGLU": (lambda x, y, beta: x * y * special.expit(beta * y), -4, 4),
    "Swish": (lambda x, beta: x * special.expit(beta * x), -9, 9),
    "Tan": (np.tan, -7, 7),
    "Tanh": (np.tanh, -60, 60),
    "Trunc": (np.trunc, -9, 9),
}


@pytest.mark.parametrize(("chip", "dtype"), [("910b1", np.float32), ("910b1", np.float16), ("950pr", np.float32)])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise(chip, dtype, name):
    entry, (reference, low, high) = ELEMENTWISE[name], REFERENCES[name]
    inputs = [uniform(112, dtype, low, high, seed) for seed in range(entry.tensors)]
    scalars, y = [1.5] * entry.scalars, np.full(112, 7, dtype)

    def routine(dst, *tensors):
        evaluate(name, entry.formula, dst, [*tensors[:-1], *scalars], 101, tensors[-1])

    assert_clean(launch_tile(routine, inputs, [y], tmp_size(*entry, 101, y.itemsize)[0], chip))
    assert_close(y[:101], reference(*(x[:101].astype(float) for x in inputs), *scalars))
    assert (y[101:] == 7).all()


@both
@floats
@pytest.mark.parametrize("tmp_bytes", [0, 32])
def test_in_place_without_a_usable_tmp(chip, dtype, tmp_bytes):
    x = uniform(80, dtype)
    y = x.copy()
    assert_clean(launch_tile(lambda dst, tmp: adv.silu(dst, dst, temp_buffer=tmp), [], [y], tmp_bytes, chip))
    assert_close(y, x * special.expit(x.astype(float)))


@both
def test_power_of_zero_and_of_negative_bases(chip):
    base = np.array([0, 0, -2, -2, -2, -2, 1, 5], np.float32)
    exponent, y = np.array([0, 0.1, 3, 2, -1, 0.5, 9, 0], np.float32), np.zeros(8, np.float32)
    assert_clean(launch_tile(lambda dst, a, b, tmp: adv.power(dst, a, b), [base, exponent], [y], 0, chip))
    assert_close(y, [1, 0, -8, 4, -0.5, np.nan, 1, 1])


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((1, 32), (5, 32)),
        ((37, 1), (37, 96)),
        ((1, 7), (40, 7)),
        ((9, 1), (9, 5)),
        ((1,), (77,)),
        ((2, 1, 3), (2, 4, 3)),
    ],
)
def test_broadcast(chip, dtype, source, target):
    x, y = uniform(source, dtype, -100, 100), np.zeros(target, dtype)
    assert_clean(launch_tile(lambda dst, src, tmp: adv.broadcast(dst, src, target, source), [x], [y], 0, chip))
    assert (y == x).all()


@both
@floats
@pytest.mark.parametrize("shape", [(3, 48), (10, 272)])
def test_softmax_in_place(chip, dtype, shape):
    x = uniform(shape, dtype)
    y, (sums, maxima) = x.copy(), np.zeros((2, shape[0], 8), np.float32)

    def routine(dst, sum_tensor, max_tensor, tmp):
        adv.softmax(dst, sum_tensor, max_tensor, dst, adv.SoftmaxTiling(), adv.SoftMaxShapeInfo(*shape, *shape))

    assert_clean(launch_tile(routine, [], [y, sums, maxima], 0, chip))
    assert_close(y, special.softmax(x.astype(float), 1))
    assert (maxima == x.max(1, keepdims=True)).all()
    assert_close(sums[:, 7], np.exp(x - x.max(1, keepdims=True).astype(float)).sum(1))


def test_adjust_softmax_result_replaces_rows_with_the_given_maximum():
    y, maxima, found = np.ones((3, 8), np.float32), np.repeat(np.float32([[1], [-np.inf], [2]]), 8, 1), []

    def routine(dst, src, tmp):
        shape = adv.SoftMaxShapeInfo(3, 8, 3, 8)
        found.extend(adjust_softmax_result(dst, src, bits, 0.0, shape, False) for bits in (0xFF800000, 0))

    assert_clean(launch_tile(routine, [maxima], [y]))
    assert (found, y.sum(1).tolist()) == ([True, False], [8, 0, 8])


@both
@floats
@pytest.mark.parametrize(("kind", "reference"), [(MAX, np.max), (MIN, np.min), (SUM, np.mean)])
@pytest.mark.parametrize(("routine", "axis"), [(reductions.reduce_rows, 1), (reductions.reduce_columns, 0)])
def test_reductions(chip, dtype, kind, reference, routine, axis):
    x = uniform((21, 80), dtype)
    y = np.zeros((75, 21)[axis], dtype)

    def call(dst, src, tmp):
        routine("Reduce", kind, dst, src, RowTile(21, 80, 75), tmp, mean=kind is SUM)

    assert_clean(launch_tile(call, [x], [y], 3200, chip))
    assert_close(y, reference(x[:, :75].astype(float), axis))


@both
@floats
def test_rmsnorm(chip, dtype):
    x, gamma, y = uniform((2, 5, 80), dtype), uniform(80, dtype, seed=4), np.zeros((2, 5, 80), dtype)
    tiling = adv.RmsNormTiling(b_length=2, s_length=5, h_length=80, original_h_length=77)
    assert_clean(launch_tile(lambda d, s, g, tmp: adv.rmsnorm(d, s, g, 0.25, tiling, tmp), [x, gamma], [y], 4096, chip))
    data = x[..., :77].astype(float)
    assert_close(y[..., :77], data / np.sqrt((data**2).mean(-1, keepdims=True) + 0.25) * gamma[:77])


@both
@floats
@pytest.mark.parametrize("per_channel", [False, True])
def test_quant_rounds_to_even_and_saturates(chip, dtype, per_channel):
    x, y = (np.arange(-160, 160).reshape(5, 64) / 4).astype(dtype), np.zeros((5, 64), np.int8)
    scales = np.resize([2, 4], 64).astype(dtype)

    def routine(dst, src, scale, tmp):
        adv.quant(dst, src, scale if per_channel else 4.0, 0.5, temp_buffer=tmp)

    assert_clean(launch_tile(routine, [x, scales], [y], 512, chip))
    assert (y == np.clip(np.rint(x.astype(float) * (scales if per_channel else 4) + 0.5), -128, 127)).all()


@both
def test_integer_functions(chip):
    (a, b), (ramp, clamped, mixed) = uniform((2, 45), np.int16, -999, 999), np.zeros((3, 45), np.int16)

    def routine(ramp, clamped, mixed, a, b, tmp):
        integers.arange(ramp, 5, -3, 45)
        integers.clamp(clamped, a, -100, b, 45)
        adv.xor(mixed, a, b, temp_buffer=tmp)

    assert_clean(launch_tile(routine, [a, b], [ramp, clamped, mixed], 64, chip))
    assert (ramp == 5 - 3 * np.arange(45)).all() and (clamped == np.clip(a, -100, b)).all() and (mixed == a ^ b).all()


@both
@floats
def test_layer_norm(chip, dtype):
    x, (gamma, beta) = uniform((10, 80), dtype), uniform((2, 80), dtype, seed=4)
    y, (mean, variance) = np.zeros_like(x), np.zeros((2, 10), dtype)
    tiling = adv.RmsNormTiling(b_length=2, s_length=5, h_length=80, original_h_length=77)

    def routine(*tensors):
        normalization.layer_norm(*tensors[:-1], 0.25, tiling, tensors[-1])

    assert_clean(launch_tile(routine, [x, gamma, beta], [y, mean, variance], 4096, chip))
    data = x[:, :77].astype(float)
    assert_close(mean, data.mean(1))
    assert_close(variance, data.var(1))
    assert_close(
        y[:, :77], (data - data.mean(1)[:, None]) / np.sqrt(data.var(1)[:, None] + 0.25) * gamma[:77] + beta[:77]
    )


@both
@floats
def test_two_flash_steps_make_one_softmax(chip, dtype):
    x = uniform((2, 11, 48), dtype)
    y, (sums, maxima), factors = x.copy(), np.zeros((2, 11, 8), np.float32), np.zeros((11, 32 // x.itemsize), dtype)

    def routine(dst, total, peak, factor, tmp):
        for half, tile in enumerate((dst, dst[11 * 48 :])):
            shape = adv.SoftMaxShapeInfo(11, 48, 11, 48)
            softmax_flash(tile, total, peak, tile, factor, total, peak, bool(half), shape, tmp)

    assert_clean(launch_tile(routine, [], [y, sums, maxima, factors], 3072, chip))
    joined = np.hstack([y[0] * factors[:, :1].astype(float), y[1]]) / sums[:, :1]
    np.testing.assert_allclose(
        joined, special.softmax(np.hstack(x).astype(float), 1), 2e-3 if x.itemsize == 2 else 1e-5
    )
    assert (maxima == x.max((0, 2))[:, None]).all()


@both
@floats
def test_softmax_grad(chip, dtype):
    (grad, x), y = uniform((2, 5, 48), dtype, -1, 1), np.zeros((5, 48), dtype)
    front = np.zeros((5, 32 // y.itemsize), dtype)

    def routine(dst, blocks, *sources):
        for target in (dst, blocks):
            softmax_grad(target, *sources[:2], target is blocks, adv.SoftMaxShapeInfo(5, 48, 5, 48))

    assert_clean(launch_tile(routine, [grad, x], [y, front], 0, chip))
    total = (grad.astype(float) * x).sum(1)
    assert_close(front[:, -1], total)
    assert_close(y, (grad - total[:, None]) * x)


@both
@floats
def test_dequant_pads_its_rows(chip, dtype):
    x, scales = uniform((5, 24), np.int32, -999, 999), uniform(24, np.float32)
    y = np.zeros((5, 24 if dtype == np.float32 else 32), dtype)

    def routine(dst, src, scale, tmp):
        quantization.dequant(dst, src, scale, RowTile(5, 24, 21), tmp)

    assert_clean(launch_tile(routine, [x, scales], [y], 1024, chip))
    assert_close(y[:, :21], (x * scales)[:, :21])
