/* The fused operators that ONNX Runtime's optimiser writes. Each is decomposed, and Tenon's own pass fuses the
 * parts. */
#include "import/onnx/layer.h"
#include "layers/activation.h"
#include "layers/rearrange.h"

#include <math.h>

static Value *biased_input(Layer *layer) {
    Value *x = layer->inputs[0], *bias = layer_input(layer, 1);
    return bias ? broadcast_add(layer->builder, x, broadcast_fit(layer->builder, bias, &x->shape, "the bias")) : x;
}

static Value *gelu(Layer *layer) {
    return activation_gelu(layer->builder, biased_input(layer), false);
}

static Value *fast_gelu(Layer *layer) {
    return activation_gelu(layer->builder, biased_input(layer), true);
}

static Value *quick_gelu(Layer *layer) {
    return activation_swish(layer->builder, layer->inputs[0], attribute_float(&layer->attributes, "alpha", 1.702));
}

/* Applies the attribute "activation". Its parameters are those of the operator of that name, in order. */
static Value *activate(Layer *layer, Value *x, const double parameters[3]) {
    enum { NONE, RELU, TANH, SIGMOID, SOFTPLUS, SOFTSIGN, LEAKY_RELU, HARD_SIGMOID, CLIP, ELU, SELU, THRESHOLDED_RELU };
    static const char *const names[] = {"",          "Relu",        "Tanh", "Sigmoid", "Softplus", "Softsign",
                                        "LeakyRelu", "HardSigmoid", "Clip", "Elu",     "Selu",     "ThresholdedRelu",
                                        NULL};
    Builder *builder = layer->builder;
    int kind = attribute_supported_choice(&layer->attributes, "activation", names);
    if (kind >= LEAKY_RELU &&
        (isnan(parameters[0]) || ((kind == HARD_SIGMOID || kind == CLIP) && isnan(parameters[1])) ||
         (kind == SELU && isnan(parameters[2]))))
        return refuse(builder, "invalid-attribute", "a parameter of its activation %s is missing", names[kind]);
    switch (kind) {
    case NONE:
        return x;
    case LEAKY_RELU:
        return activation_prelu(builder, x, build_number(builder, x, parameters[0]));
    case HARD_SIGMOID:
        return activation_hard_sigmoid(builder, x, parameters[0], parameters[1]);
    case CLIP:
        return broadcast_clip(builder, x, parameters[0], parameters[1]);
    case ELU:
        return activation_elu(builder, x, parameters[0], 1);
    case SELU:
        return broadcast_with_number(builder, &op_mul, activation_elu(builder, x, parameters[0], 1), parameters[2]);
    case THRESHOLDED_RELU:
        return broadcast_where(builder, broadcast_with_number(builder, &op_le, x, parameters[0]),
                               build_number(builder, x, 0), x);
    default:
        return layer_apply(layer, names[kind], &x, 1)[0];
    }
}

static Value *fused_conv(Layer *layer) {
    const OnnxAttribute *given = layer_attribute(layer, "activation_params", ONNX_FLOATS);
    double parameters[3];
    for (int i = 0; i < COUNT_OF(parameters); i++)
        parameters[i] = given && i < given->numbers.count ? given->numbers.at[i] : NAN;
    Value *y = layer_apply(layer, "Conv", layer->inputs, layer->input_count)[0], *residual = layer_input(layer, 3);
    return activate(layer, residual ? broadcast_add(layer->builder, y, residual) : y, parameters);
}

static Value *fused_gemm(Layer *layer) {
    double parameters[] = {attribute_float(&layer->attributes, "activation_alpha", NAN),
                           attribute_float(&layer->attributes, "activation_beta", NAN),
                           attribute_float(&layer->attributes, "activation_gamma", NAN)};
    return activate(layer, layer_apply(layer, "Gemm", layer->inputs, layer->input_count)[0], parameters);
}

/* Transposing the batch moves the first axis behind the other batch axes, where it holds the rows. */
static Value *matmul_operand(Layer *layer, int index, const char *transposes, const char *transposes_batch) {
    Value *x = layer->inputs[index];
    int rank = x->shape.rank;
    if (attribute_flag(&layer->attributes, transposes_batch, false) && rank > 2)
        x = rearrange_move_axis(layer->builder, x, 0, rank - 2);
    return attribute_flag(&layer->attributes, transposes, false) && rank > 1
               ? rearrange_move_axis(layer->builder, x, rank - 1, rank - 2)
               : x;
}

static Value *fused_matmul(Layer *layer) {
    Value *a = matmul_operand(layer, 0, "transA", "transBatchA"),
          *b = matmul_operand(layer, 1, "transB", "transBatchB");
    return broadcast_with_number(layer->builder, &op_mul, broadcast_matmul(layer->builder, a, b),
                                 attribute_float(&layer->attributes, "alpha", 1));
}

static const Operator rows[] = {
    {"BiasGelu", 1, 2, 2, 1, FLOATS | WIDENED, gelu, NULL},
    {"FastGelu", 1, 1, 2, 1, FLOATS | WIDENED, fast_gelu, NULL},
    {"FusedConv", 1, 2, 4, 1, FLOATS | WIDENED, fused_conv, NULL},
    {"FusedGemm", 1, 2, 3, 1, FLOATS | WIDENED, fused_gemm, NULL},
    {"FusedMatMul", 1, 2, 2, 1, FLOATS | WIDENED, fused_matmul, NULL},
    {"Gelu", 1, 1, 1, 1, FLOATS | WIDENED, gelu, NULL},
    {"QuickGelu", 1, 1, 1, 1, FLOATS | WIDENED, quick_gelu, NULL},
};

const OperatorFamily onnx_microsoft_fused = {"com.microsoft", rows, COUNT_OF(rows)};
