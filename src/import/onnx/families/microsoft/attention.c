/* The attention operators that ONNX Runtime's transformer optimiser and model builder write. */
#include "import/onnx/families/nn/attention.h"
#include "import/onnx/families/microsoft/quantized.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"

#include <math.h>

static Sym number(const Layer *layer, int64_t value) {
    return sym_const(layer->builder->pool, value);
}

/* Masks of rank 1 hold where each sequence ends, and perhaps then where each starts. */
static Value *keys_within_bounds(Layer *layer, Value *bounds, const Shape *scores) {
    Builder *builder = layer->builder;
    Sym batch = scores->dims[0], count = bounds->shape.dims[0];
    if (!ENSURE(builder, sym_or(sym_eq(count, batch), sym_eq(count, sym_times(batch, 2))), "shape-mismatch",
                "a mask of rank 1 must have one or two entries for each of %s sequences, but is %s", sym_text(batch),
                describe_type(builder, bounds)))
        return NULL;
    PadAttributes pad = rearrange_no_pads(builder->pool, 1);
    pad.after.dims[0] = batch;
    bounds = rearrange_pad(builder, bounds, NULL, &pad);
    Value *ends = attention_per_sequence(builder, build_slice_axis(builder, bounds, 0, number(layer, 0), batch), batch,
                                         "the mask");
    Value *starts =
        attention_per_sequence(builder, build_slice_axis(builder, bounds, 0, batch, batch), batch, "the mask");
    Value *keys = attention_positions(builder, scores->dims[3], 3);
    Value *started = broadcast_binary(builder, &op_le, starts, keys);
    return broadcast_binary(builder, &op_and, started, broadcast_binary(builder, &op_lt, keys, ends));
}

static Value *allowed_keys(Layer *layer, Value *mask, const Shape *scores) {
    Builder *builder = layer->builder;
    if (!ensure_integer(builder, mask, "the mask") || !ensure_rank_at_least(builder, mask, 1, "the mask"))
        return NULL;
    if (mask->shape.rank == 1)
        return keys_within_bounds(layer, mask, scores);
    if (mask->shape.rank > 3)
        return refuse(builder, "unsupported-input", "a mask of rank %d is not supported", mask->shape.rank);
    mask = rearrange_unsqueeze(builder, mask, mask->shape.rank == 2 ? &(Ints){2, {1, 2}} : &(Ints){1, {1}});
    return build_binary(builder, &op_lt, build_number(builder, mask, 0), mask);
}

/* Query positions start after the KV cache. Even if more keys follow them, ONNX Runtime lets the last query see all
 * keys. */
static Value *causal_offset(Builder *builder, const Shape *scores, Sym past) {
    Sym queries = scores->dims[2], keys = scores->dims[3];
    Value *offset = make_size(builder, past, DTYPE_I32);
    if (sym_add(past, queries) == keys)
        return offset;
    Value *last = make_size(builder, sym_plus(queries, -1), DTYPE_I32);
    Value *is_last = broadcast_binary(builder, &op_eq, attention_positions(builder, queries, 2), last);
    return broadcast_where(builder, is_last, make_size(builder, keys, DTYPE_I32), offset);
}

/* Attends with the attributes that Attention, QAttention and MultiHeadAttention share. The mask and the bias may be
 * NULL. */
static Value *attend(Layer *layer, Attention *attention, Value *mask, Value *bias, Sym past) {
    Builder *builder = layer->builder;
    double fill = attribute_float(&layer->attributes, "mask_filter_value", -10000);
    attention->scale = attribute_float(&layer->attributes, "scale", 0);
    if (builder->failed)
        return NULL;
    Shape scores = attention_score_shape(attention);
    if (mask)
        attention_add_mask(builder, attention, allowed_keys(layer, mask, &scores), fill);
    if (bias)
        attention_add_bias(builder, attention, bias, "the attention bias");
    if (attribute_flag(&layer->attributes, "unidirectional", false))
        attention_add_band(builder, attention, causal_offset(builder, &scores, past), -1, 0);
    return attention_merge_heads(builder, attention_apply(builder, attention, NULL));
}

