"""TorchScript's `if` and loops. Those that sizes and settings decide are unrolled, and the others become regions."""

import contextlib
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree as pytree

from tenon._frontends.torch.regions import UNDEFINED, DynamicList, Learnt, RegionError, Regions, depends_on_values
from tenon._frontends.torch.script import quantized
from tenon._frontends.torch.script.nodes import refuse, walk
from tenon._frontends.torch.script.operators import ScriptError, plain

# A list whose length is dynamic holds one DynamicList in place of its items, so that every name for it sees that.
_ON_DYNAMIC_LISTS: dict[str, Callable[..., Any]] = {
    "aten::__getitem__": DynamicList.item,
    "aten::cat": lambda items, axis: items.join(axis, stacks=False),
    "aten::len": DynamicList.length,
    "aten::stack": lambda items, axis: items.join(axis, stacks=True),
}


def _is_dynamic_list(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, DynamicList) for item in value[:1])


def _settled(condition: Any) -> Any:
    """True or False if that is certain, and otherwise the condition."""
    if not isinstance(condition, torch.SymBool):
        return bool(condition)
    return statically_known_true(condition) or (not statically_known_true(torch.sym_not(condition)) and condition)


def _read_by(node: Any) -> list[int]:
    """The values that a node's blocks read."""
    blocks = [block for owner in [node, *(n for b in node.blocks() for n in walk(b))] for block in owner.blocks()]
    values = [value for block in blocks for inner in block.nodes() for value in inner.inputs()]
    values += [value for block in blocks for value in block.outputs()]
    return list(dict.fromkeys(value.unique() for value in values))


def _defined_in(node: Any) -> set[int]:
    nodes = [inner for block in node.blocks() for inner in walk(block)]
    parameters = [value for owner in [node, *nodes] for block in owner.blocks() for value in block.inputs()]
    return {value.unique() for value in [*parameters, *(value for inner in nodes for value in inner.outputs())]}


def _plain(values: Sequence[Any]) -> list[Any]:
    if any(quantized.is_one(leaf) for leaf in pytree.tree_leaves(values, is_leaf=quantized.is_one)):
        raise RegionError("gives a quantized tensor")
    return pytree.tree_map(plain, list(values))


