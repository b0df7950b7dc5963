/* Block quantization of weights. */
#include "passes/quantized/blocks.h"

#include "base/integer.h"
#include "ops/constant.h"

#include <float.h>
#include <math.h>

/* Sums are kept in lanes, and rounding is done by an addition, so that C compilers vectorize the loops. */
enum { LANES = 8, PIECE = 1 << 15 };
#define ROUNDER 0x1.8p23F

/* The float16s from here on have at least four digits. */
#define LEAST_HALF_SCALE 0x1p-20

static float round_within(float x, float low, float high) {
    x = x < low ? low : x;
    x = x > high ? high : x;
    float shifted = x + ROUNDER;
    return shifted - ROUNDER;
}

static float total(const float *lanes) {
    float sum = 0;
    for (int i = 0; i < LANES; i++)
        sum += lanes[i];
    return sum;
}

static float extreme_of(const float *weights) {
    float extreme = 0;
    for (int i = 0; i < WEIGHT_BLOCK; i++)
        extreme = fabsf(weights[i]) > fabsf(extreme) ? weights[i] : extreme;
    return extreme;
}

static float in_type(float scale, DType dtype) {
    uint32_t stored;
    scalar_store(dtype, &stored, 0, (Scalar){.f = scale});
    return (float)scalar_load(dtype, &stored, 0).f;
}

/* Round-to-nearest sends the extreme weight to -8. Sending it a little short of that, or beyond, often brings the
 * others nearer to integers. Each candidate's scale is fitted by least squares, in which large weights count for more,
 * since they meet large activations more often. `weights` are relative to the extreme one. */
static float best_4_bit_scale(const float *weights) {
    enum { CANDIDATES = 19 };
    float importance[WEIGHT_BLOCK], best_scale = 0, best_fit = 0;
    for (int i = 0; i < WEIGHT_BLOCK; i++)
        importance[i] = weights[i] * weights[i];
    for (int candidate = 0; candidate < CANDIDATES; candidate++) {
        float factor = -7.1F - 0.1F * (float)candidate, products[LANES] = {0}, squares[LANES] = {0};
        for (int first = 0; first < WEIGHT_BLOCK; first += LANES) {
            for (int i = 0; i < LANES; i++) {
                float integer = round_within(weights[first + i] * factor, -8, 7);
                products[i] += importance[first + i] * integer * weights[first + i];
                squares[i] += importance[first + i] * integer * integer;
            }
        }
        float product = total(products), scale = product / total(squares);
        if (scale * product > best_fit) {
            best_fit = scale * product;
            best_scale = scale;
        }
    }
    return best_scale;
}

/* It errs upwards by more than a float16 would round it down. */
static float bounded_8_bit_scale(const float *weights) {
    float squares[4] = {0};
    for (int first = 0; first < WEIGHT_BLOCK; first += 4)
        for (int i = 0; i < 4; i++)
            squares[i] += weights[first + i] * weights[first + i];
    float norm = sqrtf(fmaxf(squares[0] + squares[1], squares[2] + squares[3]));
    return fmaxf(norm / UNROUNDED_HALF_NORM, 1.0F / INT8_MAX) * (1 + 0x1p-10F);
}

bool block_is_bounded(const int8_t integers[WEIGHT_BLOCK]) {
    int squares[4] = {0};
    for (int first = 0; first < WEIGHT_BLOCK; first += 4)
        for (int i = 0; i < 4; i++)
            squares[i] += integers[first + i] * integers[first + i];
    return int_max(squares[0] + squares[1], squares[2] + squares[3]) <= (int64_t)MAX_HALF_NORM * MAX_HALF_NORM;
}

float block_round(const float weights[WEIGHT_BLOCK], int bits, DType scale_type, int8_t integers[WEIGHT_BLOCK]) {
    float extreme = extreme_of(weights), scale = 0;
    if (extreme != 0) {
        float relative[WEIGHT_BLOCK], least = scale_type == DTYPE_F16 ? 0x1p-25F : 0;
        for (int i = 0; i < WEIGHT_BLOCK; i++)
            relative[i] = weights[i] / extreme;
        scale =
            bits == 4 ? extreme * best_4_bit_scale(relative) : fabsf(extreme) * bounded_8_bit_scale(relative) + least;
    }
    scale = in_type(scale, scale_type);
    scale = fabsf(scale) < FLT_MIN ? 0 : scale;
    float low = bits == 4 ? -8 : -INT8_MAX, high = bits == 4 ? 7 : INT8_MAX, divisor = scale != 0 ? scale : INFINITY;
    for (int i = 0; i < WEIGHT_BLOCK; i++)
        integers[i] = (int8_t)round_within(weights[i] / divisor, low, high);
    return scale;
}