/* Cuts the last axis of `packed` into a query, a key and a value of these widths. */
static void cut_in_three(Layer *layer, Value *packed, const Sym widths[3], Value *parts[3], const char *what) {
    Builder *builder = layer->builder;
    if (!packed || !ensure_rank_at_least(builder, packed, 1, what))
        return;
    int last = packed->shape.rank - 1;
    if (!ENSURE(builder, sym_eq(sym_add(widths[0], sym_add(widths[1], widths[2])), packed->shape.dims[last]),
                "shape-mismatch", "%s is %s, which does not hold a query of %s, a key of %s and a value of %s", what,
                describe_type(builder, packed), sym_text(widths[0]), sym_text(widths[1]), sym_text(widths[2])))
        return;
    Sym start = number(layer, 0);
    for (int i = 0; i < 3; start = sym_add(start, widths[i++]))
        parts[i] = build_slice_axis(builder, packed, last, start, widths[i]);
}

static Attention with_heads(Builder *builder, Value *const parts[3], int64_t heads, int64_t shared_heads) {
    Attention attention = {.query = attention_split_heads(builder, parts[0], heads, "the query")};
    attention.key = attention_split_heads(builder, parts[1], shared_heads, "the key");
    attention.value = attention_split_heads(builder, parts[2], shared_heads, "the value");
    return attention;
}

/* Handles a KV cache whose keys and values are stacked in one tensor. Returns the length of the past. */
static Sym use_stacked_past(Layer *layer, Attention *attention, Value *past) {
    Builder *builder = layer->builder;
    Value **current[] = {&attention->key, &attention->value}, *stack[2];
    const Ints first = {1, {0}};
    if (past && !(ensure_rank(builder, past, 5, "the past") &&
                  ENSURE(builder, sym_eq(past->shape.dims[0], number(layer, 2)), "shape-mismatch",
                         "the past must stack keys and values, but is %s", describe_type(builder, past))))
        return number(layer, 0);
    for (int i = 0; past && i < 2; i++) {
        Value *half =
            rearrange_squeeze(builder, build_slice_axis(builder, past, 0, number(layer, i), number(layer, 1)), &first);
        *current[i] = attention_append(builder, half, *current[i]);
    }
    if (layer_wants_output(layer, 1)) {
        for (int i = 0; i < 2; i++)
            stack[i] = rearrange_unsqueeze(builder, *current[i], &first);
        layer_set_output(layer, 1, build_concat(builder, stack, 2, 0));
    }
    return past ? past->shape.dims[3] : number(layer, 0);
}

/* The query, key and value are all projections of `x`. */
static Attention project(Layer *layer, Value *x, Value *weights, Value *bias) {
    Builder *builder = layer->builder;
    int64_t heads = attribute_count(&layer->attributes, "num_heads", 0);
    Sizes sizes = layer_list(layer, "qkv_hidden_sizes");
    attribute_refuse_unless(&layer->attributes, "do_rotary", 0);
    attribute_refuse_unless(&layer->attributes, "past_present_share_buffer", 0);
    if (!ensure_rank(builder, x, 3, "the input") || !ensure_rank(builder, weights, 2, "the weights") ||
        (sizes.count && !layer_check_count(layer, sizes, 3)))
        return (Attention){0};
    Value *packed = broadcast_matmul(builder, x, weights), *parts[3] = {0};
    if (packed && bias)
        packed =
            broadcast_add(builder, packed,
                          broadcast_fit(builder, build_cast(builder, bias, packed->dtype), &packed->shape, "the bias"));
    Sym third = sym_over(weights->shape.dims[1], 3);
    cut_in_three(layer, packed, sizes.count ? sizes.at : (Sym[]){third, third, third}, parts, "the projection");
    return with_heads(builder, parts, heads, heads);
}

static Value *self_attention(Layer *layer) {
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS, PAST_LENGTH };
    layer_refuse_input(layer, PAST_LENGTH, "past_sequence_length");
    attribute_int(&layer->attributes, "rotary_embedding_dim", 0); /* it matters only with do_rotary */
    Attention attention = project(layer, layer->inputs[INPUT], layer->inputs[WEIGHTS], layer_input(layer, BIAS));
    Sym past = use_stacked_past(layer, &attention, layer_input(layer, PAST));
    return attend(layer, &attention, layer_input(layer, MASK), layer_input(layer, SCORE_BIAS), past);
}

