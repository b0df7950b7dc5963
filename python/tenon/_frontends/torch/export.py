"""Exports PyTorch's models, and saves exported programs as the archives that the library reads."""

import contextlib
import copy
import inspect
import io
import math
import os
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from unittest import mock

import torch
from torch._dynamo.exc import UserError, UserErrorType
from torch._export.serde import serialize
from torch.export.exported_program import _convert_guards_to_code
from torch.export.pt2_archive import _package
from torch.utils import _pytree as pytree

from tenon._binding.array import dense
from tenon._binding.error import TenonError, with_notes
from tenon._compiler.job import Job
from tenon._compiler.source import Shape, Source
from tenon._frontends.request import Request, is_path
from tenon._frontends.torch import aliasing, guards
from tenon._frontends.torch.buffers import export_with_buffers
from tenon._frontends.torch.caches import flattening_caches
from tenon._frontends.torch.equivalence import widen_to_size_one
from tenon._frontends.torch.examples import Examples, prepare
from tenon._frontends.torch.script.interpreter import Replay, traced_inputs
from tenon._frontends.torch.script.nodes import restore_origins
from tenon._frontends.torch.scripting import LIBRARY_FOLDERS, export_scripting, until_settled
from tenon._frontends.torch.state import export_stateless
from tenon._frontends.torch.substitutes import Substitutes

_FROZEN = "tenon_frozen_weights"  # the key in a graph module's `meta` for Source.frozen
# PyTorch exports only valid calls, so an argument that Tenon finds invalid belongs to an overload that it lacks.
_LACKS = ("unsupported-operator", "unsupported-attribute", "invalid-attribute")
# Decomposing an operator can bring in another that Tenon lacks.
_MOST_DECOMPOSITIONS = 3
# PyTorch traces these on sizes, and Tenon reads them, but PyTorch's writer leaves them off its list.
_ON_SIZES = {math.ceil, math.floor, round, torch.sym_sum}
_Traced = TypeVar("_Traced")


def _explain(error: Exception, name: str) -> TenonError:
    """PyTorch's own message, with the last line of the user's code that was running."""
    summary = (str(error).strip() or type(error).__name__).split("\n\n")[0]
    help = "check that the model runs on example_inputs, and that torch.export.export takes it"
    if "data-dependent" in summary:
        summary = "its Python code depends on the values in a tensor"
        help = "write it with torch.where or torch.cond, or in a function that torch.jit.script takes"
    message = f"{name} could not be exported: {' '.join(summary.split())}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((*LIBRARY_FOLDERS, "<"))]
    own = [frame for frame in own if frame.filename != contextlib.__file__]
    places = [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in own[-1:]]
    return with_notes(TenonError("export-failed", message, help), places or getattr(error, "script_places", ()))


@contextlib.contextmanager
def exporting(name: str) -> Iterator[None]:
    """Hides PyTorch's deprecation warnings, which concern Tenon's use of it and not the caller's."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", FutureWarning)
            warnings.filterwarnings("ignore", ".*deprecated|No complete tensor", UserWarning)
            warnings.filterwarnings("ignore", category=torch.jit.TracerWarning, module=r"torch\.")
            yield
    except TenonError:
        raise
    except Exception as error:
        raise _explain(error, name) from error


@contextlib.contextmanager
def _inference_mode(model: Any) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    try:
        for module in modes:
            module.training = False
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def export(module: Any, examples: Examples) -> Any:
    """Dynamic axes are given per tensor, so they need not mirror the structure of `forward`'s parameters."""
    shapes = torch.export.ShapesCollection()
    dynamic = [(leaf, dims) for leaf, dims in examples.leaves() if dims is not None]
    for leaf, dims in dynamic:
        shapes[leaf] = dims
    with _inference_mode(module), torch.no_grad(), Substitutes():
        arguments = tuple(examples.positional)
        return torch.export.export(
            module, arguments, examples.keywords, dynamic_shapes=shapes if dynamic else None, strict=False
        )


def _export_leniently(module: Any, examples: Examples) -> Any:
    """Relaxes named Dims. torch.export rejects a guard within the range of one, but Tenon checks guards at run time."""
    try:
        return export(module, examples)
    except UserError as error:
        is_named = any(isinstance(dim, torch.export.Dim) for _, dims in examples.tensors() for dim in dims.values())
        is_named |= any(examples.symbols.values())  # a string stands for a Dim
        if error.error_type is not UserErrorType.CONSTRAINT_VIOLATION or not is_named:
            raise
    return export(module, examples.loosened())


