"""Whisper against faster-whisper, and MiniLM against ONNX Runtime, all in int8."""

import argparse
import difflib
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import ctranslate2
import faster_whisper
import numpy as np
import onnxruntime
import transformers
from huggingface_hub import hf_hub_download

from common import describe, machine, positive, table_head, table_row
from tenon.transformers import AutoModel, AutoModelForSpeechSeq2Seq

WHISPER, MINILM = "openai/whisper-tiny", "all-MiniLM-L6-v2"
SPEECH = (
    "The train left the station early in the morning, and crossed the river before the sun came up. Most of the people "
    "were still asleep. A young woman by the window opened her book, and began to read about the history of the city."
)
SENTENCES = 200
HEADER = ("workload", "threads", "tenon ms", "peer ms", "ratio", "            agreement")


def race(engines: Sequence[Callable[[], Any]], rounds: int) -> tuple[list[str], list[Any]]:
    """The cells of the median times and their ratio, and each engine's result."""
    results, times = [run() for run in engines], []
    for run in list(engines) * rounds:
        time.sleep(0.2)  # until the last engine's threads have stopped spinning
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    ours, theirs = (statistics.median(times[i::2]) for i in range(2))
    return [f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{theirs / ours:.2f}"], results


def speak(folder: Path) -> Any:
    subprocess.run(["flite", "-voice", "slt", "-t", SPEECH, "-o", folder / "speech.wav"], check=True)
    with wave.open(str(folder / "speech.wav")) as sound:
        return np.frombuffer(sound.readframes(sound.getnframes()), np.int16).astype(np.float32) / 32768


def transcribe(threads: int, rounds: int) -> list[str]:
    """From samples to text, greedily, with the language given."""
    processor = transformers.AutoProcessor.from_pretrained(WHISPER)
    model = AutoModelForSpeechSeq2Seq.from_pretrained(WHISPER, quantize="int8", threads=threads)
    with tempfile.TemporaryDirectory() as folder:
        sound = speak(Path(folder))
        converter = ctranslate2.converters.TransformersConverter(WHISPER, copy_files=["tokenizer.json"])
        converted = converter.convert(f"{folder}/model", quantization="int8")
        peer = faster_whisper.WhisperModel(converted, device="cpu", compute_type="int8", cpu_threads=threads)

    def ours() -> str:
        features = processor(sound, sampling_rate=16000, return_tensors="pt")
        return processor.decode(model.generate(**features, language="en")[0], skip_special_tokens=True)

    def theirs() -> str:
        segments, _ = peer.transcribe(sound, language="en", beam_size=1, temperature=0, without_timestamps=True)
        return "".join(segment.text for segment in segments)

    cells, texts = race([ours, theirs], rounds)
    words = [[word.strip(".,").lower() for word in text.split()] for text in texts]
    same = sum(block.size for block in difflib.SequenceMatcher(None, words[0], words[1]).get_matching_blocks())
    return [*cells, f"{same} of {max(map(len, words))} words"]


def embed(threads: int, rounds: int, batch: int) -> list[str]:
    """Sentences of 4 to 128 tokens, in padded batches. The peer's file is quantized by ONNX Runtime's own tool."""
    name = f"sentence-transformers/{MINILM}"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    sentences = " ".join(topics[topic] for topic in sorted(topics)).split(". ")[:SENTENCES]
    batches = [
        dict(tokenizer(sentences[i : i + batch], padding=True, truncation=True, max_length=128, return_tensors="np"))
        for i in range(0, SENTENCES, batch)
    ]
    model = AutoModel.from_pretrained(name, quantize="int8", threads=threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    peer = onnxruntime.InferenceSession(hf_hub_download(f"Xenova/{MINILM}", "onnx/model_quantized.onnx"), options)
    cells, results = race(
        [lambda: [model(**each)[0].numpy() for each in batches], lambda: [peer.run(None, each)[0] for each in batches]],
        rounds,
    )
    masks = [each["attention_mask"][..., None] for each in batches]
    a, b = (np.concatenate([(x * mask).sum(1) for x, mask in zip(each, masks, strict=True)]) for each in results)
    return [*cells, f"cosine {((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).mean():.3f}"]


def main() -> int:
    workloads: dict[str, Callable[[int, int], list[str]]] = {
        "whisper": transcribe,
        "minilm": lambda threads, rounds: embed(threads, rounds, 1),
        "minilm-8": lambda threads, rounds: embed(threads, rounds, 8),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=list(workloads))
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(describe(machine(["tenon", "onnxruntime", "faster-whisper"])), table_head(HEADER), sep="\n")
    for name in arguments.workloads:
        for threads in arguments.threads:
            print(table_row([name, str(threads), *workloads[name](threads, arguments.rounds)], HEADER), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
