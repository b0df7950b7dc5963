/* ATen's normalisations. */
#include "import/torch/call.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

#include <float.h>

static double read_epsilon(Call *call) {
    return attribute_float(&call->attributes, "eps", 1e-5);
}

static Value *scale_and_shift(Call *call, Value *x, int axis) {
    Value *scale = call_optional(call, "weight");
    return statistics_affine(call->builder, x, scale, call_optional(call, "bias"), axis);
}

static Value *by_running_statistics(Call *call) {
    Builder *builder = call->builder;
    BatchNorm norm = {.epsilon = read_epsilon(call), .axis = 1};
    norm.scale = call_optional(call, "weight");
    norm.bias = call_optional(call, "bias");
    norm.mean = call_operand(call, "running_mean");
    norm.variance = call_operand(call, "running_var");
    norm.scale = norm.scale ? norm.scale : build_scalar(builder, call->operand_type, 0, (Scalar){.f = 1});
    norm.bias = norm.bias ? norm.bias : build_scalar(builder, call->operand_type, 0, (Scalar){.f = 0});
    return statistics_batch_norm(builder, call->self, &norm);
}

/* A layer that keeps no running statistics uses those of its input in every mode. */
static Value *per_channel(Call *call, const char *flag, bool over_batch) {
    call_ignore(call, "momentum");
    if (!ensure_rank_at_least(call->builder, call->self, 2, "the input"))
        return NULL;
    bool measures = attribute_flag(&call->attributes, flag, false);
    if (call_has(call, "running_mean"))
        return measures ? call_refuse_training(call) : by_running_statistics(call);
    Ints axes = make_axes(2, call->self->shape.rank);
    if (over_batch)
        axes.at[axes.count++] = 0;
    return scale_and_shift(call, statistics_standardize(call->builder, call->self, &axes, read_epsilon(call)), 1);
}

static Value *batch_norm(Call *call) {
    return per_channel(call, "training", true);
}

static Value *instance_norm(Call *call) {
    return per_channel(call, "use_input_stats", false);
}

static Value *group_norm(Call *call) {
    Builder *builder = call->builder;
    call_ignore(call, "N");
    call_ignore(call, "C");
    call_ignore(call, "HxW");
    int64_t groups = attribute_int(&call->attributes, call_either(call, "num_groups", "group"), 1);
    Value *y = statistics_standardize_groups(builder, call->self, groups, read_epsilon(call));
    call_yield_value(call, scale_and_shift(call, build_reshape(builder, y, &call->self->shape), 1));
    if (call->result_names.count == 1 || builder->failed)
        return NULL;
    Ints within = {2, {2, 3}};
    Moments moments = statistics_moments(builder, build_reshape(builder, call->self, &y->shape), &within);
    call_yield_value(call, rearrange_squeeze(builder, moments.mean, &within));
    return rearrange_squeeze(builder, statistics_inverse_deviation(builder, moments.variance, read_epsilon(call)),
                             &within);
}

static Ints normalized_axes(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self;
    Shape sizes = call_sizes(call, "normalized_shape");
    if (!ensure_rank_at_least(builder, x, sizes.rank, "the input"))
        return (Ints){0};
    int first = x->shape.rank - sizes.rank;
    for (int i = 0; i < sizes.rank; i++) {
        Sym agree = sym_eq(x->shape.dims[first + i], sizes.dims[i]);
        builder_blame(builder, agree, (ValueAxis){x, first + i}, (ValueAxis){0});
        (void)ENSURE(builder, agree, "shape-mismatch", "the input %s must end in the sizes %s",
                     describe_shape(builder, &x->shape), describe_shape(builder, &sizes));
    }
    return make_axes(first, x->shape.rank);
}

static Value *layer_norm(Call *call) {
    Builder *builder = call->builder;
    Ints axes = normalized_axes(call);
    Moments moments = statistics_moments(builder, call->self, &axes);
    Value *factor = statistics_inverse_deviation(builder, moments.variance, read_epsilon(call));
    Value *y =
        scale_and_shift(call, broadcast_mul(builder, moments.centered, factor), call->self->shape.rank - axes.count);
    call_yield_value(call, y);
    call_yield_value(call, moments.mean);
    return factor;
}

static Value *rms_norm(Call *call) {
    Builder *builder = call->builder;
    Ints axes = normalized_axes(call);
    double epsilon =
        attribute_float(&call->attributes, "eps", call->operand_type == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON);
    Value *mean_square = statistics_mean(builder, statistics_power(builder, call->self, 2), &axes);
    Value *y = broadcast_mul(builder, call->self, statistics_inverse_deviation(builder, mean_square, epsilon));
    return scale_and_shift(call, y, call->self->shape.rank - axes.count);
}

/* Here the axis -1 means no axis, not the last one. */
static Value *weight_norm(Call *call) {
    Builder *builder = call->builder;
    int rank = call->self->shape.rank, kept = attribute_int(&call->attributes, "dim", 0) == -1
                                                  ? -1
                                                  : attribute_axis(&call->attributes, "dim", 0, rank);
    Ints axes = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis != kept)
            axes.at[axes.count++] = axis;
    Value *length = statistics_norm(builder, call->self, 2, &axes);
    return broadcast_mul(builder, call->self, broadcast_div(builder, call_operand(call, "g"), length));
}

static const TorchOperator rows[] = {
    {"_native_batch_norm_legit", AS_WIDE, batch_norm, NULL},
    {"_native_batch_norm_legit_functional", AS_WIDE, batch_norm, NULL},
    {"_native_batch_norm_legit_no_training", AS_WIDE, batch_norm, NULL},
    {"_weight_norm", AS_WIDE, weight_norm, NULL},
    {"batch_norm", AS_WIDE, batch_norm, NULL},
    {"group_norm", AS_WIDE, group_norm, NULL},
    {"instance_norm", AS_WIDE, instance_norm, NULL},
    {"layer_norm", AS_WIDE, layer_norm, NULL},
    {"native_batch_norm", AS_WIDE, batch_norm, NULL},
    {"native_group_norm", AS_WIDE, group_norm, NULL},
    {"native_layer_norm", AS_WIDE, layer_norm, NULL},
    {"rms_norm", AS_WIDE, rms_norm, NULL},
};

const TorchFamily torch_normalizations = {"aten.", rows, COUNT_OF(rows)};
