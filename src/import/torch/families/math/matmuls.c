/* ATen's matmuls, and attention. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/einsum.h"
#include "layers/rearrange.h"
#include "layers/sequence/attention.h"

#include <math.h>

/* The matmul operators use different names for their operands, so they are read by position. */
static Value *operand_at(Call *call, int index) {
    return call_operand(call, index < call->argument_count ? call->arguments[index].name : "other");
}

static Value *matmul(Call *call) {
    return broadcast_matmul(call->builder, call->self, operand_at(call, 1));
}

static Value *plus_bias(Call *call, Value *product) {
    Builder *builder = call->builder;
    Value *bias = call_optional(call, "bias");
    if (!product || !bias)
        return product;
    return broadcast_add(builder, product,
                         broadcast_fit_to(builder, bias, product, product->shape.rank - bias->shape.rank, "the bias"));
}

static Value *linear(Call *call) {
    Value *weights = call_operand(call, "weight");
    if (weights && weights->shape.rank == 2)
        weights = rearrange_move_axis(call->builder, weights, 0, 1);
    return plus_bias(call, broadcast_matmul(call->builder, call->self, weights));
}

/* With a beta of 0 the first argument is ignored, even if it is NaN. With a detail, the batch is summed. */
static Value *add_matmul(Call *call) {
    Value *left = operand_at(call, 1);
    Value *product = broadcast_matmul(call->builder, left, operand_at(call, 2));
    Ints batch = {1, {0}};
    if (call->detail && ensure_rank(call->builder, product, 3, "the product"))
        product = rearrange_squeeze(call->builder, build_reduce(call->builder, product, REDUCE_SUM, &batch), &batch);
    product = call_scaled(call, product, "alpha");
    if (attribute_float(&call->attributes, "beta", 1) == 0)
        return product;
    return broadcast_add(call->builder, product, call_scaled(call, call->self, "beta"));
}

static Value *outer(Call *call) {
    Value *column = broadcast_place(call->builder, call->self, 0, 2);
    return broadcast_mul(call->builder, column, operand_at(call, 1));
}

static Value *bilinear(Call *call) {
    Value *operands[] = {call->self, call_operand(call, "weight"), NULL};
    operands[2] = call_operand(call, "input2");
    return call->builder->failed ? NULL : plus_bias(call, einsum(call->builder, "...i,oij,...j->...o", operands, 3));
}

/* _trilinear, which bilinear decomposes into. The arguments list the axes that each operand lacks. */
static Value *trilinear(Call *call) {
    Arena *arena = call->builder->context->arena;
    Value *operands[3];
    Text equation = {.arena = arena};
    int rank = call->self->shape.rank + attribute_ints(&call->attributes, "expand1").count;
    call_ignore(call, "unroll_dim");
    for (int i = 0; i <= 3 && ensure_rank_fits(call->builder, rank); i++) {
        Ints absent = call_axes(call, i < 3 ? arena_format(arena, "expand%d", i + 1) : "sumdim", rank);
        text_put(&equation, !i ? "" : i < 3 ? "," : "->");
        for (int axis = 0; axis < rank; axis++)
            if (!ints_contain(&absent, axis))
                text_format(&equation, "%c", 'a' + axis);
        if (i < 3)
            operands[i] = operand_at(call, i);
    }
    return call->builder->failed ? NULL : einsum(call->builder, text_string(&equation), operands, 3);
}

static Value *summation(Call *call) {
    const Argument *equation = call_argument(call, "equation");
    ValueList operands = call_operands(call, "tensors");
    call_ignore(call, "path");
    if (!equation || !json_is_string(equation->json.body))
        return refuse(call->builder, "invalid-model", "it has no equation");
    return operands.count ? einsum(call->builder, json_string_value(equation->json.body), operands.at, operands.count)
                          : NULL;
}

