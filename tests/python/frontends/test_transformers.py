"""tenon.transformers and `tenon generate`, on small seeded models, against transformers itself."""

import copy
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import assert_close, refusal

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
from tenon import transformers as compiled  # noqa: E402
from tiny_transformers import assert_generates_alike, padded_batch, save_tokenizer, tiny  # noqa: E402

pytestmark = pytest.mark.frameworks
PROMPT = {"input_ids": torch.tensor([[5, 6, 7, 8]]), "attention_mask": torch.ones(1, 4, dtype=torch.int64)}


@pytest.fixture(scope="module")
def original():
    """It has grouped queries, a sliding window and experts."""
    return tiny("mixtral")


@pytest.fixture(scope="module")
def folder(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixtral")
    original.save_pretrained(folder)
    save_tokenizer(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return compiled.AutoModelForCausalLM.from_pretrained(folder, threads=2)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save_pretrained(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"num_beams": 3, "num_return_sequences": 2},
        {"do_sample": True, "top_k": 20, "repetition_penalty": 1.2},
        {"use_cache": False},
        {"cache_implementation": "static"},
    ],
    ids=str,
)
def test_generate_takes_transformers_own_arguments(model, original, arguments):
    assert_generates_alike(model, original, padded_batch(), **arguments)


def test_speculative_tokens_are_taken_back(model, original):
    ids = torch.tensor([[5, 6, 7, 5, 6, 7, 5, 6]])
    assert torch.equal(
        model.generate(ids, max_new_tokens=20, prompt_lookup_num_tokens=3), original.generate(ids, max_new_tokens=20)
    )


def test_two_conversations_never_see_each_others_cache(model, original):
    first = model(PROMPT["input_ids"]).cache
    second, other = copy.deepcopy(first), model(torch.tensor([[9, 9]])).cache
    for cache, past, token in ((first, [5, 6, 7, 8], 10), (other, [9, 9], 11), (second, [5, 6, 7, 8], 12)):
        expected = original(torch.tensor([[*past, token]])).logits[:, -1:].detach()
        assert_close(model(torch.tensor([[token]]), cache=cache).logits.numpy(), expected.numpy())


def test_an_interrupted_generate_leaves_the_model_usable(model, original):
    def interrupt(ids, scores):
        if ids.shape[1] > 6:
            raise KeyboardInterrupt
        return scores

    threads = torch.get_num_threads()
    with pytest.raises(KeyboardInterrupt):
        model.generate(**PROMPT, max_new_tokens=9, logits_processor=[interrupt])
    assert torch.get_num_threads() == threads
    assert_generates_alike(model, original, PROMPT)


def test_a_pipeline_takes_the_model(model, original, folder):
    texts = [
        transformers.pipeline("text-generation", each, tokenizer=str(folder))(
            "w5 w6", max_new_tokens=5, do_sample=False
        )
        for each in (model, original)
    ]
    assert texts[0] == texts[1]


def test_later_starts_need_no_export_and_no_compiler(original, folder, saved, monkeypatch):
    monkeypatch.setattr(torch.export, "export", None)
    assert_generates_alike(compiled.AutoModelForCausalLM.from_pretrained(folder), original, PROMPT)
    monkeypatch.setenv("TENON_CC", "no-such-compiler")
    assert_generates_alike(compiled.AutoModelForCausalLM.from_pretrained(saved), original, PROMPT)
    assert "compiled already" in refusal(compiled.AutoModelForCausalLM.from_pretrained, saved, quantize="int4").message


def test_the_c_example_generates_the_same_tokens(original, saved):
    program = Path(os.environ["TENON_BUILD_DIR"]) / "generate_tokens"
    printed = subprocess.check_output([program, saved / "tenon_decoder.so", "9", "5", "6", "7", "8"])
    assert list(map(int, printed.split())) == original.generate(**PROMPT, max_new_tokens=9)[0, 4:].tolist()


def test_the_command_chats(package_cli, original, saved):
    tokenizer, messages, expected = transformers.AutoTokenizer.from_pretrained(saved), [], ""
    for line in ("w5 w6", "w7"):
        messages.append({"role": "user", "content": line})
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        answer = original.generate(**inputs, max_new_tokens=4)[0, inputs["input_ids"].shape[1] :]
        messages.append({"role": "assistant", "content": tokenizer.decode(answer, skip_special_tokens=True)})
        expected += messages[-1]["content"] + "\n"
    done = package_cli.call("generate", saved, "--chat", "--max-tokens", 4, input=b"w5 w6\nw7\n")
    assert done.stdout == expected
    assert done.stderr.count("generated: 4 tokens") == 2


def test_a_prompt_beyond_the_context_is_refused(model):
    error = refusal(model.generate, torch.full((1, 65), 5), max_new_tokens=1)
    assert "65 tokens" in error.message and "context of 64" in error.message


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors"])
def test_a_folder_with_a_file_missing_is_refused(folder, missing, tmp_path):
    shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns(missing))
    error = refusal(compiled.AutoModelForCausalLM.from_pretrained, tmp_path / "model")
    assert error.code == "unreadable-file" and missing in error.message


def test_weights_that_are_missing_are_not_made_up(folder):
    error = refusal(compiled.AutoModelForSequenceClassification.from_pretrained, folder)
    assert error.code == "params-mismatch" and "score.weight" in error.message


def test_remote_code_does_not_run(tmp_path):
    classes = {"AutoConfig": "code.Config", "AutoModelForCausalLM": "code.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "new", "auto_map": classes}))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert refusal(compiled.AutoModelForCausalLM.from_pretrained, tmp_path).code == "untrusted-model"
    assert not (tmp_path / "ran").exists()


def test_a_model_that_keeps_more_than_keys_and_values_is_refused():
    for family in ("mamba", "lfm2"):
        hybrid = tiny(family, **{"full_attn_idxs": [1]} if family == "lfm2" else {})
        assert refusal(compiled.AutoModelForCausalLM.from_model, hybrid).code == "unsupported-operator"


def test_a_sequence_to_sequence_model_with_a_float16_cache():
    original = tiny("t5", "AutoModelForSeq2SeqLM", decoder_start_token_id=0)
    model = compiled.AutoModelForSeq2SeqLM.from_model(original, cache_dtype="float16")
    assert_generates_alike(model, original, padded_batch("right"), num_beams=2, tolerance=2e-3)


def test_an_encoder():
    original, inputs = tiny("bert", "AutoModel"), padded_batch("right")
    actual, expected = compiled.AutoModel.from_model(original)(**inputs), original(**inputs)
    assert type(actual) is type(expected) and actual.keys() == expected.keys()
    for name, value in expected.items():
        assert_close(actual[name].numpy(), value.detach().numpy())
