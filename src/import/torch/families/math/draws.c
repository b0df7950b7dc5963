/* ATen's random numbers. They are Tenon's own, not those that PyTorch's generator would give. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "ops/routines/routines.h"

static Value *draw(Builder *builder, const Shape *shape, DType dtype, bool is_normal) {
    if (builder->failed)
        return NULL;
    RandomAttributes random = {
        is_normal, builder->context->value_count, false, dtype, {1, {shape_count(builder->pool, shape)}}};
    return build_reshape(builder, build_routine(builder, &op_random, NULL, &random).at[0], shape);
}

static Shape read_shape(Call *call) {
    return call->self && !call_has(call, "size") ? call->self->shape : call_shape(call, "size");
}

static Value *parameter(Call *call, const char *name, DType dtype, double otherwise) {
    Value *given = call_has(call, name) ? call_value(call, name)
                                        : build_scalar(call->builder, DTYPE_F64, 0, (Scalar){.f = otherwise});
    return build_cast(call->builder, given, dtype);
}

static Value *standard(Call *call) {
    Shape shape = read_shape(call);
    return draw(call->builder, &shape, dtype_compute(call->result_type), call->detail);
}

/* Uniform in [0, `high` - `low`), in float64. */
static Value *within_span(Call *call, Value *low, Value *high) {
    Shape shape = read_shape(call);
    Value *span = broadcast_sub(call->builder, high, low);
    return broadcast_mul(call->builder, draw(call->builder, &shape, DTYPE_F64, false), span);
}

static Value *uniform(Call *call) {
    Value *low = parameter(call, "from", DTYPE_F64, 0);
    return broadcast_add(call->builder, within_span(call, low, parameter(call, "to", DTYPE_F64, 1)), low);
}

static Value *integers(Call *call) {
    Builder *builder = call->builder;
    Value *low = parameter(call, "low", DTYPE_F64, 0),
          *offsets = within_span(call, low, parameter(call, "high", DTYPE_F64, 1));
    return broadcast_add(builder, build_unary(builder, &op_floor, offsets), low);
}

static Value *normal(Call *call) {
    Builder *builder = call->builder;
    DType dtype = dtype_compute(call->result_type);
    Value *mean = parameter(call, "mean", dtype, 0), *deviation = parameter(call, "std", dtype, 1);
    Shape shape = read_shape(call);
    mean = broadcast_expand(builder, deviation ? broadcast_expand(builder, mean, &deviation->shape) : NULL, &shape);
    Value *spread = mean ? broadcast_mul(builder, draw(builder, &mean->shape, dtype, true), deviation) : NULL;
    return broadcast_add(builder, spread, mean);
}

static Value *bernoulli(Call *call) {
    Value *chances = parameter(call, call_either(call, "p", "self"), DTYPE_F64, 0.5);
    return broadcast_binary(call->builder, &op_lt, draw(call->builder, &call->self->shape, DTYPE_F64, false), chances);
}

/* With replacement, each draw is looked up among the running totals. Without, the classes race at their weights'
 * rates, and the first to arrive are taken. */
static Value *multinomial(Call *call) {
    Builder *builder = call->builder;
    Sym count = call_natural(call, call_size(call, "num_samples", 1));
    Value *weights = broadcast_with_rank(builder, build_cast(builder, call->self, DTYPE_F64), 2), *chosen;
    if (!ensure_rank(builder, weights, 2, "the weights"))
        return NULL;
    if (attribute_flag(&call->attributes, "replacement", false)) {
        Value *totals = build_scan(builder, weights, &(ScanAttributes){SCAN_SUM, .axis = 1});
        Value *points = draw(builder, &(Shape){2, {weights->shape.dims[0], count}}, DTYPE_F64, false);
        points = broadcast_mul(builder, points, build_reduce(builder, totals, REDUCE_MAX, &(Ints){1, {1}}));
        chosen = address_search(builder, totals, points);
    } else {
        Value *waits = build_unary(builder, &op_log, draw(builder, &weights->shape, DTYPE_F64, false));
        Value *arrivals = broadcast_div(builder, waits, weights);
        chosen = arrivals ? selection_top(builder, arrivals, 1, count, true) : NULL;
    }
    return call->self->shape.rank == 1 ? rearrange_squeeze(builder, chosen, &(Ints){1, {0}}) : chosen;
}

static const TorchOperator rows[] = {
    {"bernoulli", AS_GIVEN, bernoulli, NULL}, {"multinomial", AS_GIVEN, multinomial, NULL},
    {"normal", AS_GIVEN, normal, NULL},       {"normal_functional", AS_GIVEN, normal, NULL},
    {"rand", NO_SELF, standard, NULL},        {"rand_like", AS_GIVEN, standard, NULL},
    {"randint", NO_SELF, integers, NULL},     {"randint_like", AS_GIVEN, integers, NULL},
    {"randn", NO_SELF, standard, "normal"},   {"randn_like", AS_GIVEN, standard, "normal"},
    {"uniform", AS_GIVEN, uniform, NULL},
};

const TorchFamily torch_draws = {"aten.", rows, COUNT_OF(rows)};
