/* TFLite's recurrent layers. Each reads its state from variable tensors, and leaves the next one there. */
#include "import/tflite/layer.h"
#include "layers/sequence/recurrent.h"
#include "layers/statistics.h"

static Value *activate(Builder *builder, Value *x, double activation, double unused) {
    (void)unused;
    return tflite_activate(builder, x, (int)activation);
}

static Value *sigmoid(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return build_unary(builder, &op_sigmoid, x);
}

static Value *needed(TfliteLayer *layer, int index) {
    return layer->inputs[index] ? layer->inputs[index]
                                : refuse(layer->builder, "invalid-model", "input %d is left out, but is needed", index);
}

/* Old files store a state flat. */
static Value *read_state(TfliteLayer *layer, int index, Sym batch, Sym size) {
    return build_reshape(layer->builder, needed(layer, index), &(Shape){2, {batch, size}});
}

static void write_state(TfliteLayer *layer, int index, Value *next) {
    Builder *builder = layer->builder;
    if (builder->failed)
        return;
    const TfliteTensor *tensor = layer->op->inputs.at[index];
    TfliteVariable *variable = layer->scope->variables[tensor->index];
    if (!variable)
        refuse(builder, "invalid-model", "its state '%s' is not a variable tensor", tensor->name);
    else
        tflite_assign(layer->scope->walk, variable,
                      tflite_quantize(builder, build_reshape(builder, next, &layer->inputs[index]->shape), tensor));
}

/* As [steps, batch, features]. A layer of one step has no axis for them. */
static Value *read_sequence(TfliteLayer *layer, bool is_sequence, bool is_time_major) {
    Builder *builder = layer->builder;
    Value *x = needed(layer, 0);
    if (!ensure_rank(builder, x, is_sequence ? 3 : 2, "the input"))
        return NULL;
    return !is_sequence    ? broadcast_with_rank(builder, x, 3)
           : is_time_major ? x
                           : rearrange_move_axis(builder, x, 0, 1);
}

static Value *write_sequence(Builder *builder, Value *y, bool is_sequence, bool is_time_major) {
    return !is_sequence    ? rearrange_squeeze(builder, y, &(Ints){1, {0}})
           : is_time_major ? y
                           : rearrange_move_axis(builder, y, 0, 1);
}

static Value *rnn(TfliteLayer *layer) {
    enum { WEIGHTS = 1, HIDDEN_WEIGHTS, BIAS, STATE };
    Builder *builder = layer->builder;
    Value **inputs = layer->inputs;
    bool is_sequence = *(const bool *)layer->detail, is_time_major = is_sequence && tflite_flag(layer, 0);
    Value *x = read_sequence(layer, is_sequence, is_time_major);
    if (!x || !ensure_rank(builder, inputs[WEIGHTS], 2, "the weights"))
        return NULL;
    Sym size = inputs[WEIGHTS]->shape.dims[0];
    ensure_shape(builder, inputs[HIDDEN_WEIGHTS], &(Shape){2, {size, size}}, "the recurrent weights");
    ensure_shape(builder, inputs[BIAS], &(Shape){1, {size}}, "the bias");
    Recurrence recurrence = {CELL_RNN,
                             .input = x,
                             .input_weights = inputs[WEIGHTS],
                             .hidden_weights = inputs[HIDDEN_WEIGHTS],
                             .input_bias = inputs[BIAS],
                             .hidden_bias = build_number(builder, inputs[BIAS], 0),
                             .hidden = read_state(layer, STATE, x->shape.dims[1], size),
                             .activations = {{activate, tflite_flag(layer, is_sequence ? 1 : 0), 0}},
                             .wants_outputs = true};
    RecurrenceResults results = recurrent_build(builder, &recurrence);
    write_state(layer, STATE, results.hidden);
    return write_sequence(builder, results.outputs, is_sequence, is_time_major);
}

