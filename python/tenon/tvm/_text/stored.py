"""An expression or a module as JSON: its text, and any weights that its parameters were imported with."""

import base64
import copyreg
import json

import numpy as np

from tenon._binding.error import TenonError
from tenon.tvm._ir.expr import Expr, Var
from tenon.tvm._ir.inference import typed, types_of, with_types
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.walk import all_vars
from tenon.tvm._params import load_param_dict, save_param_dict
from tenon.tvm._text.parser import parse_into

_VERSION = 1


def _roots(node: Expr | IRModule) -> list[Expr]:
    return (
        [node]
        if isinstance(node, Expr)
        else [function for _, function in sorted(node.functions_items(), key=lambda entry: entry[0].name_hint)]
    )


def _variables(node: Expr | IRModule) -> list[Var]:
    return [each for root in _roots(node) for each in all_vars(root)]


def save_json(node: Expr | IRModule) -> str:
    """The names are listed apart, since the text changes those that are numbers or are repeated."""
    variables = _variables(node)
    weights = {name: array for each in variables for name, array in each.imported.items()}
    document = {
        "tenon": _VERSION,
        "text": node.astext(),
        "names": [each.name_hint for each in variables],
        "weights": base64.b64encode(save_param_dict(weights)).decode(),
        "imported": [index for index, each in enumerate(variables) if each.imported],
        "is_typed": all(root._checked_type_ for root in _roots(node)),
    }
    return json.dumps(document)


def load_json(json_str: str | bytes) -> Expr | IRModule:
    try:
        document = json.loads(json_str)
        if document["tenon"] > _VERSION:
            raise TenonError("newer-artifact", "this module was saved by a newer version of Tenon", "update Tenon")
        node = parse_into(IRModule(), document["text"], "the saved module")
        weights = {
            name: np.asarray(array) for name, array in load_param_dict(base64.b64decode(document["weights"])).items()
        }
        variables, is_typed = _variables(node), document["is_typed"]
        for variable, name in zip(variables, document["names"], strict=True):
            variable.name_hint = str(name)
        for index in document["imported"]:
            variables[index].imported = weights
    except (ValueError, LookupError, TypeError, RecursionError):
        help = "if TVM wrote it, have TVM write mod.astext() instead, and read that with relay.fromtext"
        raise TenonError("foreign-file", "this is not JSON that Tenon's save_json wrote", help) from None
    if not is_typed:
        return node
    return with_types(node) if isinstance(node, IRModule) else typed(node, types_of(node))


# Pickle's own way would recurse as deep as the expression is.
for _kind in Expr.__subclasses__():
    copyreg.pickle(_kind, lambda node: (load_json, (save_json(node),)))  # type: ignore[arg-type, return-value]
