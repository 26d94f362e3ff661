"""The published times of register functions, in cycles, each with the program that reproduces it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from aicore_sim.accuracy.case import Case, Figure
from aicore_sim.accuracy.registers import banks, loops
from aicore_sim.accuracy.registers.softmax import COLUMNS, ROWS, softmax_kernel
from aicore_sim.accuracy.registers.tiles import gelu_kernel
from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import COMPUTE, V
from aicore_sim.launcher import launch
from aicore_sim.record.run import Run

CHIP = "950pr"
_SIMULATOR = "wang-chonghao/VfSimulator@63c3583, regression_suite"
_SAMPLES = "mirror-cann/asc-devkit@82b89a15f, examples/01_simd_cpp_api/05_best_practices"

# id: kernel, cycles, and then loop_kernel's arguments: trip, buffers, trips, unroll, loops
_LOOPS: dict[str, tuple[Any, ...]] = {
    "gelu_poly_i16_u1": ("gelu_poly", 446, loops.gelu_polynomial, 2, 16, 1, 1),
    "gelu_poly_i64_u1": ("gelu_poly", 1502, loops.gelu_polynomial, 2, 64, 1, 1),
    "gelu_poly_i96_u1": ("gelu_poly", 2245, loops.gelu_polynomial, 2, 96, 1, 1),
    "gelu_poly_i96_u2": ("gelu_poly", 2021, loops.gelu_polynomial, 2, 96, 2, 1),
    "gelu_poly_i96_u4": ("gelu_poly", 1712, loops.gelu_polynomial, 2, 96, 4, 1),
    "gelu_poly_i96_u8": ("gelu_poly", 1718, loops.gelu_polynomial, 2, 96, 8, 1),
    "gelu_i16_u1": ("gelu_exp", 187, loops.gelu_exponential, 2, 16, 1, 1),
    "silu_i16_u1": ("silu", 160, loops.silu, 2, 16, 1, 1),
    "silu_i64_u1": ("silu", 386, loops.silu, 2, 64, 1, 1),
    "silu_i96_u1": ("silu", 538, loops.silu, 2, 96, 1, 1),
    "online_update_i64_u1": ("online_update", 443, loops.online_update, 8, 64, 1, 1),
    "probe_src_fanout": ("probe", 285, loops.fan_out, 2, 64, 1, 1),
    "probe_branch_live_range": ("probe", 221, loops.shared_operand, 3, 64, 1, 1),
    "probe_store_capture_reuse": ("probe", 319, loops.add_chain(4), 4, 64, 1, 1),
    "vadds_longchain_i16_1x512": ("long_chain", 21823, loops.add_chain(512), 2, 16, 1, 1),
    "vadds_longchain_i64_8x64": ("long_chain", 37281, loops.add_chain(64), 2, 64, 1, 8),
    "vadds_longchain_i128_128x4": ("long_chain", 36641, loops.add_chain(4), 2, 128, 1, 128),
    "vexp_longchain_i16_1x512": ("long_chain", 95492, loops.exp_chain, 2, 16, 1, 1),
}
_GELU = {1: 854.4, 2: 820.6}
_SOFTMAX = (44113, 31894, 3413, 2197, 3424, 1785)
# For cases 1 to 14: cycles, and then bank_kernel's arguments: function, the second and third addresses, the rest
_BANKS: list[tuple[Any, ...]] = [
    (133.3, banks.add, 0x5000, 0xA100, (2,)),
    (147.1, banks.add, 0x5100, 0xA000, (2,)),
    (147.1, banks.add, 0x5100, 0, (2,)),
    (144.1, banks.add, 0x5100, 0xA100, (2,)),
    (144.1, banks.add, 0x5100, 0x5100, (2,)),
    (142.1, banks.add, 0x5000, 0xA000, (1,)),
    (133.1, banks.add, 0x5000, 0xA000, (2,)),
    (181035.5, banks.add, 0x5000, 0xA000, (1, 1000)),
    (65.1, banks.gather_and_scatter, 0x400, 0x400, ()),
    (75.1, banks.gather_and_scatter, 0x400, 0x400, ()),
    (44.3, banks.strided, 0, 0x4100, ((1, 8), (1, 8))),
    (151.0, banks.strided, 0, 0x4100, ((8, 1), (8, 1))),
    (44.1, banks.strided, 0, 0x4100, ((0, 8), (1, 8))),
    (44.1, banks.strided, 0, 0x4100, ((1, 0), (1, 8))),
]
_QUICK_BELOW = 4000  # cycles


@functools.cache
def cases() -> list[Case]:
    return [*_loop_cases(), *_gelu_cases(), *_softmax_cases(), *_bank_cases()]


def _recorder(kernel: Any, *arguments: Any) -> Callable[[Chip], Run]:
    return lambda chip: launch(kernel, *arguments, chip=chip, cores=1, values=False, checks=False)


def _case(name: str, kernel: str, cycles: float, source: str, record: Callable[[Chip], Run], note: str = "") -> Case:
    group, kind = (
        ("register_simulator", "vendor-simulator") if source == _SIMULATOR else ("register_silicon", "silicon")
    )
    figures = (Figure("vector", cycles, "cycles"),)
    return Case(name, kernel, CHIP, group, kind, source, figures, record, quick=cycles < _QUICK_BELOW, note=note)


def _loop_cases() -> list[Case]:
    return [
        _case(name, kernel, cycles, _SIMULATOR, _recorder(loops.loop_kernel, *arguments))
        for name, (kernel, cycles, *arguments) in _LOOPS.items()
    ]


def _gelu_cases() -> list[Case]:
    source = f"{_SAMPLES}/02_reg_compute/gelu_high_performance"
    note = "the whole kernel's vector time over its 128 calls"
    return [
        _case(f"gelu.{number}", "gelu", cycles, source, _recorder(gelu_kernel, number), note)
        for number, cycles in _GELU.items()
    ]


def _softmax_cases() -> list[Case]:
    source = f"{_SAMPLES}/02_reg_compute/softmax_high_performance"
    x, y = np.zeros((2, ROWS, COLUMNS), np.float32)
    return [
        _case(f"softmax.950.{number}", "softmax", cycles, source, _recorder(softmax_kernel, x, y, number))
        for number, cycles in enumerate(_SOFTMAX)
    ]


def _bank_cases() -> list[Case]:
    return [
        Case(
            f"bank3510.950.{number}",
            "bank3510",
            CHIP,
            "bank3510",
            "silicon",
            f"{_SAMPLES}/04_memory_access/bank_conflict_3510",
            (Figure("cycles", cycles, "cycles", scored=False),),
            _recorder(banks.bank_kernel, *arguments),
            _time_of_last_call,
            note="the published ticks over 10,000, a unit that is inferred",
        )
        for number, (cycles, *arguments) in enumerate(_BANKS, start=1)
    ]


def _time_of_last_call(run: Run) -> dict[str, float]:
    calls = np.array([template.pipe == V and template.kind == COMPUTE for template in run.templates])
    ends = run.events.end[calls[run.events.instruction]]
    return {"cycles": float(ends[-1] - ends[-2])}
