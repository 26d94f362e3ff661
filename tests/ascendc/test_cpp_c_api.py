"""The vendor's C API: the same calls under other names."""

from pathlib import Path

import numpy as np
import pytest

import aicore_sim as sim

SOURCE = Path(__file__).parent / "kernels" / "c_api.cpp"
X = np.random.default_rng(0).normal(size=1024).astype(np.float32)
pytestmark = pytest.mark.filterwarnings("ignore")


def probe(chip, case, codes=(), **options):
    y = np.full(1024, -1, np.float32)
    run = sim.launch(sim.load(SOURCE, "probe"), X, y, case, chip=chip, **options)
    assert [finding.code for finding in run.findings] == list(codes), "\n".join(map(str, run.findings))
    return y, run


def rounded_down_to_half(x):
    nearest = x.astype(np.float16)
    return np.where(nearest > x, np.nextafter(nearest, np.float16(-np.inf)), nearest).astype(np.float32)


def test_arithmetic_with_a_count_and_with_strides():
    y, _ = probe("910b1", 0)
    a, b = X[:200], X[256:456]
    assert np.allclose(y[:200], a * (a + b - 1.5) + b, atol=1e-6)
    assert (y[200:256] == -1).all()
    assert np.array_equal(y[256:384], np.abs(X[:256]).reshape(-1, 8)[::2].ravel())
    assert y[512:523].tolist() == [7] * 10 + [-1]


def test_conversions_and_reductions_in_memory():
    y, _ = probe("910b1", 1)
    assert np.array_equal(y[:256], rounded_down_to_half(X[:256]))
    assert np.allclose(y[256:260], X[:256].reshape(4, 64).sum(axis=1), atol=1e-5)
    assert np.array_equal(y[320:336], X[:128].reshape(16, 8).max(axis=1))
    assert y[384:386].view(np.uint32).tolist() == X[:128].reshape(2, 64).argmin(axis=1).tolist()


def test_selection_broadcast_and_gather_in_memory():
    y, _ = probe("910b1", 2)
    assert np.array_equal(y[:192], np.concatenate([np.maximum(X[:64], X[64:128]), np.repeat(X[:8], 8), X[63::-1]]))


def test_a_count_stays_in_the_mask_register_as_bits():
    y, _ = probe("910b1", 3)
    assert y[64:68].tolist() == [2 * X[0], -1, 2 * X[2], -1]


def test_its_calls_are_checked_and_timed_like_the_others():
    _, run = probe("910b1", 4, ["race"], auto_sync=False)
    assert [Path(file).name for file, _ in run.findings[0].locations] == ["c_api.cpp"] * 2
    assert {"exp", "mul", "data_copy"} <= {template.op for template in run.templates}
    probe("950pr", 11, ["flag"])


def test_arithmetic_on_registers():
    y, _ = probe("950pr", 0)
    x = X[:200]
    assert np.array_equal(y[:201], [*np.where(x > 0, x * X[3] + 1, x), -1])


def test_conversions_and_distributions_of_registers():
    y, _ = probe("950pr", 1)
    x = X[:64]
    assert np.array_equal(y[:130], [*rounded_down_to_half(x), *np.ceil(x), x.max(), -1])
    assert np.array_equal(y[192:320], np.repeat(x, 2))


def test_unaligned_loads_and_squeezed_stores():
    y, _ = probe("950pr", 2)
    kept = X[1:193][X[1:193] > 0]
    assert np.array_equal(y[: len(kept) + 1], [*kept, -1])


def test_arch_3510_has_no_arithmetic_on_pointers():
    y, run = probe("950pr", 3, ["unsupported"])
    assert "asc_add on pointers does not exist on 950pr" in run.findings[0].message
    assert np.array_equal(y[:64], 2 * X[:64])


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_copies_take_gaps_or_strides_by_architecture(chip):
    y, _ = probe(chip, 10)
    assert np.array_equal(y[:18].reshape(3, 6), np.c_[X[:60].reshape(3, 20)[:, :5], [-1] * 3])
    assert np.array_equal(probe(chip, 12)[0], X - 1)
