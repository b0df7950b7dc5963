"""`tvm.relay.vision`."""

from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import TupleWrapper
from tenon.tvm._ir.operators import functions_in

_plain = functions_in("vision")
globals().update(_plain)
__getattr__ = absent_members(__name__)


def get_valid_counts(*args: Any, **kwargs: Any) -> TupleWrapper:
    return TupleWrapper(_plain["get_valid_counts"](*args, **kwargs), 3)


def multibox_transform_loc(*args: Any, **kwargs: Any) -> TupleWrapper:
    return TupleWrapper(_plain["multibox_transform_loc"](*args, **kwargs), 2)


def all_class_non_max_suppression(*args: Any, **kwargs: Any) -> TupleWrapper:
    return TupleWrapper(_plain["all_class_non_max_suppression"](*args, **kwargs), 2)


def non_max_suppression(*args: Any, **kwargs: Any) -> Any:
    found = _plain["non_max_suppression"](*args, **kwargs)
    return TupleWrapper(found, 2) if found.attrs.return_indices else found
