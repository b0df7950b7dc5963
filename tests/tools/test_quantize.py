"""The quantizer's models, as ONNX's checker and ONNX Runtime see them."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import tenon
from support import assert_close, make_model, node, random, reference, refusal

SAMPLES = [random(1, 3, 8, 8, seed=seed) for seed in range(6)]


def network(opset=17, outlier=1):
    """A first layer, a residual block, and a head of both kinds of product."""
    nodes = [
        node("Conv", ["x", "stem"], ["a"], "stem", pads=[1] * 4),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "inner", "bias"], ["c"], "inner", pads=[1] * 4),
        node("Add", ["c", "b"], ["b_levels"]),  # a name that the quantizer would like
        node("Flatten", ["b_levels"], ["e"]),
        node("MatMul", ["e", "wide"], ["f"], "wide"),
        node("Gemm", ["f", "head"], ["y"], "head", transB=1),
    ]
    weights = {
        "stem": random(16, 3, 3, 3) / 5,
        "inner": random(16, 16, 3, 3) / 12,
        "bias": random(16),
        "wide": random(1024, 40) / 32,
        "head": random(100, 40),
    }
    weights["wide"][0] *= outlier
    model = make_model(nodes, {"x": SAMPLES[0]}, ["y"], weights, opset)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 100]))
    return model


def error_of(path, model, axis=-1):
    """That of the worst sample, or with no axis that of them all together."""
    actual, expected = (np.array([reference(m, {"x": x})["y"] for x in SAMPLES], np.float64) for m in (path, model))
    return np.max(np.linalg.norm(actual - expected, axis=axis) / np.linalg.norm(expected, axis=axis))


@pytest.mark.parametrize(
    ("mode", "opset", "layers", "most"),
    [
        ("static", 17, {"inner", "wide", "head"}, 0.03),
        ("static", 11, {"inner", "wide", "head"}, 0.03),
        ("dynamic", 17, {"wide", "head"}, 0.03),
        ("weights8", 17, {"wide", "head"}, 0.015),
        ("weights4", 17, {"wide"}, 0.12),
    ],
)
def test_other_engines_run_the_result_with_the_reported_error(mode, opset, layers, most, tmp_path):
    model, path = network(opset), tmp_path / "quantized.onnx"
    report = tenon.quantize(model, path, SAMPLES, mode=mode)
    onnx.checker.check_model(path, full_check=True)
    assert set(report.noise) == layers
    assert 0 < error_of(path, model, axis=None) < most
    assert report.error == pytest.approx(error_of(path, model), rel=0.05)
    assert path.stat().st_size < model.ByteSize() / 2


def input_scale(tmp_path, values, calibration):
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": values}, ["y"], {"w": random(values.shape[1], 2)})
    tenon.quantize(model, tmp_path / "q.onnx", [values], calibration=calibration)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(tmp_path / "q.onnx").graph.initializer}
    return float(stored["x_scale"]), int(stored["x_zero"])


def test_calibrations_differ_in_how_they_treat_a_tail(tmp_path):
    values = np.random.default_rng(0).laplace(size=(20000, 16)).astype(np.float32)
    chosen = {name: input_scale(tmp_path, values, name) for name in ("minmax", "percentile", "mse")}
    assert chosen["minmax"][0] == pytest.approx(np.ptp(values) / 255)
    assert chosen["percentile"][0] == pytest.approx(np.ptp(np.quantile(values, [5e-5, 1 - 5e-5])) / 255, rel=0.01)
    errors = {
        name: np.mean(((np.clip(np.round(values / scale) + zero, 0, 255) - zero) * scale - values) ** 2)
        for name, (scale, zero) in chosen.items()
    }
    assert errors["mse"] < errors["minmax"]
    assert input_scale(tmp_path, values, "least-error") == chosen["mse"]  # its name in 0.1
    assert errors["mse"] < 1.02 * errors["percentile"]


def test_a_budget_leaves_the_noisiest_layer_in_float(tmp_path):
    model, path = network(outlier=30), tmp_path / "quantized.onnx"
    free = tenon.quantize(model, path, SAMPLES)
    assert (next(iter(free.noise)), free.left_in_float) == ("wide", ())
    report = tenon.quantize(model, path, SAMPLES, max_error=0.6 * free.error)
    assert report.left_in_float == ("wide",)
    assert error_of(path, model) <= 0.6 * free.error
    assert len(tenon.quantize(model, path, SAMPLES, max_error=1e-9).left_in_float) == 3


def two_layers(*tail, output="y"):
    """Only the first layer meets an outlier in the input."""
    nodes = [node("MatMul", ["x", "w"], ["a"], "first"), node("Tanh", ["a"], ["b"])]
    nodes += [node("MatMul", ["b", "v"], ["y"], "second"), *tail]
    return make_model(
        nodes, {"x": (np.float32, ["batch", 64])}, [output], {"w": random(64, 64) / 8, "v": random(64, 32)}
    )


def with_outlier(count, rows):
    samples = random(count, rows, 64)
    samples[count // 2, 0, 0] = 1e6
    return list(samples)


def test_an_outlier_does_not_hide_the_samples_that_it_ruins(tmp_path):
    model, path, samples = two_layers(), tmp_path / "q.onnx", with_outlier(8, 1)
    error = refusal(tenon.quantize, model, path, samples)
    assert (error.code, error.layer, path.exists()) == ("inaccurate-quantization", "first", False)
    assert "'x' reaches 1e+06 on the sample 'number 4'" in error.message and "max_error=0.05" in error.help
    report = tenon.quantize(model, path, samples, max_error=0.05)
    assert report.left_in_float == ("first",)
    pairs = [[reference(m, {"x": x})["y"] for m in (path, model)] for x in samples]
    worst = max(np.linalg.norm(actual - expected) / np.linalg.norm(expected) for actual, expected in pairs)
    assert worst < 0.05 and report.error == pytest.approx(worst, rel=0.05)


@pytest.mark.parametrize(("mode", "count", "rows"), [("static", 8, 1), ("static", 1, 8), ("dynamic", 1, 8)])
def test_the_error_is_that_of_the_worst_sample_or_row_of_a_batch(tmp_path, mode, count, rows):
    """All rows but the outlier's become zeros, and yet the error of them all together is under 1%."""
    model, samples = two_layers(output="a"), with_outlier(count, rows)
    assert tenon.quantize(model, tmp_path / "q.onnx", samples, mode=mode, max_error=np.inf).error == pytest.approx(1)


