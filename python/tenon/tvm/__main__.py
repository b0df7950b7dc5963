"""usage: python -m tenon.tvm SCRIPT [ARGUMENTS]

Runs a script whose imports say `tvm` or `nnvm`, with Tenon in their place.
"""

import importlib
import os
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGES = {"tvm": "tenon.tvm", "nnvm": "tenon.tvm.nnvm", "topi": "tenon.tvm.topi"}


class _Renaming:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] in _PACKAGES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """A blank one does, since it is replaced."""

    def exec_module(self, module: ModuleType) -> None:
        package, dot, rest = module.__name__.partition(".")
        sys.modules[module.__name__] = importlib.import_module(_PACKAGES[package] + dot + rest)


def main() -> int:
    if len(sys.argv) < 2 or not os.path.isfile(sys.argv[1]):
        print(
            f"error: there is no file {sys.argv[1]!r}" if sys.argv[1:] and sys.argv[1][0] != "-" else __doc__,
            file=sys.stderr,
        )
        return 2
    sys.meta_path.insert(0, _Renaming())
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main())
