"""Works out what to call a model with while it is exported, and which axes are dynamic."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from tenon._binding.error import TenonError
from tenon._binding.library import unknown_name
from tenon._compiler.source import Shape
from tenon._frontends.request import Request

# PyTorch treats an axis whose example has size 0 or 1 as static.
_SMALLEST_OPEN_SIZE = 2
# For a dynamic axis after the batch that has no example: enough for a network that halves it five times.
_ASSUMED_SIZE = 64


@dataclass
class Examples:
    """`names` are those of the positional arguments. `dynamic_axes` has an entry for each, then for each keyword."""

    positional: list[Any]
    names: list[str]
    keywords: dict[str, Any] = field(default_factory=dict)
    dynamic_axes: list[Any] = field(default_factory=list)
    symbols: dict[str, dict[int, str]] = field(default_factory=dict)  # the user's names for dynamic axes, by input
    enlarged: dict[int, Any] = field(default_factory=dict)  # by position, the caller's examples of size 0 or 1

    @property
    def values(self) -> list[Any]:
        return [*self.positional, *self.keywords.values()]

    @property
    def is_dynamic(self) -> bool:
        return any(_is_open(dim) for _, dims in self.leaves() for dim in _by_axis(dims).values())

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(tensor.shape) for tensor, _ in self.tensors()]

    def _leaves_by_input(self) -> Iterator[tuple[Any, list[tuple[Any, Any]]]]:
        for value, axes in zip(self.values, self.dynamic_axes, strict=True):
            leaves, structure = pytree.tree_flatten(value)
            dims = [None] * len(leaves) if axes is None else structure.flatten_up_to(axes)
            yield structure, list(zip(leaves, dims, strict=True))

    def leaves(self) -> list[tuple[Any, Any]]:
        """Each tensor or other value in the inputs, with its dynamic axes or None."""
        return [pair for _, pairs in self._leaves_by_input() for pair in pairs]

    def tensors(self) -> list[tuple[Any, dict[int, Any]]]:
        return [(leaf, _by_axis(dims)) for leaf, dims in self.leaves() if isinstance(leaf, torch.Tensor)]

    def with_values(self, values: Sequence[Any]) -> "Examples":
        keywords = dict(zip(self.keywords, values[len(self.names) :], strict=True))
        return replace(self, positional=list(values[: len(self.names)]), keywords=keywords, enlarged={})

    def map_tensors(self, change: Callable[[Any, dict[int, Any]], tuple[Any, dict[int, Any]]]) -> "Examples":
        """`change` takes a tensor and its axes, and gives their replacements."""
        values, dynamic_axes = [], []
        for structure, pairs in self._leaves_by_input():
            changed = [change(leaf, _by_axis(dims)) if torch.is_tensor(leaf) else (leaf, dims) for leaf, dims in pairs]
            values.append(structure.unflatten([leaf for leaf, _ in changed]))
            dynamic_axes.append(structure.unflatten([dims or None for _, dims in changed]))
        return replace(self.with_values(values), dynamic_axes=dynamic_axes)

    def as_given(self) -> "Examples":
        return self.with_values([self.enlarged.get(place, value) for place, value in enumerate(self.values)])

    def loosened(self) -> "Examples":
        """A copy in which tracing may restrict or fix any dynamic axis. An axis of size 0 or 1 is fixed."""

        def loosen(tensor: Any, dims: dict[int, Any]) -> tuple[Any, dict[int, Any]]:
            large = [axis for axis, dim in dims.items() if _is_open(dim) and tensor.shape[axis] >= _SMALLEST_OPEN_SIZE]
            return tensor, {axis: torch.export.Dim.AUTO(**_limits(dims[axis])) for axis in large}

        return self.map_tensors(loosen)

    def resized(self, shapes: Sequence[Sequence[int]]) -> "Examples":
        """Zeros of these shapes, one for each tensor."""
        rest = iter(shapes)
        return self.map_tensors(lambda tensor, dims: (tensor.new_zeros(next(rest)), dims))

    def allows(self, shapes: Sequence[Sequence[int]]) -> bool:
        """Whether the caller declared that the tensors may have these shapes."""
        roots: dict[str, int] = {}
        for (tensor, dims), shape in zip(self.tensors(), shapes, strict=True):
            if len(shape) != tensor.dim():
                return False
            for axis, size in enumerate(shape):
                dim = dims.get(axis)
                if not (_is_declared(dim, size, roots) if _is_open(dim) else size == tensor.shape[axis]):
                    return False
        return True


def _by_axis(dims: Any) -> dict[int, Any]:
    return dict(enumerate(dims) if isinstance(dims, tuple | list) else dims or {})


def _is_open(dim: Any) -> bool:
    return not (dim is None or isinstance(dim, int) or dim == torch.export.Dim.STATIC)


def _limits(dim: Any) -> dict[str, int]:
    """PyTorch represents a missing bound as None, or as its own infinity."""
    return {name: limit for name in ("min", "max") if isinstance(limit := getattr(dim, name), int)}


def _is_declared(dim: Any, size: int, roots: dict[str, int]) -> bool:
    """`roots` has the sizes seen so far for named Dims. A derived Dim is a linear function of its root."""
    limits = _limits(dim)
    if not limits.get("min", 0) <= size <= limits.get("max", size):
        return False
    if not isinstance(dim, torch.export.Dim):
        return True
    root, formula = getattr(dim, "root", dim), getattr(dim, "fn", int)
    count, rest = divmod(size - formula(0), formula(1) - formula(0))
    return not rest and roots.setdefault(root.__name__, count) == count


def _as_tensor(value: Any) -> Any:
    return torch.from_numpy(np.array(value)) if isinstance(value, np.ndarray) else value


def _refuse_absence() -> TenonError:
    message = "a PyTorch module is exported by running it, and no inputs were given"
    return TenonError("missing-input", message, "add example_inputs=(torch.randn(1, 3, 224, 224),)")


def _arrange(given: Any, parameters: Sequence[str], renames: bool) -> Examples:
    given = pytree.tree_map(_as_tensor, given)
    if not isinstance(given, Mapping):
        values = list(given) if isinstance(given, tuple | list) else [given]
        return Examples(values, [parameters[i] if i < len(parameters) else f"args_{i}" for i in range(len(values))])
    if set(given) == set(parameters[: len(given)]):
        return Examples([given[name] for name in parameters[: len(given)]], list(parameters[: len(given)]))
    return Examples(list(given.values()), list(given)) if renames else Examples([], [], dict(given))


def _example_of(shape: Shape, like: Any) -> Any:
    """The example's values do not matter, since exporting never looks at them."""
    known = like.shape if like.dim() == len(shape) else [0, *[_ASSUMED_SIZE] * len(shape)]
    sizes = [size if isinstance(size, int) and size >= 0 else known[axis] for axis, size in enumerate(shape)]
    return like if sizes == list(like.shape) else torch.zeros(sizes, dtype=like.dtype, device=like.device)


