"""Write one declaration as C++. Every body hands its arguments to Python (include/aicore/arguments.h)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from aicore_sim.calls.declare import CONSTANTS, Enumeration, Struct
from aicore_sim.frontends.ascendc.signatures import Overload, Parameter, literal, members, qualified, type_parameters

_INLINE = "__attribute__((no_sanitize_thread)) inline"


def enumeration(declared: Enumeration) -> str:
    values = {name: member.value for name, member in declared.kind.__members__.items()} | dict(declared.more)
    body = ", ".join(f"{name} = {value}" for name, value in values.items())
    name = qualified(declared.kind)
    text = within(declared.namespace, f"enum {'class ' * declared.scoped}{declared.name} {{ {body} }};")
    return f"""{text}\n{_put("", f"{name} value", f'm.mark("E", "{name}"); m.more(int64_t(value));')}"""


def constant(name: str) -> str:
    value, kind = CONSTANTS[name].value, CONSTANTS[name].cpp_type
    return within("AscendC", f"constexpr {kind or qualified(type(value))} {name} = {literal(value)};")


def struct(declared: Struct) -> str:
    fields, name = members(declared.kind), qualified(declared.kind)
    body = [*map(_member, fields), *_constructors(declared, fields), declared.members]
    types = type_parameters(*fields)
    head = _template([f"class {each}" for each in types])
    puts = "".join(f"put(m, {_member_sent(each)}); " for each in fields if not each.cpp.unused)
    parameter = f"const {name}{'<' + ', '.join(types) + '>' if types else ''}& s"
    text = within(declared.namespace, f"{head}struct {declared.name} {{ {' '.join(body)} }};")
    return f"""{text}\n{_put(head, parameter, f'm.mark("{{", "{name}"); {puts}m.mark("}}");')}"""


def _by_value(kind: str) -> str:
    return kind.removeprefix("const ").removesuffix("&") if kind.endswith("&") else kind


def _member(field: Parameter) -> str:
    kind, extent = _by_value(field.type), f"[{field.cpp.length}]" if field.cpp.length else ""
    own = f"{kind} {field.spelling}{extent} = {field.default or '{}'};"
    aliases = "".join(f" {kind} {alias};" for alias in (field.cpp.names or ())[1:])
    return f"union {{ {own}{aliases} }};" if aliases else own


def _member_sent(field: Parameter) -> str:
    name = field.spelling
    if field.cpp.length:
        return f"list(s.{name}, {field.cpp.length})"
    return f'uncut("{name}", s.{name})' if field.is_field else f"s.{name}"


def _constructors(declared: Struct, fields: list[Parameter]) -> Iterator[str]:
    if declared.required is None or not fields:
        return
    parameters, copies, body = [], [], ""
    for place, each in enumerate(fields):
        name, kind = each.spelling, "int64_t" if each.is_deduced else _by_value(each.type)
        default = f" = {each.default or '{}'}" if place >= declared.required else ""
        parameters.append(f"const {kind}{'*' if each.cpp.length else ''} {name}_{default}")
        if each.cpp.length:
            body += f"for (int i = 0; i < {each.cpp.length}; ++i) {name}[i] = {name}_[i]; "
        else:
            copies.append(
                f'{name}(::aicore::stored<{each.type}>("{name}", {name}_, "{{{place}"))'
                if each.is_field
                else f"{name}({name}_)"
            )
    body += "::aicore::arrived('{'); " * any(each.is_field for each in fields)
    head = "constexpr " * all("Tensor" not in each.type for each in fields) + declared.name
    yield f"{declared.name}() = default;"
    yield f"{head}({', '.join(parameters)}) {': ' * bool(copies)}{', '.join(copies)} {{ {body}}}"


def function(name: str, key: str, overload: Overload) -> str:
    options, results = overload.spelling.options, overload.results
    parameters = [_parameter(each) for each in overload.parameters if not each.cpp.template]
    for each in (result for result in results if result.cpp.out):
        text = f"{each.type} {each.name}[]" if each.cpp.length else f"{each.type}& {each.name}"
        parameters.insert(len(parameters) if each.cpp.place is None else each.cpp.place, text)
    returned = next((each.type for each in results if not each.cpp.out), "void")
    arguments = ", ".join([f'"{key}"', *(_sent(each, overload) for each in overload.sent)])
    if "sender" in options or not results:
        body = f"return {options.get('sender', '::aicore::send')}({arguments});"
    else:
        body = f"::aicore::write({arguments}); auto* answer_ = ::aicore::finish_with_answer(); {_answers(results)}"
    text = f"{_template(_template_parameters(overload))}{_INLINE} {returned} {name}({', '.join(parameters)})"
    return within(overload.spelling.namespace, f"{text} {{ {body} }}")


def _parameter(each: Parameter) -> str:
    kind = f"{each.type} const*" if each.cpp.length else f"{each.spelling}_t" if each.is_deduced else each.type
    return f"{kind} {each.spelling}_" + (f" = {each.default}" if each.default else "")


def _sent(each: Parameter, overload: Overload) -> str:
    name = f"{each.spelling}_"
    if each.cpp.sent:
        return each.cpp.sent.format(name).replace("$Name", overload.spelling.names[0])
    if each.is_type:
        return f"::aicore::Type<{each.type}>{{}}"
    if each.cpp.length:
        lengths = {other.name: f"{other.spelling}_" for other in overload.parameters}
        return f"::aicore::list({name}, {lengths.get(str(each.cpp.length), each.cpp.length)})"
    if each.is_field:
        place = [other for other in overload.parameters if not other.cpp.template].index(each)
        return f'::aicore::uncut("({place}", {name})'
    if each.is_deduced:
        return f"{each.type}({name})"
    may_be_device_memory = each.type.startswith("const ") and each.type.endswith("&") and not each.cpp.template
    is_ours = "Tensor<" in each.type or "sender" in overload.spelling.options
    return f"::aicore::watched({name})" if may_be_device_memory and not is_ours else name


def _answers(results: Sequence[Parameter]) -> str:
    """The numbers of the answer come in the order of the results."""
    statements, returned, place = [], "", 0
    for each in results:
        for target in [f"{each.name}[{n}]" for n in range(int(each.cpp.length or 0))] or [each.name]:
            value, place = f"::aicore::number<{each.type}>(answer_[{place}]);", place + 1
            if each.cpp.out:
                statements.append(f"::aicore::assigned({target}) = {value}")
            else:
                returned = f"return {value}"
    return " ".join([*statements, returned])


def _template_parameters(overload: Overload) -> list[str]:
    """Those that the spelling leaves out of its order follow. A field's type is deduced, so that nothing is cut."""
    options, defaults = (
        overload.spelling.options,
        {"P": "void", "Q": "void", **overload.spelling.options.get("type_defaults", {})},
    )
    values = {each.name: _parameter(each) for each in overload.parameters if each.cpp.template and not each.is_type}
    types = type_parameters(*overload.parameters, *overload.results)
    given = [name for name in options.get("template", ()) if name in values or name.isupper()]
    texts = [
        values.get(name) or f"class {name}" + (f" = {defaults[name]}" if name in defaults else "")
        for name in dict.fromkeys([*given, *types, *values])
    ]
    for each in overload.parameters:
        texts += [f"class {each.spelling}_t = {each.type}"] * each.is_deduced
        texts += [f"::aicore::IfWhole<{each.spelling}_t> = 0"] * each.is_field
        texts += [f"::aicore::{each.cpp.condition} = 0"] * bool(each.cpp.condition)
    return texts


def _template(parameters: Sequence[str]) -> str:
    return f"template <{', '.join(parameters)}> " if parameters else ""


def within(namespace: str, text: str) -> str:
    return f"namespace {namespace} {{ {text} }}" if namespace else text


def _put(template: str, parameter: str, body: str) -> str:
    return within("aicore", f"{template}{_INLINE} void put(Message& m, {parameter}) {{ {body} }}")
