"""A random PyTorch program: its text, the calls that it gets, and what eager PyTorch makes of them."""

import math
import random
from dataclasses import dataclass
from functools import lru_cache
from textwrap import indent

import torch

# Values are halves of small integers, so that most arithmetic on them is exact in any order. These are mixed in.
HOSTILE = {
    "plain": [],
    "nan": [math.nan],
    "infinite": [math.inf, -math.inf],
    "outliers": [2.0**40, -(2.0**30)],
    "zeros": [0.0, -0.0] * 3,
    "subnormal": [2.0**-140, -(2.0**-130), 0.0],
    "mixed": [math.nan, math.inf, -math.inf, 2.0**40, -0.0],
}

# How torch.compile's arguments lie in memory. They are cut from `a` and `b`, which have 2n + 1 by 2w + 3 elements.
LAYOUTS = {
    "dense": ("a[:n, :w].clone()", "b[:n, :{columns}].clone()"),
    "transposed": ("a[:n, :w].t().contiguous().t()", "b[:n, :{columns}].clone()"),
    "strided": ("a[1 : n + 1, : 2 * w : 2]", "b[: 2 * n : 2, 1 : {columns} + 1]"),
    "overlapping": ("a[:n, :w]", "a[1 : n + 1, 1 : {columns} + 1]"),
    "same start": ("a[:n, :w]", "a[:n, :{columns}]"),
    "expanded": ("a[0, :w].expand(n, w)", "b[:n, :{columns}].clone()"),
}

HEADER = """\
class Program(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(-4.0, 5).view(3, 3) / 2, requires_grad=False)
        self.register_buffer("state", torch.arange(6.0).view(2, 3))

    def forward(self, x, y):
        n, w = x.shape
"""


@dataclass(frozen=True)
class Branch:
    test: str
    then: str
    otherwise: str | None

    def __str__(self):
        return f"if {self.test}:\n    {self.then}" + (f"\nelse:\n    {self.otherwise}" if self.otherwise else "")


@dataclass(frozen=True)
class Call:
    n: int
    w: int
    layout: str = "dense"
    values: str = "plain"


@dataclass(frozen=True)
class Program:
    """x is n by w, and y is n by `columns`. The first call is the example."""

    seed: int
    columns: str
    calls: tuple[Call, ...]
    dynamic: str  # the sizes that vary: "n", "w" or "nw"
    is_marked: bool  # whether Dynamo is told which those are, or finds out when they change
    statements: tuple[str | Branch, ...] = ()
    results: tuple[str, ...] = ()

    def source(self, returned=None):
        lines = [*map(str, self.statements), f"return {returned or '[' + ', '.join(self.results) + ']'}"]
        return HEADER + indent("\n".join(lines), " " * 8) + "\n"

    def module_type(self, returned=None):
        names = {"torch": torch, "F": torch.nn.functional, "math": math, "__name__": "random_program"}
        exec(compile(self.source(returned), f"program_{self.seed}.py", "exec"), names)
        return names["Program"]

    def arguments(self, call, is_dense):
        """x and y, and the memory that they are cut from."""
        a, b = _memory(self.seed, call).clone().unbind()
        names = {"a": a.clone(), "b": b.clone(), "n": call.n, "w": call.w}
        cuts = [eval(cut.format(columns=self.columns), names) for cut in LAYOUTS["dense" if is_dense else call.layout]]
        return cuts, [names["a"], names["b"]]

    def dynamic_axes(self):
        """Of x and y."""
        shapes = ("nw", f"n{self.columns}")
        return [{axis: size for axis, size in enumerate(shape) if size in self.dynamic} for shape in shapes]

    def __str__(self):
        dynamic = " and ".join(self.dynamic) + ("" if self.is_marked else ", not marked for Dynamo")
        notes = [f"# seed {self.seed}: x is n by w, y is n by {self.columns}; dynamic: {dynamic}"]
        notes += [f"# call {i}: n={c.n}, w={c.w}, {c.layout}, {c.values} values" for i, c in enumerate(self.calls)]
        return "\n".join([*notes, self.source()])


@lru_cache(maxsize=16)
def _memory(seed, call):
    rng = random.Random(f"{seed} {call.n} {call.w}")
    shape = (2, 2 * call.n + 1, 2 * call.w + 3)
    pool = [half / 2 for half in range(-8, 9)] + HOSTILE[call.values]
    return torch.tensor(rng.choices(pool, k=math.prod(shape))).view(shape)
