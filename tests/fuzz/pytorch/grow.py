"""Grows a program a statement at a time. Each is drawn from a template, and kept if every call still has an answer.

In a template, $a is a tensor, $b and $c others that fit it, $d and $e two of its axes, $k a number, $s a size and
$i an index. The last two may depend on the dynamic sizes.
"""

import random
import re
from dataclasses import replace

import torch

from fuzz.pytorch import defined
from fuzz.pytorch.program import HOSTILE, LAYOUTS, Branch, Call, Program


def rows(text):
    return [row.strip() for line in text.strip().splitlines() for row in line.split(" ; ")]


VIEWS = rows("""
    $a[$i] ; $a[:$s] ; $a[$s:] ; $a[1:] ; $a[:-1] ; $a[::2] ; $a[-$s:] ; $a[..., $i] ; $a[..., :$s] ; $a[..., $s:]
    $a[..., 1::2] ; $a[None] ; $a[:, None] ; $a.narrow($d, 0, $s) ; $a.select($d, $i) ; $a.transpose($d, $e) ; $a.t()
    $a.movedim($d, $e) ; $a.view(-1) ; $a.reshape(-1) ; $a.flatten() ; $a.reshape(w, -1) ; $a.view(-1, n)
    $a.t().reshape(-1) ; $a.t().contiguous() ; $a.contiguous() ; $a.squeeze() ; $a.squeeze($d) ; $a.unsqueeze($d)
    $a.expand(2, *$a.shape) ; $a[:1].expand_as($a) ; $a.unsqueeze(-1).expand(*$a.shape, w) ; $a.diagonal()
    $a.diagonal(1) ; $a.unfold($d, 2, 1) ; $a.unfold($d, 1, 2) ; $a.chunk(2, $d)[-1] ; $a.split(2, $d)[0]
    $a.tensor_split(2, $d)[1] ; $a.unbind($d)[0] ; $a.detach() ; $a.float() ; $a.unflatten($d, (1, -1))
""")
VALUES = rows("""
    $a + $b ; $a - $b ; $a * $b ; $a * $k ; $a + $k ; $k - $a ; $a * $s ; $a + $s ; $a / 4 ; -$a ; $a.abs() ; $a.clone()
    $a.relu() ; $a.clamp(-1, 2) ; $a.clamp(max=$s) ; $a.floor() ; $a.round() ; $a.sign() ; $a.nan_to_num(1, 2, -2)
    torch.maximum($a, $b) ; torch.fmin($a, $b) ; torch.where($a > $k, $b, $c) ; $a.masked_fill($b < 0, $k)
    $a > $b ; $a == $b ; $a != $k ; $a.isnan() ; $a.isfinite() ; $a.long() ; $a.bool() ; $a.double() ; $a.half().float()
    $a.long() // 2 ; $a.long() % 3 ; $a.sum($d) ; $a.sum($d, keepdim=True) ; $a.sum() ; $a.cumsum($d) ; $a.amax($d)
    $a.min($d).values ; $a.argmax($d) ; ($a > 0).any($d) ; $a.sort($d).values ; $a @ $b.transpose(0, -1)
    $a @ self.weight ; torch.cat([$a, $b], $d) ; torch.stack([$a, $b], $d) ; $a.flip($d) ; $a.roll($s, $d) ; $a.tril()
    $a.repeat_interleave(2, $d) ; F.pad($a, (1, $s)) ; F.pad($a, (0, -w % 4), value=$k) ; torch.zeros_like($a)
    $a.new_full((n, $s), $k) ; torch.arange($a.shape[-1]) + $a ; $a[torch.arange($a.shape[0]) // 2] ; $a[[0, -1]]
    $a.gather($d, $a.argmin($d, keepdim=True))
""")
WRITES = rows("""
    $a.add_($k) ; $a.mul_($k) ; $a.add_($b) ; $a.sub_($b, alpha=2) ; $a.mul_($b) ; $a.copy_($b) ; $a.zero_()
    $a.fill_($k) ; $a.fill_($s) ; $a.neg_() ; $a.relu_() ; $a.clamp_(min=$k) ; $a.masked_fill_($b > 0, $k)
    $a[$i] = $k ; $a[:$s] = $k ; $a[..., $s:] = $k ; $a[..., $i] += $k ; $a[::2] *= $k ; $a[$i] = $b[$i]
    $a[1:] = $a[:-1].clone() ; $a[..., :$s] -= $b[..., :$s] ; $a[$b > 0] = $k ; $a[[0]] = $k ; $a.tril_()
    $a.diagonal().fill_($k) ; $a.view(-1)[::3] = $k ; $a.reshape(-1)[$i] = $k ; $a.transpose($d, $e)[$i] = $k
    $a.index_fill_($d, torch.tensor([0]), $k) ; $a.scatter_($d, $b.argmax($d, keepdim=True), $k)
    $a.expand(2, *$a.shape)[-1] = $k ; $a.unfold($d, 2, 1)[..., 0].fill_($k)
""")
# These round, and so come only last, where no comparison can magnify the rounding.
ROUNDED = rows("$a.softmax($d) ; $a.tanh() ; $a.sigmoid() ; $a / n ; $a * (w / n) ; $a * w**-0.5 ; $a.abs().mean($d)")
SIZES = rows("1 ; 2 ; n ; w ; n // 2 ; int(n / 2) ; (w + 1) // 2 ; (w - 1) ; n % 2 ; min(n, w) ; math.ceil(w / 3)")
INDICES = rows("0 ; 0 ; -1 ; -1 ; 1 ; n // 2 ; n - 1 ; int(w / 2) ; w % 2")
TESTS = rows("""
    n > 1 ; w > 1 ; n == 1 ; w != 1 ; n % 2 ; w % 2 == 0 ; w / n > 1.5 ; int(n / 2) > 1 ; n > w ; n == w ; n * w > 12
    n >= 4 and w < 5 ; round(w / 2) == 2 ; max(n, w) > 4 ; $a.shape[-1] > 1 ; $a.numel() > 6 ; $a.dim() == 2
""")
NUMBERS = rows("2 ; -1 ; 0.5 ; 3 ; -2 ; 0 ; 1.5 ; 7")
GRAPH_BREAK = "torch._dynamo.graph_break()"


