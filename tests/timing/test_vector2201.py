"""The 2201 vector pipe, against published figures and cycle counts derived by hand."""

import re

import pytest

from aicore_sim.chips import load_chip
from aicore_sim.isa.elementwise import OPCODES
from aicore_sim.isa.instruction import COMPUTE, Instruction, V
from aicore_sim.isa.work import Stream, VectorWork
from aicore_sim.machine import vector2201
from aicore_sim.record.cost import BANK_CONFLICT

CHIP = load_chip("910b1")
APART = 0x10100  # in other banks than address 0, and half a row out of step with it
FAR = 0x20000


def cost(op, dst, *sources, repeats=64, dtype="float32", chip=CHIP, ideal=(), auto_sync=True):
    """An operand is an address, or an address with its block and repeat strides in blocks."""
    streams = []
    for role, operand in zip(("dst", "src0", "src1", "src2"), (dst, *sources), strict=False):
        address, block, repeat = operand if isinstance(operand, tuple) else (operand, 1, 8)
        streams.append(Stream(role, role == "dst", address, 32 * block, 32 * repeat))
    lanes = 64 if dtype == "float32" else 128
    work = VectorWork(op, dtype, dtype, repeats, lanes, lanes * repeats, tuple(streams), "normal", True, auto_sync)
    return vector2201.cost(Instruction(op, V, COMPUTE, work), chip, ideal)


def per_repeat(op, *operands, **options):
    return (
        cost(op, *operands, repeats=48, **options).latency - cost(op, *operands, repeats=16, **options).latency
    ) / 32


@pytest.mark.parametrize(
    ("dst", "src0", "src1", "ticks"),
    [
        (0x20000, 0, 0x10100, 2390),
        (0x10000, 0, 0x4000, 4167),
        (0x14100, 0, 0x10000, 4167),
        (0x4000, 0, 0x10100, 2389),
        (0x4020, 0, 0x10100, 3751),
        (0x10100, 0, 0x10100, 2390),
        (0x10100, (0, 0, 1), 0x10100, 3584),
        (0x10100, (0, 0, 8), 0x10100, 2389),
    ],
)
def test_bank_layouts_take_what_the_vendor_measured(dst, src0, src1, ticks):
    assert cost("add", dst, src0, src1).latency == round(ticks * 36 / 1000)


@pytest.mark.parametrize(("stride", "cycles"), [(0, 1), (1, 1), (2, 1), (3, 1), (4, 2), (8, 4), (16, 8)])
def test_a_repeat_takes_a_cycle_for_each_of_its_blocks_in_one_group(stride, cycles):
    assert per_repeat("abs", FAR, (0, stride, 1)) == cycles
    assert per_repeat("abs", (FAR, stride or 1, 1), 0) == cycles


@pytest.mark.parametrize(
    ("op", "dtype", "cycles"),
    [
        ("exp", "float32", 2),
        ("exp", "float16", 4),
        ("rsqrt", "float16", 1),
        ("whole_reduce_max", "float32", 7),
        ("block_reduce_sum", "float32", 1),
        ("block_reduce_sum", "float16", 7),
    ],
)
def test_documented_rates(op, dtype, cycles):
    assert per_repeat(op, FAR, 0, dtype=dtype) == cycles


def test_a_slow_unit_meets_a_collision_in_every_beat():
    # The vendor documents 2 cycles for both; msKPP, whose operands collide, measures 4 and 6.
    assert per_repeat("div", FAR, 0, APART) == 2
    assert per_repeat("div", FAR, 0, 0x4000) == 4
    assert per_repeat("mul_add_dst", FAR, 0, 0x4000, 0x8000) == 6


def test_one_tensor_named_twice_is_read_once():
    assert per_repeat("mul", FAR, 0, 0) == 1


def test_instructions_overlap_only_without_the_compilers_synchronisation():
    assert cost("add", FAR, 0, APART, repeats=8).occupancy == 22 + 8
    assert cost("add", FAR, 0, APART, repeats=8, auto_sync=False).occupancy == 8
    assert cost("add", FAR, 0, APART, repeats=1, auto_sync=False).occupancy == 3


def test_a_conflict_is_a_loss_that_ideal_banks_remove():
    (loss,) = cost("add", FAR, 0, 0x4000).losses
    assert (loss.cause, loss.cycles) == (BANK_CONFLICT, 64)
    # Even repeats collide in groups 0 to 7 and odd ones in 8 to 15, always in the first bank.
    assert loss.banks == tuple((group, 0, 32) for group in range(16))
    ideal = cost("add", FAR, 0, 0x4000, ideal=(BANK_CONFLICT,))
    assert (ideal.latency, ideal.losses) == (22 + 64, ())


def test_following_the_advice_removes_the_conflict():
    advice = cost("add", FAR, 0, 0x4040).losses[0].advice
    shift = int(re.search(r"move src1 up by (\d+) bytes to avoid it", advice)[1])
    assert not cost("add", FAR, 0, 0x4040 + shift).losses
    assert "give dst block stride 145" in cost("copy", (0x12000, 144, 1), 0).losses[0].advice
    shift = int(re.search(r"move dst up by (\d+) bytes", cost("add", 0x4020, 0, APART).losses[0].advice)[1])
    assert not cost("add", 0x4020 + shift, 0, APART).losses


def test_a_walk_longer_than_the_buffer_is_scaled():
    assert cost("add", (FAR, 1, 0), (0, 1, 0), (0x4000, 1, 0), repeats=100_000).latency == 22 + 200_000


def test_every_operation_has_a_cost_and_those_without_data_say_so():
    costs = {name: cost(name, FAR, 0) for name in OPCODES}
    assert all(found.latency > 64 for found in costs.values())
    assert not costs["exp"].assumed
    assert costs["shift_left"].assumed
    assert cost("exp", FAR, 0, chip=CHIP.replace({"vector.fixed.exp": 5})).assumed
