"""Names an exported Keras model's weights so that they depend on its architecture alone.

Exporters name initializers as they please, merge those that happen to be equal, and mix their own constants in.
"""

import math
from typing import Any

from tenon._frontends.keras.export import all_graphs

_TAKE_SETTINGS = ("Resize", "Upsample", "Range")


def _is_weight(onnx: Any, tensor: Any, node: Any, has_scalars: bool) -> bool:
    types = onnx.TensorProto
    is_setting = tensor.data_type in (types.INT32, types.INT64, types.BOOL, types.STRING)
    return not is_setting and node.op_type not in _TAKE_SETTINGS and (has_scalars or bool(tensor.dims))


def name_parameters(onnx: Any, graph: Any, has_scalars: bool) -> None:
    """Numbers weights in the order of use, and makes nodes of other constants. `has_scalars`: a weight has no axes.

    Each use of a vector gets its own copy, since the biases of a new model are all equal. A name ends with the count,
    so that if an exporter has dropped a layer whose weight does nothing, the parameters do not fit by accident.
    """
    stored = {tensor.name: tensor for tensor in graph.initializer}
    uses: dict[object, list[tuple[Any, int]]] = {}
    for node in [node for inner in all_graphs(graph) for node in inner.node]:
        for place, name in enumerate(node.input):
            if name in stored and _is_weight(onnx, stored[name], node, has_scalars):
                is_vector = math.prod(stored[name].dims) in (1, *stored[name].dims)
                uses.setdefault(len(uses) if is_vector else name, []).append((node, place))
    count = len(graph.initializer)
    for number, readers in enumerate(uses.values(), 1):
        weight = graph.initializer.add()
        weight.CopyFrom(stored[readers[0][0].input[readers[0][1]]])
        weight.name = f"_param_{number}_of_{len(uses)}"
        for node, place in readers:
            node.input[place] = weight.name
    read = {name for inner in all_graphs(graph) for node in inner.node for name in node.input}
    read |= {output.name for inner in all_graphs(graph) for output in inner.output}
    for name in filter(read.__contains__, stored):
        graph.node.insert(0, onnx.helper.make_node("Constant", [], [name], value=stored[name]))
    del graph.initializer[:count]
