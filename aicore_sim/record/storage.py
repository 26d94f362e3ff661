"""The saved-run file: a ZIP archive of plain data, never of code. docs/formats.md describes it."""

from __future__ import annotations

import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from aicore_sim.chips import Chip, restore_chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Access, Instruction
from aicore_sim.isa.reg.function import FunctionBody, FunctionWork
from aicore_sim.isa.work import Work
from aicore_sim.record.caches import Caches
from aicore_sim.record.contents import Buffer, Contents, Tensor
from aicore_sim.record.cost import Cost, Schedule
from aicore_sim.record.events import Events
from aicore_sim.record.files import atomic_write
from aicore_sim.record.finding import Finding
from aicore_sim.record.plausibility import check_plausible

FORMAT = 2
SUFFIX = ".run"
_KIND = "aicore-sim run"
_STAMP, _HEADER = "format.json", "run.msgpack"
_MAX_UNPACKED_BYTES = 1 << 36  # 64 GiB: over a billion instructions
_COLUMNS = {
    "core": "<i2",
    "instruction": "<i4",
    "site": "<i4",
    "address": "<i8",
    "steps": "<i4",
    "issue": "<i8",
    "start": "<i8",
    "end": "<i8",
    "queued": "<i4",
    "shared": "<i4",
    "blocker": "<i4",
}
_Shared = TypeVar("_Shared")


class _Stamp(msgspec.Struct):
    kind: str
    format: int


class _Access(msgspec.Struct, array_like=True):
    space: int
    write: bool
    start: int
    stop: int
    spans: bytes | None
    moving: bool
    role: str


class _Template(msgspec.Struct, omit_defaults=True):
    op: str
    pipe: int
    kind: int
    dtype: str
    accesses: list[_Access]
    cost: Cost
    work: Work | None = None  # a register function has a body and bases instead
    body: int = -1
    bases: tuple[int, ...] = ()
    schedule: int = -1


class _Output(msgspec.Struct):
    name: str
    dtype: str
    shape: tuple[int, ...]


class _Header(msgspec.Struct):
    name: str
    chip: Chip
    cores: int
    cycles: int
    launch_us: float
    rows: int
    templates: list[_Template]
    # Many templates share one body or schedule, and these are large, so each is stored once.
    bodies: list[FunctionBody]
    schedules: list[Schedule]
    sites: list[tuple[str, int]]
    sources: dict[str, str]
    buffers: list[Buffer]
    findings: list[Finding]
    outputs: list[_Output]
    notes: list[str]
    options: dict[str, Any]
    complete: bool
    # Since format 2.
    callers: list[int] = []
    gm_names: list[str] = []
    tensors: list[Tensor] = []
    tiling: dict[str, Any] = {}
    caches: Caches = Caches()


def looks_saved(path: str | os.PathLike[str]) -> bool:
    """Whether a file is meant as a saved run, even a damaged one."""
    path = Path(path)
    if path.suffix == SUFFIX:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK\x03\x04") and _STAMP.encode() in start


def save(run: Contents, path: str | os.PathLike[str]) -> None:
    """Write the whole run. An existing file is replaced only once the new one is complete."""
    header = msgspec.msgpack.encode(_pack(run), enc_hook=_plain_number)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        _add(archive, _STAMP, msgspec.json.encode(_Stamp(_KIND, FORMAT)))
        _add(archive, _HEADER, header)
        for name, column in run.events.columns().items():
            _add(archive, f"events/{name}", column.astype(_COLUMNS[name], copy=False).tobytes())
        for number, output in enumerate(run.outputs.values()):
            native = output.astype(output.dtype.newbyteorder("="), copy=False)
            _add(archive, f"outputs/{number}", native.tobytes(), compress=False)  # tensors rarely shrink