/* Reads a constant as float32s, some whole rows at a time. */
typedef struct RowReader {
    Tabulation table;
    int64_t length, count, piece_count;
    float *piece;
} RowReader;

static int64_t read_rows(const RowReader *reader, int64_t begin) {
    int64_t end = int_min(begin + reader->piece_count, reader->count);
    tabulate(&reader->table, begin, end, reader->piece);
    return end - begin;
}

/* DTYPE_NONE if a weight is not finite. */
static DType choose_scale_type(const RowReader *reader, int bits) {
    DType dtype = DTYPE_F16;
    for (int64_t begin = 0; begin < reader->count; begin += reader->piece_count) {
        const float *end = reader->piece + read_rows(reader, begin);
        for (const float *row = reader->piece; row < end; row += reader->length) {
            float largest[LANES] = {0}, nothing[LANES] = {0};
            for (const float *at = row; at < row + reader->length; at += LANES) {
                for (int i = 0; i < LANES; i++) {
                    largest[i] = fabsf(at[i]) > largest[i] ? fabsf(at[i]) : largest[i];
                    nothing[i] += at[i] * 0;
                }
            }
            if (isnan(total(nothing)))
                return DTYPE_NONE;
            double scale = ldexp(total(largest), 1 - bits); /* at most LANES times too large */
            if (scale != 0 && (scale < LANES * LEAST_HALF_SCALE || scale > dtype_largest(DTYPE_F16) / 2))
                dtype = DTYPE_F32;
        }
    }
    return dtype;
}

static void store_integers(const int8_t *integers, int bits, uint8_t *to) {
    for (int i = 0; i < WEIGHT_BLOCK * bits / 8; i++)
        to[i] = (uint8_t)(bits == 8 ? integers[i] : (integers[i + i] & 15) | (integers[i + i + 1] & 15) << 4);
}

const RoundedRows *rows_round(Context *context, const Value *rows, int bits) {
    Arena *arena = context->arena, *scratch = arena_create_scratch(arena);
    RowReader reader = {constant_tabulation(context->pool, rows), rows->shape.dims[rows->shape.rank - 1]->value,
                        shape_static_count(&rows->shape), 0, NULL};
    reader.table.dtype = DTYPE_F32;
    reader.piece_count = int_round_up(PIECE, reader.length);
    reader.piece = ARENA_ARRAY(scratch, float, reader.piece_count);
    DType scale_type = choose_scale_type(&reader, bits);
    if (!scale_type) {
        arena_free(scratch);
        return NULL;
    }
    uint8_t *all = arena_alloc(arena, (size_t)(reader.count * bits / 8));
    void *scales = arena_alloc(arena, (size_t)dtype_bytes(scale_type, reader.count / WEIGHT_BLOCK));
    for (int64_t begin = 0; begin < reader.count; begin += reader.piece_count) {
        for (int64_t at = 0, count = read_rows(&reader, begin); at < count; at += WEIGHT_BLOCK) {
            int8_t integers[WEIGHT_BLOCK];
            float scale = block_round(reader.piece + at, bits, scale_type, integers);
            scalar_store(scale_type, scales, (begin + at) / WEIGHT_BLOCK, (Scalar){.f = scale});
            store_integers(integers, bits, all + (begin + at) * bits / 8);
        }
    }
    arena_free(scratch);
    return arena_copy(arena, &(RoundedRows){bits, scale_type, all, scales}, sizeof(RoundedRows));
}

Value *rows_build(Builder *builder, const RoundedRows *rounded, const Shape *shape) {
    Pool *pool = builder->pool;
    int64_t length = shape->dims[shape->rank - 1]->value;
    int64_t dims[] = {shape_static_count(shape) / length, length / WEIGHT_BLOCK, WEIGHT_BLOCK};
    Shape blocks = shape_from_ints(pool, dims, COUNT_OF(dims)), each = blocks;
    each.dims[2] = sym_const(pool, 1);
    Value *integers = build_constant(builder, rounded->bits == 4 ? DTYPE_I4 : DTYPE_I8, &blocks, rounded->integers);
    integers = build_cast(builder, integers, DTYPE_F32);
    Value *scales =
        build_cast(builder, build_constant(builder, rounded->scale_type, &each, rounded->scales), DTYPE_F32);
    return build_reshape(builder, build_binary(builder, &op_mul, integers, scales), shape);
}
