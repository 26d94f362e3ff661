"""The out-of-order scheduler, against timelines derived by hand and against the rules that it must keep."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aicore_sim.chips import load_chip
from aicore_sim.machine.vector3510.allocation import most_live, with_spills
from aicore_sim.machine.vector3510.banks import bank_numbers, bank_use
from aicore_sim.machine.vector3510.losses import explain
from aicore_sim.machine.vector3510.nodes import STORE_TO_LOAD, Node
from aicore_sim.machine.vector3510.scheduler import schedule
from aicore_sim.machine.vector3510.unit import BARRIER, CROSS_LANE, LOAD, STORE, vector_unit
from aicore_sim.record.cost import LOSS_CAUSES

CHIP = load_chip("950pr")
UNIT = vector_unit(CHIP)


def op(name, *sources, **fields):
    return Node(UNIT.operations[name], sources, True, **fields)


def load(address, stride=None):
    return Node(UNIT.operations["load"], (), True, bank_use(UNIT, address, 256, stride))


def store(address, *sources, stride=None):
    return Node(UNIT.operations["store"], sources, False, bank_use(UNIT, address, 256, stride))


def barrier():
    return Node(UNIT.operations["barrier"], (), False, fence=STORE_TO_LOAD)


def starts(nodes, ideal=(), **changes):
    unit = vector_unit(CHIP.replace({f"vf.{name}": value for name, value in changes.items()}))
    return schedule(nodes, unit, ideal).start


def test_a_chain_issues_at_the_published_dependent_distances():
    # load 6, add 3, multiply to exp 5, exp 13, divide to store 15
    chain = [load(0), op("add", 0), op("mul", 1), op("exp", 2), op("div", 3), store(0, 4)]
    assert starts(chain) == [0, 6, 9, 14, 27, 42]
    assert schedule(chain, UNIT).cycles == 42 + 9


def test_independent_work_overtakes_a_waiting_instruction():
    assert starts([op("exp"), op("add", 0), op("add")]) == [0, 13, 0]


def test_two_ports_issue_each_cycle_but_only_one_reduces():
    assert starts([op("add")] * 5) == [0, 0, 1, 1, 2]
    assert starts([op("reduce_max")] * 3) == [0, 1, 2]


def test_exp_holds_its_unit_but_not_its_port():
    assert starts([op("exp")] * 3 + [op("add")] * 2) == [0, 0, 4, 1, 1]
    assert starts([op("exp")] * 3, ideal=["ports"]) == [0, 0, 1]


def test_a_port_writes_one_register_a_cycle():
    # An addition issued in cycle 1 would finish with the multiplication, in cycle 8.
    assert starts([op("mul"), op("add")], compute_ports=1) == [0, 2]


def test_dispatch_is_five_wide():
    assert starts([op("add"), op("add"), load(0), load(256), barrier(), barrier()], ideal=["memory-barrier"])[4:] == [
        0,
        1,
    ]


def test_a_full_queue_hides_later_work():
    nodes = [op("exp"), op("add", 0), op("add", 0), op("add")]
    assert starts(nodes)[3] == 0  # beside the exp, on the other port
    assert starts(nodes, compute_queue=2)[3] == 14  # dispatched when the additions leave, in cycle 13


def test_renaming_waits_for_a_physical_register():
    loads = [load(256 * number) for number in range(10)]
    # Nothing reads the first load, so its register comes free when it completes.
    assert starts(loads, registers=8, physical_registers=9)[9] == 9 + 1
    assert starts(loads, ideal=["registers"], registers=8, physical_registers=9)[9] == 4


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([load(0), load(256)], [0, 0]),
        ([load(0), load(512)], [0, 1]),  # the same banks
        ([load(0), load(256 + 32)], [0, 1]),  # one bank in common
        ([load(0), store(256)], [0, 0]),
        ([load(0), store(512)], [0, 1]),
        ([load(0), load(256), store(0)], [0, 0, 1]),
        ([store(0), store(256)], [0, 1]),
        ([load(0, 1), load(256, 1)], [0, 1]),  # the strided form is single issue
        ([store(0, stride=8), load(32)], [0, 8]),
    ],
)
def test_accesses_share_a_cycle_only_in_different_banks(nodes, expected):
    assert starts(nodes) == expected


@pytest.mark.parametrize(("stride", "passes"), [(0, 1), (1, 1), (2, 2), (4, 4), (8, 8), (144, 8), (145, 1)])
def test_a_stride_takes_a_pass_per_block_in_one_group(stride, passes):
    assert bank_use(UNIT, 0, 256, stride).passes == passes


def test_bank_numbers_follow_the_vendors_decoding():
    assert bank_numbers(bank_use(UNIT, 0x4100, 32)) == [8]  # bank 1 of group 0


def test_a_barrier_holds_only_the_accesses_that_it_names():
    nodes = [op("exp"), store(0, 0), barrier(), load(0), store(256)]
    assert starts(nodes, memory_barrier=5)[3:] == [14 + 9 + 5, 0]
    assert starts(nodes, ideal=["memory-barrier"])[3] == 0


def test_loops_are_entered_no_faster_than_their_set_up():
    nodes = [op("add", enters_loop=True)] * 3
    assert starts(nodes, loop_setup=7) == [0, 7, 14]
    assert starts(nodes, ideal=["loop-overhead"]) == [0, 0, 1]


@pytest.mark.parametrize(("name", "value"), [("vf.physical_registers", 32), ("vf_interval.gather", 1e9)])
def test_a_chip_that_could_not_be_scheduled_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        vector_unit(CHIP.replace({name: value}))


@st.composite
def functions(draw):
    nodes = []
    for _ in range(draw(st.integers(1, 90))):
        values = [number for number, node in enumerate(nodes) if node.register]
        sources = tuple(draw(st.sets(st.sampled_from(values), max_size=3))) if values else ()
        address, stride = 32 * draw(st.integers(0, 15)), draw(st.sampled_from([None, None, 1, 2, 8]))
        kind = draw(st.sampled_from(["load", "load", "store", "barrier", "add", "mul", "exp", "reduce_sum", "cast"]))
        made = {
            "load": load(address, stride),
            "store": store(address, *sources[:1], stride=stride),
            "barrier": barrier(),
        }
        nodes.append(made.get(kind) or op(kind, *sources))
    return nodes


SMALL = vector_unit(CHIP.replace({"vf.registers": 8, "vf.physical_registers": 10, "vf.compute_queue": 4}))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(functions())
def test_no_schedule_breaks_a_rule(source):
    nodes = with_spills(source, SMALL)
    assert most_live(nodes) <= SMALL.registers
    timeline = schedule(nodes, SMALL)
    claims = Counter()
    last_store = fenced_store = 0
    for node, start, end, port in zip(nodes, timeline.start, timeline.end, timeline.port, strict=True):
        unit = node.operation.unit
        assert all(start >= timeline.end[source] - 4 for source in node.sources)
        if unit < LOAD:
            assert port == 0 or unit != CROSS_LANE
            claims.update([("issue", port, start), ("write", port, end)])
            claims.update(("unit", unit, port, start + cycle) for cycle in range(node.operation.interval * (unit == 1)))
        elif unit == BARRIER:
            fenced_store = last_store
        else:
            claims.update([("buffer", port, start), *(("bank", bank, start) for bank in bank_numbers(node.memory))])
            assert unit == STORE or start >= fenced_store
            last_store = max(last_store, end * (unit == STORE))
    assert max(claims.values(), default=1) == 1

    # A value holds a register at least from its issue until its last reader's.
    last_read = {source: 0 for node in nodes for source in node.sources}
    for number, node in enumerate(nodes):
        for source in node.sources:
            last_read[source] = max(last_read[source], timeline.start[number])
    for cycle in timeline.start:
        assert sum(timeline.start[value] <= cycle < until for value, until in last_read.items()) <= 10


@settings(max_examples=40, derandomize=True, deadline=None)
@given(functions())
def test_spilling_keeps_every_operand(nodes):
    marked = [node._replace(site=number) for number, node in enumerate(nodes)]
    emitted = with_spills(marked, SMALL)
    assert [node.site for node in emitted if not node.spill and not node.fence] == [
        node.site for node in marked if not node.fence
    ]
    for node in emitted:
        if not node.spill and not node.fence:
            for held, wanted in zip(node.sources, nodes[node.site].sources, strict=True):
                assert emitted[held].site == wanted or (emitted[held].spill and emitted[held].operation.unit == LOAD)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(functions())
def test_losses_are_part_of_the_time_and_the_first_is_what_removing_it_gains(nodes):
    emitted = with_spills(nodes, SMALL)
    timeline = schedule(emitted, SMALL)
    losses = explain(nodes, emitted, timeline, SMALL, frozenset())
    assert all(loss.cycles > 0 and loss.cause in LOSS_CAUSES for loss in losses)
    assert sum(loss.cycles for loss in losses) <= timeline.cycles
    banks = [loss for loss in losses if loss.cause == "bank-conflict"]
    gain = timeline.cycles - schedule(emitted, SMALL, ["bank-conflict"]).cycles
    assert sum(loss.cycles for loss in banks) == max(gain, 0)
    assert all(sum(cycles for _, _, cycles in loss.banks) == loss.cycles for loss in banks)
