"""tenon.transformers on many of transformers' families, and on trained models from the Hugging Face Hub."""

import numpy as np
import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
from tenon import transformers as compiled  # noqa: E402
from tiny_transformers import assert_generates_alike, padded_batch, tiny  # noqa: E402

pytestmark = pytest.mark.slow

PLAIN = """biogpt bloom codegen cohere cohere2 ctrl exaone4 falcon gemma gemma2 glm glm4 gpt2 gpt_bigcode gpt_neox
gpt_oss gptj granite granitemoe helium llama mistral mixtral nemotron olmo olmo2 olmoe opt persimmon phi phimoe
qwen2 qwen2_moe qwen3 qwen3_moe smollm3 stablelm starcoder2 xglm"""
LATENT = {"kv_lora_rank": 16, "q_lora_rank": 32, "qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 16}
FAMILIES = {family: {} for family in PLAIN.split()} | {
    "deepseek_v3": LATENT | {"num_key_value_heads": 4, "n_group": 2, "topk_group": 1, "first_k_dense_replace": 1},
    "gemma3_text": {"layer_types": ["sliding_attention", "full_attention"]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "phi3": {"original_max_position_embeddings": 64},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_causal_family(family):
    original = tiny(family, **FAMILIES[family])
    model = compiled.AutoModelForCausalLM.from_model(original)
    assert_generates_alike(model, original, padded_batch())
    assert_generates_alike(model, original, {"input_ids": torch.tensor([[5]])}, max_new_tokens=3)


@pytest.mark.parametrize(
    ("family", "auto"), [("mixtral", "AutoModelForCausalLM"), ("bart", "AutoModelForSequenceClassification")]
)
def test_a_module_compiles_with_its_default_settings(family, auto):
    original, ids = tiny(family, auto), torch.tensor([[5, 6, 7, 2], [8, 9, 10, 2]])
    expected = original(ids).logits.detach().numpy()
    assert_close(tenon.compile(original, example_inputs=ids).run([ids.numpy()])["logits"], expected)
    assert_close(getattr(compiled, auto).from_model(original)(ids).logits.numpy(), expected)


def test_transformers_own_export_with_a_static_cache_keeps_it_as_state():
    from transformers.integrations.executorch import convert_and_export_with_cache

    original, ids = tiny("llama"), torch.tensor([[5, 6, 7, 8]])
    expected = original(ids).logits.detach().numpy()
    settings = {"cache_implementation": "static", "cache_config": {"batch_size": 1, "max_cache_len": 16}}
    original.generation_config = transformers.GenerationConfig(use_cache=True, **settings)
    model = tenon.compile(convert_and_export_with_cache(original))
    for place in range(4):
        assert_close(model(input_ids=ids[:, place, None], cache_position=[place])[:, 0], expected[:, place])


@pytest.mark.parametrize("rope", [{"rope_type": "dynamic"}, {"rope_type": "longrope", "short_factor": [1.0] * 8}])
def test_frequencies_that_depend_on_the_positions_are_refused(rope):
    more = {"long_factor": [2.0] * 8, "original_max_position_embeddings": 16} if "short_factor" in rope else {}
    original = tiny("llama", rope_parameters={"factor": 4.0, "rope_theta": 1e4, **rope, **more})
    assert refusal(compiled.AutoModelForCausalLM.from_model, original).code == "export-failed"


def test_generate_under_torch_compile():
    pytest.importorskip("tenon.pytorch")
    original = tiny("llama")
    model = tiny("llama")
    model.forward = torch.compile(model.forward, backend="tenon")
    assert_generates_alike(model, original, padded_batch())


def load_both(auto, name, **settings):
    original = getattr(transformers, auto).from_pretrained(name, dtype=torch.float32)
    return getattr(compiled, auto).from_pretrained(name, **settings), original


@pytest.mark.parametrize(
    ("auto", "name"),
    [
        ("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        ("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-360M-Instruct"),
        ("AutoModelForCausalLM", "openai-community/gpt2"),
        ("AutoModelForSeq2SeqLM", "google-t5/t5-small"),
    ],
)
def test_a_trained_model_gives_the_same_tokens(auto, name):
    side = "left" if "Causal" in auto else "right"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side=side)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = ["translate English to German: The house by the river is wonderful.", "Once upon a time"]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    assert_generates_alike(*load_both(auto, name), inputs, max_new_tokens=32, do_sample=False)


def test_whisper_gives_the_same_tokens():
    name, time = "openai/whisper-tiny", np.arange(48000) / 16000
    sounds = [np.sin(2 * np.pi * 220 * time * (1 + time)), np.random.default_rng(0).normal(size=20000) / 9]
    processor, models = transformers.AutoProcessor.from_pretrained(name), load_both("AutoModelForSpeechSeq2Seq", name)
    inputs = processor(sounds, sampling_rate=16000, return_tensors="pt")
    for arguments in ({}, {"num_beams": 2, "language": "en"}, {"return_timestamps": True}):
        assert torch.equal(*(model.generate(**inputs, max_new_tokens=16, **arguments) for model in models))
    parts = {"tokenizer": processor.tokenizer, "feature_extractor": processor.feature_extractor}
    pipelines = [transformers.pipeline("automatic-speech-recognition", model, **parts) for model in models]
    texts = [transcribe(sounds[0], generate_kwargs={"max_new_tokens": 16}) for transcribe in pipelines]
    assert texts[0] == texts[1]


@pytest.mark.parametrize(
    ("auto", "name", "task"),
    [
        ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2", "feature-extraction"),
        ("AutoModelForSequenceClassification", "cross-encoder/ms-marco-MiniLM-L6-v2", "text-classification"),
        ("AutoModelForImageClassification", "microsoft/resnet-50", "image-classification"),
    ],
)
def test_an_encoder_works_in_its_pipeline(auto, name, task):
    from PIL import Image

    is_image = "Image" in auto
    given = Image.radial_gradient("L").convert("RGB") if is_image else "A compiler needs no code for a model."
    reader = {"image_processor" if is_image else "tokenizer": name}
    actual, expected = (transformers.pipeline(task, model, **reader)(given) for model in load_both(auto, name))
    if auto != "AutoModel":
        assert [each["label"] for each in actual] == [each["label"] for each in expected]
        actual, expected = ([each["score"] for each in results] for results in (actual, expected))
    assert_close(np.array(actual), np.array(expected))


def test_an_unknown_name_is_refused():
    error = refusal(compiled.AutoModelForCausalLM.from_pretrained, "no-such-owner/no-such-model")
    assert error.code == "unreadable-file" and "check the name" in error.help
