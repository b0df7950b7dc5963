"""Full-size architectures with seeded weights agree with ONNX Runtime."""

import pytest

from common import FAMILIES, ZOO, exported
from support import check_model
from workload import example_feeds

pytestmark = pytest.mark.slow


def check_seeded(name):
    path = exported(name)
    check_model(path, example_feeds(path), opt_levels=(3,))


def test_every_exportable_model_is_listed():
    import families
    import zoo

    assert (tuple(zoo.MODELS), tuple(families.MODELS)) == (ZOO, FAMILIES)


@pytest.mark.parametrize("name", ZOO)
def test_zoo(name):
    check_seeded(name)


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name):
    check_seeded(name)
