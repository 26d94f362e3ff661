"""The high-level library against NumPy and SciPy, on both architectures."""

import ml_dtypes
import numpy as np
import pytest
from program_helpers import CHIPS, launch_tile, vector_ops
from scipy import special

from aicore_sim.asc import adv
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
    "acos": (np.arccos, -1, 1),
    "acosh": (np.arccosh, 1, 60000),
    "asin": (np.arcsin, -1, 1),
    "asinh": (np.arcsinh, -50, 50),
    "atan": (np.arctan, -6, 6),
    "atanh": (np.arctanh, -0.99, 0.99),
    "ceil": (np.ceil, -9, 9),
    "cos": (np.cos, -65504, 65504),
    "cosh": (np.cosh, -10, 10),
    "erf": (special.erf, -5, 5),
    "erfc": (special.erfc, -5, 11),
    "exp": (np.exp, -10, 10),
    "faster_gelu": (lambda x: x * special.expit(1.702 * x), -6, 30),
    "faster_gelu_v2": (faster_gelu_v2, -4, 4),
    "floor": (np.floor, -9, 9),
    "fmod": (np.fmod, -4, 4),
    "frac": (lambda x: np.modf(x)[0], -9, 9),
    "geglu": (lambda x, y: x * gelu(y), -4, 4),
    "gelu": (gelu, -20, 20),
    "log": (np.log, 0.01, 100),
    "log10": (np.log10, 0.01, 100),
    "log2": (np.log2, 0.01, 100),
    "power": (np.power, 0.1, 4),
    "reglu": (lambda x, y: x * np.maximum(y, 0), -4, 4),
    "round": (np.rint, -1000, 1000),
    "sigmoid": (special.expit, -10, 100),
    "sign": (np.sign, -1, 1),
    "silu": (lambda x: x * special.expit(x), -10, 100),
    "sin": (np.sin, -65504, 65504),
    "sinh": (np.sinh, -10, 10),
    "swiglu": (lambda x, y, beta: x * y * special.expit(beta * y), -4, 4),
    "swish": (lambda x, beta: x * special.expit(beta * x), -7, 9),
    "tan": (np.tan, -7, 7),
    "tanh": (np.tanh, -60, 60),
    "trunc": (np.trunc, -9, 9),
}


ARGUMENTS = {
    "fmod": (2, []),
    "geglu": (2, []),
    "power": (2, []),
    "reglu": (2, []),
    "swiglu": (2, [1.5]),
    "swish": (1, [1.5]),
}
IN_HALVES = {"faster_gelu", "faster_gelu_v2", "gelu", "sigmoid", "silu", "swish"}  # as the vendor computes them


@pytest.mark.parametrize(("chip", "dtype"), [("910b1", np.float32), ("910b1", np.float16), ("950pr", np.float32)])
@pytest.mark.parametrize("name", REFERENCES)
def test_elementwise(chip, dtype, name):
    (tensors, scalars), (reference, low, high) = ARGUMENTS.get(name, (1, [])), REFERENCES[name]
    inputs, y = [uniform(112, dtype, low, high, seed) for seed in range(tensors)], np.full(112, 7, dtype)
    level = {"taylor_expand_level": 0} if name == "exp" else {}

    def routine(dst, *tensors):
        getattr(adv, name)(dst, *tensors[:-1], *scalars, count=101, temp_buffer=tensors[-1], **level)

    assert_clean(launch_tile(routine, inputs, [y], 2048, chip))
    expected = reference(*(x[:101].astype(float) for x in inputs), *scalars)
    if dtype == np.float16 and name in IN_HALVES:
        np.testing.assert_allclose(y[:101], expected, 5e-3, 2e-3)
    else:
        assert_close(y[:101], expected)
    assert (y[101:] == 7).all()


def findings(run):
    return [(each.code, each.severity) for each in run.findings]


@both
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda y, x, tmp: adv.silu(y, y), ("overlap", "error")),
        (lambda y, x, tmp: adv.sigmoid(y, y, temp_buffer=tmp), ("overlap", "note")),
        (lambda y, x, tmp: adv.sigmoid(y, x, temp_buffer=y.reinterpret_cast(tmp.dtype)), ("overlap", "error")),
        (lambda y, x, tmp: adv.tanh(y, x, temp_buffer=tmp[480:]), ("capacity", "error")),
    ],
)
def test_a_forbidden_call_is_reported_and_the_run_goes_on(chip, call, expected):
    x, y = uniform(80, np.float32), uniform(80, np.float32)
    assert findings(launch_tile(call, [x], [y], 512, chip)) == [expected]
    assert np.isfinite(y).all() and (y != x).all()


