/* MXNet's fused recurrent operator, which Gluon's RNN, GRU and LSTM layers export as. */
#include "import/mxnet/layer.h"
#include "layers/activation.h"
#include "layers/rearrange.h"
#include "layers/sequence/recurrent.h"

enum { MOST_LAYERS = 1024 };

static Value *apply_relu(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return activation_relu(builder, x);
}

static Value *apply_tanh(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return build_unary(builder, &op_tanh, x);
}

static Value *apply_sigmoid(Builder *builder, Value *x, double alpha, double beta) {
    (void)alpha, (void)beta;
    return build_unary(builder, &op_sigmoid, x);
}

typedef struct Mode {
    CellKind kind;
    int gates[CELL_LSTM]; /* the position in MXNet's weights of each gate of a Recurrence */
    CellActivation first;
} Mode;

/* One vector holds the two matrices of each layer and direction in turn, and then their two biases likewise. */
typedef struct Stack {
    Builder *builder;
    const Mode *mode;
    int64_t layers, directions;
    Sym hidden;
    Value *parameters, *states[2];
    Sym next_weight, next_bias;
    ValueList last_states[2];
} Stack;

/* The next [gates * hidden, columns] parameters, or with no columns the next bias. */
static Value *take_gates(Stack *stack, Sym columns) {
    Builder *builder = stack->builder;
    Sym *next = columns ? &stack->next_weight : &stack->next_bias;
    Sym size = columns ? sym_mul(stack->hidden, columns) : stack->hidden;
    int count = (int)stack->mode->kind;
    Value *gates[CELL_LSTM];
    for (int i = 0; i < count; i++) {
        Sym start = sym_add(*next, sym_times(size, stack->mode->gates[i]));
        gates[i] = build_reshape(builder, build_slice_axis(builder, stack->parameters, 0, start, size),
                                 &(Shape){columns ? 2 : 1, {stack->hidden, columns}});
    }
    *next = sym_add(*next, sym_times(size, count));
    return build_concat(builder, gates, count, 0);
}

static Value *first_state(const Stack *stack, int which, int64_t index) {
    Builder *builder = stack->builder;
    if (!stack->states[which])
        return NULL;
    Value *row = build_slice_axis(builder, stack->states[which], 0, sym_const(builder->pool, index),
                                  sym_const(builder->pool, 1));
    return rearrange_squeeze(builder, row, &(Ints){1, {0}});
}

static Value *run_direction(Stack *stack, Value *x, int64_t index) {
    Builder *builder = stack->builder;
    Recurrence cell = {.kind = stack->mode->kind,
                       .backwards = index % stack->directions,
                       .input = x,
                       .activations = {stack->mode->first, {.apply = apply_tanh}, {.apply = apply_tanh}},
                       .linear_before_reset = true,
                       .wants_outputs = true};
    cell.input_weights = take_gates(stack, x->shape.dims[2]);
    cell.hidden_weights = take_gates(stack, stack->hidden);
    cell.input_bias = take_gates(stack, NULL);
    cell.hidden_bias = take_gates(stack, NULL);
    cell.hidden = first_state(stack, 0, index);
    cell.cell = first_state(stack, 1, index);
    RecurrenceResults results = recurrent_build(builder, &cell);
    for (int which = 0; which < 2 && stack->states[which]; which++)
        LIST_PUSH(builder->context->arena, stack->last_states[which],
                  broadcast_with_rank(builder, which ? results.cell : results.hidden, 3));
    return results.outputs;
}

static bool lay_out_parameters(MxnetLayer *layer, Stack *stack) {
    Builder *builder = layer->builder;
    const Value *x = layer->inputs[0];
    if (!mxnet_need_static(layer, &(Shape){1, {x->shape.dims[2]}}, "the number of features"))
        return false;
    Sym rows = sym_times(stack->hidden, stack->mode->kind * stack->directions);
    Sym columns = sym_times(stack->hidden, stack->layers + (stack->layers - 1) * stack->directions);
    stack->next_weight = sym_const(builder->pool, 0);
    stack->next_bias = sym_mul(rows, sym_add(columns, x->shape.dims[2]));
    Sym count = sym_add(stack->next_bias, sym_times(rows, 2 * stack->layers));
    return ensure_rank(builder, stack->parameters, 1, "the parameters") &&
           ENSURE(builder, sym_eq(stack->parameters->shape.dims[0], count), "shape-mismatch",
                  "the input %s has %s features, which need %s parameters, but there are %s",
                  describe_shape(builder, &x->shape), sym_text(x->shape.dims[2]), sym_text(count),
                  sym_text(stack->parameters->shape.dims[0]));
}

static Value *recurrence(MxnetLayer *layer) {
    static const char *const names[] = {"rnn_relu", "rnn_tanh", "gru", "lstm", NULL};
    static const Mode modes[] = {{CELL_RNN, {0}, {.apply = apply_relu}},
                                 {CELL_RNN, {0}, {.apply = apply_tanh}},
                                 {CELL_GRU, {1, 0, 2}, {.apply = apply_sigmoid}},
                                 {CELL_LSTM, {0, 3, 1, 2}, {.apply = apply_sigmoid}}};
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Stack stack = {.builder = builder, .parameters = layer->inputs[1]};
    stack.mode =
        &modes[attribute_require(&layer->attributes, "mode") ? attribute_choice(&layer->attributes, "mode", names) : 0];
    stack.layers = attribute_count(&layer->attributes, "num_layers", 0);
    stack.directions = 1 + attribute_flag(&layer->attributes, "bidirectional", false);
    stack.hidden = sym_const(builder->pool, attribute_count(&layer->attributes, "state_size", 0));
    attribute_refuse_flag(&layer->attributes, "use_sequence_length");
    if (stack.layers > MOST_LAYERS)
        return refuse(builder, "too-large", "it has more than %d layers", MOST_LAYERS);
    int state_count = stack.mode->kind == CELL_LSTM ? 2 : 1;
    if (!mxnet_expect_inputs(layer, 2 + state_count) || !ensure_rank(builder, x, 3, "the input") ||
        !lay_out_parameters(layer, &stack))
        return NULL;
    Shape shape = {3, {sym_const(builder->pool, stack.layers * stack.directions), x->shape.dims[1], stack.hidden}};
    for (int which = 0; which < state_count; which++) {
        Value *state = build_cast(builder, layer->inputs[2 + which], x->dtype);
        if (!layer->node->inputs.at[2 + which].node->has_inferred_sizes)
            ensure_shape(builder, state, &shape, "each state");
        stack.states[which] = build_broadcast(builder, broadcast_fit(builder, state, &shape, "each state"), &shape);
    }
    for (int64_t depth = 0; depth < stack.layers && !builder->failed; depth++) {
        Value *outputs[2];
        for (int direction = 0; direction < stack.directions; direction++)
            outputs[direction] = run_direction(&stack, x, depth * stack.directions + direction);
        x = build_concat(builder, outputs, (int)stack.directions, 2);
    }
    for (int which = 0;
         which < state_count && attribute_flag(&layer->attributes, "state_outputs", false) && !builder->failed; which++)
        mxnet_add_output(layer, build_concat(builder, stack.last_states[which].at, stack.last_states[which].count, 0));
    return x;
}

static const MxnetOperator rows[] = {
    {"RNN", 3, 5, MXNET_FLOATS | MXNET_TYPES_DATA, recurrence, NULL, "p lstm_state_clip_nan"},
};

const MxnetFamily mxnet_recurrences = {rows, COUNT_OF(rows)};
