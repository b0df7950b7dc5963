"""Continues a prompt with distilgpt2, sampling each token and printing it as it comes.

    python examples/generate_text.py distilgpt2.so "Once upon a time"

docs/guides/text-generation.md makes distilgpt2.so.
"""

import argparse
from collections.abc import Iterator
from itertools import islice

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tenon

TOP_K = 40


def generate(model: tenon.Model, prompt: list[int], seed: int) -> Iterator[int]:
    """Yields tokens without end, each drawn from the TOP_K likeliest. The session keeps the KV cache."""
    caches = [port.name for port in model.inputs if port.name.startswith("past.")]
    session = model.session({name: name.replace("past.", "present.") for name in caches})
    random = np.random.RandomState(seed)
    new, seen = prompt, 0
    while True:
        positions = np.arange(seen, seen + len(new))
        seen += len(new)
        inputs = {"input_ids": [new], "position_ids": [positions.tolist()], "attention_mask": [[1] * seen]}
        logits = session.run(inputs)["logits"][0, -1]
        likeliest = np.argsort(-logits)[:TOP_K]
        weights = np.exp(logits[likeliest] - logits.max())
        new = [int(random.choice(likeliest, p=weights / weights.sum()))]
        yield new[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a prompt with distilgpt2.")
    parser.add_argument("model", help="the compiled model")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=15, help="the most tokens to add")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    tokenizer, stream = Tokenizer.from_pretrained("distilbert/distilgpt2"), DecodeStream(skip_special_tokens=True)
    tokens = generate(tenon.load(arguments.model), tokenizer.encode(arguments.prompt).ids, arguments.seed)
    print(arguments.prompt, end="")
    for token in islice(tokens, arguments.tokens):
        if token == tokenizer.token_to_id("<|endoftext|>"):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
