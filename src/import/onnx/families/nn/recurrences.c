/* ONNX's RNN, GRU and LSTM, and ONNX Runtime's DynamicQuantizeLSTM. */
#include "import/onnx/layer.h"
#include "layers/activation.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/repeat.h"
#include "layers/sequence/recurrent.h"

#include <inttypes.h>
#include <string.h>

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, P, W_SCALE, W_ZERO, R_SCALE, R_ZERO };
typedef enum { FORWARD, REVERSE, BIDIRECTIONAL } Direction;

/* Activations. */

static Value *affine(Builder *builder, Value *x, double alpha, double beta) {
    return broadcast_with_number(builder, &op_add, broadcast_with_number(builder, &op_mul, x, alpha), beta);
}

static Value *scaled_tanh(Builder *builder, Value *x, double alpha, double beta) {
    Value *inner = broadcast_with_number(builder, &op_mul, x, beta);
    return broadcast_with_number(builder, &op_mul, build_unary(builder, &op_tanh, inner), alpha);
}

/* Defines an activation that ignores alpha, beta or both. */
#define ACTIVATION(name, result)                                                \
    static Value *name(Builder *builder, Value *x, double alpha, double beta) { \
        (void)alpha, (void)beta;                                                \
        return result;                                                          \
    }
ACTIVATION(relu, activation_relu(builder, x))
ACTIVATION(hyperbolic_tangent, build_unary(builder, &op_tanh, x))
ACTIVATION(sigmoid, build_unary(builder, &op_sigmoid, x))
ACTIVATION(leaky_relu, activation_prelu(builder, x, build_number(builder, x, alpha)))
ACTIVATION(thresholded_relu, activation_threshold(builder, x, alpha))
ACTIVATION(elu, activation_elu(builder, x, alpha, 1))
ACTIVATION(softsign, activation_softsign(builder, x))
ACTIVATION(softplus, activation_softplus(builder, x))

typedef struct NamedActivation {
    const char *name;
    int parameter_count;
    CellActivation usual;
} NamedActivation;

static const NamedActivation named_activations[] = {
    {"Sigmoid", 0, {sigmoid, 0, 0}},
    {"Tanh", 0, {hyperbolic_tangent, 0, 0}},
    {"Relu", 0, {relu, 0, 0}},
    {"Softsign", 0, {softsign, 0, 0}},
    {"Softplus", 0, {softplus, 0, 0}},
    {"LeakyRelu", 1, {leaky_relu, 0.01, 0}},
    {"ThresholdedRelu", 1, {thresholded_relu, 1, 0}},
    {"Elu", 1, {elu, 1, 0}},
    {"Affine", 2, {affine, 1, 0}},
    {"ScaledTanh", 2, {scaled_tanh, 1, 1}},
    {"HardSigmoid", 2, {activation_hard_sigmoid, 0.2, 0.5}},
};

static const NamedActivation *find_activation(Layer *layer, const char *name) {
    for (int i = 0; i < COUNT_OF(named_activations); i++)
        if (!strcasecmp(name, named_activations[i].name))
            return &named_activations[i];
    refuse(layer->builder, "invalid-attribute", "there is no activation '%s' for a recurrent layer", name);
    return named_activations;
}

static double next_parameter(const OnnxAttribute *list, int *used, double otherwise) {
    return list && *used < list->numbers.count ? list->numbers.at[(*used)++] : otherwise;
}