def test_a_call_that_the_chip_lacks_names_what_to_use():
    x, y = uniform(16, np.float32), np.zeros(16, np.float32)
    (finding,) = launch_tile(lambda dst, src, tmp: adv.fma(dst, src, src, src), [x], [y]).findings
    assert "Fma does not exist on 910b1" in str(finding) and "MulAddDst" in str(finding)
    assert_close(y, x * x + x)


def test_a_type_that_the_chip_lacks_is_reported():
    x, y = uniform((2, 16), np.float16), np.zeros(2, np.float16)
    run = launch_tile(lambda dst, src, tmp: adv.reduce_sum(dst, src, (2, 16)), [x], [y])
    assert findings(run) == [("unsupported", "error")]
    np.testing.assert_allclose(y, x.astype(float).sum(1), atol=0.02)


def test_halves_overflow_where_the_vendors_steps_do():
    x, y = np.full(16, -12, np.float16), np.ones(16, np.float16)
    run = launch_tile(lambda dst, src, tmp: adv.silu(dst, src), [x], [y])
    assert ("overflow", "warning") in findings(run)


@both
def test_the_sign_of_nan_is_zero(chip):
    x, y = np.float32([np.nan, -np.inf, np.inf, 0, -0.0, 1e-30, -3, 7]), np.ones(8, np.float32)
    assert_clean(launch_tile(lambda dst, src, tmp: adv.sign(dst, src), [x], [y], 0, chip))
    assert y.tolist() == [0, -1, 1, 0, 0, 1, -1, 1]


@both
def test_power_of_integers(chip):
    base, exponent = np.int32([[0, 2, -3, 7, 1, -1, 5, 3], [0, 30, 5, 1, -4, -3, -1, 21]])
    y, cubes = np.zeros((2, 8), np.int32)

    def routine(dst, other, a, b, tmp):
        adv.power(dst, a, b)
        adv.power(other, a, 3)

    assert_clean(launch_tile(routine, [base, exponent], [y, cubes], 0, chip))
    assert y.tolist() == [1, 2**30, -243, 7, 1, -1, 0, 3**21 % 2**32] and (cubes == base**3).all()


# Vector instructions in the vendor's calls on 2201, counted by compiling asc-devkit's headers on our basic calls.
@pytest.mark.parametrize(
    ("name", "dtype", "count"),
    [
        ("sigmoid", "f4", 5),
        ("sigmoid", "f2", 5),
        ("silu", "f2", 4),
        ("gelu", "f2", 13),
        ("tanh", "f4", 7),
        ("erf", "f4", 24),
    ],
)
def test_an_activation_takes_the_vendors_steps(name, dtype, count):
    x, y = uniform(4096, dtype), np.zeros(4096, dtype)
    run = launch_tile(lambda dst, src, tmp: getattr(adv, name)(dst, src), [x], [y])
    assert len(vector_ops(run)) == count and any("takes the vendor's steps" in note for note in run.notes)


@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [
        ("softmax", (64, 128), 43),
        ("softmax", (8, 1024), 57),
        ("softmax", (2, 4096), 21),
        ("log_softmax", (64, 128), 75),
    ],
)
def test_a_softmax_takes_the_vendors_steps(name, shape, count):
    x, y, (sums, maxima) = uniform(shape, "f4"), np.zeros(shape, "f4"), np.zeros((2, shape[0], 8), "f4")
    info = adv.SoftMaxShapeInfo(*shape, *shape)

    def routine(*tensors):
        adv.softmax(*tensors[:4], shape=info) if name == "softmax" else adv.log_softmax(*tensors, None, info)

    assert len(vector_ops(launch_tile(routine, [x], [y, sums, maxima], 32768))) == count


def test_rmsnorm_takes_the_vendors_steps():
    x, gamma, y = uniform((64, 128), "f4"), uniform(128, "f4"), np.zeros((64, 128), "f4")
    tiling = adv.RmsNormTiling(b_length=1, s_length=64, h_length=128, original_h_length=128)
    assert len(vector_ops(launch_tile(lambda d, s, g, tmp: adv.rmsnorm(d, s, g, 0.1, tiling), [x, gamma], [y]))) == 200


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
        ((11, 1), (11, 16)),
        ((3, 1), (3, 301)),
        ((1, 288), (9, 288)),
    ],
)
def test_broadcast(chip, dtype, source, target):
    x, y = uniform(source, dtype, -100, 100), np.zeros(target, dtype)
    assert_clean(launch_tile(lambda dst, src, tmp: adv.broadcast(dst, src, target, source), [x], [y], 0, chip))
    assert (y == x).all()


