/* ONNX Runtime's operators on weights that are quantized in blocks. */
#include "import/onnx/families/microsoft/quantized.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"

#include <inttypes.h>

/* The first `count` numbers of `bits` bits along the last axis of a matrix of bytes, low bits first. */
static Value *unpack(Builder *builder, Value *bytes, int64_t bits, Sym count) {
    if (builder->failed)
        return NULL;
    if (bytes->dtype != DTYPE_U8)
        return refuse(builder, "type-mismatch", "packed numbers must be uint8, not %s", dtype_name(bytes->dtype));
    Shape shape = {2, {bytes->shape.dims[0], sym_times(bytes->shape.dims[1], 8 / bits)}};
    if (bits < 8 && bytes->data) { /* which is how the small types are packed */
        bytes = build_cast(builder, build_constant(builder, bits == 4 ? DTYPE_U4 : DTYPE_U2, &shape, bytes->data),
                           DTYPE_U8);
    } else if (bits < 8) {
        Value *places = build_cast(builder, make_arange(builder, sym_const(builder->pool, 8 / bits), 2, 3), DTYPE_U8);
        Value *shifts = broadcast_with_number(builder, &op_mul, places, (double)bits);
        Value *shifted = broadcast_binary(builder, &op_shr, broadcast_place(builder, bytes, 0, 3), shifts);
        bytes = build_reshape(builder, broadcast_with_number(builder, &op_and, shifted, (1 << bits) - 1), &shape);
    }
    return build_slice_axis(builder, bytes, 1, sym_const(builder->pool, 0), count);
}

/* Input `index` as a matrix, whichever way the file splits its axes. */
static Value *matrix_input(Layer *layer, int index, Sym rows, Sym columns, const char *what) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[index];
    if (!ENSURE(builder, sym_eq(shape_count(builder->pool, &x->shape), sym_mul(rows, columns)), "shape-mismatch",
                "%s must have %s by %s elements, but is %s", what, sym_text(rows), sym_text(columns),
                describe_type(builder, x)))
        return NULL;
    return build_reshape(builder, x, &(Shape){2, {rows, columns}});
}

enum { NBITS_WEIGHTS = 1, NBITS_SCALES, NBITS_ZEROS, NBITS_GROUPS, NBITS_BIAS };

static Value *nbits_zero_points(Layer *layer, Sym outputs, Sym blocks, int64_t bits) {
    Builder *builder = layer->builder;
    Value *zeros = layer_input(layer, NBITS_ZEROS);
    if (!zeros)
        return build_scalar(builder, DTYPE_U8, 2, (Scalar){.u = 1U << (bits - 1)});
    if (dtype_is_float(zeros->dtype))
        return matrix_input(layer, NBITS_ZEROS, outputs, blocks, "the zero points");
    Sym bytes = sym_ceil_div(blocks, sym_const(builder->pool, 8 / bits));
    return unpack(builder, matrix_input(layer, NBITS_ZEROS, outputs, bytes, "the zero points"), bits, blocks);
}

/* A per-block parameter as float32, shaped to broadcast over weights of [outputs, blocks, block]. It is expanded to
 * the weights' size only if they have explicit group indices. */
static Value *spread(Layer *layer, Value *parameter, const Shape *weights) {
    Builder *builder = layer->builder;
    Value *groups = layer_input(layer, NBITS_GROUPS);
    parameter = build_cast(builder, parameter, DTYPE_F32);
    if (!parameter || !groups || shape_static_count(&parameter->shape) == 1)
        return broadcast_place(builder, parameter, 0, weights->rank);
    Sym none = sym_const(builder->pool, 0), depth = shape_product(builder->pool, weights, 1, weights->rank);
    parameter = build_gather(builder, &op_gather, parameter, groups, 1);
    if (!parameter || !ensure_rank(builder, groups, 1, "the group indices"))
        return NULL;
    PadAttributes pad = {
        {2, {none, none}}, {2, {none, sym_max(sym_sub(depth, groups->shape.dims[0]), none)}}, PAD_CONSTANT};
    parameter = build_pad(builder, parameter, build_number(builder, parameter, 0), &pad);
    return build_reshape(builder, build_slice_axis(builder, parameter, 1, none, depth), weights);
}

