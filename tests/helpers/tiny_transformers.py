"""Small seeded models of transformers' families, and comparisons of a compiled one with its original."""

import inspect

import tokenizers
import torch
import transformers

from support import assert_close

VOCABULARY = 320
PAD = 0

# Each family takes those of these that its configuration has.
_SMALL = {
    **dict.fromkeys(["hidden_size", "d_model", "n_embd", "word_embed_proj_dim", "embedding_size"], 64),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "n_inner", "d_ff", "dff", "ffn_hidden_size"], 96),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim", "intermediate_size_mlp"], 96),
    **dict.fromkeys(["moe_intermediate_size", "shared_expert_intermediate_size"], 32),
    **dict.fromkeys(["num_hidden_layers", "n_layer", "n_layers", "num_layers", "num_decoder_layers"], 2),
    **dict.fromkeys(["encoder_layers", "decoder_layers", "num_key_value_heads", "num_experts_per_tok"], 2),
    **dict.fromkeys(["num_attention_heads", "n_head", "n_heads", "num_heads", "attention_heads"], 4),
    **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 4),
    **dict.fromkeys(["num_local_experts", "num_experts", "n_routed_experts"], 4),
    **dict.fromkeys(["head_dim", "d_kv"], 16),
    **dict.fromkeys(["max_position_embeddings", "n_positions", "max_seq_len"], 64),
    **dict.fromkeys(["initializer_range", "init_std"], 0.2),
    **dict.fromkeys(["sliding_window", "window_size"], 5),
    "rotary_dim": 8,
    "vocab_size": VOCABULARY,
    "pad_token_id": PAD,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def tiny(family, auto="AutoModelForCausalLM", **settings):
    kind = transformers.CONFIG_MAPPING[family]
    known = inspect.signature(kind).parameters
    torch.manual_seed(0)
    config = kind(**{key: value for key, value in _SMALL.items() if key in known} | settings)
    return getattr(transformers, auto).from_config(config, dtype=torch.float32).eval()


def save_tokenizer(folder):
    """Its token number 5 is the word "w5"."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, "w3"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = "{% for message in messages %}w4 {{ message.content }} {% endfor %}w4"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="w0", eos_token="w2")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)


def padded_batch(side="left"):
    ids = torch.randint(3, VOCABULARY, (3, 9), generator=torch.Generator().manual_seed(1))
    mask = (torch.arange(9) >= torch.tensor([[0], [4], [7]])).long()
    mask = mask if side == "left" else mask.flip(1)
    return {"input_ids": ids * mask, "attention_mask": mask}


def assert_generates_alike(compiled, original, inputs, tolerance=1e-4, **arguments):
    arguments = {"max_new_tokens": 10, "return_dict_in_generate": True, "output_logits": True} | arguments
    results = []
    for model in (compiled, original):
        torch.manual_seed(2)
        results.append(model.generate(**inputs, **arguments))
    assert results[0].sequences.tolist() == results[1].sequences.tolist()
    assert_close(*(torch.stack(result.logits).numpy() for result in results), tolerance)
