/* Attention, as a matmul, a softmax and another matmul. */
#include "layers/sequence/attention.h"

#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

#include <inttypes.h>
#include <math.h>

enum { BATCH, HEADS, LENGTH, SIZE, RANK };

/* No sequence is this long, and a few such numbers can be added in int32. */
enum { BEYOND_ANY_LENGTH = 1 << 29 };

Value *attention_split_heads(Builder *builder, Value *x, int64_t heads, const char *what) {
    if (!ensure_rank(builder, x, 3, what))
        return NULL;
    Sym width = x->shape.dims[2], size = sym_over(width, heads);
    if (!ENSURE(builder, sym_eq(sym_times(size, heads), width), "shape-mismatch",
                "%s is %s, whose last axis does not split into %" PRId64 " heads", what, describe_type(builder, x),
                heads))
        return NULL;
    Shape shape = {RANK, {x->shape.dims[0], x->shape.dims[1], sym_const(builder->pool, heads), size}};
    return rearrange_move_axis(builder, build_reshape(builder, x, &shape), 2, HEADS);
}

Value *attention_merge_heads(Builder *builder, Value *x) {
    if (builder->failed)
        return NULL;
    const Sym *dims = x->shape.dims;
    Shape shape = {3, {dims[BATCH], dims[LENGTH], sym_mul(dims[HEADS], dims[SIZE])}};
    return build_reshape(builder, rearrange_move_axis(builder, x, HEADS, 2), &shape);
}

Value *attention_append(Builder *builder, Value *past, Value *x) {
    if (!past)
        return x;
    return ensure_rank(builder, past, RANK, "the past") ? build_concat(builder, (Value *[]){past, x}, 2, LENGTH) : NULL;
}

Shape attention_score_shape(const Attention *attention) {
    Shape shape = attention->query->shape;
    shape.dims[SIZE] = attention->key->shape.dims[LENGTH];
    return shape;
}

void attention_add_bias(Builder *builder, Attention *attention, Value *bias, const char *what) {
    if (builder->failed)
        return;
    Shape shape = attention_score_shape(attention);
    bias = broadcast_fit(builder, build_cast(builder, bias, dtype_compute(attention->query->dtype)), &shape, what);
    attention->bias = attention->bias ? build_binary(builder, &op_add, attention->bias, bias) : bias;
}

void attention_add_mask(Builder *builder, Attention *attention, Value *allowed, double fill) {
    if (builder->failed)
        return;
    Value *zero = build_scalar(builder, dtype_compute(attention->query->dtype), 0, (Scalar){.f = 0});
    attention_add_bias(builder, attention, broadcast_where(builder, allowed, zero, build_number(builder, zero, fill)),
                       "the mask");
}

Value *attention_positions(Builder *builder, Sym count, int axis) {
    return build_cast(builder, make_arange(builder, count, axis, RANK), DTYPE_I32);
}

Value *attention_per_sequence(Builder *builder, Value *lengths, Sym batch, const char *what) {
    if (!ensure_integer(builder, lengths, what) ||
        !ENSURE(builder, sym_eq(shape_count(builder->pool, &lengths->shape), batch), "shape-mismatch",
                "%s must have an entry for each of %s sequences, but is %s", what, sym_text(batch),
                describe_type(builder, lengths)))
        return NULL;
    Shape shape = make_ones_shape(builder->pool, RANK);
    shape.dims[BATCH] = batch;
    lengths = broadcast_clip(builder, build_cast(builder, lengths, DTYPE_I64), -BEYOND_ANY_LENGTH, BEYOND_ANY_LENGTH);
    return build_reshape(builder, build_cast(builder, lengths, DTYPE_I32), &shape);
}

