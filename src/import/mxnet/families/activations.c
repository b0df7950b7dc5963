/* MXNet's activations, and its loss layers, which at inference are only activations. */
#include "import/mxnet/layer.h"
#include "layers/activation.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

enum { RELU, SIGMOID, TANH, SOFTRELU, SOFTSIGN };

static Value *activate(Builder *builder, Value *x, int kind) {
    if (kind == SIGMOID || kind == TANH)
        return build_unary(builder, kind == TANH ? &op_tanh : &op_sigmoid, x);
    return (kind == RELU ? activation_relu : kind == SOFTRELU ? activation_softplus : activation_softsign)(builder, x);
}

static Value *activation(MxnetLayer *layer) {
    static const char *const kinds[] = {"relu", "sigmoid", "tanh", "softrelu", "softsign", NULL};
    int kind = attribute_require(&layer->attributes, "act_type")
                   ? attribute_supported_choice(&layer->attributes, "act_type", kinds)
                   : RELU;
    return activate(layer->builder, layer->inputs[0], kind);
}

static Value *fixed_activation(MxnetLayer *layer) {
    return activate(layer->builder, layer->inputs[0], *(const int *)layer->detail);
}

/* A 1-D slope runs along the channels. The axes of any other slope line up from the batch axis on. */
static Value *learnt_slopes(MxnetLayer *layer) {
    if (!mxnet_expect_inputs(layer, 2))
        return NULL;
    const Value *x = layer->inputs[0];
    Value *slopes = layer->inputs[1];
    int axis = slopes->shape.rank == 1 && x->shape.rank > 1;
    return broadcast_fit_to(layer->builder, build_cast(layer->builder, slopes, x->dtype), x, axis, "the slope");
}

static Value *leaky_relu(MxnetLayer *layer) {
    enum { LEAKY, PRELU, RRELU, ELU, SELU, GELU };
    static const char *const kinds[] = {"leaky", "prelu", "rrelu", "elu", "selu", "gelu", NULL};
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    double slope = attribute_float(&layer->attributes, "slope", 0.25);
    double middle = (attribute_float(&layer->attributes, "lower_bound", 0.125) +
                     attribute_float(&layer->attributes, "upper_bound", 0.334)) /
                    2;
    switch (attribute_choice(&layer->attributes, "act_type", kinds)) {
    case PRELU:
        return activation_prelu(builder, x, learnt_slopes(layer));
    case RRELU:
        return activation_prelu(builder, x, build_number(builder, x, middle));
    case ELU:
        return activation_elu(builder, x, slope, 1);
    case SELU:
        return broadcast_with_number(builder, &op_mul, activation_elu(builder, x, 1.6732632423543772, 1),
                                     1.0507009873554805);
    case GELU:
        return activation_gelu(builder, x, false);
    default:
        return activation_prelu(builder, x, build_number(builder, x, slope));
    }
}

static Value *hard_sigmoid(MxnetLayer *layer) {
    double alpha = attribute_float(&layer->attributes, "alpha", 0.2),
           beta = attribute_float(&layer->attributes, "beta", 0.5);
    return activation_hard_sigmoid(layer->builder, layer->inputs[0], alpha, beta);
}

enum { SOFTMAX, LOG_SOFTMAX, SOFTMIN };

static Value *softmax(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int kind = *(const int *)layer->detail, axis = mxnet_axis(layer, "axis", -1);
    double temperature = attribute_float(&layer->attributes, "temperature", 1) * (kind == SOFTMIN ? -1 : 1);
    DType dtype = mxnet_dtype(layer, "dtype", x->dtype);
    attribute_refuse_flag(&layer->attributes, "use_length");
    x = low_precision_widen(builder, x);
    if (temperature != 1)
        x = broadcast_with_number(builder, &op_div, x, temperature);
    return build_cast(builder, (kind == LOG_SOFTMAX ? statistics_log_softmax : statistics_softmax)(builder, x, axis),
                      dtype);
}

static Value *softmax_along(MxnetLayer *layer, Value *x, int axis) {
    return x ? statistics_softmax(layer->builder, x, attribute_check_axis(layer->builder, axis, x->shape.rank)) : NULL;
}

/* By default the softmax covers all axes but the batch. */
static Value *softmax_output(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool by_channel = attribute_flag(&layer->attributes, "multi_output", false),
         by_row = attribute_flag(&layer->attributes, "preserve_shape", false);
    if (by_channel || by_row)
        return softmax_along(layer, x, by_channel ? 1 : -1);
    ensure_rank_at_least(builder, x, 1, "the input");
    return build_reshape(builder, softmax_along(layer, rearrange_flatten(builder, x, 1), 1), &x->shape);
}

/* Despite its name, the mode "instance" is over the last axis alone. */
static Value *softmax_activation(MxnetLayer *layer) {
    bool by_channel = attribute_choice(&layer->attributes, "mode", (const char *const[]){"instance", "channel", NULL});
    return softmax_along(layer, layer->inputs[0], by_channel ? 1 : -1);
}

static Value *identity(MxnetLayer *layer) {
    return layer->inputs[0];
}

/* The mode "always" would drop elements outside training too. */
static Value *dropout(MxnetLayer *layer) {
    attribute_supported_choice(&layer->attributes, "mode", (const char *const[]){"training", NULL});
    return layer->inputs[0];
}

#define KIND(kind) (&(const int){kind})

enum { SMOOTH = MXNET_FLOATS | MXNET_WIDENED };

static const MxnetOperator rows[] = {
    {"Activation", 1, 1, SMOOTH, activation, NULL, NULL},
    {"relu", 1, 1, 0, fixed_activation, KIND(RELU), NULL},
    {"softsign", 1, 1, SMOOTH, fixed_activation, KIND(SOFTSIGN), NULL},
    {"LeakyReLU", 1, 2, SMOOTH | MXNET_WEIGHTED, leaky_relu, NULL, NULL},
    {"hard_sigmoid", 1, 1, SMOOTH, hard_sigmoid, NULL, NULL},
    {"softmax", 1, 2, MXNET_FLOATS, softmax, KIND(SOFTMAX), NULL},
    {"log_softmax", 1, 1, MXNET_FLOATS, softmax, KIND(LOG_SOFTMAX), NULL},
    {"softmin", 1, 1, MXNET_FLOATS, softmax, KIND(SOFTMIN), NULL},
    {"SoftmaxActivation", 1, 1, SMOOTH, softmax_activation, NULL, NULL},
    {"SoftmaxOutput Softmax", 1, 1, SMOOTH | MXNET_LABELLED, softmax_output, NULL,
     "grad_scale ignore_label use_ignore normalization out_grad smooth_alpha"},
    {"LogisticRegressionOutput", 1, 1, SMOOTH | MXNET_LABELLED, fixed_activation, KIND(SIGMOID), NULL},
    {"LinearRegressionOutput MAERegressionOutput SVMOutput", 1, 1, MXNET_LABELLED, identity, NULL, NULL},
    {"Dropout", 1, 1, 0, dropout, NULL, "p axes"},
    {"_copy identity BlockGrad stop_gradient MakeLoss make_loss", 1, 1, 0, identity, NULL, NULL},
};

const MxnetFamily mxnet_activations = {rows, COUNT_OF(rows)};
