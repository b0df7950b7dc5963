/* ATen's recurrent layers and their cells. */
#include "layers/sequence/recurrent.h"

#include "import/torch/call.h"
#include "layers/activation.h"
#include "layers/rearrange.h"

static Value *logistic(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return build_unary(builder, &op_sigmoid, x);
}

static Value *hyperbolic(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return build_unary(builder, &op_tanh, x);
}

static Value *rectifier(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return activation_relu(builder, x);
}

typedef struct CellType {
    CellKind kind;
    Value *(*first_activation)(Builder *builder, Value *x, double alpha, double beta);
    int order[CELL_LSTM]; /* the position in PyTorch's weights of each gate of a Recurrence */
} CellType;

static const CellType tanh_cell = {CELL_RNN, hyperbolic, {0}}, relu_cell = {CELL_RNN, rectifier, {0}};
static const CellType gru_cell = {CELL_GRU, logistic, {1, 0, 2}}, lstm_cell = {CELL_LSTM, logistic, {0, 3, 1, 2}};

/* A weight with `columns`, or a bias if that is NULL. */
static Value *in_gate_order(Call *call, Value *parameter, Sym size, Sym columns, const char *what) {
    const CellType *type = call->detail;
    Shape shape = {columns ? 2 : 1, {sym_times(size, type->kind), columns}};
    if (!parameter || !ensure_shape(call->builder, parameter, &shape, what))
        return NULL;
    Value *gates[CELL_LSTM];
    for (int i = 0; i < (int)type->kind; i++)
        gates[i] = build_slice_axis(call->builder, parameter, 0, sym_times(size, type->order[i]), size);
    return build_concat(call->builder, gates, (int)type->kind, 0);
}

/* `layer` has its input, direction and first states. `parameters` are two weights and two biases, which may be NULL. */
static RecurrenceResults run_direction(Call *call, Recurrence layer, Value *const parameters[4]) {
    Builder *builder = call->builder;
    const CellType *type = call->detail;
    if (!layer.input || !ensure_rank(builder, layer.input, 3, "the input") ||
        !ensure_rank(builder, layer.hidden, 2, "the state"))
        return (RecurrenceResults){0};
    Sym shorter = layer.hidden->shape.dims[1], size = shorter; /* a projection makes them differ */
    Shape state = {2, {layer.input->shape.dims[1], size}};
    if (ensure_shape(builder, layer.hidden, &state, "the state"))
        layer.hidden = build_reshape(builder, layer.hidden, &state);
    Value *projection = layer.projection.weights;
    if (projection && ensure_rank(builder, projection, 2, "the projection") &&
        ensure_shape(builder, projection, &(Shape){2, {size, projection->shape.dims[1]}}, "the projection"))
        size = state.dims[1] = projection->shape.dims[1];
    if (layer.cell && ensure_shape(builder, layer.cell, &state, "the cell's state"))
        layer.cell = build_reshape(builder, layer.cell, &state);
    layer.kind = type->kind;
    layer.input_weights = in_gate_order(call, parameters[0], size, layer.input->shape.dims[2], "the input's weights");
    layer.hidden_weights = in_gate_order(call, parameters[1], size, shorter, "the state's weights");
    layer.input_bias = in_gate_order(call, parameters[2], size, NULL, "each bias");
    layer.hidden_bias = in_gate_order(call, parameters[3], size, NULL, "each bias");
    if (!layer.input_bias != !layer.hidden_bias)
        refuse(builder, "unsupported-attribute", "it must have both biases or neither");
    layer.activations[0].apply = type->first_activation;
    layer.activations[1].apply = layer.activations[2].apply = hyperbolic;
    layer.linear_before_reset = true;
    return recurrent_build(builder, &layer);
}

/* The hidden state, and an LSTM's cell state. */
static ValueList read_states(Call *call) {
    int count = ((const CellType *)call->detail)->kind == CELL_LSTM ? 2 : 1;
    ValueList states = call_operands(call, "hx");
    if (states.count != count)
        refuse(call->builder, "invalid-model", "it has %d states, not %d", states.count, count);
    return states;
}

static Value *cell(Call *call) {
    ValueList states = read_states(call);
    Value *parameters[4] = {call_operand(call, "w_ih")};
    parameters[1] = call_operand(call, "w_hh");
    parameters[2] = call_optional(call, "b_ih");
    parameters[3] = call_optional(call, "b_hh");
    if (call->builder->failed)
        return NULL;
    Recurrence layer = {.input = broadcast_with_rank(call->builder, call->self, 3),
                        .hidden = states.at[0],
                        .cell = states.count > 1 ? states.at[1] : NULL};
    RecurrenceResults results = run_direction(call, layer, parameters);
    call_yield_value(call, results.hidden);
    return results.cell;
}

