"""Times greedy decoding by SmolLM2 on a GPU, through transformers' `generate`, in Tenon and in PyTorch if it has CUDA.

The engines take turns. PyTorch runs in float16: eagerly, under torch.compile, and under that with CUDA graphs.
"""

import argparse
import statistics
import time
from typing import Any

import torch
import transformers

from common import table_head, table_row
from tenon.transformers import AutoModelForCausalLM

PROMPT = "Explain, in some detail, how a compiler turns a program into machine code."


def open_pytorch(name: str, mode: str | None) -> Any:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float16).cuda()
    if mode:
        model.generation_config.cache_implementation = "static"
        model.generation_config.compile_config = transformers.CompileConfig(mode=mode)
    return model


def generate(model: Any, ids: torch.Tensor, tokens: int) -> tuple[float, list[int]]:
    """Tokens in a second, and the tokens."""
    start = time.perf_counter()
    output = model.generate(ids.to(model.device), do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens)
    made = output[0, ids.shape[1] :].tolist()
    return tokens / (time.perf_counter() - start), made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="default: %(default)s")
    parser.add_argument("--target", default="cuda", help="default: %(default)s")
    parser.add_argument("--tokens", type=int, default=128, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args()
    ids = transformers.AutoTokenizer.from_pretrained(options.model)(PROMPT, return_tensors="pt").input_ids
    _, expected = generate(
        transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32), ids, options.tokens
    )
    engines = {
        f"tenon {quantize or 'float32'}": AutoModelForCausalLM.from_pretrained(
            options.model, quantize=quantize, target=options.target
        )
        for quantize in (None, "int8", "int4")
    }
    if torch.cuda.is_available():
        modes = {"eager": None, "torch.compile": "default", "CUDA graphs": "reduce-overhead"}
        engines |= {name: open_pytorch(options.model, mode) for name, mode in modes.items()}
    made = {name: generate(model, ids, options.tokens)[1] for name, model in engines.items()}
    rounds = [
        {name: generate(model, ids, options.tokens)[0] for name, model in engines.items()}
        for _ in range(options.rounds)
    ]
    header = ["engine", "tokens/s", "first tokens that equal float32's on the CPU"]
    print(f"{engines['tenon float32'].artifacts['decoder'].device_name}\n\n{table_head(header)}")
    for name in engines:
        equal = next((i for i, (a, b) in enumerate(zip(made[name], expected, strict=True)) if a != b), options.tokens)
        print(table_row([name, f"{statistics.median(each[name] for each in rounds):.1f}", str(equal)], header))


if __name__ == "__main__":
    main()
