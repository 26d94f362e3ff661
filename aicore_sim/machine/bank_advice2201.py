"""Say what collides in the banks of arch 2201, and find a change of layout that helps. Each is tried on the model."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from aicore_sim.isa.work import BLOCK, Stream
from aicore_sim.machine.banks2201 import Banks, walk


def advise(streams: tuple[Stream, ...], repeats: int, rate: float, banks: Banks, lost: int) -> str:
    cause = _cause(streams, repeats, rate, banks)
    best, least = "", lost
    for change, changed in _changes(streams, banks):
        left = walk(changed, repeats, rate, banks).lost
        if left < least:
            best, least = change, left
        if not left:
            return f"{cause}; {change} to avoid it"
    return f"{cause}; {best} to save {lost - least} of the {lost} cycles" if best else cause


def _cause(streams: tuple[Stream, ...], repeats: int, rate: float, banks: Banks) -> str:
    for stream in streams:
        if walk((stream,), repeats, rate, banks).lost:
            stride = stream.block_stride // BLOCK
            return f"block stride {stride} puts several blocks of {_name(stream)} in one bank group"
    reads = tuple(stream for stream in streams if not stream.write)
    sources = " and ".join(map(_name, reads))
    if walk(reads, repeats, rate, banks).lost:
        return f"{sources} are read from the same bank groups"
    written = " and ".join(_name(stream) for stream in streams if stream.write)
    return f"{written} is written to banks that {sources} must be read from"


def _changes(streams: tuple[Stream, ...], banks: Banks) -> Iterator[tuple[str, tuple[Stream, ...]]]:
    """Candidates, the least intrusive first. Operands that name one tensor move together."""

    def moved(stream: Stream, by: int) -> tuple[Stream, ...]:
        return tuple(
            msgspec.structs.replace(other, address=other.address + by) if other.address == stream.address else other
            for other in streams
        )

    even = [stream for stream in streams if stream.block_stride and stream.block_stride // BLOCK % 2 == 0]
    if even:
        change = " and ".join(f"give {stream.role} block stride {stream.block_stride // BLOCK + 1}" for stream in even)
        wider = {stream: msgspec.structs.replace(stream, block_stride=stream.block_stride + BLOCK) for stream in even}
        yield change, tuple(wider.get(stream, stream) for stream in streams)
    reads = [stream for stream in streams if not stream.write]
    for stream in reversed(streams):
        # Half a row from the first source for another source; in step with it for the result.
        phase = reads[0].address + (0 if stream.write else banks.row_bytes // 2) if reads else stream.address
        by = (phase - stream.address) % banks.row_bytes
        if by and stream.address != reads[0].address:
            yield f"move {stream.role} up by {by} bytes", moved(stream, by)
    read_layers = {stream.address // banks.layer_bytes for stream in reads}
    free_layers = [layer for layer in range(banks.per_group) if layer not in read_layers]
    for stream in streams:
        if stream.write and free_layers:
            start = free_layers[0] * banks.layer_bytes
            change = (
                f"place {stream.role} in {start:#x}..{start + banks.layer_bytes - 1:#x}, which has banks of its own"
            )
            yield change, moved(stream, start - stream.address)


def _name(stream: Stream) -> str:
    return f"{stream.role} ({stream.address:#x})"