def _make_nested_dynamic(value: Any, axes: Any, path: str, symbols: dict[str, dict[int, str]]) -> tuple[Any, Any]:
    """`axes` mirrors the containers of `value`. Its tensors are named as src/import/torch/signature.c names them."""
    if axes is None or isinstance(value, torch.Tensor):
        return _make_dynamic(value, axes, symbols.setdefault(path, {}))
    children, structure = pytree.tree_flatten(value, is_leaf=lambda child: child is not value)
    keys = list(value) if isinstance(value, Mapping) else range(len(children))
    if structure.is_leaf() or not isinstance(axes, Mapping | tuple | list):
        return value, axes
    if isinstance(axes, Mapping):
        for key in axes.keys() - set(keys):
            raise unknown_name(f"part of {path!r} named", str(key), list(map(str, keys)))
        axes = [axes.get(key) for key in keys]
    if len(axes) != len(children):
        message = f"dynamic_shapes has {len(axes)} entries for {path!r}, which has {len(children)} parts"
        raise TenonError("invalid-argument", message, "give None for a part that is static")
    parts = zip(keys, children, axes, strict=True)
    pairs = [_make_nested_dynamic(child, own, f"{path}_{key}", symbols) for key, child, own in parts]
    dims = [pytree.tree_map(lambda _: None, child) if own is None else own for child, own in pairs]
    return structure.unflatten([child for child, _ in pairs]), structure.unflatten(dims)