/* Each activation that has an alpha or a beta takes the next one from that list. */
static void read_activations(Layer *layer, Recurrence *directions, int count) {
    CellKind kind = directions->kind;
    int each = kind == CELL_RNN ? 1 : (int)kind - 1, alphas_used = 0, betas_used = 0;
    const OnnxAttribute *names = layer_attribute(layer, "activations", ONNX_STRINGS);
    const OnnxAttribute *alphas = layer_attribute(layer, "activation_alpha", ONNX_FLOATS);
    const OnnxAttribute *betas = layer_attribute(layer, "activation_beta", ONNX_FLOATS);
    int given = names ? names->strings.count : 0;
    /* An RNN's default has two names whatever its direction, and exporters write it out. */
    if (given && given != each * count && !(kind == CELL_RNN && given == 2)) {
        attribute_check_length(layer->builder, "activations", given, each * count);
        return;
    }
    for (int i = 0; i < each * count; i++) {
        const char *usual = kind != CELL_RNN && i % each == 0 ? "Sigmoid" : "Tanh";
        const NamedActivation *named = find_activation(layer, given ? names->strings.at[i] : usual);
        CellActivation activation = named->usual;
        if (named->parameter_count > 0)
            activation.alpha = next_parameter(alphas, &alphas_used, activation.alpha);
        if (named->parameter_count > 1)
            activation.beta = next_parameter(betas, &betas_used, activation.beta);
        directions[i / each].activations[i % each] = activation;
    }
}

/* Operands. */

/* Checks that an input, if it is present, has `shape`, and gives it those very sizes. */
static void fit_input(Layer *layer, int index, const char *name, Shape shape) {
    Builder *builder = layer->builder;
    Value *input = layer_input(layer, index);
    if (!input || builder->failed)
        return;
    Sym fits = sym_const(builder->pool, input->shape.rank == shape.rank);
    for (int axis = 0; axis < shape.rank && input->shape.rank == shape.rank; axis++)
        fits = sym_and(fits, sym_eq(input->shape.dims[axis], shape.dims[axis]));
    if (ENSURE(builder, fits, "shape-mismatch", "the input '%s' must have shape %s, but has %s", name,
               describe_shape(builder, &shape), describe_shape(builder, &input->shape)))
        layer->inputs[index] = build_reshape(builder, low_precision_widen(builder, input), &shape);
}

static void check_lengths(Builder *builder, Value *lengths, Sym steps) {
    if (!ensure_integer(builder, lengths, "the input 'sequence_lens'"))
        return;
    Value *wide = build_cast(builder, lengths, DTYPE_I64);
    Value *short_enough = broadcast_binary(builder, &op_le, wide, make_size(builder, steps, DTYPE_I64));
    Value *valid = broadcast_binary(builder, &op_and, short_enough,
                                    broadcast_binary(builder, &op_le, build_number(builder, wide, 0), wide));
    const Sym *all = build_elements(builder, build_reduce(builder, valid, REDUCE_MIN, &(Ints){1, {0}}));
    if (all)
        (void)ENSURE(builder, *all, "index-out-of-range", "a sequence length is negative, or more than the input has");
}