def export_with_guards(module: Any, examples: Examples) -> Any:
    """If one trace cannot cover size 1 and larger sizes, the usual trace is used, and the model rejects size 1."""
    if not examples.is_dynamic:
        return export(module, examples)
    with contextlib.suppress(Exception), guards.covering_size_one(module):
        program = _export_leniently(module, examples)
        if not aliasing.writes_beside_an_uncertain_copy(program):
            widen_to_size_one(program, examples, lambda ones: export(module, ones))
            return program
    return guards.excluding_size_one(_export_leniently(module, examples))


def _parameters(function: Any) -> list[str]:
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [name for name, parameter in inspect.signature(function).parameters.items() if parameter.kind in kinds]


def _is_quantized(model: Any) -> bool:
    """The modules of torch.ao keep their weights in objects that torch.export cannot see into."""
    origins = (type(module).__module__ for module in model.modules())
    return any(origin.startswith("torch.ao.nn.") and ".quantized." in origin for origin in origins)


def _is_script(model: Any) -> bool:
    return isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction)


def _prepare(model: Any, request: Request) -> Examples:
    if _is_script(model):
        inputs = traced_inputs(model)
        return prepare(request, list(inputs), list(inputs.values()))
    return prepare(request, _parameters(model.forward), traced=[] if _is_quantized(model) else None)


def _export_module(module: Any, examples: Examples) -> Any:
    # PyTorch prints the graph of every trace that stops at a tensor's values.
    with flattening_caches(module), mock.patch("torch.export._trace.print", create=True):
        return export_with_buffers(module, examples, lambda extended: export_with_guards(module, extended))


def _export_live(model: Any, examples: Examples) -> Any:
    def export_script(script: Any) -> Any:
        return None if examples.keywords else _export_script(script, examples)

    def export_python() -> Any:
        return export_stateless(model, examples, lambda: _export_module(model, examples))

    return export_scripting(model, export_python, export_script)


def export_any(model: Any, examples: Examples) -> Any:
    if not _is_script(model) and not _is_quantized(model):
        return _export_live(model, examples)
    if not _is_script(model):
        with _inference_mode(model), torch.no_grad():
            model = torch.jit.trace(model, tuple(examples.positional), check_trace=False, strict=False)
    return _export_script(model, examples)


def _export_script(model: Any, examples: Examples) -> Any:
    replay = Replay(model)
    with torch.inference_mode(False):  # in which tensors would not count their writes
        program = until_settled(lambda: _export_module(replay, examples))
        while replay.thaw_changed():
            program = until_settled(lambda: _export_module(replay, examples))
    program.graph_module.meta[_FROZEN] = replay.frozen_weights()
    program.module_call_graph[0].signature.forward_arg_names = examples.names
    restore_origins(program)
    return program


def _with_plain_outputs(program: Any) -> Any:
    """An archive can describe only the containers that are registered with PyTorch. Others become a tuple."""
    entry = program.module_call_graph[0]
    try:
        pytree.treespec_dumps(entry.signature.out_spec)
    except (NotImplementedError, TypeError):
        structure = pytree.tree_structure((0,) * entry.signature.out_spec.num_leaves)
        entry = replace(entry, signature=replace(entry.signature, out_spec=structure))
        program._module_call_graph = [entry, *program.module_call_graph[1:]]
    return program


@contextlib.contextmanager
def _leaving_out(tensors: Iterable[Any]) -> Iterator[None]:
    """An archive that is saved meanwhile describes these tensors, but has none of their elements."""
    storages, read = {tensor.untyped_storage().data_ptr() for tensor in tensors}, _package._get_raw_tensor_bytes

    def read_others(tensor: Any) -> Any:
        return b"" if tensor.untyped_storage().data_ptr() in storages else read(tensor)

    with mock.patch.object(_package, "_get_raw_tensor_bytes", read_others) if storages else contextlib.nullcontext():
        yield


def save(program: Any, name: str, borrowed: Mapping[str, Any] | None = None) -> Source:
    """Drops the examples, which would be pickled into the archive and never read.

    `borrowed` takes the place of the whole state dict, and is not copied. Its floats may have fewer bits.
    """
    program = _with_plain_outputs(copy.copy(program))
    program._example_inputs = None
    weights = {key: borrowed[key] for key in program.state_dict} if borrowed else {}
    program._state_dict = weights or program.state_dict
    archive = io.BytesIO()
    mark = guards.ARCHIVE_MARK if guards.covers_size_one(program) else None
    with mock.patch.object(serialize, "_SYM_OPS", serialize._SYM_OPS | _ON_SIZES), _leaving_out(weights.values()):
        torch.export.save(program, archive, extra_files=mark)
    return Source(archive.getvalue(), name, weights={key: dense(weights[key].detach(), key) for key in weights} or None)


def _lacking_operators(source: Source) -> set[str]:
    try:
        Job(source).check()
    except TenonError as error:
        return {each.op for each in (error, *error.others) if each.code in _LACKS}
    return set()


