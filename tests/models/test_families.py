"""Every model of torchvision's families, and one of each of 40 timm families, from the live module.

The weights are random. Each batch norm has seen a real scale, or else the features would fade to nothing.
"""

import numpy as np
import pytest

import tenon

torch = pytest.importorskip("torch")
models = pytest.importorskip("torchvision.models")
timm = pytest.importorskip("timm")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]

pytree = torch.utils._pytree

TOLERANCE = 1e-4  # of the largest magnitude in a result
TIMM = [
    "beit_base_patch16_224",
    "cait_xxs24_224",
    "coat_lite_tiny",
    "coatnet_nano_rw_224",
    "convit_tiny",
    "convmixer_768_32",
    "convnextv2_atto",
    "crossvit_tiny_240",
    "cspresnet50",
    "davit_tiny",
    "deit3_small_patch16_224",
    "dla34",
    "dm_nfnet_f0",
    "dpn68",
    "edgenext_xx_small",
    "efficientformerv2_s0",
    "efficientvit_b0",
    "eva02_tiny_patch14_224",
    "fastvit_t8",
    "focalnet_tiny_srf",
    "gcvit_xxtiny",
    "ghostnetv2_100",
    "hgnetv2_b0",
    "hiera_tiny_224",
    "hrnet_w18_small",
    "inception_next_atto",
    "levit_128s",
    "mambaout_femto",
    "mixer_s32_224",
    "mobilenetv4_conv_small",
    "mobilevit_xxs",
    "pit_ti_224",
    "poolformer_s12",
    "pvt_v2_b0",
    "repvit_m0_9",
    "resnest14d",
    "rexnet_100",
    "swinv2_tiny_window8_256",
    "twins_pcpvt_small",
    "xcit_nano_12_p16_224",
]


def settled(module, run):
    """Also fills the layers that start as zeros, which would hide all that comes before them."""
    for parameter in module.parameters():
        if not parameter.any():
            parameter.data.normal_(0, 0.02)
    norms = [layer for layer in module.eval().modules() if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train().momentum = None
    with torch.no_grad():
        run()
    return module.eval()


def evaluate(module, x):
    with torch.no_grad():
        return [y.numpy() for y in pytree.tree_leaves(module(x))]


def run(module, x):
    model = tenon.compile(module, example_inputs=(x,))
    return list(model.run([leaf.numpy() for leaf in pytree.tree_leaves(x)]).values())


def assert_near(actual, module, x, arrange=lambda results, _like: results):
    """Where the network magnifies rounding, the result may be 4 times as far from float64's as PyTorch's own."""
    expected = evaluate(module, x)
    actual = arrange(actual, expected)
    assert [(y.dtype, y.shape) for y in actual] == [(y.dtype, y.shape) for y in expected]
    assert expected[0].std() > 0
    limits = [TOLERANCE * np.abs(y).max() for y in expected]
    if all(np.abs(a - b).max() <= limit for a, b, limit in zip(actual, expected, limits, strict=True)):
        return
    exact = arrange(evaluate(module.double(), pytree.tree_map(torch.Tensor.double, x)), expected)
    for found, own, wanted, limit in zip(actual, expected, exact, limits, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=max(limit, 4 * np.abs(own - wanted).max()))


def check(module, *sizes):
    x = torch.randn(2, *sizes)
    module = settled(module, lambda: module(x))
    assert_near(run(module, x[:1]), module, x[:1])


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", models.list_models(models))
def test_classification(name):
    module = models.get_model(name, **({"init_weights": False} if name in ("googlenet", "inception_v3") else {}))
    check(module, 3, 224, 224)


@pytest.mark.parametrize("name", models.list_models(models.segmentation))
def test_segmentation(name):
    check(models.get_model(name, weights_backbone=None), 3, 96, 128)


@pytest.mark.parametrize("name", models.list_models(models.video))
def test_video(name):
    module = models.get_model(name)
    check(module, *((3, 16, 224, 224) if name.startswith(("mvit", "s3d")) else (3, 8, 64, 64)))


@pytest.mark.parametrize("name", TIMM)
def test_timm(name):
    module = timm.create_model(name)
    check(module, *module.default_cfg["input_size"])


class Detect(torch.nn.Module):
    def __init__(self, detector):
        super().__init__()
        self.detector = detector

    def forward(self, images):
        return tuple(self.detector(images)[0].values())


def paired(detections, like):
    """By their boxes, since scores that nearly tie may come in either order."""
    assert len(detections[0]) == len(like[0])
    order = np.abs(detections[0] - like[0][:, None]).sum(-1).argmin(1)
    return [each[order] for each in detections]


@pytest.mark.parametrize("is_traced", [False, True], ids=["live", "traced"])
@pytest.mark.parametrize("name", models.list_models(models.detection))
def test_detection(name, is_traced):
    options = {"weights_backbone": None, "num_classes": 2 if "keypoint" in name else 4}
    options |= {} if "ssd" in name else {"min_size": 128}
    options |= {"box_detections_per_img": 10, "rpn_post_nms_top_n_test": 50} if "rcnn" in name else {}
    options |= {} if "rcnn" in name else {"score_thresh": 0.01, "detections_per_img": 10}
    module, images = models.get_model(name, **options), [torch.rand(3, 100, 120) for _ in range(2)]
    module = settled(module, lambda: module(images))
    given = torch.jit.trace(Detect(module), (images[:1],), check_trace=False) if is_traced else module
    assert_near(run(given, images[1:]), module, images[1:], paired)
