"""The options that say what to run. ``run``, ``explain``, ``profile`` and ``plot`` all take them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option


@dataclasses.dataclass
class Target:
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="TARGET [ARGS]...",
            help="An operator (logsoftmax, which is base 10; softmax, abs_extend, atanh, argmax), a Python or pyasc "
            "script, Ascend C source files, a saved run, or an operator's folder with arguments such as x=32x4096:bf16 "
            "gamma=g.npy epsilon=1e-5. Arguments for a program go after --.",
        ),
    ]
    chip: Annotated[str | None, Option(help="910b1 (the default), 950pr, an SoC name or a TOML file.")] = None
    settings: Annotated[list[str] | None, Option("--set", metavar="NAME=NUMBER", help="Change a chip parameter.")] = (
        None
    )
    cores: Annotated[int | None, Option(help="Operators: how many cores. By default, as many as help.")] = None
    shape: Annotated[str | None, Option(help="Operators: the input's shape, such as 64x128.")] = None
    dtype: Annotated[str | None, Option(help="Operators: the input's type, such as float16.")] = None
    seed: Annotated[int | None, Option(help="Operators: the seed of the generated input.")] = None
    input: Annotated[Path | None, Option(help="Operators: a .npy file, or raw little-endian .bin with --dtype.")] = None
    tile: Annotated[int | None, Option(help="Operators: elements in a tile.")] = None
    buffers: Annotated[int | None, Option(help="Operators: buffers in each queue (2).")] = None
    layout: Annotated[str | None, Option(help="logsoftmax: ND or NZ.")] = None
    beta: Annotated[float | None, Option(help="softmax: scales the exponent.")] = None
    axis: Annotated[int | None, Option(help="softmax: the axis, counted as in NumPy.")] = None
    is_log: Annotated[bool, Option("--is-log", help="softmax: give the natural logarithm.")] = False
    scale: Annotated[float | None, Option(help="softmax: the scale of uint8 or int8 input.")] = None
    offset: Annotated[int | None, Option(help="softmax: the zero point of uint8 or int8 input.")] = None
    in_place: Annotated[bool, Option("--in-place", help="abs_extend: overwrite each tile.")] = False
    dim: Annotated[int | None, Option(help="argmax: the axis, counted as in NumPy.")] = None
    keepdim: Annotated[bool, Option("--keepdim", help="argmax: keep the axis, with length 1.")] = False
    defines: Annotated[list[str] | None, Option("-D", metavar="NAME[=VALUE]", help="Ascend C: a macro.")] = None
    include_dirs: Annotated[list[Path] | None, Option("-I", metavar="DIR", help="Ascend C: a header folder.")] = None
    op: Annotated[str | None, Option(metavar="NAME", help="Folders: which operator, if there are several.")] = None
    reference: Annotated[str | None, Option(metavar="FILE[:FUNCTION]", help="Folders: check against this.")] = None
    expect: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="What an output should hold.")] = None
    rtol: Annotated[float | None, Option(min=0, help="With a reference: the relative tolerance (by type).")] = None
    atol: Annotated[float | None, Option(min=0, help="With a reference: the absolute tolerance.")] = None
    caches: Annotated[str | None, Option(help="What the caches hold: first, cold (the default) or warm.")] = None
    warm: Annotated[list[str] | None, Option(metavar="NAME", help="An argument that is already in L2.")] = None
    share_device: Annotated[bool, Option("--share-device", help="Let launches find each other's data in L2.")] = False
    auto_sync: Annotated[bool | None, Option(help="Add the synchronisation that the compiler would (on).")] = None
    values: Annotated[bool | None, Option(help="Do the arithmetic (on). Without it, timing and order remain.")] = None
    checks: Annotated[bool | None, Option(help="Look for races and other bugs (on).")] = None
    needless_sync: Annotated[bool, Option("--needless-sync", help="Also list synchronisation that can go.")] = False
    order: Annotated[str | None, Option(help="program (the default), or timeline for the numbers of a race.")] = None
    strided: Annotated[str | None, Option(help="Pass a strided view as a dense copy (copy), or its storage.")] = None
    label_prints: Annotated[bool | None, Option("--label-prints", help="Give printed lines their core and line.")] = (
        None
    )
    max_instructions: Annotated[int | None, Option(help="Stop a runaway kernel here (10,000,000).")] = None


def takes_target(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all of Target's options. It receives them as its first argument."""
    shared = list(inspect.signature(Target).parameters.values())
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(Target(**{each.name: arguments.pop(each.name) for each in shared}), **arguments)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (shared[0], *own, *shared[1:])]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    del vars(wrapper)["__wrapped__"]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
