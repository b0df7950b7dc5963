/* The optimizers of ai.onnx.preview.training. Each takes a rate, a step number, and then a list of each kind of
 * tensor: weights, gradients and its own states. It gives a list of new weights, and one of each new state. */
#include "import/onnx/layer.h"

enum { MAX_STATES = 2 };

/* The operands that update one weight. The learning rate and the step number are float64 scalars. */
typedef struct Update {
    Layer *layer;
    Builder *builder;
    Value *rate, *step, *weight;
    Value *gradient; /* including the regularizer's gradient */
    Value *states[MAX_STATES];
} Update;

typedef struct Optimizer {
    int state_count;
    /* Replaces the states, and returns the new weight. */
    Value *(*apply)(Update *update);
} Optimizer;

static Value *times(const Update *update, Value *x, double factor) {
    return broadcast_with_number(update->builder, &op_mul, x, factor);
}

static Value *times_scalar(const Update *update, Value *x, Value *factor) {
    return x ? broadcast_mul(update->builder, x, build_cast(update->builder, factor, x->dtype)) : NULL;
}

static Value *descend(const Update *update, Value *direction, Value *rate) {
    return broadcast_sub(update->builder, update->weight, times_scalar(update, direction, rate));
}

static Value *over_root(const Update *update, Value *x, Value *squares) {
    Builder *builder = update->builder;
    double epsilon = attribute_float(&update->layer->attributes, "epsilon", 1e-6F);
    return broadcast_div(builder, x,
                         broadcast_with_number(builder, &op_add, build_unary(builder, &op_sqrt, squares), epsilon));
}

/* `factor`, or 1 at the first step. */
static Value *after_first_step(const Update *update, Value *factor) {
    Builder *builder = update->builder;
    Value *is_first = broadcast_with_number(builder, &op_le, update->step, 0);
    return broadcast_where(builder, is_first, build_number(builder, update->step, 1), factor);
}

static Value *adagrad(Update *update) {
    Builder *builder = update->builder;
    Value *decay = times(update, update->step, attribute_float(&update->layer->attributes, "decay_factor", 0));
    Value *rate = broadcast_div(builder, update->rate, broadcast_with_number(builder, &op_add, decay, 1));
    update->states[0] =
        broadcast_add(builder, update->states[0], broadcast_mul(builder, update->gradient, update->gradient));
    return descend(update, over_root(update, update->gradient, update->states[0]), rate);
}

static Value *momentum(Update *update) {
    Builder *builder = update->builder;
    Layer *layer = update->layer;
    if (!attribute_require(&layer->attributes, "alpha") || !attribute_require(&layer->attributes, "beta") ||
        !attribute_require(&layer->attributes, "mode"))
        return NULL;
    double alpha = attribute_float(&layer->attributes, "alpha", 0);
    Value *beta =
        after_first_step(update, build_number(builder, update->step, attribute_float(&layer->attributes, "beta", 0)));
    Value *push = times_scalar(update, update->gradient, beta);
    Value *direction = update->states[0] = broadcast_add(builder, times(update, update->states[0], alpha), push);
    if (attribute_choice(&layer->attributes, "mode", (const char *const[]){"standard", "nesterov", NULL}))
        direction = broadcast_add(builder, update->gradient, times(update, direction, alpha));
    return descend(update, direction, update->rate);
}

/* Updates an exponential moving average, and returns the total weight of its terms, for bias correction. */
static Value *average_in(Update *update, int state, Value *term, double decay) {
    Builder *builder = update->builder;
    Value *kept = times(update, update->states[state], decay);
    update->states[state] = broadcast_add(builder, kept, times(update, term, 1 - decay));
    Value *power = broadcast_binary(builder, &op_pow, build_number(builder, update->step, decay), update->step);
    return broadcast_sub(builder, build_number(builder, update->step, 1), power);
}

static Value *adam(Update *update) {
    Builder *builder = update->builder;
    Value *square = broadcast_mul(builder, update->gradient, update->gradient);
    Value *first = average_in(update, 0, update->gradient, attribute_float(&update->layer->attributes, "alpha", 0.9F));
    Value *second = average_in(update, 1, square, attribute_float(&update->layer->attributes, "beta", 0.999F));
    Value *correction = after_first_step(update, broadcast_div(builder, build_unary(builder, &op_sqrt, second), first));
    Value *direction = over_root(update, update->states[0], update->states[1]);
    Value *weight = descend(update, direction, broadcast_mul(builder, update->rate, correction));
    return times(update, weight, 1 - attribute_float(&update->layer->attributes, "norm_coefficient_post", 0));
}

static Value *optimize(Layer *layer) {
    Builder *builder = layer->builder;
    const Optimizer *optimizer = layer->detail;
    int states = optimizer->state_count, count = (layer->input_count - 2) / (2 + states);
    if (layer->input_count != 2 + count * (2 + states) || layer->output_count != count * (1 + states))
        return refuse(builder, "invalid-model",
                      "it needs %d inputs and %d outputs for each weight, after its first two", 2 + states, 1 + states);
    Value *rate = build_cast(builder, broadcast_single(builder, layer->inputs[0], 0, "the rate"), DTYPE_F64);
    Value *step = build_cast(builder, broadcast_single(builder, layer->inputs[1], 0, "the step number"), DTYPE_F64);
    for (int i = 0; i < count && !builder->failed; i++) {
        Update update = {layer, builder, rate, step, .weight = layer->inputs[2 + i]};
        Value *penalty = times(&update, update.weight, attribute_float(&layer->attributes, "norm_coefficient", 0));
        update.gradient = broadcast_add(builder, penalty, layer->inputs[2 + count + i]);
        for (int state = 0; state < states; state++)
            update.states[state] = layer->inputs[2 + (2 + state) * count + i];
        layer_set_output(layer, i, optimizer->apply(&update));
        for (int state = 0; state < states; state++)
            layer_set_output(layer, (1 + state) * count + i, update.states[state]);
    }
    return layer->outputs[0];
}

static const Operator rows[] = {
    {"Adagrad", 1, 5, MANY, MANY, FLOATS, optimize, &(const Optimizer){1, adagrad}},
    {"Adam", 1, 6, MANY, MANY, FLOATS, optimize, &(const Optimizer){2, adam}},
    {"Momentum", 1, 5, MANY, MANY, FLOATS, optimize, &(const Optimizer){1, momentum}},
};

const OperatorFamily onnx_optimizers = {"ai.onnx.preview.training", rows, COUNT_OF(rows)};
