/* Linear attention, as a loop over positions. */
#include "layers/sequence/linear_attention.h"

#include "layers/rearrange.h"
#include "layers/repeat.h"

enum { BATCH, HEADS, LENGTH, SIZE };

/* What one position holds for each head, as a row. */
static Value *row_at(Builder *builder, Value *x, Sym position) {
    return build_slice_axis(builder, x, LENGTH, position, sym_const(builder->pool, 1));
}

static Value *column_at(Builder *builder, Value *x, Sym position) {
    return rearrange_move_axis(builder, row_at(builder, x, position), SIZE, LENGTH);
}

static void step(Builder *builder, void *user, Iteration *iteration) {
    const LinearAttention *linear = user;
    Sym position = iteration->counter;
    Value *state = iteration->carried[0], *written = row_at(builder, linear->value, position);
    if (linear->decay)
        state =
            broadcast_mul(builder, state, build_unary(builder, &op_exp, column_at(builder, linear->decay, position)));
    if (linear->rate) {
        Value *surprise =
            broadcast_sub(builder, written, broadcast_matmul(builder, row_at(builder, linear->key, position), state));
        written = broadcast_mul(builder, surprise, row_at(builder, linear->rate, position));
    }
    state = broadcast_add(builder, state, broadcast_mul(builder, column_at(builder, linear->key, position), written));
    /* The query's heads that share a state are the rows of one matrix. */
    const Sym *query = linear->query->shape.dims;
    Sym groups = linear->key->shape.dims[HEADS];
    Shape rows = {4, {query[BATCH], groups, sym_div(query[HEADS], groups), query[SIZE]}};
    Value *read =
        broadcast_matmul(builder, build_reshape(builder, row_at(builder, linear->query, position), &rows), state);
    read = build_reshape(builder, read, &(Shape){3, {query[BATCH], query[HEADS], linear->value->shape.dims[SIZE]}});
    LIST_PUSH(builder->context->arena, iteration->results, state);
    LIST_PUSH(builder->context->arena, iteration->results, read);
}

/* `x` as an operand beside `shape`, with a row for every position. */
static Value *for_each_position(Builder *builder, Value *x, const Shape *shape, const char *what) {
    x = x ? broadcast_fit(builder, x, shape, what) : NULL;
    return x ? broadcast_expand(builder, x, &(Shape){2, {shape->dims[LENGTH], sym_const(builder->pool, 1)}}) : NULL;
}

Value *linear_attention_apply(Builder *builder, LinearAttention *linear) {
    if (!attention_check_operands(builder,
                                  &(Attention){.query = linear->query, .key = linear->key, .value = linear->value}))
        return NULL;
    const Shape *key = &linear->key->shape;
    Sym length = linear->query->shape.dims[LENGTH];
    if (!ENSURE(builder, sym_eq(length, key->dims[LENGTH]), "shape-mismatch",
                "the query has %s positions, but the key has %s", sym_text(length), sym_text(key->dims[LENGTH])))
        return NULL;
    Shape heads = *key,
          matrix = {4, {key->dims[BATCH], key->dims[HEADS], key->dims[SIZE], linear->value->shape.dims[SIZE]}};
    heads.dims[SIZE] = sym_const(builder->pool, 1);
    linear->decay = for_each_position(builder, linear->decay, key, "the decay");
    linear->rate = for_each_position(builder, linear->rate, &heads, "the rate");
    Value *state = linear->state ? linear->state : build_number(builder, linear->key, 0);
    state = build_broadcast(builder, broadcast_fit(builder, state, &matrix, "the state"), &matrix);
    Value *const *last =
        builder->failed ? NULL : repeat_build(builder, &(Repeat){length, NULL, {&state, .count = 1}, step, linear});
    if (!last)
        return NULL;
    linear->state = last[0];
    Value *result = rearrange_move_axis(builder, last[1], 0, LENGTH);
    return attention_scale(builder, result, linear->scale, key->dims[SIZE]);
}
