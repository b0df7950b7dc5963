/* Judges a convolution's filters while compiling, and each patch of its input as it runs. */
#include "schedule/cpu/winograd/guard.h"

#include "ops/constant.h"

#include <math.h>
#include <string.h>

/* Limits on filters. A weight is measured relative to its filter's mean magnitude and its channel's usual share. */
#define SMALL_WEIGHT 0x1p-6
#define MOST_SMALL_SHARE 0.25 /* of one filter's weights */
#define LEAST_TAP 0x1p-5      /* the mean over a filter's channels, at one tap */
#define LEAST_KERNEL 0x1p-10  /* the mean over a filter's taps, in one channel */
#define ALIKE 0x1p-10         /* two weights this close round alike */
#define MOST_ALIKE_SHARE 0.25
#define MOST_DRIFT 16.0    /* see rounds_one_way */
#define EXACT_RANGE 0x1p24 /* float32 holds every whole number up to this */

/* With these bounds no transform overflows: an input is below 2^116, and a term below 2^96. */
#define LEAST_CHANNEL 0x1p-60
#define LARGEST_WEIGHT 0x1p40
#define LARGEST_PEAK 0x1p56

/* Limits on patches. Each window's sum must exceed the patch's largest input by LEAST_TERMS, so that several of its
 * terms are significant: one weight may be near zero by chance. It must also reach LEAST_SHARE of the sum of the
 * channels' peaks. */
#define LEAST_TERMS 4.0
#define LEAST_SHARE 0.25

typedef struct Filters {
    Tabulation table;
    int64_t channels, taps;
    float *weights, *sizes; /* of one filter, and their magnitudes: [channel, tap] */
    double *by_tap;
} Filters;

/* Returns their mean. */
static double read_filter(const Filters *filters, int64_t number) {
    int64_t count = filters->channels * filters->taps;
    tabulate(&filters->table, number * count, (number + 1) * count, filters->weights);
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += filters->sizes[i] = fabsf(filters->weights[i]);
    return sum / (double)count;
}

/* Whether the weights are small multiples of one power of two. Direct convolution of a 0/1 mask is then exact. */
static bool sums_exactly(const Filters *filters, double mean) {
    int64_t count = filters->channels * filters->taps;
    int exponent;
    frexp(mean * (double)count / EXACT_RANGE, &exponent);
    double units = ldexp(1, 1 - exponent);
    for (int64_t i = 0; i < count; i++)
        if (filters->sizes[i] * units != floor(filters->sizes[i] * units))
            return false;
    return true;
}

/* Whether rounding accumulates over the channels, for the output's transform to magnify. With terms of one sign it
 * grows as the root of their number, and with equal terms as their number. */
static bool rounds_one_way(const Filters *filters, double mean) {
    int64_t count = filters->channels * filters->taps, alike = 0;
    for (int64_t i = filters->taps; i < count; i++)
        alike += fabsf(filters->weights[i] - filters->weights[i - filters->taps]) < ALIKE * filters->sizes[i];
    double uncancelled = 0;
    for (int64_t tap = 0; tap < filters->taps; tap++) {
        double sum = 0;
        for (int64_t i = tap; i < count; i += filters->taps)
            sum += filters->weights[i];
        uncancelled += fabs(sum) / (mean * (double)count);
    }
    return (double)alike > MOST_ALIKE_SHARE * (double)count ||
           uncancelled * sqrt((double)filters->channels) > MOST_DRIFT;
}