class Control:
    """`values` are the interpreter's. Those that are `known` were there before their nodes ran."""

    def __init__(self, values: dict[int, Any], run_block: Callable[..., list[Any]], known: Container[int]) -> None:
        self._values, self._run_block, self._known = values, run_block, known
        self._regions = Regions()
        self._unrolled: set[Any] = set()  # loops over sizes that cannot be regions
        self._originals: dict[int, tuple[Any, Any]] = {}  # by id, a region's copy and the tensor outside
        self._last: Any = None  # the latest region's node
        self._depth = 0

    def start_trace(self) -> None:
        self._regions.start_trace()
        self._originals, self._depth = {}, 0

    def original(self, tensor: Any) -> Any:
        while id(tensor) in self._originals:
            tensor = self._originals[id(tensor)][1]
        return tensor

    def check_reads(self, values: Any) -> None:
        with self._refusing(self._last):
            self._regions.check_reads(values)

    def check_outside_regions(self, node: Any) -> None:
        if self._depth:
            raise refuse(node, " in a branch or a loop that a tensor's values decide")

    @contextlib.contextmanager
    def _refusing(self, node: Any) -> Iterator[None]:
        try:
            yield
        except RegionError as error:
            raise refuse(node, f" that {error}") from None

    def run(self, node: Any, arguments: list[Any]) -> Any:
        """NotImplemented for a node that is no concern of this class."""
        kind = node.kind()
        self.check_reads(arguments)
        if kind in ("prim::If", "prim::Loop"):
            with self._refusing(node):
                return (self._branch if kind == "prim::If" else self._loop)(node, *arguments)
        if not any(map(_is_dynamic_list, arguments)) or kind in ("prim::TupleConstruct", "prim::unchecked_cast"):
            return NotImplemented
        if not _is_dynamic_list(arguments[0]) or kind not in ("aten::append", *_ON_DYNAMIC_LISTS):
            raise refuse(node, " of a list whose length is dynamic")
        with self._refusing(self._last):
            if kind == "aten::append":
                return arguments[0][0].append(plain(arguments[1])) or arguments[0]
            return _ON_DYNAMIC_LISTS[kind](arguments[0][0], *arguments[1:])

    def _capture(self, node: Any) -> tuple[dict[int, Any], list[DynamicList]]:
        """What its blocks read from outside, and the lists to which they append."""
        own = {key for key in _defined_in(node) if key not in self._known}
        captured = {key: self._values[key] for key in _read_by(node) if key not in own and key in self._values}
        appends = [inner for block in node.blocks() for inner in walk(block) if inner.kind() == "aten::append"]
        lists = []
        for key in dict.fromkeys(next(inner.inputs()).unique() for inner in appends):
            if key in captured and not _is_dynamic_list(captured[key]):
                captured[key][:] = [self._regions.dynamic_list(key, _plain(captured[key]))]
            if key in captured and captured[key][0] not in lists:
                lists.append(captured[key][0])
        self._last = node
        return captured, lists

    def _run_inside(self, node: Any, block: Any, captured: dict[int, Any], arguments: Sequence[Any]) -> list[Any]:
        outside = {key: self._values[key] for key in captured}
        before = pytree.tree_flatten(captured)
        for own, outer in zip(before[0], pytree.tree_leaves(outside), strict=True):
            if torch.is_tensor(own):
                self._originals[id(own)] = own, outer
        self._values.update(captured)
        self._depth += 1
        try:
            results = self._run_block(block, list(block.inputs()), arguments)
        finally:
            self._depth -= 1
            self._values.update(outside)
        after = pytree.tree_flatten(captured)
        if after[1] != before[1] or any(new is not old for new, old in zip(after[0], before[0], strict=True)):
            raise RegionError("changes a list or a dict other than by append")
        self._last = node
        return _plain(results)

    def _branch(self, node: Any, condition: Any) -> list[Any]:
        """A branch that raises becomes a run-time check."""
        blocks, condition = list(node.blocks()), _settled(condition)
        if not depends_on_values(condition):
            return self._run_block(blocks[0 if condition else 1], [], [])
        for place, block in enumerate(blocks):
            if any(inner.kind() == "prim::RaiseException" for inner in block.nodes()):
                torch._check(condition if place else torch.sym_not(condition))
                return self._run_block(blocks[1 - place], [], [])

        def side(place: int, captured: dict[int, Any]) -> list[Any]:
            try:
                return self._run_inside(node, blocks[place], captured, [])
            except ScriptError as error:
                is_avoided = torch.scalar_tensor(condition if place else torch.sym_not(condition), dtype=torch.bool)
                torch._assert_async(is_avoided, str(error))
                return [UNDEFINED] * node.outputsSize()

        sides = [lambda captured: side(0, captured), lambda captured: side(1, captured)]
        return self._regions.branch(condition, sides, *self._capture(node))

    def _loop(self, node: Any, trips: Any, goes_on: Any, *carried: Any) -> Sequence[Any]:
        """It is unrolled for as long as its course is certain."""
        body, state, done = next(node.blocks()), list(carried), 0
        while (goes_on := _settled(goes_on)) is not False:
            on_values = depends_on_values(trips) or depends_on_values(goes_on)
            on_sizes = isinstance(trips, torch.SymInt) or goes_on is not True
            if on_values or (on_sizes and node not in self._unrolled):
                try:
                    return self._loop_at_run_time(node, (trips - done, goes_on), done, state)
                except Exception:
                    if on_values:
                        raise
                    self._unrolled.add(node)
                    raise Learnt from None
            if not goes_on or done >= trips:
                break
            goes_on, *state = self._run_block(body, list(body.inputs()), [done, *state])
            done += 1
        return state

    def _loop_at_run_time(self, node: Any, limits: tuple[Any, Any], done: int, state: list[Any]) -> list[Any]:
        def iterate(counter: Any, carried: list[Any], captured: dict[int, Any]) -> tuple[Any, list[Any]]:
            goes_on, *nexts = self._run_inside(node, next(node.blocks()), captured, [counter + done, *carried])
            return goes_on, nexts

        return self._regions.loop(node, limits, iterate, _plain(state), *self._capture(node))
