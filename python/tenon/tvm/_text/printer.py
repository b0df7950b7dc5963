"""Prints expressions and modules as Relay's text: for people, and for the library to type and compile."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon.tvm._ir import scalar
from tenon.tvm._ir.definitions import Definitions
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.operators import REQUIRED
from tenon.tvm._ir.walk import free_vars, post_order
from tenon.tvm._text.terms import Terms, comment_text, literal, name_text, word_text

VERSION = '#[version = "0.0.5"]\n'
_DEEPEST = 64


@dataclass(eq=False)
class _Scope:
    outer: "_Scope | None" = None
    depth: int = 0
    lines: list[str] = field(default_factory=list)

    def nested(self) -> "_Scope":
        if self.depth == _DEEPEST:
            raise TenonError("too-large", f"branches, functions and lets are nested more than {_DEEPEST} deep")
        return _Scope(self, self.depth + 1)

    def around(self, other: "_Scope") -> "_Scope":
        """The innermost that holds both."""
        a, b = self, other
        while a is not b and (a.outer or b.outer):
            a, b = (a.outer or a, b) if a.depth >= b.depth else (a, b.outer or b)
        return a


def _operands(node: Expr) -> Sequence[Expr]:
    """The parts that lie in the node's own scope."""
    return (node.cond,) if isinstance(node, If) else () if isinstance(node, Let | Function) else node._parts()


class _Printer:
    """A value is written in the innermost scope that holds all its uses, just before the first."""

    def __init__(self, terms: Terms, annotate: Callable[[Expr], str] | None = None) -> None:
        self.terms, self.annotate = terms, annotate
        self.labels: dict[Expr, str] = {}
        self.taken: set[str] = set()
        self.numbers: Counter[str] = Counter()

    # What a listing for the library does otherwise.

    def may_inline(self, node: Expr) -> bool:
        return self.uses[node] <= 1

    def variable_name(self, name: str) -> str:
        return f"v{name}" if name.isdecimal() or not name else name

    def constant(self, node: Constant) -> str:
        return (literal(np.asarray(node.data)) or self.terms.reference("relay.Constant", node)) + self.remark(node)

    def remark(self, node: Expr) -> str:
        if self.annotate:
            return self.annotate(node)
        known = node._checked_type_ if self.shows_types and not isinstance(node, Function) else None
        words = ([f"ty={known}"] if known else []) + ([f"span={node.span.source_name.name}"] if node.span else [])
        return comment_text(" ".join(words)) if words else ""

    # Names.

    def label(self, node: Expr, stem: str) -> str:
        name = stem
        while not name or name in self.taken:
            name = f"{stem}{self.numbers[stem] + bool(stem)}"
            self.numbers[stem] += 1
        self.taken.add(name)
        self.labels[node] = name
        return name

    def declare(self, variable: Var) -> str:
        if variable not in self.labels:
            self.label(variable, self.variable_name(variable.name_hint))
        self.texts[variable] = f"%{name_text(self.labels[variable])}"
        annotation = variable.type_annotation
        return self.texts[variable] + (f": {self.terms.type(annotation)}" if annotation else "")

    # Scopes.

    def start(self, root: Expr) -> _Scope:
        order, outermost = post_order(root), _Scope()
        self.uses = Counter(part for node in order for part in node._parts())
        self.shows_types = root._checked_type_ is not None and bool(root._parts())
        self.texts: dict[Expr, str] = {}
        self.scopes = {root: outermost}
        self.inner: dict[Expr, list[_Scope]] = {}
        tails = {root}
        for node in reversed(order):
            scope, parts = self.scopes[node], node._parts()
            places = [scope] * len(parts)
            if isinstance(node, If):
                places[1:] = self.inner[node] = [scope.nested(), scope.nested()]
                tails.update(parts[1:])
            elif isinstance(node, Let | Function):
                continues = isinstance(node, Let) and node in tails and self.uses[node] <= 1
                self.inner[node] = [scope if continues else scope.nested()]
                places = self.inner[node] * len(parts)
                tails.add(node.body)
            for part, place in zip(parts, places, strict=True):
                self.scopes[part] = self.scopes.get(part, place).around(place)
        return outermost

    def block(self, node: Expr, scope: _Scope) -> str:
        while isinstance(node, Let) and self.inner[node][0] is scope:
            declaration = self.declare(node.var)
            scope.lines.append(f"let {declaration} = {self.text(node.value, True)};")
            node = node.body
        result = self.text(node, True)
        return "\n".join([*scope.lines, result])

    def nested_block(self, node: Expr, scope: _Scope, brackets: str = "{}") -> str:
        return f"{brackets[0]}\n  " + self.block(node, scope).replace("\n", "\n  ") + f"\n{brackets[1]}"

    # Expressions.

    def text(self, root: Expr, inlines: bool = False) -> str:
        """Writes what it needs, and gives the text that stands for it."""
        stack = [(root, iter(_operands(root)))]
        while root not in self.texts:
            if (part := next((each for each in stack[-1][1] if each not in self.texts), None)) is not None:
                stack.append((part, iter(_operands(part))))
                continue
            node = stack.pop()[0]
            text = self.definition(node)
            is_atom = isinstance(node, Constant | GlobalVar | Op)
            if not is_atom and not (node is root and inlines and self.may_inline(node)):
                name = self.labels.get(node) or self.label(node, "")
                self.scopes[node].lines.append(f"%{name} = {text};")
                text = f"%{name}"
            self.texts[node] = text
        return self.texts[root]

    def attributes(self, attrs: Mapping[str, Any] | None, defaults: Mapping[str, Any]) -> Iterator[str]:
        for name, value in (attrs or {}).items():
            if isinstance(value, scalar.PrimExpr) or value is None or defaults.get(name, REQUIRED) != value:
                is_unset = value is None and name in defaults and name not in ("units", "axes")
                yield from () if is_unset else [f"{word_text(name)}={self.terms.setting(value)}"]

    def signature(self, node: Function, params: Sequence[str]) -> str:
        result = f" -> {self.terms.type(node.ret_type)}" if node.ret_type else ""
        entries = ", ".join([*params, *self.attributes(node.attrs, {})])
        return f"{self.terms.type_variables(node.type_params)}({entries}){result}"

    def function(self, node: Function) -> str:
        signature = self.signature(node, [self.declare(param) for param in node.params])
        return f"{signature} {self.nested_block(node.body, self.inner[node][0])}"

    def definition(self, node: Expr) -> str:
        operands = [self.texts[part] for part in _operands(node)]
        if isinstance(node, Call):
            attributes = self.attributes(node.attrs, node.op.defaults if isinstance(node.op, Op) else {})
            return f"{operands[-1]}({', '.join([*operands[:-1], *attributes])}){self.remark(node)}"
        if isinstance(node, Tuple):
            return f"({', '.join(operands)}{',' * (len(operands) == 1)}){self.remark(node)}"
        if isinstance(node, TupleGetItem):
            is_a_name = f"{self.labels.get(node.tuple_value)}.{node.index}" in self.taken
            return f"{operands[0]}{' ' * is_a_name}.{node.index}{self.remark(node)}"
        if isinstance(node, If):
            then, otherwise = map(self.nested_block, node._parts()[1:], self.inner[node])
            return f"if ({operands[0]}) {then} else {otherwise}"
        if isinstance(node, Let):
            return self.nested_block(node, self.inner[node][0], "()")
        if isinstance(node, Function):
            return f"fn {self.function(node)}"
        if isinstance(node, Constant):
            return self.constant(node)
        if isinstance(node, Var):
            raise TenonError(
                "invalid-relay",
                f"%{node.name_hint} is used outside the function or the let that binds it",
                "list it among the function's parameters",
            )
        return word_text(node.name) if isinstance(node, Op) else f"@{name_text(vars(node)['name_hint'])}"

    def expression(self, root: Expr) -> str:
        scope = self.start(root)
        scope.lines += [f"free_var {self.declare(each)};" for each in free_vars(root)]
        return self.block(root, scope)

    def global_function(self, name: str, function: Function) -> str:
        self.start(function)
        return f"def @{name_text(name)}{self.function(function)}\n"

    def module(self, mod: Definitions) -> str:
        entries = sorted(mod.functions_items(), key=lambda entry: entry[0].name_hint != "main")  # for its names' sake
        return "\n".join(self.global_function(name.name_hint, function) for name, function in entries)


