"""Refuses a module whose `forward` keeps state in Python objects, which an export would freeze at its first call.

Not every change is state. `forward` may store what it never reads, as `weight_norm` does, or fill a cache.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import torch
from torch.fx.experimental import proxy_tensor
from torch.utils import _pytree as pytree

from tenon._binding.error import TenonError
from tenon._frontends.torch.attributes import Contents, Snapshot, is_equal, is_plain_tensor
from tenon._frontends.torch.examples import Examples


class _Unreadable:
    """Replaces a value, to detect whether `forward` uses it. Operations that are not defined here fail anyway."""

    def _fail(self, *_: Any) -> NoReturn:
        raise TypeError("forward reads what an earlier call stored")

    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = __format__ = _fail


def _depends_on(inputs: Any, values: Any) -> bool:
    """While tracing, whether any value follows from the inputs' elements or dynamic sizes."""
    tracer = proxy_tensor.get_proxy_mode().tracer

    def nodes_of(leaves: Any) -> list[Any]:
        slots = [proxy_tensor.get_proxy_slot(leaf, tracer, None) for leaf in leaves if torch.is_tensor(leaf)]
        return [slot.proxy.node for slot in slots if slot is not None]

    reached = set(nodes_of(pytree.tree_leaves(inputs)))
    for node in tracer.graph.nodes:
        if not reached.isdisjoint(node.all_input_nodes):
            reached.add(node)
    is_symbolic = any(isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) for value in values)
    return is_symbolic or not reached.isdisjoint(nodes_of(values))


class _Watch:
    """Records what a traced call changes, and undoes it. `planted` is put in the holders before the call."""

    def __init__(self, module: Any, planted: dict[str, Contents]) -> None:
        self.module = module
        self.planted = planted
        self.before: Snapshot | None = None
        self.left: dict[str, Contents] = {}  # the holders as the call left them, with each new value made unreadable
        self.names: list[str] = []
        self.follows_inputs = False

    def _undo(self) -> None:
        if self.before is not None:
            self.before.restore()
        self.before = None

    def _start(self, *_: Any) -> None:
        self._undo()  # an export that failed is tried again in other ways
        self.before = Snapshot(self.module)
        for place, contents in self.planted.items():
            self.before.holders[place][0].write(contents)

    def _finish(self, _module: Any, arguments: Any, keywords: Any, _result: Any) -> None:
        before = self.before
        if before is not None and (changes := before.changes()):
            self.names = [before.holders[place][0].names(keys[0]) for place, (_, keys) in changes.items()]
            self.left |= {
                place: new | {key: _Unreadable() for key in keys if key in new}
                for place, (new, keys) in changes.items()
            }
            self.follows_inputs |= _depends_on((arguments, keywords), Snapshot(self.module).values.values())
        self._undo()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.callback(self._undo)
            stack.enter_context(self.module.register_forward_pre_hook(self._start, prepend=True))
            stack.enter_context(self.module.register_forward_hook(self._finish, with_kwargs=True))
            yield


def _only_stores(first: _Watch, program: Any, export: Callable[[], Any]) -> bool:
    """Whether a second call does the same without reading what the first stored."""
    second = _Watch(first.module, first.left)
    with contextlib.suppress(Exception), second.watching():
        again = export()
        keys = [{place: list(contents) for place, contents in watch.left.items()} for watch in (first, second)]
        return keys[0] == keys[1] and str(again.graph) == str(program.graph)
    return False


def copy_of(module: Any, copies: dict[int, Any]) -> Any:
    """`copies` is the memo of `copy.deepcopy`, which by itself refuses a tensor that has a gradient function."""
    for value in Snapshot(module).values.values():
        if torch.is_tensor(value) and not value.is_leaf:
            copies[id(value)] = value.detach().clone()
    return copy.deepcopy(module, copies)


def _only_fills_caches(module: Any, examples: Examples) -> bool:
    """Whether a second call, run for real on a copy, changes nothing more and gives the first one's answer."""
    generator = torch.Generator().manual_seed(0)

    def call(twin: Any) -> list[Any]:
        generator.manual_seed(0)
        inputs = examples.map_tensors(lambda tensor, dims: (draw(tensor), dims))
        return list(pytree.tree_leaves(twin(*inputs.positional, **inputs.keywords)))

    def draw(like: Any) -> Any:
        return torch.rand(like.shape, generator=generator).to(like) if like.is_floating_point() else like.clone()

    with contextlib.suppress(Exception), contextlib.ExitStack() as stack, torch.no_grad():
        twin = copy_of(module, {}).eval()
        stack.callback(Snapshot(twin).restore)  # it shares its functions' variables with the module
        first, filled = call(twin), Snapshot(twin)
        second = call(twin)
        return not filled.changes(is_equal) and len(first) == len(second) and all(map(is_equal, first, second))
    return False


def refuse_state(names: list[str]) -> TenonError:
    message = f"forward changes {', '.join(names[:3])}, but a compiled model keeps only buffers between runs"
    help = "hold it in a tensor from register_buffer; if it is only a cache, call the module once first"
    return TenonError("not-inference", message, help)


@contextlib.contextmanager
def _keeping_tensors(module: Any) -> Iterator[None]:
    """Tracing replaces only parameters and buffers, so it really changes any other tensor that `forward` writes."""
    traced, snapshot = set(map(id, [*module.parameters(), *module.buffers()])), Snapshot(module)
    plain = {key: value for key, value in snapshot.values.items() if is_plain_tensor(value) and key not in traced}
    originals = {key: tensor.detach().clone() for key, tensor in plain.items()}
    try:
        yield
    finally:
        changed = [key for key, tensor in plain.items() if not is_equal(tensor, originals[key])]
        for key in changed:
            plain[key].data.copy_(originals[key])
    if changed:
        raise refuse_state([snapshot.paths[key] for key in changed])


def export_stateless(module: Any, examples: Examples, export: Callable[[], Any]) -> Any:
    """Calls `export`, and leaves the module as it was."""
    watch = _Watch(module, {})
    with _keeping_tensors(module), watch.watching():
        program = export()
    if not watch.names or _only_stores(watch, program, export):
        return program
    if not watch.follows_inputs and _only_fills_caches(module, examples):
        return program
    raise refuse_state(watch.names)