def load(path: str | os.PathLike[str]) -> Contents:
    """Read a saved run. A file that is damaged, newer or of another kind raises ValueError."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except _Refused as error:
            raise ValueError(f"{name} {error}") from None
        except _DAMAGE as error:
            file.seek(0)
            if file.read(2) != b"PK":
                raise ValueError(f"{name} is not a saved run; Run.save and `profile --out` write those") from None
            detail = "it is cut short" if "not a zip file" in str(error) else str(error).strip("\"'")
            raise ValueError(f"{name} is damaged ({detail}); save the run again") from None


class _Refused(Exception):
    """The archive is sound, but not one for this release to read."""


# What zipfile, zlib, msgspec and NumPy raise on altered bytes.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _add(archive: zipfile.ZipFile, name: str, data: bytes, compress: bool = True) -> None:
    # A ZipInfo carries a fixed date, so equal runs give equal files.
    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED, 1)


def _plain_number(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):
        return int(value)
    raise TypeError(f"a run cannot be saved with a {type(value).__name__} in it")


def _pack(run: Contents) -> _Header:
    bodies: dict[FunctionBody, int] = {}
    schedules: dict[Schedule, int] = {}
    templates = []
    for template, cost in zip(run.templates, run.costs, strict=True):
        accesses = [_pack_access(access) for access in template.accesses]
        bare_cost = msgspec.structs.replace(cost, schedule=None)
        packed = _Template(template.op, template.pipe, template.kind, template.dtype, accesses, bare_cost)
        if isinstance(template.work, FunctionWork):
            packed.body, packed.bases = _number(bodies, template.work.body), template.work.bases
        else:
            packed.work = template.work
        if cost.schedule is not None:
            packed.schedule = _number(schedules, cost.schedule)
        templates.append(packed)
    return _Header(
        name=run.name,
        chip=run.chip,
        cores=run.cores,
        cycles=run.cycles,
        launch_us=run.launch_us,
        rows=len(run.events),
        templates=templates,
        bodies=list(bodies),
        schedules=list(schedules),
        sites=run.sites,
        sources=run.sources,
        buffers=run.buffers,
        findings=run.findings,
        outputs=[_Output(name, output.dtype.name, output.shape) for name, output in run.outputs.items()],
        notes=run.notes,
        options=run.options,
        complete=run.complete,
        callers=run.callers,
        gm_names=run.gm_names,
        tensors=run.tensors,
        tiling=run.tiling,
        caches=run.caches,
    )


def _number(table: dict[_Shared, int], item: _Shared) -> int:
    return table.setdefault(item, len(table))


def _pack_access(access: Access) -> _Access:
    spans = None if access.spans is None else access.spans.astype("<i8").tobytes()
    return _Access(access.space, bool(access.write), access.start, access.stop, spans, access.moving, access.role)


def _read(archive: zipfile.ZipFile) -> Contents:
    if not {_STAMP, _HEADER} & set(archive.namelist()):
        raise _Refused("is a ZIP archive, but not a saved run")
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
        raise _Refused(f"unpacks to more than the limit of {_MAX_UNPACKED_BYTES >> 30} GiB")
    stamp = msgspec.json.decode(archive.read(_STAMP), type=_Stamp)
    if stamp.kind != _KIND:
        raise _Refused("is a ZIP archive, but not a saved run")
    if stamp.format > FORMAT:
        raise _Refused(f"has format {stamp.format}, and this release reads up to {FORMAT}: upgrade aicore-sim")
    header = msgspec.msgpack.decode(archive.read(_HEADER), type=_Header)
    stored = [name for name in _COLUMNS if stamp.format > 1 or name != "steps"]
    columns = {name: _array(archive, f"events/{name}", _COLUMNS[name], (header.rows,)) for name in stored}
    columns.setdefault("steps", np.zeros(header.rows, np.int32))
    run = Contents(
        name=header.name,
        chip=restore_chip(header.chip),
        cores=header.cores,
        cycles=header.cycles,
        launch_us=header.launch_us,
        events=Events(**columns),
        templates=[_unpack_template(header, number) for number in range(len(header.templates))],
        costs=[_unpack_cost(header, template) for template in header.templates],
        sites=header.sites,
        sources=header.sources,
        buffers=header.buffers,
        findings=header.findings,
        outputs={o.name: _array(archive, f"outputs/{n}", o.dtype, o.shape) for n, o in enumerate(header.outputs)},
        notes=header.notes,
        options=header.options,
        complete=header.complete,
        callers=header.callers,
        gm_names=header.gm_names,
        tensors=header.tensors,
        tiling=header.tiling,
        caches=header.caches,
    )
    check_plausible(run)
    return run


def _array(archive: zipfile.ZipFile, member: str, dtype: str, shape: tuple[int, ...]) -> Array:
    if archive.getinfo(member).file_size != math.prod(shape) * np.dtype(dtype).itemsize:
        raise ValueError(f"{member} has the wrong length")
    return np.frombuffer(archive.read(member), dtype).reshape(shape).copy()


def _unpack_template(header: _Header, number: int) -> Instruction:
    packed = header.templates[number]
    work = FunctionWork(header.bodies[packed.body], packed.bases) if packed.work is None else packed.work
    accesses = tuple(
        Access(a.space, a.write, a.start, a.stop, _unpack_spans(a.spans), a.moving, a.role) for a in packed.accesses
    )
    template = Instruction(packed.op, packed.pipe, packed.kind, work, accesses, dtype=packed.dtype)
    template.index = number
    return template


def _unpack_spans(spans: bytes | None) -> Array | None:
    return None if spans is None else np.frombuffer(spans, "<i8").reshape(-1, 2)


def _unpack_cost(header: _Header, packed: _Template) -> Cost:
    if packed.schedule < 0:
        return packed.cost
    return msgspec.structs.replace(packed.cost, schedule=header.schedules[packed.schedule])
