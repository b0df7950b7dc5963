/* Recognises weight-only quantization in the meaning of a constant. */
#include "schedule/quantized_weights.h"

#include "base/integer.h"
#include "ops/constant.h"

#include <math.h>

enum { MIN_BLOCK = 16, MAX_BLOCK = 256 };

QuantizedWeight quantized_weight(const Value *weights, Sym batch, Sym channel, Sym column) {
    Pool *pool = batch->pool;
    Index index = index_around(&weights->shape, weights->shape.rank - 2, 1, (Sym[]){batch, channel, column});
    index.at[weights->shape.rank - 2] = channel;
    index.at[weights->shape.rank - 1] = column;
    index.flat = NULL;
    Expr element = constant_read(pool, weights, &index);
    if (element->op != EXPR_MUL)
        return (QuantizedWeight){0};
    QuantizedWeight weight = {element->args[0], expr_number(pool, DTYPE_F32, 0), element->args[1], DTYPE_NONE};
    if (weight.quantized->op == EXPR_SUB) {
        weight.zero = weight.quantized->args[1];
        weight.quantized = weight.quantized->args[0];
    }
    if (weight.quantized->op != EXPR_CAST || weight.quantized->format != DTYPE_F32)
        return (QuantizedWeight){0};
    weight.quantized = weight.quantized->args[0];
    weight.stored = weight.quantized->op == EXPR_LOAD ? weight.quantized->buffer->dtype : DTYPE_NONE;
    bool is_small = weight.stored && dtype_is_integer(weight.stored) && dtype_bits(weight.stored) <= 8;
    return is_small ? weight : (QuantizedWeight){0};
}

/* Signed values are stored with this added. */
static double bias_of(const QuantizedWeight *weight, int bits) {
    return dtype_is_signed(weight->stored) ? 1 << (bits - 1) : 0;
}

static Expr unsigned_zero(Pool *pool, const QuantizedWeight *weight, int bits) {
    return expr_add(weight->zero, expr_number(pool, DTYPE_F32, bias_of(weight, bits)));
}

/* [batch, column, block], with no element yet. */
static Tabulation tabulate_blocks(const Value *weights, int64_t block) {
    const Shape *shape = &weights->shape;
    Sym channels = shape->dims[shape->rank - 2];
    Tabulation table = {.dtype = DTYPE_F32,
                        .shape = {3,
                                  {shape_product(channels->pool, shape, 0, shape->rank - 2),
                                   shape->dims[shape->rank - 1], sym_over(channels, block)}}};
    table.index = index_variables(&table.shape);
    return table;
}

static WeightOnly try_block(const Value *weights, int64_t block) {
    Index place = tabulate_blocks(weights, block).index;
    Sym column = place.at[1], step = sym_variable("step", sym_const(column->pool, block));
    QuantizedWeight weight =
        quantized_weight(weights, place.at[0], sym_add(sym_times(place.at[2], block), step), column);
    /* A value that is the same in every column would be read as a constant while packing, not as a load. */
    if (!weight.quantized || !symset_has(weight.quantized->symbols, column) || symset_has(weight.zero->symbols, step) ||
        symset_has(weight.scale->symbols, step))
        return (WeightOnly){0};
    int bits = dtype_bits(weight.stored) <= 4 ? 4 : 8;
    return (WeightOnly){
        bits, block, weight.zero->op == EXPR_CONSTANT ? unsigned_zero(column->pool, &weight, bits) : NULL, DTYPE_NONE};
}

/* DTYPE_NONE if a scale is subnormal: a kernel would flush it to zero, and with it weights that are not subnormal. */
static DType find_scale_type(const Value *weights, int64_t block) {
    Tabulation table = tabulate_blocks(weights, block);
    const Sym *at = table.index.at;
    table.element = quantized_weight(weights, at[0], sym_times(at[2], block), at[1]).scale;
    float scales[4096];
    DType dtype = DTYPE_F16;
    for (int64_t begin = 0, count = shape_static_count(&table.shape); begin < count; begin += COUNT_OF(scales)) {
        int64_t end = int_min(begin + COUNT_OF(scales), count);
        tabulate(&table, begin, end, scales);
        for (const float *scale = scales; scale < scales + (end - begin); scale++) {
            if (fpclassify(*scale) == FP_SUBNORMAL)
                return DTYPE_NONE;
            if (dtype == DTYPE_F16 && scalar_cast((Scalar){.f = *scale}, DTYPE_F32, DTYPE_F16).f != *scale)
                dtype = DTYPE_F32;
        }
    }
    return dtype;
}

WeightOnly weight_only_find(const Value *weights) {
    int64_t channels = weights->shape.dims[weights->shape.rank - 2]->value;
    WeightOnly format = {0};
    for (int64_t block = MAX_BLOCK; block >= MIN_BLOCK && !format.bits; block /= 2)
        format = channels % block ? format : try_block(weights, block);
    format.scale = format.bits ? find_scale_type(weights, format.block) : DTYPE_NONE;
    return format.scale ? format : (WeightOnly){0};
}

Sym quantized_shift(Sym i) {
    return sym_add(sym_times(sym_mod(i, sym_const(i->pool, 4)), 8), sym_times(sym_over(i, 4), 4));
}

Expr quantized_part(const Value *weights, WeightOnly format, QuantizedPart part, Sym batch, Sym channel, Sym column) {
    Pool *pool = batch->pool;
    QuantizedWeight weight = quantized_weight(weights, batch, channel, column);
    if (part != PART_WORDS)
        return part == PART_SCALES ? weight.scale : unsigned_zero(pool, &weight, format.bits);
    Expr word = NULL, bias = expr_number(pool, DTYPE_U32, bias_of(&weight, format.bits));
    for (int i = 0; i < WORD_BITS / format.bits; i++) {
        weight = quantized_weight(weights, batch, sym_plus(channel, i), column);
        Expr quantized = expr_add(expr_cast(weight.quantized, DTYPE_U32), bias);
        Expr shift = expr_number(pool, DTYPE_U32, (double)quantized_shift(sym_const(pool, i))->value);
        word = i ? expr_binary(EXPR_OR, word, expr_binary(EXPR_SHL, quantized, shift)) : quantized;
    }
    return word;
}
