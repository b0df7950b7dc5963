"""RNN, GRU and LSTM."""

import numpy as np
import pytest

import tenon
from onnx_cases import Cases
from support import assert_close, random, reference, refusal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FEATURES, HIDDEN = 3, 5
SIZES = [(4, 3), (1, 1), (7, 2)]  # steps and batch


def weights(op, directions):
    rows = GATES[op] * HIDDEN
    return random(directions, rows, FEATURES), random(directions, rows, HIDDEN) / 2, random(directions, 2 * rows)


def add_layer(cases, op, x, *more, **attributes):
    directions = 1 + (attributes.get("direction") == "bidirectional")
    outputs = 2 + (op == "LSTM")
    return cases.add(op, x, *weights(op, directions), *more, outputs=outputs, hidden_size=HIDDEN, **attributes)


def sequences(cases):
    return cases.input(*(random(*size, FEATURES) for size in SIZES), shape=["t", "n", FEATURES])


@pytest.mark.parametrize("op", GATES)
def test_directions_lengths_and_first_states(op):
    cases = Cases()
    x = sequences(cases)
    lengths = cases.input(*(np.array(values, np.int32) for values in ([2, 4, 0], [1], [7, 3])), shape=["n"])
    state = cases.input(*(random(2, n, HIDDEN) for _, n in SIZES), shape=[2, "n", HIDDEN])
    more = (cases.step("Neg", state), random(2, 3 * HIDDEN)) if op == "LSTM" else ()
    add_layer(cases, op, x, direction="reverse")
    add_layer(cases, op, x, lengths, state, *more, direction="bidirectional")
    add_layer(cases, op, cases.input(random(1, 2, FEATURES)))
    cases.check()


def test_the_attributes_of_cells():
    cases = Cases()
    x = sequences(cases)
    add_layer(cases, "GRU", x, linear_before_reset=1, clip=0.7)
    add_layer(cases, "LSTM", x, None, None, None, random(1, 3 * HIDDEN), input_forget=1, clip=0.4)
    add_layer(cases, "RNN", x, clip=1.5, activations=["Relu"])
    add_layer(
        cases,
        "LSTM",
        x,
        direction="bidirectional",
        activations=["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid", "ScaledTanh", "Elu"],
        activation_alpha=[0.3, 0.1, 0.8, 0.6],
        activation_beta=[0.4, 1.2],
    )
    add_layer(cases, "GRU", x, activations=["Sigmoid", "Affine"], activation_alpha=[0.2], activation_beta=[0.1])
    add_layer(cases, "RNN", x, activations=["Softplus"])
    add_layer(cases, "RNN", x, activations=["ThresholdedRelu"], activation_alpha=[0.5])
    cases.check()


@pytest.mark.parametrize("op", GATES)
def test_batch_first_is_steps_first_transposed(op):
    x, state = random(4, 3, FEATURES), random(2, 3, HIDDEN)
    plain, turned = Cases(), Cases()
    add_layer(plain, op, plain.input(x), None, state, direction="bidirectional")
    add_layer(
        turned, op, turned.input(x.swapaxes(0, 1)), None, state.swapaxes(0, 1), direction="bidirectional", layout=1
    )
    outputs, *states = reference(plain.model(), plain.feeds()[0]).values()
    turned.expect(outputs.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states))


def test_no_steps_leave_the_first_state():
    cases = Cases()
    state = random(1, 2, HIDDEN)
    add_layer(cases, "GRU", sequences(cases), None, state)
    outputs, last = tenon.compile(cases.model())(random(0, 2, FEATURES))
    assert outputs.shape == (0, 1, 2, HIDDEN)
    assert_close(last, state)


@pytest.mark.parametrize("length", [-1, 5])
def test_a_length_out_of_range_ends_the_run(length):
    cases = Cases()
    add_layer(cases, "RNN", cases.input(random(4, 1, FEATURES)), cases.input(np.ones(1, np.int32)), name="cell")
    error = refusal(tenon.compile(cases.model()), random(4, 1, FEATURES), [length])
    assert (error.code, error.layer) == ("index-out-of-range", "cell")


@pytest.mark.parametrize(
    ("features", "attributes", "words"),
    [
        (FEATURES + 1, {}, "'X' must have shape"),
        (FEATURES, {"activations": ["Sigmoid", "Tanh"]}, "needs 3"),
        (FEATURES, {"activations": ["Sigmoid", "Tanh", "Swish"]}, "Swish"),
        (FEATURES, {"direction": "sideways"}, "sideways"),
        (FEATURES, {"layout": 2}, "layout"),
        (FEATURES, {"linear_before_reset": 1}, "linear_before_reset"),
    ],
)
def test_a_wrong_layer_is_refused(features, attributes, words):
    cases = Cases()
    add_layer(cases, "LSTM", cases.input(random(4, 1, features)), name="cell", **attributes)
    error = cases.refusal()
    assert error.layer == "cell"
    assert words in error.message
