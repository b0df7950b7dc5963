/* The schedule of depthwise convolution, with the lanes across channels:
 *
 *     in parallel, for each few output rows:
 *         for each strip of pixels along a row, and each vector of channels:
 *             for each row of the window that is not padding:
 *                 load each input pixel once, and add it to every output that it reaches
 *
 * It also serves groups that have fewer channels than a vector. In a group of g channels, output c needs the inputs c ^
 * 0 to c ^ (g - 1), so the sum runs over g swaps of each vector's lanes, and no lane idles. The int8 form is in int8.c.
 */
#include "schedule/cpu/depthwise/depthwise.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/lower.h"
#include "ops/constant.h"
#include "schedule/cpu/conv.h"
#include "schedule/cpu/long_sum.h"
#include "schedule/cpu/schedule.h"

enum { TASK_FMAS = 16384 };

static Slide describe_slide(const Conv *conv, int axis) {
    Pool *pool = conv->shape->dims[0]->pool;
    if (axis < 0)
        return (Slide){sym_const(pool, 1), sym_const(pool, 1), sym_const(pool, 0), 1, 1, 1};
    const Window *window = conv->window;
    return (Slide){conv->input->shape.dims[axis + 1], conv->shape->dims[axis + 1], window->before.dims[axis],
                   window->kernel.at[axis],           window->strides.at[axis],    window->dilations.at[axis]};
}

Index depthwise_index(int rank, Sym image, Sym y, Sym x, Sym channel) {
    return rank == 4 ? (Index){{image, y, x, channel}, NULL} : (Index){{image, x, channel}, NULL};
}

