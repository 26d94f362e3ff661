"""Shapes and types, as users write them on a command line."""

import re


def parse_shape(text: str) -> tuple[int, ...]:
    """``64x128``, ``64,128`` or ``(64, 128)``."""
    sizes = [size for size in re.split(r"[x\N{MULTIPLICATION SIGN},*\s]+", text.lower().strip("()[] ")) if size]
    if not all(size.isdecimal() for size in sizes) or not (sizes or text.strip() in ("()", "[]")):
        raise ValueError(f"{text!r} is not a shape: write whole numbers, such as 64x128")
    return tuple(map(int, sizes))


def parse_dtype(text: str) -> str:
    short = {"half": "float16", "float": "float32", "double": "float64", "qasymm8": "uint8", "qasymm8_signed": "int8"}
    name = text.strip().lower()
    prefixes = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "u": "uint"}
    if match := re.fullmatch(r"(f|fp|bf|i|u)(8|16|32|64)", name):
        return prefixes[match[1]] + match[2]
    return short.get(name, name)