@both
@floats
@pytest.mark.parametrize("shape", [(3, 48), (10, 272), (9, 16), (1, 128), (2, 640)])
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
        found.extend(adv.adjust_softmax_res(dst, src, bits, 0.0, shape) for bits in (0xFF800000, 0))

    assert_clean(launch_tile(routine, [maxima], [y]))
    assert (found, y.sum(1).tolist()) == ([True, False], [8, 0, 8])


@both
@pytest.mark.parametrize(("name", "dtype"), [("max", np.float16), ("min", np.float32), ("mean", np.float32)])
@pytest.mark.parametrize("shape", [(21, 5), (9, 24), (3, 75), (35, 136), (2, 2200)])
@pytest.mark.parametrize(("axis", "reuse"), [(0, False), (0, True), (1, False), (1, True)])
def test_reductions(chip, name, dtype, shape, axis, reuse):
    x, y = uniform(shape, dtype), np.zeros(shape[1 - axis], dtype)
    stored = np.pad(x, [(0, 0), (0, -shape[1] % (32 // x.itemsize) * (chip == "910b1"))], constant_values=9)

    def routine(dst, src, tmp):
        getattr(adv, f"reduce_{name}")(dst, src, shape, axis, None, reuse)

    assert_clean(launch_tile(routine, [stored], [y], 0, chip))
    assert_close(y, getattr(np, name)(x.astype(float), axis))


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
        adv.arange(ramp, 5, -3, 45)
        adv.clamp(clamped, a, -100, b, 45)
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
        adv.layer_norm(*tensors[:-1], 0.25, tiling, tensors[-1])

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
            adv.softmax_flash_v2(tile, total, peak, tile, factor, total, peak, bool(half), shape, tmp)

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
            adv.softmax_grad(target, *sources[:2], target is blocks, adv.SoftMaxShapeInfo(5, 48, 5, 48))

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
        adv.dequant(dst, src, scale, (5, 21, 24), tmp)

    assert_clean(launch_tile(routine, [x, scales], [y], 1024, chip))
    assert_close(y[:, :21], (x * scales)[:, :21])


@both
@floats
@pytest.mark.parametrize("columns", [40, 100, 700])
def test_layer_norm_that_gives_the_inverse_deviation(chip, dtype, columns):
    pitch = columns + -columns % 16
    x, (gamma, beta) = uniform((3, pitch), dtype), uniform((2, pitch), dtype, seed=4)
    y, (mean, rstd) = np.zeros_like(x), np.zeros((2, 3), np.float32)
    routine = lambda *tensors: adv.layer_norm_rstd(*tensors[:-1], 0.25, (3, columns, pitch))  # noqa: E731
    assert_clean(launch_tile(routine, [x, gamma, beta], [y, mean, rstd], 0, chip))
    data = x[:, :columns].astype(float)
    assert_close(mean, data.mean(1))
    assert_close(rstd, 1 / np.sqrt(data.var(1) + 0.25))
    assert_close(y[:, :columns], (data - data.mean(1)[:, None]) * rstd[:, None] * gamma[:columns] + beta[:columns])


@both
def test_welford_gives_the_mean_and_variance_of_a_long_row(chip):
    x, (means, squares), (mean, variance) = uniform(230, "f4"), np.zeros((2, 80), "f4"), np.zeros((2, 1), "f4")

    def routine(mean, variance, means, squares, src, tmp):
        for seen, start in enumerate(range(0, 230, 80), start=1):
            adv.welford_update(means, squares, means, squares, src[start:], 1 / seen, min(80, 230 - start))
        adv.welford_finalize(mean, variance, means, squares, (3, 70, 2), 80, (1 / 230, 1 / 230))

    assert_clean(launch_tile(routine, [x], [mean, variance, means, squares], 0, chip))
    assert_close(np.r_[mean, variance], [x.astype(float).mean(), x.astype(float).var()])


@both
@floats
@pytest.mark.parametrize(
    ("columns", "is_largest", "is_dense"), [(150, True, False), (96, False, False), (20, False, True)]
)
def test_top_k(chip, dtype, columns, is_largest, is_dense):
    pitch, width = columns + -columns % 32, 5 if is_dense else 16
    x = uniform((3, pitch), dtype)
    values = np.zeros((3, 5 if is_dense else 32 // x.itemsize), dtype)
    places = np.zeros((3, min(width, 8)), np.int32)
    routine = lambda v, i, src, tmp: adv.top_k(v, i, src, 5, (3, columns, pitch), is_largest, is_dense=is_dense)  # noqa: E731
    assert_clean(launch_tile(routine, [x], [values, places], 0, chip))
    expected = np.argsort(x[:, :columns] * (-1 if is_largest else 1), 1, "stable")[:, :5]
    assert (places[:, :5] == expected).all() and (values[:, :5] == np.take_along_axis(x, expected, 1)).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32, np.uint16])
def test_sort_keeps_equal_values_in_order(dtype):
    x = np.tile(uniform(50, float, 0, 60000).astype(dtype), 2) * (np.int32(-30000) if dtype == np.int32 else dtype(1))
    y, places = np.zeros_like(x), np.zeros(100, np.uint32)
    assert_clean(
        launch_tile(lambda dst, to, src, tmp: adv.sort_values(dst, src, 100, to), [x], [y, places], 0, "950pr")
    )
    assert (y == np.sort(x)).all() and (places == np.argsort(x, kind="stable")).all()


@both
@pytest.mark.parametrize("group", [None, (4, 1), (2, 1), (1, 64), (1, 32)])
def test_anti_quant(chip, group):
    height, width = group or (4, 64)
    x, y = uniform((4, 64), np.int8, -100, 100), np.zeros((4, 64), np.float16)
    scales, offsets = uniform((2, 4 // height, 64 // width), np.float16).round()
    routine = lambda d, s, a, b, tmp: adv.anti_quant(d, s, a, b, (4, 64), group)  # noqa: E731
    assert_clean(launch_tile(routine, [x, scales, offsets], [y], 0, chip))
    assert (y == (x + np.kron(offsets, np.ones((height, width)))) * np.kron(scales, np.ones((height, width)))).all()


@floats
def test_logic(dtype):
    a, b = np.resize(np.array([[0, 1, 0, -2, np.inf, np.nan, 0], [0, 0, 3, 4, 0, 1, 1]], dtype).T, (150, 2)).T.copy()
    truths, chosen = np.full((6, 150), 9, np.uint8), np.zeros(150, dtype)

    def routine(chosen, both, either, neither, nan, inf, finite, a, b, tmp):
        adv.logical_and(both, a, b, 150)
        adv.logical_ors(either, 0, b, 150)
        for test, result in ((adv.logical_not, neither), (adv.is_nan, nan), (adv.is_inf, inf), (adv.is_finite, finite)):
            test(result, a, 150)
        adv.where(chosen, a, 5.0, finite, 150)

    assert_clean(launch_tile(routine, [a, b], [chosen, *truths], 0, "950pr"))
    assert (truths == [(a != 0) & (b != 0), b != 0, a == 0, np.isnan(a), np.isinf(a), np.isfinite(a)]).all()
    assert (chosen == np.where(np.isfinite(a), a, 5)).all()


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_bitwise(dtype):
    (a, b), (mixed, inverse) = uniform((2, 70), dtype, -100, 100), np.zeros((2, 70), dtype)

    def routine(mixed, inverse, a, b, tmp):
        adv.bitwise_xor(mixed, a, b, 70)
        adv.bitwise_not(inverse, a, 70)

    assert_clean(launch_tile(routine, [a, b], [mixed, inverse], 0, "950pr"))
    assert (mixed == a ^ b).all() and (inverse == ~a).all()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("max", np.int8), ("min", np.uint8), ("max", ml_dtypes.bfloat16), ("prod", np.float32), ("sum", np.int64)],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_3510_reduces_further_types(name, dtype, axis):
    low, high = {"prod": (0.8, 1.25), "min": (3, 250)}.get(name, (-100, 100))
    x, y = uniform((5, 150), dtype, low, high), np.zeros((150, 5)[axis], dtype)
    routine = lambda dst, src, tmp: getattr(adv, f"reduce_{name}")(dst, src, x.shape, axis, None, True)  # noqa: E731
    assert_clean(launch_tile(routine, [x], [y], 0, "950pr"))
    np.testing.assert_allclose(y.astype(float), getattr(np, name)(x.astype(float), axis), 1e-5)