static Value *state_at(Builder *builder, Value *states, int index) {
    Value *row = build_slice_axis(builder, states, 0, sym_const(builder->pool, index), sym_const(builder->pool, 1));
    return rearrange_squeeze(builder, row, &(Ints){1, {0}});
}

static Value *layers(Call *call) {
    Builder *builder = call->builder;
    ValueList states = read_states(call), parameters = call_operands(call, "params");
    int directions = 1 + attribute_flag(&call->attributes, "bidirectional", false),
        each = attribute_flag(&call->attributes, "has_biases", true) ? 4 : 2;
    bool trains = attribute_flag(&call->attributes, "train", false),
         batch_first = attribute_flag(&call->attributes, "batch_first", false);
    if (attribute_float(&call->attributes, "dropout", 0) > 0 && trains)
        return call_refuse_training(call);
    if (call_has(call, "batch_sizes"))
        return refuse(builder, "unsupported-operator", "it has a packed sequence; give Tenon the module");
    int64_t expected = attribute_int(&call->attributes, "num_layers", 1) * directions;
    bool projects = states.count > 1 && parameters.count == expected * (each + 1);
    if (parameters.count != expected * (each + projects))
        return refuse(builder, "invalid-model", "its %d weights do not suit its layers", parameters.count);
    Value *lengths = call_has(call, "lengths") ? call_value(call, "lengths") : NULL;
    if (!ensure_rank(builder, call->self, 3, "the input"))
        return NULL;
    int count = (int)expected;
    Value **last[2] = {ARENA_ARRAY(builder->context->arena, Value *, count),
                       ARENA_ARRAY(builder->context->arena, Value *, count)};
    Value *x = batch_first ? rearrange_move_axis(builder, call->self, 0, 1) : call->self, *outputs[2];
    if (x && lengths && ensure_integer(builder, lengths, "the lengths"))
        ensure_shape(builder, lengths, &(Shape){1, {x->shape.dims[1]}}, "the lengths");
    for (int i = 0; i < count && !builder->failed; i++) {
        Value *own[4] = {0};
        Value *const *given = &parameters.at[(ptrdiff_t)i * (each + projects)];
        for (int j = 0; j < each; j++)
            own[j] = given[j];
        Recurrence layer = {.backwards = i % directions,
                            .input = x,
                            .hidden = state_at(builder, states.at[0], i),
                            .lengths = lengths,
                            .projection.weights = projects ? given[each] : NULL,
                            .wants_outputs = true};
        layer.cell = states.count > 1 ? state_at(builder, states.at[1], i) : NULL;
        RecurrenceResults results = run_direction(call, layer, own);
        outputs[i % directions] = results.outputs;
        last[0][i] = broadcast_with_rank(builder, results.hidden, 3);
        last[1][i] = results.cell ? broadcast_with_rank(builder, results.cell, 3) : NULL;
        if ((i + 1) % directions == 0)
            x = build_concat(builder, outputs, directions, 2);
    }
    call_yield_value(call, batch_first ? rearrange_move_axis(builder, x, 0, 1) : x);
    for (int i = 0; i < states.count && i < COUNT_OF(last); i++)
        call_yield_value(call, build_concat(builder, last[i], count, 0));
    return NULL;
}

static const TorchOperator rows[] = {
    {"gru", AS_WIDE, layers, &gru_cell},       {"gru_cell", AS_WIDE, cell, &gru_cell},
    {"lstm", AS_WIDE, layers, &lstm_cell},     {"lstm_cell", AS_WIDE, cell, &lstm_cell},
    {"rnn_relu", AS_WIDE, layers, &relu_cell}, {"rnn_relu_cell", AS_WIDE, cell, &relu_cell},
    {"rnn_tanh", AS_WIDE, layers, &tanh_cell}, {"rnn_tanh_cell", AS_WIDE, cell, &tanh_cell},
};

const TorchFamily torch_recurrences = {"aten.", rows, COUNT_OF(rows)};
/* The frontend's forms also take the length of each sequence. */
const TorchFamily torch_frontend_recurrences = {FRONTEND_PREFIX, rows, COUNT_OF(rows)};
