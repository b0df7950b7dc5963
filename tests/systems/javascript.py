"""Runs models for WebAssembly under Node."""

import base64
import json
from pathlib import Path

import numpy as np

import tenon
from artifact.harness import call
from support import assert_close, reference

SERVER = Path(__file__).with_name("serve.mjs")


def encode(array):
    name = {"bool": "uint8", "float16": "uint16"}.get(array.dtype.name, array.dtype.name)
    kind = f"{'Big' if name.endswith('int64') else ''}{name.capitalize()}Array"
    return {"kind": kind, "data": base64.b64encode(array.tobytes()).decode(), "dims": list(array.shape)}


def run(module, feeds, **options):
    """For each feed, its outputs by name or the text of its error."""
    given = json.dumps([{name: encode(np.asarray(x)) for name, x in feed.items()} for feed in feeds])
    answer = json.loads(call("node", SERVER, module.with_suffix(".mjs"), json.dumps(options), input=given, timeout=600))
    assert answer["threads"] == options.get("threads", answer["threads"])
    types = {port["name"]: port["type"] for port in answer["outputs"]}

    def decode(name, tensor):
        return np.frombuffer(base64.b64decode(tensor["data"]), types[name]).reshape(tensor["dims"])

    return [
        result.get("error") or {name: decode(name, tensor) for name, tensor in result["outputs"]}
        for result in answer["results"]
    ]


def compiled(source, folder, name="model"):
    tenon.compile_to_file(source, folder / f"{name}.wasm", target="wasm")
    return folder / f"{name}.wasm"


def check(module, source, feeds, **options):
    for feed, outputs in zip(feeds, run(module, feeds, **options), strict=True):
        expected = reference(source, feed)
        assert list(outputs) == list(expected)
        for name, value in expected.items():
            assert_close(outputs[name], value, label=name)
