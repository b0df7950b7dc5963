"""Tenon behind the standard `onnx.backend` API. Importing this module needs the `onnx` package.

It offers `prepare`, `run_model`, `run_node`, `is_compatible` and `supports_device`. Models go through `tenon.compile`,
and `prepare` passes on its arguments `shapes`, `constants`, `target`, `opt_level` and `threads`.

```python
(logits,) = tenon.backend.prepare(model_proto, threads=2).run([image])
tests = onnx.backend.test.BackendTest(tenon.backend)
```
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from tenon import _api
from tenon._binding.error import TenonError
from tenon._model import Model

_OPTIONS = ("shapes", "constants", "target", "opt_level", "threads")


class TenonRep(BackendRep):
    """A compiled model. `model` is the tenon.Model."""

    def __init__(self, model: Model, output_names: Sequence[str]) -> None:
        self.model = model
        self._output_names = list(output_names)
        self._outputs = namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dict by name or a lone array. The result can be indexed by position or by name."""
        outputs = self.model.run(inputs if isinstance(inputs, Mapping | Sequence) else [inputs])
        return self._outputs(*(outputs[name] for name in self._output_names))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    """A list stands for a sequence."""
    is_sequence = isinstance(value, list)
    example = np.asarray(value[0] if is_sequence and value else value)
    element_type = onnx.helper.np_dtype_to_tensor_dtype(example.dtype)
    if is_sequence:
        return onnx.helper.make_tensor_sequence_value_info(name, element_type, [None] * example.ndim)
    return onnx.helper.make_tensor_value_info(name, element_type, example.shape)


class TenonBackend(Backend):
    """Keyword arguments that are not in `_OPTIONS` are ignored, because test runners pass some of their own."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> TenonRep:
        if not cls.supports_device(device):
            help = "leave it as 'CPU'; to run on a GPU, pass target=\"cuda\""
            raise TenonError("invalid-argument", f"the device {device!r} is not supported", help)
        compiled = _api.compile(model, **{name: kwargs[name] for name in _OPTIONS if name in kwargs})
        return TenonRep(compiled, [output.name for output in model.graph.output])

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs one node, at the opset `opset_version` or else at that of the operator's latest version."""
        names = [name for name in node.input if name]
        feeds = dict(inputs) if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        declared = [_declare(name, value) for name, value in feeds.items()]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        is_standard = onnx.defs.has(node.op_type, node.domain)
        latest = onnx.defs.get_schema(node.op_type, node.domain).since_version if is_standard else 1
        opset = onnx.helper.make_opsetid(node.domain, kwargs.get("opset_version", latest))
        graph = onnx.helper.make_graph([node], node.op_type, declared, outputs)
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(feeds)


is_compatible = TenonBackend.is_compatible
prepare = TenonBackend.prepare
run_model = TenonBackend.run_model
run_node = TenonBackend.run_node
supports_device = TenonBackend.supports_device
