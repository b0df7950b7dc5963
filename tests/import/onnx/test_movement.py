"""Operators that make, move or pick elements, with static, symbolic and run-time sizes."""

import numpy as np
import pytest
from onnx import numpy_helper

import tenon
from onnx_cases import Cases, floats, integers, ints
from support import random, refusal

END = np.iinfo(np.int64).max


def block(cases, symbolic):
    if symbolic:
        return cases.input(random(2, 4, 6), random(5, 4, 3), shape=["n", 4, "m"])
    return cases.input(random(2, 4, 6))


@pytest.mark.parametrize("symbolic", [False, True])
def test_reshaping(symbolic):
    cases = Cases(18)
    x = block(cases, symbolic)
    cases.add("Reshape", x, ints(0, -1, 2))
    last = cases.add("Shape", x, start=-1)
    cases.add("Reshape", x, cases.step("Concat", last, ints(2, -1), axis=0))
    for axis in [0, -1, 3]:
        cases.add("Flatten", x, axis=axis)
    cases.add("Squeeze", cases.add("Unsqueeze", x, ints(-1, 1)), ints(1))
    cases.add("Transpose", x)
    cases.add("Tile", x, ints(2, 1, 3))
    cases.add("Concat", x, x, axis=-1)
    cases.add("Split", x, ints(1, 0, 3), axis=1, outputs=3)
    cases.add("Split", x, axis=2, num_outputs=2, outputs=2)
    cases.add("Size", x)
    cases.add("ConstantOfShape", last, value=numpy_helper.from_array(ints(7)))
    cases.add("Range", np.int64(1), cases.step("Squeeze", last), np.int64(2))
    cases.check()


@pytest.mark.parametrize("symbolic", [False, True])
def test_slices_clamp_in_both_directions(symbolic):
    cases = Cases()
    x = block(cases, symbolic)
    forwards = [(0, END, 1), (1, -1, 1), (-4, 99, 2), (4, 2, 1), (-99, 4, 3)]
    backwards = [(-1, -END, -1), (99, 0, -2), (-2, -5, -1), (1, 3, -1), (-99, -END - 1, -1)]
    for start, end, step in forwards + backwards:
        cases.add("Slice", x, ints(start), ints(end), ints(-1), ints(step))
    cases.check()


@pytest.mark.parametrize("symbolic", [False, True])
def test_pads(symbolic):
    cases = Cases(19)
    x = block(cases, symbolic)
    for mode in ["constant", "edge", "reflect", "wrap"]:
        cases.add("Pad", x, ints(1, 2, 0, 0, 1, 2), mode=mode)
        cases.add("Pad", x, ints(-1, 1, 1, -1), np.float32(3), ints(1, -1), mode=mode)
    cases.add("CenterCropPad", x, ints(7, 3), axes=[1, 2])
    cases.check()


def test_sizes_given_at_run_time():
    cases = Cases()
    x = block(cases, symbolic=True)
    reshaped = cases.add("Reshape", x, cases.input(ints(0, -1), ints(-1, 6)))
    cases.add("Reshape", reshaped, cases.input(ints(-1, 2, 3), ints(2, 0, 5)))
    cases.add("Slice", x, cases.input(ints(-1, 1), ints(1, -END)), cases.input(ints(END, 3), ints(-1, 2)))
    cases.add("Pad", x, cases.input(ints(0, 1, -2, 1, 0, 0), ints(-1, 0, 0, 0, 2, 1)))
    cases.add("Expand", x, cases.input(ints(3, 1, 1, 1), ints(1, 5, 4, 1)))
    cases.add("Tile", x, cases.input(ints(1, 2, 1), ints(2, 0, 1)))
    cases.add("Split", x, cases.input(ints(1, 3), ints(4, 0)), axis=1, outputs=2)
    cases.add("Range", np.int64(3), np.int64(-4), cases.input(np.array(-2), np.array(1)))
    cases.add("Range", np.float32(0.5), cases.input(floats(2)[0, ...], floats(3.1)[0, ...]), np.float32(0.5))
    cases.check()


def test_a_run_time_shape_that_does_not_fit_names_the_layer():
    cases = Cases()
    cases.add("Reshape", cases.input(random(2, 6)), cases.input(ints(3, 4)), name="view")
    model = tenon.compile(cases.model())
    for target in [ints(5, -1), ints(-1, -1), ints(-3, -4), ints(1 << 62, 4)]:
        assert refusal(model, random(2, 6), target).layer == "view"


def test_a_zero_in_a_reshape_is_copied_or_literal():
    cases = Cases()
    x = cases.input(random(0, 3))
    cases.add("Reshape", x, ints(3, 0), allowzero=1)
    cases.add("Reshape", x, ints(0, 0, 2))
    cases.check()


def test_lists_that_were_attributes():
    cases = Cases(9)
    x = block(cases, symbolic=False)
    cases.add("Slice", x, starts=[1, -3], ends=[9, -1])
    cases.add("Pad", x, pads=[0, 1, 0, 1, 0, 2], value=1.5)
    cases.add("Squeeze", cases.add("Unsqueeze", x, axes=[0, 4]))
    cases.add("Split", x, split=[4, 2], axis=2, outputs=2)
    cases.check()


def test_blocks_move_between_depth_and_space():
    cases = Cases()
    x = cases.input(random(2, 8, 4, 6))
    cases.add("SpaceToDepth", x, blocksize=2)
    for mode in ["DCR", "CRD"]:
        cases.add("DepthToSpace", x, blocksize=2, mode=mode)
    cases.check()


def test_indexing():
    cases = Cases()
    x = cases.input(random(3, 4, 5))
    cases.add("Gather", x, cases.input(integers(-4, 4, 2, 3)), axis=1)
    cases.add("Gather", x, np.int32(-1), axis=-1)
    cases.add("GatherElements", x, cases.input(integers(-5, 5, 2, 4, 7)), axis=2)
    cases.add("GatherND", x, cases.input(integers(-3, 3, 6, 2)))
    cases.add("GatherND", x, cases.input(integers(-4, 4, 3, 2, 1)), batch_dims=1)
    cases.add("ScatterND", x, ints(0, 1, 2, -1).reshape(2, 2), cases.input(random(2, 5)))
    cases.add("Trilu", x)
    cases.add("Trilu", x, cases.input(np.array(-1)), upper=0)
    cases.add("EyeLike", cases.input(random(3, 4)), k=1)
    cases.check()


def test_each_index_of_a_tuple_is_checked():
    cases = Cases()
    cases.add("GatherND", cases.input(random(3, 4)), cases.input(ints(0, 5)), name="pick")
    assert refusal(tenon.compile(cases.model()).run, cases.feeds()[0]).layer == "pick"
