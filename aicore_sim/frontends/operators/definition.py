"""What an operator's host code declares and registers, as runtime/definitions.cpp describes it."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any

import msgspec

from aicore_sim.chips import Chip
from aicore_sim.frontends.operators.element_types import ELEMENT_TYPES, ND, type_name

# The names under which a definition may list an architecture's chips. The first is also a name of a chip of ours.
_SOCS = {"2201": ("ascend910b", "ascend910_93"), "3510": ("ascend950", "ascend910_95")}


class Option(enum.IntEnum):
    IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL = range(5)


class Parameter(msgspec.Struct):
    """An input or an output. The nth types and formats of all of an operator's parameters go together."""

    name: str
    option: Option = Option.REQUIRED
    types: list[int] = []
    formats: list[int] = []
    any_type: bool = False  # any of its types goes with any of the others'
    any_format: bool = False
    type_from: str = ""  # the input that it follows
    shape_from: str = ""
    value_dependent: bool = False
    initial: list[float] = []  # what an output is filled with before the launch
    computed_shape: bool = False  # the kernel decides it

    def types_in(self, column: int) -> list[int]:
        return self.types if self.any_type else self.types[column : column + 1] or self.types[-1:]

    def formats_in(self, column: int) -> list[int]:
        return (self.formats if self.any_format else self.formats[column : column + 1] or self.formats[-1:]) or [ND]

    def __str__(self) -> str:
        kinds = [type_name(number) for number in dict.fromkeys(self.types) if number in ELEMENT_TYPES]
        marks = {
            "optional": self.option == Option.OPTIONAL,
            "a list of tensors": self.option == Option.DYNAMIC,
            "its values steer the tiling": self.value_dependent,
        }
        remarks = "".join(f"; {text}" for text, holds in marks.items() if holds)
        return f"{self.name}: {', '.join(kinds) or f'as {self.type_from}'}{remarks}"


class Attribute(msgspec.Struct):
    name: str
    kind: str = "Int"  # the method of OpAttrDef that declared it
    option: Option = Option.REQUIRED
    default: Any = None

    @property
    def python_type(self) -> str:
        depth = self.kind.count("List")
        return "list of " * depth + self.kind.removeprefix("List" * depth).lower().replace("string", "str")

    def __str__(self) -> str:
        default = f"{self.default:.7g}" if isinstance(self.default, float) else repr(self.default)
        return f"{self.name}: {self.python_type}; {'required' if self.default is None else f'default {default}'}"


class Definition(msgspec.Struct):
    """An operator as it is on one chip."""

    name: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: list[Attribute]
    settings: dict[str, str]  # from ExtendCfgInfo
    socs: list[str]

    @property
    def parameters(self) -> list[Parameter]:
        return self.inputs + self.outputs

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.parameters] + [each.name for each in self.attributes]

    @property
    def columns(self) -> range:
        lengths = (len(p.types) * (not p.any_type) or len(p.formats) * (not p.any_format) for p in self.parameters)
        return range(max(lengths, default=0) or 1)

    def __str__(self) -> str:
        lines = [f"{self.name}, for {', '.join(self.socs) or 'any chip'}"]
        for title, items in (("Inputs", self.inputs), ("Outputs", self.outputs), ("Attributes", self.attributes)):
            lines += [title] * bool(items) + [f"  {item}" for item in items]
        return "\n".join(lines)


class Declared(msgspec.Struct):
    """A definition as it is written, with what differs on each chip."""

    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    settings: dict[str, str]
    attributes: list[Attribute] = []
    configs: dict[str, Declared] = {}

    def soc_for(self, chip: Chip) -> str | None:
        return next((soc for soc in (chip.short_soc.lower(), *_SOCS[chip.arch]) if soc in self.configs), None)

    def suggested_chip(self) -> str | None:
        return next((socs[0] for socs in _SOCS.values() if self.configs.keys() & socs), None)

    def on(self, name: str, chip: Chip) -> Definition:
        soc = self.soc_for(chip)
        if soc is None and self.configs:
            other = self.suggested_chip()
            advice = f"choose chip={other!r} (--chip {other})" if other else "the simulator has none of those"
            raise ValueError(f"{name} is defined for {', '.join(self.configs)}, and not for {chip.name}: {advice}")
        config = self.configs[soc] if soc else self
        inputs, outputs = _merged(self.inputs, config.inputs), _merged(self.outputs, config.outputs)
        return Definition(name, inputs, outputs, self.attributes, config.settings, list(self.configs))


def _merged(general: list[dict[str, Any]], special: list[dict[str, Any]]) -> list[Parameter]:
    by_name = {each["name"]: each for each in general}
    for each in special:
        by_name[each["name"]] = by_name.get(each["name"], {}) | each
    return msgspec.convert(list(by_name.values()), list[Parameter])


class Functions(msgspec.Struct):
    """Which functions are registered for an operator, and what they say that they need."""

    infers_shapes: bool = False
    infers_types: bool = False
    tiles: bool = False
    value_inputs: list[int] = []
    computed_shapes: list[int] = []
    private_attributes: list[Any] = []


class Field(msgspec.Struct):
    name: str
    count: int  # of an array, or else 0
    offset: int
    kind: str | TilingStruct


class TilingStruct(msgspec.Struct):
    """One that the host declares with BEGIN_TILING_DATA_DEF."""

    name: str
    fields: list[Field]

    def with_inner(self) -> Iterator[TilingStruct]:
        """The structs that it holds, and then itself."""
        for field in self.fields:
            if isinstance(field.kind, TilingStruct):
                yield from field.kind.with_inner()
        yield self


class Registry(msgspec.Struct, tag=True):
    definitions: dict[str, Declared]
    functions: dict[str, Functions]
    structs: dict[str, TilingStruct]  # by operator, or by <operator>_<tiling key>
