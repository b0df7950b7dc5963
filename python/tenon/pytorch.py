"""Makes `torch.compile(model, backend="tenon")` work where Tenon is not installed as a package.

An installed Tenon needs no import, since PyTorch finds the back end among its entry points.
"""

from tenon._binding.optional import require

_dynamo = require("torch._dynamo", "tenon.pytorch")

from tenon._frontends.torch.backend import backend  # noqa: E402

__all__ = ["backend"]

if "tenon" not in _dynamo.list_backends(exclude_tags=()):
    _dynamo.register_backend(backend, name="tenon")