/* `scales` has the reciprocal of each channel's usual share, or 0 if no filter reads the channel. */
static bool is_dense(const Filters *filters, double mean, const double *scales) {
    int64_t small = 0, channels = 0;
    memset(filters->by_tap, 0, (size_t)filters->taps * sizeof *filters->by_tap);
    for (int64_t channel = 0; channel < filters->channels; channel++) {
        if (scales[channel] == 0)
            continue;
        double scale = scales[channel] / mean, kernel = 0;
        for (int64_t tap = 0; tap < filters->taps; tap++) {
            double size = filters->sizes[channel * filters->taps + tap] * scale;
            small += size < SMALL_WEIGHT;
            kernel += size;
            filters->by_tap[tap] += size;
        }
        if (kernel < LEAST_KERNEL * (double)filters->taps)
            return false;
        channels++;
    }
    for (int64_t tap = 0; tap < filters->taps; tap++)
        if (filters->by_tap[tap] < LEAST_TAP * (double)channels)
            return false;
    return (double)small <= MOST_SMALL_SHARE * (double)(channels * filters->taps);
}

/* Sets each channel's mean share of a filter. Returns false if a filter rules Winograd out. */
static bool measure_channels(const Filters *filters, int64_t count, double *shares) {
    int64_t live = 0;
    for (int64_t number = 0; number < count; number++) {
        double mean = read_filter(filters, number);
        if (mean == 0)
            continue;
        if (!(mean * (double)filters->channels <= LARGEST_WEIGHT) || sums_exactly(filters, mean) ||
            rounds_one_way(filters, mean))
            return false;
        live++;
        for (int64_t channel = 0; channel < filters->channels; channel++) {
            double kernel = 0;
            for (int64_t tap = 0; tap < filters->taps; tap++)
                kernel += filters->sizes[channel * filters->taps + tap];
            shares[channel] += kernel / mean;
        }
    }
    for (int64_t channel = 0; live && channel < filters->channels; channel++)
        shares[channel] /= (double)(live * filters->taps);
    return live > 0;
}

const float *winograd_weigh_channels(Pool *pool, const Conv *conv) {
    int64_t channels = conv->group_inputs, count = channels * conv->taps;
    Filters filters = {constant_tabulation(pool, conv->weights),
                       channels,
                       conv->taps,
                       ARENA_ARRAY(pool->nodes, float, count),
                       ARENA_ARRAY(pool->nodes, float, count),
                       ARENA_ARRAY(pool->nodes, double, conv->taps)};
    filters.table.dtype = DTYPE_F32;
    double *shares = ARENA_ARRAY(pool->nodes, double, channels), *scales = ARENA_ARRAY(pool->nodes, double, channels);
    if (!measure_channels(&filters, conv->group_outputs, shares))
        return NULL;
    double largest = 0;
    for (int64_t channel = 0; channel < channels; channel++) {
        scales[channel] = shares[channel] > 0 ? 1 / shares[channel] : 0;
        largest = fmax(largest, shares[channel]);
    }
    for (int64_t number = 0; number < conv->group_outputs; number++) {
        double mean = read_filter(&filters, number);
        if (mean > 0 && !is_dense(&filters, mean, scales))
            return NULL;
    }
    float *weights = ARENA_ARRAY(pool->arena, float, channels);
    for (int64_t channel = 0; channel < channels; channel++)
        weights[channel] = (float)fmax(shares[channel] / largest, LEAST_CHANNEL);
    return weights;
}

static Expr number(const PatchGuard *guard, double value) {
    return expr_number(guard->function->pool, DTYPE_F32, value);
}

static Expr define_vector(const PatchGuard *guard, double value) {
    return loop_define(guard->function, expr_splat(number(guard, value), guard->lanes));
}

static Sym pixel_offset(const PatchGuard *guard, Sym row, int column) {
    return sym_times(sym_plus(sym_times(row, guard->matrices->points), column), guard->lanes);
}

static Expr load_pixel(const PatchGuard *guard, Sym row, int column) {
    return expr_load_vector(guard->pixels, pixel_offset(guard, row, column), guard->lanes, NULL);
}

