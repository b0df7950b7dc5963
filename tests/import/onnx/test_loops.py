"""Loop and Scan."""

import subprocess

import numpy as np
import pytest

import tenon
from onnx_cases import floats, ints
from support import assert_close, check_model, parse_model, random, refusal

TRUE, FALSE = np.array(True), np.array(False)


def count(value):
    return np.array(value, np.int64)


ROTATING = """
    g (int64 trips, bool start, float[n] x, float[n] y, float limit) => (float[] a, float[] b, float[] c, float[] d,
                                                                         float[] seen, int64[] numbers) {
        scale = Tanh(x)
        a, b, c, d, seen, numbers = Loop(trips, start, x, y, scale, y) <body = body (
                int64 i, bool go, float[n] p, float[n] q, float[n] r, float[n] s) => (
                bool more, float[n] p2, float[n] q2, float[n] r2, float[n] s2, float[n] old, int64 number) {
            p2 = Identity(q)
            q2 = Identity(p)
            scaled = Mul(p, scale)
            size = Abs(scaled)
            r2 = Add(r, size)
            s2 = Identity(s)
            old = Identity(r)
            number = Identity(i)
            total = ReduceSum <keepdims = 0> (r2)
            more = Less(total, limit)
        }>
    }"""

GROWING = """
    g (int64 trips, float[n, 3] x) => (float[] long, float[] short, int64[] sizes) {
        yes = Constant <value = bool {1}> ()
        long, short, sizes = Loop(trips, yes, x, x) <body = body (int64 i, bool go, float[] a, float[] b) => (
                bool more, float[] a2, float[] b2, int64[] size) {
            more = Identity(go)
            bent = Sin(b)
            a2 = Concat <axis = 0> (a, bent)
            b2 = Identity(a)
            size = Shape(b)
        }>
    }"""


def test_carried_values_swap_and_the_condition_ends_the_loop():
    runs = [(5, TRUE, 3, 1e9), (1000, TRUE, 40, 300), (1, TRUE, 1, 0), (4, TRUE, 0, 1)]
    feeds = [
        {"trips": count(trips), "start": start, "x": random(n), "y": random(n, seed=1), "limit": np.array(limit, "f")}
        for trips, start, n, limit in runs
    ]
    check_model(parse_model(ROTATING), feeds)


@pytest.mark.parametrize(("trips", "start"), [(0, TRUE), (-3, TRUE), (4, FALSE)])
def test_no_iteration_gives_the_initial_values_and_empty_stacks(trips, start):
    x, y = random(3), random(3, seed=1)
    outputs = tenon.compile(parse_model(ROTATING))(count(trips), start, x, y, 1e9)
    expected = x, y, np.tanh(x), y, np.empty((0, 3), np.float32), ints()
    assert_close(list(outputs), list(expected))


def test_carried_sizes_change_together():
    check_model(parse_model(GROWING), [{"trips": count(t), "x": random(n, 3)} for t, n in [(6, 1), (1, 4), (3, 0)]])


def test_a_warm_run_needs_no_more_memory():
    session = tenon.compile(parse_model(GROWING)).session({})
    sizes = []
    for _ in range(3):
        session.run({"trips": 9, "x": random(2, 3)})
        sizes.append(session.memory_bytes)
    assert len(set(sizes)) == 1


