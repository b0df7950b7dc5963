"""`tvm.relay.op`. Most functions come from the library's table; those here differ from their operators."""

from collections.abc import Sequence
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Call, Constant, Expr, Tuple, TupleWrapper, const
from tenon.tvm._ir.operators import OpPattern, call, call_by_name, functions_in
from tenon.tvm.relay.op import annotation, image, nn, op, vision
from tenon.tvm.relay.op.op import (
    get,
    register_compute,
    register_injective_schedule,
    register_pattern,
    register_schedule,
)

globals().update(functions_in(""))
__getattr__ = absent_members(__name__)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: str = "float32") -> Call:
    bounds = (0, start) if stop is None else (start, stop)
    return call(
        "arange",
        *(each if isinstance(each, Expr) else const(each, dtype) for each in (*bounds, 1 if step is None else step)),
        dtype=dtype,
    )


def split(data: Expr, indices_or_sections: Any, axis: int = 0) -> TupleWrapper:
    parts = call("split", data, indices_or_sections=indices_or_sections, axis=axis)
    given = parts.attrs.indices_or_sections
    return TupleWrapper(parts, given if isinstance(given, int) else len(given) + 1)


def meshgrid(data: Sequence[Expr], indexing: str = "ij") -> TupleWrapper:
    return TupleWrapper(call("meshgrid", data, indexing=indexing), len(data))


def reverse_reshape(data: Expr, newshape: Any) -> Call:
    return call("contrib_reverse_reshape", data, newshape=newshape)


def strided_slice(
    data: Expr, begin: Any, end: Any, strides: Any = None, axes: Any = None, slice_mode: str = "end"
) -> Call:
    given = {"begin": begin, "end": end, "strides": [1] if strides is None else strides}
    return call_by_name("strided_slice", {"data": data, **given, "axes": axes, "slice_mode": slice_mode})


def strided_set(data: Expr, v: Expr, begin: Any, end: Any, strides: Any = None) -> Call:
    return call("strided_set", data, v, begin, end, [1] if strides is None else strides)


def matrix_set_diag(data: Expr, diagonal: Expr, k: Any = 0, align: str = "RIGHT_LEFT") -> Call:
    ends = list(k) if isinstance(k, Sequence) else [k]
    above, below = (side == "RIGHT" for side in align.split("_"))
    return call(
        "matrix_set_diag",
        data,
        diagonal,
        k1=ends[0],
        k2=ends[-1],
        super_diag_right_align=above,
        sub_diag_right_align=below,
    )


def sparse_to_dense(sparse_indices: Expr, output_shape: Any, sparse_values: Expr, default_value: Any = 0) -> Call:
    return call_by_name("sparse_to_dense", locals())


def sparse_reshape(sparse_indices: Expr, prev_shape: Expr, new_shape: Expr) -> TupleWrapper:
    return TupleWrapper(call("sparse_reshape", sparse_indices, prev_shape, new_shape), 2)


def unique(data: Expr, is_sorted: bool = True, return_counts: bool = False) -> TupleWrapper:
    return TupleWrapper(call("unique", data, sorted=is_sorted, return_counts=return_counts), 5 if return_counts else 4)


def topk(
    data: Expr, k: Any = 1, axis: int = -1, ret_type: str = "both", is_ascend: bool = False, dtype: str = "int32"
) -> Any:
    found = call_by_name("topk", {**locals(), "k": k.data.numpy().item() if isinstance(k, Constant) else k})
    return TupleWrapper(found, 2) if ret_type == "both" else found


def variance(
    data: Expr,
    axis: Any = None,
    keepdims: bool = False,
    exclude: bool = False,
    unbiased: bool = False,
    with_mean: Expr | None = None,
) -> Call:
    center = with_mean or call("mean", data, axis=axis, keepdims=True, exclude=exclude)
    return call("variance", data, center, axis=axis, keepdims=keepdims, exclude=exclude, unbiased=unbiased)


def std(data: Expr, axis: Any = None, keepdims: bool = False, exclude: bool = False, unbiased: bool = False) -> Call:
    return call("sqrt", variance(data, axis, keepdims, exclude, unbiased))


def mean_variance(
    data: Expr, axis: Any = None, keepdims: bool = False, exclude: bool = False, unbiased: bool = False
) -> TupleWrapper:
    center = call("mean", data, axis=axis, keepdims=keepdims, exclude=exclude)
    return TupleWrapper(Tuple([center, variance(data, axis, keepdims, exclude, unbiased)]), 2)


def mean_std(data: Expr, axis: Any = None, keepdims: bool = False, exclude: bool = False) -> TupleWrapper:
    center = call("mean", data, axis=axis, keepdims=keepdims, exclude=exclude)
    return TupleWrapper(Tuple([center, std(data, axis, keepdims, exclude)]), 2)


OPERATORS = [*functions_in(""), "reverse_reshape", "std", "mean_variance", "mean_std"]
__all__ = [
    "OpPattern",
    "annotation",
    "get",
    "image",
    "nn",
    "op",
    "register_compute",
    "register_injective_schedule",
    "register_pattern",
    "register_schedule",
    "vision",
]
__all__ += OPERATORS
