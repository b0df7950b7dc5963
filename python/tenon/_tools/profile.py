"""Times each step of a compiled model."""

from collections.abc import Sequence
from ctypes import c_void_p
from typing import Any, NamedTuple

from tenon._binding.container import convert_value
from tenon._binding.library import c, decode
from tenon._model import Model
from tenon._runtime.program import Program


class Step(NamedTuple):
    layers: str
    algorithm: str
    seconds: float  # in one run
    calls: int
    tasks: int


def profile(model: Model, inputs: Sequence[Any], runs: int = 1) -> list[Step]:
    def measure(program: Program, context: c_void_p, values: Sequence[Any]) -> list[Step]:
        program._run_in(context, values)
        c.context_set_profiling(context, True)
        try:
            for _ in range(runs):
                program._run_in(context, values)
        finally:
            c.context_set_profiling(context, False)
        steps = [c.model_step(program.model, index) for index in range(c.model_step_count(program.model))]
        return [
            Step(
                decode(c.step_layers(step)),
                decode(c.step_algorithm(step)),
                c.context_step_seconds(context, index) / runs,
                c.context_step_calls(context, index) // runs,
                c.context_step_tasks(context, index) // runs,
            )
            for index, step in enumerate(steps)
        ]

    return model._only_program().run(list(map(convert_value, inputs, model.inputs)), measure)