void attention_add_band(Builder *builder, Attention *attention, Value *first, int64_t left, int64_t right) {
    if (builder->failed)
        return;
    Shape shape = attention_score_shape(attention);
    Value *keys = attention_positions(builder, shape.dims[SIZE], SIZE);
    Value *queries = broadcast_add(builder, attention_positions(builder, shape.dims[LENGTH], LENGTH),
                                   build_cast(builder, first, DTYPE_I32));
    if (left >= 0 && left < BEYOND_ANY_LENGTH) {
        Value *earliest = broadcast_with_number(builder, &op_sub, queries, (double)left);
        attention_add_mask(builder, attention, broadcast_binary(builder, &op_le, earliest, keys), -INFINITY);
    }
    if (right >= 0 && right < BEYOND_ANY_LENGTH) {
        Value *latest = right ? broadcast_with_number(builder, &op_add, queries, (double)right) : queries;
        attention_add_mask(builder, attention, broadcast_binary(builder, &op_le, keys, latest), -INFINITY);
    }
}

bool attention_check_operands(Builder *builder, const Attention *attention) {
    if (!ensure_rank(builder, attention->query, RANK, "the query") ||
        !ensure_rank(builder, attention->key, RANK, "the key") ||
        !ensure_rank(builder, attention->value, RANK, "the value"))
        return false;
    const Shape *query = &attention->query->shape, *key = &attention->key->shape, *value = &attention->value->shape;
    Sym heads = query->dims[HEADS], shared = key->dims[HEADS];
    Sym agree = sym_and(sym_eq(query->dims[BATCH], key->dims[BATCH]), sym_eq(query->dims[SIZE], key->dims[SIZE]));
    for (int axis = 0; axis < SIZE; axis++)
        agree = sym_and(agree, sym_eq(key->dims[axis], value->dims[axis]));
    return ENSURE(builder, agree, "shape-mismatch",
                  "as [batch, heads, length, size], the query %s, the key %s and the value %s do not agree",
                  describe_shape(builder, query), describe_shape(builder, key), describe_shape(builder, value)) &&
           (heads == shared ||
            ENSURE(builder, sym_eq(sym_mul(sym_div(heads, shared), shared), heads), "shape-mismatch",
                   "the query's %s heads are not a multiple of the key's %s", sym_text(heads), sym_text(shared)));
}

/* For grouped-query attention, the head axis is split in two: the key's head, and the member of its group. Keys and
 * values then broadcast along the second, and are not copied. */
typedef struct Grouping {
    Builder *builder;
    Sym heads, groups;
} Grouping;

static Value *grouped(const Grouping *grouping, Value *x) {
    if (grouping->builder->failed || grouping->heads == grouping->groups)
        return x;
    const Sym *dims = x->shape.dims;
    Sym groups = sym_is(dims[HEADS], 1) ? dims[HEADS] : grouping->groups;
    Sym members = dims[HEADS] == groups ? sym_const(groups->pool, 1) : sym_div(dims[HEADS], groups);
    return build_reshape(grouping->builder, x, &(Shape){RANK + 1, {dims[BATCH], groups, members, dims[2], dims[3]}});
}

static Value *ungrouped(const Grouping *grouping, Value *x) {
    if (grouping->builder->failed || grouping->heads == grouping->groups)
        return x;
    const Sym *dims = x->shape.dims;
    return build_reshape(grouping->builder, x, &(Shape){RANK, {dims[BATCH], grouping->heads, dims[3], dims[4]}});
}

Value *attention_scale(Builder *builder, Value *x, double scale, Sym size) {
    if (builder->failed || scale != 0)
        return broadcast_with_number(builder, &op_mul, x, scale);
    return broadcast_mul(
        builder, x, broadcast_reciprocal(builder, build_unary(builder, &op_sqrt, make_size(builder, size, x->dtype))));
}

static Value *scaled_scores(const Grouping *grouping, const Attention *attention) {
    Builder *builder = grouping->builder;
    Value *query = grouped(grouping, low_precision_widen(builder, attention->query));
    Value *key =
        grouped(grouping, rearrange_move_axis(builder, low_precision_widen(builder, attention->key), SIZE, LENGTH));
    return attention_scale(builder, broadcast_matmul(builder, query, key), attention->scale,
                           attention->query->shape.dims[SIZE]);
}

