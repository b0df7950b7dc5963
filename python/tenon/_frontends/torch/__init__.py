"""PyTorch's frontend. Every kind of model becomes an exported program, which is saved as a .pt2 archive in memory."""

from typing import Any

from tenon._binding.error import TenonError
from tenon._binding.optional import require
from tenon._compiler.source import Source
from tenon._compiler.variants import Retrace
from tenon._frontends.request import Request

# The frontend relies on how this version's export records guards, which is not a public interface.
_OLDEST_VERSION = (2, 13)


def require_torch() -> Any:
    torch = require("torch", "reading a TorchScript file")
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST_VERSION:
        oldest = ".".join(map(str, _OLDEST_VERSION))
        message = f"compiling a PyTorch module needs PyTorch {oldest} or later, but {torch.__version__} is installed"
        raise TenonError("missing-library", message, f"pip install 'torch>={oldest}', or export the model as ONNX")
    return torch


def convert(model: Any, request: Request) -> Source:
    require_torch()
    from tenon._frontends.torch.export import to_source

    return to_source(model, request)


def convert_keeping(model: Any, request: Request) -> tuple[Source, Retrace | None]:
    """Also returns a way to export the module again for other sizes.

    A module that cannot be copied has none, so the model rejects sizes that fail its guards.
    """
    if isinstance(model, require_torch().export.ExportedProgram):
        return convert(model, request), None
    from tenon._frontends.torch.export import convert_module
    from tenon._frontends.torch.retrace import Retracer

    conversion = convert_module(model, request)
    try:
        return conversion.source, Retracer(conversion) if conversion.examples.is_dynamic else None
    except (TypeError, RuntimeError):
        return conversion.source, None
