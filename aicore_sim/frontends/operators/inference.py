"""Settle each tensor's type, format and shape, from the definition's lists and the operator's inference."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from aicore_sim.frontends.operators.arguments import Arguments
from aicore_sim.frontends.operators.definition import Definition, Functions, Option, Parameter
from aicore_sim.frontends.operators.element_types import ELEMENT_TYPES, FORMATS, ND, TYPE_NUMBERS, UNDEFINED, type_name
from aicore_sim.frontends.operators.host import Node, Shapes, Tensor, Types, run_step
from aicore_sim.isa.dtypes import Array

_MOST_LISTED = 12
_UNSET = (-3,)  # a shape that inference has not touched


@dataclass
class Signature:
    """The type and format of every input, and then of every output. Those left out have one too, for the macros."""

    column: int
    types: list[int]
    formats: list[int]


def signatures(definition: Definition, arguments: Arguments, formats: Mapping[str, str]) -> list[Signature]:
    """Those of the definition's columns that take these arguments, with plain layouts first."""
    groups = [arguments.inputs[p.name] for p in definition.inputs]
    groups += [arguments.outputs.get(p.name, []) for p in definition.outputs]
    given = [TYPE_NUMBERS[group[0].dtype.name] if group else None for group in groups]
    for name, text in formats.items():
        if text not in FORMATS or name not in [p.name for p in definition.parameters]:
            raise ValueError(f"formats maps a tensor's name to one of {', '.join(FORMATS)}, not {name!r} to {text!r}")
    found = [each for column in definition.columns if (each := _signature(definition, column, given, formats))]
    if not found:
        raise TypeError(_refusal(definition, given, formats))
    return sorted(found, key=lambda signature: sum(number != ND for number in signature.formats))


def _signature(
    definition: Definition, column: int, given: list[int | None], formats: Mapping[str, str]
) -> Signature | None:
    signature = Signature(column, [], [])
    by_name: dict[str, int] = {}
    for parameter, number in zip(definition.parameters, given, strict=True):
        follows = parameter.type_from in by_name
        types = [by_name[parameter.type_from]] if follows else parameter.types_in(column) or [number or 0]
        layouts = parameter.formats_in(column)
        layout = FORMATS[formats[parameter.name]] if parameter.name in formats else ND if ND in layouts else layouts[0]
        if (number is not None and number not in types) or (layout not in layouts and ND not in layouts):
            return None
        by_name.setdefault(parameter.name, types[0] if number is None else number)
        signature.types.append(types[0] if number is None else number)
        signature.formats.append(layout)
    return signature if all(number in ELEMENT_TYPES for number in signature.types) else None


def _refusal(definition: Definition, given: list[int | None], formats: Mapping[str, str]) -> str:
    passed = {p.name: (p, n) for p, n in zip(definition.parameters, given, strict=True) if n is not None}
    for parameter, number in passed.values():
        if parameter.types and number not in parameter.types:
            return f"{definition.name} does not take {type_name(number)} for {parameter}"
    rows = [
        ", ".join("|".join(map(type_name, p.types_in(column))) or f"as {p.type_from}" for p, _ in passed.values())
        for column in definition.columns
    ]
    rows = list(dict.fromkeys(rows))
    listed = "; ".join(f"({row})" for row in rows[:_MOST_LISTED]) + "; ..." * (len(rows) > _MOST_LISTED)
    wanted = ", ".join(f"{name} {type_name(number)}" for name, (_, number) in passed.items())
    layouts = f" in the formats {dict(formats)}" * bool(formats)
    return f"{definition.name} does not take {wanted} together{layouts}. For ({', '.join(passed)}) it takes {listed}"


