/* ONNX's operators for LLMs: attention, rotary embedding and causal convolution. */
#include "import/onnx/families/nn/attention.h"

#include "layers/activation.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/sequence/linear_attention.h"
#include "layers/spatial/sliding.h"

#include <inttypes.h>
#include <math.h>

Sym onnx_use_past(Layer *layer, Attention *attention, int index) {
    Builder *builder = layer->builder;
    Value *past_key = layer_input(layer, index), *past_value = layer_input(layer, index + 1);
    if (!past_key != !past_value)
        refuse(builder, "invalid-model", "the past key and the past value must be given together");
    attention->key = attention_append(builder, past_key, attention->key);
    attention->value = attention_append(builder, past_value, attention->value);
    layer_set_output(layer, 1, attention->key);
    layer_set_output(layer, 2, attention->value);
    return past_key && !builder->failed ? past_key->shape.dims[2] : sym_const(builder->pool, 0);
}

/* Input `index` with an axis of heads. The attribute `count` says how many an input of rank 3 holds. */
static Value *with_heads(Layer *layer, int index, const char *count, const char *what) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[index];
    if (layer->inputs[0]->shape.rank == 3)
        return attention_split_heads(builder, x, attribute_count(&layer->attributes, count, 0), what);
    int64_t stated = attribute_int(&layer->attributes, count, 0);
    if (!ensure_rank(builder, x, 4, what))
        return NULL;
    return !stated || ENSURE(builder, sym_eq(x->shape.dims[1], sym_const(builder->pool, stated)), "shape-mismatch",
                             "'%s' is %" PRId64 ", but %s is %s", count, stated, what, describe_type(builder, x))
               ? x
               : NULL;
}

/* Keys beyond the end of a mask are masked out. */
static void add_given_mask(Builder *builder, Attention *attention, Value *mask) {
    if (!ensure_rank_at_least(builder, mask, 1, "the mask"))
        return;
    if (mask->dtype != DTYPE_BOOL)
        mask = build_cast(builder, mask, dtype_compute(attention->query->dtype));
    if (!mask)
        return;
    int last = mask->shape.rank - 1;
    Sym keys = attention->key->shape.dims[2], missing = sym_sub(keys, mask->shape.dims[last]);
    if (!ENSURE(builder, sym_le(mask->shape.dims[last], keys), "shape-mismatch",
                "the mask is %s, but there are %s keys", describe_type(builder, mask), sym_text(keys)))
        return;
    PadAttributes pad = rearrange_no_pads(builder->pool, mask->shape.rank);
    pad.after.dims[last] = missing;
    if (!sym_is(missing, 0))
        mask = build_pad(builder, mask, build_number(builder, mask, mask->dtype == DTYPE_BOOL ? 0 : -INFINITY), &pad);
    if (mask && mask->dtype == DTYPE_BOOL)
        attention_add_mask(builder, attention, mask, -INFINITY);
    else
        attention_add_bias(builder, attention, mask, "the mask");
}

static int64_t read_window(Layer *layer, const char *name) {
    int64_t size = layer->opset >= 25 ? attribute_int(&layer->attributes, name, -1) : -1;
    if (size < -1)
        refuse(layer->builder, "invalid-attribute", "the attribute '%s' cannot be %" PRId64, name, size);
    return size;
}

static void add_masks(Layer *layer, Attention *attention, Sym past) {
    Builder *builder = layer->builder;
    Value *mask = layer_input(layer, 3), *lengths = layer_input(layer, 6);
    int64_t left = read_window(layer, "left_window_size"), right = read_window(layer, "right_window_size");
    bool causal = attribute_flag(&layer->attributes, "is_causal", false);
    if (lengths && layer_input(layer, 4))
        refuse(builder, "invalid-model", "'nonpad_kv_seqlen' cannot be combined with a past");
    if (builder->failed)
        return;
    Shape scores = attention_score_shape(attention);
    Value *first = make_size(builder, past, DTYPE_I32);
    if (mask)
        add_given_mask(builder, attention, mask);
    if (lengths) {
        lengths = attention_per_sequence(builder, lengths, scores.dims[0], "'nonpad_kv_seqlen'");
        first = broadcast_sub(builder, lengths, make_size(builder, scores.dims[2], DTYPE_I32));
        Value *keys = attention_positions(builder, scores.dims[3], 3);
        attention_add_mask(builder, attention, broadcast_binary(builder, &op_lt, keys, lengths), -INFINITY);
    }
    attention_add_band(builder, attention, first, left, causal ? 0 : right);
    attention->zeroes_blind_queries = mask || lengths || left >= 0;
}

