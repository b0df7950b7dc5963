"""Graph JSON in TVM's layout. The library holds the whole program, so the graph is one call of it."""

import json
from collections.abc import Sequence
from typing import Any

from tenon._binding.error import TenonError
from tenon._binding.port import Port

_VERSION = 1


class GraphJSON(str):
    def json(self) -> str:
        """NNVM's graphs were objects."""
        return str(self)


def write(inputs: Sequence[Port], outputs: Sequence[Port]) -> str:
    count, ports = len(inputs), [*inputs, *outputs]
    call = {"func_name": "tenon_model", "num_inputs": str(count), "num_outputs": str(len(outputs)), "flatten_data": "0"}
    shapes = [[size if isinstance(size, int) else -1 for size in port.shape or ()] for port in ports]
    graph = {
        "nodes": [
            *({"op": "null", "name": port.name, "inputs": []} for port in inputs),
            {"op": "tvm_op", "name": "tenon_model", "attrs": call, "inputs": [[i, 0, 0] for i in range(count)]},
        ],
        "arg_nodes": list(range(count)),
        "heads": [[count, index, 0] for index in range(len(outputs))],
        "node_row_ptr": [*range(count + 1), len(ports)],
        "attrs": {
            "dltype": ["list_str", [port.dtype.name for port in ports]],
            "storage_id": ["list_int", list(range(len(ports)))],
            "shape": ["list_shape", shapes],
        },
        "metadata": {"tenon": _VERSION},
    }
    return json.dumps(graph, indent=2)


def _identity(graph: Any) -> Any:
    """Leaves out the outputs' sizes, since a loaded model may know them more exactly than `check` did."""
    count = len(graph["arg_nodes"])
    return graph["nodes"], graph["attrs"]["dltype"], graph["attrs"]["shape"][1][:count]


def check(text: str | bytes | bytearray, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    """Refuses a graph that was not built with the library whose ports these are."""
    again = "build the model again, and save the graph, the library and the parameters together"
    try:
        graph = json.loads(text)
        identity, version = _identity(graph), int(graph.get("metadata", {}).get("tenon", 0))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise TenonError("foreign-file", "this is not graph JSON", "give the text of the graph, not its path") from None
    if not version:
        raise TenonError("foreign-file", "this graph was built by TVM, and names kernels that only TVM has", again)
    if version > _VERSION:
        raise TenonError("newer-artifact", "this graph was written by a newer version of Tenon", again)
    if identity != _identity(json.loads(write(inputs, outputs))):
        message = f"this graph is not that of the library, whose inputs are {', '.join(map(str, inputs)) or 'none'}"
        raise TenonError("invalid-argument", message, again)
