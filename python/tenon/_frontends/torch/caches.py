"""Shows a KV cache that a module of transformers returns as its tensors, which torch.export can describe."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from torch.utils import _pytree as pytree


def tensors_of(cache: Any) -> dict[str, Any]:
    """The keys and the values of each layer, by names such as "0_key"."""
    if hasattr(cache, "cross_attention_cache"):
        return {"self": tensors_of(cache.self_attention_cache), "cross": tensors_of(cache.cross_attention_cache)}
    return {
        f"{index}_{kind}": tensor
        for index, layer in enumerate(cache.layers)
        for kind in ("key", "value")
        if (tensor := getattr(layer, f"{kind}s", None)) is not None
    }


@contextlib.contextmanager
def flattening_caches(module: Any) -> Iterator[None]:
    kind = getattr(sys.modules.get("transformers.cache_utils"), "Cache", ())

    def flatten(_module: Any, _inputs: Any, result: Any) -> Any:
        if any(isinstance(leaf, kind) for leaf in pytree.tree_leaves(result)):
            return pytree.tree_map_only(kind, tensors_of, result)
        return None

    with module.register_forward_hook(flatten):
        yield
