/* Recurrent layers. One matmul before the loop projects the inputs of all steps, biases included, so a step is a
 * matmul with constant weights and a little element-wise work. */
#include "layers/sequence/recurrent.h"

#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/repeat.h"

typedef struct State {
    Value *hidden, *cell;
} State;

/* What is the same in every step. */
typedef struct Cell {
    Builder *builder;
    const Recurrence *layer;
    Sym size;         /* of the hidden state */
    Value *projected; /* [steps, batch, gates * hidden] */
    Value *weights;   /* [hidden, gates * hidden] */
} Cell;

/* `count` gates from `first` on, along the last axis. */
static Value *gates_of(const Cell *cell, Value *x, int first, int count) {
    if (cell->builder->failed)
        return NULL;
    return build_slice_axis(cell->builder, x, x->shape.rank - 1, sym_times(cell->size, first),
                            sym_times(cell->size, count));
}

static Value *activate(const Cell *cell, int which, Value *x) {
    const CellActivation *activation = &cell->layer->activations[which];
    return cell->builder->failed ? NULL : activation->apply(cell->builder, x, activation->alpha, activation->beta);
}

static Value *clip_and_activate(const Cell *cell, int which, Value *x) {
    const Recurrence *layer = cell->layer;
    return activate(cell, which, layer->clips ? broadcast_clip(cell->builder, x, -layer->clip, layer->clip) : x);
}

static Value *one_minus(Builder *builder, Value *x) {
    return broadcast_sub(builder, build_number(builder, x, 1), x);
}

static State rnn_step(const Cell *cell, Value *input, State state) {
    Value *sum = broadcast_add(cell->builder, broadcast_matmul(cell->builder, state.hidden, cell->weights), input);
    return (State){clip_and_activate(cell, 0, sum), NULL};
}

static State gru_step(const Cell *cell, Value *input, State state) {
    Builder *builder = cell->builder;
    const Recurrence *layer = cell->layer;
    Value *product =
        broadcast_matmul(builder, state.hidden, gates_of(cell, cell->weights, 0, 2 + layer->linear_before_reset));
    Value *gates[2], *past;
    for (int i = 0; i < 2; i++)
        gates[i] = clip_and_activate(
            cell, 0, broadcast_add(builder, gates_of(cell, product, i, 1), gates_of(cell, input, i, 1)));
    Value *update = gates[0], *reset = gates[1];
    if (layer->linear_before_reset) {
        past = gates_of(cell, product, 2, 1);
        past = layer->hidden_bias ? broadcast_add(builder, past, gates_of(cell, layer->hidden_bias, 2, 1)) : past;
        past = broadcast_mul(builder, reset, past);
    } else {
        past = broadcast_mul(builder, reset, state.hidden);
        past = broadcast_matmul(builder, past, gates_of(cell, cell->weights, 2, 1));
    }
    Value *candidate = clip_and_activate(cell, 1, broadcast_add(builder, past, gates_of(cell, input, 2, 1)));
    Value *fresh = broadcast_mul(builder, one_minus(builder, update), candidate);
    return (State){broadcast_add(builder, fresh, broadcast_mul(builder, update, state.hidden)), NULL};
}

static Value *left_operand(const Cell *cell, Value *x) {
    return cell->layer->quantizes ? low_precision_round(cell->builder, x) : x;
}

static Value *lstm_gate(const Cell *cell, Value *sums, int number, Value *seen) {
    Builder *builder = cell->builder;
    Value *sum = gates_of(cell, sums, number, 1), *peepholes = cell->layer->peepholes;
    if (peepholes)
        sum = broadcast_add(builder, sum, broadcast_mul(builder, gates_of(cell, peepholes, number, 1), seen));
    return clip_and_activate(cell, 0, sum);
}

static Value *limited(Builder *builder, Value *x, double limit) {
    return limit > 0 ? broadcast_clip(builder, x, -limit, limit) : x;
}

static Value *project(Builder *builder, Value *hidden, const Projection *projection) {
    if (!projection->weights)
        return hidden;
    hidden = broadcast_matmul(builder, hidden, build_transpose(builder, projection->weights, &(Ints){2, {1, 0}}));
    return limited(builder, projection->bias ? broadcast_add(builder, hidden, projection->bias) : hidden,
                   projection->limit);
}

static State lstm_step(const Cell *cell, Value *input, State state) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    Builder *builder = cell->builder;
    Value *sums =
        broadcast_add(builder, broadcast_matmul(builder, left_operand(cell, state.hidden), cell->weights), input);
    Value *admit = lstm_gate(cell, sums, INPUT, state.cell);
    Value *keep = cell->layer->couples_gates ? one_minus(builder, admit) : lstm_gate(cell, sums, FORGET, state.cell);
    Value *fresh = broadcast_mul(builder, admit, clip_and_activate(cell, 1, gates_of(cell, sums, CANDIDATE, 1)));
    Value *memory = broadcast_add(builder, broadcast_mul(builder, keep, state.cell), fresh);
    memory = limited(builder, memory, cell->layer->cell_limit);
    Value *shown = lstm_gate(cell, sums, OUTPUT, memory);
    return (State){project(builder, broadcast_mul(builder, shown, activate(cell, 2, memory)), &cell->layer->projection),
                   memory};
}

