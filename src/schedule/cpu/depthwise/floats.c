/* The sums of a depthwise convolution, in floats. Each pixel of the input is loaded once, and added to every output of
 * the strip that it reaches.
 *
 * In a group of g channels, output c needs the inputs c ^ 0 to c ^ (g - 1), so the sum runs over g swaps of each
 * vector's lanes, and no lane idles. With a multiplier, a permutation repeats each input channel. */
#include "base/integer.h"
#include "loop/lower.h"
#include "ops/constant.h"
#include "schedule/cpu/depthwise/depthwise.h"

/* The first of the input channels that are loaded for a vector of outputs. The last vectors move back, so that no load
 * needs a mask. */
static Sym first_source(const Depthwise *d, Sym channel) {
    Sym last = sym_const(channel->pool, int_max(d->channels / d->multiplier - d->lanes, 0));
    return sym_min(sym_over(channel, d->multiplier), last);
}

static const Buffer *pack_sources(const Depthwise *d) {
    Pool *pool = d->kernel->pool;
    Tabulation table = {.dtype = DTYPE_I32,
                        .shape = shape_from_ints(pool, (int64_t[]){int_ceil_div(d->channels, d->lanes), d->lanes}, 2)};
    table.index = index_variables(&table.shape);
    Sym first = sym_times(table.index.at[0], d->lanes);
    Sym channel = sym_min(sym_add(first, table.index.at[1]), sym_const(pool, d->channels - 1));
    table.element = expr_cast(expr_index(sym_sub(sym_over(channel, d->multiplier), first_source(d, first))), DTYPE_I32);
    return kernel_constant(d->kernel, &table);
}

