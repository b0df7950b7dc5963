"""If: known and unknown conditions, ill-typed branches, and branches of different rank."""

import numpy as np

import tenon
from onnx_cases import Cases, branch, floats, ints
from support import assert_close, node, random, refusal

BOTH = (np.array(True), np.array(False))


def applying(op, *operands, **attributes):
    """A branch of one node."""
    return branch([node(op, operands, [f"{op}_result"], **attributes)], f"{op}_result")


def exported_squeeze(cases, x):
    """Drops the last axis if its size is 1."""
    is_one = cases.step("Equal", cases.step("Shape", x, start=-1), ints(1))
    squeezed = applying("Squeeze", x, cases.step("Identity", ints(-1)))
    return cases.step("If", is_one, then_branch=squeezed, else_branch=applying("Identity", x))


def test_nested_branches_read_outer_values_and_differ_in_size():
    cases = Cases()
    x = cases.step("Tanh", cases.input(random(2, 3), random(4, 3), random(1, 3), shape=["n", 3]))
    outer, inner = cases.input(*BOTH), cases.input(BOTH[0], *BOTH)
    cases.weights["scale"] = floats(1, 2, 3)
    nested = applying("If", inner, then_branch=applying("Mul", x, "scale"), else_branch=applying("Sub", x, "scale"))
    chosen = cases.step("If", outer, then_branch=nested, else_branch=applying("Concat", x, x, axis=0))
    cases.add("Add", chosen, "scale")
    cases.check()


def test_a_dead_branch_is_never_read():
    cases = Cases()
    x = random(2, 3)
    is_two = cases.step("Equal", cases.step("Shape", cases.input(x), end=1), ints(2))
    cases.add("If", is_two, then_branch=applying("Neg", "x0"), else_branch=applying("NoSuchOperator", "nothing"))
    cases.expect(-x)


def test_an_ill_typed_branch_fails_only_when_it_is_taken():
    cases = Cases()
    x = random(2, 3)
    ill_typed = applying("MatMul", cases.input(x), "x0", name="square")
    cases.add("If", cases.input(BOTH[0]), then_branch=ill_typed, else_branch=applying("Neg", "x0"))
    for opt_level in (0, 3):
        model = tenon.compile(cases.model(), opt_level=opt_level)
        assert_close(model(x, np.array(False)), -x)
        error = refusal(model, x, np.array(True))
        assert (error.code, error.layer) == ("shape-mismatch", "square")


def test_two_ill_typed_branches_do_not_compile():
    cases = Cases()
    x = cases.input(random(2, 3))
    branches = {"then_branch": applying("MatMul", x, x, name="square"), "else_branch": applying("Not", x)}
    cases.add("If", cases.input(BOTH[0]), **branches)
    assert cases.refusal().layer == "square"


def test_later_nodes_decide_between_ranks(tmp_path):
    cases = Cases()
    x = cases.input(random(2, 3, 1), random(4, 3, 1), shape=["n", 3, "t"])
    cases.add("Gemm", exported_squeeze(cases, x), random(3, 5), name="head")
    cases.check()
    tenon.compile(cases.model()).save(tmp_path / "model.so")
    assert refusal(tenon.load(tmp_path / "model.so"), random(2, 3, 2)).layer == "head"


def test_both_ranks_stay_when_later_nodes_take_either(tmp_path):
    cases = Cases()
    x = cases.input(random(2, 3, 1), random(4, 3, 2), shape=["n", 3, "t"])
    cases.add("Flatten", cases.step("Relu", exported_squeeze(cases, x)))
    cases.check()
    tenon.compile(cases.model()).save(tmp_path / "model.so")
    assert tenon.load(tmp_path / "model.so")(random(5, 3, 4)).shape == (5, 12)


def test_a_branch_knows_its_own_condition():
    cases = Cases()
    x = cases.input(random(2, 3), random(1, 3), shape=["n", 3])
    is_two = cases.step("Equal", cases.step("Shape", x, end=1), ints(2))
    again = applying("If", is_two, then_branch=applying("Neg", x), else_branch=applying("NoSuchOperator", x))
    cases.add("If", is_two, then_branch=again, else_branch=applying("Abs", x))
    model = tenon.compile(cases.model())
    assert_close(model(random(2, 3)), -random(2, 3))
    assert_close(model(random(1, 3)), abs(random(1, 3)))


def test_nothing_is_written_in_place_before_its_size_is_checked():
    cases = Cases()
    x, wide = cases.input(random(6), shape=["n"]), cases.input(random(1, 6), shape=[1, "m"])
    cases.weights.update(target=ints(2, 3), first=random(1, 6))
    reshaping = branch([node("Exp", [x], ["a"]), node("Reshape", ["a", "target"], ["b"], name="reshape")], "b")
    joining = [node("Exp", [wide], ["c"]), node("Concat", ["first", "c"], ["d"], axis=0, name="join")]
    joining.append(node("MatMul", ["d", cases.step("Identity", random(6, 3))], ["e"]))
    cases.add("Neg", cases.step("If", cases.input(*BOTH), then_branch=reshaping, else_branch=branch(joining, "e")))
    cases.check()
    model, huge = tenon.compile(cases.model()), random(1 << 20)
    assert refusal(model, huge, random(1, 6), True).layer == "reshape"
    assert refusal(model, random(6), huge[None], False).layer == "join"