def test_nested_loops_and_branches_read_every_scope():
    model = parse_model("""
        g (int64 trips, float[4, 4] w, float[n, 4] x) => (float[] last, float[] rows) {
            early = Relu(x)
            two = Constant <value = int64 {2}> ()
            zero = Constant <value = int64 {0}> ()
            last, rows = Loop(trips, "", x) <body = outer (int64 i, bool go, float[] a) => (
                    bool more, float[] a2, float[] row) {
                more = Identity(go)
                shifted = Add(a, early)
                a2 = Loop(i, "", shifted) <body = inner (int64 j, bool on, float[] b) => (bool still, float[] b2) {
                    still = Identity(on)
                    rest = Mod(j, two)
                    even = Equal(rest, zero)
                    b2 = If(even) <then_branch = t () => (float[] u) {
                        product = MatMul(b, w)
                        u = Tanh(product)
                    }, else_branch = e () => (float[] v) { v = Sub(b, shifted) }>
                }>
                row = Gather(w, i)
            }>
        }""")
    check_model(model, [{"trips": count(t), "w": random(4, 4), "x": random(n, 4)} for t, n in [(4, 2), (3, 9)]])
    assert refusal(tenon.compile(model), 5, random(4, 4), random(1, 4)).layer == "row"


def test_a_stack_whose_part_changes_shape_ends_the_run():
    model = parse_model("""
        g (int64[k] ends, float[5] x) => (float[] parts) {
            trips = Size(ends)
            parts = Loop(trips, "") <body = body (int64 i, bool go) => (bool more, float[] part) {
                more = Identity(go)
                zero = Constant <value = int64[1] {0}> ()
                end = Gather(ends, i)
                bound = Unsqueeze(end, zero)
                part = Slice(x, zero, bound)
            }>
        }""")
    check_model(model, {"ends": ints(2, 2, 2), "x": random(5)})
    error = refusal(tenon.compile(model), ints(2, 3), random(5))
    assert (error.code, error.layer) == ("shape-mismatch", "parts")


@pytest.mark.parametrize(
    ("step", "code"), [("Cast <to = 7> (a)", "type-mismatch"), ("Unsqueeze <axes = [0]> (a)", "unsupported-value")]
)
def test_a_carried_value_keeps_its_type_and_rank(step, code):
    model = parse_model(
        f"""
        g (int64 trips, float[3] x) => (float[] y) {{
            y = Loop(trips, "", x) <body = body (int64 i, bool go, float[] a) => (bool go, float[] b) {{ b = {step} }}>
        }}""",
        opset=11,
    )
    error = refusal(tenon.compile, model)
    assert (error.code, error.layer) == (code, "y")


def test_the_first_iteration_may_change_a_rank():
    model = parse_model("""
        g (float[t, n, 2] x, int64 trips) => (float[] sum, float[] sums) {
            zero = Constant <value = float {0}> ()
            sum, sums = Loop(trips, "", zero) <body = body (int64 i, bool go, float[] a) => (
                    bool more, float[] b, float[] c) {
                more = Identity(go)
                row = Gather(x, i)
                b = Add(a, row)
                c = Neg(b)
            }>
        }""")
    check_model(model, [{"x": random(t, 3, 2), "trips": count(t)} for t in (1, 4)])
    error = refusal(tenon.compile(model), random(1, 3, 2), 0)
    assert (error.code, error.layer) == ("rank-mismatch", "sum")


def test_a_carried_rank_decides_between_the_branches_of_a_squeeze():
    model = parse_model("""
        g (float[t, 2] x, float[2] start, int64 trips) => (float[] sum) {
            zero = Constant <value = int64[1] {0}> ()
            one = Constant <value = int64[1] {1}> ()
            sum = Loop(trips, "", start) <body = body (int64 i, bool go, float[] a) => (bool more, float[] b) {
                more = Identity(go)
                begin = Unsqueeze(i, zero)
                end = Add(begin, one)
                rows = Slice(x, begin, end)
                height = Shape <end = 1> (rows)
                is_one = Equal(height, one)
                row = If(is_one) <then_branch = t () => (float[] u) { u = Squeeze(rows, zero) },
                                  else_branch = e () => (float[] v) { v = Identity(rows) }>
                b = Add(a, row)
            }>
        }""")
    check_model(model, {"x": random(3, 2), "start": random(2), "trips": count(3)})
    assert refusal(tenon.compile(model), random(3, 2), random(2), 4).layer == "row"


