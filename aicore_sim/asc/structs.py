"""`Struct`: tiling data that the host fills in and a kernel reads, each field with its own type."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from aicore_sim.asc.arithmetic import number
from aicore_sim.isa.dtypes import DataType, as_dtype

_REQUIRED: Any = object()


class Field:
    """A number in a `Struct`. `name` and `enum` only shape the C++ that pyasc generates."""

    def __init__(
        self, dtype: DataType, default: Any = _REQUIRED, name: str | None = None, enum: str | None = None
    ) -> None:
        self.dtype = as_dtype(dtype)
        self.default = default
        self.layout: np.dtype[Any] = self.dtype.dtype

    def stored(self, value: Any) -> Any:
        return number(value, self.dtype)


class StructField:
    """A `Struct` inside another. It is held by value."""

    def __init__(self, struct_cls: type[Struct], default: Struct | None = None, name: str | None = None) -> None:
        self.struct_cls = struct_cls
        self.default = struct_cls() if default is None else default
        self.layout = struct_cls.layout

    def stored(self, value: Any) -> Any:
        if not isinstance(value, self.struct_cls):
            raise TypeError(f"this field holds a {self.struct_cls.__name__}, not {type(value).__name__}")
        return value.create_local()


class Struct:
    """Subclass it, with a `Field` or `StructField` for each member. Every core works on its own copy."""

    struct_fields: ClassVar[dict[str, Field | StructField]] = {}
    layout: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls, pack: int = 8) -> None:
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Field | StructField)}
        cls.struct_fields = cls.struct_fields | own
        if not cls.struct_fields:
            raise TypeError(f"struct {cls.__name__} needs at least one field")
        cls.layout = _c_layout(cls.struct_fields, pack)

    def __init__(self, **values: Any) -> None:
        for name, value in ({name: field.default for name, field in self.struct_fields.items()} | values).items():
            if value is _REQUIRED:
                raise TypeError(f"{type(self).__name__} needs a value for {name!r}, which has no default")
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.struct_fields:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        vars(self)[name] = self.struct_fields[name].stored(value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def create_local(self) -> Self:
        """An independent copy."""
        local = object.__new__(type(self))
        Struct.__init__(local, **vars(self))
        return local

    def pack(self) -> bytes:
        """The bytes of the equivalent C struct."""
        data = bytearray(self.layout.itemsize)
        for name, (layout, offset, *_) in (self.layout.fields or {}).items():
            value = getattr(self, name)
            packed = value.pack() if isinstance(value, Struct) else np.array(value, layout).tobytes()
            data[offset : offset + len(packed)] = packed
        return bytes(data)


def _c_layout(fields: dict[str, Field | StructField], pack: int) -> np.dtype[Any]:
    offsets, end, widest = [], 0, 1
    for field in fields.values():
        nested = field.layout.metadata
        alignment = min(pack, nested["alignment"] if nested else field.layout.itemsize)
        offsets.append(end + -end % alignment)
        end, widest = offsets[-1] + field.layout.itemsize, max(widest, alignment)
    formats = [field.layout for field in fields.values()]
    members: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": end + -end % widest}
    layout: np.dtype[Any] = np.dtype(members, metadata={"alignment": widest})
    return layout
