"""Faults that scripts/fuzz found, each with the others of its kind."""

import numpy as np

import tenon
from support import assert_close, make_model, node, random, refusal

NEVER_ANY = """tenon-ir 2
symbol none in [0, 0]
input %empty: float32[none, 8]
input %full: float32[8, 8]
input %image: float32[none, 2, 8, 4]
%flat = transpose(%empty) permutation=[1, 0]
%s0 = matmul(%empty, %full)
%e0 = exp(%s0)
%t0 = reduce(%e0) kind=sum axes=[1]
%w0 = div(%e0, %t0)
%no_queries = matmul(%w0, %full)
%s1 = matmul(%full, %flat)
%e1 = exp(%s1)
%t1 = reduce(%e1) kind=sum axes=[1]
%w1 = div(%e1, %t1)
%no_keys = matmul(%w1, %empty)
%no_depth = matmul(%flat, %empty)
%peak = reduce(%flat) kind=max axes=[1]
%centred = sub(%flat, %peak)
%running = scan(%flat) axis=0 exclusive=false reverse=false kind=sum
%kernel: float32[4, 4, 1, 3] = constant data=1
%features = conv(%image, %kernel) kernel=[1, 3] strides=[1, 1] dilations=[1, 1] before=[0, 0] after=[0, 0] groups=1
"""


def test_a_symbolic_size_that_can_only_be_zero():
    shapes = {"no_queries": (0, 8), "no_keys": (8, 8), "no_depth": (8, 8), "centred": (8, 0), "running": (8, 0)}
    shapes["features"] = (0, 2, 6, 4)
    model = tenon.compile((NEVER_ANY + "".join(f"output {name} = %{name}\n" for name in shapes)).encode())
    for name, value in model.run([random(0, 8), random(8, 8), random(0, 2, 8, 4)]).items():
        assert_close(value, np.zeros(shapes[name], np.float32), 0, name)


def test_an_input_too_large_for_any_operator_to_take():
    heads = (np.float32, [1, 2, 2, 4])
    inputs = {"q": heads, "k": heads, "v": heads, "mask": (np.float32, [2**48 - 1, 2])}
    error = refusal(tenon.check, make_model([node("Attention", list(inputs), ["y"])], inputs, ["y"], opset=23))
    assert (error.code, error.message[:12]) == ("too-large", "input 'mask'")