def _make_dynamic(value: Any, axes: Any, symbols: dict[int, str]) -> tuple[Any, Any]:
    """An example and its dynamic axes as torch.export takes them."""
    if not isinstance(axes, Mapping | tuple | list):
        return value, axes
    dims = dict(axes if isinstance(axes, Mapping) else enumerate(axes))
    for axis, dim in dims.items():
        name = dim if isinstance(dim, str) else getattr(dim, "__name__", None)
        if name is not None and name.isidentifier():
            symbols[axis] = name
        if dim is None or isinstance(dim, str):
            dims[axis] = torch.export.Dim.STATIC if dim is None else torch.export.Dim.DYNAMIC
        is_open = name is not None or dim == torch.export.Dim.DYNAMIC
        if is_open and axis < value.dim() and value.shape[axis] < _SMALLEST_OPEN_SIZE:
            value = value.new_zeros([_SMALLEST_OPEN_SIZE if i == axis else n for i, n in enumerate(value.shape)])
    return value, dims


def _shapes_in(value: Any) -> list[Any]:
    return [getattr(leaf, "shape", None) for leaf in pytree.tree_leaves(value)]


def _axes_by_input(dynamic_shapes: Any, names: Sequence[str]) -> list[Any]:
    if dynamic_shapes is None:
        return [None] * len(names)
    if isinstance(dynamic_shapes, Mapping) and all(isinstance(key, str) for key in dynamic_shapes):
        for name in dynamic_shapes.keys() - set(names):
            raise unknown_name("input", name, list(names))
        return [dynamic_shapes.get(name) for name in names]
    if not isinstance(dynamic_shapes, tuple | list) or len(dynamic_shapes) != len(names):
        message = f"dynamic_shapes must have an entry for each of the {len(names)} inputs, in order or by name"
        raise TenonError("invalid-argument", message, 'write it as ({0: "batch"},) or {"x": {0: "batch"}}')
    return list(dynamic_shapes)


def prepare(request: Request, parameters: Sequence[str], traced: Sequence[Any] | None = None) -> Examples:
    """`parameters` are those of `forward`. `traced` marks TorchScript, whose inputs the caller may rename. It has a
    tensor like the one that each input was traced with, or None."""
    given = request.example_inputs
    if given is None and request.shapes:
        known = [*(traced or ()), *[None] * len(request.shapes)]
        places = {name: parameters.index(name) if name in parameters else i for i, name in enumerate(request.shapes)}
        given = {name: torch.zeros(()) if known[i] is None else known[i] for name, i in places.items()}
    elif given is None and traced and all(tensor is not None for tensor in traced):
        given = tuple(traced)
    elif given is None:
        raise _refuse_absence()
    examples = _arrange(given, parameters, renames=traced is not None)
    names = [*examples.names, *examples.keywords]
    values, enlarged = examples.values, {}
    for i, (name, axes) in enumerate(zip(names, _axes_by_input(request.dynamic_shapes, names), strict=True)):
        shape = request.shapes.get(name)
        if shape is not None and isinstance(values[i], torch.Tensor):
            values[i] = _example_of(shape, values[i])
            examples.symbols[name] = {axis: size for axis, size in enumerate(shape) if isinstance(size, str)}
            axes = [None if isinstance(size, int) and size >= 0 else torch.export.Dim.DYNAMIC for size in shape]
        own = values[i]
        values[i], axes = _make_nested_dynamic(own, axes, name, examples.symbols)
        examples.dynamic_axes.append(axes)
        if _shapes_in(values[i]) != _shapes_in(own) and request.example_inputs is not None and shape is None:
            enlarged[i] = own
    # The same tensor given twice would be exported as one input.
    values, enlarged = pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), (values, enlarged))
    return replace(examples.with_values(values), enlarged=enlarged)
