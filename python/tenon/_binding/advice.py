"""Rewrites the library's advice, which names the command's options, to name Python's arguments instead."""

import re

# A run of `--shape NAME=VALUE`, or of `--const NAME=VALUE`.
_NAMED_VALUES = re.compile(r"--(shape|const) \S+=[^\s;]*[^\s;,](?: --\1 \S+=[^\s;]*[^\s;,])*")
_PHRASES = [
    (re.compile(rf"(?<!\S){pattern}"), replacement)  # at the start of a word, and so not inside a path
    for pattern, replacement in [
        (r"'tenon check' with these as --shape", "tenon.check with these as shapes="),
        (
            r"like 1x3x224x224 or batch,3,h,w",
            'like (1, 3, 224, 224) or ("batch", 3, "h", "w")',
        ),
        (r"--params(?: FILE)?,? or params= in Python", "params="),
        (r"--max-error inf\b", "max_error=math.inf"),
        (r"--max-error ([\d.]+)", r"max_error=\1"),
        (r"--(target|precision) (native|cuda|opencl|b?float16)\b", r'\1="\2"'),
        (r"--(target|precision|cc|name|params)\b(?!-)", r"\1="),
        (r"--(shape|operator)\b(?!-)", r"\1s="),
        (r"--const\b", "constants="),
        (r"--disable-pass or a lower -O level", "disabled_passes= or a lower opt_level"),
        (r"'tenon ir MODEL --after import --weights'", 'tenon.ir(model, after="import", weights=True)'),
        (r"`tenon ir --weights` prints", "tenon.ir(model, weights=True) returns"),
        (r"tenon compile MODEL -o model\.so", "tenon.compile(path) compiles a model and loads it"),
        (r"`tenon compare`", "tenon.compare"),
    ]
]


def _shape(text: str) -> str:
    """From "1x3", "batch,3,-1" or "()". SIZES is a placeholder."""
    if text in ("SIZES", "()"):
        return text
    sizes = text.split("x" if re.fullmatch(r"\d+(x\d+)*", text) else ",")
    words = [size if size.isdigit() else "None" if size == "-1" else f'"{size}"' for size in sizes]
    return f"({', '.join(words)}{',' if len(words) == 1 else ''})"


def _as_dict(found: re.Match[str]) -> str:
    is_shape = found[1] == "shape"
    pairs = (word.rpartition("=") for word in found[0].split(" ")[1::2])
    items = (f'"{name}": {_shape(value) if is_shape else value}' for name, _, value in pairs)
    return f"{'shapes' if is_shape else 'constants'}={{{', '.join(items)}}}"


def in_python_terms(help: str) -> str:
    help = _NAMED_VALUES.sub(_as_dict, help)
    for pattern, replacement in _PHRASES:
        help = pattern.sub(replacement, help)
    return help


def text_in_python_terms(text: str) -> str:
    """The same for the lines of help in an error's whole text."""
    return re.sub(r"(?m)^  help: .*", lambda line: in_python_terms(line[0]), text)