static Value *softmax_with_sink(Builder *builder, Value *scores, Value *sink, const Ints *keys) {
    Value *peak = broadcast_binary(builder, &op_max, build_reduce(builder, scores, REDUCE_MAX, keys), sink);
    Value *powers = build_unary(builder, &op_exp, broadcast_sub(builder, scores, peak));
    Value *sunk = build_unary(builder, &op_exp, broadcast_sub(builder, sink, peak));
    Value *total = broadcast_add(builder, build_reduce(builder, powers, REDUCE_SUM, keys), sunk);
    return broadcast_mul(builder, powers, broadcast_reciprocal(builder, total));
}

static Value *edited(const Grouping *grouping, const Attention *attention, Value *x, bool is_weights) {
    if (!attention->edit || grouping->builder->failed)
        return x;
    return grouped(grouping, attention->edit(attention->user, ungrouped(grouping, x), is_weights));
}

static void score(const Grouping *grouping, const Attention *attention, Value **stages) {
    Builder *builder = grouping->builder;
    Value *x = stages[STAGE_SCALED] = scaled_scores(grouping, attention);
    if (attention->softcap != 0) {
        x = build_unary(builder, &op_tanh, broadcast_with_number(builder, &op_div, x, attention->softcap));
        x = broadcast_with_number(builder, &op_mul, x, attention->softcap);
    }
    stages[STAGE_CAPPED] = x;
    if (attention->bias)
        x = broadcast_add(builder, x, grouped(grouping, attention->bias));
    stages[STAGE_BIASED] = x = edited(grouping, attention, x, false);
    if (builder->failed)
        return;
    int keys = x->shape.rank - 1;
    x = attention->sink ? softmax_with_sink(builder, x, grouped(grouping, attention->sink), &(Ints){1, {keys}})
                        : statistics_softmax(builder, x, keys);
    stages[STAGE_WEIGHTS] = edited(grouping, attention, x, true);
}

static Value *without_blind_queries(Builder *builder, const Attention *attention, Value *x) {
    if (!attention->zeroes_blind_queries || !attention->bias)
        return x;
    Value *best = build_reduce(builder, attention->bias, REDUCE_MAX, &(Ints){1, {SIZE}});
    Value *blind = broadcast_with_number(builder, &op_eq, best, -INFINITY);
    return broadcast_where(builder, blind, build_number(builder, x, 0), x);
}

/* Models write grouped queries by repeating each head of the keys and values. Returns `x` from before that. */
static Value *without_repeats(Builder *builder, Value *x) {
    const Node *merge = value_producer(x, &op_reshape);
    const Node *repeat = merge ? value_producer(merge->operands[0], &op_broadcast) : NULL;
    if (!repeat || repeat->operands[0]->shape.rank != RANK + 1)
        return x;
    const Sym *dims = x->shape.dims, *from = repeat->operands[0]->shape.dims;
    Shape single = {RANK + 1, {dims[BATCH], from[HEADS], sym_const(builder->pool, 1), dims[LENGTH], dims[SIZE]}};
    Shape repeated = single;
    repeated.dims[HEADS + 1] = merge->operands[0]->shape.dims[HEADS + 1];
    if (!shape_equal(&repeat->operands[0]->shape, &single) || !shape_equal(&merge->operands[0]->shape, &repeated) ||
        from[HEADS]->low < 1 || sym_mul(from[HEADS], repeated.dims[HEADS + 1]) != dims[HEADS])
        return x;
    return build_reshape(builder, repeat->operands[0],
                         &(Shape){RANK, {dims[BATCH], from[HEADS], dims[LENGTH], dims[SIZE]}});
}

