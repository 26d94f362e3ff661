"""The arrays of one launch: the user's, and the outputs that we allocate."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.addresses import MAX_BYTES
from aicore_sim.frontends.operators.definition import Option, Parameter
from aicore_sim.frontends.operators.element_types import allocate
from aicore_sim.frontends.operators.host import Node, Tensor
from aicore_sim.frontends.operators.inference import Inference, Signature
from aicore_sim.frontends.operators.launch import Argument, named_arrays
from aicore_sim.isa.dtypes import Array

_SHAPES = "output shapes"  # where a kernel writes those that it decides: a rank and eight sizes for each
_SHAPE_WORDS = 9
_WIDE = 1 << 31  # in a rank, says that the words are 64 bits wide


class Outputs(dict[str, Array]):
    """A list of tensors is held as `y[0]`, `y[1]` and so on. Its plain name gives them all."""

    def __missing__(self, name: str) -> list[Array]:
        items = [array for label, array in self.items() if label.startswith(f"{name}[")]
        if not items:
            raise KeyError(name)
        return items


@dataclass
class Tensors:
    names: list[str] = field(default_factory=list)
    arguments: list[Argument] = field(default_factory=list)
    fresh: set[str] = field(default_factory=set)
    computed: list[str] = field(default_factory=list)  # the outputs whose shape the kernel decides
    filled: set[str] = field(default_factory=set)  # those that it should write in full
    # Those of them that it may leave out altogether, as an optional input is missing or an attribute is off.
    spare: set[str] = field(default_factory=set)
    _outputs: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, inference: Inference, signature: Signature, node: Node, cleared: bool) -> Tensors:
        """``cleared`` says that the tiling has asked for its outputs to be zeroed."""
        tensors, given = cls(), inference.arguments
        has_less = not all(given.inputs.values()) or any(each is False for each in given.attributes)
        for parameter in inference.definition.inputs:
            tensors._add(parameter, given.inputs[parameter.name])
        for place, parameter in enumerate(inference.definition.outputs):
            arrays = given.outputs.get(parameter.name)
            if arrays is None:
                arrays = [_allocated(parameter.name, tensor) for tensor in node.outputs[place]]
                tensors.fresh |= set() if parameter.initial or cleared else {parameter.name}
            for array in arrays if parameter.initial and parameter.name not in given.inputs else ():
                array[...] = parameter.initial[min(signature.column, len(parameter.initial) - 1)]
            tensors._outputs |= named_arrays(parameter.name, tensors._add(parameter, arrays))
            if inference.has_computed_shape(place):
                tensors.computed.append(parameter.name)
            elif parameter.option != Option.OPTIONAL:
                tensors.filled.add(parameter.name)
                if place and has_less:
                    tensors.spare.add(parameter.name)
        if tensors.computed:
            tensors.names.append(_SHAPES)
            tensors.arguments.append(np.zeros((len(tensors.computed), _SHAPE_WORDS), np.uint64))
        return tensors

    def _add(self, parameter: Parameter, arrays: list[Array]) -> Argument:
        self.names.append(parameter.name)
        self.arguments.append((arrays if parameter.option == Option.DYNAMIC else arrays[0]) if arrays else None)
        return self.arguments[-1]

    def outputs(self, written: dict[str, Array]) -> Outputs:
        """Every declared output, and then any input that the kernel changed."""
        outputs = Outputs(self._outputs | {name: array for name, array in written.items() if name not in self._outputs})
        if (table := outputs.pop(_SHAPES, None)) is not None:
            narrow = table.reshape(-1).view(np.uint32)[: table.size].reshape(table.shape)
            # Some kernels write 64-bit words without saying so. A first size of 0 reads as empty either way.
            rows: Any = table if table[0, 0] & _WIDE or not narrow[0, 1] else narrow
            for name, (rank, *sizes) in zip(self.computed, rows.tolist(), strict=True):
                shape = sizes[: rank % _WIDE]
                if name in outputs and math.prod(shape) <= outputs[name].size:
                    outputs[name] = outputs[name].reshape(-1)[: math.prod(shape)].reshape(shape)
        return outputs


def _allocated(name: str, tensor: Tensor) -> Array:
    if math.prod(tensor.shape) > MAX_BYTES:
        raise ValueError(f"inference gives {name} the shape {tensor.shape}; the limit is {MAX_BYTES >> 30} GiB")
    return allocate(tensor.shape, tensor.type)
