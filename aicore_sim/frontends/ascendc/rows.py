"""The kinds of row that a module in ``api/`` lists in its ``ROWS``.

One row gives both sides of a binding: the C++ declaration, and the Python function that the call reaches.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Target = Callable[..., Any] | str
"""A function, or its dotted name under ``aicore_sim.asc``."""


@dataclass(frozen=True)
class Call:
    """One overload of one or more ``AscendC::`` functions.

    ``signature`` reads ``<template parameters> result (parameters)``; the first two parts are optional::

        Call("Add", "<class T> (Local<T> dst, Local<T> src0, Local<T> src1, int32_t count)", "add")

    Parameters reach ``target`` by position. Template parameters that are values follow as keywords, in snake case.
    A name that starts with ``_`` is accepted and not passed on. Besides numbers, enums and structs, a parameter may be:

    ================  ===========================================================================
    ``Local<T>``      a ``LocalTensor``; ``Global<T>`` is a ``GlobalTensor``
    ``Scalar<T>``     a number converted to ``T``; floats arrive as NumPy scalars
    ``Mask``          a count or a list of bit words
    ``T*``            a pointer to GM or UB, which arrives as a tensor that starts there
    ``X name[n]``     a list; ``n`` may name another parameter
    ``Type<T>``       not a C++ parameter: passes the dtype of ``T`` at this position
    ``Out<X>``        a reference, filled from what ``target`` returns (a tuple, after the result)
    ================  ===========================================================================
    """

    names: str
    signature: str
    target: Target


@dataclass(frozen=True)
class Struct:
    """A parameter struct. ``fields`` are C++ members in constructor order: ``"uint16_t n = 1; bool on = false"``.

    ``target`` is called with the fields by position. Without one they arrive as snake-case attributes.
    A field may have two names, ``old|new``. A struct with an array field, or named ``...Config``, is an aggregate;
    any other gets a constructor. ``members`` is further C++ for its body.
    """

    name: str
    fields: str
    target: Target | None = None
    template: str = ""
    members: str = ""
    required: int = 2  # how many of its constructor's parameters have no default


@dataclass(frozen=True)
class Enum:
    """An ``enum class``; ``members`` are separated by spaces, and may read ``NAME=3`` or ``NEW=OLD``.

    A value arrives as the attribute of ``target`` with the member's name, or as that name without a target.
    """

    name: str
    members: str
    target: Any = None


@dataclass(frozen=True)
class Code:
    """C++ that is included when the source mentions one of ``names``. It may use any other row."""

    names: str
    text: str
    namespace: str = "AscendC"  # empty for the global one


@dataclass(frozen=True)
class Hook:
    """The receiver of ``aicore::send``, ``ask`` or ``make`` in a header; ``target`` takes the `CoreLink` first."""

    name: str
    target: Callable[..., Any]


Row = Call | Struct | Enum | Code | Hook


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