static Value *translate_attention(Layer *layer) {
    Builder *builder = layer->builder;
    Attention attention = {.scale = attribute_float(&layer->attributes, "scale", 0),
                           .softcap = fmax(attribute_float(&layer->attributes, "softcap", 0), 0)};
    attention.query = with_heads(layer, 0, "q_num_heads", "the query");
    attention.key = with_heads(layer, 1, "kv_num_heads", "the key");
    attention.value = with_heads(layer, 2, "kv_num_heads", "the value");
    Sym past = onnx_use_past(layer, &attention, 4);
    /* Low-precision floats are computed in float32 anyway, so only float64 asks for more. */
    if (layer_dtype(layer, "softmax_precision", DTYPE_F32) == DTYPE_F64) {
        attention.query = build_cast(builder, attention.query, DTYPE_F64);
        attention.key = build_cast(builder, attention.key, DTYPE_F64);
    }
    if (layer_has(layer, "scale") && attention.scale == 0)
        attention.query = broadcast_with_number(builder, &op_mul, attention.query, 0);
    int64_t stage = attribute_int(&layer->attributes, "qk_matmul_output_mode", STAGE_SCALED);
    if (stage < 0 || stage >= STAGE_COUNT)
        return refuse(builder, "invalid-attribute", "'qk_matmul_output_mode' cannot be %" PRId64, stage);
    add_masks(layer, &attention, past);
    Value *stages[STAGE_COUNT] = {0};
    Value *result = attention_apply(builder, &attention, layer_wants_output(layer, 3) ? stages : NULL);
    DType dtype = layer->inputs[0]->dtype;
    if (stages[stage])
        layer_set_output(layer, 3, build_cast(builder, stages[stage], dtype));
    result = build_cast(builder, result, dtype);
    return layer->inputs[0]->shape.rank == 3 ? attention_merge_heads(builder, result) : result;
}

static Value *rotary_embedding(Layer *layer) {
    Builder *builder = layer->builder;
    Rotation rotation = {layer->inputs[1], layer->inputs[2], layer_input(layer, 3),
                         attribute_flag(&layer->attributes, "interleaved", false)};
    Value *x = with_heads(layer, 0, "num_heads", "the input");
    int64_t stated = attribute_int(&layer->attributes, "rotary_embedding_dim", 0);
    if (!ensure_rank_at_least(builder, rotation.cosines, 2, "the cache"))
        return NULL;
    const Shape *cache = &rotation.cosines->shape;
    Sym turned = stated ? sym_const(builder->pool, stated) : x->shape.dims[3];
    if (!ENSURE(builder, sym_eq(sym_times(cache->dims[cache->rank - 1], 2), turned), "shape-mismatch",
                "the cache is %s, but its last axis must be half of the %s elements that are turned",
                describe_shape(builder, cache), sym_text(turned)))
        return NULL;
    x = attention_rotate(builder, x, &rotation);
    return layer->inputs[0]->shape.rank == 3 ? attention_merge_heads(builder, x) : x;
}

/* An input of linear attention, split into heads unless it has one number for all of them. */
static Value *per_head(Layer *layer, int index, bool is_needed, int64_t heads, const char *what) {
    Value *x = layer_input(layer, index);
    if (!x == is_needed)
        return refuse(layer->builder, "invalid-model", "its update rule %s %s", is_needed ? "needs" : "does not take",
                      what);
    bool is_shared = x && x->shape.rank == 3 && sym_is(x->shape.dims[2], 1);
    return x ? attention_split_heads(layer->builder, low_precision_widen(layer->builder, x), is_shared ? 1 : heads,
                                     what)
             : NULL;
}