static Value *quantized_attention(Layer *layer) {
    enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHT_SCALE, MASK, INPUT_ZERO, WEIGHT_ZERO, PAST };
    Value *x = onnx_dequantize_input(layer, (QuantizedInput){INPUT, INPUT_SCALE, INPUT_ZERO, -2});
    Value *weights = onnx_dequantize_input(layer, (QuantizedInput){WEIGHTS, WEIGHT_SCALE, WEIGHT_ZERO, -1});
    Attention attention = project(layer, x, weights, layer->inputs[BIAS]);
    Sym past = use_stacked_past(layer, &attention, layer_input(layer, PAST));
    return build_cast(layer->builder, attend(layer, &attention, layer_input(layer, MASK), NULL, past),
                      layer->inputs[BIAS]->dtype);
}

/* Part `index` of a packed [batch, length, heads, parts, size], as [batch, length, heads * size]. */
static Value *unpacked(Layer *layer, Value *packed, int index) {
    Builder *builder = layer->builder;
    if (!ensure_rank(builder, packed, 5, "a packed operand"))
        return NULL;
    const Sym *dims = packed->shape.dims;
    return build_reshape(builder, build_slice_axis(builder, packed, 3, number(layer, index), number(layer, 1)),
                         &(Shape){3, {dims[0], dims[1], sym_mul(dims[2], dims[4])}});
}

/* Adds its slice of `bias` to the first `count` of the query, key and value, which are already split into heads. */
static void add_projection_bias(Layer *layer, Attention *attention, Value *bias, int count) {
    Builder *builder = layer->builder;
    Value **parts[] = {&attention->query, &attention->key, &attention->value}, *shares[3] = {0};
    Sym widths[3];
    for (int i = 0; i < 3; i++) {
        if (!*parts[i] || !ensure_rank(builder, *parts[i], 4, "like the key, the value"))
            return;
        widths[i] = sym_mul((*parts[i])->shape.dims[1], (*parts[i])->shape.dims[3]);
    }
    cut_in_three(layer, bias, widths, shares, "the bias");
    for (int i = 0; i < count && !builder->failed; i++) {
        const Sym *dims = (*parts[i])->shape.dims;
        *parts[i] = broadcast_add(builder, *parts[i],
                                  build_reshape(builder, shares[i], &(Shape){3, {dims[1], number(layer, 1), dims[3]}}));
    }
}

/* A key and a value of rank 4 come from a KV cache: they are already split into heads, and include their bias. */
static Attention read_projections(Layer *layer) {
    Value *parts[] = {layer->inputs[0], layer_input(layer, 1), layer_input(layer, 2)}, *bias = layer_input(layer, 3);
    int64_t heads = attribute_count(&layer->attributes, "num_heads", 0);
    if (parts[2] && !parts[1])
        refuse(layer->builder, "invalid-model", "it has a value but no key");
    /* If there is no value input, the last operand given is packed: it also holds the operands after it. */
    int first_packed = parts[2] ? 3 : parts[1] ? 1 : 0;
    for (int i = 2; i >= first_packed; i--)
        parts[i] = unpacked(layer, parts[first_packed], i - first_packed);
    bool is_cached = parts[1] && parts[1]->shape.rank == 4;
    Attention attention = {.key = parts[1], .value = parts[2]};
    if (is_cached)
        attention.query = attention_split_heads(layer->builder, parts[0], heads, "the query");
    else
        attention = with_heads(layer->builder, parts, heads, heads);
    if (bias)
        add_projection_bias(layer, &attention, bias, is_cached ? 1 : 3);
    return attention;
}

static Value *multi_head_attention(Layer *layer) {
    enum { MASK = 4, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, INDIRECTION };
    layer_refuse_input(layer, PAST_LENGTH, "past_sequence_length");
    layer_refuse_input(layer, INDIRECTION, "cache_indirection");
    Attention attention = read_projections(layer);
    Sym past = onnx_use_past(layer, &attention, PAST_KEY);
    return attend(layer, &attention, layer_input(layer, MASK), layer_input(layer, SCORE_BIAS), past);
}

/* first + 0, first + 1, ... as [batch, length], where `first` is a column or has one element. */
static Value *counting_from(Builder *builder, Value *first, Sym length) {
    return broadcast_add(builder, build_cast(builder, first, DTYPE_I64), make_arange(builder, length, 1, 2));
}

