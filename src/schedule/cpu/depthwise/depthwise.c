/* The schedule of depthwise convolution, with the lanes across channels:
 *
 *     in parallel, for each few rows of the result, or each part of a long one:
 *         for each strip of pixels along a row, and each vector of channels:
 *             sum its windows, apply the epilogue and store
 *
 * It also serves groups that have fewer channels than a vector, and a channel multiplier. */
#include "schedule/cpu/depthwise/depthwise.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/lower.h"
#include "schedule/cpu/gemm/conv.h"
#include "schedule/cpu/gemm/long_sum.h"
#include "schedule/cpu/schedule.h"

enum { TASK_FMAS = 16384, MAX_RANK_SERVED = 5, MAX_EXACT_TERMS = 512 /* of uint8 by int8, in a float */ };

static Slide describe_slide(const Conv *conv, int axis) {
    Pool *pool = conv->shape->dims[0]->pool;
    if (axis < 0)
        return (Slide){sym_const(pool, 1), sym_const(pool, 1), sym_const(pool, 0), 1, 1, 1};
    const Window *window = conv->window;
    return (Slide){conv->input->shape.dims[axis + 1], conv->shape->dims[axis + 1], window->before.dims[axis],
                   window->kernel.at[axis],           window->strides.at[axis],    window->dilations.at[axis]};
}

static Scope *scope_of_output(const Depthwise *d, const Strip *strip, int output, Expr sum) {
    Scope *scope = scope_create(d->function, d->lanes);
    scope_bind(scope, d->image, strip->image);
    scope_bind(scope, d->z, strip->z);
    scope_bind(scope, d->y, strip->y);
    scope_bind(scope, d->x, sym_plus(strip->x, output));
    scope_bind_lanes(scope, d->channel, strip->channel, strip->active);
    scope_provide(scope, d->kernel->sum, expr_cast(sum, d->kernel->sum->dtype));
    return scope;
}

static Sym has_output(const Depthwise *d, const Strip *strip, int output) {
    return strip->is_inside ? sym_const(d->kernel->pool, 1) : sym_lt(sym_plus(strip->x, output), d->across.output);
}

static void finish_strip(const Depthwise *d, const Strip *strip, const Expr *sums) {
    Scope *scopes[MAX_STRIP];
    int sure = 0;
    for (; d->is_integer && sure < d->strip && sym_is(has_output(d, strip, sure), 1); sure++)
        scopes[sure] = scope_of_output(d, strip, sure, sums[sure]);
    if (sure)
        lower_stores(scopes, sure, d->kernel->output, d->result_offset, d->epilogue);
    for (int i = sure; i < d->strip; i++) {
        loop_if(d->function, expr_condition(has_output(d, strip, i)));
        lower_store(scope_of_output(d, strip, i, sums[i]), d->kernel->output, d->result_offset, d->epilogue);
        loop_end(d->function);
    }
}

static void emit_strip(const Depthwise *d, Strip strip, Sym number, bool is_inside) {
    Function *function = d->function;
    Pool *pool = function->pool;
    strip.x = sym_times(number, d->strip);
    strip.is_inside = is_inside;
    Sym vector = loop_for(function, "channel", sym_const(pool, int_ceil_div(d->channels, d->lanes)));
    strip.channel = d->has_dots && d->channels % d->lanes
                        ? loop_bind(function, "channel", depthwise_first_channel(d, vector))
                        : sym_times(vector, d->lanes);
    strip.active = lanes_below(strip.channel, sym_const(pool, d->channels), d->lanes);
    Expr sums[MAX_STRIP];
    for (int i = 0; i < d->strip; i++)
        sums[i] =
            loop_define(function, expr_splat(expr_number(pool, d->has_dots ? DTYPE_I32 : DTYPE_F32, 0), d->lanes));
    (d->has_dots ? depthwise_accumulate_bytes : depthwise_accumulate_floats)(d, &strip, vector, sums);
    finish_strip(d, &strip, sums);
    loop_end(function);
}

