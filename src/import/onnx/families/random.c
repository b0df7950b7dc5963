/* ONNX's operators that draw random numbers. */
#include "import/onnx/layer.h"
#include "ir/conversions.h"
#include "layers/addressing.h"
#include "layers/low_precision.h"
#include "layers/statistics.h"
#include "ops/constant.h"
#include "ops/routines/routines.h"

static const bool uniform = false, normal = true;

/* A layer with no seed gets its own random stream, which is the same at every -O level. */
static RandomAttributes read_seed(Layer *layer, OnnxAttributeType type) {
    const OnnxAttribute *seed = layer_attribute(layer, "seed", type);
    if (!seed)
        return (RandomAttributes){.stream = layer->builder->context->value_count};
    return (RandomAttributes){.stream = type == ONNX_INT ? seed->integer : tn_bitcast_u32_f32(seed->number),
                              .seeded = true};
}

/* Standard uniform or normal samples, in the type that `dtype` is computed in. */
static Value *draw(Builder *builder, RandomAttributes random, DType dtype, const Shape *shape) {
    if (builder->failed)
        return NULL;
    random.dtype = dtype_compute(dtype);
    random.shape = (Shape){1, {shape_count(builder->pool, shape)}};
    return build_reshape(builder, build_routine(builder, &op_random, NULL, &random).at[0], shape);
}

static Value *random_tensor(Layer *layer) {
    Builder *builder = layer->builder;
    const Value *like = layer_input(layer, 0);
    Shape shape = like ? like->shape : layer_shape(layer, layer_list(layer, "shape"));
    DType dtype = layer_dtype(layer, "dtype", like ? like->dtype : DTYPE_F32);
    if (!builder->failed && !dtype_is_float(dtype))
        return refuse(builder, "type-mismatch", "the output must have a float type, not %s", dtype_name(dtype));
    RandomAttributes random = read_seed(layer, ONNX_FLOAT);
    random.normal = *(const bool *)layer->detail;
    double shift = attribute_float(&layer->attributes, random.normal ? "mean" : "low", 0);
    double scale = random.normal ? attribute_float(&layer->attributes, "scale", 1)
                                 : attribute_float(&layer->attributes, "high", 1) - shift;
    Value *scaled = broadcast_with_number(builder, &op_mul, draw(builder, random, dtype, &shape), scale);
    return build_cast(builder, broadcast_with_number(builder, &op_add, scaled, shift), dtype);
}

static Value *bernoulli(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *numbers = draw(builder, read_seed(layer, ONNX_FLOAT), x->dtype, &x->shape);
    Value *ones = build_binary(builder, &op_lt, numbers, low_precision_widen(builder, x));
    return build_cast(builder, ones, layer_dtype(layer, "dtype", x->dtype));
}

/* Each draw is looked up among the running sums of its row's probabilities. */
static Value *multinomial(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = build_cast(builder, layer->inputs[0], DTYPE_F64);
    DType dtype = layer_dtype(layer, "dtype", DTYPE_I32);
    if (dtype != DTYPE_I32 && dtype != DTYPE_I64)
        refuse(builder, "invalid-attribute", "the attribute 'dtype' must name int32 or int64");
    if (!ensure_rank(builder, x, 2, "the input"))
        return NULL;
    Sym last = sym_plus(x->shape.dims[1], -1), one = sym_const(builder->pool, 1);
    if (!ENSURE(builder, sym_le(one, x->shape.dims[1]), "shape-mismatch", "there is no class to choose"))
        return NULL;
    Value *peaks = build_reduce(builder, x, REDUCE_MAX, &(Ints){1, {1}});
    Value *sums = build_scan(builder, build_unary(builder, &op_exp, broadcast_sub(builder, x, peaks)),
                             &(ScanAttributes){.kind = SCAN_SUM, .axis = 1});
    Shape shape = {2,
                   {x->shape.dims[0], sym_const(builder->pool, attribute_int(&layer->attributes, "sample_size", 1))}};
    Value *numbers = draw(builder, read_seed(layer, ONNX_FLOAT), DTYPE_F64, &shape);
    numbers = broadcast_mul(builder, numbers, build_slice_axis(builder, sums, 1, last, one));
    return build_cast(builder, address_search(builder, sums, numbers), dtype);
}

static bool is_known_zero(const Value *value) {
    Scalar element;
    return constant_is_uniform(value, &element) && !scalar_cast(element, value->dtype, DTYPE_BOOL).i;
}

/* The fraction of elements to drop, or NULL if it is known to be 0. */
static Value *drop_ratio(Layer *layer, DType dtype) {
    Builder *builder = layer->builder;
    Value *ratio = layer_input(layer, 1), *training = layer_input(layer, 2);
    if (!training || is_known_zero(training) || (ratio && is_known_zero(ratio)))
        return NULL;
    ratio = ratio ? build_cast(builder, broadcast_single(builder, ratio, 0, "the ratio"), dtype)
                  : build_scalar(builder, dtype, 0, (Scalar){.f = 0.5});
    training = broadcast_single(builder, training, 0, "the training mode");
    return broadcast_where(builder, training, ratio, build_number(builder, ratio, 0));
}

static Value *dropout(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    /* Until opset 12 the caller chose whether to train, and inference drops nothing. */
    if (layer->opset < 7)
        attribute_flag(&layer->attributes, "is_test", false);
    if (layer->opset < 12)
        attribute_float(&layer->attributes, "ratio", 0.5);
    RandomAttributes random = layer->opset < 12 ? (RandomAttributes){0} : read_seed(layer, ONNX_INT);
    Value *ratio = drop_ratio(layer, dtype_compute(x->dtype));
    if (!ratio) {
        Value *kept = make_size(builder, sym_const(builder->pool, 1), layer->opset < 10 ? x->dtype : DTYPE_BOOL);
        if (layer_wants_output(layer, 1))
            layer_set_output(layer, 1, broadcast_expand(builder, kept, &x->shape));
        return x;
    }
    Value *kept = broadcast_binary(builder, &op_le, ratio, draw(builder, random, x->dtype, &x->shape));
    layer_set_output(layer, 1, kept);
    Value *scale = broadcast_reciprocal(builder, broadcast_sub(builder, build_number(builder, ratio, 1), ratio));
    Value *scaled = broadcast_mul(builder, low_precision_widen(builder, x), scale);
    return build_cast(builder, broadcast_where(builder, kept, scaled, build_number(builder, scaled, 0)), x->dtype);
}

static const Operator rows[] = {
    {"Bernoulli", 15, 1, 1, 1, FLOATS, bernoulli, NULL},
    {"Dropout", 1, 1, 1, 2, FLOATS | SMALL, dropout, NULL},
    {"Dropout", 12, 1, 3, 2, FLOATS | SMALL, dropout, NULL},
    {"Multinomial", 7, 1, 1, 1, FLOATS, multinomial, NULL},
    {"RandomNormal", 1, 0, 0, 1, 0, random_tensor, &normal},
    {"RandomNormalLike", 1, 1, 1, 1, 0, random_tensor, &normal},
    {"RandomUniform", 1, 0, 0, 1, 0, random_tensor, &uniform},
    {"RandomUniformLike", 1, 1, 1, 1, 0, random_tensor, &uniform},
};

const OperatorFamily onnx_random = {"", rows, COUNT_OF(rows)};
