"""Collect the declarations and pieces of C++, and write those that a source mentions."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from aicore_sim import calls as chapters
from aicore_sim.calls import declare
from aicore_sim.frontends.ascendc import api, generator
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Hook, Row, Struct, snake_case
from aicore_sim.frontends.ascendc.signatures import Overload, overloads
from aicore_sim.frontends.ascendc.text import IDENTIFIER, INCLUDE, closing, split_top_level

_DECLARATION = re.compile(
    r"(?P<type>.*?)\s*(?P<name>[\w|]+)\s*(?:\[(?P<count>[^\]]*)\])?\s*(?:=\s*(?P<default>.+))?", re.S
)
_PIECE = re.compile(r"^// Defines( globally)?: ([\w ]+)\n(.*?)(?=^// Defines|\Z)", re.M | re.S)
_COMMENT = re.compile(r"(?:^| )// .*", re.M)
_SHORT_TYPES = re.compile(r"\b(Local|Global|Scalar|Mask)\b")
_LONG_TYPES = {"Local": "LocalTensor", "Global": "GlobalTensor", "Scalar": "::aicore::Scalar", "Mask": "::aicore::Mask"}


class Declared(NamedTuple):
    type: str
    name: str
    length: str | None
    default: str | None


@dataclass(frozen=True)
class Table:
    calls: dict[str, Call]  # by the key that C++ sends: the name, "#", and the overload's number
    hooks: dict[str, Hook]
    enums: dict[str, Enum]
    structs: dict[str, Struct]
    codes: list[Code]

    @functools.cached_property
    def names(self) -> frozenset[str]:
        """Every function, struct and constant that we can declare."""
        return frozenset(name for piece in _pieces() if piece.section != "types" for name in piece.names)


@functools.cache
def table() -> Table:
    found = Table({}, {}, {}, {}, [])
    for row in _rows():
        if isinstance(row, Call):
            for name in row.names.split():
                found.calls[f"{name}#{len(found.calls)}"] = row
        elif isinstance(row, Hook):
            found.hooks[row.name] = row
        elif isinstance(row, Enum):
            found.enums[row.name] = row
        elif isinstance(row, Struct):
            found.structs[row.name] = row
        else:
            found.codes.append(row)
    return found


@functools.cache
def load_chapters() -> None:
    """Importing a chapter declares its calls. `asc` leaves out those that only C++ has."""
    for module in pkgutil.walk_packages(chapters.__path__, f"{chapters.__name__}."):
        importlib.import_module(module.name)


@functools.cache
def names() -> frozenset[str]:
    """Every function, struct and constant that we can declare."""
    return frozenset(name for piece in _pieces() if piece.section != "types" for name in piece.names)


def handwritten_functions() -> set[str]:
    """Those that the pieces define for kernels to call."""
    pieces = (each for each in _pieces() if each.home.endswith(".h"))
    return {
        name
        for each in pieces
        for name in each.names
        if re.search(rf"(?<!constexpr)(?<!explicit)(?<=[\w>]) {name}\(", each.text())
    }


def _rows() -> Iterator[Row]:
    load_chapters()
    for module in pkgutil.iter_modules(api.__path__):
        for row in getattr(importlib.import_module(f"{api.__name__}.{module.name}"), "ROWS", ()):
            _HOMES[id(row)] = module.name
            yield row


_HOMES: dict[int, str] = {}  # TRANSITIONAL


class _Piece(NamedTuple):
    names: frozenset[str]
    section: str  # "types", "calls", or "" for one that goes before or after the calls
    home: str  # the module or file that it comes from
    text: Callable[[], str]
    scope: str = ""  # a namespace within AscendC, which the source must mention as well


@functools.cache
def _spellings() -> list[declare.Spelling]:
    """A cached build holds their numbers, so the order must not depend on which module was imported first."""
    table()
    found = (spelling for declaration in declare.CALLS.values() for spelling in declaration.spellings)
    return sorted(found, key=lambda each: (each.namespace, each.names, each.target.__module__))


@functools.cache
def _overloads(spelling: int) -> list[Overload]:
    return list(overloads(_spellings()[spelling]))


def overload_at(key: str) -> Overload:
    _, spelling, number = key.split("@")
    return _overloads(int(spelling))[int(number)]


def takes_fields(name: str) -> bool:
    """Whether a basic call of this name has a narrow hardware field among its parameters, or in a struct of them."""
    forms = (each for number in _basic_spellings().get(name, ()) for each in _overloads(number))
    return any(each.has_fields for form in forms for each in form.parameters)


@functools.cache
def _basic_spellings() -> dict[str, list[int]]:
    found = defaultdict(list)
    for number, spelling in enumerate(_spellings()):
        for name in spelling.names if spelling.namespace == "AscendC" else ():
            found[name].append(number)
    return dict(found)


def _functions(name: str, spelling: int) -> str:
    found = enumerate(_overloads(spelling))
    return "\n".join(generator.function(name, f"{name}@{spelling}@{number}", each) for number, each in found)


@functools.cache
def _pieces() -> list[_Piece]:
    def piece(names: str, section: str, home: str, write: Callable[..., str], *arguments: object) -> _Piece:
        return _Piece(frozenset(names.split()), section, home, functools.partial(write, *arguments))

    def old(names: str, section: str, row: Row, key: str) -> _Piece:
        return piece(names, section, _HOMES[id(row)], row_text, row, key)

    rows = table()
    kinds: list[declare.Enumeration | declare.Struct] = [*declare.ENUMS.values(), *declare.STRUCTS.values()]
    declared = {each.name for each in kinds if each.namespace in ("", "AscendC")}
    return [
        *(
            piece(each.name, "types", kind.__module__, generator.enumeration, each)
            for kind, each in declare.ENUMS.items()
        ),
        *(old(name, "types", row, name) for name, row in rows.enums.items() if name not in declared),
        *(piece(each.name, "", kind.__module__, generator.struct, each) for kind, each in declare.STRUCTS.items()),
        *(old(name, "", row, name) for name, row in rows.structs.items() if name not in declared),
        *(piece(name, "", each.module, generator.constant, name) for name, each in declare.CONSTANTS.items()),
        *(old(row.names, "", row, "") for row in rows.codes),
        *(
            piece(names, "", path.name, generator.within, "" if is_global else "AscendC", _COMMENT.sub("", text))
            for path in sorted((INCLUDE / "aicore" / "pieces").glob("*.h"))
            for is_global, names, text in _PIECE.findall(path.read_text(encoding="utf-8"))
        ),
        *(
            piece(name, "calls", each.target.__module__, _functions, name, number)._replace(
                scope=each.namespace.partition("::")[2]
            )
            for number, each in enumerate(_spellings())
            for name in each.names
        ),
        *(old(key.partition("#")[0], "calls", row, key) for key, row in rows.calls.items()),
    ]


def generate(mentioned: set[str], overridden: Collection[str] = ()) -> tuple[str, str]:
    """The C++ for ``#pragma aicore types`` and ``calls``. Leaving out what is not used keeps builds quick.

    Our stand-ins for the high-level library give way where the user's own headers define an ``overridden`` name.
    """
    mentioned, overridden = {"", *mentioned}, set(overridden)
    pieces = [each for each in _pieces() if not ("library" in each.home and each.names & overridden)]
    texts: dict[int, str] = {}
    while fresh := [
        n for n, each in enumerate(pieces) if n not in texts and each.scope in mentioned and each.names & mentioned
    ]:
        for number in fresh:
            texts[number] = pieces[number].text()
            mentioned.update(IDENTIFIER.findall(texts[number]))
    types, calls = ([n for n in sorted(texts) if pieces[n].section == section] for section in ("types", "calls"))
    others = {n: pieces[n].names for n in sorted(texts) if not pieces[n].section}
    early, late = _before_and_after_calls(others, texts, {name for n in calls for name in pieces[n].names})
    return "\n".join(texts[n] for n in types), "\n".join([*early, *(texts[n] for n in calls), *late])


def _before_and_after_calls(
    declared: dict[int, frozenset[str]], texts: dict[int, str], called: set[str]
) -> tuple[list[str], list[str]]:
    """Order structs and code so that each follows what it uses; code that makes a call follows the calls."""
    early: list[str] = []
    late: list[str] = []
    is_late: dict[int, bool] = {}

    def place(number: int) -> bool:
        if number not in is_late:
            is_late[number] = False
            used = set(IDENTIFIER.findall(texts[number])) - declared[number]
            needs = [place(other) for other, names in declared.items() if names & used]
            calls = set(re.findall(r"\b(\w+)\s*[(<]", texts[number])) - declared[number]
            is_late[number] = any(needs) or bool(calls & called)
            (late if is_late[number] else early).append(texts[number])
        return is_late[number]

    for number in declared:
        place(number)
    return early, late


def row_text(row: Row, key: str) -> str:
    if isinstance(row, Enum):
        return _enum(row)
    if isinstance(row, Struct):
        return _struct(row)
    if isinstance(row, Call):
        return f"namespace AscendC {{ {_call(row, key)} }}"
    assert isinstance(row, Code)
    return f"namespace {row.namespace} {{\n{row.text}\n}}" if row.namespace else row.text


def declarations(text: str, separator: str = ",") -> list[Declared]:
    parts = (part if not part.startswith("Type<") else f"{part} dtype" for part in split_top_level(text, separator))
    return [Declared(*match.groups()) for part in parts if (match := _DECLARATION.fullmatch(part))]


def enum_values(row: Enum) -> dict[str, int]:
    values: dict[str, int] = {}
    value = -1
    for member in row.members.split():
        name, _, given = member.partition("=")
        value = values[name] = values[given] if given in values else int(given, 0) if given else value + 1
    return values


def _enum(row: Enum) -> str:
    members = ", ".join(f"{name} = {value}" for name, value in enum_values(row).items())
    if row.name.endswith("_t"):  # the compiler's own enums are global and unscoped
        declared, name = f"enum {row.name} {{ {members} }};", f"::{row.name}"
    else:
        declared, name = f"namespace AscendC {{ enum class {row.name} {{ {members} }}; }}", f"AscendC::{row.name}"
    return _with_put(declared, "", f"{name} value", f'm.mark("E", "{row.name}"); m.more(int64_t(value));')


def _struct(row: Struct) -> str:
    fields = declarations(_expand(row.fields), ";")
    names = [field.name.partition("|")[0] for field in fields]
    body = [_field(field) for field in fields]
    if not row.name.endswith("Config") and not any(field.length for field in fields) and fields:
        parameters = [
            f"{field.type} {name}_" + (f" = {field.default or '{}'}" if n >= row.required else "")
            for n, (field, name) in enumerate(zip(fields, names, strict=True))
        ]
        literal = "constexpr " * ("Tensor" not in _expand(row.fields))
        copies = ", ".join(f"{name}({name}_)" for name in names)
        body += [f"{row.name}() = default;", f"{literal}{row.name}({', '.join(parameters)}) : {copies} {{}}"]
    template = row.template.strip().removeprefix("template").strip()
    template = f"<{template}>" if template and not template.startswith("<") else template
    parameters_of = declarations(template[1:-1])
    head = f"template {template} " if template else ""
    plain_head = f"template <{', '.join(f'{p.type} {p.name}' for p in parameters_of)}> " if template else ""
    arguments = f"<{', '.join(p.name for p in parameters_of)}>" if template else ""
    puts = "".join(
        f"put(m, list(s.{name}, sizeof s.{name} / sizeof *s.{name})); " if field.length else f"put(m, s.{name}); "
        for field, name in zip(fields, names, strict=True)
    )
    declared = f"namespace AscendC {{ {head}struct {row.name} {{ {' '.join(body)} {row.members} }}; }}"
    parameter = f"const AscendC::{row.name}{arguments}& s"
    return _with_put(declared, plain_head, parameter, f'm.mark("{{", "{row.name}"); {puts}m.mark("}}");')


def _field(field: Declared) -> str:
    name, _, alias = field.name.partition("|")
    own = f"{field.type} {name}{f'[{field.length}]' if field.length else ''} = {field.default or '{}'};"
    return f"union {{ {own} {field.type} {alias}; }};" if alias else own


def _with_put(declared: str, template: str, parameter: str, body: str) -> str:
    inline = "__attribute__((no_sanitize_thread)) inline"
    return f"{declared}\nnamespace aicore {{ {template}{inline} void put(Message& m, {parameter}) {{ {body} }} }}"


def _expand(text: str) -> str:
    return _SHORT_TYPES.sub(lambda match: _LONG_TYPES[match[1]], text)


def _call(row: Call, key: str) -> str:
    signature = _expand(row.signature.strip())
    split = closing(signature, 0) + 1 if signature.startswith("<") else 0
    template, (result, _, rest) = signature[:split], signature[split:].partition("(")
    result = result.strip() or "void"
    parameters, arguments, outputs = [], [f'"{key}"'], []
    for kind, name, count, default in declarations(rest.removesuffix(")")):
        if kind.startswith("Type<"):
            arguments.append(f"::aicore::{kind}{{}}")
        elif kind.startswith("Out<"):
            parameters.append(f"{kind[4:-1]}{f' {name}[]' if count else f'& {name}'}")
            outputs += [(f"{name}[{n}]", kind[4:-1]) for n in range(int(count))] if count else [(name, kind[4:-1])]
        else:
            if count:
                parameters.append(f"const {kind.removeprefix('const ')}* {name}")
            else:
                by_reference = kind.startswith(("LocalTensor<", "GlobalTensor<"))
                parameters.append(f"const {kind}& {name}" if by_reference else f"{kind} {name}")
            parameters[-1] += f" = {default}" if default else ""
            if not name.startswith("_"):
                loaded = f"::aicore::watched({name})" if kind.endswith("&") else name
                arguments.append(f"::aicore::list({name}, {count})" if count else loaded)
    for kind, name, _, _ in declarations(template[1:-1]):
        if kind not in ("class", "typename") and not name.startswith("_"):
            arguments += [f'::aicore::Named{{"{snake_case(name)}"}}', name]
    if result == "void" and not outputs:
        body = f"::aicore::send({', '.join(arguments)});"
    else:
        body = f"::aicore::write({', '.join(arguments)}); const auto* answer_ = ::aicore::finish_with_answer(); "
        for n, (name, kind) in enumerate(outputs, start=result != "void"):
            body += f"{name} = ::aicore::number<{kind}>(answer_[{n}]); "
        body += f"return ::aicore::number<{result}>(*answer_);" if result != "void" else ""
    head = f"template {template} " if template else ""
    name = key.partition("#")[0]
    return f"{head}__attribute__((no_sanitize_thread)) inline {result} {name}({', '.join(parameters)}) {{ {body} }}"
