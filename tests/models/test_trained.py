"""Trained models from Hugging Face give the answers of PyTorch and ONNX Runtime.

The libraries that only these tests need are imported inside them, since every run of pytest collects this file.
"""

import os
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import tenon
from common import MODELS_DIR
from support import assert_close, check_model

pytestmark = pytest.mark.slow

SENTENCES = [
    "Cat.",
    "A mortise and tenon joins two pieces of wood at a right angle.",
    "The compiler names the layer that is wrong, and says how to fix it.",
    "It rained all day, so the match was put off until the following week. " * 12,
    "Wie spät ist es?",
]


def photos():
    """The images in $TENON_PHOTOS_DIR, or else three that come with scikit-image."""
    if "TENON_PHOTOS_DIR" in os.environ:
        folder = Path(os.environ["TENON_PHOTOS_DIR"])
        return sorted(path for path in folder.iterdir() if path.suffix.lower() in (".png", ".jpg", ".jpeg"))
    return [files("skimage") / "data" / name for name in ("chelsea.png", "coffee.png", "rocket.jpg")]


def test_resnet50_gives_the_top_five_of_pytorch():
    import torch
    import transformers
    from PIL import Image

    import zoo

    network = zoo.First(transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")).eval()
    prepare = transformers.AutoImageProcessor.from_pretrained("microsoft/resnet-50")
    path = MODELS_DIR / "microsoft-resnet-50.onnx"
    if not path.exists():
        zoo.export(network, zoo.image(), path)
    model = tenon.compile(path)

    assert photos()
    for photo in photos():
        pixels = prepare(Image.open(photo).convert("RGB"), return_tensors="pt").pixel_values
        with torch.no_grad():
            expected = network(pixels).numpy()
        actual = model(pixels.numpy())
        assert np.argsort(-actual[0])[:5].tolist() == np.argsort(-expected[0])[:5].tolist(), photo
        assert_close(actual, expected, label=str(photo))


def test_minilm_is_compiled_once_for_every_batch_size_and_length():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.enable_padding()

    def feeds(sentences):
        encodings = tokenizer.encode_batch(sentences)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        return {name: np.array([getattr(encoding, field) for encoding in encodings]) for name, field in fields.items()}

    # Only a model that needs no specialising knows its outputs before it runs.
    assert tenon.compile(path).outputs[0].shape == ("batch_size", "sequence_length", 384)
    batches = [SENTENCES[:1], SENTENCES[:3], SENTENCES[3:4], SENTENCES, SENTENCES[1:3] * 8, SENTENCES[4:]]
    check_model(path, [feeds(batch) for batch in batches], opt_levels=(3,))
