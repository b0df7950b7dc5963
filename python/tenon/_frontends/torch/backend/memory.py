"""Moves values between a model's dense arrays and PyTorch's tensors, which have strides and may overlap."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch

from tenon._binding.error import TenonError
from tenon._frontends.torch.backend.program import Groups, layout_names, memory_name


def _span(tensor: Any) -> tuple[int, int]:
    """The addresses at which a tensor starts and ends."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _may_overlap_itself(tensor: Any) -> bool:
    reach = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += (size - 1) * stride
    return False


def overlapping(inputs: Mapping[str, Any], written: Collection[str]) -> Groups:
    """The groups of inputs whose memory overlaps, so that a write to one element may change others."""
    if not written:
        return ()
    tensors = {name: value for name, value in inputs.items() if isinstance(value, torch.Tensor) and value.numel()}
    groups: list[list[str]] = []
    reach = 0
    for (start, end), name in sorted((_span(tensor), name) for name, tensor in tensors.items()):
        if start >= reach:
            groups.append([])
        groups[-1].append(name)
        reach = max(reach, end)
    changed = (sorted(group) for group in groups if any(name in written for name in group))
    return tuple(sorted(tuple(group) for group in changed if len(group) > 1 or _may_overlap_itself(tensors[group[0]])))


def shared(group: Sequence[str], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The model's extra inputs for such a group: a copy of the memory, and where each tensor lies in it."""
    tensors = [inputs[name] for name in group]
    starts, ends = zip(*map(_span, tensors), strict=True)
    dtype, width, first = tensors[0].dtype, tensors[0].element_size(), min(starts)
    if any(tensor.dtype != dtype or (tensor.data_ptr() - first) % width for tensor in tensors):
        message = f"the graph changes memory that {' and '.join(group)} share, with different element types"
        raise TenonError("unsupported-input", message, "pass a clone() of one of them")
    memory = torch.zeros((max(ends) - first) // width, dtype=dtype, device="cpu")
    further = {memory_name(group): memory}
    for name, tensor, start in zip(group, tensors, starts, strict=True):
        offset = (start - first) // width
        write(memory.as_strided(tensor.shape, tensor.stride(), offset), tensor)
        further |= zip(layout_names(name, tensor.dim()), (offset, *tensor.stride()), strict=True)
    return further


def write(target: Any, values: Any) -> None:
    """PyTorch refuses to copy into an expanded axis, even values that are all the same along it."""
    once = tuple(slice(None if stride else 1) for stride in target.stride())
    target[once].copy_(values[once])


def laid_out(values: Any, strides: Sequence[int]) -> Any:
    if values.stride() == tuple(strides):
        return values
    result = torch.empty_strided(values.shape, strides, dtype=values.dtype, device="cpu")
    write(result, values)
    return result


def view_of(owner: Any, dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """`offset` counts bytes from the owner's first element."""
    start = (owner.storage_offset() * owner.element_size() + offset) // dtype.itemsize
    if owner.is_complex() and not dtype.is_complex:
        owner = torch.view_as_real(owner)
    if owner.dtype == dtype:
        return owner.as_strided(shape, strides, start)
    return torch.empty(0, dtype=dtype, device="cpu").set_(owner.untyped_storage(), start, shape, strides)