@dataclass
class Inference:
    definition: Definition
    functions: Functions
    program: Path
    arguments: Arguments
    facts: Mapping[str, object]

    def settle(self, candidates: list[Signature]) -> tuple[Signature, Node]:
        """The signature to launch with, and the node that the tiling is given."""
        signature = self._choose(candidates)
        node = self._node(signature)
        self._infer_shapes(node)
        return signature, node

    def has_computed_shape(self, place: int) -> bool:
        return self.definition.outputs[place].computed_shape or place in self.functions.computed_shapes

    def _open_outputs(self) -> list[tuple[int, Parameter]]:
        return [(n, p) for n, p in enumerate(self.definition.outputs) if p.name not in self.arguments.outputs]

    def _choose(self, candidates: list[Signature]) -> Signature:
        """Where the inputs leave an output's type open, inference decides, or else the first input's type does."""
        count = len(self.definition.inputs)
        choices: dict[int, set[int]] = {}
        for place, output in self._open_outputs():
            kinds = set(output.types) if output.any_type else {each.types[count + place] for each in candidates}
            choices |= {place: kinds} if len(kinds) > 1 else {}
        inferred = self._infer_types(candidates[0]) if choices and self.functions.infers_types else {}
        wanted = {place: inferred.get(place, candidates[0].types[0]) for place in choices}
        best = max(candidates, key=lambda each: sum(each.types[count + n] == kind for n, kind in wanted.items()))
        for place, kind in wanted.items():
            output = self.definition.outputs[place]
            if place in inferred and kind not in choices[place] & ELEMENT_TYPES.keys():
                declared = ", ".join(map(type_name, sorted(choices[place])))
                raise TypeError(
                    f"the type inference of {self.definition.name} makes {output.name} {type_name(kind)}, "
                    f"and for these inputs it is declared as {declared}: pass an array as {output.name}="
                )
            if output.any_type and kind in choices[place]:
                best.types[count + place] = kind
        return best

    def _infer_types(self, signature: Signature) -> dict[int, int]:
        """By each output's place, for those that it sets."""
        node = self._node(signature)
        for place, _ in self._open_outputs():
            for tensor in node.outputs[place]:
                tensor.type = UNDEFINED
        places = (place for place, group in enumerate(node.outputs) for _ in group)
        types = zip(places, run_step(self.program, "types", node, Types).types, strict=True)
        return {place: kind for place, kind in reversed(list(types)) if kind != UNDEFINED}

    def _node(self, signature: Signature) -> Node:
        kinds = iter(zip(signature.types, signature.formats, strict=True))
        inputs, outputs = [], []
        for place, (parameter, kind) in enumerate(zip(self.definition.inputs, kinds, strict=False)):
            shows = parameter.value_dependent or place in self.functions.value_inputs
            arrays = self.arguments.inputs[parameter.name]
            inputs.append([Tensor(*kind, array.shape, _values(array) if shows else None) for array in arrays])
        for parameter, kind in zip(self.definition.outputs, kinds, strict=True):
            given = self.arguments.outputs.get(parameter.name)
            shapes = [_UNSET] * self._count(parameter) if given is None else [array.shape for array in given]
            outputs.append([Tensor(*kind, shape) for shape in shapes])
        attributes = self.arguments.attributes + self.functions.private_attributes
        return Node(self.definition.name, self.facts, inputs, outputs, attributes)

    def _count(self, output: Parameter) -> int:
        """Nothing declares the length of a list of outputs. It is that of the first list of inputs, or an attribute."""
        if output.option != Option.DYNAMIC:
            return 1
        for each in self.definition.inputs:
            if each.option == Option.DYNAMIC:
                return len(self.arguments.inputs[each.name])
        for attribute, value in zip(self.definition.attributes, self.arguments.attributes, strict=True):
            if attribute.name in ("num", "num_split", "N") and isinstance(value, int):
                return value
        raise TypeError(f"{self.definition.name} does not say how many tensors {output.name} has: pass them as a list")

    def _infer_shapes(self, node: Node) -> None:
        tensors = [tensor for group in node.outputs for tensor in group]
        unset = [tensor.shape == _UNSET for tensor in tensors]
        if any(unset) and self.functions.infers_shapes:
            for tensor in itertools.compress(tensors, unset):
                tensor.shape = ()
            self._take("shapes", node, unset)
            unknown = [is_open and min(t.shape, default=0) < 0 for t, is_open in zip(tensors, unset, strict=True)]
            if any(unknown):
                self._take("largest shapes", node, unknown)
        inputs = dict(zip(self.arguments.inputs, node.inputs, strict=True))
        for place, parameter in self._open_outputs():
            for tensor, leader in zip(node.outputs[place], inputs.get(parameter.shape_from, []), strict=False):
                tensor.shape = leader.shape if tensor.shape == _UNSET else tensor.shape
            if any(min(tensor.shape, default=0) < 0 for tensor in node.outputs[place]):
                lack = "leaves it unknown" if self.functions.infers_shapes else "has no shape inference"
                name = parameter.name
                raise TypeError(f"the shape of {name} is needed, and {node.type} {lack}: pass an array as {name}=")

    def _take(self, step: str, node: Node, chosen: list[bool]) -> None:
        tensors = (tensor for group in node.outputs for tensor in group)
        shapes = run_step(self.program, step, node, Shapes).shapes
        for tensor, shape in itertools.compress(zip(tensors, shapes, strict=True), chosen):
            tensor.shape = shape


def _values(array: Array) -> bytes:
    return array.astype(array.dtype.newbyteorder("=")).tobytes()
