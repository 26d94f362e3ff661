"""Lines that are streamed or shared among cores, bfloat16, and torch tensors."""

import numpy as np
import pytest
from program_helpers import CHIPS, checked_run

from aicore_sim import analysis, launcher, programs
from aicore_sim.isa.work import Transfer
from aicore_sim.programs.registry import OPERATORS

VOCABULARY = 151_936
ALONG_A_LINE = ["softmax", "logsoftmax", "argmax"]


def timed(name, x, **options):
    return OPERATORS[name].run(x, values=False, checks=False, **options)


def bytes_read(run):
    loads = [
        t.work.bursts * t.work.burst_bytes * (not t.work.store) if isinstance(t.work, Transfer) else 0
        for t in run.templates
    ]
    of_x = run.events.address >> 40 == run.gm_names.index("x")
    return np.array(loads)[run.events.instruction[of_x]].sum()


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("name", "dtype", "shape", "options"),
    [
        ("softmax", "bfloat16", (2, 60001), {"beta": 0.5}),
        ("softmax", "float32", (1, 70000), {"is_log": True, "cores": 7, "tile": 700}),
        ("softmax", "float16", (30000, 3), {"axis": 0}),
        ("logsoftmax", "bfloat16", (3, 50003), {"cores": 20}),
        ("argmax", "float16", (3, 120_011), {"cores": 20}),
        ("argmax", "bfloat16", (1, 90_000), {"tile": 1000}),
        ("argmax", "float32", (37, 777), {}),
        ("argmax", "int32", (1, 30001), {}),
        ("argmax", "float32", (20001, 3), {"dim": 0}),
    ],
)
def test_a_shared_line_matches_the_reference(chip, name, dtype, shape, options):
    checked_run(name, OPERATORS[name].generate(shape, dtype), chip=chip, auto_sync=False, **options)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_ties_zeros_and_nan_keep_their_rule_across_cores(chip, dtype):
    x = np.full((5, 100_000), -1, dtype)
    x[0, [70_001, 30_000, 99_999]] = 3
    x[1, [20_000, 20_001, 80_000]] = -0.0, 0.0, 0.0
    x[2, [10, 60_000, 90_000]] = np.inf, np.nan, np.nan
    x[3] = -np.inf
    x[4, [5, 50_005]] = 0, np.finfo(dtype).smallest_subnormal
    run = programs.argmax(x, -1, chip=chip, cores=20)
    assert run.outputs["y"].tolist() == [30_000, 20_000, 60_000, 0, 50_005]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.filterwarnings("ignore::aicore_sim.KernelWarning")
def test_masked_stretches_give_zero_and_a_nan_spoils_only_its_line(chip):
    x = OPERATORS["softmax"].generate((3, 60_000))
    x[0, :50_000], x[1, 777], x[2] = -np.inf, np.nan, -np.inf
    for name in ("softmax", "logsoftmax"):
        comparison = OPERATORS[name].check(x, OPERATORS[name].run(x, chip=chip, cores=12).outputs)
        assert comparison.ok, comparison.message


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("lines", [1, 8])
@pytest.mark.parametrize("name", ALONG_A_LINE)
def test_sharing_a_vocabulary_pays_and_reads_it_at_most_twice(name, lines, chip):
    x = np.zeros((lines, VOCABULARY), np.float16)
    shared, alone = timed(name, x, chip=chip), timed(name, x, chip=chip, cores=lines)
    # One core searches a line of halves in 5 to 9 us, and only to read it and meet takes about half of that.
    gain = 2 if name != "argmax" or (lines, chip) == (1, "910b1") else 1
    assert gain * shared.task_us <= alone.task_us
    assert max(bytes_read(shared), bytes_read(alone)) <= 2 * x.nbytes


@pytest.mark.parametrize(
    ("chip", "dtype", "lines"),
    [("910b1", "bfloat16", 8), ("910b1", "float32", 6), ("910b1", "float16", 2), ("950pr", "bfloat16", 2)],
)
def test_sharing_doubles_argmax_where_one_core_is_slow(chip, dtype, lines):
    x = OPERATORS["argmax"].generate((lines, VOCABULARY), dtype)
    assert 2 * timed("argmax", x, chip=chip).task_us <= timed("argmax", x, chip=chip, cores=lines).task_us


@pytest.mark.parametrize("lines", range(1, 9))
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_argmax_shares_a_line_only_where_that_is_no_slower(dtype, lines):
    x = OPERATORS["argmax"].generate((lines, VOCABULARY), dtype)
    assert timed("argmax", x, chip="950pr").task_us <= timed("argmax", x, chip="950pr", cores=lines).task_us


@pytest.mark.parametrize("buffers", [2, 3])
@pytest.mark.parametrize("name", ["softmax", "logsoftmax"])
def test_rows_that_fit_only_in_place_are_read_once(name, buffers):
    x = OPERATORS[name].generate((9, 12288 * 3 // (buffers + 1)))
    run = checked_run(name, x, cores=2, buffers=buffers, auto_sync=False)
    assert bytes_read(run) == x.nbytes


@pytest.mark.parametrize("name", OPERATORS)
def test_no_operator_loses_much_to_its_bank_conflicts(name):
    run = timed(name, np.zeros((256, 4096), np.float16))
    assert analysis.what_if(run, without=["bank-conflict"]).cycles >= 0.95 * run.cycles


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", OPERATORS)
def test_bfloat16(name, chip):
    checked_run(name, OPERATORS[name].generate((5, 700), "bfloat16"), chip=chip)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    for operator in OPERATORS.values():
        x = operator.generate((5, 700), "bfloat16")
        tensor = torch.from_numpy(x.astype(np.float32)).bfloat16().requires_grad_()
        assert operator.check(x, operator.run(tensor).outputs).ok


def test_an_operator_in_a_script_runs_on_the_commands_chip():
    with launcher.observed(None, chip="950pr"):
        assert programs.atanh(np.zeros(8, np.float32)).chip.name == "950pr"
