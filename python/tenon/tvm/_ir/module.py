"""A module: functions by name."""

from collections.abc import Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon._compiler.source import Source
from tenon.tvm._bound import BoundModel
from tenon.tvm._ir.definitions import Definitions
from tenon.tvm._ir.expr import Attrs, Expr, Function
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._lowering import as_source
from tenon.tvm._text.printer import VERSION, astext


class IRModule(Definitions):
    """Takes functions by name, or a tenon.Source, which becomes its function "main"."""

    def __init__(
        self, functions: Mapping[Any, Expr] | Source | None = None, type_definitions: Any = None, attrs: Any = None
    ) -> None:
        if type_definitions:
            raise TenonError("not-offered", "Tenon does not offer Relay's data types", "use tuples")
        super().__init__(
            {"main": ImportedFunction(BoundModel(functions))} if isinstance(functions, Source) else functions
        )
        self.attrs, self.type_definitions = Attrs(attrs), dict[Any, Any]()

    @staticmethod
    def from_expr(
        expr: "Expr | IRModule", functions: Mapping[Any, Function] | None = None, type_defs: Any = None
    ) -> "IRModule":
        return expr if isinstance(expr, IRModule) else IRModule(functions, type_defs).with_functions({"main": expr})

    @property
    def source(self) -> Source:
        """The model, as tenon.compile and the package's other functions take it."""
        return as_source(self)

    def with_attr(self, attr_key: str, attr_value: Any) -> "IRModule":
        return IRModule(self.functions, attrs={**self.attrs, attr_key: attr_value})

    def astext(self, show_meta_data: bool = True, annotate: Any = None) -> str:
        return astext(self, show_meta_data, annotate)

    def show(self) -> None:
        print(self)

    def __repr__(self) -> str:
        return self.astext(show_meta_data=False).removeprefix(VERSION)

    def __deepcopy__(self, _memo: object) -> "IRModule":
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return IRModule, (
            {name.name_hint: function for name, function in self.functions.items()},
            None,
            dict(self.attrs),
        )


def as_module(mod: object) -> IRModule:
    if not isinstance(mod, IRModule | Expr):
        raise TypeError(
            f"expected a module, such as the first of the pair that a frontend returns, not {type(mod).__name__}"
        )
    return IRModule.from_expr(mod)
