"""`tenon generate`: streams a language model's text to standard output, and reports its speed on standard error."""

import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from tenon._binding.error import TenonError

# A model's text is not trusted with the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Settings:
    prompt: str | None = None
    system: str | None = None
    quantize: str | None = None
    output: str | None = None
    threads: int = 0
    max_tokens: int = 256
    seed: int | None = None
    temperature: float | None = None
    chat: bool = False
    trust: bool = False


class _Stream:
    """A streamer for `generate`, which prints the new text and notes when each token came."""

    def __init__(self, tokenizer: Any, output: TextIO) -> None:
        from transformers import TextStreamer

        self._text = TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self._text.on_finalized_text = lambda text, stream_end=False: print(
            _CONTROLS.sub("", text), end="\n" if stream_end else "", file=output, flush=True
        )
        self.end = self._text.end
        self._times: list[float] = []

    def put(self, tokens: Any) -> None:
        self._times.append(time.perf_counter())
        self._text.put(tokens)

    def report(self, prompt_tokens: int) -> str:
        start, first, *rest = self._times
        line = f"prompt: {prompt_tokens} tokens, {prompt_tokens / (first - start):.0f} tokens/s"
        line += f"; generated: {len(rest) + 1} tokens"
        return line + (f", {len(rest) / (rest[-1] - first):.1f} tokens/s" if rest else "")


class _Conversation:
    """Keeps the KV cache from one answer to the next, as far as the tokens stay the same."""

    def __init__(self, model: Any, tokenizer: Any, settings: Settings, output: TextIO) -> None:
        self._model, self._tokenizer, self._settings, self._output = model, tokenizer, settings, output
        self._cache: Any = None
        self._seen: list[int] = []

    def _reuse(self, tokens: list[int]) -> int:
        """Cuts the cache back to the part that these tokens begin with, and returns its length."""
        if self._cache is None:
            return 0
        pairs = zip(self._seen[: self._cache.get_seq_length()], tokens[:-1], strict=False)
        kept = next((i for i, same in enumerate([*(old == new for old, new in pairs), False]) if not same))
        self._cache.crop(kept - self._cache.get_seq_length())
        return kept

    def answer(self, tokens: list[int]) -> str:
        import torch

        from tenon.transformers._forward import check_length, context_length

        config, temperature = self._model.config, self._settings.temperature
        check_length(config, len(tokens))
        room = (context_length(config) or sys.maxsize) - (1 if config.is_encoder_decoder else len(tokens) - 1)
        arguments: dict[str, Any] = {"max_new_tokens": min(self._settings.max_tokens, room), "num_beams": 1}
        if temperature is not None:
            arguments |= {"do_sample": temperature > 0, "temperature": temperature or None}
        kept, ids, stream = self._reuse(tokens), torch.tensor([tokens]), _Stream(self._tokenizer, self._output)
        arguments |= {} if self._cache is None else {"cache": self._cache}
        result = self._model.generate(
            ids, attention_mask=torch.ones_like(ids), streamer=stream, return_dict_in_generate=True, **arguments
        )
        print(stream.report(len(tokens) - kept), file=sys.stderr)
        sequence = result.sequences[0].tolist()
        if not config.is_encoder_decoder:
            self._cache, self._seen, sequence = result.cache, sequence, sequence[len(tokens) :]
        return self._tokenizer.decode(sequence, skip_special_tokens=True)


def _typed_lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _load(name: str, settings: Settings) -> tuple[Any, Any]:
    from tenon import transformers as compiled
    from tenon.transformers._checkpoint import reading

    transformers = sys.modules["transformers"]  # which that import has found, and checked
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    with reading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=settings.trust)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=settings.trust)
    if tokenizer.vocab_size <= len(tokenizer.all_special_ids):
        raise TenonError("unreadable-file", f"{name!r} has no tokenizer", "save it there with save_pretrained")
    if settings.chat and not tokenizer.chat_template:
        raise TenonError("invalid-argument", f"{name!r} has no chat template", "leave out --chat, and give a prompt")
    auto = compiled.AutoModelForSeq2SeqLM if config.is_encoder_decoder else compiled.AutoModelForCausalLM
    threads = settings.threads or None
    model = auto.from_pretrained(name, quantize=settings.quantize, threads=threads, trust_remote_code=settings.trust)
    return model, tokenizer


def generate(name: str, settings: Settings, output: TextIO) -> None:
    try:
        model, tokenizer = _load(name, settings)
    except TenonError as error:
        raise TenonError(error.code, error.message, error.help.replace("trust_remote_code=True", "--trust")) from error
    if settings.output:
        model.save_pretrained(settings.output)
    if settings.seed is not None:
        sys.modules["torch"].manual_seed(settings.seed)
    conversation = _Conversation(model, tokenizer, settings, output)
    if settings.chat:
        messages = [{"role": "system", "content": settings.system}] if settings.system else []
        for prompt in _typed_lines() if settings.prompt is None else [settings.prompt]:
            messages.append({"role": "user", "content": prompt})
            tokens = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
            messages.append({"role": "assistant", "content": conversation.answer(tokens)})
    elif settings.prompt is not None:
        conversation.answer(tokenizer(settings.prompt).input_ids)
