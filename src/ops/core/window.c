/* The sliding window of convolution and pooling: its type rule and its meaning. */
#include <inttypes.h>

#include "ops/define.h"

static Status check_window_axis(Builder *builder, const Value *input, const Window *window, int axis, Sym *size) {
    int64_t kernel = window->kernel.at[axis];
    int64_t stride = window->strides.at[axis];
    int64_t dilation = window->dilations.at[axis];
    if (kernel < 1 || stride < 1 || dilation < 1 || kernel > SYM_MAX_SIZE || stride > SYM_MAX_SIZE ||
        dilation > SYM_MAX_SIZE)
        return builder_fail(builder, BAD_ATTRIBUTE,
                            "along spatial axis %d, its kernel size %" PRId64 ", stride %" PRId64
                            " and dilation %" PRId64 " must each be from 1 to %" PRId64,
                            axis, kernel, stride, dilation, SYM_MAX_SIZE);
    Sym zero = sym_const(builder->pool, 0);
    Sym before = window->before.dims[axis];
    Sym after = window->after.dims[axis];
    REQUIRE(builder, sym_and(sym_le(zero, before), sym_le(zero, after)), BAD_ATTRIBUTE,
            "has the pads %s and %s along spatial axis %d, which must not be negative", sym_text(before),
            sym_text(after), axis);
    int64_t span = (kernel - 1) * dilation + 1;
    Sym padded = sym_add(*size, sym_add(before, after));
    Sym slack = sym_plus(padded, -span);
    builder_blame(builder, sym_le(zero, slack), (ValueAxis){input, axis + 1}, (ValueAxis){0});
    REQUIRE(builder, sym_le(zero, slack), BAD_SHAPE,
            "its window spans %" PRId64 " along spatial axis %d, but its input has only %s there, padding included",
            span, axis, sym_text(padded));
    *size = sym_plus(sym_over(slack, stride), 1);
    return STATUS_OK;
}

Status check_window(Builder *builder, const Value *input, const Window *window, Shape *shape) {
    int count = window->kernel.count;
    if (count < 0 || input->shape.rank != count + 2)
        return builder_fail(builder, BAD_SHAPE,
                            "has a %d-D window, so it needs an input of rank %d, but gets one of rank %d", count,
                            count + 2, input->shape.rank);
    if (window->strides.count != count || window->dilations.count != count || window->before.rank != count ||
        window->after.rank != count)
        return builder_fail(builder, BAD_ATTRIBUTE,
                            "needs a stride, a dilation and two pads for each of %d spatial axes", count);
    *shape = input->shape;
    for (int axis = 0; axis < count; axis++)
        TRY(check_window_axis(builder, input, window, axis, &shape->dims[axis + 1]));
    return STATUS_OK;
}

WindowTaps window_taps(const Window *window, const Index *index) {
    WindowTaps taps = {.input = *index};
    taps.input.flat = NULL;
    for (int axis = 0; axis < window->kernel.count; axis++) {
        Sym at = index->at[axis + 1];
        taps.taps[axis] = reduction_variable("tap", sym_const(at->pool, window->kernel.at[axis]));
        Sym origin = sym_sub(sym_times(at, window->strides.at[axis]), window->before.dims[axis]);
        taps.input.at[axis + 1] = sym_add(origin, sym_times(taps.taps[axis], window->dilations.at[axis]));
    }
    return taps;
}

Expr window_reduce(const Window *window, const WindowTaps *taps, const Value *input, ExprOp combine, Expr term) {
    Pool *pool = term->pool;
    for (int axis = window->kernel.count - 1; axis >= 0; axis--) {
        if (!sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            term = expr_if(sym_within(taps->input.at[axis + 1], input->shape.dims[axis + 1]), term,
                           expr_identity(pool, combine, term->dtype));
        term = reduction_over(combine, taps->taps[axis], sym_const(pool, window->kernel.at[axis]), term);
    }
    return term;
}