def astext(node: Expr | Definitions, show_meta_data: bool = True, annotate: Callable[[Expr], str] | None = None) -> str:
    main = node["main"] if isinstance(node, Definitions) and len(node.functions) == 1 and "main" in node else node
    if isinstance(main, Function) and (own := main.own_text(show_meta_data)):
        return own
    printer = _Printer(Terms(), annotate)
    text = printer.module(node) if isinstance(node, Definitions) else printer.expression(node)
    return VERSION + text + (printer.terms.metadata() if show_meta_data else "")


Expr.printer = astext


def numbered_values(mod: Definitions) -> dict[str, Expr]:
    """By the labels that they are printed with."""
    printer = _Printer(Terms())
    printer.module(mod)
    return {label: node for node, label in printer.labels.items()}


class _Symbols(Terms):
    """Each symbol gets a word of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.words: dict[scalar.Var, str] = {}

    def symbol(self, symbol: scalar.Var) -> str:
        stem = "".join(filter(str.isalnum, symbol.name.encode("ascii", "ignore").decode().lower()))
        return self.words.setdefault(symbol, f"{stem if stem[:1].isalpha() else 'size'}_{len(self.words)}")


class Listing(_Printer):
    """A module as the library takes it. Every value has a label, and the constants of "main" are parameters of it.

    Attributes:
        program: The text.
        labels: The name of each variable and value in it.
        constants: The arrays for those parameters.
        symbols: The symbolic sizes, by their names in it.
    """

    def __init__(self, mod: Definitions, lifts_constants: bool = True) -> None:
        terms = _Symbols()
        super().__init__(terms)
        self.constants: dict[str, Array] = {}
        self.lifts_constants = lifts_constants
        self.lifted: list[str] | None = None
        self.program = VERSION + self.module(mod) + terms.metadata()
        self.symbols = {word: symbol for symbol, word in terms.words.items()}

    def may_inline(self, node: Expr) -> bool:
        return isinstance(node, Function) and self.uses[node] <= 1  # which lets it call itself

    def variable_name(self, name: str) -> str:
        return name or "v"

    def remark(self, node: Expr) -> str:
        return comment_text(node.span.source_name.name) if node.span else ""

    def constant(self, node: Constant) -> str:
        array = np.asarray(node.data)
        if self.lifted is None or literal(array):
            return super().constant(node)
        self.constants[name := self.label(node, f"constant{len(self.constants)}")] = array
        self.lifted.append(f"%{name}: {self.terms.type(node.checked_type)}")
        return f"%{name}"

    def global_function(self, name: str, function: Function) -> str:
        self.start(function)
        params = [self.declare(param) for param in function.params]
        self.lifted = [] if name == "main" and self.lifts_constants else None
        body = self.nested_block(function.body, self.inner[function][0])
        return f"def @{name_text(name)}{self.signature(function, params + (self.lifted or []))} {body}\n"
