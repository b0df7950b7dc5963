/* ATen's operators that make a tensor from sizes and numbers. */
#include "import/torch/call.h"
#include "layers/spatial/resize.h"

#include <math.h>

/* The sizes in its argument or, for the *_like operators, those of the first tensor. */
static Shape read_shape(Call *call) {
    call_ignore(call, "stride");
    call_ignore(call, "physical_layout");
    return call->self && !call_has(call, "size") ? call->self->shape : call_shape(call, "size");
}

static Value *number(Call *call, double value) {
    return build_cast(call->builder, build_scalar(call->builder, DTYPE_F64, 0, (Scalar){.f = value}),
                      call->result_type);
}

/* torch.empty gives zeros. */
static Value *filled(Call *call) {
    Shape shape = read_shape(call);
    call->operand_type = call->result_type;
    Value *fill = call->detail ? number(call, *(const double *)call->detail)
                               : call_operand(call, call_either(call, "fill_value", "s"));
    return broadcast_expand(call->builder, fill, &shape);
}

static Value *bound(Call *call, const char *name, int64_t otherwise) {
    return call_has(call, name) ? call_value(call, name)
                                : make_size(call->builder, sym_const(call->builder->pool, otherwise), DTYPE_I64);
}

/* start, start + step, and so on. */
static Value *progression(Builder *builder, Sym count, Value *start, Value *step, DType dtype) {
    Value *steps = build_cast(builder, make_arange(builder, count, 0, 1), dtype);
    steps = broadcast_mul(builder, steps, build_cast(builder, step, dtype));
    return broadcast_add(builder, steps, build_cast(builder, start, dtype));
}

static Value *range(Call *call) {
    Builder *builder = call->builder;
    Value *start = bound(call, "start", 0), *end = bound(call, "end", 0), *step = bound(call, "step", 1);
    if (builder->failed)
        return NULL;
    if (dtype_is_float(start->dtype) || dtype_is_float(end->dtype) || dtype_is_float(step->dtype)) {
        end = build_cast(builder, end, DTYPE_F64);
        Value *span = broadcast_sub(builder, end, build_cast(builder, start, DTYPE_F64));
        Value *count =
            build_unary(builder, &op_ceil, broadcast_div(builder, span, build_cast(builder, step, DTYPE_F64)));
        Sym size = resize_floor(builder, broadcast_with_number(builder, &op_max, count, 0));
        return size ? progression(builder, size, start, step, DTYPE_F64) : NULL;
    }
    Sym first = call_size(call, "start", 0), stride = call_size(call, "step", 1), zero = sym_const(builder->pool, 0);
    Sym span = sym_sub(call_size(call, "end", 0), first);
    if (!ENSURE(builder, sym_not(sym_eq(stride, zero)), "invalid-value", "its step is 0"))
        return NULL;
    Sym count = stride->low > 0 ? sym_ceil_div(span, stride) : sym_sub(zero, sym_div(sym_sub(zero, span), stride));
    if (first == zero && sym_is(stride, 1))
        return make_arange(builder, sym_max(count, zero), 0, 1);
    return progression(builder, sym_max(count, zero), start, step, DTYPE_I64);
}

static Value *evenly_spaced(Call *call) {
    Builder *builder = call->builder;
    Sym count = call_natural(call, call_size(call, "steps", 1));
    Value *start = build_cast(builder, call_value(call, "start"), DTYPE_F64);
    Value *span = broadcast_sub(builder, build_cast(builder, call_value(call, "end"), DTYPE_F64), start);
    Value *gaps = make_size(builder, sym_max(sym_plus(count, -1), sym_const(builder->pool, 1)), DTYPE_F64);
    Value *places = broadcast_mul(builder, build_cast(builder, make_arange(builder, count, 0, 1), DTYPE_F64), span);
    return broadcast_add(builder, broadcast_div(builder, places, gaps), start);
}

static Value *identity(Call *call) {
    Builder *builder = call->builder;
    Sym rows = call_natural(call, call_size(call, "n", 0));
    Sym columns = call_has(call, "m") ? call_natural(call, call_size(call, "m", 0)) : rows;
    Value *down = make_arange(builder, rows, 0, 2);
    return broadcast_binary(builder, &op_eq, down, make_arange(builder, columns, 1, 2));
}

/* alpha - beta * cos. The detail is the usual alpha. */
static Value *cosine_window(Call *call) {
    Builder *builder = call->builder;
    Sym length = call_natural(call, call_size(call, "window_length", 1));
    double usual = *(const double *)call->detail;
    double alpha = attribute_float(&call->attributes, "alpha", usual),
           beta = attribute_float(&call->attributes, "beta", 1 - usual);
    Value *period =
        make_size(builder, sym_plus(length, attribute_flag(&call->attributes, "periodic", true) - 1), DTYPE_F64);
    Value *places = build_cast(builder, make_arange(builder, length, 0, 1), DTYPE_F64);
    Value *wave = build_unary(
        builder, &op_cos, broadcast_div(builder, broadcast_with_number(builder, &op_mul, places, 2 * M_PI), period));
    Value *window =
        broadcast_with_number(builder, &op_add, broadcast_with_number(builder, &op_mul, wave, -beta), alpha);
    return broadcast_where(builder, make_size(builder, sym_eq(length, sym_const(builder->pool, 1)), DTYPE_BOOL),
                           build_number(builder, window, 1), window);
}

static const double nought = 0, unity = 1;

static const TorchOperator rows[] = {
    {"arange", NO_SELF, range, NULL},
    {"empty", NO_SELF, filled, &nought},
    {"empty_like", AS_GIVEN, filled, &nought},
    {"empty_permuted", NO_SELF, filled, &nought},
    {"empty_strided", NO_SELF, filled, &nought},
    {"eye", NO_SELF, identity, NULL},
    {"full", NO_SELF, filled, NULL},
    {"full_like", AS_GIVEN, filled, NULL},
    {"hamming_window", NO_SELF, cosine_window, &(const double){0.54}},
    {"hann_window", NO_SELF, cosine_window, &(const double){0.5}},
    {"linspace", NO_SELF, evenly_spaced, NULL},
    {"new_empty", AS_GIVEN, filled, &nought},
    {"new_empty_strided", AS_GIVEN, filled, &nought},
    {"new_full", AS_GIVEN, filled, NULL},
    {"new_ones", AS_GIVEN, filled, &unity},
    {"new_zeros", AS_GIVEN, filled, &nought},
    {"ones", NO_SELF, filled, &unity},
    {"ones_like", AS_GIVEN, filled, &unity},
    {"scalar_tensor", NO_SELF, filled, NULL},
    {"zeros", NO_SELF, filled, &nought},
    {"zeros_like", AS_GIVEN, filled, &nought},
};

const TorchFamily torch_sources = {"aten.", rows, COUNT_OF(rows)};
