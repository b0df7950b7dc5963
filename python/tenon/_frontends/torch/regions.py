"""Traces branches and loops whose course is decided at run time.

Each region gets its own copy of the tensors that it reads, with new symbols for sizes that depend on values. What
PyTorch then assumes of those sizes is checked inside the region, and only if that runs.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, statically_known_true
from torch.utils import _pytree as pytree

from tenon._frontends.torch import markers

# A variable that a path does not set, because nothing reads it after that path.
UNDEFINED = object()
_NUMBERS = {
    torch.bool: (bool, torch.SymBool),
    torch.int64: (int, torch.SymInt),
    torch.float64: (float, torch.SymFloat),
}


class Learnt(BaseException):
    """Ends a trace that took too narrow a type for something. The next trace knows better."""


class RegionError(Exception):
    """Its message continues "a branch that" or "a loop that"."""


def depends_on_values(number: Any) -> bool:
    return isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool) and has_free_unbacked_symbols(number)


def as_tensor(value: Any) -> Any:
    """None for what is neither a tensor nor a number."""
    dtype = next((dtype for dtype, kinds in _NUMBERS.items() if isinstance(value, kinds)), None)
    return torch.scalar_tensor(value, dtype=dtype) if dtype else value if torch.is_tensor(value) else None


def _like(original: Any, tensor: Any) -> Any:
    return tensor if torch.is_tensor(original) else tensor.item()


def _storage(tensor: Any) -> int:
    return tensor.untyped_storage()._cdata


def _formula(size: Any) -> Any:
    return size.node.expr if isinstance(size, torch.SymInt) else size


def _is_same(a: Any, b: Any) -> bool:
    return a is not None and b is not None and _formula(a) == _formula(b)


def _code(codes: dict[Hashable, int], key: Hashable) -> int:
    return codes.setdefault(key, -1 - len(codes))


@dataclass
class ItemType:
    """What all items of a list have in common. A size that varies, or is symbolic, is None."""

    dtype: Any = torch.float32
    sizes: list[int | None] | None = None


class DynamicList:
    """A list of tensors whose length is known only at run time."""

    def __init__(self, items: Sequence[Any], common: ItemType) -> None:
        self.handle = markers.list_create(torch.zeros((), dtype=common.dtype))
        self._common, self._was_read = common, False
        for item in items:
            self.append(item)

    def append(self, item: Any) -> None:
        common = self._common
        if not torch.is_tensor(item):
            raise RegionError("appends something other than a tensor to a list")
        sizes: list[int | None] = [size if isinstance(size, int) else None for size in item.shape]
        if common.sizes is not None and (common.dtype, len(common.sizes)) != (item.dtype, item.dim()):
            raise RegionError("appends tensors of different types or ranks to a list")
        sizes = [new if new == old else None for new, old in zip(sizes, common.sizes or sizes, strict=True)]
        is_stale = common.dtype != item.dtype or (self._was_read and sizes != common.sizes)
        common.dtype, common.sizes = item.dtype, sizes
        if is_stale:
            raise Learnt
        self.handle = markers.list_append(self.handle, item)

    def _sizes(self) -> list[int]:
        if self._common.sizes is None:
            raise RegionError("reads a list before anything is appended to it")
        self._was_read = True
        return [-2 - axis if size is None else size for axis, size in enumerate(self._common.sizes)]

    def length(self) -> Any:
        length = markers.list_length(self.handle).item()
        torch._check(length >= 0)
        return length

    def item(self, index: Any) -> Any:
        return markers.list_item(self.handle, index, self._sizes())

    def join(self, axis: int, stacks: bool) -> Any:
        sizes = self._sizes()
        axis %= len(sizes) + stacks
        sizes[axis : axis + (not stacks)] = [-1]
        return markers.list_join(self.handle, axis, stacks, sizes)


class _Scope:
    """The inside of a region. `carried` has a loop's first values, each with the axes along which it changes. An
    `else` takes the `operands` of its `if`."""

    def __init__(
        self,
        begin: Callable[..., Any],
        captured: Any,
        carried: Sequence[tuple[Any, set[int]]] = (),
        operands: list[Any] | None = None,
    ) -> None:
        leaves, structure = pytree.tree_flatten(captured)
        tensors = {id(leaf): leaf for leaf in leaves if torch.is_tensor(leaf)}
        shown = {_formula(size) for tensor in tensors.values() for size in tensor.shape}
        numbers = {_formula(leaf): leaf for leaf in leaves if self._is_renamed(leaf) and _formula(leaf) not in shown}
        self.outer = operands or [
            *(tensor for tensor, _ in carried),
            *tensors.values(),
            *map(as_tensor, numbers.values()),
        ]
        codes: dict[Hashable, int] = {}
        sizes = [
            _code(codes, (place, axis))
            if place < len(carried) and axis in carried[place][1]
            else _code(codes, _formula(size))
            if depends_on_values(size)
            else size
            for place, tensor in enumerate(self.outer)
            for axis, size in enumerate(tensor.shape)
        ]
        self.token, *self.inner = begin(self.outer, sizes)
        self._versions = [tensor._version for tensor in self.inner]
        own = self.inner[len(carried) :]
        self._renamed = [
            (inner, outer)
            for place, pair in enumerate(zip(self.inner, self.outer, strict=True))
            for axis, (inner, outer) in enumerate(zip(pair[0].shape, pair[1].shape, strict=True))
            if depends_on_values(outer) and not (place < len(carried) and axis in carried[place][1])
        ]
        for number, tensor in zip(numbers.values(), own[len(tensors) :], strict=True):
            self._renamed.append((tensor.item(), number))
            if statically_known_true(number >= 0):
                torch._check(self._renamed[-1][0] >= 0)
        copies, names = dict(zip(tensors, own, strict=False)), {_formula(old): new for new, old in self._renamed}
        self.captured = structure.unflatten(
            [names[_formula(leaf)] if self._is_renamed(leaf) else copies.get(id(leaf), leaf) for leaf in leaves]
        )

    @staticmethod
    def _is_renamed(leaf: Any) -> bool:
        return isinstance(leaf, torch.SymInt) and depends_on_values(leaf)

    def outside(self, number: Any) -> Any:
        """The same number outside the region, or None if it has no name there."""
        if not depends_on_values(number):
            return number
        return next((outer for inner, outer in self._renamed if _is_same(inner, number)), None)

    def written(self) -> set[int]:
        places = {place for place, tensor in enumerate(self.inner) if tensor._version != self._versions[place]}
        storages = list(map(_storage, self.outer))
        if any(storages.count(storages[place]) > 1 for place in places):
            raise RegionError("writes to a tensor which it also reads under another name")
        return places

    def source(self, tensor: Any) -> Any:
        """The tensor outside whose memory this one would share in PyTorch, or else itself."""
        pairs = zip(self.inner, self.outer, strict=True)
        return next((outer for inner, outer in pairs if _storage(inner) == _storage(tensor)), tensor)


@dataclass
class _Side:
    """What a branch gave: its values' leaves, then the lists' handles, and each of those as a tensor or None."""

    scope: _Scope
    structure: list[Any]
    leaves: list[list[Any]]
    tensors: list[list[Any]]


@dataclass
class Regions:
    """Serves every trace of one model. A `key` names a loop or a list in all of them."""

    _changing_axes: dict[Hashable, set[int]] = field(default_factory=dict)
    _placeholders: dict[Hashable, Callable[[], Any]] = field(default_factory=dict)
    _item_types: dict[Hashable, ItemType] = field(default_factory=dict)
    # In this trace: a tensor, its version, and the storage of a tensor that a write to it may have to reach.
    _twins: list[tuple[Any, int, int]] = field(default_factory=list)

    def start_trace(self) -> None:
        self._twins = []

    def dynamic_list(self, key: Hashable, items: Sequence[Any]) -> DynamicList:
        return DynamicList(items, self._item_types.setdefault(key, ItemType()))

    def check_reads(self, values: Any) -> None:
        """A region's results are copies, so a later write to one does not reach the tensor that it was in PyTorch."""
        stale = {storage for tensor, version, storage in self._twins if tensor._version != version}
        if stale and any(torch.is_tensor(leaf) and _storage(leaf) in stale for leaf in pytree.tree_leaves(values)):
            raise RegionError("gives a tensor which may share memory with another, of which one is then changed")

    def _note_twins(self, results: Sequence[tuple[Any, list[Any]]]) -> None:
        """Each result comes with the tensors that it may be."""
        for result, sources in results:
            storages = set(map(_storage, sources))
            others = [other for other, own in results if other is not result and storages & set(map(_storage, own))]
            for twin in [*sources, *others]:
                self._twins += [(result, result._version, _storage(twin)), (twin, twin._version, _storage(result))]

    def branch(self, condition: Any, sides: Sequence[Callable[[Any], Any]], captured: Any, lists: Any = ()) -> Any:
        """Each side takes `captured`, and gives a list of values. Either may append to `lists`."""
        truth, handles = as_tensor(condition), [each.handle for each in lists]
        given: list[Any] = []
        for begin, side in zip((markers.begin_if, markers.begin_else), sides, strict=True):
            scope = _Scope(functools.partial(begin, truth), captured, operands=given[0].scope.outer if given else None)
            _set_handles(lists, handles)
            flat = [pytree.tree_flatten(value) for value in [*side(scope.captured), *(each.handle for each in lists)]]
            tensors = [list(map(as_tensor, leaves)) for leaves, _ in flat]
            given.append(_Side(scope, [spec for _, spec in flat], [leaves for leaves, _ in flat], tensors))
        values = self._merge(truth, *given)
        _set_handles(lists, values[len(values) - len(lists) :])
        return values[: len(values) - len(lists)]

    def _merge(self, truth: Any, then: _Side, otherwise: _Side) -> list[Any]:
        sides, pairs = (then, otherwise), []
        for place in range(len(then.leaves)):
            for side, other in (sides, sides[::-1]):
                if side.structure[place].is_leaf() and side.leaves[place][0] is UNDEFINED:
                    side.structure[place] = other.structure[place]
                    side.leaves[place] = [UNDEFINED] * len(other.leaves[place])
                    side.tensors[place] = [None] * len(other.leaves[place])
            if then.structure[place] != otherwise.structure[place]:
                raise RegionError("gives containers that differ in length")
            for index, both in enumerate(zip(then.leaves[place], otherwise.leaves[place], strict=True)):
                known = [
                    side.scope.outside(leaf) for side, leaf in zip(sides, both, strict=True) if leaf is not UNDEFINED
                ]
                tensors = [side.tensors[place][index] for side in sides]
                if all(tensor is None for tensor in tensors) and all(leaf == known[0] for leaf in known):
                    then.leaves[place][index] = known[0] if known else UNDEFINED
                elif any(tensor is None and leaf is not UNDEFINED for tensor, leaf in zip(tensors, both, strict=True)):
                    raise RegionError("gives values of different types, such as a tensor and None")
                elif not torch.is_tensor(known[0]) and _is_same(known[0], known[-1]):
                    then.leaves[place][index] = known[0]
                else:
                    pairs.append((place, index, both[0] if both[1] is UNDEFINED else both[1], tensors))
        written = sorted(then.scope.written() | otherwise.scope.written())
        merged = [tensors for *_, tensors in pairs] + [[side.scope.inner[i] for side in sides] for i in written]
        results = _end_if(truth, [side.scope for side in sides], merged)
        for place, result in zip(written, results[len(pairs) :], strict=True):
            then.scope.outer[place].copy_(result)
        twins = []
        for (place, index, original, tensors), result in zip(pairs, results, strict=False):
            sources = [side.scope.source(x) for side, x in zip(sides, tensors, strict=True) if x is not None]
            twins.append((result, sources))
            then.leaves[place][index] = _like(original, result)
        self._note_twins(twins)
        return [spec.unflatten(leaves) for spec, leaves in zip(then.structure, then.leaves, strict=True)]

    def loop(
        self,
        key: Hashable,
        limits: tuple[Any, Any],
        body: Callable[[Any, Any, Any], tuple[Any, Any]],
        carried: Sequence[Any],
        captured: Any,
        lists: Any = (),
    ) -> list[Any]:
        """`limits` are the most trips, and whether to start. `body` takes the counter, `carried` and `captured`, and
        gives whether to go on, and the next values. It may append to `lists`."""
        given = [self._placeholders.get((key, i), lambda x=x: x)() for i, x in enumerate(carried)]
        leaves, structure = pytree.tree_flatten([*given, *(each.handle for each in lists)])
        firsts = {place: tensor for place, leaf in enumerate(leaves) if (tensor := as_tensor(leaf)) is not None}
        axes = [self._changing_axes.setdefault((key, place), set()) for place in firsts]
        begin = functools.partial(markers.begin_loop, limits[0], as_tensor(limits[1]))
        scope = _Scope(begin, captured, list(zip(firsts.values(), axes, strict=True)))

        def values_from(tensors: Sequence[Any]) -> list[Any]:
            own = {place: _like(leaves[place], tensor) for place, tensor in zip(firsts, tensors, strict=False)}
            values = structure.unflatten([own.get(place, leaf) for place, leaf in enumerate(leaves)])
            _set_handles(lists, values[len(given) :])
            return values[: len(given)]

        counter = scope.token.item()
        torch._check(counter >= 0)
        goes_on, values = body(counter, values_from(scope.inner), scope.captured)
        self._learn_placeholders(key, given, values)
        new_leaves, new_structure = pytree.tree_flatten([*values, *(each.handle for each in lists)])
        if new_structure != structure or any(i not in firsts and x is not new_leaves[i] for i, x in enumerate(leaves)):
            raise RegionError("changes the length of a container that it carries, or the type of a value")
        nexts = [as_tensor(new_leaves[place]) for place in firsts]
        _learn_axes(scope.inner, nexts, axes)
        return values_from(self._end_loop(scope, as_tensor(goes_on), nexts, axes))

    def _learn_placeholders(self, key: Hashable, firsts: Sequence[Any], nexts: Sequence[Any]) -> None:
        def maker(leaf: Any) -> Callable[[], Any]:
            if not torch.is_tensor(leaf):
                return next((kinds[0] for kinds in _NUMBERS.values() if isinstance(leaf, kinds)), lambda: leaf)
            sizes, dtype = [size if isinstance(size, int) else 0 for size in leaf.shape], leaf.dtype
            return lambda: torch.zeros(sizes, dtype=dtype)

        places = [i for i, value in enumerate(firsts) if value is UNDEFINED and nexts[i] is not UNDEFINED]
        for place in places:
            makers = pytree.tree_map(maker, nexts[place])
            self._placeholders[key, place] = lambda makers=makers: pytree.tree_map(lambda f: f(), makers)  # type: ignore[misc]
        if places:
            raise Learnt

    def _end_loop(self, scope: _Scope, goes_on: Any, nexts: list[Any], axes: Sequence[set[int]]) -> list[Any]:
        count, written = len(nexts), scope.written()
        if any(place < count and nexts[place] is not scope.inner[place] for place in written):
            raise RegionError("both changes a variable in place and assigns to it")
        places = [*range(count), *sorted(place for place in written if place >= count)]
        codes: dict[Hashable, int] = {}
        sizes = [
            _code(codes, (place, axis)) if place < count and axis in axes[place] else size
            for place in places
            for axis, size in enumerate(scope.outer[place].shape)
        ]
        _, *results = markers.end_loop(goes_on, places, [*nexts, *(scope.inner[i] for i in places[count:])], sizes)
        results = [scope.outer[i].copy_(x) if i in written else x for i, x in zip(places, results, strict=True)]
        self._note_twins(
            [(results[i], [scope.outer[i], scope.source(nexts[i])]) for i in range(count) if i not in written]
        )
        return results[:count]


