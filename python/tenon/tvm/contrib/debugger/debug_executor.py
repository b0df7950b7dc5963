"""`tvm.contrib.debugger.debug_executor`: the graph executor, with each kernel's time and any layer's value."""

import csv
import io
import json
import os
from collections.abc import Sequence
from typing import Any

from tenon._binding.files import write_file
from tenon._tools.profile import Step, profile
from tenon.tvm import nd
from tenon.tvm._absent import absent_members, not_offered
from tenon.tvm._running.executor import GraphModule
from tenon.tvm._running.timing import BenchmarkResult
from tenon.tvm.contrib import graph_executor

__getattr__ = absent_members(__name__)

_COLUMNS = "Name", "Algorithm", "Duration (us)", "Percent", "Count"


class Report:
    def __init__(self, steps: Sequence[Step]) -> None:
        total = sum(step.seconds for step in steps) or 1
        rows = [
            (
                step.layers,
                step.algorithm,
                round(step.seconds * 1e6, 2),
                round(100 * step.seconds / total, 2),
                step.calls,
            )
            for step in steps
        ]
        self.calls: list[dict[str, Any]] = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]

    def table(self, sort: bool = True, aggregate: bool = True, col_sums: bool = True) -> str:
        calls = sorted(self.calls, key=lambda call: -call["Percent"]) if sort else self.calls
        total = ["Total", "", round(sum(call["Duration (us)"] for call in calls), 2), "", ""]
        rows = [[*map(str, row)] for row in (_COLUMNS, *(call.values() for call in calls), *[total] * col_sums)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    __str__ = table

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows([_COLUMNS, *(call.values() for call in self.calls)])
        return text.getvalue()

    def json(self) -> str:
        return json.dumps({"calls": self.calls})


class GraphModuleDebug(GraphModule):
    def __init__(
        self,
        module: GraphModule,
        device: Any = None,
        graph_json_str: str = "",
        dump_root: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(module)
        self._dump_root = dump_root

    def _steps(self, runs: int) -> list[Step]:
        self._state.fresh = set()
        return profile(*self._state.prepare(), runs)

    def run(
        self, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0, sort_by_time: bool = True, **input_dict: Any
    ) -> None:
        """Prints the table, and with a `dump_root` writes it there too."""
        super().run(**input_dict)
        report = Report(self._steps(number * repeat))
        print(report.table(sort_by_time))
        if self._dump_root:
            os.makedirs(self._dump_root, exist_ok=True)
            write_file(os.path.join(self._dump_root, "profile.json"), report.json().encode())

    def profile(self, collectors: Any = None, **input_dict: Any) -> Report:
        if collectors:
            raise not_offered("collectors of other measures than time", "leave them out")
        self.set_input(**input_dict)
        return Report(self._steps(1))

    def run_individual(self, number: int, repeat: int = 1, min_repeat_ms: float = 0) -> list[list[float]]:
        """For each kernel, its seconds in each repeat."""
        return [
            [step.seconds for step in same] for same in zip(*(self._steps(number) for _ in range(repeat)), strict=True)
        ]

    def run_individual_node(
        self, index: int, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> BenchmarkResult:
        return BenchmarkResult(self.run_individual(number, repeat)[index])

    def debug_get_output(self, node: str, out: nd.NDArray | None = None) -> nd.NDArray:
        """The value of a layer that the table names, for the inputs that have been set. It compiles the model again."""
        model = self._state.parameters.exposing(node)
        results = model.run(self._state.arguments())
        value = results[node] if node in results else list(results.values())[-1]
        return nd.NDArray(value) if out is None else out.copyfrom(value)

    def exit(self) -> None:
        """It holds nothing to release."""


def create(
    graph_json_str: str, libmod: Any, device: Any = None, dump_root: Any = None, *, ctx: Any = None
) -> GraphModuleDebug:
    return GraphModuleDebug(graph_executor.create(graph_json_str, libmod, device, ctx=ctx), dump_root=dump_root)
