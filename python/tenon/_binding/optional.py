"""Imports an optional package when it is first needed, or says how to install it."""

from importlib import import_module
from typing import Any

from tenon._binding.error import TenonError

# The distributions whose names are not those of their modules.
_DISTRIBUTIONS = {"ray": "'ray[data]'"}


def require(module: str, purpose: str) -> Any:
    """The module, such as "torch.export". `purpose` is what needs it, such as "reading a .keras file".

    If it lacks a package of its own, that one is named instead.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = (error.name or module).partition(".")[0]
        message = f"{purpose} needs the package {package!r}, which is not installed"
        raise TenonError("missing-library", message, f"pip install {_DISTRIBUTIONS.get(package, package)}") from error
