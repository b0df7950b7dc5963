"""`tvm.runtime.container`: TVM's containers are Python's own."""

from typing import Any

Array, Map, String, ShapeTuple = list, dict, str, tuple


class ADT(list[Any]):
    """The result of a function that returns a tuple."""

    tag = 0


def tuple_object(fields: Any = ()) -> ADT:
    return ADT(fields)
