"""A compiled library, and the factory that relay.build wraps it in."""

import io
import os
import re
import shutil
import sys
import tarfile
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import IO, Any, NoReturn

from tenon import _api
from tenon._binding.error import TenonError
from tenon._binding.files import scratch_folder, write_file
from tenon._compiler.job import Job
from tenon._model import Model
from tenon.tvm._absent import NotOfferedError, not_offered, warn_unused
from tenon.tvm._bound import Params
from tenon.tvm._device import Device, check_target, cpu, device, placement
from tenon.tvm._running import graph as _graph
from tenon.tvm._running.digest import as_metadata
from tenon.tvm._running.executor import GraphModule, State
from tenon.tvm._running.replacing import EVERY_CPU, PORTABLE, Parameters, Recipe

_MEMBER = "model.so"
_BUILD_AGAIN = "what TVM compiled cannot be loaded: import the original model and build it again"


class Library:
    """An artifact in an open file. It is loaded only for a device, so it may be for another machine."""

    def __init__(self, file: IO[bytes], recipe: Recipe | None = None) -> None:
        self._file = file
        weakref.finalize(self, file.close)
        self._recipe = recipe
        self._models: dict[tuple[tuple[str, int], ...], Model] = {}

    @staticmethod
    def build(recipe: Recipe, **options: Any) -> "Library":
        model, metadata = recipe.module(), as_metadata(recipe.digests)
        with scratch_folder() as folder, recipe.arguments() as own:
            path = os.path.join(folder, _MEMBER)
            _api.compile_to_file(model.source, path, constants=model.all_constants, metadata=metadata, **own | options)
            return Library(open(path, "rb"), recipe)

    @property
    def path(self) -> str:
        """A path that stays valid even if the original file is removed or replaced, which Windows does not allow."""
        return self._file.name if sys.platform == "win32" else f"/dev/fd/{self._file.fileno()}"

    def load(self, where: Device, path: str | os.PathLike[str] | None = None) -> Model:
        options = placement(where)
        key = tuple(options.items())
        if key not in self._models:
            self._models[key] = _api.load(path or self.path, **options)
        return self._models[key]

    def executor(self, *devices: Device) -> GraphModule:
        where = device(devices[0]) if devices else cpu()
        if self._recipe:
            check_target(self._recipe.options["target"], where)
        model = self.load(where)
        return GraphModule(State(model, Parameters(model, self._recipe, placement(where)), where))

    def __getitem__(self, mod_name: str) -> Callable[..., GraphModule]:
        """A library has one model, which answers to any name."""
        return self.executor

    get_function = __getitem__

    def export_library(
        self,
        file_name: str | os.PathLike[str],
        fcompile: Any = None,
        addons: Sequence[str] | None = None,
        *,
        cc: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Writes an ordinary artifact, or a tar archive of one if the name ends so. With `cc` it compiles again."""
        if addons or (fcompile and not hasattr(fcompile, "cc")):
            raise not_offered(
                "addons, or this fcompile", "name the C compiler in cc=..., and its flags in $TENON_CFLAGS"
            )
        cc = cc or getattr(fcompile, "cc", None)
        if unused := [name for name, value in kwargs.items() if value]:
            warn_unused(", ".join(unused), "the C compiler takes its flags from $TENON_CFLAGS")
        library = self._for_export(cc)
        contents = io.BytesIO()
        with open(library.path, "rb") as artifact:
            artifact.seek(0)  # on macOS it shares the position of the open file
            if os.fsdecode(file_name).endswith(".tar"):
                member = tarfile.TarInfo(_MEMBER)
                member.size = os.fstat(artifact.fileno()).st_size
                with tarfile.open(fileobj=contents, mode="w") as archive:
                    archive.addfile(member, artifact)
            else:
                shutil.copyfileobj(artifact, contents)
        # A source file that has been removed since the build needs no protection from being overwritten.
        source = options = None
        with suppress(TenonError):
            if self._recipe:
                job = Job(self._recipe.source)
                source, options = job.source, job.options
        write_file(file_name, contents.getbuffer(), source, options)

    def _for_export(self, cc: str | None) -> "Library":
        if cc is None:
            return self._portable or self
        if not self._recipe:
            raise not_offered("linking a loaded library again", "pass cc when exporting the result of relay.build")
        # TVM linked with a C++ compiler, whose C compiler lies beside it.
        siblings = {"clang++": "clang", "g++": "gcc", "c++": "cc"}
        cc = re.sub(r"(clang|g|c)\+\+(?=[^/]*$)", lambda found: siblings[found[0]], cc)
        is_portable = self._recipe.options["target"] == PORTABLE
        return Library.build(self._recipe, cc=cc, **{"target": EVERY_CPU} if is_portable else {})

    @cached_property
    def _portable(self) -> "Library | None":
        is_portable = self._recipe and self._recipe.options["target"] == PORTABLE
        return Library.build(self._recipe, target=EVERY_CPU) if self._recipe and is_portable else None

    def __getattr__(self, name: str) -> NoReturn:
        way = "export_library writes the library, and `tenon compile --keep-c FOLDER` its source"
        raise NotOfferedError(*not_offered(f"a library's {name!r}", way).args)


def _unpack(path: str | os.PathLike[str]) -> IO[bytes]:
    """Only the one member's bytes are read, so no name in the archive decides where anything is written."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the library keeps it open)
    try:
        with tarfile.open(path) as archive:
            member = archive.extractfile(_MEMBER) if _MEMBER in archive.getnames() else None
            if member is None:
                raise tarfile.ReadError(f"it has no {_MEMBER}")
            shutil.copyfileobj(member, file)
    except tarfile.TarError as error:
        file.close()
        message = f"{os.fsdecode(path)!r} is not an archive from Tenon's export_library: {str(error).splitlines()[0]}"
        raise TenonError("not-an-artifact", message, _BUILD_AGAIN) from None
    file.flush()
    return file


def load_module(path: str | os.PathLike[str], fmt: str = "") -> Library:
    """Takes what export_library, Model.save or `tenon compile` wrote. That is native code, and must be trusted."""
    if not os.path.isfile(path):
        raise TenonError("unreadable-file", f"there is no file {os.fsdecode(path)!r}")
    is_archive = fmt == "tar" or os.fsdecode(path).endswith(".tar")
    library = Library(_unpack(path) if is_archive else open(path, "rb"))  # noqa: SIM115 (the library keeps it open)
    try:
        library.load(cpu(), None if is_archive else path)
    except TenonError as error:
        if error.code != "not-an-artifact":
            raise
        raise TenonError(error.code, error.message, _BUILD_AGAIN) from None
    return library


class Factory:
    """The result of relay.build. It unpacks as `graph, lib, params`."""

    def __init__(self, recipe: Recipe, mod_name: str = "default") -> None:
        self._recipe, model = recipe, recipe.module()
        self.lib = self.module = Library.build(recipe)
        self.graph_json = _graph.GraphJSON(_graph.write(*_api.check(model.source, constants=model.all_constants)))
        self.libmod_name = mod_name
        self.export_library = self.lib.export_library

    @cached_property
    def params(self) -> Params:
        """Copies of what the library holds, under the frontend's names."""
        return self._recipe.module().read_params()

    def get_graph_json(self) -> str:
        return self.graph_json

    get_executor_config = get_json = get_graph_json

    def get_lib(self) -> Library:
        return self.lib

    def get_params(self) -> Params:
        return self.params

    def __iter__(self) -> Iterator[Any]:
        return iter((self.graph_json, self.lib, self.params))

    def __getitem__(self, key: str | int) -> Any:
        if key == "debug_create":
            return lambda mod_name, *devices: self.lib.executor(*devices)
        return self.lib[key] if isinstance(key, str) else tuple(self)[key]
