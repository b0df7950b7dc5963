"""Runs a model over a batch of a table's rows, which are given and returned as columns of arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from tenon._binding.array import Array, unmasked
from tenon._binding.error import TenonError
from tenon._binding.library import unknown_name
from tenon._binding.port import Port
from tenon._model import Model

Columns = Mapping[str, Array]


def _check_names(names: Mapping[str, str], ports: Sequence[Port], role: str) -> None:
    known = [port.name for port in ports]
    for name in names.keys() - known:
        raise unknown_name(role, name, known)


def _rows_of(port: Port, role: str, help: str) -> int | None:
    """The size of its first axis, or None if that may be any."""
    if port.kind != "tensor" or not port.shape or port.shape[0] == 0:
        raise TenonError("shape-mismatch", f"{role} {port} has no axis for a batch's rows", help)
    return port.shape[0] if isinstance(port.shape[0], int) else None


def _holds_arrays(column: Array) -> bool:
    """A column of lists, or of tensors whose shapes differ, arrives as an array of objects."""
    return column.dtype.hasobject and column.ndim == 1 and isinstance(column[0], np.ndarray | list)


def _group_by_shape(columns: Sequence[Array]) -> list[list[int]]:
    """The numbers of the rows that can run together."""
    groups: dict[tuple[tuple[int, ...], ...], list[int]] = {}
    for number, row in enumerate(zip(*columns, strict=True)):
        groups.setdefault(tuple(map(np.shape, row)), []).append(number)
    return list(groups.values())


def _take(column: Array, rows: list[int]) -> Array:
    return np.stack(unmasked(list(column[rows]), "a row")) if _holds_arrays(column) else column[rows]


def _join(parts: Sequence[Array]) -> Array:
    """One tensor if the rows have one shape, or else an array of them."""
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)


class Layout:
    """Which columns a model reads and writes. It is checked against the model, and does not keep it."""

    def __init__(
        self,
        model: Model,
        inputs: Mapping[str, str] | None,
        outputs: Mapping[str, str] | None,
        keep: Sequence[str] | None,
    ) -> None:
        if isinstance(keep, str):
            raise TypeError(f"keep must be a list of columns, such as [{keep!r}]")
        _check_names(inputs or {}, model.inputs, "input")
        _check_names(outputs or {}, model.outputs, "output")
        self.inputs = {port.name: (inputs or {}).get(port.name, port.name) for port in model.inputs}
        self.outputs = dict(outputs or {port.name: port.name for port in model.outputs})
        self.keep = None if keep is None else list(keep)
        if not self.inputs:
            raise TenonError("invalid-argument", "the model has no input to give the rows to")
        if len(set(self.outputs.values())) < len(self.outputs):
            raise TenonError("invalid-argument", f"two outputs are given one column: {self.outputs}")
        sizes = {
            _rows_of(port, "input", "compile the model with a value for it in `constants`") for port in model.inputs
        }
        fixed = sizes - {None}
        if len(fixed) > 1:
            message = f"the first axes of the inputs differ: {', '.join(map(str, model.inputs))}"
            raise TenonError("shape-mismatch", message, "give those that are the same for every row in `constants`")
        self.fixed_rows = fixed.pop() if fixed else None
        for port in model.outputs:
            if port.name in self.outputs:
                _rows_of(port, "output", "name the others in `outputs`")

    def run(self, model: Model, batch: Columns) -> dict[str, Array]:
        kept = self._kept(batch)
        columns = [self._column(batch, column, f"input {name!r}") for name, column in self.inputs.items()]
        if not len(columns[0]):
            return {}
        if any(map(_holds_arrays, columns)):
            results = self._run_groups(model, columns)
        else:
            results = self._run_rows(model, columns)
        return {**kept, **dict(zip(self.outputs.values(), results, strict=True))}

    def _column(self, batch: Columns, name: str, purpose: str) -> Array:
        if name not in batch:
            message = f"there is no column {name!r} for {purpose}; the columns are {', '.join(map(repr, batch))}"
            raise TenonError("missing-input", message, "name each input's column, as in inputs={'x': 'image'}")
        return batch[name]

    def _kept(self, batch: Columns) -> dict[str, Array]:
        names = [name for name in batch if name not in self.inputs.values()] if self.keep is None else self.keep
        for output, name in self.outputs.items():
            if name in names:
                message = f"output {output!r} would overwrite the column {name!r}"
                raise TenonError(
                    "invalid-argument", message, f"give it another, as in outputs={{{output!r}: 'result'}}"
                )
        return {name: self._column(batch, name, "`keep`") for name in names}

    def _run_groups(self, model: Model, columns: Sequence[Array]) -> list[Array]:
        groups = _group_by_shape(columns)
        parts = [self._run_rows(model, [_take(column, rows) for column in columns]) for rows in groups]
        order = np.argsort(np.concatenate(groups))
        return [_join(output)[order] for output in zip(*parts, strict=True)]

    def _run_rows(self, model: Model, columns: Sequence[Array]) -> list[Array]:
        step = self.fixed_rows or len(columns[0])
        starts = range(0, len(columns[0]), step)
        parts = [self._run_once(model, [column[start : start + step] for column in columns], step) for start in starts]
        return [_join(output) for output in zip(*parts, strict=True)]

    def _run_once(self, model: Model, columns: Sequence[Array], size: int) -> list[Array]:
        count = len(columns[0])
        if count < size:
            # Filled with a real row, since zeros need not be a valid input.
            columns = [column[np.minimum(np.arange(size), count - 1)] for column in columns]
        results = model.run(columns)
        for name in self.outputs:
            if len(results[name]) != size:
                message = f"output {name!r} has {len(results[name])} rows for {size} of input"
                raise TenonError("shape-mismatch", message, "name only the outputs that have one for each in `outputs`")
        return [results[name][:count] for name in self.outputs]