@pytest.mark.parametrize("last", [node("ArgMax", ["y"], ["z"], axis=1), node("Cast", ["y"], ["z"], to=10)])
def test_labels_and_half_floats_are_judged_too(tmp_path, last):
    error = refusal(tenon.quantize, two_layers(last, output="z"), tmp_path / "q.onnx", with_outlier(8, 2))
    assert error.code == "inaccurate-quantization"


def test_a_score_that_happens_to_be_near_zero_is_no_reason_to_refuse(tmp_path):
    w, samples = random(64, 1), random(8, 1, 64)
    samples[0] -= (samples[0] @ w) * w.T / (w.T @ w)
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": samples[0]}, ["y"], {"w": w})
    assert tenon.quantize(model, tmp_path / "q.onnx", samples).error < 0.1


def test_no_error_is_measured_against_nan(tmp_path):
    model = two_layers(node("Sqrt", ["y"], ["z"]), output="z")
    error = refusal(tenon.quantize, model, tmp_path / "q.onnx", [random(1, 64)], mode="weights8")
    assert error.code == "not-finite" and "'number 0', 'z'" in error.message


def test_external_data_and_shared_weights_come_along(tmp_path):
    model = network()
    model.graph.node.append(node("ReduceSum", ["wide"], ["total"]))
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("total"))
    expected = reference(model, {"x": SAMPLES[0]})["total"]
    (tmp_path / "source").mkdir()
    onnx.save(model, tmp_path / "source/model.onnx", save_as_external_data=True, size_threshold=0)
    assert tenon.quantize(tmp_path / "source/model.onnx", tmp_path / "q.onnx", mode="dynamic").error is None
    assert reference(tmp_path / "q.onnx", {"x": SAMPLES[0]})["total"] == expected