static Value *matmul_nbits(Layer *layer) {
    Builder *builder = layer->builder;
    Sym depth = sym_const(builder->pool, attribute_count(&layer->attributes, "K", 0)),
        outputs = sym_const(builder->pool, attribute_count(&layer->attributes, "N", 0));
    Sym block = sym_const(builder->pool, attribute_count(&layer->attributes, "block_size", 0)),
        blocks = sym_ceil_div(depth, block);
    int64_t bits = attribute_int(&layer->attributes, "bits", 4);
    enum { INT8_ACCURACY = 4 }; /* the lowest precision allowed; float32 satisfies the others */
    MatmulAttributes matmul = {attribute_int(&layer->attributes, "accuracy_level", 0) == INT8_ACCURACY};
    attribute_refuse_unless(&layer->attributes, "weight_prepacked", 0);
    if ((bits != 2 && bits != 4 && bits != 8) || block->value * bits % 8)
        return refuse(builder, "invalid-attribute", "blocks cannot hold %" PRId64 " numbers of %" PRId64 " bits",
                      block->value, bits);
    Value *packed = matrix_input(layer, NBITS_WEIGHTS, outputs, sym_times(blocks, block->value * bits / 8), "B");
    const Value *groups = layer_input(layer, NBITS_GROUPS);
    if (groups && !ENSURE(builder, sym_le(depth, shape_count(builder->pool, &groups->shape)), "shape-mismatch",
                          "the group indices are %s, but K is %s", describe_type(builder, groups), sym_text(depth)))
        return NULL;
    Shape blocked = {3, {outputs, blocks, block}}, padded = {2, {outputs, sym_mul(blocks, block)}};
    Value *weights =
        build_cast(builder, build_reshape(builder, unpack(builder, packed, bits, padded.dims[1]), &blocked), DTYPE_F32);
    weights = broadcast_sub(builder, weights, spread(layer, nbits_zero_points(layer, outputs, blocks, bits), &blocked));
    weights = broadcast_mul(builder, weights,
                            spread(layer, matrix_input(layer, NBITS_SCALES, outputs, blocks, "the scales"), &blocked));
    weights =
        build_slice_axis(builder, build_reshape(builder, weights, &padded), 1, sym_const(builder->pool, 0), depth);
    weights = rearrange_move_axis(builder, weights, 0, 1);
    Value *y = broadcast_matmul_with(builder, low_precision_widen(builder, layer->inputs[0]), weights, matmul);
    return onnx_add_bias(layer, y, NBITS_BIAS, layer->inputs[0]->dtype);
}

enum { GATHER_DATA, GATHER_INDICES, GATHER_SCALES, GATHER_ZEROS };

/* `x` as a matrix whose rows run along `axis`. */
static Value *as_rows(Builder *builder, Value *x, int axis) {
    int last = x->shape.rank - 1;
    return rearrange_flatten(builder, rearrange_move_axis(builder, x, axis, last), last);
}

static Value *gather_zero_points(Layer *layer, int axis, int64_t bits, const Shape *each) {
    Builder *builder = layer->builder;
    Value *zeros = layer_input(layer, GATHER_ZEROS), *data = layer->inputs[GATHER_DATA];
    if (!zeros)
        return build_scalar(builder, DTYPE_F32, 3, (Scalar){.f = data->dtype == DTYPE_U8 ? 1 << (bits - 1) : 0});
    if (!ensure_rank(builder, zeros, data->shape.rank, "the zero points"))
        return NULL;
    zeros = as_rows(builder, zeros, axis);
    zeros = data->dtype == DTYPE_U8 ? unpack(builder, zeros, bits, each->dims[1]) : zeros;
    return build_reshape(builder, build_cast(builder, zeros, DTYPE_F32), each);
}

