"""Call the user's own reference function with an operator's arguments."""

from __future__ import annotations

import copy
import inspect
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aicore_sim.frontends.inputs import note_files
from aicore_sim.frontends.operators.arguments import bind
from aicore_sim.frontends.operators.definition import Definition, Option
from aicore_sim.frontends.operators.folder import same_name
from aicore_sim.frontends.programs import describe_exception
from aicore_sim.isa.dtypes import Array
from aicore_sim.launcher.arrays import as_array

Reference = str | Callable[..., Any]  # the function, or "file.py", or "file.py:function"


def expected_outputs(reference: Reference, definition: Definition, keywords: Mapping[str, Any]) -> dict[str, Array]:
    """It gets copies of the inputs, in order, and the attributes that it has parameters for.

    It returns the outputs by name, or in order. None leaves one unchecked.
    """
    function = function_of(reference, definition.name)
    arguments = bind(definition, (), {name: value for name, value in keywords.items() if name in definition.names})
    groups = zip(definition.inputs, copy.deepcopy(arguments.inputs).values(), strict=True)
    inputs = [None if not arrays else arrays if each.option == Option.DYNAMIC else arrays[0] for each, arrays in groups]
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    while inputs and inputs[-1] is None and definition.inputs[len(inputs) - 1].name not in parameters:
        inputs.pop()
    values = zip((each.name for each in definition.attributes), arguments.attributes, strict=True)
    try:
        result = function(*inputs, **{name: value for name, value in values if takes_any or name in parameters})
    except Exception as error:
        raise ValueError(f"the reference function failed: {describe_exception(error)}") from None
    return _by_name(result, definition)


def function_of(reference: Reference, operator: str) -> Callable[..., Any]:
    """Unless it is named, it is the one called after the operator (with or without `_golden`), or the only one."""
    if callable(reference):
        return reference
    file, _, name = (reference, "", "") if Path(reference).is_file() else reference.rpartition(":")
    if not Path(file).is_file():
        raise ValueError(f"the reference must be file.py or file.py:function, and {file or reference} is no file")
    note_files([file])
    try:
        members = runpy.run_path(file, run_name="aicore_sim_reference")
    except Exception as error:
        raise ValueError(f"cannot load {file}: {describe_exception(error)}") from None
    own = [key for key, each in members.items() if inspect.isfunction(each) and each.__module__ == members["__name__"]]
    public = [key for key in own if not key.startswith("_")]
    names = [name] if name else [key for key in own if same_name(key.removesuffix("_golden"), operator)] or public
    if len(names) != 1 or not callable(function := members.get(names[0])):
        raise ValueError(f"name the reference as {file}:function; its functions are: {', '.join(public) or 'none'}")
    return function  # type: ignore[no-any-return]


def _by_name(result: Any, definition: Definition) -> dict[str, Array]:
    outputs = {each.name: each for each in definition.outputs}
    if not isinstance(result, Mapping):
        is_one_list = len(outputs) == 1 and definition.outputs[0].option == Option.DYNAMIC
        items = result if isinstance(result, list | tuple) and not is_one_list else [result]
        if len(items) > len(outputs):
            raise ValueError(f"the reference returns {len(items)} arrays, and the outputs are {', '.join(outputs)}")
        result = dict(zip(outputs, items, strict=False))
    expected: dict[str, Array] = {}
    for name, value in result.items():
        if name not in outputs:
            raise ValueError(f"the reference returns {name!r}, and the outputs are {', '.join(outputs)}")
        if outputs[name].option == Option.DYNAMIC and value is not None:
            expected |= {f"{name}[{place}]": _array(item, name) for place, item in enumerate(value)}
        elif value is not None:
            expected[name] = _array(value, name)
    if not expected:
        raise ValueError(f"the reference must return the expected outputs ({', '.join(outputs)}), and it returned none")
    return expected


def _array(value: Any, name: str) -> Array:
    array = as_array(value, name)
    return np.asarray(value) if array is None else array
