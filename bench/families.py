"""Writes one member of each further torchvision family as an ONNX file, seeded as the zoo is.

usage: families.py OUTDIR [NAME...]
"""

import torchvision.models as tv
from torchvision.models import segmentation

from zoo import First, Maker, image, main

MODELS: dict[str, Maker] = {
    "alexnet": lambda: (tv.alexnet(), image()),
    "convnext_tiny": lambda: (tv.convnext_tiny(), image()),
    "densenet121": lambda: (tv.densenet121(), image()),
    "efficientnet_v2_s": lambda: (tv.efficientnet_v2_s(), image()),
    "googlenet": lambda: (tv.googlenet(aux_logits=False, transform_input=True, init_weights=False), image()),
    "inception_v3": lambda: (tv.inception_v3(aux_logits=False, transform_input=True, init_weights=False), image(299)),
    "maxvit_t": lambda: (tv.maxvit_t(), image()),
    "mnasnet1_0": lambda: (tv.mnasnet1_0(), image()),
    "mobilenet_v3_large": lambda: (tv.mobilenet_v3_large(), image()),
    "regnet_y_400mf": lambda: (tv.regnet_y_400mf(), image()),
    "resnext50_32x4d": lambda: (tv.resnext50_32x4d(), image()),
    "shufflenet_v2_x1_0": lambda: (tv.shufflenet_v2_x1_0(), image()),
    "squeezenet1_1": lambda: (tv.squeezenet1_1(), image()),
    "swin_t": lambda: (tv.swin_t(), image()),
    "vgg11_bn": lambda: (tv.vgg11_bn(), image()),
    "deeplabv3": lambda: (First(segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)), image()),
    "fcn": lambda: (First(segmentation.fcn_resnet50(weights_backbone=None)), image()),
    "lraspp": lambda: (First(segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)), image()),
}

if __name__ == "__main__":
    main(MODELS)
