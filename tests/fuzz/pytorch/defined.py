"""Tells whether PyTorch defines a program's answer. It does not where the answer depends on the order in which
elements are written or terms are added, or on a cast of a float that no integer can hold."""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
FILLS = (aten.fill_, aten.zero_)
SUMS = (aten.sum, aten.cumsum, aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm)
LARGEST = 4096  # elements of a tensor


class UndefinedError(Exception):
    pass


def places(tensor):
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return torch.arange(count).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def check_write(operator, target, operands):
    own = places(target)
    if operator.overloadpacket not in FILLS and len(set(own.flatten().tolist())) < own.numel():
        raise UndefinedError("it writes one element twice")
    for operand in operands:
        if operand.untyped_storage().data_ptr() == target.untyped_storage().data_ptr():
            theirs = places(operand)
            is_elementwise = torch.Tag.pointwise in operator.tags or operator is aten.copy_.default
            if not (is_elementwise and torch.equal(own, theirs)) and torch.isin(theirs, own).any():
                raise UndefinedError("it reads what it is writing")


def check_sum(operator, arguments, keywords, result):
    """Each element must be exact, not finite, or ruled by terms so large that the rest are lost in any order."""
    floats = [value for value in arguments if torch.is_tensor(value) and value.is_floating_point()]
    if any((value.nan_to_num(0, 0, 0) * 32).frac().any() for value in floats):
        raise UndefinedError("its terms are too fine to add exactly")
    magnitude = operator(*(value.abs() if torch.is_tensor(value) else value for value in arguments), **keywords)
    if not ((magnitude < 2**13) | (magnitude == result.abs()) | ~result.isfinite()).all():
        raise UndefinedError("large terms cancel")


def check_cast(source, dtype):
    if source.is_floating_point() and dtype in (torch.int32, torch.int64) and not (source.abs() < 2**31).all():
        raise UndefinedError("it casts a float that is out of range")


class Watch(TorchDispatchMode):
    def __torch_dispatch__(self, operator, _types, arguments=(), keywords=None):
        keywords = keywords or {}
        if operator._schema.is_mutable and torch.Tag.inplace_view not in operator.tags:
            operands = torch.utils._pytree.tree_leaves(arguments[1:])
            check_write(operator, arguments[0], filter(torch.is_tensor, operands))
        if operator is aten.copy_.default:
            check_cast(arguments[1], arguments[0].dtype)
        elif operator is aten._to_copy.default:
            check_cast(arguments[0], keywords.get("dtype"))
        result = operator(*arguments, **keywords)
        if operator.overloadpacket in SUMS and result.is_floating_point():
            check_sum(operator, arguments, keywords, result)
        if torch.is_tensor(result) and result.numel() > LARGEST:
            raise UndefinedError("it is too large")
        return result


def run(program, returned=None, watch=True):
    """What the first call returns, or None unless every call has an answer, with dense arguments and with its own."""
    module_type, answers = program.module_type(returned), []
    try:
        for is_dense in {True, all(call.layout == "dense" for call in program.calls)}:
            module = module_type()
            for call in program.calls:
                arguments, _ = program.arguments(call, is_dense)
                with Watch() if watch else nullcontext():
                    answers.append(module(*arguments))
    except (UndefinedError, RuntimeError, IndexError, ValueError, TypeError, NameError, ZeroDivisionError):
        return None
    return answers[0]
