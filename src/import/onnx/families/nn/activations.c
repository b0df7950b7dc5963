/* ONNX's activation functions, with the softmax family and Dropout. */
#include "import/onnx/layer.h"
#include "layers/activation.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

static Value *core_function(Layer *layer) {
    return build_unary(layer->builder, layer->detail, layer->inputs[0]);
}

static Value *relu(Layer *layer) {
    return activation_relu(layer->builder, layer->inputs[0]);
}

static Value *leaky_relu(Layer *layer) {
    Value *x = layer->inputs[0];
    return activation_prelu(layer->builder, x,
                            build_number(layer->builder, x, attribute_float(&layer->attributes, "alpha", 0.01)));
}

static Value *prelu(Layer *layer) {
    Value *x = layer->inputs[0], *slope = layer->inputs[1];
    /* Before opset 7 a list of slopes ran along the channels; since then it broadcasts along the last axis. */
    if (layer->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 2)
        slope = broadcast_place(layer->builder, slope, 1, x->shape.rank);
    return activation_prelu(layer->builder, x, slope);
}

static Value *thresholded_relu(Layer *layer) {
    return activation_threshold(layer->builder, layer->inputs[0], attribute_float(&layer->attributes, "alpha", 1));
}

static Value *elu(Layer *layer) {
    return activation_elu(layer->builder, layer->inputs[0], attribute_float(&layer->attributes, "alpha", 1), 1);
}

static Value *celu(Layer *layer) {
    double alpha = attribute_float(&layer->attributes, "alpha", 1);
    return activation_elu(layer->builder, layer->inputs[0], alpha, alpha);
}

static Value *selu(Layer *layer) {
    bool rounded = layer->opset < 6;
    double alpha = attribute_float(&layer->attributes, "alpha", rounded ? 1.6732 : 1.6732632423543772);
    double gamma = attribute_float(&layer->attributes, "gamma", rounded ? 1.0507 : 1.0507009873554805);
    return broadcast_with_number(layer->builder, &op_mul, activation_elu(layer->builder, layer->inputs[0], alpha, 1),
                                 gamma);
}

static Value *hard_sigmoid(Layer *layer) {
    double alpha = attribute_float(&layer->attributes, "alpha", 0.2),
           beta = attribute_float(&layer->attributes, "beta", 0.5);
    return activation_hard_sigmoid(layer->builder, layer->inputs[0], alpha, beta);
}

static Value *hard_swish(Layer *layer) {
    Value *x = layer->inputs[0];
    return broadcast_mul(layer->builder, x, activation_hard_sigmoid(layer->builder, x, 1.0 / 6, 0.5));
}

static Value *gelu(Layer *layer) {
    bool by_tanh = attribute_choice(&layer->attributes, "approximate", (const char *const[]){"none", "tanh", NULL});
    return activation_gelu(layer->builder, layer->inputs[0], by_tanh);
}

static Value *swish(Layer *layer) {
    return activation_swish(layer->builder, layer->inputs[0], attribute_float(&layer->attributes, "alpha", 1));
}

static Value *gated_gelu(Layer *layer) {
    return broadcast_mul(layer->builder, gelu(layer), layer->inputs[1]);
}

static Value *gated_swish(Layer *layer) {
    return broadcast_mul(layer->builder, swish(layer), layer->inputs[1]);
}

static Value *softplus(Layer *layer) {
    return activation_softplus(layer->builder, layer->inputs[0]);
}

static Value *mish(Layer *layer) {
    return broadcast_mul(layer->builder, layer->inputs[0], build_unary(layer->builder, &op_tanh, softplus(layer)));
}

static Value *softsign(Layer *layer) {
    return activation_softsign(layer->builder, layer->inputs[0]);
}

static Value *shrink(Layer *layer) {
    Builder *builder = layer->builder;
    DType dtype = layer->inputs[0]->dtype;
    double bias = attribute_float(&layer->attributes, "bias", 0),
           threshold = attribute_float(&layer->attributes, "lambd", 0.5);
    Value *x = build_cast(builder, layer->inputs[0], dtype_is_float(dtype) ? dtype : DTYPE_F64);
    Value *below = broadcast_with_number(builder, &op_lt, x, -threshold);
    Value *above = build_binary(builder, &op_lt, build_number(builder, x, threshold), x);
    Value *lowered = broadcast_with_number(builder, &op_sub, x, bias),
          *raised = broadcast_with_number(builder, &op_add, x, bias);
    Value *rest = broadcast_where(builder, above, lowered, build_number(builder, x, 0));
    return build_cast(builder, broadcast_where(builder, below, raised, rest), dtype);
}

