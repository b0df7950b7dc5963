"""An imported model as a Relay function. It is built directly, and raised to expressions only on demand."""

from functools import cached_property
from typing import Any

from tenon import _api
from tenon._binding.error import TenonError
from tenon._compiler.job import Job
from tenon._compiler.relay import raised
from tenon.tvm import nd
from tenon.tvm._bound import BoundModel
from tenon.tvm._ir import scalar
from tenon.tvm._ir.definitions import Definitions
from tenon.tvm._ir.expr import Attrs, Constant, Function, Var
from tenon.tvm._ir.inference import with_types
from tenon.tvm._ir.types import TensorType
from tenon.tvm._ir.walk import substitute
from tenon.tvm._text.parser import parse_into


def _raised(member: str) -> Any:
    return property(lambda self: getattr(self.expressions, member))


class ImportedFunction(Function):
    """With `is_frozen`, its weights are constants. `optimized` has the options with which relay.optimize made it."""

    is_imported = True
    body, ret_type, _checked_type_ = _raised("body"), _raised("ret_type"), _raised("_checked_type_")

    def __init__(self, model: BoundModel, is_frozen: bool = False, optimized: dict[str, Any] | None = None) -> None:
        self.model, self.is_frozen, self.optimized = model, is_frozen, optimized
        self.type_params, self.attrs = [], Attrs()

    @property
    def params(self) -> list[Var]:  # type: ignore[override]
        if self.has_expressions:
            return self.expressions.params
        ports = _api.declared_inputs(self.model.source, constants=self.model.all_constants)
        shapes = [[size if isinstance(size, int) else scalar.Any() for size in port.shape or ()] for port in ports]
        return [
            Var(port.name, None if port.shape is None else TensorType(shape, port.dtype))
            for port, shape in zip(ports, shapes, strict=True)
        ]

    @cached_property
    def has_expressions(self) -> bool:
        """It has none if it keeps state, takes strings or sequences, or waits for an input's shape or value."""
        try:
            return bool(self.expressions)
        except TenonError as error:
            if error.code not in ("not-offered", "needs-shape", "needs-constant"):
                raise
            return False

    @cached_property
    def expressions(self) -> Function:
        model = self.model
        job = Job(model.source, constants=model.all_constants)
        text, tensors = raised(job)
        parsed: Any = parse_into(Definitions(), text, "the imported model")
        function, imported = parsed["main"], dict(model.each_parameter())
        ports = job.check().inputs
        for param, port in zip(function.params, ports, strict=False):
            param.name_hint, param.imported = port.name, imported
            for size, name in zip(vars(param.checked_type)["shape"], port.shape or (), strict=True):
                if isinstance(size, scalar.Var):
                    size.name = str(name)
        constants, weights = {}, {}
        for param, (name, array) in zip(function.params[len(ports) :], tensors, strict=True):
            param.name_hint, param.imported = name, imported
            if (
                name in imported
                and imported[name].dtype == array.dtype
                and not self.is_frozen
                and name not in model.bound
            ):
                weights[name] = param
            else:
                constants[param] = Constant(nd.NDArray(array), name=name)
        params = [*function.params[: len(ports)], *(weights[name] for name in imported if name in weights)]
        return with_types(Definitions({"main": Function(params, substitute(function.body, constants))}))["main"]

    def own_text(self, show_meta_data: bool) -> str | None:
        if not self.optimized and self.has_expressions:
            return None
        options = self.optimized or {"after": "import"}
        return _api.ir(self.model.source, weights=show_meta_data, constants=self.model.all_constants, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return ImportedFunction, (self.model, self.is_frozen, self.optimized)
