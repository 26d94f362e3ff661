"""Supply what the vendor's build generates around a kernel: its tiling struct's name, or the struct itself."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Set

from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.rewrite import Edit
from aicore_sim.frontends.ascendc.table import table
from aicore_sim.frontends.ascendc.text import IDENTIFIER, Unit, closing, namespace_at

_MADE = "aicore_tiling_data"
OMITTED = re.compile(rf"{_MADE}::(\w+)")
"""How the linker names a field that the kernel reads and its made struct lacks."""
_READ = re.compile(r"\bTILING_STRUCT\s+(\w+)\s*=")
_KEY_TEST = re.compile(r"(?:[\s()|&]|==|\b\d\w*\b|TILING_KEY_VAR)+")
_MARKER = re.compile(r"\baicore_register_(keyed_)?tiling\s*\(")
_TILING_STRUCT = re.compile(r"\b(?:struct|class)\s+(?:alignas\(\w+\)\s*)?(\w*[tT]iling\w*)\s*(?::[^;{]*)?\{")
_USED_AS_TYPE = re.compile(r"(?<![\w.>])((?:\w+::)*)([A-Z]\w*Tiling\w*|Tiling\w*Data\w*)\b(?=\s*(?:[*&>]|\w))")


def resolve(
    unit: Unit, defines: Mapping[str, str], fields: str | None, field_types: Mapping[str, str]
) -> tuple[str, list[Edit]]:
    """Declarations and edits that give ``TILING_STRUCT``, ``TILING_KEY_VAR`` and the registrations their meaning."""
    text, code = unit.text, unit.code
    key = defines.get("TILING_KEY_VAR", "0")
    edits: list[Edit] = [(*use.span(), key) for use in re.finditer(r"\bTILING_KEY_VAR\b", code)]
    # The vendor builds each key apart, so the other keys' templates are never instantiated, and may not even compile.
    for test in re.finditer(r"\bif(?=\s*\()", code):
        opening = code.index("(", test.end())
        if _KEY_TEST.fullmatch(code, opening, closing(code, opening)):
            edits.append((test.end(), test.end(), " constexpr"))
    defaults: list[tuple[int, str]] = []
    keyed: list[tuple[str, str]] = []
    for marker in _MARKER.finditer(code):
        end = closing(code, marker.end() - 1)
        name = " ".join(code[marker.end() : end].strip(" ,\n").split())
        if marker[1]:
            quoted = re.search(r'"(.*)"', text[marker.end() : end])
            keyed.append((quoted[1].replace("TILING_KEY_VAR", key) if quoted else "false", name))
            edits.append((marker.start(), end + 1, ""))
        else:
            defaults.append((marker.start(), name))
            registration = f"static thread_local int aicore_tiling_{end} = ::aicore::register_tiling<{name}>();"
            edits.append((marker.start(), end + 1, registration))

    absent = _undeclared(code, {name for _, name in defaults})
    for use in re.finditer(r"\bTILING_STRUCT\b", code):
        before = [name for position, name in defaults if position < use.start()]
        name = before[-1] if before else defaults[0][1] if defaults else _only_struct(code, absent, fields)
        for condition, other in keyed:
            name = f"std::conditional_t<({condition}), {other}, {name}>"
        edits.append((*use.span(), name))
    if fields is None:
        return "", edits
    nested = _nested_structs(fields)
    aliases = []
    for scope, name in sorted(absent | {("", name) for name in nested if _is_undeclared(code, name)}):
        alias = f"using {name} = ::{_MADE}{nested.get(name, '')};"
        aliases.append(f"namespace {scope[:-2]} {{ {alias} }}" if scope else alias)
    others = _other_fields(code, {"TILING_STRUCT", *(name for _, name in absent)}, fields, field_types)
    return f"struct {_MADE} {{ {fields} {others} }}; {' '.join(aliases)}", edits


def _nested_structs(fields: str) -> dict[str, str]:
    """Each struct that these members declare, with its path from the outermost one."""
    paths: dict[str, str] = {}
    path: list[str] = []
    for name in re.findall(r"struct (\w+) \{|\}", fields):
        if name:
            path.append(f"::{name}")
            paths[name] = "".join(path)
        else:
            path.pop()
    return paths


def _is_undeclared(code: str, name: str) -> bool:
    return not re.search(rf"\b(?:struct|class|using)\s+{name}\b|\b{name}\s*;", code)


def _other_fields(code: str, structs: set[str], fields: str, types: Mapping[str, str]) -> str:
    """Declare, and never define, the fields that were not given. Code for other tiling keys then compiles unused."""
    variables = re.findall(rf"\b(?:{'|'.join(structs)})\b(?:[\s*&]|\bconst\b|\b__restrict\w*)+(\w+)", code)
    given = set(re.findall(r"(\w+)(?:\[\d+\])*;", fields))
    used = sorted(_members_read(code, variables).items())
    others = ((types.get(name, "uint32_t"), name, "[]" * is_array) for name, is_array in used if name not in given)
    return " ".join(f"static {kind} {name}{extent};" for kind, name, extent in others)


def _members_read(code: str, variables: Iterable[str]) -> dict[str, bool]:
    """The data members that are read from these variables, and whether each is indexed."""
    reads = (re.findall(rf"\b{variable}\s*(?:\.|->)\s*(\w+)\s*(\S)", code) for variable in set(variables))
    return {name: after == "[" for found in reads for name, after in found if after != "(" and name != "template"}


def lacks_struct(code: str) -> bool:
    """Whether the source reads a tiling struct that it does not define."""
    registered = {code[m.end() : closing(code, m.end() - 1)].strip() for m in _MARKER.finditer(code) if not m[1]}
    if _undeclared(code, registered):
        return True
    return bool(re.search(r"\bTILING_STRUCT\b", code)) and not registered and len(_candidates(code)) != 1


def keys_tested(code: str) -> list[str]:
    found = re.findall(r"\bTILING_KEY_VAR == \(([^()]*(?:\([^()]*\))?[^()]*)\)", code)
    return list(dict.fromkeys(re.sub(r"(?<=\d)[uUlL]+\b", "", key.strip()) for key in found))


def _only_struct(code: str, absent: set[tuple[str, str]], fields: str | None) -> str:
    candidates = _candidates(code)
    if len(candidates) == 1 and not absent:
        return candidates[0]
    if fields is not None:
        return _MADE
    raise BuildError(
        "GET_TILING_DATA needs a tiling struct, and "
        + (f"the source defines several ({', '.join(candidates)})" if candidates[1:] else "the source defines none")
        + ": pass the tiling as a dict or a NumPy structured value, or name the struct in the macro TILING_STRUCT"
    )


def _candidates(code: str) -> list[str]:
    """The qualified names of the structs that look like tiling data."""
    wanted = _members_read(code, _READ.findall(code)).keys()
    fitting = (match for match in _TILING_STRUCT.finditer(code) if _may_hold(code, match, wanted))
    structs = ((namespace_at(code, match.start()), match[1]) for match in fitting)
    found = [f"::{scope}{name}" for scope, name in structs if scope is not None]
    return [name for name in found if name.endswith("TilingData")] or found


def _may_hold(code: str, struct: re.Match[str], wanted: Set[str]) -> bool:
    """A kernel's own helper may have Tiling in its name too. It gives itself away by lacking a field that is read."""
    if not wanted or struct[1].endswith("TilingData") or ":" in struct[0]:
        return True
    return wanted <= set(IDENTIFIER.findall(code, struct.end(), closing(code, struct.end() - 1)))


def _undeclared(code: str, registered: set[str]) -> set[tuple[str, str]]:
    """Tiling types that the source uses and never declares, each with its namespace prefix."""
    used = set(_USED_AS_TYPE.findall(code))
    used |= {match.groups() for name in registered if (match := re.fullmatch(r"((?:\w+::)*)(\w+)", name))}
    declared = set(re.findall(r"\b(?:struct|class|typename|using|union|enum)\s+(?:alignas\(\w+\)\s*)?(\w+)", code))
    declared |= set(re.findall(r"(\w+)\s*(?:[;=({\[]|,)", _MARKER.sub("", code)))  # typedefs, variables and functions
    known = {*declared, *table().structs, *table().names, "TCubeTiling"}
    return {(scope, name) for scope, name in used if name not in known}
