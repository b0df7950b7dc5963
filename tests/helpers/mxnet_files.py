"""Writes MXNet's two files without MXNet, as any of its releases did."""

import json
import struct
from pathlib import Path

import numpy as np

LAYOUTS = ("legacy", "v1", "v2", "v3")
DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]
# The key of a node's attributes, and a release that wrote it. The first has no version in its files.
SPELLINGS = {"param": None, "attr": 905, "attrs": 10901}


def array_bytes(array, layout="v2"):
    if layout == "legacy":
        head = struct.pack(f"<I{array.ndim}I", array.ndim, *array.shape)
    else:
        head = struct.pack("<I", 0xF993FAC8 + LAYOUTS.index(layout) - 1) + (b"" if layout == "v1" else bytes(4))
        head += struct.pack(f"<i{array.ndim}q", array.ndim, *array.shape)
    on_gpu_3 = struct.pack("<2i", 2, 3)
    return head + on_gpu_3 + struct.pack("<i", DTYPES.index(array.dtype.name)) + array.tobytes()


def params_bytes(arrays, layout="v2", named=True):
    """An entry of `arrays` that is bytes is written as it is."""
    parts = [struct.pack("<3Q", 0x112, 0, len(arrays))]
    parts += [array if isinstance(array, bytes) else array_bytes(array, layout) for array in arrays.values()]
    names = [name.encode() for name in arrays] if named else []
    return b"".join([*parts, struct.pack("<Q", len(names)), *(struct.pack("<Q", len(name)) + name for name in names)])


class Graph:
    """A symbol and its weights. Values are (node, output) pairs."""

    def __init__(self):
        self.nodes, self.heads, self.arrays = [], [], {}

    def variable(self, name, **attributes):
        return self.add("null", name=name, **attributes)

    def weight(self, name, array):
        self.arrays[f"{'aux' if '_moving_' in name else 'arg'}:{name}"] = array
        return self.variable(name)

    def add(self, op, *inputs, name=None, **attributes):
        """An input that is an array becomes a weight."""
        name = name or f"{op.lower()}{len(self.nodes)}"
        roles = ["", "gamma", "beta", "moving_mean", "moving_var"] if "Norm" in op else ["", "weight", "bias"]
        roles = [*roles, *range(len(roles), len(inputs))]
        inputs = [
            self.weight(f"{name}_{role}", value) if isinstance(value, np.ndarray) else value
            for role, value in zip(roles, inputs, strict=False)
        ]
        self.nodes.append((op, name, inputs, {key: str(value) for key, value in attributes.items()}))
        return (len(self.nodes) - 1, 0)

    def tojson(self, spelling="attrs"):
        version = SPELLINGS[spelling]
        tail = [0] if version else []
        nodes = []
        for op, name, inputs, attributes in self.nodes:
            inputs = inputs[:3] if op == "BatchNorm" and not version else inputs
            nodes.append({"op": op, "name": name, spelling: attributes, "inputs": [[*it, *tail] for it in inputs]})
            if not version:
                nodes[-1] |= {"backward_source_id": -1, "attr": {"ctx_group": "stage1"}}
        graph = {"nodes": nodes, "arg_nodes": [index for index, node in enumerate(nodes) if node["op"] == "null"]}
        graph["heads"] = [[*head, *tail] for head in self.heads]
        return json.dumps(graph | ({"attrs": {"mxnet_version": ["int", version]}} if version else {}), indent=2)

    def save(self, prefix, spelling="attrs", layout="v2", epoch=0):
        """Returns the graph's path."""
        Path(f"{prefix}-{epoch:04}.params").write_bytes(params_bytes(self.arrays, layout))
        path = Path(f"{prefix}-symbol.json")
        path.write_text(self.tojson(spelling))
        return path