/* The whole table is dequantized, but as a lazy constant, so a run decodes only the rows that it reads. */
static Value *gather_block_quantized(Layer *layer) {
    Builder *builder = layer->builder;
    Pool *pool = builder->pool;
    Value *data = layer->inputs[GATHER_DATA], *scales = layer->inputs[GATHER_SCALES];
    int rank = data->shape.rank, axis = attribute_axis(&layer->attributes, "quantize_axis", 1, rank);
    int gather_axis = attribute_axis(&layer->attributes, "gather_axis", 0, rank);
    int64_t bits = attribute_int(&layer->attributes, "bits", 4);
    int64_t block = attribute_int(&layer->attributes, "block_size", 128);
    bool is_packed = data->dtype == DTYPE_U8;
    if (!is_packed && data->dtype != DTYPE_U4 && data->dtype != DTYPE_I4)
        return refuse(builder, "type-mismatch", "the data must be int4, uint4 or uint8, not %s",
                      dtype_name(data->dtype));
    if ((bits != 2 && bits != 4 && bits != 8) || block < 1 || block > SYM_MAX_SIZE || (is_packed && axis != rank - 1))
        return refuse(builder, "invalid-attribute",
                      "axis %d cannot have blocks of %" PRId64 " numbers of %" PRId64 " bits", axis, block, bits);
    if (!ensure_rank(builder, scales, rank, "the scales"))
        return NULL;
    Value *moved = rearrange_move_axis(builder, data, axis, rank - 1), *rows = as_rows(builder, data, axis);
    if (!rows)
        return NULL;
    Shape shape = moved->shape;
    Sym depth = shape.dims[rank - 1] = sym_times(shape.dims[rank - 1], is_packed ? 8 / bits : 1);
    Sym blocks = sym_ceil_div(depth, sym_const(pool, block));
    Shape each = {3, {rows->shape.dims[0], blocks, sym_const(pool, 1)}};
    Shape blocked = {3, {each.dims[0], blocks, sym_const(pool, block)}};
    Shape padded = {2, {each.dims[0], sym_times(blocks, block)}};
    if (!ENSURE(builder, sym_eq(scales->shape.dims[axis], blocks), "shape-mismatch",
                "the scales are %s, but axis %d of the data has %s blocks", describe_type(builder, scales), axis,
                sym_text(blocks)))
        return NULL;
    PadAttributes pad = rearrange_no_pads(pool, 2);
    pad.after.dims[1] = sym_sub(padded.dims[1], depth);
    rows = is_packed ? unpack(builder, rows, bits, depth) : build_cast(builder, rows, DTYPE_I8);
    rows = build_reshape(builder, rearrange_pad(builder, rows, NULL, &pad), &blocked);
    rows = broadcast_sub(builder, build_cast(builder, rows, DTYPE_F32), gather_zero_points(layer, axis, bits, &each));
    Value *factors = build_reshape(builder, build_cast(builder, as_rows(builder, scales, axis), DTYPE_F32), &each);
    rows = build_reshape(builder, broadcast_mul(builder, rows, factors), &padded);
    rows = build_reshape(builder, build_slice_axis(builder, rows, 1, sym_const(pool, 0), depth), &shape);
    Value *table = rearrange_move_axis(builder, rows, rank - 1, axis);
    return build_cast(builder, build_gather(builder, &op_gather, table, layer->inputs[GATHER_INDICES], gather_axis),
                      scales->dtype);
}

static const Operator rows[] = {
    {"GatherBlockQuantized", 1, 3, 4, 1, INTEGERS | SMALL, gather_block_quantized, NULL},
    {"MatMulNBits", 1, 3, 6, 1, FLOATS, matmul_nbits, NULL},
};

const OperatorFamily onnx_microsoft_blocks = {"com.microsoft", rows, COUNT_OF(rows)};