/* Leaves X as [steps, batch, features] and the states as [directions, batch, hidden]. */
static bool fit_inputs(Layer *layer, CellKind kind, int count, bool batch_first) {
    Builder *builder = layer->builder;
    Value **inputs = layer->inputs;
    for (int i = W; i < layer->input_count && i <= P; i++)
        if (i != SEQUENCE_LENS && inputs[i] && inputs[i]->dtype != inputs[X]->dtype)
            refuse(builder, "type-mismatch", "input %d is %s, but the first is %s", i, dtype_name(inputs[i]->dtype),
                   dtype_name(inputs[X]->dtype));
    for (int i = X; i <= R; i++)
        if (!inputs[i] ||
            !ensure_rank(builder, inputs[i], 3, (const char *[]){"the input 'X'", "the input 'W'", "the input 'R'"}[i]))
            return false;
    Sym directions = sym_const(builder->pool, count), features = inputs[W]->shape.dims[2];
    Sym hidden = layer_has(layer, "hidden_size")
                     ? sym_const(builder->pool, attribute_int(&layer->attributes, "hidden_size", 0))
                     : inputs[R]->shape.dims[2];
    Sym steps = inputs[X]->shape.dims[batch_first], batch = inputs[X]->shape.dims[!batch_first];
    Shape state = {3, {batch_first ? batch : directions, batch_first ? directions : batch, hidden}};
    fit_input(layer, R, "R", (Shape){3, {directions, sym_times(hidden, kind), hidden}});
    fit_input(layer, W, "W", (Shape){3, {directions, sym_times(hidden, kind), features}});
    fit_input(layer, X, "X", (Shape){3, {inputs[X]->shape.dims[0], inputs[X]->shape.dims[1], features}});
    fit_input(layer, B, "B", (Shape){2, {directions, sym_times(hidden, INT64_C(2) * kind)}});
    fit_input(layer, SEQUENCE_LENS, "sequence_lens", (Shape){1, {batch}});
    fit_input(layer, INITIAL_H, "initial_h", state);
    fit_input(layer, INITIAL_C, "initial_c", state);
    fit_input(layer, P, "P", (Shape){2, {directions, sym_times(hidden, 3)}});
    if (layer_input(layer, SEQUENCE_LENS))
        check_lengths(builder, inputs[SEQUENCE_LENS], steps);
    for (int i = 0; batch_first && i < layer->input_count; i++)
        if (inputs[i] && (i == X || i == INITIAL_H || i == INITIAL_C))
            inputs[i] = rearrange_move_axis(builder, inputs[i], 0, 1);
    return !builder->failed;
}

static Value *direction_of(Layer *layer, int index, int direction) {
    Value *input = layer_input(layer, index);
    return input ? repeat_element(layer->builder, input, 0, sym_const(layer->builder->pool, direction), false) : NULL;
}

static void take_operands(Layer *layer, int direction, Recurrence *recurrence) {
    Builder *builder = layer->builder;
    recurrence->input = layer->inputs[X];
    recurrence->lengths = layer_input(layer, SEQUENCE_LENS);
    recurrence->input_weights = direction_of(layer, W, direction);
    recurrence->hidden_weights = direction_of(layer, R, direction);
    recurrence->hidden = direction_of(layer, INITIAL_H, direction);
    recurrence->cell = direction_of(layer, INITIAL_C, direction);
    recurrence->peepholes = direction_of(layer, P, direction);
    Value *biases = direction_of(layer, B, direction);
    if (biases) {
        Sym half = layer->inputs[W]->shape.dims[1];
        recurrence->input_bias = build_slice_axis(builder, biases, 0, sym_const(builder->pool, 0), half);
        recurrence->hidden_bias = build_slice_axis(builder, biases, 0, half, half);
    }
}

static Recurrence read_options(Layer *layer, CellKind kind) {
    enum { FIRST_OPSET_WITHOUT_OUTPUT_SEQUENCE = 7 };
    if (layer->opset < FIRST_OPSET_WITHOUT_OUTPUT_SEQUENCE) /* it only says whether the first output is named */
        attribute_int(&layer->attributes, "output_sequence", 0);
    Recurrence options = {
        .kind = kind, .clips = layer_has(layer, "clip"), .wants_outputs = layer_wants_output(layer, 0)};
    options.quantizes = layer->input_count > W_SCALE;
    options.clip = attribute_float(&layer->attributes, "clip", 0);
    options.couples_gates = kind == CELL_LSTM && attribute_flag(&layer->attributes, "input_forget", false);
    options.linear_before_reset =
        kind == CELL_GRU && layer->opset >= 3 && attribute_flag(&layer->attributes, "linear_before_reset", false);
    if (!(options.clip >= 0))
        refuse(layer->builder, "invalid-attribute", "'clip' cannot be negative");
    return options;
}

