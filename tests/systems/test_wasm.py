"""`--target wasm`, under Node and in Chromium."""

import shutil

import numpy as np
import pytest
from PIL import Image

import tenon
from artifact import harness, samples
from onnx_cases import Cases, ints
from support import assert_close, make_model, node, random, reference, refusal
from systems import browser, javascript
from systems.javascript import check, compiled

pytestmark = pytest.mark.systems


@pytest.mark.sample
def test_dynamic_quantized_and_branching_models_on_any_number_of_threads(tmp_path):
    cases = samples.founding()
    module = compiled(cases.model(), tmp_path, "two wörds")
    for threads in 1, 3:
        check(module, cases.model(), cases.feeds(), threads=threads)


def test_routines_and_loops(tmp_path):
    cases = samples.static()
    cases.add("Det", cases.input(random(3, 3)))
    cases.add("NonZero", cases.step("Relu", cases.input(random(4, 5))))
    check(compiled(cases.model(), tmp_path), cases.model(), cases.feeds(), threads=2)


@pytest.mark.sample
def test_a_wrong_input_is_named_and_the_model_stays_usable(tmp_path):
    nodes = [node("Gather", ["x", "index"], ["9"], name="pick"), node("Neg", ["9"], ["3"])]
    x, index = random(2, 3), ints(1)
    source = make_model(nodes, {"x": (np.float32, ["n", 3]), "index": (np.int64, [1])}, ["9", "3"])
    good = {"x": x, "index": index}
    feeds = [good | {"x": random(2, 4)}, good | {"x": x.astype(np.float64)}, {"x": x}, good | {"y": x}]
    *errors, outputs = javascript.run(compiled(source, tmp_path), [*feeds, good | {"index": ints(7)}, good])
    assert [error.splitlines()[0].split(": ", 1)[0] for error in errors] == [
        f"TenonError {code}"
        for code in ("shape-mismatch", "type-mismatch", "missing-input", "unknown-input", "index-out-of-range")
    ]
    for error, words in zip(errors, ["input 'x'", "input 'x'", "input 'index'", "'y'", "layer 'pick'"], strict=True):
        assert words in error
    assert list(outputs) == ["9", "3"]
    assert_close(outputs["3"], -x[index])


def test_state_is_kept_between_runs(tmp_path):
    nodes = [node("Concat", ["past", "x"], ["present"], axis=0)]
    source = make_model(nodes, {"past": (np.float32, ["n", 3]), "x": (np.float32, [1, 3])}, ["present"])
    rows = [random(1, 3) + step for step in range(3)]
    results = javascript.run(compiled(source, tmp_path), [{"x": row} for row in rows], states={"past": "present"})
    assert_close(results[-1]["present"], np.concatenate(rows))


def test_what_a_module_cannot_hold_is_refused_with_the_layer(tmp_path):
    cases = Cases()
    cases.add("Expand", cases.input(random(1)), ints(40000, 40000), name="huge")
    error = refusal(tenon.compile_to_file, cases.model(), tmp_path / "model.wasm", target="wasm")
    assert error.code == "too-large"
    assert "'huge'" in error.message
    cases = Cases()
    cases.add("Cast", cases.step("Cast", cases.input(random(2)), to=8, name="spell"), to=1)
    assert "'spell'" in refusal(tenon.compile_to_file, cases.model(), tmp_path / "model.wasm", target="wasm").message
    assert not list(tmp_path.iterdir())


def test_files_are_protected_and_damage_is_found(tmp_path):
    source = samples.small_cnn().model()
    (tmp_path / "mine.mjs").write_text("mine")
    assert refusal(compiled, source, tmp_path, "mine").code == "unwritable-file"
    assert (tmp_path / "mine.mjs").read_text() == "mine"
    module = compiled(source, tmp_path)
    assert "compiled for WebAssembly, and this is Linux" in refusal(tenon.load, module).message
    whole = module.read_bytes()
    for damaged in whole[:-100], whole[:-1] + bytes([whole[-1] ^ 1]):
        module.write_bytes(damaged)
        with pytest.raises(AssertionError, match="the model's file is"):
            javascript.run(module, [])


@pytest.mark.parametrize("is_isolated", [False, True])
def test_a_browser_uses_threads_and_relaxed_simd_where_it_may(is_isolated, tmp_path):
    cases = samples.small_cnn()
    compiled(cases.model(), tmp_path)
    feed = cases.feeds()[-1]
    seen = browser.run(tmp_path, feed, is_isolated=is_isolated)
    assert (seen["threads"], seen["relaxed"]) == (2 if is_isolated else 1, True)
    (expected,) = reference(cases.model(), feed).values()
    assert_close(np.float32(seen["data"]), expected.ravel())


def test_the_example_page_classifies_a_dropped_image(tmp_path):
    cases = Cases()
    cases.add("Flatten", cases.step("GlobalAveragePool", cases.input(random(1, 3, 8, 8))))
    compiled(cases.model(), tmp_path)
    shutil.copy(harness.ROOT / "examples/browser/index.html", tmp_path)
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    Image.new("RGB", (40, 30), "lime").save(tmp_path / "image.png")
    script = """
        const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: "index.html" }));
        await new Promise((resolve) => (frame.onload = resolve));
        const dataTransfer = new DataTransfer(), page = frame.contentDocument;
        dataTransfer.items.add(new File([await (await fetch("image.png")).blob()], "image.png"));
        page.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        while (!page.querySelector("li")) await new Promise((resolve) => setTimeout(resolve, 20));
        return page.querySelector("li").textContent;"""
    assert browser.browse(tmp_path, script, is_isolated=False).startswith("green")