static Value *tensor_dot(Call *call) {
    Value *operands[] = {call->self, call_operand(call, "other")};
    if (!operands[1])
        return NULL;
    Ints left = call_axes(call, "dims_self", operands[0]->shape.rank);
    Ints right = call_axes(call, "dims_other", operands[1]->shape.rank);
    if (left.count != right.count)
        return refuse(call->builder, "invalid-axis", "it pairs %d axes with %d", left.count, right.count);
    char letters[2][MAX_RANK + 1] = {{0}}, kept[2 * MAX_RANK + 1] = {0};
    for (int side = 0, count = 0; side < 2; side++)
        for (int axis = 0; axis < operands[side]->shape.rank; axis++) {
            letters[side][axis] = (char)('a' + side * MAX_RANK + axis);
            if (!ints_contain(side ? &right : &left, axis))
                kept[count++] = letters[side][axis];
        }
    for (int i = 0; i < left.count; i++)
        letters[1][right.at[i]] = letters[0][left.at[i]];
    const char *equation = arena_format(call->builder->context->arena, "%s,%s->%s", letters[0], letters[1], kept);
    return call->builder->failed ? NULL : einsum(call->builder, equation, operands, 2);
}

/* Each matrix multiplies a run of the rows, as in a mixture of experts. `offs` has the end of each run. Any later rows
 * give zeros. */
static Value *grouped_matmul(Call *call) {
    Builder *builder = call->builder;
    Value *matrices = operand_at(call, 1), *ends = call_has(call, "offs") ? call_value(call, "offs") : NULL;
    if (builder->failed || (!ends && call->self->shape.rank == 3))
        return broadcast_matmul(builder, call->self, matrices);
    if (!ends || call->self->shape.rank != 2 || matrices->shape.rank != 3)
        return refuse(builder, "unsupported-attribute", "only the rows of its first operand can be grouped");
    Sym count = call->self->shape.dims[0], groups = matrices->shape.dims[0];
    if (!ensure_shape(builder, ends, &(Shape){1, {groups}}, "'offs'"))
        return NULL;
    Value *rows = make_arange(builder, count, 0, 2);
    Value *is_past = broadcast_binary(builder, &op_le, build_cast(builder, ends, DTYPE_I64), rows);
    Value *group = build_reduce(builder, build_cast(builder, is_past, DTYPE_I64), REDUCE_SUM, &(Ints){1, {1}});
    Value *last = make_size(builder, sym_plus(groups, -1), DTYPE_I64);
    Value *chosen = build_reshape(builder, broadcast_binary(builder, &op_min, group, last), &(Shape){1, {count}});
    matrices = build_gather(builder, &op_gather, matrices, chosen, 0);
    Value *y = broadcast_matmul(builder, rearrange_unsqueeze(builder, call->self, &(Ints){1, {1}}), matrices);
    y = rearrange_squeeze(builder, y, &(Ints){1, {1}});
    return broadcast_where(builder, broadcast_binary(builder, &op_le, group, last), y, build_number(builder, y, 0));
}

/* [batch, heads, rows, columns], with the axes before the last three stretched to those of `like` and merged. */
static Value *with_four_axes(Builder *builder, Value *x, const Shape *like) {
    int rank = like->rank;
    x = broadcast_with_rank(builder, x, rank);
    if (!x)
        return NULL;
    Shape shape = x->shape;
    for (int axis = 0; axis < rank - 3; axis++)
        shape.dims[axis] = like->dims[axis];
    return address_merge_leading(builder, broadcast_expand(builder, x, &shape), rank - 3);
}

static void add_masks(Call *call, Attention *attention, const Shape *like) {
    Builder *builder = call->builder;
    Value *mask = call_has(call, "attn_mask") ? call_value(call, "attn_mask") : NULL;
    if (mask && like->rank > 4)
        mask = with_four_axes(builder, mask, like);
    if (mask && mask->dtype == DTYPE_BOOL)
        attention_add_mask(builder, attention, mask, -INFINITY);
    else if (mask)
        attention_add_bias(builder, attention, mask, "the mask");
    attention->zeroes_blind_queries = mask;
    if (attribute_flag(&call->attributes, "is_causal", false))
        attention_add_band(builder, attention, make_size(builder, sym_const(builder->pool, 0), DTYPE_I32), -1, 0);
}

