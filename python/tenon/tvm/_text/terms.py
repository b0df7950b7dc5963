"""Prints the parts of Relay's text that hold no expression: names, literals, attributes, types and the metadata."""

import base64
import json
import math
import re
from typing import Any

import numpy as np

from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon.tvm._ir import scalar
from tenon.tvm._ir.types import Type, TypeVar
from tenon.tvm._params import write_tensor

_SUFFIXES = {"int16": "i16", "int32": "", "int64": "i64", "float16": "f16", "float32": "f", "float64": "f64"}
_WORD = re.compile(r"[A-Za-z_]\w*(\.\w+)*", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*([./]\w+)*", re.ASCII)


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def name_text(name: str) -> str:
    return name if _NAME.fullmatch(name) else quoted(name)


def word_text(word: str) -> str:
    if not _WORD.fullmatch(word):
        raise TenonError(
            "invalid-relay", f"{word!r} cannot be written as the name of an operator, a type or an attribute"
        )
    return word


def comment_text(text: str) -> str:
    return f" /* {text.replace('*/', '* /').replace('/*', '/ *').replace(chr(10), ' ')} */"


def literal(array: Array) -> str | None:
    if array.ndim or (array.dtype.name not in _SUFFIXES and array.dtype != bool):
        return None
    return str(array[()]).removesuffix(".0") + _SUFFIXES.get(array.dtype.name, "")


class Terms:
    """Collects the metadata of what it prints."""

    def __init__(self) -> None:
        self._tables: dict[str, list[Any]] = {}
        self._references: dict[int, str] = {}

    def reference(self, key: str, entry: Any) -> str:
        if id(entry) not in self._references:
            table = self._tables.setdefault(key, [])
            self._references[id(entry)] = f"meta[{key}][{len(table)}]"
            table.append(entry)
        return self._references[id(entry)]

    def symbol(self, symbol: scalar.Var) -> str:
        return self.reference(f"tir.{type(symbol).__name__}", symbol)

    def setting(self, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(self.setting, value))}]"
        if isinstance(value, float):
            is_wide = math.isfinite(value) and abs(value) > float(np.finfo(np.float32).max)
            return repr(float(value)).removesuffix(".0") + ("f64" if is_wide else "f")
        if isinstance(value, scalar.Operation):
            message = f"an attribute may be a symbol, but not the expression {value}"
            raise TenonError("invalid-attribute", message, "compute it from relay.shape_of, and pass that expression")
        if isinstance(value, scalar.Var):
            return self.symbol(value)
        return quoted(value) if isinstance(value, str) else str(value)

    def _in_type(self, part: Any) -> str:
        return (
            word_text(part)
            if isinstance(part, str)
            else "?"
            if isinstance(part, scalar.Operation)
            else self.setting(part)
        )

    def type_variables(self, variables: list[TypeVar]) -> str:
        return f"[{', '.join(map(self.type, variables))}]" if variables else ""

    def type(self, type: Type) -> str:
        return type.text(self._in_type)

    def metadata(self) -> str:
        """In TVM's layout: nodes that refer to each other by their places."""
        nodes: list[dict[str, Any]] = [{"type_key": ""}, {"type_key": "Map", "keys": list(self._tables), "data": []}]
        arrays = []

        def add(node: dict[str, Any]) -> int:
            nodes.append(node)
            return len(nodes) - 1

        def add_entry(key: str, entry: Any) -> int:
            if isinstance(entry, scalar.Var):
                name = add({"type_key": "runtime.String", "repr_str": entry.name})
                attrs = {"dtype": entry.dtype, "name": str(name), "span": "0", "type_annotation": "0"}
            else:
                arrays.append(base64.b64encode(b"".join(write_tensor(np.asarray(entry.data)))).decode())
                attrs = {"_checked_type_": "0", "data": str(len(arrays) - 1), "span": "0", "virtual_device_": "0"}
            return add({"type_key": key, "attrs": attrs})

        for key, table in self._tables.items():
            nodes[1]["data"].append(add({"type_key": "Array", "data": [add_entry(key, entry) for entry in table]}))
        document = {"root": 1, "nodes": nodes, "b64ndarrays": arrays, "attrs": {"tvm_version": "0.19.0"}}
        return f"\n#[metadata]\n{json.dumps(document, indent=2)}" if self._tables else ""
