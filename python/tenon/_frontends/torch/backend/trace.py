"""Traces one of Dynamo's graphs into ATen's operators. It uses Dynamo's own symbols for sizes, so that Dynamo guards
whatever tracing assumes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import TracingContext
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import PropagateUnbackedSymInts
from torch.fx.traceback import preserve_node_meta
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.utils.stateless import _reparametrize_module
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from tenon._binding.error import TenonError
from tenon._frontends.torch.backend.symbols import formulas

_INFERENCE_SWITCHES = (torch.autograd.grad_mode._enter_inference_mode, torch.autograd.grad_mode._exit_inference_mode)
_AUTOCAST_SWITCHES = (torch.amp._enter_autocast, torch.amp._exit_autocast)
_SWITCHES = (torch._C._set_grad_enabled, *_AUTOCAST_SWITCHES)


@dataclass
class Trace:
    """Arguments are Dynamo's, and then the tensors that its graph holds as attributes."""

    module: Any
    arguments: list[Any]  # fake tensors and symbolic numbers
    inputs: dict[Any, int]  # the argument that each placeholder stands for
    outputs: list[Any]  # fake too


def refusal(what: str, code: str = "unsupported-model") -> TenonError:
    help = "move that step to a function marked with @torch.compiler.disable, which PyTorch runs itself"
    return TenonError(code, f"the graph {what}", help)


def storage_of(tensor: Any) -> StorageWeakRef:
    return StorageWeakRef(tensor.untyped_storage())


def layout_of(tensor: Any) -> Any:
    return formulas((tensor.shape, tensor.stride(), tensor.storage_offset()))


def place_of(tensor: Any) -> Any:
    return storage_of(tensor), layout_of(tensor)


def require_plain(tensor: Any) -> None:
    if tensor.device.type != "cpu":
        message = f"the graph has a tensor on {tensor.device}, but this back end takes only CPU tensors"
        raise TenonError("bad-array", message, 'move the module and its inputs with .to("cpu")')
    if tensor.layout != torch.strided or tensor.is_nested or is_traceable_wrapper_subclass(tensor):
        raise refusal("takes or returns a tensor that is sparse, nested or a wrapper of others", "unsupported-type")


def attributes(module: Any) -> dict[str, Callable[[], Any]]:
    """Under some settings Dynamo leaves weights in its graph. These functions read them."""
    names = [name for name, _ in (*module.named_parameters(), *module.named_buffers())]
    names += [node.target for node in module.graph.find_nodes(op="get_attr")]
    return {name: partial(attrgetter(name), module) for name in names if torch.is_tensor(attrgetter(name)(module))}


class _Interpreter(PropagateUnbackedSymInts):
    def run_node(self, node: Any) -> Any:
        """Dynamo passes a float as a tensor, even where it has had to fix the value, and so guards it."""
        example = node.meta.get("example_value")
        if isinstance(example, torch.SymFloat) and example.node.expr.is_number:
            return float(example.node.expr)
        return super().run_node(node)

    def call_function(self, target: Any, arguments: Any, keywords: Any) -> Any:
        if target is torch._C._autograd._get_data_attr:  # which the tracer cannot follow
            return arguments[0].detach()
        if target is torch.Tensor.set_ and len(arguments) == 2 and place_of(arguments[0]) == place_of(arguments[1]):
            return arguments[0]  # the last step of `x.data += 1`
        if target is torch.ops.higher_order.tag_activation_checkpoint:
            return arguments[0](*arguments[1:])
        if target in _SWITCHES:
            with torch._C.DisableTorchFunction():  # or the tracer would record the call, and not make it
                return target(*arguments)
        return None if target in _INFERENCE_SWITCHES else super().call_function(target, arguments, keywords)


def _fresh(example: Any) -> Any:
    """A fake tensor that shares no memory and has no gradient."""
    require_plain(example)
    fresh = torch.empty_strided(example.shape, example.stride(), dtype=example.dtype, device="cpu")
    if isinstance(getattr(example, "item_memo", None), torch.SymFloat):  # it stands for one of Python's floats
        fresh.item_memo = example.item_memo
    return fresh


def _tidy(module: Any) -> None:
    """Removes autocast's nodes, whose effect is already in the results' types.

    Of Dynamo's metadata on a node, it keeps the two entries that errors use.
    """
    for node in reversed(module.graph.nodes):
        if node.target in _SWITCHES:
            module.graph.erase_node(node)
            continue
        stack = node.meta.get("nn_module_stack", {})
        node.meta = {key: node.meta[key] for key in ("val", "stack_trace") if key in node.meta}
        if stack:
            path = list(stack.values())[-1][0].replace("._modules['", ".").replace("']", "").removeprefix("L['")
            node.meta["nn_module_stack"] = {"module": (path.removeprefix("self").lstrip("."), "Module")}


def trace(module: Any, examples: Sequence[Any], names: Sequence[str], decompositions: Mapping[Any, Any]) -> Trace:
    """`examples` and `names` have an entry for each argument."""
    entered, left = (len(module.graph.find_nodes(op="call_function", target=step)) for step in _AUTOCAST_SWITCHES)
    if entered != left:
        raise refusal("enters or leaves autocast outside a `with` block")
    held = list(attributes(module))
    count = len(examples) - len(held)
    outputs: list[Any] = []

    def run(*_inputs: Any) -> list[Any]:
        with _reparametrize_module(module, dict(zip(held, arguments[count:], strict=True)), tie_weights=True):
            outputs.extend(_Interpreter(module).run(*arguments[:count]))
        return outputs

    # In inference mode, views would know nothing of their bases. This guard also undoes the graph's own switches.
    with TracingContext.get().fake_mode, torch.inference_mode(False), enable_python_dispatcher():
        arguments = [_fresh(example) if torch.is_tensor(example) else example for example in examples]
        sizes = (size for value in arguments if torch.is_tensor(value) for size in value.shape)
        # Dynamo passes dynamic sizes as arguments too. Read from their tensors, they are known to be the same.
        axes = {size.node.expr: size for size in sizes if isinstance(size, torch.SymInt)}
        places = []
        for place, value in enumerate(arguments):
            if isinstance(value, torch.SymInt) and (value.node.expr in axes or value.node.expr.is_number):
                arguments[place] = axes[value.node.expr] if value.node.expr in axes else int(value.node.expr)
            elif isinstance(value, torch.Tensor | torch.SymInt):
                places.append(place)
        # Layers stay whole if traced before dispatch, but vmap and its kin leave plain operators only after it.
        is_early = not any("functorch" in str(getattr(node.target, "__module__", "")) for node in module.graph.nodes)
        with preserve_node_meta():  # so that errors name the user's lines, not these
            traced = make_fx(run, decompositions, pre_dispatch=is_early)(*(arguments[place] for place in places))
    _tidy(traced)
    inputs = dict(zip(traced.graph.find_nodes(op="placeholder"), places, strict=True))
    for node, place in inputs.items():
        node._rename(names[place])
        node.target = node.name
    return Trace(traced, arguments, inputs, outputs)