static Value *attend(Call *call) {
    Builder *builder = call->builder;
    Value *query = call->self, *key = call_operand(call, "key"), *value = call_operand(call, "value");
    if (attribute_float(&call->attributes, "dropout_p", 0) > 0)
        call_refuse_training(call);
    bool shares_heads = attribute_flag(&call->attributes, "enable_gqa", false);
    if (!ensure_rank_at_least(builder, query, 2, "the query") || !ensure_rank_at_least(builder, key, 2, "the key") ||
        !ensure_rank_at_least(builder, value, 2, "the value"))
        return NULL;
    /* The axes before the heads broadcast in every way. */
    int rank = query->shape.rank;
    for (int i = 0; i < 2 && query; i++) {
        Value *other = i ? value : key;
        rank = other->shape.rank > rank ? other->shape.rank : rank;
        Value *ranked = broadcast_with_rank(builder, other, rank < 4 ? 4 : rank);
        Shape batch = ranked ? ranked->shape : other->shape;
        for (int axis = batch.rank - 2 - shares_heads; ranked && axis < batch.rank; axis++)
            batch.dims[axis] = sym_const(builder->pool, 1);
        query = broadcast_expand(builder, query, &batch);
    }
    if (!query)
        return NULL;
    Shape like = query->shape;
    Attention attention = {with_four_axes(builder, query, &like),
                           .scale = attribute_float(&call->attributes, "scale", 0)};
    attention.key = with_four_axes(builder, key, &like);
    attention.value = with_four_axes(builder, value, &like);
    if (!attention_check_operands(builder, &attention))
        return NULL;
    add_masks(call, &attention, &like);
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = axis < rank - 1 ? like.dims[like.rank - rank + axis] : attention.value->shape.dims[3];
    return build_reshape(builder, attention_apply(builder, &attention, NULL), &shape);
}

static const TorchOperator rows[] = {
    {"_grouped_mm", AS_RESULT, grouped_matmul, NULL},
    {"_scaled_dot_product_flash_attention_for_cpu", AS_RESULT, attend, NULL},
    {"_trilinear", AS_WIDE, trilinear, NULL},
    {"addbmm", AS_RESULT, add_matmul, "summed"},
    {"addmm", AS_RESULT, add_matmul, NULL},
    {"addmv", AS_RESULT, add_matmul, NULL},
    {"baddbmm", AS_RESULT, add_matmul, NULL},
    {"bilinear", AS_WIDE, bilinear, NULL},
    {"bmm", AS_RESULT, matmul, NULL},
    {"dot", AS_RESULT, matmul, NULL},
    {"einsum", NO_SELF, summation, NULL},
    {"ger", AS_RESULT, outer, NULL},
    {"linalg_matmul", AS_RESULT, matmul, NULL},
    {"linear", AS_RESULT, linear, NULL},
    {"matmul", AS_RESULT, matmul, NULL},
    {"mm", AS_RESULT, matmul, NULL},
    {"mv", AS_RESULT, matmul, NULL},
    {"outer", AS_RESULT, outer, NULL},
    {"scaled_dot_product_attention", AS_RESULT, attend, NULL},
    {"tensordot", AS_WIDE, tensor_dot, NULL},
};

const TorchFamily torch_matmuls = {"aten.", rows, COUNT_OF(rows)};

/* Transformers exports this in place of _grouped_mm for the types that PyTorch's own cannot be traced in. */
static const TorchOperator expert_rows[] = {{"grouped_mm_fallback", AS_RESULT, grouped_matmul, NULL}};

const TorchFamily torch_experts = {"transformers.", expert_rows, COUNT_OF(expert_rows)};
