"""The host program on a GPU: control flow, routines, failures, and what it asks of CUDA's driver."""

import gc
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import tenon
from gpu.devices import HERE
from gpu.suites import GpuSuite
from schedule.harness import read_steps
from support import assert_close, build_c_program, parse_model, random, reference, refusal
from tenon._binding.dlpack import Device
from tenon._binding.library import c
from tenon._runtime.device import run_on_device

pytestmark = pytest.mark.gpu

CONTROL = """g (float[n, 4] x, int64[k] places) => (picked, found, last, stacked, same, joined) {
    picked = Gather(x, places)
    zero = Constant <value_float = 0.0> ()
    positive = Greater(x, zero)
    where = NonZero(positive)
    found = Add(where, where)
    limit = Constant <value_float = 100.0> ()
    go = Constant <value = bool {1}> ()
    start = Abs(x)
    last, stacked = Loop("", go, start) <body = b (int64 i, bool c, float[n, 4] v) => (more, next, part) {
        next = Add(v, v)
        total = ReduceSum <keepdims = 0> (next)
        more = Less(total, limit)
        part = If(more) <then_branch = t () => (a) { a = Neg(next) }, else_branch = e () => (d) { d = Sqrt(next) }>
    }>
    same = Identity(x)
    parts = SequenceConstruct(start, picked)
    first = Constant <value_int = 0> ()
    taken = SequenceAt(parts, first)
    grown = Exp(taken)
    all = SequenceInsert(parts, grown)
    joined = ConcatFromSequence <axis = 0> (all)
}"""


def two_layers():
    suite = GpuSuite()
    hidden = suite.step("Relu", suite.step("MatMul", suite.random((4, 4, 9), 8), random(8, 8)))
    suite.add("MatMul", hidden, random(8, 8, seed=1))
    return suite


def expected(suite, x):
    return next(iter(reference(suite.model(), {"x0": x}).values()))


def test_control_flow_routines_and_failures(gpu):
    source = parse_model(CONTROL)
    model = gpu.compile(source)
    for rows, places in ((3, [2, -3]), (1, [0]), (40, [39, 0, 7])):
        feed = {"x": random(rows, 4), "places": np.array(places)}
        for (name, actual), wanted in zip(model.run(feed).items(), reference(source, feed).values(), strict=True):
            assert_close(actual, wanted, label=name)
        error = refusal(model, feed["x"], np.array([rows]))
        assert (error.code, error.op) == ("index-out-of-range", "Gather")
    algorithms = [algorithm for _, algorithm in read_steps(gpu.path)]
    routine = algorithms.index("nonzero")
    assert algorithms[routine - 1 : routine + 2] == ["transfer to the host", "nonzero", "transfer to the device"]


def on_device(model, x):
    """The model's output for `x`, left on the device. No other library that could put a tensor there is at hand."""
    return model._code.run([x], run_on_device)[0]


def test_tensors_stay_on_the_device(gpu):
    suite = two_layers()
    model, x = gpu.compile(suite.model()), random(5, 8)
    once = on_device(model, x)
    twice = model(once)
    assert isinstance(twice, tenon.DeviceTensor) and twice.__dlpack_device__() == once.device
    # Part of it, which is not aligned for wide accesses.
    shifted = model(replace(once, shape=(4, 8), offset=4))
    assert refusal(model, replace(once, strides=(1, 5))).code == "bad-array"
    assert refusal(model, replace(once, dtype="int32")).code == "type-mismatch"
    assert "runs on" in refusal(model, replace(once, device=Device(once.device.type, 7))).message
    assert_close(model(x), expected(suite, x))
    del model
    gc.collect()
    assert_close(twice.numpy(), expected(suite, expected(suite, x)))
    assert_close(shifted.numpy(), expected(suite, expected(suite, x).reshape(-1)[1:33].reshape(4, 8)))


def test_another_stream_waits_for_an_output(cuda):
    legacy_stream, suite, x = 1, two_layers(), random(5, 8)
    output = on_device(cuda.compile(suite.model()).on_device(0, legacy_stream), x)
    with mock.patch.object(c, "buffer_wait", wraps=c.buffer_wait) as wait:
        for stream, waits in (legacy_stream, 0), (-1, 0), (None, 0), (2, 1):
            output.__dlpack__(stream=stream)
            assert wait.call_count == waits
    assert_close(output.numpy(), expected(suite, x))


def test_a_programs_own_queue_and_buffers(opencl):
    opencl.build(parse_model("g (float[8] x) => (y) { y = Neg(x) }"))
    program = build_c_program(HERE / "own_queue.c", opencl.folder, "-lOpenCL")
    assert subprocess.run([program, opencl.path], capture_output=True, text=True, check=True).stdout.splitlines() == [
        "-5 to -12, 0 bytes of its own",
        "output-too-small, for 8 elements",
        "-2 to -9, 64 bytes of its own",
        "-2 on the host",
    ]


