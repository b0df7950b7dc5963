"""The training optimizers, against ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import tenon
from support import assert_close, make_model, node, random, refusal

DOMAIN = "ai.onnx.preview.training"


def optimizer(op, inputs, outputs, **attributes):
    names = [f"y{i}" for i in range(outputs)]
    model = make_model([node(op, list(inputs), names, domain=DOMAIN, **attributes)], inputs, names)
    model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    return model


@pytest.mark.parametrize(
    ("op", "states", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01}),
        ("Adam", 2, {"alpha": 0.8, "beta": 0.9, "epsilon": 0.01, "norm_coefficient_post": 0.1}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.5, "mode": "standard"}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.5, "mode": "nesterov"}),
    ],
)
def test_two_weights_at_the_first_step_and_later(op, states, attributes):
    feeds = {"rate": np.array(0.1, np.float32), "step": np.array(0)}
    feeds |= {f"x{i}": abs(random(3 + i % 2, 2, seed=i)) for i in range(2 * (2 + states))}
    model = optimizer(op, feeds, 2 * (1 + states), norm_coefficient=0.05, **attributes)
    compiled = tenon.compile(model)
    for step in 0, 3:
        feeds["step"] = np.array(step)
        for actual, expected in zip(compiled(**feeds), ReferenceEvaluator(model).run(None, feeds), strict=True):
            assert_close(actual, expected.astype(np.float32))


def test_a_missing_state_is_refused():
    feeds = {f"x{i}": random() for i in range(7)}
    assert refusal(tenon.compile, optimizer("Adagrad", feeds, 4)).code == "invalid-model"