def _set_handles(lists: Sequence[DynamicList], handles: Sequence[Any]) -> None:
    for each, handle in zip(lists, handles, strict=True):
        each.handle = handle


def _learn_axes(parameters: Sequence[Any], nexts: Sequence[Any], axes: Sequence[set[int]]) -> None:
    known = sum(map(len, axes))
    for old, new, changing in zip(parameters, nexts, axes, strict=False):
        if new is None or (old.dtype, old.dim()) != (new.dtype, new.dim()):
            raise RegionError("changes the type or the rank of a value that it carries")
        changing.update(axis for axis in range(old.dim()) if not _is_same(old.shape[axis], new.shape[axis]))
    if sum(map(len, axes)) > known:
        raise Learnt


def _end_if(truth: Any, scopes: Sequence[_Scope], pairs: Sequence[Sequence[Any]]) -> list[Any]:
    """A size stays known outside if both branches agree on it."""
    codes: dict[Hashable, int] = {}
    sizes = []
    for pair in pairs:
        shapes = [(scope, x.shape) for scope, x in zip(scopes, pair, strict=True) if x is not None]
        if len({(x.dtype, x.dim()) for x in pair if x is not None}) > 1:
            raise RegionError("gives tensors of different types or ranks")
        for axis in range(len(shapes[0][1])):
            outer = [scope.outside(shape[axis]) for scope, shape in shapes]
            is_known = _is_same(outer[0], outer[-1]) and (len(outer) > 1 or isinstance(outer[0], int))
            sizes.append(outer[0] if is_known else _code(codes, tuple(_formula(shape[axis]) for _, shape in shapes)))
    return markers.end_if(truth, [a for a, _ in pairs], [b for _, b in pairs], sizes)[1:]
