"""Finish the compiler's assembly: take the hooks out of host code, and say what each block of device code costs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Set

from aicore_sim.frontends.ascendc import gimple
from aicore_sim.frontends.ascendc.scalar_work import DependentRead, ScalarCode, Work

_FUNCTION = re.compile(r"^\t\.type\t([\w$.]+), .function\n.*?^\t\.size\t\1,", re.M | re.S)
_SYMBOL = re.compile(r"[A-Za-z_][\w.]*")
_HOOK = re.compile(rf"^\t\w+\t(?:{gimple.BLOCK_HOOK}|__tsan_(?:read|write|vptr)\w+)\b.*\n", re.M)
# -dp numbers each instruction as it was made, which is the order of the dump.
_BLOCK_HOOK = re.compile(rf"^\t\w+\t{gimple.BLOCK_HOOK}\b\D*(\d+).*\n", re.M)


def finished(assembly: str, dump: str, numbers: Iterator[int]) -> str:
    """``numbers`` gives each block and each piece of work its own, among all units of the program."""
    bodies = {found[1]: found[0] for found in _FUNCTION.finditer(assembly)}
    functions = [function for function in gimple.functions(dump) if function.symbol in bodies]
    entries = {function.symbol for function in functions if function.is_entry}
    on_device = _reached(entries, bodies, set())
    on_host = _reached({"main"} & bodies.keys(), bodies, on_device)

    blocks: dict[str, list[int]] = {}
    statements: list[gimple.Statement] = []
    for function in functions:
        if function.symbol not in on_host and function.blocks:
            blocks[function.symbol] = list(itertools.islice(numbers, function.blocks))
            statements += function.statements(blocks[function.symbol][0])
    table = _Table(ScalarCode(statements), numbers)

    def finish(found: re.Match[str]) -> str:
        return _HOOK.sub("", found[0]) if found[1] in on_host else table.add_to(found[0], blocks.get(found[1], []))

    return _FUNCTION.sub(finish, assembly)


def _reached(starts: Set[str], bodies: Mapping[str, str], barred: Set[str]) -> set[str]:
    reached, waiting = set(starts), list(starts)
    while waiting:
        named = (set(_SYMBOL.findall(bodies[waiting.pop()])) & bodies.keys()) - reached - barred
        reached |= named
        waiting += named
    return reached


class _Table:
    """Writes the words that runtime/scalar_work.cpp reads."""

    def __init__(self, code: ScalarCode, numbers: Iterator[int]) -> None:
        self._work, self._reads, self._numbers = code.work(), code.dependent_reads(), numbers
        items: Iterable[Work | DependentRead] = itertools.chain(*self._work.values(), *self._reads.values())
        self._needed = {*self._work, *self._reads}.union(*(item.inputs for item in items))

    def add_to(self, body: str, blocks: list[int]) -> str:
        hooks = sorted(_BLOCK_HOOK.finditer(body), key=lambda hook: int(hook[1]))
        edits: list[tuple[int, int, str]] = []
        for hook, block in zip(hooks, blocks, strict=False):
            if block not in self._needed:
                edits.append((*hook.span(), ""))
                continue
            work, reads = self._work.get(block, []), self._reads.get(block, [])
            words: list[object] = [f".Laicore{block}", block, len(work), len(reads)]
            for line, steps, inputs in work:
                number = next(self._numbers)
                start = re.compile(rf"^\t\.loc \d+ {line} .*\n", re.M).search(body, body.rfind("\t.loc", 0, hook.end()))
                at = start.end() if start else hook.start()
                edits.append((at, at, f".Laicore{number}:\n"))
                words += [f".Laicore{number}+1", number, steps, len(inputs), *sorted(inputs)]
            for ordinal, inputs in reads:
                words += [ordinal, len(inputs), *sorted(inputs)]
            # The ? keeps an entry with its function, when the linker drops a second copy of that.
            entry = (
                f'\t.pushsection aicore_blocks,"a?"\n\t.p2align 3\n\t.quad {",".join(map(str, words))}\n\t.popsection\n'
            )
            edits.append((*hook.span(), f"{hook[0]}.Laicore{block}:\n{entry}"))
        edits.sort(key=lambda edit: edit[:2])
        ends = [0, *(stop for _, stop, _ in edits)]
        return (
            "".join(body[end:start] + text for end, (start, _, text) in zip(ends, edits, strict=False))
            + body[ends[-1] :]
        )
