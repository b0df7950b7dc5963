"""Random graphs keep their answers through every pass.

NumPy computes each graph in float64 as it is made up. The optimised text is evaluated by turning its input into a
constant, which folds the whole graph, so no C compiler runs.
"""

import os
import re
import subprocess

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

GRAPHS = int(os.environ.get("TENON_RANDOM_GRAPHS", "200"))
STEPS = 14
MAX_ELEMENTS = 1500  # small enough to be folded at once


def ints(values):
    return str([int(value) for value in values])


def constant_text(array):
    return f'{array.dtype}{ints(array.shape)} = constant data=hex"{array.tobytes().hex()}"'


class Graph:
    """A value is its position in `arrays`."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.input = self.normal(self.rng.choice([1, 2, 3, 4], 4, p=[0.2, 0.3, 0.2, 0.3]))
        self.arrays = [self.input.astype(np.float64)]
        self.lines = ["tenon-ir 2", f"input %x: float32{ints(self.input.shape)}", "%0 = cast(%x) dtype=float32"]
        self.ends = [0]

    def normal(self, shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def add(self, array, op, *operands, **attributes):
        written = " ".join(f"{name}={value}" for name, value in attributes.items())
        arguments = ", ".join(f"%{operand}" for operand in operands)
        self.lines.append(f"%{len(self.arrays)}: float32{ints(array.shape)} = {op}({arguments}) {written}")
        self.arrays.append(array)
        return len(self.arrays) - 1

    def constant(self, array):
        self.lines.append(f"%{len(self.arrays)}: {constant_text(array)}")
        self.arrays.append(array)
        return len(self.arrays) - 1

    def permute(self, x, order):
        return self.add(self.arrays[x].transpose(order), "transpose", x, permutation=ints(order))

    def transpose(self, x, a):
        return self.permute(x, self.rng.permutation(a.ndim))

    def conv(self, x, a):
        if a.ndim < 3:
            return self.matmul(x, a)
        spatial, axes = a.ndim - 2, range(1, a.ndim - 1)
        x = self.permute(x, [0, *range(2, a.ndim), 1])
        if self.rng.random() < 0.4:
            x = self.coefficient(x, self.arrays[x])
        groups, pads = self.pick([1, a.shape[1]]), self.rng.integers(0, 2, spatial) * self.rng.integers(2)
        kernel = [min(2, size) for size in a.shape[2:]]
        w = self.normal([groups * self.pick([1, 2]), a.shape[1] // groups, *kernel]) / 2
        padded = np.pad(self.arrays[x], [(0, 0), *((pad, 0) for pad in pads), (0, 0)])
        windows = sliding_window_view(padded, kernel, tuple(axes))
        windows = windows.reshape(*windows.shape[: spatial + 1], groups, -1)
        y = np.einsum("...gk,gok->...go", windows, w.reshape(groups, -1, windows.shape[-1]))
        ones = ints([1] * spatial)
        window = {"kernel": ints(kernel), "strides": ones, "dilations": ones, "after": ints([0] * spatial)}
        y = self.add(
            y.reshape(*y.shape[:-2], -1), "conv", x, self.constant(w), **window, before=ints(pads), groups=groups
        )
        return self.permute(y, [0, a.ndim - 1, *axes])

    def matmul(self, x, a):
        if self.rng.random() < 0.6 or a.ndim < 2:
            a = a.reshape(a.shape[0], -1)
            x = self.add(a, "reshape", x)
        w = self.normal([1] * (a.ndim - 2) + [a.shape[-1], 2]) / np.float32(a.shape[-1] ** 0.5)
        return self.add(a @ w, "matmul", x, self.constant(w))

    def coefficient(self, x, a):
        axis = self.pick([0, 1, 1, a.ndim - 1, a.ndim])
        c = self.normal([size if i == axis else 1 for i, size in enumerate(a.shape)])
        c += np.sign(c) / 2
        op, function = self.pick([("add", np.add), ("sub", np.subtract), ("mul", np.multiply), ("div", np.divide)])
        return self.add(function(a, c), op, x, self.constant(c))

    def tanh(self, x, a):
        return self.add(np.tanh(a), "tanh", x)

    def partner(self, a, fits):
        return self.pick([y for y in self.ends if self.arrays[y].ndim == a.ndim and fits(self.arrays[y].shape)])

    def combine(self, x, a):
        y = self.partner(a, lambda shape: all(p == q or 1 in (p, q) for p, q in zip(shape, a.shape, strict=True)))
        return self.add(self.arrays[y] - a, "sub", y, x)

    def concat(self, x, a):
        axis = self.rng.integers(a.ndim)
        y = self.partner(a, lambda shape: np.array_equal(np.delete(shape, axis), np.delete(a.shape, axis)))
        return self.add(np.concatenate([a, self.arrays[y]], axis), "concat", x, y, axis=axis)

    def reshape(self, x, a):
        shape, axis = list(a.shape), self.rng.integers(a.ndim)
        if a.ndim > 4 or (a.ndim > 2 and self.rng.random() < 0.4):
            shape[axis : axis + 2] = [np.prod(shape[axis : axis + 2])]
        else:
            factor = 2 if shape[axis] % 2 == 0 else 1
            shape[axis : axis + 1] = self.rng.permutation([factor, shape[axis] // factor])
        return self.add(a.reshape(shape), "reshape", x)

    def reduce(self, x, a):
        axes = sorted(set(self.rng.integers(a.ndim, size=2)))
        return self.add(a.max(tuple(axes), keepdims=True), "reduce", x, kind="max", axes=ints(axes))

    def broadcast(self, x, a):
        return self.add(np.broadcast_to(a, [size if size > 1 else 2 for size in a.shape]), "broadcast", x)

    def slice(self, x, a):
        steps = self.rng.choice([1, 1, 1, -1, 2], a.ndim)
        starts = [
            size - 1 if step < 0 else self.rng.integers(min(2, size)) for size, step in zip(a.shape, steps, strict=True)
        ]
        y = a[tuple(slice(start, None, step) for start, step in zip(starts, steps, strict=True))]
        return self.add(y, "slice", x, starts=ints(starts), sizes=ints(y.shape), steps=ints(steps))

    def pad(self, x, a):
        pads = self.rng.integers(0, 2, (a.ndim, 2))
        pads[: self.pick([0, 2])] = 0
        mode, zero = self.pick(["constant", "constant", "edge"]), self.constant(np.zeros((), np.float32))
        return self.add(
            np.pad(a, pads, mode), "pad", x, zero, before=ints(pads[:, 0]), after=ints(pads[:, 1]), mode=mode
        )

    def gather(self, x, a):
        axis = self.rng.integers(a.ndim)
        indices = self.rng.integers(-a.shape[axis], a.shape[axis], self.pick([(), 2, 3]) if a.ndim > 1 else 2)
        return self.add(a.take(indices, axis), "gather", x, self.constant(np.asarray(indices)), axis=axis)

    def grow(self):
        moves = [self.transpose, self.conv, self.coefficient, self.reshape, self.combine] * 3
        moves += [self.matmul, self.tanh, self.concat, self.reduce, self.broadcast, self.slice, self.pad, self.gather]
        x = self.ends[-1] if self.rng.random() < 0.9 else self.pick(self.ends)
        y = self.pick(moves)(x, self.arrays[x])
        if self.arrays[y].size <= MAX_ELEMENTS:
            self.ends.append(y)


def through(command, path, text, *options):
    path.write_text(text)
    done = subprocess.run([command, "ir", path, "--weights", *options], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def folded_output(text, name):
    label = re.search(rf"^output {name} = (%\w+)", text, re.M)[1]
    data = re.search(rf"^{label}: .* = constant data=(.*) @", text, re.M)[1]
    if data.startswith("hex"):
        return np.frombuffer(bytes.fromhex(data[4:-1]), np.float32)
    return np.array(data.strip("[]").split(","), np.float32)


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_a_random_graph_keeps_its_answers(seed, tenon_command, tmp_path):
    graph = Graph(seed)
    for _ in range(STEPS):
        graph.grow()
    outputs = {"last": graph.ends[-1], "other": graph.pick(graph.ends)}
    text = "\n".join(graph.lines + [f"output {name} = %{value}" for name, value in outputs.items()])
    optimised = through(tenon_command, tmp_path / "graph.tir", text)
    closed = re.sub(r"input %x: .*", f"%x: {constant_text(graph.input)}", optimised)
    folded = through(tenon_command, tmp_path / "closed.tir", closed, "--after", "dead-code")
    scale = max(np.abs(array).max() for array in graph.arrays)
    for name, value in outputs.items():
        np.testing.assert_allclose(folded_output(folded, name), graph.arrays[value].ravel(), atol=1e-5 * scale)