def test_threads_share_a_model(opencl):
    suite = two_layers()
    model = pickle.loads(pickle.dumps(opencl.compile(suite.model())))
    inputs = [random(rows, 8) for rows in range(1, 25)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            assert_close(y, expected(suite, x))


def test_tuning_on_a_device(opencl, tmp_path):
    suite, records = GpuSuite(), tmp_path / "model.tuning"
    suite.add("MatMul", suite.random(64, 64), random(64, 64))
    result = tenon.tune(suite.model(), records, budget=0, target="opencl")
    assert result.kernels == 1 and result.untuned_seconds > 0 and "target opencl float32 -O3" in records.read_text()
    assert_close(opencl.compile(suite.model(), "--tuning", records)(random(64, 64)), expected(suite, random(64, 64)))


def test_the_profile_names_the_device(opencl, tenon_command):
    name = opencl.compile(two_layers().model()).device_name
    command = [tenon_command, "bench", opencl.path, "--shape", "x0=3x8", "--runs", "2", "--profile", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (report["target"], report["device"], report["limits"]) == ("opencl", name, None)
    assert [step["calls"] for step in report["steps"] if step["calls"]] == [1, 1, 1, 1]


def test_a_relay_script(gpu):
    from tenon import tvm
    from tenon.tvm import relay
    from tenon.tvm.contrib import graph_executor

    suite, x = two_layers(), random(4, 8)
    gpu.build(suite.model(), "--shape", "x0=4x8")  # the double needs the kernels' source
    mod, params = relay.frontend.from_onnx(suite.model(), {"x0": x.shape})
    module = graph_executor.GraphModule(
        relay.build(mod, target=gpu.target, params=params)["default"](tvm.device(gpu.target))
    )
    module.run(x0=x)
    assert_close(module.get_output(0).numpy(), expected(suite, x))
    assert not tvm.device(gpu.target, 99).exist


def test_runs_replay_as_a_graph(double):
    suite = two_layers()
    model, x = double.compile(suite.model()), random(4, 8)

    def run(x):
        counts = double.changes(lambda: assert_close(model(x), expected(suite, x)))
        return [counts.get(name, 0) for name in ("launches", "graphs", "replays", "uploaded", "downloaded", "held")]

    weights, flag, workspace = 2 * 8 * 8 * 4, 4, x.nbytes
    assert run(x) == [2, 0, 0, weights + flag + x.nbytes, x.nbytes, weights + flag + workspace + 2 * x.nbytes]
    assert run(x + 1) == [0, 1, 1, x.nbytes, x.nbytes, 0]
    assert run(x + 2) == [0, 0, 1, x.nbytes, x.nbytes, 0]
    assert run(x[:3])[:3] == run(x)[:3] == [0, 0, 1]


def test_a_warm_run_on_the_device_allocates_nothing_and_replays_one_graph(double):
    suite, x = two_layers(), random(4, 8)
    model = double.compile(suite.model())
    held = [on_device(model, x)]

    def run():
        held[0] = model(held[0])

    for _ in range(2):
        run()
    for _ in range(3):
        counts = double.changes(run)
        assert counts.keys() - {"stream", "device"} == {"replays", "updates", "waits"} and counts["replays"] == 1
    for _ in range(6):
        x = expected(suite, x)
    assert_close(held[0].numpy(), x)


@pytest.mark.parametrize(("stream", "is_reused"), [(None, True), (1, True), (2, False), (-1, False)])
def test_an_output_that_another_stream_may_read_is_not_reused(double, stream, is_reused):
    model = double.compile(two_layers().model())
    held = [on_device(model, random(4, 8))]
    held[0].__dlpack__(stream=stream)
    assert ("device_waits" not in double.changes(held.clear)) == is_reused


def test_outputs_of_many_sizes_do_not_pile_up(double):
    model, before = double.compile(parse_model("g (float[n] x) => (y) { y = Neg(x) }")), double.counts.held
    for count in range(100, 1000, 30):
        assert_close(on_device(model, random(count)).numpy(), -random(count))
    assert double.counts.held - before < 4 * 4 * 1000


def test_transfers_larger_than_the_pinned_memory(double):
    model = double.compile(parse_model("g (float[n] x) => (y) { y = Identity(x) }"))
    for count in 5, 9000, 5_500_001:
        x = random(count)
        assert np.array_equal(model(x), x)


def test_a_pytorch_tensor_on_another_device_than_the_current_one(cuda, monkeypatch):
    """The stand-in refuses as PyTorch does."""
    suite, current = two_layers(), [1]
    model = cuda.compile(suite.model())
    once = on_device(model, random(4, 8))

    class Tensor:
        is_cuda, device, __dlpack_device__ = True, 0, once.__dlpack_device__

        def __dlpack__(self, **options):
            if current[-1] != self.device:
                raise BufferError("Can't export tensors on a different CUDA device index")
            return once.__dlpack__(**options)

    @contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, cuda=SimpleNamespace(device=device)))
    assert_close(model(Tensor()).numpy(), expected(suite, once.numpy()))
    assert current == [1]


def test_weights_go_once_to_each_device_and_memory_comes_back(double):
    gc.collect()
    held, graphs = double.counts.held, double.counts.graphs
    model = double.compile(two_layers().model())
    assert double.counts.held == held
    first = model.on_device(0)
    assert double.changes(lambda: model.on_device(0)).get("uploaded", 0) == 0
    assert double.changes(lambda: model.on_device(1))["uploaded"] == 2 * 8 * 8 * 4
    assert model.on_device(1).device_name == "Double 1"
    for _ in range(3):
        first(random(4, 8))
    assert double.counts.device == 0
    model = first = None
    gc.collect()
    assert (double.counts.held, double.counts.graphs) == (held, graphs)


def test_a_callers_stream_is_not_waited_for(double):
    suite, x = two_layers(), random(4, 8)
    model = double.compile(suite.model()).on_device(0, stream=0)
    once, results = on_device(model, x), []
    counts = double.changes(lambda: results.append(model(once)))
    assert not {"waits", "uploaded", "downloaded"} & set(counts) and double.counts.stream == 1
    assert_close(results[0].numpy(), expected(suite, expected(suite, x)))


def test_a_newer_gpu_loads_the_ptx(double):
    double.settings.architecture = 120
    source, feed = parse_model(CONTROL), {"x": random(3, 4), "places": np.array([1])}
    model = double.compile(source)
    assert double.changes(lambda: assert_close(model.run(feed)["last"], reference(source, feed)["last"]))["ptx_loads"]