/* [vector of channels, window plane, window row, swap, window column, lane] */
void depthwise_pack_floats(Depthwise *d, const Value *weights) {
    Pool *pool = d->kernel->pool;
    const int64_t dims[] = {
        int_ceil_div(d->channels, d->lanes), d->deep.kernel, d->down.kernel, d->group, d->across.kernel, d->lanes};
    Tabulation table = {.dtype = DTYPE_F32, .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    const Sym *at = table.index.at;
    Sym channel = sym_add(sym_times(at[0], d->lanes), at[5]), partner = sym_const(pool, 0);
    for (int bit = 1; bit < d->group; bit *= 2) /* (lane ^ swap) % group */
        partner = sym_add(
            partner, sym_times(sym_mod(sym_add(sym_over(at[5], bit), sym_over(at[3], bit)), sym_const(pool, 2)), bit));
    int rank = weights->shape.rank;
    Index tap = depthwise_index(rank, channel, at[1], at[2], at[4], partner), source = {{channel, partner}, NULL};
    for (int axis = 2; axis < rank; axis++)
        source.at[axis] = tap.at[axis - 1];
    table.element =
        expr_if(sym_lt(channel, sym_const(pool, d->channels)),
                expr_cast(constant_read(pool, weights, &source), DTYPE_F32), expr_number(pool, DTYPE_F32, 0));
    d->weights = kernel_packed(d->kernel, &table);
    d->sources = d->multiplier > 1 ? pack_sources(d) : NULL;
}

/* A row of the input, under a row of the window. */
typedef struct InputRow {
    const Depthwise *d;
    const Strip *strip;
    const Expr *sums;
    Sym channel, active; /* that are loaded */
    Expr sources, fill;  /* each may be NULL; no fill is 0 */
    const Buffer *pixels;
    Sym first_weight;
    int swap;
} InputRow;

static Expr load_pixel(const InputRow *row, Sym x) {
    const Depthwise *d = row->d;
    Sym offset = sym_mul(x, operand_stride(&d->input, d->input.shape.rank - 2));
    Expr pixel = expr_cast(expr_load_vector(row->pixels, offset, d->lanes, row->active), DTYPE_F32);
    pixel = loop_define(d->function, pixel);
    return row->sources ? expr_primitive("tn_permute_vf32", DTYPE_F32, d->lanes, pixel, row->sources, NULL)
                        : expr_swap(pixel, row->swap);
}

static void add_pixel(const InputRow *row, Expr pixel, int64_t column, const Expr *taps, int count) {
    for (int output = 0; output < row->d->strip; output++) {
        int tap = depthwise_tap(row->d, count, column, output);
        if (tap >= 0)
            loop_assign(row->d->function, row->sums[output], expr_fma(pixel, taps[tap], row->sums[output]));
    }
}

static bool is_read(const Depthwise *d, int taps, int64_t column) {
    for (int output = 0; output < d->strip; output++)
        if (depthwise_tap(d, taps, column, output) >= 0)
            return true;
    return false;
}

static void add_taps(const InputRow *row, Sym first_tap, int count) {
    const Depthwise *d = row->d;
    const Slide *across = &d->across;
    Expr taps[MAX_WINDOW_WIDTH];
    depthwise_load_taps(d, sym_add(row->first_weight, first_tap), count, taps);
    Sym left = sym_add(sym_sub(sym_times(row->strip->x, across->stride), across->before),
                       sym_times(first_tap, across->dilation));
    for (int64_t column = 0; count && column <= depthwise_reach(d, count); column++) {
        if (!is_read(d, count, column))
            continue;
        Sym x = sym_plus(left, column);
        Expr pixel = row->fill ? loop_define(d->function, row->fill) : NULL;
        loop_if(d->function, expr_condition(depthwise_has_column(d, row->strip, x)));
        if (pixel)
            loop_assign(d->function, pixel, load_pixel(row, x));
        else
            add_pixel(row, loop_define(d->function, load_pixel(row, x)), column, taps, count);
        loop_end(d->function);
        if (pixel)
            add_pixel(row, pixel, column, taps, count);
    }
}

static void add_row(InputRow row, Sym z, Sym y) {
    const Depthwise *d = row.d;
    Function *function = d->function;
    Index start = depthwise_index(d->input.shape.rank, row.strip->image, z, y, sym_const(y->pool, 0), row.channel);
    row.pixels = loop_view(function, d->input.buffer, operand_offset(&d->input, &start));
    int64_t parts = d->across.kernel / d->held_taps;
    for (; row.swap < d->group; row.swap++, row.first_weight = sym_plus(row.first_weight, d->across.kernel)) {
        add_taps(&row, sym_times(loop_for(function, "part", sym_const(y->pool, parts)), d->held_taps), d->held_taps);
        loop_end(function);
        add_taps(&row, sym_const(y->pool, parts * d->held_taps), (int)(d->across.kernel % d->held_taps));
    }
}

static void add_padding_row(const InputRow *row) {
    const Depthwise *d = row->d;
    Expr total = loop_define(d->function, expr_splat(expr_number(d->kernel->pool, DTYPE_F32, 0), d->lanes)), tap;
    Sym i = loop_for(d->function, "tap", sym_const(d->kernel->pool, d->group * d->across.kernel));
    depthwise_load_taps(d, sym_add(row->first_weight, i), 1, &tap);
    loop_assign(d->function, total, expr_add(total, tap));
    loop_end(d->function);
    for (int output = 0; output < d->strip; output++)
        loop_assign(d->function, row->sums[output], expr_fma(row->fill, total, row->sums[output]));
}

/* Opens a loop over the taps of an axis, and returns the place in the input. Padding of zeros is skipped. */
static Sym for_each_tap(const InputRow *row, const Slide *slide, Sym output, Sym *tap) {
    Pool *pool = output->pool;
    Sym zero = sym_const(pool, 0), dilation = sym_const(pool, slide->dilation), taps = sym_const(pool, slide->kernel);
    Sym start = sym_sub(sym_times(output, slide->stride), slide->before);
    Sym first = row->fill ? zero : sym_max(sym_ceil_div(sym_sub(zero, start), dilation), zero);
    Sym end = row->fill ? taps : sym_min(sym_ceil_div(sym_sub(slide->input, start), dilation), taps);
    *tap = loop_range(row->d->function, "tap", first, end);
    return sym_add(start, sym_mul(*tap, dilation));
}

void depthwise_accumulate_floats(const Depthwise *d, const Strip *strip, Sym vector, const Expr *sums) {
    Function *function = d->function;
    InputRow row = {.d = d, .strip = strip, .sums = sums, .channel = strip->channel, .active = strip->active};
    if (d->sources) {
        row.channel = loop_bind(function, "source", first_source(d, strip->channel));
        row.active = sym_const(function->pool, int_min(d->channels / d->multiplier, d->lanes));
        row.sources = loop_define(function, expr_load_vector(d->sources, strip->channel, d->lanes, NULL));
    }
    Expr fill = expr_cast(d->fill, DTYPE_F32);
    if (fill != expr_number(function->pool, DTYPE_F32, 0))
        row.fill = expr_splat(lower(scope_create(function, d->lanes), fill), d->lanes);
    Sym plane, line, z = for_each_tap(&row, &d->deep, strip->z, &plane),
                     y = for_each_tap(&row, &d->down, strip->y, &line);
    Sym number = sym_add(sym_times(sym_add(sym_times(vector, d->deep.kernel), plane), d->down.kernel), line);
    row.first_weight = sym_times(number, d->group * d->across.kernel);
    Sym exists = sym_and(sym_within(z, d->deep.input), sym_within(y, d->down.input));
    loop_if(function, expr_condition(row.fill ? exists : sym_const(function->pool, 1)));
    add_row(row, z, y);
    loop_else(function);
    if (row.fill)
        add_padding_row(&row);
    loop_end(function);
    loop_end(function);
    loop_end(function);
}
