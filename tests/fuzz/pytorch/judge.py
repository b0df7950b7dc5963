"""Runs a program through one of Tenon's fronts, and compares each element with eager PyTorch's."""

from typing import NamedTuple

import torch

import tenon
import tenon.pytorch
from fuzz.pytorch.grow import GRAPH_BREAK

# The portable target needs no immintrin.h, which takes longer to read than these programs take to compile.
OPTIONS = {"threads": 1, "target": "llvm"}
# The first keeps Dynamo from running a program itself. The others save time on graphs as small as these.
DYNAMO_SETTINGS = {
    "fail_on_recompile_limit_hit": True,
    "run_gc_after_compile": False,
    "fake_tensor_cache_enabled": False,
}
FRONTS = ("tenon.compile", "torch.compile")


class Failure(NamedTuple):
    kind: str  # "wrong", "crash", or "refused" and a code
    message: str


class WrongError(Exception):
    pass


def compare(what, found, wanted, is_rounded=False):
    """All but a program's last operators are exact. Softmax may flush its least results."""
    tolerances = {"rtol": 1e-5, "atol": 2.0**-126} if is_rounded else {"rtol": 0, "atol": 0}
    try:
        torch.testing.assert_close(torch.as_tensor(found), torch.as_tensor(wanted), equal_nan=True, **tolerances)
    except AssertionError as error:
        raise WrongError(f"{what}: {' '.join(str(error).split())}") from None


def compare_results(program, what, found, wanted):
    if len(found) != len(wanted):
        raise WrongError(f"{what}: {len(found)} results for {len(wanted)}")
    for text, ours, theirs in zip(program.results, found, wanted, strict=True):
        compare(f"{what}, {text}", ours, theirs, is_rounded=not text.isidentifier())


def through_tenon_compile(program):
    module_type = program.module_type()
    example, _ = program.arguments(program.calls[0], is_dense=True)
    axes = program.dynamic_axes()
    model, eager = tenon.compile(module_type(), example_inputs=example, dynamic_shapes=axes, **OPTIONS), module_type()
    for i, call in enumerate(program.calls):
        ours, theirs, untouched = (program.arguments(call, is_dense=True)[0] for _ in range(3))
        found = list(model.run([tensor.numpy() for tensor in ours]).values())
        compare_results(program, f"call {i}", found, eager(*theirs))
        for name, after, before in zip("xy", ours, untouched, strict=True):
            compare(f"call {i}, the caller's {name}", after, before)


def strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1 and tensor.numel()]


def through_torch_compile(program):
    """What becomes of the arguments counts too, and so do the results' strides, and what a write to each changes."""
    graphs = []

    def counting(graph, examples):
        graphs.append(graph)
        return tenon.pytorch.backend(graph, examples, OPTIONS)

    torch.compiler.reset()
    module_type = program.module_type()
    module, eager = module_type(), module_type()
    has_break = GRAPH_BREAK in program.statements
    fast = torch.compile(module, backend=counting, fullgraph=not has_break)
    for i, call in enumerate(program.calls):
        (ours, our_memory), (theirs, their_memory) = (program.arguments(call, is_dense=False) for _ in range(2))
        for tensor, axes in zip(ours, program.dynamic_axes(), strict=True):
            torch._dynamo.maybe_mark_dynamic(tensor, list(axes) if program.is_marked else [])
        found, wanted = fast(*ours), eager(*theirs)
        others = [*zip(["x", "y", "a", "b"], ours + our_memory, theirs + their_memory, strict=True)]
        others.append(("state", module.state, eager.state))
        tensors = [entry for entry in zip(program.results, found, wanted, strict=True) if torch.is_tensor(entry[2])]
        for what in (f"call {i}", f"call {i}, after filling each result"):
            compare_results(program, what, found, wanted)
            for name, after, expected in others:
                compare(f"{what}, {name}", after, expected)
            for mark, (name, result, expected) in enumerate(tensors):
                compare(f"{what}, the strides of {name}", strides(result), strides(expected))
                result.fill_(mark), expected.fill_(mark)
    if not graphs:
        raise tenon.TenonError("no-graph", "Dynamo ran it all itself")


@torch.no_grad()
def judge(program, front):
    """None if every call is compiled, and right."""
    try:
        with torch._dynamo.config.patch(DYNAMO_SETTINGS):
            (through_tenon_compile if front == "tenon.compile" else through_torch_compile)(program)
    except WrongError as error:
        return Failure("wrong", str(error))
    except tenon.TenonError as error:
        return Failure("crash" if error.code == "internal" else f"refused {error.code}", str(error))
    except torch._dynamo.exc.UserError as error:  # while tracing, before any backend sees the graph
        return Failure("refused by Dynamo", str(error))
    except Exception as error:
        return Failure("crash", f"{type(error).__name__}: {error}")
    return None
