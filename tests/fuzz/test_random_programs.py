"""A sample of the random PyTorch programs that `scripts/fuzz --programs` runs, and tests of its judge and shrinker."""

from dataclasses import replace
from functools import partial

import pytest

torch = pytest.importorskip("torch")
from fuzz.pytorch import defined  # noqa: E402
from fuzz.pytorch.grow import grow  # noqa: E402
from fuzz.pytorch.judge import FRONTS, judge  # noqa: E402
from fuzz.pytorch.program import Branch, Call, Program  # noqa: E402
from fuzz.pytorch.shrink import shrink  # noqa: E402
from tenon._frontends.torch.backend import memory  # noqa: E402

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    monkeypatch.setenv("TENON_CFLAGS", "-O0")


def program_of(*statements, results=("x",), layout="dense", values="plain"):
    return Program(0, "w", (Call(3, 4, layout, values),), "n", False, statements, results)


@pytest.mark.parametrize("seed", range(14))
def test_a_random_program_gives_pytorchs_answers(seed):
    program = grow(seed)
    assert [judge(program, front) for front in FRONTS] == [None, None], str(program)


def test_what_pytorch_leaves_undefined_is_left_out():
    assert defined.run(program_of("x.mul_(x)", "x[1:] = x[:-1].clone()", "x.expand(2, n, w).fill_(1)"))
    assert not defined.run(program_of("x.add_(y)", layout="overlapping"))
    assert not defined.run(program_of("x.unfold(1, 2, 1).add_(1)"))
    assert not defined.run(program_of("x = (x * math.inf).long()"))
    assert not defined.run(program_of("x = torch.cat([x + 2.0**40, y, x - 2.0**40]).sum(0)"))


def test_a_planted_fault_is_found_and_cut_down(monkeypatch):
    monkeypatch.setattr(memory, "overlapping", lambda *_: ())
    statements = "t0 = y * 2", Branch("n > 1", "x.fill_(7)", "x.neg_()"), "t1 = y + 1"
    program = program_of(*statements, results=("t0", "t1"), layout="overlapping", values="nan")
    check = partial(judge, front="torch.compile")
    failure = check(program)
    assert failure.kind == "wrong"
    assert check(replace(program, calls=(Call(3, 4),))) is None
    least, _ = shrink(program, failure, check)
    assert least == program_of("x.fill_(7)", "t1 = y + 1", results=("t1",), layout="overlapping")
