"""Prints the five likeliest classes of a photo, with an ImageNet classifier that takes float32[1, 3, 224, 224].

python examples/classify_image.py resnet50.so cat.png labels.txt
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import tenon

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def preprocess(photo: Path) -> NDArray[np.float32]:
    """Resizes the shorter side to 256, keeps the central 224x224, normalises, and puts the channels first."""
    image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
    width, height = (side * 256 // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    image = image.resize((width, height), Image.Resampling.BICUBIC).crop((left, top, left + 224, top + 224))
    pixels = (np.asarray(image) / 255 - MEAN) / STD
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the five likeliest classes of a photo.")
    parser.add_argument("model", type=Path, help="a compiled model")
    parser.add_argument("photo", type=Path)
    parser.add_argument("labels", type=Path, help="the classes' names, one a line")
    arguments = parser.parse_args()

    model = tenon.load(arguments.model)
    logits = model(preprocess(arguments.photo))[0]

    scores = np.exp(logits - logits.max())
    labels = arguments.labels.read_text().splitlines()
    for index in np.argsort(-scores)[:5]:
        print(f"{scores[index] / scores.sum():6.1%}  {labels[index]}")


if __name__ == "__main__":
    main()