PatchGuard patch_guard_create(Function *function, const WinogradMatrices *matrices, int lanes) {
    int64_t points = matrices->points;
    PatchGuard guard = {.function = function, .matrices = matrices, .lanes = lanes};
    guard.pixels = loop_local(function, DTYPE_F32, points * points * lanes);
    guard.largest_peak = define_vector(&guard, 0);
    guard.sum_of_peaks = define_vector(&guard, 0);
    Expr zero = define_vector(&guard, 0);
    /* As a loop, this would become a call of memset. */
    for (int64_t pixel = 0; pixel < points * points; pixel++)
        loop_store(function, guard.pixels, sym_const(function->pool, pixel * lanes), zero, NULL);
    return guard;
}

void patch_guard_begin_channels(PatchGuard *guard, Expr weight) {
    guard->weight = loop_define(guard->function, weight);
    guard->peak = define_vector(guard, 0);
}

/* A NaN may drop out of the peak, but it stays in its pixel's sum. */
void patch_guard_note_row(const PatchGuard *guard, Sym row, const Expr *values) {
    Function *function = guard->function;
    Expr peak = NULL;
    for (int i = 0; i < guard->matrices->points; i++) {
        Expr size = loop_define(function, expr_unary(EXPR_ABS, values[i]));
        loop_store(function, guard->pixels, pixel_offset(guard, row, i),
                   expr_fma(size, guard->weight, load_pixel(guard, row, i)), NULL);
        peak = peak ? expr_bound(EXPR_MAX, peak, size) : size;
    }
    loop_assign(function, guard->peak, expr_bound(EXPR_MAX, guard->peak, peak));
}

void patch_guard_end_channels(const PatchGuard *guard) {
    Expr peak = loop_define(guard->function, expr_mul(guard->peak, guard->weight));
    loop_assign(guard->function, guard->largest_peak, expr_bound(EXPR_MAX, guard->largest_peak, peak));
    loop_assign(guard->function, guard->sum_of_peaks, expr_add(guard->sum_of_peaks, peak));
}

/* The sum of each lane's weakest window. It is at most the weakest window's sum, and takes one horizontal reduction
 * instead of one for each window. */
static Expr measure_weakest(const PatchGuard *guard, Sym rows, Sym columns) {
    Function *function = guard->function;
    const WinogradMatrices *matrices = guard->matrices;
    Expr weakest = define_vector(guard, INFINITY), strips[MAX_POINTS] = {0};
    Sym row = loop_for(function, "row", rows);
    for (int column = 0; column < matrices->points; column++) {
        Expr strip = load_pixel(guard, row, column);
        for (int tap = 1; tap < matrices->taps; tap++)
            strip = expr_add(strip, load_pixel(guard, sym_plus(row, tap), column));
        strips[column] = loop_define(function, strip);
    }
    for (int column = 0; column < matrices->outputs; column++) {
        loop_if(function, expr_condition(sym_lt(sym_const(function->pool, column), columns)));
        Expr window = strips[column];
        for (int tap = 1; tap < matrices->taps; tap++)
            window = expr_add(window, strips[column + tap]);
        loop_assign(function, weakest, expr_binary(EXPR_MIN, weakest, window));
        loop_end(function);
    }
    loop_end(function);
    return loop_define(function, expr_fold(EXPR_ADD, weakest));
}

Expr patch_guard_passes(const PatchGuard *guard, Sym rows, Sym columns) {
    Expr weakest = measure_weakest(guard, rows, columns);
    Expr largest = loop_define(guard->function, expr_fold(EXPR_MAX, guard->largest_peak));
    Expr is_moderate = expr_binary(EXPR_LE, largest, number(guard, LARGEST_PEAK));
    Expr is_spread = expr_binary(EXPR_LE, expr_mul(largest, number(guard, LEAST_TERMS)), weakest);
    Expr is_balanced =
        expr_binary(EXPR_LE, expr_mul(expr_fold(EXPR_ADD, guard->sum_of_peaks), number(guard, LEAST_SHARE)), weakest);
    return expr_binary(EXPR_AND, is_moderate, expr_binary(EXPR_AND, is_spread, is_balanced));
}
