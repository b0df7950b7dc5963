/* ONNX's operators that make a tensor from attributes or from sizes. */
#include "base/integer.h"
#include "import/onnx/layer.h"
#include "layers/rearrange.h"
#include "layers/strings.h"
#include "ops/constant.h"

#include <math.h>

static Value *tensor_attribute(Layer *layer, const char *name) {
    const OnnxAttribute *attribute = layer_attribute(layer, name, ONNX_TENSOR);
    return attribute ? onnx_constant(layer->builder, &layer->importer->external, attribute->tensor) : NULL;
}

static Value *constant(Layer *layer) {
    Builder *builder = layer->builder;
    if (layer->node->attributes.count != 1)
        return refuse(builder, "invalid-attribute", "it must have exactly one attribute");
    const OnnxAttribute *text = layer_attribute(layer, "value_string", ONNX_STRING);
    if (text)
        return strings_from_texts(builder, &(Shape){0}, &text->string);
    const OnnxAttribute *texts = layer_attribute(layer, "value_strings", ONNX_STRINGS);
    if (texts)
        return strings_from_texts(builder, &(Shape){1, {sym_const(builder->pool, texts->strings.count)}},
                                  texts->strings.at);
    if (layer_has(layer, "value_float"))
        return build_scalar(builder, DTYPE_F32, 0,
                            (Scalar){.f = attribute_float(&layer->attributes, "value_float", 0)});
    if (layer_has(layer, "value_int"))
        return build_scalar(builder, DTYPE_I64, 0, (Scalar){.i = attribute_int(&layer->attributes, "value_int", 0)});
    const OnnxAttribute *floats = layer_attribute(layer, "value_floats", ONNX_FLOATS);
    if (floats)
        return make_list(builder, DTYPE_F32, floats->numbers.count, floats->numbers.at);
    const OnnxAttribute *integers = layer_attribute(layer, "value_ints", ONNX_INTS);
    if (integers)
        return make_list(builder, DTYPE_I64, integers->integers.count, integers->integers.at);
    return tensor_attribute(layer, layer_has(layer, "sparse_value") ? "sparse_value" : "value");
}

static Value *constant_of_shape(Layer *layer) {
    Builder *builder = layer->builder;
    Shape shape = layer_shape(layer, layer_sizes(layer, "shape", 0, 1));
    Value *fill = layer_has(layer, "value") ? tensor_attribute(layer, "value")
                                            : build_scalar(builder, DTYPE_F32, 0, (Scalar){.f = 0});
    return broadcast_expand(builder, broadcast_single(builder, fill, 0, "the value"), &shape);
}

static int clamp_axis(int64_t axis, int rank) {
    return (int)(axis < 0 ? int_max(axis + rank, 0) : int_min(axis, rank));
}

static Value *shape_of(Layer *layer) {
    const Shape *shape = &layer->inputs[0]->shape;
    int start = clamp_axis(attribute_int(&layer->attributes, "start", 0), shape->rank);
    int end = clamp_axis(attribute_int(&layer->attributes, "end", shape->rank), shape->rank);
    Shape length = {1, {sym_const(layer->builder->pool, int_max(end - start, 0))}};
    return build_symbols(layer->builder, DTYPE_I64, &length, shape->dims + start);
}

static Value *size_of(Layer *layer) {
    return make_size(layer->builder, shape_count(layer->builder->pool, &layer->inputs[0]->shape), DTYPE_I64);
}

/* The integer that a float scalar is known to be, or NULL. Exporters count in floats up to a size that they have cast.
 */
static Sym whole_number(Pool *pool, const Value *value) {
    Scalar element;
    if (constant_is_uniform(value, &element))
        return element.f == floor(element.f) && fabs(element.f) < (double)SYM_MAX_SIZE
                   ? sym_const(pool, (int64_t)element.f)
                   : NULL;
    const Node *cast = value_producer(value, &op_cast);
    return cast && dtype_bits(value->dtype) >= 32 && cast->operands[0]->elements ? cast->operands[0]->elements[0]
                                                                                 : NULL;
}

/* Rounds (limit - start) / delta up. */
static Sym range_count(Builder *builder, Value *const bounds[3]) {
    Sym known[3];
    bool exact = true;
    for (int i = 0; i < 3; i++) {
        const Sym *elements = dtype_is_float(bounds[i]->dtype) ? NULL : build_elements(builder, bounds[i]);
        known[i] = elements ? elements[0] : whole_number(builder->pool, bounds[i]);
        exact &= known[i] != NULL;
    }
    Sym zero = sym_const(builder->pool, 0);
    if (exact && sym_is_const(known[2]) && known[2]->value > 0)
        return sym_ceil_div(sym_sub(known[1], known[0]), known[2]);
    Value *wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = build_cast(builder, bounds[i], DTYPE_F64);
    const Sym *stuck = build_elements(builder, broadcast_with_number(builder, &op_eq, wide[2], 0));
    if (!ENSURE(builder, sym_not(stuck[0]), "invalid-value", "its step is 0"))
        return zero;
    if (exact)
        return sym_sub(zero, sym_div(sym_sub(known[0], known[1]), known[2]));
    Value *steps =
        build_unary(builder, &op_ceil, broadcast_div(builder, broadcast_sub(builder, wide[1], wide[0]), wide[2]));
    const Sym *count = build_elements(
        builder, build_cast(builder, broadcast_clip(builder, steps, 0, (double)BEYOND_ANY_SIZE), DTYPE_I64));
    return count ? count[0] : zero;
}

static Value *range(Layer *layer) {
    Builder *builder = layer->builder;
    layer_dtype(layer, "stash_type", DTYPE_F32); /* low-precision floats are counted in float32 */
    Value *bounds[3];
    for (int i = 0; i < 3; i++)
        bounds[i] = broadcast_single(builder, layer->inputs[i], 0, "each input");
    if (builder->failed)
        return NULL;
    Sym count = sym_max(range_count(builder, bounds), sym_const(builder->pool, 0));
    Value *steps = build_cast(builder, make_arange(builder, count, 0, 1), bounds[0]->dtype);
    return broadcast_add(builder, broadcast_mul(builder, steps, bounds[2]), bounds[0]);
}

static Value *eye_like(Layer *layer) {
    Builder *builder = layer->builder;
    const Value *x = layer->inputs[0];
    if (!ensure_rank(builder, x, 2, "the input"))
        return NULL;
    Value *columns = make_arange(builder, x->shape.dims[1], 1, 2);
    Value *diagonals = broadcast_sub(builder, columns, make_arange(builder, x->shape.dims[0], 0, 2));
    Value *chosen = build_scalar(builder, DTYPE_I64, 2, (Scalar){.i = attribute_int(&layer->attributes, "k", 0)});
    return build_cast(builder, build_binary(builder, &op_eq, diagonals, chosen), layer_dtype(layer, "dtype", x->dtype));
}

static const Operator rows[] = {
    {"Constant", 1, 0, 0, 1, 0, constant, NULL}, {"ConstantOfShape", 9, 1, 1, 1, INTEGERS, constant_of_shape, NULL},
    {"EyeLike", 9, 1, 1, 1, 0, eye_like, NULL},  {"Range", 11, 3, 3, 1, NUMBERS | WIDENED, range, NULL},
    {"Shape", 1, 1, 1, 1, 0, shape_of, NULL},    {"Size", 1, 1, 1, 1, 0, size_of, NULL},
};

const OperatorFamily onnx_sources = {"", rows, COUNT_OF(rows)};
