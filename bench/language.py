"""Language models through `generate`, against llama.cpp and ONNX Runtime GenAI: speed, size, perplexity and memory.

docs/reference/benchmarks.md says how to make the peers' files.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch  # first, since conda's needs its own, newer libstdc++

# isort: split
import onnxruntime_genai as genai
import transformers

from common import describe, machine, positive, table_head, table_row
from tenon.transformers import AutoModelForCausalLM

GGUF_TYPES = {"int4": "Q4_0", "int8": "Q8_0"}
PROMPTS, NEW_TOKENS = (128, 1024), 48
CHUNK, CHUNKS = 512, 40  # of the text whose perplexity is measured; as in llama.cpp, each second half is scored
TEXT = "\n".join(topics[name] for name in sorted(topics))

Speeds = tuple[float, float]  # tokens a second: of the prompt, and of decoding after it


class Clock:
    """A streamer that notes when the prompt, and then each token, arrives."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _tokens: Any = None) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass

    def speeds(self, prompt: int) -> Speeds:
        start, first, *rest = self.times
        return prompt / (first - start), len(rest) / (rest[-1] - first)


def time_tenon(model: Any, tokens: list[int]) -> Speeds:
    clock, ids = Clock(), torch.tensor([tokens])
    model.generate(ids, max_new_tokens=NEW_TOKENS + 1, eos_token_id=None, do_sample=False, streamer=clock)
    return clock.speeds(len(tokens))


def time_genai(model: Any, tokens: list[int]) -> Speeds:
    clock, settings, length = Clock(), genai.GeneratorParams(model), len(tokens) + NEW_TOKENS + 1
    settings.set_search_options(max_length=length, min_length=length, do_sample=False)
    generator = genai.Generator(model, settings)
    clock.put()
    generator.append_tokens(tokens)
    for _ in range(NEW_TOKENS + 1):
        generator.generate_next_token()
        clock.put()
    return clock.speeds(len(tokens))


def time_llama(programs: Path, gguf: Path, threads: int, tokens: list[int]) -> Speeds:
    """Its own benchmark, which does not sample."""

    def measure(prompt: int, new: int, depth: int) -> float:
        words = ["-m", gguf, "-t", threads, "-p", prompt, "-n", new, "-d", depth, "-r", 1, "-o", "json"]
        printed = subprocess.run([programs / "llama-bench", *map(str, words)], capture_output=True, check=True).stdout
        return json.loads(printed)[0]["avg_ts"]

    return measure(len(tokens), 0, 0), measure(0, NEW_TOKENS, len(tokens))


class Subject:
    """One model at one width, in each engine."""

    def __init__(self, arguments: argparse.Namespace, size: str, quantize: str) -> None:
        self.arguments, self.quantize, self.label = arguments, quantize, f"{size} {quantize}"
        self.name = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
        self.gguf = arguments.peers / f"{size}-{GGUF_TYPES[quantize]}.gguf"
        self.genai_folder = arguments.peers / f"{size}-{quantize}"
        self.tokens = transformers.AutoTokenizer.from_pretrained(self.name)(TEXT, verbose=False).input_ids

    def tenon(self, threads: int | None = None) -> Any:
        return AutoModelForCausalLM.from_pretrained(self.name, quantize=self.quantize, threads=threads)

    def engines(self, threads: int) -> list[Callable[[list[int]], Speeds]]:
        config = genai.Config(str(self.genai_folder))
        config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
        return [
            partial(time_tenon, self.tenon(threads)),
            partial(time_llama, self.arguments.llama_cpp, self.gguf, threads),
            partial(time_genai, genai.Model(config)),
        ]


def report_speed(subjects: list[Subject], arguments: argparse.Namespace) -> None:
    header = ("model", "threads", "      tokens/s of", "tenon", "llama.cpp", "GenAI", "ratio")
    print(table_head(header))
    for subject in subjects:
        for threads in arguments.threads:
            engines = subject.engines(threads)
            for length in PROMPTS:
                rounds = [[run(subject.tokens[:length]) for run in engines] for _ in range(arguments.rounds)]
                for part, title in enumerate((f"a prompt of {length}", "decoding after it")):
                    speeds = [statistics.median(each[i][part] for each in rounds) for i in range(len(engines))]
                    cells = [f"{speed:.0f}" for speed in speeds] + [f"{speeds[0] / max(speeds[1:]):.2f}"]
                    print(table_row([subject.label, str(threads), title, *cells], header), flush=True)


def perplexities(subject: Subject, folder: Path) -> tuple[float, float]:
    model, losses = subject.tenon(), []
    for chunk in torch.tensor(subject.tokens[: CHUNK * CHUNKS]).reshape(CHUNKS, CHUNK):
        logits = model(chunk[None], logits_to_keep=CHUNK // 2).logits[0, :-1]
        losses.append(torch.nn.functional.cross_entropy(logits, chunk[CHUNK // 2 + 1 :]).item())
    (folder / "text").write_text(TEXT, encoding="utf-8")
    words = ["-m", subject.gguf, "-f", folder / "text", "-c", CHUNK, "--chunks", CHUNKS, "--no-escape"]
    program = subject.arguments.llama_cpp / "llama-perplexity"
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=True)
    return math.exp(statistics.mean(losses)), float(re.findall(r"PPL = ([\d.]+)", done.stdout + done.stderr)[-1])


def peak_megabytes(*command: Any) -> float:
    """GNU time measures it, since a child of this process would start with this one's peak."""
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def report_quality(subjects: list[Subject], arguments: argparse.Namespace) -> None:
    header = ("model", "   measure", "tenon", "llama.cpp")
    print(table_head(header))
    for subject in subjects:
        with tempfile.TemporaryDirectory() as name:
            subject.tenon().save_pretrained(folder := Path(name))
            decoder, tokens = folder / "tenon_decoder.so", subject.tokens[: PROMPTS[0]]
            prompt = transformers.AutoTokenizer.from_pretrained(folder).decode(tokens)
            example = Path(os.environ["TENON_BUILD_DIR"]) / "generate_tokens"
            figures = {
                "file, MB": [path.stat().st_size / 1e6 for path in (decoder, subject.gguf)],
                "peak, MB": [
                    peak_megabytes(example, decoder, NEW_TOKENS, *tokens),
                    peak_megabytes(arguments.llama_cpp / "llama-simple", "-m", subject.gguf, "-n", NEW_TOKENS, prompt),
                ],
                "perplexity": perplexities(subject, folder),
            }
        for title, pair in figures.items():
            print(table_row([subject.label, title, *(f"{each:.2f}" for each in pair)], header), flush=True)


def main() -> int:
    reports = {"speed": report_speed, "quality": report_quality}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--peers", type=Path, required=True, help="the folder with 135M-Q4_0.gguf, 135M-int4 and so on")
    parser.add_argument("--sizes", nargs="+", default=["135M", "360M"])
    parser.add_argument("--quantize", nargs="+", choices=GGUF_TYPES, default=list(GGUF_TYPES))
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--reports", nargs="+", choices=reports, default=list(reports))
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(describe(machine(["tenon", "onnxruntime-genai", "transformers"])))
    subjects = [Subject(arguments, size, quantize) for size in arguments.sizes for quantize in arguments.quantize]
    for name in arguments.reports:
        reports[name](subjects, arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