static Value *rotary_embedding(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Rotation rotation = {layer->inputs[2], layer->inputs[3], layer->inputs[1],
                         attribute_flag(&layer->attributes, "interleaved", false)};
    int64_t heads = attribute_int(&layer->attributes, "num_heads", 0),
            turned = attribute_int(&layer->attributes, "rotary_embedding_dim", 0);
    attribute_float(&layer->attributes, "scale", 1); /* the caches hold it already */
    attribute_refuse_unless(&layer->attributes, "is_packed_batching", 0);
    if (!ensure_rank(builder, rotation.cosines, 2, "the cache") ||
        !ensure_rank(builder, rotation.sines, 2, "the cache") || !ensure_rank_at_least(builder, x, 3, "the input"))
        return NULL;
    if (turned > 0) {
        rotation.cosines = build_slice_axis(builder, rotation.cosines, 1, number(layer, 0), number(layer, turned / 2));
        rotation.sines = build_slice_axis(builder, rotation.sines, 1, number(layer, 0), number(layer, turned / 2));
    }
    bool is_merged = x->shape.rank == 3;
    if (is_merged && heads <= 0 && !builder->failed) {
        Shape count = {
            1, {sym_max(sym_div(x->shape.dims[2], sym_times(rotation.cosines->shape.dims[1], 2)), number(layer, 1))}};
        heads = layer_need_static(layer, &count, "the number of heads") ? count.dims[0]->value : 1;
    }
    x = is_merged && !builder->failed ? attention_split_heads(builder, x, heads, "the input") : x;
    if (!builder->failed && rotation.positions->shape.rank < 2)
        rotation.positions = counting_from(
            builder, broadcast_single(builder, rotation.positions, 2, "the first position"), x->shape.dims[2]);
    x = attention_rotate(builder, x, &rotation);
    return is_merged ? attention_merge_heads(builder, x) : x;
}

/* The inputs of GroupQueryAttention. */
enum {
    QUERY,
    KEY,
    VALUE,
    CACHED_KEY,
    CACHED_VALUE,
    LAST_KEYS,
    TOTAL,
    COSINES,
    SINES,
    POSITIONS,
    KEY_BIAS,
    SINK,
    GROUP_INPUTS
};

/* How much of the KV cache each sequence of the batch has filled. The tensors are int32 [batch, 1, 1, 1]. */
typedef struct CacheUse {
    Value *before, *after; /* how many rows are in use */
    Sym total, capacity;   /* the most rows that any sequence uses after this step, and the cache's size then */
} CacheUse;

static bool ensure_everywhere(Builder *builder, Value *condition, const char *message) {
    const Sym *holds = build_elements(builder, build_reduce(builder, condition, REDUCE_MIN, &(Ints){4, {0, 1, 2, 3}}));
    return ENSURE(builder, holds[0], "invalid-index", "%s", message);
}

static CacheUse read_cache_use(Layer *layer, const Shape *query) {
    Builder *builder = layer->builder;
    Value *past = layer_input(layer, CACHED_KEY), *total = layer->inputs[TOTAL];
    const Sym *totals = ensure_integer(builder, total, "'total_sequence_length'")
                            ? build_elements(builder, broadcast_single(builder, total, 0, "'total_sequence_length'"))
                            : NULL;
    if (!totals || (past && !ensure_rank(builder, past, 4, "the past key")))
        return (CacheUse){0};
    Sym held = past ? past->shape.dims[2] : number(layer, 0);
    CacheUse use = {.total = totals[0], .capacity = sym_max(totals[0], held)};
    use.after = broadcast_with_number(
        builder, &op_add, attention_per_sequence(builder, layer->inputs[LAST_KEYS], query->dims[0], "'seqlens_k'"), 1);
    /* A first prompt starts at row 0, and is padded at its end. */
    Value *is_later = make_size(builder, sym_not(sym_eq(use.total, query->dims[2])), DTYPE_I32);
    use.before = broadcast_mul(
        builder, broadcast_sub(builder, use.after, make_size(builder, query->dims[2], DTYPE_I32)), is_later);
    Value *is_held = broadcast_binary(builder, &op_le, use.before, make_size(builder, held, DTYPE_I32));
    Value *is_natural = build_binary(builder, &op_le, build_number(builder, use.before, 0), use.before);
    Value *fits = broadcast_binary(builder, &op_le, use.after, make_size(builder, use.capacity, DTYPE_I32));
    ensure_everywhere(builder,
                      broadcast_binary(builder, &op_and, broadcast_binary(builder, &op_and, is_held, is_natural), fits),
                      "'seqlens_k' does not agree with the lengths of the query, the past and the whole sequence");
    return use;
}

