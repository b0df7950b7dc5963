/* ONNX's operators on codes that are packed into words, and on GGUF's quantized blocks. */
#include "import/onnx/layer.h"
#include "layers/rearrange.h"

#include <math.h>

static Value *constant(Builder *builder, int64_t value) {
    return build_scalar(builder, DTYPE_I64, 0, (Scalar){.i = value});
}

/* 1, radix, radix squared, ... along the last axis. */
static Value *powers(Builder *builder, int64_t radix, int64_t count) {
    int64_t *values = ARENA_ARRAY(builder->context->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = i ? values[i - 1] * radix : 1;
    return make_list(builder, DTYPE_I64, count, values);
}

/* Each int64 along the last axis becomes `count` digits, lowest first. */
static Value *to_digits(Builder *builder, Value *x, int64_t radix, int64_t count) {
    if (builder->failed)
        return NULL;
    Shape shape = x->shape;
    shape.dims[shape.rank - 1] = sym_times(shape.dims[shape.rank - 1], count);
    x = broadcast_div(builder, rearrange_unsqueeze(builder, x, &(Ints){1, {shape.rank}}),
                      powers(builder, radix, count));
    return build_reshape(builder, broadcast_binary(builder, &op_rem, x, constant(builder, radix)), &shape);
}

/* The reverse, for `numbers` numbers. Missing digits are zeros, and further ones are dropped. */
static Value *from_digits(Builder *builder, Value *x, int64_t radix, int64_t count, Sym numbers) {
    if (builder->failed || !ensure_rank_fits(builder, x->shape.rank + 1))
        return NULL;
    Shape shape = x->shape;
    Ints digits = {1, {shape.rank}};
    PadAttributes pad = rearrange_no_pads(builder->pool, shape.rank);
    pad.after.dims[shape.rank - 1] = sym_sub(sym_times(numbers, count), shape.dims[shape.rank - 1]);
    shape.dims[shape.rank - 1] = numbers;
    shape.dims[shape.rank++] = sym_const(builder->pool, count);
    x = broadcast_mul(builder, build_reshape(builder, rearrange_pad(builder, x, NULL, &pad), &shape),
                      powers(builder, radix, count));
    return rearrange_squeeze(builder, build_reduce(builder, x, REDUCE_SUM, &digits), &digits);
}

/* `codes` digits of base `radix` make a group, which takes `bits`. */
typedef struct Grouping {
    int64_t radix, codes, bits;
} Grouping;

static Grouping read_grouping(Layer *layer) {
    AttributeReader *reader = &layer->attributes;
    int64_t bits = attribute_int(reader, "bits", 0), limit = 1;
    Grouping grouping = {attribute_int(reader, "radix", 0), attribute_int(reader, "group_size", 0), 0};
    if (bits >= 1 && bits <= 8 && !grouping.radix && !grouping.codes)
        return (Grouping){INT64_C(1) << bits, 1, bits};
    bool is_valid = !bits && grouping.radix >= 2 && grouping.radix <= 256 && grouping.codes >= 1;
    for (int64_t i = 0; is_valid && i < grouping.codes; i++)
        is_valid = !__builtin_mul_overflow(limit, grouping.radix, &limit);
    while (is_valid && (limit - 1) >> grouping.bits)
        grouping.bits++;
    if (!is_valid)
        refuse(layer->builder, "invalid-attribute",
               "it needs 'bits' from 1 to 8, or else a 'radix' from 2 to 256 whose power 'group_size' fits in int64");
    return is_valid ? grouping : (Grouping){2, 1, 1};
}

static Sym groups_of(Sym count, int64_t size) {
    return sym_ceil_div(count, sym_const(count->pool, size));
}

static Value *with_axis_last(Layer *layer, int axis) {
    Value *x = build_cast(layer->builder, layer->inputs[0], DTYPE_I64);
    return x ? rearrange_move_axis(layer->builder, x, axis, x->shape.rank - 1) : NULL;
}

static bool ensure_words(Builder *builder, DType dtype) {
    return dtype == DTYPE_U8 || dtype == DTYPE_U32 ||
           refuse(builder, "type-mismatch", "its words must be uint8 or uint32, not %s", dtype_name(dtype));
}

static Value *pack(Layer *layer) {
    Builder *builder = layer->builder;
    Grouping grouping = read_grouping(layer);
    DType dtype = layer_dtype(layer, "output_type", DTYPE_U8);
    int rank = layer->inputs[0]->shape.rank, axis = attribute_axis(&layer->attributes, "axis", -1, rank);
    if (builder->failed || !ensure_words(builder, dtype))
        return NULL;
    Sym groups = groups_of(layer->inputs[0]->shape.dims[axis], grouping.codes);
    Value *x = from_digits(builder, with_axis_last(layer, axis), grouping.radix, grouping.codes, groups);
    x = from_digits(builder, to_digits(builder, x, 2, grouping.bits), 2, dtype_bits(dtype),
                    groups_of(sym_times(groups, grouping.bits), dtype_bits(dtype)));
    return rearrange_move_axis(builder, build_cast(builder, x, dtype), rank - 1, axis);
}

static Value *unpack(Layer *layer) {
    Builder *builder = layer->builder;
    Grouping grouping = read_grouping(layer);
    const Value *words = layer->inputs[0];
    int last = words->shape.rank - 1, axis = attribute_axis(&layer->attributes, "axis", -1, last + 1);
    Sym count = layer_size(layer, "count", 1), zero = sym_const(builder->pool, 0);
    if (builder->failed || !ensure_words(builder, words->dtype))
        return NULL;
    Sym groups = groups_of(sym_max(count, zero), grouping.codes);
    Sym needed = groups_of(sym_times(groups, grouping.bits), dtype_bits(words->dtype));
    if (!ENSURE(builder, sym_and(sym_le(zero, count), sym_eq(needed, words->shape.dims[axis])), "shape-mismatch",
                "%s codes cannot fill %s words", sym_text(count), sym_text(words->shape.dims[axis])))
        return NULL;
    Value *x = to_digits(builder, with_axis_last(layer, axis), 2, dtype_bits(words->dtype));
    x = to_digits(builder, from_digits(builder, x, 2, grouping.bits, groups), grouping.radix, grouping.codes);
    x = build_cast(builder, build_slice_axis(builder, x, last, zero, sym_max(count, zero)), DTYPE_U8);
    return rearrange_move_axis(builder, x, last, axis);
}

enum { BLOCK_ELEMENTS = 32 };

/* A block has a float16 scale, perhaps a float16 minimum, a word of fifth bits if it needs them, and the codes. */
typedef struct BlockFormat {
    int bits;
    bool has_minimum; /* or else the codes are centred */
} BlockFormat;

/* The next bytes of each block. */
static Value *take(Builder *builder, Value *blocks, int64_t *offset, int64_t count) {
    *offset += count;
    return build_slice_axis(builder, blocks, 1, sym_const(builder->pool, *offset - count),
                            sym_const(builder->pool, count));
}

static Value *with_number(Builder *builder, const OpDef *op, Value *x, double number) {
    return broadcast_with_number(builder, op, x, number);
}

/* In arithmetic, which folds at any size. */
static Value *float16_from(Builder *builder, Value *bytes) {
    Value *bits = from_digits(builder, bytes, 256, 2, sym_const(builder->pool, 1));
    Value *exponent = with_number(builder, &op_and, with_number(builder, &op_shr, bits, 10), 31);
    Value *leading = with_number(builder, &op_min, exponent, 1);
    Value *digits =
        broadcast_add(builder, with_number(builder, &op_and, bits, 1023), with_number(builder, &op_shl, leading, 10));
    Value *units = broadcast_binary(builder, &op_shl, digits, broadcast_sub(builder, exponent, leading));
    Value *size = with_number(builder, &op_mul, build_cast(builder, units, DTYPE_F32), 0x1p-24);
    Value *beyond = broadcast_where(builder, with_number(builder, &op_eq, digits, 1024),
                                    build_number(builder, size, INFINITY), build_number(builder, size, NAN));
    size = broadcast_where(builder, with_number(builder, &op_eq, exponent, 31), beyond, size);
    return broadcast_where(builder, with_number(builder, &op_lt, bits, 0x8000), size,
                           build_unary(builder, &op_neg, size));
}

static Value *decode_blocks(Builder *builder, Value *blocks, BlockFormat format) {
    int64_t offset = 0;
    Value *scale = float16_from(builder, take(builder, blocks, &offset, 2)), *codes;
    Value *minimum = format.has_minimum ? float16_from(builder, take(builder, blocks, &offset, 2)) : NULL;
    Value *fifths = format.bits == 5 ? to_digits(builder, take(builder, blocks, &offset, 4), 2, 8) : NULL;
    if (format.bits == 8) {
        codes = with_number(builder, &op_xor, take(builder, blocks, &offset, BLOCK_ELEMENTS), 128);
    } else {
        Value *pairs = take(builder, blocks, &offset, BLOCK_ELEMENTS / 2);
        Value *halves[] = {with_number(builder, &op_and, pairs, 15), with_number(builder, &op_shr, pairs, 4)};
        codes = build_concat(builder, halves, 2, 1);
    }
    codes = fifths ? broadcast_add(builder, codes, with_number(builder, &op_shl, fifths, 4)) : codes;
    codes = minimum ? codes : with_number(builder, &op_sub, codes, 1 << (format.bits - 1));
    Value *values = broadcast_mul(builder, build_cast(builder, codes, DTYPE_F32), scale);
    return minimum ? broadcast_add(builder, values, minimum) : values;
}

static Value *dequantize_packed(Layer *layer) {
    static const char *const names[] = {"gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1", "gguf:q8_0", NULL};
    static const BlockFormat formats[] = {{4, false}, {4, true}, {5, false}, {5, true}, {8, false}};
    Builder *builder = layer->builder;
    attribute_require(&layer->attributes, "format");
    BlockFormat format = formats[attribute_supported_choice(&layer->attributes, "format", names)];
    Shape shape = layer_shape(layer, layer_list(layer, "shape"));
    DType dtype = layer_dtype(layer, "output_dtype", DTYPE_F32);
    if (!builder->failed && (!shape.rank || shape.dims[shape.rank - 1]->value % BLOCK_ELEMENTS))
        refuse(builder, "invalid-attribute", "the last size of its shape must be a multiple of %d", BLOCK_ELEMENTS);
    if (builder->failed)
        return NULL;
    Shape blocks = {2,
                    {sym_over(shape_count(builder->pool, &shape), BLOCK_ELEMENTS),
                     sym_const(builder->pool, 2 + 2 * format.has_minimum + format.bits * BLOCK_ELEMENTS / 8)}};
    if (!ensure_shape(builder, layer->inputs[0], &(Shape){1, {shape_count(builder->pool, &blocks)}}, "the input"))
        return NULL;
    Value *bytes = build_reshape(builder, build_cast(builder, layer->inputs[0], DTYPE_I64), &blocks);
    return build_cast(builder, build_reshape(builder, decode_blocks(builder, bytes, format), &shape), dtype);
}

static const Operator rows[] = {
    {"DequantizePacked", 29, 1, 1, 1, INTEGERS, dequantize_packed, NULL},
    {"Pack", 29, 1, 1, 1, INTEGERS, pack, NULL},
    {"Unpack", 29, 2, 2, 1, INTEGERS, unpack, NULL},
};

const OperatorFamily onnx_packing = {"", rows, COUNT_OF(rows)};