static Value *recurrence(Layer *layer) {
    Builder *builder = layer->builder;
    CellKind kind = *(const CellKind *)layer->detail;
    DType dtype = layer->inputs[X]->dtype;
    Direction direction = attribute_choice(&layer->attributes, "direction",
                                           (const char *const[]){"forward", "reverse", "bidirectional", NULL});
    int count = direction == BIDIRECTIONAL ? 2 : 1;
    int64_t layout = layer->opset >= 14 ? attribute_int(&layer->attributes, "layout", 0) : 0;
    if (layout != 0 && layout != 1)
        return refuse(builder, "invalid-attribute", "'layout' must be 0 or 1, not %" PRId64, layout);
    Recurrence directions[2];
    directions[0] = directions[1] = read_options(layer, kind);
    read_activations(layer, directions, count);
    if (!fit_inputs(layer, kind, count, layout))
        return NULL;
    Value *parts[3][2];
    for (int i = 0; i < count; i++) {
        directions[i].backwards = direction == REVERSE || i == 1;
        take_operands(layer, i, &directions[i]);
        RecurrenceResults results = recurrent_build(builder, &directions[i]);
        parts[0][i] = results.outputs, parts[1][i] = results.hidden, parts[2][i] = results.cell;
    }
    for (int output = 0; output < COUNT_OF(parts); output++) {
        if (!layer_wants_output(layer, output))
            continue;
        int axis = output == 0; /* of the directions; that of the batch follows it */
        for (int i = 0; i < count; i++)
            parts[output][i] = rearrange_unsqueeze(builder, parts[output][i], &(Ints){1, {axis}});
        Value *joined = builder->failed ? NULL : build_concat(builder, parts[output], count, axis);
        joined = layout ? rearrange_move_axis(builder, joined, axis + 1, 0) : joined;
        layer_set_output(layer, output, build_cast(builder, joined, dtype));
    }
    return layer->outputs[0];
}

static const Operator rows[] = {
    {"GRU", 1, 3, 6, 2, FLOATS, recurrence, &(const CellKind){CELL_GRU}},
    {"LSTM", 1, 3, 8, 3, FLOATS, recurrence, &(const CellKind){CELL_LSTM}},
    {"RNN", 1, 3, 6, 2, FLOATS, recurrence, &(const CellKind){CELL_RNN}},
};

const OperatorFamily onnx_recurrences = {"", rows, COUNT_OF(rows)};

/* Turns [directions, depth, gates] integers into an LSTM's weights. A parameter is for a direction, or for a gate. */
static void dequantize_weights(Layer *layer, int index, int scale_index, const char *name) {
    Builder *builder = layer->builder;
    Value *weights = layer->inputs[index], *parameters[2];
    if (!ensure_rank(builder, weights, 3, name) || !ensure_integer(builder, weights, name))
        return;
    for (int i = 0; i < COUNT_OF(parameters); i++) {
        Value *given = layer_input(layer, scale_index + i);
        if (!given) {
            refuse(builder, "invalid-model", "input %d cannot be left out", scale_index + i);
            return;
        }
        given = given->shape.rank == 2 ? rearrange_unsqueeze(builder, given, &(Ints){1, {1}})
                                       : broadcast_place(builder, given, 0, 3);
        parameters[i] = broadcast_fit(builder, given, &weights->shape, i ? "a zero point" : "a scale");
    }
    weights = build_ternary(builder, &op_dequantize, weights, parameters[0], parameters[1]);
    layer->inputs[index] = rearrange_move_axis(builder, weights, 2, 1);
}

static Value *quantized_lstm(Layer *layer) {
    dequantize_weights(layer, W, W_SCALE, "the input 'W'");
    dequantize_weights(layer, R, R_SCALE, "the input 'R'");
    return layer->builder->failed ? NULL : recurrence(layer);
}

static const Operator microsoft_rows[] = {
    {"DynamicQuantizeLSTM", 1, 3, 12, 3, FLOATS, quantized_lstm, &(const CellKind){CELL_LSTM}},
};

const OperatorFamily onnx_microsoft_recurrences = {"com.microsoft", microsoft_rows, COUNT_OF(microsoft_rows)};