/* The KV cache's rows that are in use, then those of `x`, then zeros. */
static Value *updated_cache(Builder *builder, Value *past, Value *x, const CacheUse *use) {
    if (builder->failed)
        return NULL;
    const Sym *dims = x->shape.dims;
    Sym lines = sym_mul(dims[0], dims[1]), one = sym_const(builder->pool, 1);
    Value *offset = broadcast_sub(builder, attention_positions(builder, use->capacity, 2), use->before);
    Value *count = make_size(builder, dims[2], DTYPE_I32), *zero = build_number(builder, offset, 0);
    Value *row = broadcast_binary(builder, &op_min, broadcast_binary(builder, &op_max, offset, zero),
                                  broadcast_with_number(builder, &op_sub, count, 1));
    Value *line = build_reshape(builder, make_arange(builder, lines, 0, 1), &(Shape){4, {dims[0], dims[1], one, one}});
    row = broadcast_add(builder, broadcast_mul(builder, line, build_cast(builder, count, DTYPE_I64)),
                        build_cast(builder, row, DTYPE_I64));
    Value *rows = build_reshape(builder, x, &(Shape){2, {sym_mul(lines, dims[2]), dims[3]}});
    Value *fresh = build_gather(builder, &op_gather, rows, rearrange_squeeze(builder, row, &(Ints){1, {3}}), 0);
    fresh =
        broadcast_where(builder, broadcast_binary(builder, &op_lt, offset, count), fresh, build_number(builder, x, 0));
    if (!past || !ensure_rank(builder, past, 4, "the past"))
        return fresh;
    Shape shape = {4, {dims[0], dims[1], past->shape.dims[2], dims[3]}};
    for (int axis = 0; axis < shape.rank; axis++)
        if (!ENSURE(builder, sym_eq(past->shape.dims[axis], shape.dims[axis]), "shape-mismatch",
                    "the past must have shape %s, but has %s", describe_shape(builder, &shape),
                    describe_shape(builder, &past->shape)))
            return NULL;
    past = build_reshape(builder, past, &shape);
    PadAttributes pad = rearrange_no_pads(builder->pool, 4);
    pad.after.dims[2] = sym_sub(use->capacity, past->shape.dims[2]);
    past = build_pad(builder, past, build_number(builder, past, 0), &pad);
    return broadcast_where(builder, broadcast_binary(builder, &op_lt, offset, zero), past, fresh);
}

static Attention read_groups(Layer *layer) {
    Builder *builder = layer->builder;
    int64_t heads = attribute_count(&layer->attributes, "num_heads", 0),
            shared = attribute_count(&layer->attributes, "kv_num_heads", 0);
    Value *parts[] = {layer->inputs[QUERY], layer_input(layer, KEY), layer_input(layer, VALUE)};
    if (!parts[KEY] != !parts[VALUE] || !layer_input(layer, CACHED_KEY) != !layer_input(layer, CACHED_VALUE))
        refuse(builder, "invalid-model", "keys and values must be given together");
    if (!layer_input(layer, LAST_KEYS) || !layer_input(layer, TOTAL))
        refuse(builder, "invalid-model", "'seqlens_k' and 'total_sequence_length' cannot be left out");
    if (!parts[KEY] && ensure_rank(builder, parts[QUERY], 3, "the query")) {
        Sym size = sym_over(parts[QUERY]->shape.dims[2], heads + 2 * shared), width = sym_times(size, shared);
        cut_in_three(layer, parts[QUERY], (Sym[]){sym_times(size, heads), width, width}, parts, "the packed query");
    }
    return with_heads(builder, parts, heads, shared);
}