/* [vector of channels, window row, swap, window column, lane] */
static const Buffer *pack_weights(const Depthwise *d, const Value *weights) {
    Pool *pool = d->kernel->pool;
    const int64_t dims[] = {int_ceil_div(d->channels, d->lanes), d->down.kernel, d->group, d->across.kernel, d->lanes};
    Tabulation table = {.dtype = DTYPE_F32, .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    const Sym *at = table.index.at;
    Sym channel = sym_add(sym_times(at[0], d->lanes), at[4]), partner = sym_const(pool, 0);
    for (int bit = 1; bit < d->group; bit *= 2) /* (lane ^ swap) % group */
        partner = sym_add(
            partner, sym_times(sym_mod(sym_add(sym_over(at[4], bit), sym_over(at[2], bit)), sym_const(pool, 2)), bit));
    Index source = {{channel, partner, at[1]}, NULL};
    source.at[weights->shape.rank - 1] = at[3];
    table.element = expr_if(sym_lt(channel, sym_const(pool, d->channels)), constant_read(pool, weights, &source),
                            expr_number(pool, DTYPE_F32, 0));
    return kernel_packed(d->kernel, &table);
}

void depthwise_load_taps(const Depthwise *d, Sym row, Expr *taps) {
    for (int tap = 0; tap < d->across.kernel; tap++) {
        Sym offset = sym_times(sym_plus(sym_times(row, d->across.kernel), tap), d->lanes);
        taps[tap] = loop_define(d->function, expr_load_vector(d->weights, offset, d->lanes, NULL));
    }
}

int64_t depthwise_reach(const Depthwise *d) {
    return (d->strip - 1) * d->across.stride + (d->across.kernel - 1) * d->across.dilation;
}

int depthwise_tap(const Depthwise *d, int64_t column, int output) {
    const Slide *across = &d->across;
    int64_t distance = column - output * across->stride;
    return distance < 0 || distance % across->dilation || distance / across->dilation >= across->kernel
               ? -1
               : (int)(distance / across->dilation);
}

static void accumulate_row(const Depthwise *d, const Strip *strip, Sym vector, Sym tap_row, int swap,
                           const Expr *sums) {
    Function *function = d->function;
    const Slide *across = &d->across;
    Expr taps[MAX_WINDOW_WIDTH];
    Sym weight_row = sym_add(sym_times(vector, d->down.kernel), tap_row);
    depthwise_load_taps(d, sym_plus(sym_times(weight_row, d->group), swap), taps);

    int rank = d->input.shape.rank;
    Sym y = sym_add(strip->top, sym_times(tap_row, d->down.dilation));
    Sym left = sym_sub(sym_times(strip->x, across->stride), across->before);
    Index start = depthwise_index(rank, strip->image, y, sym_const(function->pool, 0), strip->channel);
    const Buffer *row = loop_view(function, d->input.buffer, operand_offset(&d->input, &start));
    for (int64_t column = 0; column <= depthwise_reach(d); column++) {
        Sym x = sym_plus(left, column);
        Expr pixel = NULL;
        for (int output = 0; output < d->strip; output++) {
            int tap = depthwise_tap(d, column, output);
            if (tap < 0)
                continue;
            if (!pixel) {
                loop_if(function, expr_condition(sym_within(x, across->input)));
                Sym offset = sym_mul(x, operand_stride(&d->input, rank - 2));
                pixel = loop_define(function, expr_load_vector(row, offset, d->lanes, strip->active));
                pixel = swap ? loop_define(function, expr_swap(pixel, swap)) : pixel;
            }
            loop_assign(function, sums[output], expr_fma(pixel, taps[tap], sums[output]));
        }
        if (pixel)
            loop_end(function);
    }
}

static Scope *scope_of_output(const Depthwise *d, const Strip *strip, int output, Expr sum) {
    Scope *scope = scope_create(d->function, d->lanes);
    scope_bind(scope, d->image, strip->image);
    scope_bind(scope, d->y, strip->y);
    scope_bind(scope, d->x, sym_plus(strip->x, output));
    scope_bind_lanes(scope, d->channel, strip->channel, strip->active);
    scope_provide(scope, d->kernel->sum, sum);
    return scope;
}

static void finish_strip(const Depthwise *d, const Strip *strip, const Expr *sums) {
    Scope *scopes[MAX_STRIP];
    int sure = 0;
    for (; d->is_integer && sure < d->strip && sym_is(sym_lt(sym_plus(strip->x, sure), d->across.output), 1); sure++)
        scopes[sure] = scope_of_output(d, strip, sure, sums[sure]);
    if (sure)
        lower_stores(scopes, sure, d->kernel->output, d->result_offset, d->epilogue);
    for (int i = sure; i < d->strip; i++) {
        loop_if(d->function, expr_condition(sym_lt(sym_plus(strip->x, i), d->across.output)));
        lower_store(scope_of_output(d, strip, i, sums[i]), d->kernel->output, d->result_offset, d->epilogue);
        loop_end(d->function);
    }
}

static void emit_strip(const Depthwise *d, Strip strip, Sym x) {
    Function *function = d->function;
    Pool *pool = function->pool;
    strip.x = x;
    Sym vector = loop_for(function, "channel", sym_const(pool, int_ceil_div(d->channels, d->lanes)));
    strip.channel = d->is_integer && d->channels % d->lanes
                        ? loop_bind(function, "channel", depthwise_first_channel(d, vector))
                        : sym_times(vector, d->lanes);
    strip.active = lanes_below(strip.channel, sym_const(pool, d->channels), d->lanes);
    Expr sums[MAX_STRIP];
    for (int i = 0; i < d->strip; i++)
        sums[i] =
            loop_define(function, expr_splat(expr_number(pool, d->is_integer ? DTYPE_I32 : DTYPE_F32, 0), d->lanes));
    if (d->is_integer) {
        depthwise_accumulate_bytes(d, &strip, vector, sums);
    } else {
        Sym tap_row = loop_range(function, "tap", strip.first_tap, strip.end_tap);
        for (int swap = 0; swap < d->group; swap++)
            accumulate_row(d, &strip, vector, tap_row, swap, sums);
        loop_end(function);
    }
    finish_strip(d, &strip, sums);
    loop_end(function);
}

static void emit_strips(const Depthwise *d, const Strip *strip, Sym begin, Sym end) {
    if (begin == end)
        return;
    emit_strip(d, *strip, sym_times(loop_range(d->function, "strip", begin, end), d->strip));
    loop_end(d->function);
}

/* The strips that touch the padding get loops of their own, so that the tests in the others fold away. */
static void emit_row(const Depthwise *d, Sym image, Sym y) {
    Function *function = d->function;
    Pool *pool = function->pool;
    const Slide *down = &d->down, *across = &d->across;
    Sym zero = sym_const(pool, 0), dilation = sym_const(pool, down->dilation);
    Strip strip = {.image = image, .y = y, .top = sym_sub(sym_times(y, down->stride), down->before)};
    strip.first_tap = loop_bind(function, "first", sym_max(sym_ceil_div(sym_sub(zero, strip.top), dilation), zero));
    Sym end_tap = sym_ceil_div(sym_sub(down->input, strip.top), dilation);
    strip.end_tap = loop_bind(function, "end", sym_min(end_tap, sym_const(pool, down->kernel)));
    if (d->is_integer)
        depthwise_locate_rows(d, &strip);

    Sym strips = sym_ceil_div(across->output, sym_const(pool, d->strip)), begin = strips, end = strips;
    if (sym_is_const(across->input) && sym_is_const(across->before) && sym_is_const(strips)) {
        int64_t step = d->strip * across->stride;
        begin = sym_min(sym_const(pool, int_ceil_div(across->before->value, step)), strips);
        end = sym_const(pool, int_ceil_div(across->input->value + across->before->value - depthwise_reach(d), step));
        end = sym_max(sym_min(end, sym_over(across->output, d->strip)), begin);
    }
    emit_strips(d, &strip, zero, begin);
    emit_strips(d, &strip, begin, end);
    emit_strips(d, &strip, end, strips);
}

static int choose_strip(const Depthwise *d) {
    int64_t widest = int_min(MAX_STRIP, int_max(d->kernel->target->registers - d->across.kernel - 2, 1));
    int64_t width = sym_typical(d->across.output);
    return (int)int_ceil_div(width, int_ceil_div(width, widest));
}

bool schedule_depthwise(Kernel *kernel) {
    Pool *pool = kernel->pool;
    Conv conv = conv_describe(kernel->contraction);
    int rank = conv.shape->rank;
    int64_t group = conv.group_inputs, lanes = kernel->target->lanes;
    if (conv.groups == 1 || conv.group_outputs != group || group >= lanes || lanes % group || rank > 4 ||
        !conv.weights->constant_depth)
        return false;
    Depthwise d = {.kernel = kernel,
                   .lanes = kernel->target->lanes,
                   .channels = conv.groups * group,
                   .group = (int)group,
                   .is_integer = conv.input->dtype == DTYPE_U8,
                   .down = describe_slide(&conv, rank - 4),
                   .across = describe_slide(&conv, rank - 3)};
    if (d.across.kernel > MAX_WINDOW_WIDTH || d.across.stride > TASK_FMAS || d.across.dilation > TASK_FMAS ||
        (d.is_integer ? !depthwise_suits_bytes(&d) : conv.taps * group > MAX_RUN_STEPS))
        return false;
    d.strip = choose_strip(&d);
    d.input = operand_locate(kernel, conv.input, NULL, d.is_integer ? OPERAND_BYTES : OPERAND_DENSE);
    d.fill = conv_padding(kernel, &conv).fill;
    d.weights = d.is_integer ? depthwise_pack_bytes(&d, conv.weights) : pack_weights(&d, conv.weights);
    kernel->features |= d.is_integer ? kernel->target->dot_features : 0;
    d.image = sym_variable("image", conv.shape->dims[0]);
    d.y = sym_variable("y", d.down.output);
    d.x = sym_variable("x", d.across.output);
    d.channel = sym_variable("channel", conv.shape->dims[rank - 1]);
    Index result = depthwise_index(rank, d.image, d.y, d.x, d.channel);
    result.flat = index_flatten(pool, &result, conv.shape);
    d.result_offset = kernel_output_offset(kernel, result.flat);
    d.epilogue = kernel_epilogue(kernel, kernel->contraction, kernel->result, &result, d.channel).element;

    int64_t row_fmas = sym_typical(d.across.output) * int_ceil_div(d.channels, d.lanes) * conv.taps * group;
    Sym rows = sym_const(pool, int_ceil_div(TASK_FMAS, row_fmas));
    Shape tasks = {2, {conv.shape->dims[0], sym_ceil_div(d.down.output, rows)}};
    const char *algorithm = arena_format(pool->arena, "%s %dx%d%s", group > 1 ? "small groups" : "depthwise",
                                         (int)d.down.kernel, (int)d.across.kernel, d.is_integer ? " in int8" : "");
    Function *function = d.function = kernel_add_stage(kernel, shape_count(pool, &tasks), conv_flops(&conv), algorithm);
    Index task = index_unflatten(function->task, &tasks);
    Sym image = loop_bind(function, "image", task.at[0]), top = loop_bind(function, "top", sym_mul(task.at[1], rows));
    emit_row(&d, image, loop_range(function, "y", top, sym_min(sym_add(top, rows), d.down.output)));
    loop_end(function);
    return true;
}