static void emit_strips(const Depthwise *d, const Strip *strip, Sym begin, Sym end, bool is_inside) {
    if (begin == end)
        return;
    emit_strip(d, *strip, loop_range(d->function, "strip", begin, end), is_inside);
    loop_end(d->function);
}

/* The strips that touch no padding have code of their own, which tests nothing. Where a task has a whole row of known
 * width, so do those on each side, in which most tests fold away. */
static void emit_row(const Depthwise *d, const Index *line, Sym first, Sym end) {
    Function *function = d->function;
    const Slide *across = &d->across;
    Strip strip = {.image = loop_bind(function, "image", line->at[0])};
    strip.z = loop_bind(function, "z", line->at[1]);
    strip.y = loop_bind(function, "y", line->at[2]);
    strip.top = sym_sub(sym_times(strip.y, d->down.stride), d->down.before);
    if (d->has_dots)
        depthwise_locate_rows(d, &strip);

    Sym step = sym_const(function->pool, d->strip * across->stride), inner = sym_ceil_div(across->before, step);
    Sym room = sym_plus(sym_add(across->input, across->before), -depthwise_reach(d, across->kernel));
    Sym outer = sym_min(sym_ceil_div(room, step), sym_over(across->output, d->strip));
    if (sym_is(first, 0) && sym_is_const(end) && sym_is_const(inner) && sym_is_const(outer)) {
        inner = sym_min(inner, end);
        outer = sym_max(outer, inner);
        emit_strips(d, &strip, first, inner, false);
        emit_strips(d, &strip, inner, outer, true);
        emit_strips(d, &strip, outer, end, false);
        return;
    }
    Sym number = loop_range(function, "strip", first, end);
    loop_if(function, expr_condition(sym_and(sym_le(inner, number), sym_lt(number, outer))));
    emit_strip(d, strip, number, true);
    loop_else(function);
    emit_strip(d, strip, number, false);
    loop_end(function);
    loop_end(function);
}

static void choose_registers(Depthwise *d) {
    int spare = d->kernel->target->registers - 2 - (d->multiplier > 1);
    bool holds_all = d->has_dots || d->across.kernel <= int_min(spare - MAX_STRIP + 1, MAX_WINDOW_WIDTH);
    d->held_taps = (int)(holds_all ? d->across.kernel : int_min(spare - MAX_STRIP, MAX_WINDOW_WIDTH));
    int64_t widest = int_min(MAX_STRIP, int_max(spare - d->held_taps, 1));
    int64_t width = sym_planned(d->across.output, MAX_STRIP - 1);
    d->strip = (int)int_ceil_div(width, int_ceil_div(width, widest));
}

static void read_epilogue(Depthwise *d, const Shape *shape) {
    Kernel *kernel = d->kernel;
    d->image = sym_variable("image", shape->dims[0]);
    d->z = sym_variable("z", d->deep.output);
    d->y = sym_variable("y", d->down.output);
    d->x = sym_variable("x", d->across.output);
    d->channel = sym_variable("channel", shape->dims[shape->rank - 1]);
    Index result = depthwise_index(shape->rank, d->image, d->z, d->y, d->x, d->channel);
    result.flat = index_flatten(kernel->pool, &result, shape);
    d->result_offset = kernel_output_offset(kernel, result.flat);
    d->epilogue = kernel_epilogue(kernel, kernel->contraction, kernel->result, &result, d->channel).element;
}