/* Which members of the batch have a step at `time`, as [batch, 1]; NULL if all do. */
static Value *active_at(const Cell *cell, Sym time) {
    Builder *builder = cell->builder;
    if (!cell->layer->lengths)
        return NULL;
    Value *lengths = broadcast_place(builder, build_cast(builder, cell->layer->lengths, DTYPE_I64), 0, 2);
    return broadcast_binary(builder, &op_lt, make_size(builder, time, DTYPE_I64), lengths);
}

static Value *where_active(Builder *builder, Value *active, Value *x, Value *otherwise) {
    if (!active || !x)
        return x;
    return broadcast_where(builder, active, x, otherwise ? otherwise : build_number(builder, x, 0));
}

/* A member keeps its state outside its own length. Going backwards, it thus starts at its own last step. */
static void step(Builder *builder, void *user, Iteration *iteration) {
    static State (*const steps[])(const Cell *, Value *,
                                  State) = {[CELL_RNN] = rnn_step, [CELL_GRU] = gru_step, [CELL_LSTM] = lstm_step};
    const Cell *cell = user;
    const Recurrence *layer = cell->layer;
    Arena *arena = builder->context->arena;
    Sym last = sym_plus(layer->input->shape.dims[0], -1);
    Sym time = layer->backwards ? sym_sub(last, iteration->counter) : iteration->counter;
    State before = {iteration->carried[0], layer->kind == CELL_LSTM ? iteration->carried[1] : NULL};
    State after = steps[layer->kind](cell, repeat_element(builder, cell->projected, 0, time, false), before);
    Value *active = active_at(cell, time);
    LIST_PUSH(arena, iteration->results, where_active(builder, active, after.hidden, before.hidden));
    if (before.cell)
        LIST_PUSH(arena, iteration->results, where_active(builder, active, after.cell, before.cell));
    if (layer->wants_outputs)
        LIST_PUSH(arena, iteration->results, where_active(builder, active, after.hidden, NULL));
}

static Value *project_inputs(const Cell *cell) {
    Builder *builder = cell->builder;
    const Recurrence *layer = cell->layer;
    Value *product = broadcast_matmul(builder, left_operand(cell, layer->input),
                                      build_transpose(builder, layer->input_weights, &(Ints){2, {1, 0}}));
    Value *bias = layer->hidden_bias;
    if (!bias)
        return product;
    /* The reset gate also scales the candidate's hidden bias. */
    if (layer->kind == CELL_GRU && layer->linear_before_reset) {
        PadAttributes pad = rearrange_no_pads(builder->pool, 1);
        pad.after.dims[0] = cell->size;
        bias = rearrange_pad(builder, gates_of(cell, bias, 0, 2), NULL, &pad);
    }
    return broadcast_add(builder, product, broadcast_add(builder, layer->input_bias, bias));
}

static Value *first_state(const Cell *cell, Value *given) {
    Builder *builder = cell->builder;
    Shape shape = {2, {cell->layer->input->shape.dims[1], cell->size}};
    return given ? given : build_broadcast(builder, build_number(builder, cell->weights, 0), &shape);
}

RecurrenceResults recurrent_build(Builder *builder, const Recurrence *layer) {
    if (builder->failed)
        return (RecurrenceResults){0};
    const Value *sized = layer->projection.weights ? layer->projection.weights : layer->hidden_weights;
    Cell cell = {builder, layer, .size = sized->shape.dims[1]};
    cell.weights = build_transpose(builder, layer->hidden_weights, &(Ints){2, {1, 0}});
    cell.projected = project_inputs(&cell);
    Value *states[] = {first_state(&cell, layer->hidden),
                       layer->kind == CELL_LSTM ? first_state(&cell, layer->cell) : NULL};
    ValueList initial = {states, .count = states[1] ? 2 : 1};
    if (builder->failed)
        return (RecurrenceResults){0};
    Sym steps = layer->input->shape.dims[0];
    Repeat repeat = {steps, NULL, initial, step, &cell};
    Value *const *last = sym_is(steps, 1) ? repeat_unrolled(builder, &repeat) : repeat_build(builder, &repeat);
    if (builder->failed)
        return (RecurrenceResults){0};
    Value *ran = active_at(&cell, sym_const(builder->pool, 0));
    RecurrenceResults results = {.hidden = where_active(builder, ran, last[0], NULL)};
    results.cell = states[1] ? where_active(builder, ran, last[1], NULL) : NULL;
    if (layer->wants_outputs) {
        Value *stack = broadcast_with_rank(builder, last[initial.count], 3);
        results.outputs = layer->backwards ? repeat_reverse(builder, stack) : stack;
    }
    return results;
}
