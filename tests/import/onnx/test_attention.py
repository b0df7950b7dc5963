"""ONNX's attention operators with symbolic sizes, against its reference evaluator."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tenon
from onnx_cases import Cases, integers, ints
from support import assert_close, random, refusal

RUNS = [(2, 3, 4), (1, 1, 9), (3, 18, 0)]  # batch, length, past


def check(cases):
    model = cases.model()
    for opt_level in (0, 3):
        compiled = tenon.compile(model, opt_level=opt_level)
        for feed in cases.feeds():
            for (name, actual), expected in zip(
                compiled.run(feed).items(), ReferenceEvaluator(model).run(None, feed), strict=True
            ):
                assert_close(actual, expected.astype(actual.dtype), label=f"'{name}' at -O{opt_level}")


def varying(cases, *shape):
    """An input whose shape may hold "batch", "length", "past" and "total"."""
    runs = [{"batch": b, "length": n, "past": p, "total": n + p} for b, n, p in RUNS]
    seed = len(cases.declared)
    return cases.input(*(random(*(run.get(size, size) for size in shape), seed=seed) for run in runs), shape=shape)


def test_grouped_heads_with_a_past_and_masks():
    cases = Cases(opset=24)
    q, k, v = (varying(cases, "batch", heads, "length", size) for heads, size in ((6, 8), (2, 8), (2, 5)))
    past = varying(cases, "batch", 2, "past", 8), varying(cases, "batch", 2, "past", 5)
    bias = varying(cases, "batch", 6, "length", "total")
    cases.add("Attention", q, k, v, None, *past, is_causal=1, outputs=3)
    cases.add("Attention", q, k, v, bias, *past, softcap=2.0, scale=0.7, qk_matmul_output_mode=2, outputs=4)
    cases.add("Attention", q, k, v, varying(cases, "length", "length"), *past)
    # This mask leaves some queries with no key at all.
    allowed = cases.step("Greater", varying(cases, "batch", 1, "length", "length"), np.float32(0.5))
    cases.add("Attention", q, k, v, allowed, is_causal=1, qk_matmul_output_mode=3, outputs=4)
    check(cases)


def test_merged_heads_lengths_and_windows():
    cases = Cases(opset=25)
    q, k = varying(cases, "batch", "length", 16), varying(cases, "batch", "total", 4)
    lengths = cases.input(ints(7, 2), ints(6), ints(18, 0, 11), shape=["batch"])
    for attributes in ({}, {"is_causal": 1}, {"left_window_size": 2, "right_window_size": 1}):
        cases.add("Attention", q, k, k, None, None, None, lengths, q_num_heads=4, kv_num_heads=1, **attributes)
    check(cases)


def test_rotary_embedding():
    cases = Cases(opset=23)
    positions = cases.input(*(integers(0, 20, batch, length) for batch, length, _ in RUNS), shape=["batch", "length"])
    x, merged = varying(cases, "batch", 3, "length", 8), varying(cases, "batch", "length", 24)
    for interleaved in (0, 1):
        cases.add("RotaryEmbedding", x, random(20, 4), random(20, 4, seed=1), positions, interleaved=interleaved)
        caches = varying(cases, "batch", "length", 2), varying(cases, "batch", "length", 2)
        cases.add("RotaryEmbedding", merged, *caches, num_heads=3, rotary_embedding_dim=4, interleaved=interleaved)
    check(cases)


def test_linear_attention_and_causal_convolution():
    cases = Cases(opset=27)
    q, k, v, decay, beta = (varying(cases, "batch", "length", width) for width in (12, 6, 10, 6, 1))
    decay = cases.step("Neg", cases.step("Abs", decay))
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "outputs": 2}
    cases.add("LinearAttention", q, k, v, varying(cases, "batch", 2, 3, 5), decay, beta, **heads)
    cases.add("LinearAttention", q, k, v, update_rule="linear", scale=0.5, **heads)
    x, weights = varying(cases, "batch", 5, "length"), random(5, 1, 4)
    cases.add("CausalConvWithState", x, weights, random(5), varying(cases, "batch", 5, 3), activation="silu", outputs=2)
    cases.add("CausalConvWithState", x, weights, outputs=2)
    check(cases)


@pytest.mark.parametrize(
    ("shapes", "attributes", "words"),
    [
        ([(1, 3, 2, 4), (1, 2, 2, 4), (1, 2, 2, 4)], {}, "not a multiple"),
        ([(1, 2, 2, 4), (1, 2, 2, 5), (1, 2, 2, 4)], {}, "do not agree"),
        ([(1, 2, 8)] * 3, {}, "'q_num_heads' is missing"),
        ([(1, 2, 8)] * 3, {"q_num_heads": 3, "kv_num_heads": 1}, "3 heads"),
        ([(1, 2, 2, 4)] * 3 + [(2, 5)], {}, "there are 2 keys"),
        ([(1, 2, 2, 4)] * 3 + [(2, 2), (1, 2, 2, 4)], {}, "given together"),
        ([(1, 2, 2, 4)] * 3, {"qk_matmul_output_mode": 4}, "cannot be 4"),
        ([(4,), (), ()], {}, "rank 4"),
    ],
)
def test_wrong_attention_is_refused(shapes, attributes, words):
    cases = Cases(opset=23)
    cases.add("Attention", *(cases.input(random(*shape)) for shape in shapes), name="culprit", **attributes)
    error = cases.refusal()
    assert error.layer == "culprit"
    assert words in error.message


def test_a_position_beyond_the_cache_ends_the_run():
    cases = Cases(opset=23)
    x, positions = cases.input(random(1, 1, 2, 4)), cases.input(ints(0, 5)[None])
    cases.add("RotaryEmbedding", x, random(5, 2), random(5, 2), positions, name="culprit")
    assert refusal(tenon.compile(cases.model()).run, cases.feeds()[0]).layer == "culprit"