static void rotate_groups(Layer *layer, Attention *attention, const CacheUse *use) {
    Builder *builder = layer->builder;
    Rotation rotation = {layer_input(layer, COSINES), layer_input(layer, SINES), layer_input(layer, POSITIONS),
                         attribute_flag(&layer->attributes, "rotary_interleaved", false)};
    if (!attribute_flag(&layer->attributes, "do_rotary", false) || builder->failed)
        return;
    if (!rotation.cosines || !rotation.sines) {
        refuse(builder, "invalid-model", "'do_rotary' needs the caches of cosines and sines");
        return;
    }
    if (!rotation.positions)
        rotation.positions =
            counting_from(builder, rearrange_flatten(builder, use->before, 1), attention->query->shape.dims[2]);
    attention->query = attention_rotate(builder, attention->query, &rotation);
    attention->key = attention_rotate(builder, attention->key, &rotation);
}

static void mask_groups(Layer *layer, Attention *attention, const CacheUse *use) {
    Builder *builder = layer->builder;
    int64_t window = attribute_int(&layer->attributes, "local_window_size", -1);
    Value *bias = layer_input(layer, KEY_BIAS), *sink = layer_input(layer, SINK);
    bool is_smooth = attribute_int(&layer->attributes, "smooth_softmax", 0) == 1;
    attention_add_band(builder, attention, use->before, window > 0 ? window - 1 : -1,
                       attribute_flag(&layer->attributes, "causal", true) ? 0 : -1);
    Value *keys = attention_positions(builder, use->capacity, 3);
    attention_add_mask(builder, attention, broadcast_binary(builder, &op_lt, keys, use->after), -INFINITY);
    attention->zeroes_blind_queries = window > 0;
    if (bias && ensure_rank(builder, bias, 4, "the attention bias")) {
        PadAttributes pad = rearrange_no_pads(builder->pool, 4);
        pad.after.dims[3] = sym_sub(use->capacity, bias->shape.dims[3]);
        attention_add_bias(builder, attention, rearrange_pad(builder, bias, NULL, &pad), "the attention bias");
    }
    if (builder->failed || (!sink && !is_smooth))
        return;
    Shape scores = attention_score_shape(attention);
    attention->sink = sink ? broadcast_fit_at(builder, low_precision_widen(builder, sink), &scores, 1, "the head sink")
                           : build_number(builder, attention->bias, 0);
}

static Value *group_query_attention(Layer *layer) {
    Builder *builder = layer->builder;
    for (int i = GROUP_INPUTS; i < layer->input_count; i++)
        layer_refuse_input(layer, i, "for a quantized cache, a norm or padded queries");
    attribute_refuse_unless(&layer->attributes, "qk_output", 0);
    attribute_refuse_unless(&layer->attributes, "sliding_window_cache", 0);
    attribute_choice(&layer->attributes, "k_quant_type", (const char *const[]){"NONE", NULL});
    attribute_choice(&layer->attributes, "v_quant_type", (const char *const[]){"NONE", NULL});
    Attention attention = read_groups(layer);
    CacheUse use = builder->failed ? (CacheUse){0} : read_cache_use(layer, &attention.query->shape);
    rotate_groups(layer, &attention, &use);
    attention.key = updated_cache(builder, layer_input(layer, CACHED_KEY), attention.key, &use);
    attention.value = updated_cache(builder, layer_input(layer, CACHED_VALUE), attention.value, &use);
    if (builder->failed)
        return NULL;
    layer_set_output(layer, 1, attention.key);
    layer_set_output(layer, 2, attention.value);
    attention.scale = attribute_float(&layer->attributes, "scale", 0);
    attention.softcap = fmax(attribute_float(&layer->attributes, "softcap", 0), 0);
    mask_groups(layer, &attention, &use);
    return attention_merge_heads(builder, attention_apply(builder, &attention, NULL));
}

static const Operator rows[] = {
    {"Attention", 1, 2, 7, 2, FLOATS, self_attention, NULL},
    {"GroupQueryAttention", 1, 1, 17, 4, FLOATS, group_query_attention, NULL},
    {"MultiHeadAttention", 1, 1, 10, 4, FLOATS, multi_head_attention, NULL},
    {"QAttention", 1, 5, 9, 2, INTEGERS, quantized_attention, NULL},
    {"RotaryEmbedding", 1, 4, 4, 1, FLOATS, rotary_embedding, NULL},
};

const OperatorFamily onnx_microsoft_attention = {"com.microsoft", rows, COUNT_OF(rows)};
