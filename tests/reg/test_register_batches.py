"""Random register functions: the batched executor against the plain one, and the declared accesses against both."""

import random

import numpy as np
import pytest
from register_bench import reg, run_on

from aicore_sim import asc
from aicore_sim.isa.memory import GlobalMemory, Memory
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.reg import issue

WORDS = 2048


def random_statement(rng, dtype):
    """A function of (registers, masks, pointer, index) that makes one register call."""
    d, a, b = (rng.randrange(4) for _ in range(3))
    m, n = rng.choice([0, 0, 0, 1, 2]), rng.randrange(1, 3)
    start, pitch, count = 8 * rng.randrange(100), rng.choice([0, 8, 64, 64, 128]), rng.randrange(400)
    pick = rng.choice

    def indices(v, k, i):
        index = reg.RegTensor(asc.int32)
        reg.and_(index, v[b].reinterpret_cast(asc.int32), k, reg.create_mask(asc.int32))
        return index.reinterpret_cast(asc.uint32)

    def accumulate(op):
        return lambda v, k, p, i: op(v[d], v[d], v[a], k[m])

    def update(v, k, p, i):
        reg.move(k[n], reg.update_mask(dtype, count - 64 * i))

    load = pick([None, None, None, reg.LoadDist.DIST_BRC_B32, reg.LoadDist.DIST_BLK, reg.LoadDist.DIST_UNPACK_B16])
    store = pick([None, None, None, reg.StoreDist.DIST_FIRST_ELEMENT_B32, reg.StoreDist.DIST_PACK_B32])
    load, store = (load, store) if dtype is asc.int32 else (None, None)
    binary, kind, mode = (
        pick([reg.add, reg.sub, reg.max, reg.min]),
        pick(list(reg.ReduceType)),
        pick(list(reg.MaskMergeMode)),
    )
    return pick(
        [
            *[lambda v, k, p, i: reg.load_align(v[d], p + start + i * pitch, dist=load)] * 5,
            *[lambda v, k, p, i: reg.store_align(p + start + i * pitch, v[a], k[m], dist=store)] * 4,
            lambda v, k, p, i: binary(v[d], v[a], v[b], k[m], mode),
            *[accumulate(pick([reg.add, reg.max, reg.min]))] * 3,
            lambda v, k, p, i: reg.adds(v[d], v[a], i + 1, k[m]),
            lambda v, k, p, i: reg.select(v[d], v[a], v[b], k[m]),
            lambda v, k, p, i: reg.compare(k[n], v[a], v[b], k[m], asc.CMPMODE.GT),
            lambda v, k, p, i: reg.xor(k[n], k[1], k[2], k[0]),
            update,
            lambda v, k, p, i: reg.reduce(v[d], v[a], k[m], kind),
            lambda v, k, p, i: reg.reduce_data_block(v[d], v[a], k[m], kind),
            lambda v, k, p, i: reg.duplicate(v[d], v[a], k[m]),
            lambda v, k, p, i: reg.interleave(v[d], v[(d + 1) % 4], v[a], v[b]),
            lambda v, k, p, i: reg.squeeze(v[d], v[a], k[m]),
            lambda v, k, p, i: reg.load(v[d], p + count + i * 3),
            lambda v, k, p, i: reg.store(p + count + i * 5, v[a], 7),
            lambda v, k, p, i: reg.load_align(v[d], p + start + i * 8, k[m], block_stride=n + 1),
            lambda v, k, p, i: reg.store_align(p + start + i * 8, v[a], k[m], block_stride=n + 1),
            lambda v, k, p, i: reg.gather(v[d], p + start, indices(v, v[4], i), k[m]),
            lambda v, k, p, i: reg.scatter(p + start, v[a], indices(v, v[4], i), k[m]),
        ]
    )


def random_function(seed, dtype, loop):
    rng = random.Random(seed)

    def block(depth):
        return [
            (rng.randrange(1, 6 - depth), block(depth + 1))
            if depth < 2 and rng.random() < 0.4 - 0.25 * depth
            else random_statement(rng, dtype)
            for _ in range(rng.randrange(2, 7))
        ]

    program = block(0)

    def run(items, state, index):
        for item in items:
            if callable(item):
                item(*state, index)
            else:
                for inner in loop(item[0]):
                    run(item[1], state, index + inner)

    @reg.vf
    def function(p):
        registers = [*(reg.RegTensor(dtype) for _ in range(4)), reg.RegTensor(asc.int32)]
        for number in range(4):
            reg.load_align(registers[number], p + 64 * number)
        reg.duplicate(registers[4], 63)
        masks = [reg.create_mask(dtype), reg.update_mask(dtype, 21), reg.create_mask(dtype, reg.MaskPattern.M3)]
        run(program, (registers, masks, p), 0)
        reg.store_align(p + WORDS - 64, registers[seed % 4], masks[seed % 3])

    return function


def random_words(seed, dtype):
    values = np.random.default_rng(seed).integers(-40, 40, WORDS)
    return (values / 8 if dtype is asc.float32 else values).astype(dtype.dtype) * dtype.dtype.type(-1)  # -0.0 too


@pytest.mark.parametrize("seed", range(120))
def test_batches_leave_the_same_bytes_as_one_instruction_at_a_time(seed, monkeypatch):
    dtype = (asc.int32, asc.float32)[seed % 2]
    fast, plain = random_words(seed, dtype), random_words(seed, dtype)
    run_on(random_function(seed, dtype, reg.loop), fast, checks=False)
    effect = issue.FunctionEffect
    monkeypatch.setattr(issue, "FunctionEffect", lambda routine, plan, *rest: effect(routine, None, *rest))
    run_on(random_function(seed, dtype, range), plain, checks=False)
    assert fast.tobytes() == plain.tobytes()


@pytest.mark.parametrize("seed", range(200, 280))
def test_bytes_outside_the_declared_accesses_neither_matter_nor_change(seed, monkeypatch):
    issued, emit = [], Core.emit
    monkeypatch.setattr(Core, "emit", lambda core, *row: (issued.append((*row, row[0].effect)), emit(core, *row))[1])
    words = random_words(seed, asc.int32)
    before = words.view(np.uint8).copy()
    run_on(random_function(seed, asc.int32, reg.loop), words, checks=False)
    ((function, _, scalars, effect),) = (row for row in issued if row[0].op == "vf")
    read, written = np.zeros((2, len(before)), bool)
    for access in function.accesses:
        (written if access.write else read)[access.byte_addresses()] = True
    after = words.view(np.uint8)
    assert np.array_equal(after[~written], before[~written])

    scrambled = np.where(read, before, ~before)
    effect(Memory(scrambled, GlobalMemory()), 0, scalars)
    assert np.array_equal(scrambled[written], after[written])