Value *attention_apply(Builder *builder, const Attention *given, Value **stages) {
    if (!attention_check_operands(builder, given))
        return NULL;
    Attention shared = *given;
    shared.key = without_repeats(builder, given->key);
    shared.value = without_repeats(builder, given->value);
    const Attention *attention =
        !builder->failed && shared.key->shape.dims[HEADS] == shared.value->shape.dims[HEADS] ? &shared : given;
    Grouping grouping = {builder, attention->query->shape.dims[HEADS], attention->key->shape.dims[HEADS]};
    DType dtype = attention->query->dtype;
    Value *scores[STAGE_COUNT] = {0};
    score(&grouping, attention, scores);
    Value *values = grouped(&grouping, build_cast(builder, attention->value, dtype_compute(dtype)));
    Value *result = ungrouped(&grouping, broadcast_matmul(builder, scores[STAGE_WEIGHTS], values));
    for (int stage = 0; stages && stage < STAGE_COUNT; stage++) {
        Value *x = ungrouped(&grouping, scores[stage]);
        stages[stage] =
            build_cast(builder, stage == STAGE_WEIGHTS ? without_blind_queries(builder, attention, x) : x, dtype);
    }
    return build_cast(builder, without_blind_queries(builder, attention, result), dtype);
}

/* A table of angles, shaped to broadcast against `pairs`. */
static Value *angles(Builder *builder, Value *table, Value *positions, const Shape *pairs) {
    if (positions && ensure_rank(builder, table, 2, "with positions, each cache") &&
        ensure_rank(builder, positions, 2, "the positions"))
        table = build_gather(builder, &op_gather, table, positions, 0);
    if (!ensure_rank(builder, table, 3, "without positions, each cache"))
        return NULL;
    table = rearrange_unsqueeze(builder, low_precision_widen(builder, table), &(Ints){1, {HEADS}});
    return broadcast_fit(builder, table, pairs, "the cache");
}

Value *attention_rotate(Builder *builder, Value *x, const Rotation *rotation) {
    if (!ensure_rank(builder, x, RANK, "the input") ||
        !ensure_rank_at_least(builder, rotation->cosines, 2, "the cache"))
        return NULL;
    Sym zero = sym_const(builder->pool, 0), one = sym_const(builder->pool, 1), size = x->shape.dims[SIZE];
    Sym count = rotation->cosines->shape.dims[rotation->cosines->shape.rank - 1], turned = sym_times(count, 2);
    if (!ENSURE(builder, sym_le(turned, size), "shape-mismatch", "the cache turns %s elements, but a head has %s",
                sym_text(turned), sym_text(size)))
        return NULL;
    SliceAttributes half = rearrange_whole(builder->pool, &x->shape);
    half.sizes.dims[SIZE] = count;
    half.steps.at[SIZE] = rotation->interleaved ? 2 : 1;
    Value *real = low_precision_widen(builder, build_slice(builder, x, &half));
    half.starts.dims[SIZE] = rotation->interleaved ? one : count;
    Value *imaginary = low_precision_widen(builder, build_slice(builder, x, &half));
    Value *cosines = angles(builder, rotation->cosines, rotation->positions, &half.sizes);
    Value *sines = angles(builder, rotation->sines, rotation->positions, &half.sizes);
    Value *parts[] = {
        broadcast_sub(builder, broadcast_mul(builder, real, cosines), broadcast_mul(builder, imaginary, sines)),
        broadcast_add(builder, broadcast_mul(builder, real, sines), broadcast_mul(builder, imaginary, cosines))};
    int pair_axis = rotation->interleaved ? SIZE + 1 : SIZE;
    for (int i = 0; i < 2; i++)
        parts[i] = rearrange_unsqueeze(builder, build_cast(builder, parts[i], x->dtype), &(Ints){1, {pair_axis}});
    half.sizes.dims[SIZE] = turned;
    Value *front = build_reshape(builder, build_concat(builder, parts, 2, pair_axis), &half.sizes);
    Sym rest = sym_sub(size, turned);
    return rest == zero
               ? front
               : build_concat(builder, (Value *[]){front, build_slice_axis(builder, x, SIZE, turned, rest)}, 2, SIZE);
}
