"""Write C: exact literals, constant tables, and the kernels as one self-contained text."""

import math
import re
import textwrap
from importlib import resources
from typing import Any

import numpy as np

_INCLUDE = re.compile(r'^#include "(\w+\.h)"\n', re.MULTILINE)


def kernel_text(*headers: str) -> str:
    """These headers, with all of treeframe's that they include put in once."""
    seen: set[str] = set()

    def expanded(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        folder = "include" if name in ("tf_vector.h", "tf_exp.h") else "kernels"
        text = resources.files("treeframe").joinpath(folder).joinpath(name).read_text("utf-8")
        return "".join(map(expanded, _INCLUDE.findall(text))) + _INCLUDE.sub("", text) + "\n"

    return "".join(map(expanded, headers))


def type_name(dtype: np.dtype) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, f"{dtype.name}_t")


def number(value: float, suffix: str = "") -> str:
    """A literal. Fractions are in hexadecimal, which no compiler can round."""
    if isinstance(value, int):
        return f"{value}u" if value >= 2**31 else str(value)
    if math.isnan(value):
        return "TF_NAN"
    if math.isinf(value):
        return "TF_INFINITY" if value > 0 else "-TF_INFINITY"
    if value.is_integer() and abs(value) < 2**24:
        return f"{value:.1f}{suffix}"
    return re.sub(r"\.?0*p", "p", value.hex()) + suffix


def string(text: str) -> str:
    """A literal in which nothing but letters, digits and harmless signs stands unescaped."""
    plain = re.compile(rb"[\w .,:;<>=+()\[\]-]")
    data = text.encode("utf-8", "backslashreplace")
    pieces = (chr(byte) if plain.match(bytes([byte])) else f"\\{byte:03o}" for byte in data)
    return f'"{"".join(pieces)}"'


def _initialisers(array: np.ndarray) -> list[str]:
    """One for each element along the first axis."""
    if array.dtype.names or array.ndim > 1:
        parts = [array[name] for name in array.dtype.names] if array.dtype.names else list(array.T)
        return [f"{{{','.join(row)}}}" for row in zip(*map(_initialisers, parts), strict=True)]
    suffix = "f" if array.dtype == np.float32 else ""
    return [number(value, suffix) for value in array.tolist()]


def listing(items: list[str]) -> str:
    """Initialisers in braces, as many to a line as fit."""
    per_line = max(1, 96 // (max(map(len, items)) + 2))
    lines = (", ".join(items[i : i + per_line]) for i in range(0, len(items), per_line))
    return "{\n    " + ",\n    ".join(lines) + "\n}"


def struct(c_type: str, name: str, tables: Any, **others: str) -> str:
    """A named tuple of integers and arrays as a constant struct, after its arrays.

    An array of records has the C type named in its dtype's metadata.
    """
    arrays, fields = [], {}
    for field, value in tables._asdict().items():
        fields[field] = f"{name}_{field}" if isinstance(value, np.ndarray) else str(value)
        if isinstance(value, np.ndarray):
            dtype = value.dtype
            element = dtype.metadata["c_type"] if dtype.metadata else type_name(dtype)
            content = value.ravel() if value.size else np.zeros(1, dtype)  # C has no empty arrays
            body = listing(_initialisers(content))
            arrays.append(f"static const {element} {fields[field]}[] = {body};\n\n")
    members = "".join(f".{field} = {value},\n" for field, value in (fields | others).items())
    members = textwrap.indent(members, "    ")
    return f"{''.join(arrays)}static const {c_type} {name} = {{\n{members}}};\n\n"


def record(c_type: str, fields: list[Any], align: bool = True) -> np.dtype:
    """The dtype of a C struct."""
    return np.dtype(fields, align=align, metadata={"c_type": c_type})


def words(c_type: str, names: str, *more: Any) -> np.dtype:
    """That of a struct which starts with these `uint32_t`."""
    return record(c_type, [*((name, np.uint32) for name in names.split()), *more])
