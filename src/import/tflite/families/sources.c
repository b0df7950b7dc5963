/* TFLite's operators that make a tensor from sizes, or sizes from a tensor. */
#include "import/tflite/layer.h"
#include "layers/spatial/resize.h"

static Value *list_sizes(TfliteLayer *layer, const Shape *sizes) {
    Builder *builder = layer->builder;
    return build_symbols(builder, tflite_output_type(layer, 0), &(Shape){1, {sym_const(builder->pool, sizes->rank)}},
                         sizes->dims);
}

static Value *shape_of(TfliteLayer *layer) {
    return list_sizes(layer, &layer->inputs[0]->shape);
}

static Value *rank_of(TfliteLayer *layer) {
    return make_size(layer->builder, sym_const(layer->builder->pool, layer->inputs[0]->shape.rank), DTYPE_I32);
}

static Value *fill(TfliteLayer *layer) {
    Shape shape = tflite_shape(layer, 0, "the shape");
    return broadcast_expand(layer->builder, broadcast_single(layer->builder, layer->inputs[1], 0, "the value"), &shape);
}

static Value *zeros_like(TfliteLayer *layer) {
    return build_broadcast(layer->builder, build_number(layer->builder, layer->inputs[0], 0), &layer->inputs[0]->shape);
}

static Value *broadcast_to(TfliteLayer *layer) {
    Shape shape = tflite_shape(layer, 1, "the shape");
    return broadcast_expand(layer->builder, layer->inputs[0], &shape);
}

static Value *broadcast_arguments(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *both = make_size(builder, sym_const(builder->pool, 0), DTYPE_I32);
    for (int i = 0; i < 2; i++) {
        Shape shape = tflite_shape(layer, i, "each shape");
        both = broadcast_expand(builder, both, &shape);
    }
    return both ? list_sizes(layer, &both->shape) : NULL;
}

/* A length that comes from sizes stays a formula of them, so that it is known to equal other sizes. */
static Sym count_range(TfliteLayer *layer, Value *const *bounds) {
    Builder *builder = layer->builder;
    const Sym *step = bounds[2]->elements;
    if (step && sym_is_const(step[0]) && step[0]->value > 0 && step[0]->value <= SYM_MAX_SIZE) {
        const Sym *start = tflite_sizes_exactly(layer, 0, 1, "the start"),
                  *limit = tflite_sizes_exactly(layer, 1, 1, "the limit");
        return start && limit ? sym_ceil_div(sym_max(sym_sub(limit[0], start[0]), sym_const(builder->pool, 0)), step[0])
                              : NULL;
    }
    DType dtype = dtype_is_float(bounds[0]->dtype) ? bounds[0]->dtype : DTYPE_F64;
    Value *span = broadcast_sub(builder, build_cast(builder, bounds[1], dtype), build_cast(builder, bounds[0], dtype));
    Value *count = build_unary(builder, &op_ceil, broadcast_div(builder, span, build_cast(builder, bounds[2], dtype)));
    return resize_floor(builder, broadcast_with_number(builder, &op_max, count, 0));
}

static Value *range(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *bounds[3];
    for (int i = 0; i < COUNT_OF(bounds); i++)
        if (!(bounds[i] = broadcast_single(builder, layer->inputs[i], 0, "each bound")))
            return NULL;
    Sym count = count_range(layer, bounds);
    Value *steps = count ? build_cast(builder, make_arange(builder, count, 0, 1), bounds[0]->dtype) : NULL;
    return broadcast_add(builder, bounds[0], broadcast_mul(builder, steps, bounds[2]));
}

static const TfliteRow rows[] = {
    {"BROADCAST_ARGS", 2, 2, 0, broadcast_arguments, NULL},
    {"BROADCAST_TO", 2, 2, TFLITE_MOVES, broadcast_to, NULL},
    {"FILL", 2, 2, TFLITE_MOVES, fill, NULL},
    {"RANGE", 3, 3, 0, range, NULL},
    {"RANK", 1, 1, TFLITE_RAW, rank_of, NULL},
    {"SHAPE", 1, 1, TFLITE_RAW, shape_of, NULL},
    {"ZEROS_LIKE", 1, 1, 0, zeros_like, NULL},
};

const TfliteFamily tflite_sources = {rows, COUNT_OF(rows)};