def _decompose(program: Any, table: dict[Any, Any]) -> Any:
    """Keeps the guards of a loaded or widened program, which PyTorch loses when it rebuilds them from the trace."""
    traced = _convert_guards_to_code(program.graph_module)
    with mock.patch("torch._higher_order_ops.effects.has_effects", return_value=False):
        result = program.run_decompositions({**table, torch.ops.aten._linalg_check_errors.default: _check_status})
    result._guards_code = [*program._guards_code, *(test for test in result._guards_code if test not in traced)]
    return result


def _check_status(status: Any, name: str, **_: Any) -> None:
    """In place of PyTorch's own check, which decomposing would turn into an operator on effect tokens."""
    torch._assert_async((status == 0).all(), f"{name}: a matrix is singular, or not positive definite")


def decomposition_table(operators: Collection[str]) -> dict[Any, Any]:
    rules = {**torch._decomp.decomposition_table, **torch.export.default_decompositions().materialize()}
    return {op: rule for op, rule in rules.items() if str(getattr(op, "overloadpacket", "")) in operators}


def until_supported(
    first: tuple[_Traced, Source], decompose: Callable[[_Traced, set[str]], tuple[_Traced, Source] | None]
) -> tuple[_Traced, Source]:
    """Where Tenon lacks operators that PyTorch can write in simpler ones, `decompose` has PyTorch do so."""
    latest = earlier = first
    decomposed: set[str] = set()
    for _ in range(_MOST_DECOMPOSITIONS):
        lacking = {op.removesuffix("_") for op in _lacking_operators(latest[1])} - decomposed
        # Decomposing did not help, and an error that named these would confuse the user.
        if any(op.startswith("prims.") for op in lacking):
            return earlier
        decomposed |= lacking
        if not lacking or not (simpler := decompose(latest[0], decomposed)):
            break
        earlier, latest = latest, simpler
    return latest


def archive(program: Any, name: str, borrowed: Mapping[str, Any] | None = None) -> Source:
    def decompose(program: Any, operators: set[str]) -> tuple[Any, Source] | None:
        table = decomposition_table(operators)
        if not table or aliasing.writes_to_repeated_elements(program):
            return None
        program = _decompose(program, table)
        return program, save(program, name, borrowed)

    _, source = until_supported((program, save(program, name, borrowed)), decompose)
    return replace(source, frozen=program.graph_module.meta.get(_FROZEN))


def _named_shapes(source: Source, examples: Examples) -> dict[str, Shape]:
    """Restores the user's names for dynamic axes, which an archive does not store."""
    if not any(examples.symbols.values()):
        return {}
    names = {
        port.shape[axis]: symbol
        for port in Job(source).declared_inputs()
        for axis, symbol in examples.symbols.get(port.name, {}).items()
        if port.shape and isinstance(port.shape[axis], str)
    }
    return {port.name: [names.get(size, size) for size in port.shape or ()] for port in Job(source).declared_inputs()}


def _takes(source: Source, examples: Examples) -> bool:
    """Whether the examples' sizes pass the export's guards. Any other error is for the compiler to report."""
    names = [port.name for port in Job(source).declared_inputs()]
    try:
        Job(source, shapes=dict(zip(names, examples.shapes, strict=True))).check()
    except TenonError as error:
        return error.code != "shape-mismatch"
    return True


class Conversion(NamedTuple):
    source: Source
    model: Any  # a file has been loaded
    examples: Examples


def convert_module(model: Any, request: Request) -> Conversion:
    """A dynamic axis whose example has size 1 is traced at 2. If the model takes another path at 1, or none at 2, the
    caller's own example decides, and that axis is fixed."""
    name = os.fsdecode(model) if is_path(model) else getattr(model, "original_name", type(model).__name__)

    def attempt(traced: Examples) -> Conversion:
        with exporting(name):
            source = archive(export_any(model, traced), name)
        return Conversion(replace(source, shapes=_named_shapes(source, examples)), model, examples)

    with exporting(name):
        model = torch.jit.load(name, map_location="cpu") if is_path(model) else model
        examples = _prepare(model, request)
    if not examples.enlarged:
        return attempt(examples)
    with contextlib.suppress(TenonError):
        general = attempt(examples)
        if _takes(general.source, examples.as_given()) or not examples.allows(examples.as_given().shapes):
            return general
    return attempt(examples.as_given().loosened())


def to_source(model: Any, request: Request) -> Source:
    if not isinstance(model, torch.export.ExportedProgram):
        return convert_module(model, request).source
    if request.example_inputs is not None or request.dynamic_shapes is not None:
        message = "example_inputs and dynamic_shapes say how to export a model, but this one is exported"
        raise TenonError("invalid-argument", message, "give them to torch.export.export")
    with exporting("the program"):
        return archive(model, "the exported program")