@pytest.fixture
def quantize(tenon_command, tmp_path):
    onnx.save(network(), tmp_path / "model.onnx")
    (tmp_path / "data").mkdir()

    def run(*words):
        command = [tenon_command, "quantize", "model.onnx", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_the_command_reads_a_folder_of_images_and_arrays(quantize, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).save(tmp_path / "data/a.PNG")
    np.savez(tmp_path / "data/b.npz", x=SAMPLES[0].astype(np.float64))
    (tmp_path / "data/notes.txt").write_text("not a sample")
    done = quantize("--data", "data", "-o", "q.onnx")
    assert done.returncode == 0, done.stderr
    assert "3 of 3 layers quantized" in done.stdout
    assert "on 2 samples" in done.stdout
    profile = subprocess.run(
        [done.args[0], "bench", tmp_path / "q.onnx", "--runs", "1", "--profile"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert profile.stdout.count(" in int8") == 3


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("nan.npy", np.full((1, 3, 8, 8), np.nan, np.float32), "NaN"),
        ("small.npy", random(1, 3, 4, 4), "1x3x4x4"),
        ("broken.png", b"\x89PNG\r\n\x1a\n cut short", ""),
        (None, None, "holds no"),
    ],
)
def test_bad_samples_are_named(quantize, tmp_path, name, contents, words):
    if isinstance(contents, bytes):
        (tmp_path / "data" / name).write_bytes(contents)
    elif name:
        np.save(tmp_path / "data" / name, contents)
    done = quantize("--data", "data", "-o", "q.onnx")
    assert done.returncode == 1
    assert (name or "data") in done.stderr
    assert words in done.stderr
    assert not (tmp_path / "q.onnx").exists()


def test_the_command_writes_a_broken_model_only_on_request(quantize, tmp_path):
    np.save(tmp_path / "data/loud.npy", SAMPLES[0] * 1e6)
    np.save(tmp_path / "data/usual.npy", SAMPLES[1])
    assert "--max-error inf" in quantize("--data", "data", "-o", "q.onnx").stderr
    assert not (tmp_path / "q.onnx").exists()
    printed = quantize("--data", "data", "-o", "q.onnx", "--max-error", "inf").stdout
    assert "output error 1 (relative L2, the worst on 2 samples: data/usual.npy)" in printed


def test_the_source_is_never_overwritten(quantize, tmp_path):
    before = (tmp_path / "model.onnx").read_bytes()
    (tmp_path / "link.onnx").symlink_to("model.onnx")
    assert quantize("--mode", "dynamic", "-o", "link.onnx").returncode == 1
    assert (tmp_path / "model.onnx").read_bytes() == before


@pytest.mark.parametrize("mode", ["static", "dynamic", "weights8", "weights4"])
def test_another_format_is_quantized_on_its_ir_as_onnx_is(mode, tmp_path):
    source, model = tmp_path / "float.tir", network()
    model.graph.node[-1].CopyFrom(node("MatMul", ["f", "head"], ["y"], "head"))
    model.graph.initializer[-1].CopyFrom(numpy_helper.from_array(random(40, 100), "head"))
    source.write_text(tenon.ir(model, after="import", weights=True))
    reports = [tenon.quantize(m, tmp_path / name, SAMPLES, mode=mode) for m, name in ((source, "q.tir"), (model, "q"))]
    assert reports[0].noise == pytest.approx(reports[1].noise, rel=1e-3)
    assert reports[0].error == pytest.approx(reports[1].error, rel=0.05)
    x = {"x": SAMPLES[0]}
    assert_close(tenon.compile(tmp_path / "q.tir").run(x)["y"], reference(tmp_path / "q", x)["y"], 2e-3)
    assert ("uint8[1, 8, 8, 16]" in tenon.ir(tmp_path / "q.tir")) == (mode == "static")
    assert "*.tir" in refusal(tenon.quantize, source, tmp_path / "q.onnx", SAMPLES, mode=mode).help


def test_a_tied_embedding_is_written_once(tmp_path):
    nodes = [node("Gather", ["table", "ids"], ["e"], "embed"), node("Gemm", ["e", "table"], ["y"], "head", transB=1)]
    ids, table = np.arange(0, 1024, 100), random(1024, 64)
    (tmp_path / "float.tir").write_text(
        tenon.ir(make_model(nodes, {"ids": ids}, ["y"], {"table": table}), after="import", weights=True)
    )
    report = tenon.quantize(tmp_path / "float.tir", tmp_path / "q.tir", mode="weights8")
    assert set(report.noise) == {"embed", "head"}
    assert (tmp_path / "q.tir").stat().st_size < 2.2 * table.size  # two hexadecimal digits for a weight
    assert_close(tenon.compile(tmp_path / "q.tir")(ids), table[ids] @ table.T, 0.02)


def test_what_cannot_be_quantized_is_refused(tmp_path):
    path = tmp_path / "q.onnx"
    assert refusal(tenon.quantize, network(), path).code == "missing-input"
    old = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": SAMPLES[0]}, ["y"], {"w": random(8, 2)}, opset=10)
    assert "opset 10" in str(refusal(tenon.quantize, old, path, SAMPLES))
    plain = make_model([node("Relu", ["x"], ["y"])], {"x": SAMPLES[0]}, ["y"])
    assert refusal(tenon.quantize, plain, path, SAMPLES).code == "cannot-quantize"
    broken = refusal(tenon.quantize, network(outlier=np.inf), path, mode="weights8")
    assert (broken.code, broken.layer) == ("not-finite", "wide")


def test_explain_says_why_a_layer_stays_float(tenon_command, tmp_path):
    tenon.quantize(network(), tmp_path / "q.onnx", mode="weights8")
    subprocess.run([tenon_command, "explain", tmp_path / "q.onnx", "-o", tmp_path / "page.html"], check=True)
    assert (tmp_path / "page.html").read_text().count("its input is not quantized") == 2
