"""Only a loop that waits on what it reads is polling. Any other loop that reads another core's data races."""

import pytest
from check_kit import barrier, gm, launch, marks, only, sync, ub, zeros

from aicore_sim import asc
from aicore_sim.checks.waiting_loops import waits
from aicore_sim.testing import assert_clean

WAITS = [
    "while (up != all) {\n DataCopy<float>(seen, flags, 8); //@\n Sum(total, seen, shape);\n up = total(0); }",
    "#define SPIN(f) \\\n while (f.GetValue(0) == 0) {}\n SPIN(flag); //@",
    "while (flag.GetValue(0) == 0); //@",
    "do { Clean(flag);\n v = flag.GetValue(0); //@\n } while (v != 1);",
    "for (;;) {\n if (*p == 1) break; //@\n }",
    "for (int i = 0; i < n; ++i)\n while (flag.GetValue(i * 8) < turn) {} //@",
    "while (done < n) {\n if (flag.GetValue(done)) { //@\n done++; } }",
    "while (!ready) {\n v = flag(0); //@\n if (v == 0) { Rest(); } else { ready = true; } }",
    "while (true) {\n DataCopy(seen, //@\n flags, {1, 2, 0, 0});\n Sum<float>(total, seen);\n"
    " float sum = total.GetValue(0);\n if (sum > goal) { return; } }",
    "while (true) { int up = 0;\n for (int c = 0; c < n; c++)\n up += flag.GetValue(c); //@\n if (up == n) break; }",
    "return flag.GetValue(0); //@\n }\n void Wait() { int v = 0; while (v == 0) { v = Run(); }",
]
OTHERS = [
    "#define LOOK(f) do { v = f.GetValue(0); } while (0)\n LOOK(data); //@",
    "for (int i = 0; i < n; i++) sum += data.GetValue(0); //@",
    "while (k < n) {\n sum += data.GetValue(k); //@\n k++; }",
    "while (true) {\n DataCopy(tile, data, 8); //@\n Add(sum, sum, tile, 8);\n if (++turn == 4) break; }",
    "while (data.GetValue(k) != 0) ++k; //@",
    "for (int i = 0; i < n; i++) {\n if (data.GetValue(i) == key) break; //@\n }",
    "while (left > 0) { left -= 8; } // while (\n v = data.GetValue(0); //@",
    "do {\n v = data.GetValue(0); //@\n } while (0);",
]


@pytest.mark.parametrize("body", WAITS + OTHERS)
def test_loops_in_cpp(body):
    source = f"#include <a.h>\n__aicore__ inline int Run(int n)\n{{\n{body}\n}}\n"
    assert bool(waits(source, source[: source.index("//@")].count("\n") + 1)) == (body in WAITS)


def add_up(data):
    index = total = 0
    while index < 8:
        total += data.get_value(index)  # read
        index += 1


def load_in_turns(data):
    turn = 0
    while True:
        asc.data_copy(ub(256, 8, asc.int32), data, 8)  # read
        barrier("ALL")
        turn += 1
        if turn == 2:
            break


def read_a_constant_often(data):
    for _ in range(600):
        data.get_value(0)  # read


@asc.jit
def share(data, writer, read, meet):
    if asc.get_block_idx() == writer:
        asc.duplicate(ub(0, 8, asc.int32), 1, 8)
        sync("V_MTE3")
        asc.data_copy(gm(data), ub(0, 8, asc.int32), 8)  # write
    meet and asc.sync_all()
    if asc.get_block_idx() != writer:
        read(gm(data))


@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize("read", [add_up, load_in_turns, read_a_constant_often])
def test_an_ordinary_loop_does_not_excuse_a_race(read, writer):
    assert sorted(marks(only(launch(share, zeros(8, "int32"), writer, read, False, cores=2), "race"))) == [
        "read",
        "write",
    ]
    assert_clean(launch(share, zeros(8, "int32"), writer, read, True, cores=2))


@asc.jit
def reload(x, fixed):
    for _ in range(2):
        fixed and sync("V_MTE2")
        asc.data_copy(ub(0), gm(x), 64)  # load
        sync("MTE2_V")
        asc.abs(ub(256), ub(0), 64)


def test_the_fix_for_a_race_across_the_end_of_a_loop_names_its_place():
    finding = only(launch(reload, zeros(64), False), "race")
    assert marks(finding)[1] == "load"
    assert finding.fix.endswith(f"V_MTE2 just before test_waiting_loops.py:{finding.locations[1][1]}")
    assert_clean(launch(reload, zeros(64), True))
