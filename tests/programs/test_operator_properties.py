"""Every operator against its NumPy reference, across shapes, dtypes, tiles, buffers, cores and chips."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from program_helpers import CHIPS, checked_run

from aicore_sim.programs.registry import OPERATORS

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
sizes = st.sampled_from([1, 2, 3, 7, 8, 9, 16, 17, 33, 64, 65, 130, 200])
shapes = st.lists(sizes, min_size=1, max_size=3).map(tuple).filter(lambda shape: np.prod(shape) <= 2500)
launches = st.fixed_dictionaries(
    {
        "chip": st.sampled_from([*CHIPS, "910b3"]),
        "cores": st.sampled_from([None, 1, 3, 8]),
        "tile": st.sampled_from([None, 100, 256, 1000]),
        "buffers": st.integers(1, 3),
        "auto_sync": st.booleans(),
    }
)


def draw_input(data, name, dtypes=None):
    operator = OPERATORS[name]
    dtype = data.draw(st.sampled_from(dtypes or operator.dtypes))
    return operator.generate(data.draw(shapes), dtype, data.draw(st.integers(0, 99)))


def draw_axis(data, x):
    return data.draw(st.integers(-x.ndim, x.ndim - 1))


@quick
@given(st.data(), st.sampled_from(["ND", "NZ"]), launches)
def test_logsoftmax(data, layout, launch):
    checked_run("logsoftmax", draw_input(data, "logsoftmax"), layout=layout, **launch)


@quick
@given(st.data(), st.sampled_from([1.0, 2.0, 0.0, -0.5]), st.booleans(), launches)
def test_softmax(data, beta, is_log, launch):
    x = draw_input(data, "softmax")
    checked_run("softmax", x, beta=beta, axis=draw_axis(data, x), is_log=is_log, **launch)


@quick
@given(st.data(), st.booleans(), launches)
def test_abs_extend(data, in_place, launch):
    checked_run("abs_extend", draw_input(data, "abs_extend"), in_place=in_place, **launch)


@quick
@given(st.data(), launches)
def test_atanh(data, launch):
    checked_run("atanh", draw_input(data, "atanh"), **launch)


@quick
@given(st.data(), st.booleans(), launches)
def test_argmax_with_ties_and_extremes(data, keepdim, launch):
    x = draw_input(data, "argmax", ["float32", "float16", "bfloat16", "int32", "int64"])
    if x.dtype.kind == "i":  # neighbours that differ in one digit only, which a float would confuse
        top = np.iinfo(x.dtype).max
        pool = [-top - 1, -top, -1, 0, 0x7FFF, 0x8000, 0xFFFF, top - 0x10000, top - 0x8000, top - 1, top]
    else:
        pool = [-np.inf, -1.0, -0.0, 0.0, float(ml_dtypes.finfo(x.dtype).smallest_subnormal), 2.0, np.inf, np.nan]
    choices = np.array(data.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=4)), x.dtype)
    x = choices[np.random.default_rng(0).integers(len(choices), size=x.shape)]
    checked_run("argmax", x, dim=draw_axis(data, x), keepdim=keepdim, **launch)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("name", "dtype", "shape", "options"),
    [
        ("logsoftmax", "float32", (2, 70001), {}),
        ("logsoftmax", "float16", (1, 140001), {"layout": "NZ"}),
        ("logsoftmax", "float32", (5000, 3), {"cores": 1}),
        ("logsoftmax", "float32", (3, 4100), {"cores": 1}),
        ("logsoftmax", "float16", (40, 300, 16), {"layout": "NZ", "cores": 2}),
        ("softmax", "int8", (300001,), {}),
        ("softmax", "float16", (9001, 20), {"axis": 0, "is_log": True}),
        ("softmax", "float32", (600, 3, 5), {"axis": 1, "cores": 1}),
        ("argmax", "int64", (40001,), {}),
        ("argmax", "float32", (9001, 20), {"dim": 0}),
        ("argmax", "bfloat16", (5000, 3), {"cores": 1}),
    ],
)
def test_lines_longer_than_the_unified_buffer_and_many_short_ones(chip, name, dtype, shape, options):
    run = checked_run(name, OPERATORS[name].generate(shape, dtype), chip=chip, auto_sync=False, **options)
    assert run.instructions < np.prod(shape) / 10


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("shape", [(), (0,), (0, 5), (5, 0), (2, 0, 3)])
def test_scalars_and_empty_tensors(name, shape):
    checked_run(name, OPERATORS[name].generate(shape), cores=3)


@pytest.mark.parametrize("name", OPERATORS)
def test_any_byte_order_or_memory_order_gives_the_same_run(name):
    plain = OPERATORS[name].generate((6, 20))
    wide = np.repeat(plain, 2, axis=1)
    read_only = plain.copy()
    read_only.flags.writeable = False
    expected = checked_run(name, plain)
    for variant in (plain.astype(plain.dtype.newbyteorder()), np.asfortranarray(plain), wide[:, ::2], read_only):
        run = checked_run(name, variant)
        assert (run.cycles, run.outputs["y"].tobytes()) == (expected.cycles, expected.outputs["y"].tobytes())


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", OPERATORS)
def test_a_second_buffer_saves_time_and_values_do_not_affect_it(name, chip):
    operator = OPERATORS[name]
    x = operator.generate((32, 1024))
    single, double = (operator.run(x, chip=chip, cores=1, tile=4096, buffers=buffers) for buffers in (1, 2))
    timing_only = operator.run(x, chip=chip, cores=1, tile=4096, values=False)
    assert double.cycles < single.cycles
    assert (timing_only.cycles, timing_only.outputs) == (double.cycles, {})
