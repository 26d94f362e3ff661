"""Rows for library calls, most of which come with and without a temporary tensor and a count."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from aicore_sim.frontends.ascendc.rows import Call

_OPTIONAL = {"tmp": "Local<uint8_t> tmp", "count": "uint32_t count"}


def overloads(name: str, template: str, parameters: str, target: Callable[..., Any]) -> Iterator[Call]:
    """A row for each choice of the parameters marked ``?``. `target` receives every parameter by keyword."""
    choices: list[list[str]] = [[]]
    for parameter in parameters.split(", "):
        declared = _OPTIONAL.get(parameter.rstrip("?"), parameter.rstrip("?"))
        choices = [[*chosen, declared] for chosen in choices] + (choices if parameter.endswith("?") else [])
    for chosen in choices:
        keywords = [declared.partition(" =")[0].split()[-1].partition("[")[0] for declared in chosen]
        passed = [keyword for keyword in keywords if not keyword.startswith("_")]
        yield Call(name, f"{template} ({', '.join(chosen)})", partial(_by_keyword, target, passed))


def _by_keyword(target: Callable[..., Any], keywords: list[str], /, *values: Any, **template: Any) -> Any:
    return target(**dict(zip(keywords, values, strict=True)), **template)
