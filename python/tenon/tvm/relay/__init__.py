"""`tvm.relay`: importing and building. Graphs cannot be written or rewritten here."""

from tenon.tvm._absent import absent_members
from tenon.tvm._params import load_param_dict, save_param_dict
from tenon.tvm.relay import build_module, frontend, transform, vm
from tenon.tvm.relay.build_module import build, build_config, create_executor, optimize

__all__ = [
    "Any",
    "build",
    "build_config",
    "build_module",
    "create_executor",
    "frontend",
    "load_param_dict",
    "optimize",
    "save_param_dict",
    "transform",
    "vm",
]
__getattr__ = absent_members(__name__)


def Any() -> None:
    """A dynamic axis, which Tenon writes as None."""