/* Where an LSTM's tensors are, after the first of them. TFLite orders its gates input, forget, cell, output. */
enum {
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS = 4,
    PEEPHOLES = 8,
    BIASES = 11,
    PROJECTION = 15,
    PROJECTION_BIAS,
    LSTM_TENSORS
};
/* The slots that the options of all LSTMs start with. */
enum { ACTIVATION, CELL_CLIP, PROJECTION_CLIP };

/* One tensor from those of `count` gates, in the core's order. Without an input gate, that is one minus the forget
 * gate, which is the sigmoid of the forget gate's negated sum. */
static Value *join_gates(TfliteLayer *layer, int first, int count, const Shape *shape) {
    Builder *builder = layer->builder;
    Value *forget = needed(layer, first + 1), *admit = layer->inputs[first];
    Value *gates[] = {admit ? admit : build_unary(builder, &op_neg, forget), needed(layer, first + count - 1), forget,
                      count > 3 ? needed(layer, first + 2) : NULL};
    for (int i = 0; i < count; i++)
        ensure_shape(builder, gates[i], shape, "each gate's weights");
    return builder->failed ? NULL : build_concat(builder, gates, count, 0);
}

/* The hidden state is input `state`, and the cell follows it. */
static Value *run_lstm(TfliteLayer *layer, Value *x, int first, int state, bool backwards) {
    Builder *builder = layer->builder;
    Value *recurrent = needed(layer, first + RECURRENT_WEIGHTS + 1), *projection = layer->inputs[first + PROJECTION];
    if (!x || !recurrent || !ensure_rank(builder, recurrent, 2, "the recurrent weights"))
        return NULL;
    Sym size = recurrent->shape.dims[0], shown = projection ? recurrent->shape.dims[1] : size, batch = x->shape.dims[1];
    Shape vector = {1, {size}};
    CellActivation own = {activate, tflite_flag(layer, ACTIVATION), 0};
    Recurrence recurrence = {CELL_LSTM,
                             backwards,
                             x,
                             join_gates(layer, first + INPUT_WEIGHTS, 4, &(Shape){2, {size, x->shape.dims[2]}}),
                             join_gates(layer, first + RECURRENT_WEIGHTS, 4, &(Shape){2, {size, shown}}),
                             join_gates(layer, first + BIASES, 4, &vector),
                             .hidden = read_state(layer, state, batch, shown),
                             .cell = read_state(layer, state + 1, batch, size),
                             .activations = {{sigmoid, 0, 0}, own, own},
                             .cell_limit = tflite_float(layer, CELL_CLIP),
                             .wants_outputs = true};
    recurrence.hidden_bias = build_number(builder, recurrence.input_bias, 0);
    if (layer->inputs[first + PEEPHOLES + 1])
        recurrence.peepholes = join_gates(layer, first + PEEPHOLES, 3, &vector);
    if (projection && ensure_shape(builder, projection, &(Shape){2, {shown, size}}, "the projection")) {
        recurrence.projection =
            (Projection){projection, layer->inputs[first + PROJECTION_BIAS], tflite_float(layer, PROJECTION_CLIP)};
        if (recurrence.projection.bias)
            ensure_shape(builder, recurrence.projection.bias, &(Shape){1, {shown}}, "the projection's bias");
    }
    RecurrenceResults results = recurrent_build(builder, &recurrence);
    write_state(layer, state, results.hidden);
    write_state(layer, state + 1, results.cell);
    return results.outputs;
}

static bool has_inputs_from(const TfliteLayer *layer, int first) {
    for (int i = first; i < layer->input_count; i++)
        if (layer->inputs[i] && shape_static_count(&layer->inputs[i]->shape))
            return true;
    return false;
}