def test_a_body_with_too_few_inputs_is_refused():
    model = parse_model("""
        g (int64 trips, float[3] x) => (float[] y) {
            y = Loop(trips, "", x) <body = body (int64 i, bool go) => (bool go, float[] b) { b = Neg(x) }>
        }""")
    assert "3 inputs" in refusal(tenon.compile, model).message


SCANNING = """
    g (float[2] state, float[2, t] x, float[u, 2, 3] y) => (float[] last, float[] sums, float[] products) {
        last, sums, products = Scan(state, x, y) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
                scan_input_directions = [1, 0], scan_output_axes = [1, -2], scan_output_directions = [0, 1],
                body = body (float[2] s, float[2] a, float[2, 3] b) => (float[2] s2, float[2] sum, float[2, 3] p) {
            s2 = Add(s, a)
            sum = Identity(s2)
            one = Constant <value = int64[1] {1}> ()
            column = Unsqueeze(s, one)
            p = Mul(column, b)
        }>
    }"""


def test_scan_follows_axes_and_directions():
    model = parse_model(SCANNING)
    check_model(model, [{"state": random(2), "x": random(2, t), "y": random(t, 2, 3)} for t in (1, 5)])
    error = refusal(tenon.compile(model), random(2), random(2, 4), random(5, 2, 3))
    assert (error.code, error.layer) == ("shape-mismatch", "last")


def test_the_first_scan_has_a_batch_and_lengths():
    text = """
        g (int64[2] lengths, float[2, 1] state, float[2, 3, 1] x) => (float[] last, float[] sums) {
            last, sums = Scan(lengths, state, x) <num_scan_inputs = 1, directions = [1],
                    body = body (float[1] s, float[1] a) => (float[1] s2, float[1] s2) { s2 = Add(s, a) }>
        }"""
    state, x = floats(10, 20).reshape(2, 1), floats(1, 2, 3, 4, 5, 6).reshape(2, 3, 1)
    for opt_level in (0, 3):
        model = tenon.compile(parse_model(text, opset=8), opt_level=opt_level)
        last, sums = model(ints(3, 2), state, x)
        assert (last.tolist(), sums[..., 0].tolist()) == ([[16], [29]], [[13, 15, 16], [25, 29, 0]])
        assert refusal(model, ints(4, 2), state, x).code == "index-out-of-range"


@pytest.mark.parametrize("text", [ROTATING, GROWING, SCANNING], ids=["rotating", "growing", "scanning"])
def test_the_text_of_a_loop_reads_back(text, tenon_command, tmp_path):
    source, printed = tmp_path / "model.onnx", tmp_path / "model.tir"
    source.write_bytes(parse_model(text).SerializeToString())
    printed.write_bytes(subprocess.check_output([tenon_command, "ir", source, "--weights"]))
    assert (
        subprocess.check_output([tenon_command, "ir", printed, "--weights", "--after", "import"])
        == printed.read_bytes()
    )


@pytest.mark.parametrize(
    ("head", "step", "words"),
    [
        ("", "neg(%x)", "needs a counter"),
        ("each i below 2", "neg(%x)", "takes 0"),
        ("each i below 2 with %a: float32[n]", "concat(%a, %a) axis=0", "becomes float32[2 * n]"),
        ("each i below 2 binds [m] with %a: float32[n]", "neg(%a)", "not the size of a carried value"),
        ("each i below 2 with %a: sequence float32[n]", "sequence_erase(%a) position=0", "starts as float32[n]"),
    ],
)
def test_the_type_rule_of_loop(head, step, words, tmp_path):
    body = f"{head}\n%b = {step}\nyield %b\n"
    path = tmp_path / "model.tir"
    path.write_text(f"tenon-ir 2\ninput %x: float32[n]\n%y = loop(%x) conditional=false {{\n{body}}}\noutput y = %y\n")
    assert words in refusal(tenon.compile, path).message