static void emit_task(Depthwise *d, const Conv *conv) {
    Pool *pool = d->kernel->pool;
    int64_t strip_fmas = d->strip * int_ceil_div(d->channels, d->lanes) * conv->taps * d->group;
    Sym strips = sym_ceil_div(d->across.output, sym_const(pool, d->strip)), one = sym_const(pool, 1);
    Shape lines = {3, {conv->shape->dims[0], d->deep.output, d->down.output}};
    Sym line_count = shape_count(pool, &lines), task_strips = sym_const(pool, int_ceil_div(TASK_FMAS, strip_fmas));
    Sym rows = sym_ceil_div(task_strips, sym_max(strips, one));
    /* An image has rows enough for all threads. */
    Sym parts = sym_typical(line_count) >= MAX_STRIP - 1 ? one : sym_max(sym_over(strips, task_strips->value), one);
    Shape tasks = {2, {sym_ceil_div(line_count, rows), parts}};
    const char *algorithm =
        arena_format(pool->arena, "%s %s%dx%d%s", d->group > 1 ? "small groups" : "depthwise",
                     conv->shape->rank == MAX_RANK_SERVED ? arena_format(pool->arena, "%dx", (int)d->deep.kernel) : "",
                     (int)d->down.kernel, (int)d->across.kernel, d->is_integer ? " in int8" : "");
    Function *function = d->function =
        kernel_add_stage(d->kernel, shape_count(pool, &tasks), conv_flops(conv), algorithm);
    Index task = index_unflatten(function->task, &tasks);
    Sym top = loop_bind(function, "top", sym_mul(task.at[0], rows)), part = loop_bind(function, "part", task.at[1]);
    Sym line = sym_variable("line", line_count);
    loop_bind_symbol(function, line,
                     expr_index(loop_range(function, "line", top, sym_min(sym_add(top, rows), line_count))));
    Index place = index_unflatten(line, &lines);
    emit_row(d, &place, sym_div(sym_mul(part, strips), parts), sym_div(sym_mul(sym_plus(part, 1), strips), parts));
    loop_end(function);
}

static bool has_small_groups(const Conv *conv, int lanes) {
    if (conv->group_inputs == 1)
        return conv->group_outputs < INT64_C(2) * lanes;
    return conv->group_outputs == conv->group_inputs && conv->group_inputs < lanes && lanes % conv->group_inputs == 0;
}

bool schedule_depthwise(Kernel *kernel) {
    Conv conv = conv_describe(kernel->contraction);
    int rank = conv.shape->rank;
    DType type = dtype_compute(conv.input->dtype);
    if (conv.groups == 1 || !has_small_groups(&conv, kernel->target->lanes) || rank > MAX_RANK_SERVED ||
        !conv.weights->constant_depth || (type != DTYPE_F32 && type != DTYPE_U8))
        return false;
    Depthwise d = {.kernel = kernel,
                   .lanes = kernel->target->lanes,
                   .channels = conv.groups * conv.group_outputs,
                   .group = (int)conv.group_inputs,
                   .multiplier = (int)(conv.group_outputs / conv.group_inputs),
                   .is_integer = type == DTYPE_U8,
                   .deep = describe_slide(&conv, rank - 5),
                   .down = describe_slide(&conv, rank - 4),
                   .across = describe_slide(&conv, rank - 3),
                   .input.shape.rank = rank};
    if (d.across.stride > TASK_FMAS || d.across.dilation > TASK_FMAS ||
        conv.taps * d.group > (d.is_integer ? MAX_EXACT_TERMS : MAX_RUN_STEPS))
        return false;
    d.has_dots = d.is_integer && depthwise_suits_bytes(&d);
    choose_registers(&d);
    d.input = operand_locate(kernel, conv.input, NULL, d.is_integer ? OPERAND_BYTES : OPERAND_DENSE);
    d.fill = conv_padding(kernel, &conv).fill;
    if (d.has_dots)
        d.weights = depthwise_pack_bytes(&d, conv.weights);
    else
        depthwise_pack_floats(&d, conv.weights);
    kernel->features |= d.has_dots ? kernel->target->dot_features : 0;
    read_epilogue(&d, conv.shape);
    emit_task(&d, &conv);
    return true;
}