static Value *lstm(TfliteLayer *layer) {
    enum { TIME_MAJOR = 3, STATE = 1 + LSTM_TENSORS };
    bool is_sequence = *(const bool *)layer->detail, is_time_major = is_sequence && tflite_flag(layer, TIME_MAJOR);
    if (has_inputs_from(layer, STATE + 2))
        return refuse(layer->builder, "unsupported-attribute", "Tenon lacks LSTMs with layer normalization");
    Value *y = run_lstm(layer, read_sequence(layer, is_sequence, is_time_major), 1, STATE, false);
    return write_sequence(layer->builder, y, is_sequence, is_time_major);
}

static Value *bidirectional_lstm(TfliteLayer *layer) {
    enum { MERGE_OUTPUTS = 3, TIME_MAJOR, STATE = 1 + 2 * LSTM_TENSORS };
    Builder *builder = layer->builder;
    if (has_inputs_from(layer, STATE + 4))
        return refuse(builder, "unsupported-attribute", "Tenon lacks LSTMs with an auxiliary input");
    bool is_time_major = flat_int(layer->op->options, TIME_MAJOR, DTYPE_U8, 1);
    Value *x = read_sequence(layer, true, is_time_major), *both[2];
    for (int i = 0; i < COUNT_OF(both); i++)
        both[i] = write_sequence(builder, run_lstm(layer, x, 1 + i * LSTM_TENSORS, STATE + 2 * i, i == 1), true,
                                 is_time_major);
    return tflite_flag(layer, MERGE_OUTPUTS) ? build_concat(builder, both, 2, 2) : tflite_yield_all(layer, both, 2);
}

/* Each filter remembers its last responses to the features, and weighs them over time. A unit sums `rank` filters. */
static Value *svdf(TfliteLayer *layer) {
    enum { FEATURE_WEIGHTS = 1, TIME_WEIGHTS, BIAS, STATE };
    enum { RANK, SVDF_ACTIVATION };
    Builder *builder = layer->builder;
    Value *x = needed(layer, 0), *over_time = needed(layer, TIME_WEIGHTS), *features = needed(layer, FEATURE_WEIGHTS);
    int64_t rank = tflite_count(layer, RANK, "rank", 0);
    if (!x || !over_time || !ensure_rank(builder, x, 2, "the input") ||
        !ensure_rank(builder, over_time, 2, "the time weights") ||
        !ensure_rank(builder, features, 2, "the feature weights"))
        return NULL;
    Sym batch = x->shape.dims[0], filters = over_time->shape.dims[0], memory = over_time->shape.dims[1];
    Value *past = build_reshape(builder, needed(layer, STATE), &(Shape){3, {batch, filters, memory}});
    Value *parts[] = {
        build_slice_axis(builder, past, 2, sym_const(builder->pool, 1), sym_plus(memory, -1)),
        broadcast_place(builder, broadcast_matmul(builder, x, rearrange_move_axis(builder, features, 0, 1)), 0, 3)};
    Value *next = build_concat(builder, parts, 2, 2);
    write_state(layer, STATE, next);
    Value *terms = build_reshape(builder, broadcast_mul(builder, next, over_time),
                                 &(Shape){3, {batch, sym_over(filters, rank), sym_times(memory, rank)}});
    Value *y =
        rearrange_squeeze(builder, statistics_reduce(builder, terms, REDUCE_SUM, &(Ints){1, {2}}), &(Ints){1, {2}});
    return tflite_activate(builder, statistics_affine(builder, y, NULL, layer->inputs[BIAS], 1),
                           tflite_flag(layer, SVDF_ACTIVATION));
}

static const bool sequence = true, step = false;

static const TfliteRow rows[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", 48, 48, TFLITE_GAPS, bidirectional_lstm, NULL},
    {"LSTM", 20, 24, TFLITE_GAPS, lstm, &step},
    {"RNN", 5, 5, 0, rnn, &step},
    {"SVDF", 5, 5, TFLITE_GAPS, svdf, NULL},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 20, 24, TFLITE_GAPS, lstm, &sequence},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", 5, 5, 0, rnn, &sequence},
};

const TfliteFamily tflite_recurrences = {rows, COUNT_OF(rows)};
