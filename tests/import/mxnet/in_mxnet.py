"""Runs in MXNet's own environment: `python in_mxnet.py FUNCTION ARGUMENTS...`."""

import sys

import mxnet as mx
import numpy as np
from mxnet.gluon import nn, rnn


def run(prefix):
    """Reads PREFIX-inputs.npz and writes PREFIX-outputs.npz."""
    symbol, arguments, auxiliaries = mx.model.load_checkpoint(prefix, 0)
    given = {
        **arguments,
        **{name: mx.nd.array(x, dtype=x.dtype) for name, x in np.load(f"{prefix}-inputs.npz").items()},
    }
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", **{name: array.shape for name, array in given.items()})
    executor.copy_params_from(given, auxiliaries)
    np.savez(f"{prefix}-outputs.npz", *(output.asnumpy() for output in executor.forward()))


def initialized(block, *inputs, initializer=None):
    """Weights that keep the signal's size, and batch norms that are not the identity."""
    mx.random.seed(0)
    block.initialize(initializer or mx.init.MSRAPrelu("in", 0))
    block.hybridize()
    block(*inputs)
    for name, parameter in block.collect_params().items():
        if len(parameter.shape) == 1:
            middle = name.endswith(("gamma", "var"))
            parameter.set_data(mx.nd.random.uniform(middle - 0.2, middle + 0.2, parameter.shape))
    return block


def export(name, side, prefix):
    x = mx.nd.array(np.random.default_rng(0).standard_normal((1, 3, int(side), int(side))))
    block = initialized(mx.gluon.model_zoo.vision.get_model(name), x)
    np.savez(f"{prefix}-sample.npz", x=x.asnumpy(), y=block(x).asnumpy())
    block.export(prefix)


def export_pyramid(prefix):
    """The neck and a head of a face detector in the manner of RetinaFace."""
    layers = mx.sym

    def halved(x, name):
        x = layers.Convolution(x, name=name, kernel=(3, 3), stride=(2, 2), pad=(1, 1), num_filter=10, no_bias=True)
        return layers.LeakyReLU(layers.BatchNorm(x, fix_gamma=False, eps=2e-5), act_type="prelu")

    fine = halved((layers.var("data") - 127.5) * 0.0078125, "fine")
    coarse = layers.UpSampling(halved(fine, "coarse"), scale=2, sample_type="nearest", workspace=512)
    scores = layers.Convolution(fine + layers.Crop(coarse, fine), kernel=(1, 1), num_filter=4)
    odds = layers.SoftmaxActivation(scores.reshape((0, 2, -1, 0)), mode="channel").reshape((0, 4, -1, 0))
    images = [mx.nd.random.uniform(0, 255, shape) for shape in [(1, 3, 33, 46), (2, 3, 20, 13)]]
    block = initialized(nn.SymbolBlock(odds, layers.var("data")), images[0], initializer=mx.init.Normal(0.2))
    np.savez(f"{prefix}-sample.npz", *(array.asnumpy() for x in images for array in (x, block(x))))
    block.export(prefix)


class Tagger(nn.HybridBlock):
    """Reads its second argument first, and has a fused recurrent layer and an unrolled one."""

    def __init__(self):
        super().__init__()
        self.words, self.mix = nn.Embedding(9, 4), nn.Dense(4, flatten=False)
        self.memory, self.cell = rnn.LSTM(3, 2, layout="NTC", bidirectional=True, input_size=4), rnn.GRUCell(5)

    def hybrid_forward(self, F, ids, extra):
        memories = self.memory(self.mix(extra) + self.words(ids))
        begin = {"batch_size": ids.shape[0]} if F is mx.nd else {}
        first = self.cell.begin_state(func=F.zeros, **begin)
        return memories, self.cell.unroll(3, memories, first, merge_outputs=True)[0]


def live(prefix):
    import tenon
    from tenon.tvm import relay

    def agree(actual, expected):
        np.testing.assert_allclose(actual, expected.asnumpy(), rtol=1e-4, atol=1e-5)

    net, x = nn.HybridSequential(), mx.nd.random.normal(shape=(2, 3, 13, 13))
    net.add(nn.Conv2D(10, 3), nn.PReLU(), nn.MaxPool2D(ceil_mode=True), nn.BatchNorm(), nn.Swish(), nn.Dense(4))
    try:
        tenon.compile(net)
        raise AssertionError("a block without weights was compiled")
    except tenon.TenonError as error:
        assert error.code == "missing-params", error
    y = initialized(net, x)(x)
    agree(tenon.compile(net)(x.asnumpy()), y)
    agree(tenon.compile(net, shapes={"image": ("batch", 3, 13, 13)})(image=x.asnumpy()), y)
    net.export(prefix)
    checkpoint = mx.model.load_checkpoint(prefix, 0)
    module = mx.mod.Module(checkpoint[0], label_names=None)
    module.bind([("data", x.shape)], for_training=False)
    module.set_params(*checkpoint[1:])
    imported = nn.SymbolBlock.imports(f"{prefix}-symbol.json", ["data"], f"{prefix}-0000.params")
    for model in (checkpoint, module, imported):
        agree(tenon.compile(model, example_inputs=x)(x), y)

    for arguments in [(net,), (checkpoint[0], "float32", *checkpoint[1:])]:
        program, params = relay.frontend.from_mxnet(arguments[0], {"data": x.shape}, *arguments[1:])
        agree(relay.create_executor("graph", program, params=params).evaluate()(x.asnumpy()).numpy(), y)

    net.save_parameters(f"{prefix}.structural")
    try:
        tenon.compile(f"{prefix}-symbol.json", params=f"{prefix}.structural")
        raise AssertionError("weights with other names were taken")
    except tenon.TenonError as error:
        assert "save_parameters" in error.help, error

    inputs = mx.nd.array([[1, 8, 0], [3, 3, 2]]), mx.nd.random.normal(shape=(2, 3, 6))
    tagger = initialized(Tagger(), *inputs)
    tagger.export(prefix)
    names = {"ids": (2, 3), "extra": (2, 3, 6)}
    for model, options in [(tagger, {"shapes": names}), (f"{prefix}-symbol.json", {})]:
        outputs = tenon.compile(model, **options)(*(array.asnumpy() for array in inputs))
        for actual, expected in zip(outputs, tagger(*inputs), strict=True):
            agree(actual, expected)


def save_every_kind(path):
    """Beside the one weight that a graph will need."""
    dense = mx.nd.array([[0, 2], [0, 0], [3, 0]])
    arrays = {kind: dense.tostype(kind) for kind in ("csr", "row_sparse")}
    arrays |= {dtype: dense.astype(dtype) for dtype in ("float16", "float64", "uint8", "int8", "int32", "int64")}
    mx.nd.waitall()  # or a sparse array's header is written before it has its elements
    mx.nd.save(path, {**arrays, "arg:w": dense})


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
