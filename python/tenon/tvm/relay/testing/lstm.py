"""An LSTM, unrolled, in which each step has weights of its own."""

from tenon.tvm._ir.expr import Expr, Function, TupleGetItem, var
from tenon.tvm._ir.operators import call
from tenon.tvm.relay.testing.layers import as_function, dense_add_bias, workload_of


def get_net(iterations: int, num_hidden: int, batch_size: int = 1, dtype: str = "float32") -> Function:
    shape = batch_size, num_hidden
    hidden: Expr = call("zeros", shape=shape, dtype=dtype)
    cell = hidden
    for step in range(iterations):
        x = var("data" if step == 0 else f"data{step}", shape=shape, dtype=dtype)
        gates = dense_add_bias(x, units=4 * num_hidden, name=f"i2h_{step}") + dense_add_bias(
            hidden, units=4 * num_hidden, name=f"h2h_{step}"
        )
        parts = call("split", gates, indices_or_sections=4, axis=1)
        enter, keep, candidate, show = (
            call("tanh" if index == 2 else "sigmoid", TupleGetItem(parts, index)) for index in range(4)
        )
        cell = keep * cell + enter * candidate
        hidden = show * call("tanh", cell)
    return as_function(hidden)


get_workload = workload_of(get_net)
