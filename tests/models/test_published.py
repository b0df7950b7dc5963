"""Published models, as both of PyTorch's exporters write them, are compiled once and agree with ONNX Runtime at several
sizes. With `-s`, each test prints its largest error."""

import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import tenon
from common import BENCH, MODELS_DIR
from support import assert_close, random

pytestmark = pytest.mark.slow
both_exporters = pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])


def exported(name, exporter):
    path = MODELS_DIR / f"{name}.{exporter}.onnx"
    if not path.exists():
        subprocess.run([sys.executable, BENCH / "published.py", MODELS_DIR, path.stem], check=True)
    return path


class Pair:
    """One model in Tenon and in ONNX Runtime."""

    def __init__(self, path):
        self.name, self.worst = path.name, 0.0
        self.model = tenon.compile(path)
        # Only a model that needs no specialising knows its outputs before it runs.
        self.outputs = [port.name for port in self.model.outputs]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        self.oracle = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(f"{self.name}: relative L2 error at most {self.worst:.1e}")

    def expected(self, feed):
        return dict(zip(self.outputs, self.oracle.run(self.outputs, feed), strict=True))

    def compare(self, actual, expected):
        for name, value in actual.items():
            assert_close(value, expected[name], label=name)
            self.worst = max(self.worst, np.linalg.norm(value - expected[name]) / np.linalg.norm(expected[name]))

    def check(self, feed):
        actual = self.model.run(feed)
        self.compare(actual, self.expected(feed))
        return actual


def tokens(batch, length):
    return np.random.default_rng([batch, length]).integers(3, 5000, (batch, length))


@both_exporters
@pytest.mark.parametrize(("batch", "prompt_length", "count"), [(1, 6, 50), (3, 1, 4), (2, 70, 4)])
def test_distilgpt2_generates_the_same_tokens(distilgpt2, exporter, batch, prompt_length, count):
    """Each of three keeps its own cache: ONNX Runtime, Tenon through the caller, and Tenon in a session."""
    pair = distilgpt2(exporter)
    state = {name.replace("present", "past"): name for name in pair.outputs[1:]}
    session = pair.model.session(state)
    our_cache = their_cache = dict.fromkeys(state, np.zeros((batch, 12, 0, 64), np.float32))
    ids, total = tokens(batch, prompt_length), 0
    for _ in range(count):
        positions = np.broadcast_to(total + np.arange(ids.shape[1]), ids.shape)
        total += ids.shape[1]
        feed = {"input_ids": ids, "attention_mask": np.ones((batch, total), np.int64), "position_ids": positions}
        ours, theirs = pair.model.run(feed | our_cache), pair.expected(feed | their_cache)
        pair.compare(ours, theirs)
        np.testing.assert_array_equal(session.run(feed)["logits"], ours["logits"])
        ids = ours["logits"][:, -1:].argmax(-1)
        np.testing.assert_array_equal(ids, theirs["logits"][:, -1:].argmax(-1))
        our_cache, their_cache = ({past: run[name] for past, name in state.items()} for run in (ours, theirs))


@pytest.fixture(scope="module")
def distilgpt2():
    with ExitStack() as stack:
        yield cache(lambda exporter: stack.enter_context(Pair(exported("distilgpt2", exporter))))


def test_the_manual_s_example_writes_what_pytorch_does(tenon_command, python_command, tmp_path):
    import transformers

    section = (BENCH.parent / "docs/guides/text-generation.md").read_text().split("## From an ONNX file")[1]
    example = section.split("```python\n")[1].split("```")[0]
    source = exported("distilgpt2", "dynamo")
    subprocess.run([tenon_command, "compile", source, "-o", tmp_path / "distilgpt2.so"], check=True)
    text = subprocess.check_output([*python_command, "-c", example], cwd=tmp_path, text=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompt = tokenizer("The capital of France is", return_tensors="pt")
    assert text == tokenizer.decode(network.generate(**prompt, max_new_tokens=15, do_sample=False)[0]) + "\n"


@both_exporters
def test_whisper_encoder(exporter):
    with Pair(exported("whisper_encoder", exporter)) as pair:
        for batch in (1, 2, 3):
            pair.check({"features": random(batch, 80, 3000) / 2})


@both_exporters
def test_whisper_decoder(exporter):
    with Pair(exported("whisper_decoder", exporter)) as pair:
        for batch, length, frames in ((1, 1, 1500), (2, 17, 1500), (3, 4, 211)):
            pair.check({"input_ids": tokens(batch, length), "encoded": random(batch, frames, 384)})


@both_exporters
def test_t5(exporter):
    with Pair(exported("t5", exporter)) as pair:
        for batch, source, target in ((1, 1, 1), (2, 19, 7), (3, 150, 33)):
            mask = np.arange(source) < source - np.arange(batch)[:, None] * 5
            feed = {"input_ids": tokens(batch, source), "target_ids": tokens(batch, target)}
            pair.check(feed | {"attention_mask": mask.astype(np.int64)})


@both_exporters
def test_detr(exporter):
    with Pair(exported("detr", exporter)) as pair:
        for batch, height, width in ((1, 480, 640), (2, 225, 301), (1, 97, 64)):
            pair.check({"pixels": random(batch, 3, height, width)})


def test_faster_rcnn_finds_the_same_boxes():
    """The dynamo exporter cannot trace its post-processing."""
    with Pair(exported("faster_rcnn", "torchscript")) as pair:
        for height, width in ((240, 300), (427, 640), (333, 200)):
            feed = {"image": np.random.default_rng(height).random((3, height, width), np.float32)}
            found, expected = pair.model.run(feed), pair.expected(feed)
            assert len(found["boxes"]) > 10
            assert (np.diff(found["scores"]) <= 0).all()
            # Boxes whose scores differ only by rounding may come in either order, so each is paired with its like.
            ours, theirs = (np.column_stack([run["boxes"], run["labels"]]) for run in (found, expected))
            order = np.abs(ours[:, None] - theirs).sum(-1).argmin(1)
            assert sorted(order) == list(range(len(theirs)))
            pair.compare(found, {name: value[order] for name, value in expected.items()})


def test_minilm_after_onnx_runtime_s_transformer_optimiser(tmp_path):
    from huggingface_hub import hf_hub_download
    from onnxruntime.transformers.optimizer import optimize_model

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    optimised = optimize_model(path, num_heads=12, hidden_size=384, opt_level=0)
    assert {"Attention", "SkipLayerNormalization", "BiasGelu"} <= {each.op_type for each in optimised.model.graph.node}
    optimised.save_model_to_file(str(tmp_path / "minilm.optimised.onnx"))
    with Pair(tmp_path / "minilm.optimised.onnx") as pair:
        for batch, length in ((1, 1), (2, 23), (3, 130)):
            ids, mask = tokens(batch, length), np.arange(length) < length - np.arange(batch)[:, None] * 5
            pair.check({"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids % 2})


def test_a_piper_voice_without_noise():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    with Pair(Path(path)) as pair:
        for length, pace in ((5, 1.0), (31, 1.2), (90, 0.8)):
            feed = {"input": tokens(1, length) % 120, "input_lengths": np.array([length])}
            speech = pair.check(feed | {"scales": np.array([0, pace, 0], np.float32)})
            assert speech["output"].size >= 256 * length
