"""tenon.transformers on a GPU."""

import pytest

from gpu.devices import has_real_cuda

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
from tenon.transformers import AutoModelForCausalLM  # noqa: E402
from tiny_transformers import assert_generates_alike, padded_batch, tiny  # noqa: E402

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.mark.parametrize("target", ["opencl", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_it_generates_as_transformers_does(target):
    if target == "cuda" and not has_real_cuda():
        pytest.skip("there is no GPU")
    original = tiny("llama")
    model = AutoModelForCausalLM.from_model(original, target=target)
    assert_generates_alike(model, original, padded_batch())
    assert_generates_alike(model, original, padded_batch(), num_beams=3)


def test_a_token_is_one_graph_launch(ptx):
    original, prompt = tiny("llama"), {"input_ids": torch.tensor([[5, 6, 7, 8]])}
    model = AutoModelForCausalLM.from_model(original, target="cuda")
    model.artifacts["decoder"].save(ptx.path)
    ptx.build_kernels()
    assert_generates_alike(model, original, prompt, max_new_tokens=4)
    cache = model(**prompt).cache
    counts = [ptx.changes(lambda: model(torch.tensor([[9]]), cache=cache)) for _ in range(8)]
    assert all(each["replays"] == 1 and "launches" not in each and each["uploaded"] < 200 for each in counts[1:])
    assert sum("allocations" in each for each in counts) <= 4