/* Before opset 13 these functions ran over all axes from `axis` on, taken together. */
static Value *along_axis(Layer *layer, Value *(*function)(Builder *builder, Value *x, int axis)) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = attribute_axis(&layer->attributes, "axis", layer->opset < 13 ? 1 : -1, x->shape.rank);
    if (builder->failed)
        return NULL;
    if (layer->opset >= 13 || sym_is(shape_product(builder->pool, &x->shape, axis + 1, x->shape.rank), 1))
        return function(builder, x, axis);
    return build_reshape(builder, function(builder, rearrange_flatten(builder, x, axis), 1), &x->shape);
}

static Value *softmax(Layer *layer) {
    return along_axis(layer, statistics_softmax);
}

static Value *log_softmax(Layer *layer) {
    return along_axis(layer, statistics_log_softmax);
}

static Value *mark_first_maximum(Builder *builder, Value *x, int axis) {
    Value *first = statistics_extreme_index(builder, x, REDUCE_MAX, axis, false);
    if (!first)
        return NULL;
    Value *positions = make_arange(builder, x->shape.dims[axis], axis, x->shape.rank);
    return build_cast(builder, broadcast_binary(builder, &op_eq, positions, first), x->dtype);
}

static Value *hardmax(Layer *layer) {
    return along_axis(layer, mark_first_maximum);
}

static const Operator rows[] = {
    {"Celu", 12, 1, 1, 1, FLOATS | WIDENED, celu, NULL},
    {"Elu", 1, 1, 1, 1, FLOATS | WIDENED, elu, NULL},
    {"GeGLU", 29, 2, 2, 1, FLOATS | WIDENED, gated_gelu, NULL},
    {"Gelu", 20, 1, 1, 1, FLOATS | WIDENED, gelu, NULL},
    {"HardSigmoid", 1, 1, 1, 1, FLOATS | WIDENED, hard_sigmoid, NULL},
    {"HardSwish", 14, 1, 1, 1, FLOATS | WIDENED, hard_swish, NULL},
    {"Hardmax", 1, 1, 1, 1, FLOATS, hardmax, NULL},
    {"LeakyRelu", 1, 1, 1, 1, FLOATS | WIDENED, leaky_relu, NULL},
    {"LogSoftmax", 1, 1, 1, 1, FLOATS | WIDENED, log_softmax, NULL},
    {"Mish", 18, 1, 1, 1, FLOATS | WIDENED, mish, NULL},
    {"PRelu", 1, 2, 2, 1, NUMBERS, prelu, NULL},
    {"Relu", 1, 1, 1, 1, NUMBERS, relu, NULL},
    {"Selu", 1, 1, 1, 1, FLOATS | WIDENED, selu, NULL},
    {"Shrink", 9, 1, 1, 1, NUMBERS | WIDENED, shrink, NULL},
    {"Sigmoid", 1, 1, 1, 1, FLOATS, core_function, &op_sigmoid},
    {"Softmax", 1, 1, 1, 1, FLOATS | WIDENED, softmax, NULL},
    {"Softplus", 1, 1, 1, 1, FLOATS | WIDENED, softplus, NULL},
    {"Softsign", 1, 1, 1, 1, FLOATS | WIDENED, softsign, NULL},
    {"SwiGLU", 28, 2, 2, 1, FLOATS | WIDENED, gated_swish, NULL},
    {"Swish", 24, 1, 1, 1, FLOATS | WIDENED, swish, NULL},
    {"Tanh", 1, 1, 1, 1, FLOATS, core_function, &op_tanh},
    {"ThresholdedRelu", 10, 1, 1, 1, FLOATS | WIDENED, thresholded_relu, NULL},
};

const OperatorFamily onnx_activations = {"", rows, COUNT_OF(rows)};