def fits(other, tensor):
    pairs = zip(reversed(other.shape), reversed(tensor.shape), strict=False)
    return other.dim() <= tensor.dim() and all(size in (1, whole) for size, whole in pairs)


def draw_calls(rng, dynamic):
    """An example and other sizes. Over half of the programs get a size of 1 too, and some have it in the example."""
    example = {axis: rng.randint(2, 7) for axis in "nw"}
    other = example | {axis: rng.choice([size for size in range(2, 10) if size != example[axis]]) for axis in dynamic}
    least = other | dict.fromkeys(rng.choice([*dynamic, dynamic]), 1)
    [sizes] = rng.choices([[example, other], [example, other, least], [least, example, other]], [9, 9, 2])
    layout, values = rng.choice(list(LAYOUTS)) if rng.random() < 0.5 else "dense", rng.choice(list(HOSTILE))
    return tuple(Call(**size, layout=layout if rng.random() < 0.85 else "dense", values=values) for size in sizes)


class Grower:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        dynamic = rng.choice(["n", "n", "w", "w", "nw"])
        self.program = Program(seed, rng.choice("ww3"), draw_calls(rng, dynamic), dynamic, is_marked=rng.random() < 0.9)
        self.names = ["x", "y"]
        # tenon.compile must refuse a program that writes to its buffer, so few get the chance.
        self.extend(*(["s = self.state"] if rng.random() < 0.04 else []))

    def extend(self, *statements):
        """Adds the statements if the program then still has an answer."""
        new = {name for text in map(str, statements) for name in re.findall(r"^\s*(\w+) = ", text, re.MULTILINE)}
        names = [*self.names, *new]
        longer = replace(self.program, statements=(*self.program.statements, *statements))
        returned = f"[{', '.join(names)}]"
        tensors = defined.run(longer, returned, watch=False) and defined.run(longer, returned)
        if tensors:
            self.program, self.names, self.tensors = longer, names, dict(zip(names, tensors, strict=True))
        return bool(tensors)

    def fill(self, templates):
        rng = self.rng
        [name] = rng.choices(self.names, range(2, len(self.names) + 2))
        tensor = self.tensors[name]
        others = [other for other in self.names if fits(self.tensors[other], tensor)]
        rank = max(tensor.dim(), 1)
        axes = rng.sample(range(rank), min(rank, 2))
        parts = {"a": name, "b": rng.choice(others), "c": rng.choice(others), "d": axes[0], "e": axes[-1] - rank}
        parts |= {"k": rng.choice(NUMBERS), "s": rng.choice(SIZES), "i": rng.choice(INDICES)}
        return re.sub(r"\$(\w)", lambda match: str(parts[match[1]]), rng.choice(templates))

    def draw(self, kind):
        name = f"t{len(self.names) - 2}"
        if kind == "break":
            return GRAPH_BREAK
        if kind == "write":
            return self.fill(WRITES)
        if kind in ("view", "value"):
            return f"{name} = {self.fill(VIEWS if kind == 'view' else VALUES)}"
        arm = self.rng.choice(["write", "view", "value"])
        has_else = arm != "write" or self.rng.random() < 0.5
        tests = [test for test in TESTS if "$a" in test or re.search(rf"\b[{self.program.dynamic}]\b", test)]
        return Branch(self.fill(tests), self.draw(arm), self.draw(arm) if has_else else None)

    def add(self, kind):
        return any(self.extend(self.draw(kind)) for _ in range(8))

    def finish(self):
        """Returns what nothing else reads, and what a write may have reached."""
        text = "\n".join(map(str, self.program.statements))
        reads = re.sub(r"^\s*\w+ = ", "", text, flags=re.MULTILINE)
        results = [name for name in self.names if re.search(rf"\b{name}\b", text)]
        results = [name for name in results if not re.search(rf"\b{name}\b", reads) or self.rng.random() < 0.75]
        self.program = replace(self.program, results=tuple(results or ["x"]))
        for templates, chance in ((ROUNDED, 0.3), (SIZES[2:], 0.05)):
            longer = replace(self.program, results=(*self.program.results, self.fill(templates)))
            if self.rng.random() < chance and defined.run(longer):
                self.program = longer
        return self.program


@torch.no_grad()
def grow(seed):
    grower = Grower(seed)
    rng = grower.rng
    # Tracing takes most of the time, by the operator, so most programs are short.
    kinds = rng.choice([["value", "view", "write"], ["view", "write", "value"]])
    further = rng.choices(["view", "value", "write"], k=rng.choice([0, 0, 0, 0, 0, 1, 1, 3]))
    for kind in further + [kind for kind, chance in (("branch", 0.5), ("break", 0.2)) if rng.random() < chance]:
        kinds.insert(rng.randint(1, len(kinds) - 1), kind)
    for kind in kinds:
        grower.add(kind)
    return grower.finish()
