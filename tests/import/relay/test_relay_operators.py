"""Relay's operators against NumPy and ONNX Runtime."""

import numpy as np
import pytest

import tenon
from relay_cases import CASES
from relay_support import arrays_in, assert_all_close, module_of, operators, variables
from tenon import tvm
from tenon.tvm import relay

NAMES = list(CASES)
BATCH = 40  # cases in one library


def module_for(name):
    params = variables(*CASES[name].inputs)
    return module_of(CASES[name].build(*params), params)


@pytest.mark.parametrize("first", range(0, len(NAMES), BATCH))
def test_values(first, subtests):
    names = NAMES[first : first + BATCH]
    functions = [module_for(name)["main"] for name in names]
    params = [param for function in functions for param in function.params]
    with tvm.transform.PassContext(opt_level=0):
        compiled = relay.create_executor().evaluate(
            relay.Function(params, relay.Tuple(each.body for each in functions))
        )
    results = compiled(*(array for name in names for array in CASES[name].inputs))
    for name, result in zip(names, results, strict=True):
        with subtests.test(name), np.errstate(over="ignore"):
            expected = CASES[name].expected(*CASES[name].inputs)
            assert_all_close(arrays_in(result), expected if isinstance(expected, list) else [expected])


@pytest.mark.parametrize("name", NAMES)
def test_the_text_is_a_model_and_parses_back(name):
    mod = relay.transform.InferType()(module_for(name))
    assert len(tenon.check(mod.astext().encode()).inputs) == len(CASES[name].inputs)
    tvm.ir.assert_structural_equal(relay.fromtext(mod.astext()), mod)


def test_every_operator_has_a_case():
    used = {operator.removeprefix("dyn.") for name in NAMES for operator in operators(module_for(name))}
    known = {
        name for name in tvm.ir.Op.list_op_names() if relay.op.get(name).parameters and not name.startswith("dyn.")
    }
    assert known - used == {"tenon.ir"}


def test_many_dynamic_sizes_do_not_multiply_out():
    params = variables(np.int32([[0, 1]]), np.int32([2, 3]), np.ones(10, np.int32))
    outputs = tenon.check(module_of(relay.sparse_reshape(*params).astuple(), params).astext().encode()).outputs
    assert [port.shape for port in outputs] == [(1, 10), (10,)]