static Value *translate_linear_attention(Layer *layer) {
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    Builder *builder = layer->builder;
    int rule = attribute_choice(&layer->attributes, "update_rule",
                                (const char *const[]){"gated_delta", "gated", "delta", "linear", NULL});
    int64_t heads = attribute_count(&layer->attributes, "q_num_heads", 0),
            shared = attribute_count(&layer->attributes, "kv_num_heads", 0);
    attribute_int(&layer->attributes, "chunk_size", 0); /* a hint, with no effect on the result */
    if (layer->opset >= 29)
        attribute_refuse_unless(&layer->attributes, "v_num_heads", 0);
    Value *past = layer_input(layer, 3);
    LinearAttention linear = {.state = past ? low_precision_widen(builder, past) : NULL,
                              .scale = attribute_float(&layer->attributes, "scale", 0)};
    linear.query = per_head(layer, 0, true, heads, "the query");
    linear.key = per_head(layer, 1, true, shared, "the key");
    linear.value = per_head(layer, 2, true, shared, "the value");
    linear.decay = per_head(layer, 4, rule == GATED_DELTA || rule == GATED, shared, "a decay");
    linear.rate = per_head(layer, 5, rule == GATED_DELTA || rule == DELTA, shared, "a beta");
    Value *result = attention_merge_heads(builder, linear_attention_apply(builder, &linear));
    layer_set_output(layer, 1, build_cast(builder, linear.state, (past ? past : layer->inputs[0])->dtype));
    return build_cast(builder, result, layer->inputs[0]->dtype);
}

/* The input of a causal convolution, after the `kept` positions that precede it. */
static Value *with_history(Layer *layer, Sym kept) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *past = layer_input(layer, 3);
    PadAttributes pad = rearrange_no_pads(builder->pool, 3);
    pad.before.dims[2] = kept;
    if (!past)
        return rearrange_pad(builder, x, NULL, &pad);
    if (!ensure_rank(builder, past, 3, "the past state") ||
        !ENSURE(builder, sym_eq(past->shape.dims[2], kept), "shape-mismatch",
                "the past state is %s, but must hold %s positions", describe_type(builder, past), sym_text(kept)))
        return NULL;
    return build_concat(builder, (Value *[]){past, x}, 2, 2);
}

static Value *causal_conv(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *weights = layer->inputs[1], *bias = layer_input(layer, 2);
    bool activates =
        attribute_choice(&layer->attributes, "activation", (const char *const[]){"none", "silu", "swish", NULL});
    int64_t dilation =
        layer->opset >= 29 && layer_has(layer, "dilation") ? attribute_count(&layer->attributes, "dilation", 0) : 1;
    if (!ensure_rank(builder, x, 3, "the input") || !ensure_rank(builder, weights, 3, "the weights") ||
        !layer_need_static(layer, &weights->shape, "the shape of the weights"))
        return NULL;
    int64_t channels = weights->shape.dims[0]->value, taps = weights->shape.dims[2]->value;
    if (!channels || !taps || taps > SYM_MAX_SIZE)
        return refuse(builder, "shape-mismatch", "the weights cannot be %s", describe_type(builder, weights));
    Sym kept = sym_const(builder->pool, (taps - 1) * dilation);
    Value *padded = with_history(layer, kept);
    layer_set_output(layer, 1, build_slice_axis(builder, padded, 2, x->shape.dims[2], kept));
    Convolution conv = {low_precision_widen(builder, weights), bias ? low_precision_widen(builder, bias) : NULL,
                        channels,
                        .sliding = {.kernel = {1, {taps}},
                                    .strides = {1, {1}},
                                    .dilations = {1, {dilation}},
                                    .before = {1, {0}},
                                    .after = {1, {0}}}};
    Value *y = sliding_conv(builder, low_precision_widen(builder, padded), &conv);
    return build_cast(builder, activates ? activation_swish(builder, y, 1) : y, x->dtype);
}

static const Operator rows[] = {
    {"Attention", 23, 3, 6, 4, FLOATS, translate_attention, NULL},
    {"Attention", 24, 3, 7, 4, FLOATS, translate_attention, NULL},
    {"CausalConvWithState", 27, 2, 4, 2, FLOATS, causal_conv, NULL},
    {"LinearAttention", 27, 3, 6, 2, FLOATS, translate_linear_attention, NULL},
    {"RotaryEmbedding", 23, 3, 4, 1, FLOATS, rotary_embedding, NULL},
};

const OperatorFamily onnx_attention = {"", rows, COUNT_OF(rows)};
