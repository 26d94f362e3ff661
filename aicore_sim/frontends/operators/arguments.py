"""Match a call's arguments to an operator's definition."""

from __future__ import annotations

import difflib
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.kernel import element_name
from aicore_sim.frontends.operators.definition import Attribute, Definition, Option, Parameter
from aicore_sim.frontends.operators.element_types import ELEMENT_TYPES, TYPE_NUMBERS, type_name
from aicore_sim.isa.dtypes import Array
from aicore_sim.launcher.arrays import as_array

_MOST_AXES = 25  # of a gert::Shape
_SCALARS: dict[str, tuple[Any, Any]] = {
    "Bool": ((bool, np.bool_, numbers.Integral), bool),
    "Int": ((numbers.Integral, np.bool_), int),
    "Float": ((numbers.Real, np.number), float),
    "String": (str, str),
}


@dataclass
class Arguments:
    """Each input or output is a list of arrays: one, or any number for a dynamic one, or none if it is left out."""

    inputs: dict[str, list[Array]] = field(default_factory=dict)
    outputs: dict[str, list[Array]] = field(default_factory=dict)  # only those that were passed, or are inputs too
    attributes: list[Any] = field(default_factory=list)


def is_for_operator(definition: Definition, name: str, value: Any) -> bool:
    """An output called `values` leaves `values=False` to the launch."""
    if any(name == attribute.name for attribute in definition.attributes):
        return True
    return any(name == each.name for each in definition.parameters) and not isinstance(value, bool | str)


def unknown_name(definition: Definition, name: str) -> TypeError:
    hint = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(name, definition.names, n=1))
    return TypeError(f"{definition.name} has no input, output or attribute {name!r}{hint}\n{definition}")


def bind(definition: Definition, args: Sequence[Any], keywords: Mapping[str, Any]) -> Arguments:
    """Inputs, and after them outputs, go by position or by name. Attributes go by name."""
    names = list(dict.fromkeys(each.name for each in definition.parameters))
    if len(args) > len(names):
        raise TypeError(
            f"{definition.name} takes at most {len(names)} tensors, and was given {len(args)}\n{definition}"
        )
    given = dict(zip(names, args, strict=False))
    for name in keywords:
        if name in given:
            raise TypeError(f"{definition.name} was given {name} twice")
        if name not in definition.names:
            raise unknown_name(definition, name)
    given |= keywords
    bound = Arguments(attributes=[_attribute(definition, each, given.get(each.name)) for each in definition.attributes])
    for parameter in definition.inputs:
        if given.get(parameter.name) is None and parameter.option in (Option.REQUIRED, Option.DYNAMIC):
            raise TypeError(f"{definition.name} needs the input {parameter}")
        bound.inputs[parameter.name] = _arrays(parameter, given.get(parameter.name), is_input=True)
    for parameter in definition.outputs:
        if parameter.name in bound.inputs:  # it is updated in place
            bound.outputs[parameter.name] = bound.inputs[parameter.name]
        elif given.get(parameter.name) is not None or (parameter.name in given and parameter.option == Option.OPTIONAL):
            bound.outputs[parameter.name] = _arrays(parameter, given[parameter.name], is_input=False)
    return bound


def _arrays(parameter: Parameter, value: Any, is_input: bool) -> list[Array]:
    if value is None:
        return []
    is_list = parameter.option == Option.DYNAMIC and isinstance(value, list | tuple)
    arrays = [_array(parameter, item, is_input) for item in (value if is_list else [value])]
    if len({array.dtype.name for array in arrays}) > 1:
        kinds = ", ".join(dict.fromkeys(array.dtype.name for array in arrays))
        raise TypeError(f"the tensors of {parameter.name} must have one dtype, not {kinds}")
    return arrays


def _array(parameter: Parameter, value: Any, is_input: bool) -> Array:
    array = as_array(value, parameter.name)
    if array is not None and not isinstance(value, np.ndarray):
        array = array.view(element_name(value))  # a torch bool arrives as bytes
    elif array is None and is_input:
        array = _from_numbers(parameter, value)
    if array is None:
        raise TypeError(f"{parameter.name} takes a NumPy array or a CPU torch tensor, not {type(value).__name__}")
    if array.dtype.name not in TYPE_NUMBERS:
        raise TypeError(f"{parameter.name} cannot be {array.dtype.name}; the operator takes {parameter}")
    if array.ndim > _MOST_AXES:
        raise ValueError(f"{parameter.name} has {array.ndim} axes; the limit is {_MOST_AXES}")
    if not is_input and not array.flags.writeable:
        raise ValueError(f"the output {parameter.name} is read-only")
    return array


def _from_numbers(parameter: Parameter, value: Any) -> Array | None:
    """Axes, sizes and scalars may be plain numbers. They take the widest declared type of their kind."""
    if isinstance(value, np.generic):
        return np.asarray(value)
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, int | float) for item in items):
        return None
    kinds = [type_name(number) for number in parameter.types if number in ELEMENT_TYPES]
    reals = ["float32", "float64", "float16", "bfloat16"]
    whole = ["bool"] * all(isinstance(item, bool) for item in items or [0]) + ["int64", "int32"]
    wanted = reals if any(isinstance(item, float) for item in items) else whole + reals
    return np.asarray(value, next((kind for kind in wanted if kind in kinds), None))


def _attribute(definition: Definition, attribute: Attribute, value: Any) -> Any:
    if value is None and attribute.default is None and attribute.option == Option.REQUIRED:
        raise TypeError(f"{definition.name} needs the attribute {attribute.name}, of type {attribute.python_type}")
    if value is None and attribute.default is None:
        return [] if "List" in attribute.kind else _SCALARS[attribute.kind][1]()
    try:
        return _converted(attribute.default if value is None else value, attribute.kind)
    except TypeError:
        raise TypeError(f"the attribute {attribute.name} is of type {attribute.python_type}, not {value!r}") from None
    except OverflowError:
        raise ValueError(f"the attribute {attribute.name} cannot hold {value!r}") from None


def _converted(value: Any, kind: str) -> Any:
    if kind.startswith("List"):
        items = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
        return [_converted(item, kind.removeprefix("List")) for item in items]
    accepted, convert = _SCALARS[kind]
    if not isinstance(value, accepted):
        raise TypeError
    if kind == "Float":
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    return int(np.int64(int(value))) if kind == "Int" else convert(value)
