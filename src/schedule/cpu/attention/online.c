/* The online softmax:
 *
 *     for each strip, transpose its queries, and find the keys that its mask leaves
 *     for each block of keys, and each strip that sees some of them:
 *         score them, and raise each query's peak
 *         add their weights to the total, and their weighted values to the outputs, after both decay to the new peak
 *     for each strip, divide by the totals
 *
 * Two rare findings make a strip go through the keys again: see `widen_range` and `scale_overflows`. */
#include "schedule/cpu/attention/online.h"

#include "schedule/cpu/attention/masks.h"
#include "schedule/softmax.h"

#include <float.h>

/* A block's weights fit in L1. It grows where more blocks would let the outputs' rounding errors add up. */
enum { BLOCK_KEYS = 144, MAX_BLOCKS = 1024 };

bool attention_is_softmax(const Attention *attention) {
    return attention->passes.count == 3 && softmax_operand(attention->passes.at[2]) == attention->passes.at[0];
}

typedef struct Online {
    const Strips *strips;
    Function *function;
    Masking masking;
    Sym first, count; /* of the task's strips */
    Sym block_keys;
    const Buffer *queries, *outputs, *statistics, *ranges; /* of each strip */
    const Buffer *scores, *decay;
} Online;

enum { PEAK_ROW, TOTAL_ROW, SCALE_ROW, STATISTICS_ROWS };
enum { FIRST_KEY, END_KEY, IS_PENDING, RANGE_FIELDS };
enum { MAX_ATTEMPTS = 3 };

/* One strip's part of those. */
typedef struct Strip {
    Sym first_query;
    const Buffer *queries, *outputs, *statistics, *range;
} Strip;

static Sym constant(const Online *o, int64_t value) {
    return sym_const(o->function->pool, value);
}

static Expr splat(const Online *o, double value) {
    return expr_splat(expr_number(o->function->pool, DTYPE_F32, value), o->strips->lanes);
}

static Sym query_floats(const Strips *s) {
    return strip_floats(s, s->attention->scores.channels);
}

static Sym output_floats(const Strips *s) {
    return strip_floats(s, s->attention->mixing.columns);
}

static Strip for_each_strip(const Online *o) {
    const Strips *s = o->strips;
    Function *function = o->function;
    Sym i = loop_for(function, "strip", o->count);
    Sym number = sym_variable("strip", sym_ceil_div(s->attention->scores.rows, constant(o, s->width)));
    loop_bind_symbol(function, number, expr_index(sym_add(o->first, i)));
    Strip strip = {.first_query = sym_times(number, s->width)};
    strip.queries = loop_view(function, o->queries, sym_mul(i, query_floats(s)));
    strip.outputs = loop_view(function, o->outputs, sym_mul(i, output_floats(s)));
    strip.statistics = loop_view(function, o->statistics, sym_times(i, STATISTICS_ROWS * s->width));
    strip.range = loop_view(function, o->ranges, sym_times(i, RANGE_FIELDS));
    return strip;
}

static void fill_row(const Online *o, const Buffer *array, Sym row, double value) {
    for (int vector = 0; vector < o->strips->tile.vectors; vector++)
        loop_store(o->function, array, strip_offset(o->strips, row, vector), splat(o, value), NULL);
}

static void set_pending(const Online *o, const Strip *strip, bool is_pending) {
    loop_store(o->function, strip->range, constant(o, IS_PENDING), expr_index(constant(o, is_pending)), NULL);
}

/* Opens two blocks. */
static Strip for_each_pending_strip(const Online *o) {
    Strip strip = for_each_strip(o);
    loop_if(o->function, expr_cast(expr_load(strip.range, constant(o, IS_PENDING)), DTYPE_BOOL));
    return strip;
}

static void clear(const Online *o, const Strip *strip) {
    fill_row(o, strip->statistics, constant(o, TOTAL_ROW), 0);
    fill_row(o, strip->outputs, loop_for(o->function, "channel", o->strips->attention->mixing.columns), 0);
    loop_end(o->function);
}

static Sym range_end(const Online *o, const Strip *strip, int end) {
    Sym key = sym_symbol(o->function->pool, "key", 0, o->strips->attention->scores.columns->high);
    loop_bind_symbol(o->function, key, expr_load(strip->range, constant(o, end)));
    return key;
}

static Expr sum_of_weights(const Online *o, Keys keys, int vector) {
    const Strips *s = o->strips;
    Sym key = sym_variable("key", keys.count), lane = sym_variable("lane", constant(o, s->lanes));
    Scope *scope = scope_create(o->function, s->lanes);
    scope_bind_lanes(scope, lane, constant(o, 0), NULL);
    return lower(scope, expr_reduce(EXPR_ADD, key, expr_load(o->scores, sym_add(strip_offset(s, key, vector), lane))));
}

static Expr weigh(Expr score, Expr peak) {
    return expr_primitive("tn_decay", DTYPE_F32, score->lanes, expr_sub(score, peak), NULL, NULL);
}

static void add_keys(const Online *o, const Strip *strip, Keys keys) {
    const Strips *s = o->strips;
    Function *function = o->function;
    Sym peak_row = constant(o, PEAK_ROW), total_row = constant(o, TOTAL_ROW);
    strip_score(s, strip->queries, keys, o->scores);
    Expr peaks[MAX_TILE_VECTORS];
    for (int vector = 0; vector < s->tile.vectors; vector++)
        peaks[vector] = strip_load(s, strip->statistics, peak_row, vector);
    masking_apply(&o->masking, s, strip->first_query, keys, o->scores, peaks);
    Expr scales[MAX_TILE_VECTORS];
    for (int vector = 0; vector < s->tile.vectors; vector++)
        scales[vector] = strip_load(s, strip->statistics, constant(o, SCALE_ROW), vector);
    Sym slot = loop_for(function, "key", keys.count);
    for (int vector = 0; vector < s->tile.vectors; vector++)
        loop_store(function, o->scores, strip_offset(s, slot, vector),
                   expr_mul(weigh(strip_load(s, o->scores, slot, vector), peaks[vector]), scales[vector]), NULL);
    loop_end(function);
    for (int vector = 0; vector < s->tile.vectors; vector++) {
        Expr before = strip_load(s, strip->statistics, peak_row, vector);
        Expr decay = loop_define(function, weigh(before, peaks[vector]));
        Expr more = expr_splat(sum_of_weights(o, keys, vector), s->lanes);
        Expr total = expr_fma(strip_load(s, strip->statistics, total_row, vector), decay, more);
        loop_store(function, strip->statistics, strip_offset(s, total_row, vector), total, NULL);
        loop_store(function, strip->statistics, strip_offset(s, peak_row, vector), peaks[vector], NULL);
        loop_store(function, o->decay, strip_offset(s, constant(o, 0), vector), decay, NULL);
    }
    strip_mix(s, o->scores, keys, o->decay, strip->outputs);
}

static void add_all_keys(const Online *o) {
    Function *function = o->function;
    Strip strip = for_each_pending_strip(o);
    clear(o, &strip);
    loop_end(function);
    loop_end(function);
    Sym blocks = sym_ceil_div(o->strips->attention->scores.columns, o->block_keys);
    Sym start = sym_mul(loop_for(function, "block", blocks), o->block_keys);
    strip = for_each_pending_strip(o);
    Sym first = loop_bind(function, "first", sym_max(start, range_end(o, &strip, FIRST_KEY)));
    Sym left = sym_sub(sym_min(sym_add(start, o->block_keys), range_end(o, &strip, END_KEY)), first);
    Keys keys = {first, sym_symbol(function->pool, "keys", 0, o->block_keys->high)};
    loop_bind_symbol(function, keys.count, expr_index(sym_max(left, constant(o, 0))));
    loop_if(function, expr_condition(sym_lt(constant(o, 0), keys.count)));
    add_keys(o, &strip, keys);
    loop_end(function);
    loop_end(function);
    loop_end(function);
    loop_end(function);
}

/* Weights that are not yet divided by their total can make a sum of huge values overflow. Such a query starts again
 * with the total's reciprocal as its scale, and its final peak. */
static void scale_overflows(const Online *o, const Strip *strip) {
    const Strips *s = o->strips;
    Function *function = o->function;
    for (int vector = 0; vector < s->tile.vectors; vector++) {
        Expr is_finite = loop_define(function, expr_splat(expr_condition(constant(o, 1)), s->lanes));
        Sym channel = loop_for(function, "channel", s->attention->mixing.columns);
        Expr size = expr_unary(EXPR_ABS, strip_load(s, strip->outputs, channel, vector));
        loop_assign(function, is_finite,
                    expr_binary(EXPR_AND, is_finite, expr_binary(EXPR_LE, size, splat(o, FLT_MAX))));
        loop_end(function);
        Expr total = strip_load(s, strip->statistics, constant(o, TOTAL_ROW), vector);
        Expr scale = strip_load(s, strip->statistics, constant(o, SCALE_ROW), vector);
        Expr overflows = loop_define(
            function, expr_binary(EXPR_AND, expr_unary(EXPR_NOT, is_finite), expr_binary(EXPR_LT, splat(o, 1), total)));
        loop_if(function, expr_cast(expr_fold(EXPR_ADD, expr_cast(overflows, DTYPE_F32)), DTYPE_BOOL));
        loop_store(function, strip->statistics, strip_offset(s, constant(o, SCALE_ROW), vector),
                   expr_select(overflows, expr_binary(EXPR_DIV, scale, total), scale), NULL);
        set_pending(o, strip, true);
        loop_end(function);
    }
}

/* Where a finite mask hides every key from a query, they all have weight after all. */
static void widen_range(const Online *o, const Strip *strip) {
    const Strips *s = o->strips;
    Function *function = o->function;
    Sym all = s->attention->scores.columns;
    Expr lowest = splat(o, FLT_MAX);
    for (int vector = 0; vector < s->tile.vectors; vector++) {
        Sym first = sym_plus(strip->first_query, (int64_t)vector * s->lanes);
        Expr exists = expr_prefix(lanes_below(first, s->attention->scores.rows, s->lanes), s->lanes);
        Expr peaks = strip_load(s, strip->statistics, constant(o, PEAK_ROW), vector);
        lowest = expr_binary(EXPR_MIN, lowest, expr_select(exists, peaks, splat(o, 0)));
    }
    Sym first = range_end(o, strip, FIRST_KEY), is_part = sym_lt(sym_sub(range_end(o, strip, END_KEY), first), all);
    Expr is_blind =
        expr_binary(EXPR_LE, expr_fold(EXPR_MIN, lowest), expr_number(function->pool, DTYPE_F32, LEAST_VISIBLE_SCORE));
    loop_if(function, expr_binary(EXPR_AND, is_blind, expr_condition(is_part)));
    loop_store(function, strip->range, constant(o, FIRST_KEY), expr_index(constant(o, 0)), NULL);
    loop_store(function, strip->range, constant(o, END_KEY), expr_index(all), NULL);
    set_pending(o, strip, true);
    loop_end(function);
}

/* Returns whether all strips are done. */
static Expr review(const Online *o) {
    Function *function = o->function;
    Expr pending = loop_define(function, expr_index(constant(o, 0)));
    Strip strip = for_each_pending_strip(o);
    set_pending(o, &strip, false);
    scale_overflows(o, &strip);
    if (o->masking.hides)
        widen_range(o, &strip);
    loop_assign(function, pending, expr_add(pending, expr_load(strip.range, constant(o, IS_PENDING))));
    loop_end(function);
    loop_end(function);
    return expr_binary(EXPR_EQ, pending, expr_index(constant(o, 0)));
}

/* With no keys at all, the result is an empty sum. */
static void finish(const Online *o) {
    const Strips *s = o->strips;
    Strip strip = for_each_strip(o);
    Expr has_keys = expr_condition(sym_lt(constant(o, 0), s->attention->scores.columns));
    for (int vector = 0; vector < s->tile.vectors; vector++) {
        Expr factor =
            expr_binary(EXPR_DIV, splat(o, 1), strip_load(s, strip.statistics, constant(o, TOTAL_ROW), vector));
        loop_store(o->function, o->decay, strip_offset(s, constant(o, 0), vector),
                   expr_select(expr_splat(has_keys, s->lanes), factor, splat(o, 0)), NULL);
    }
    strip_finish(s, strip.first_query, strip.outputs, o->decay);
    loop_end(o->function);
}

void online_softmax(const Strips *s, Sym first, Sym count) {
    Function *function = s->function;
    const Contraction *scores = &s->attention->scores;
    Online o = {.strips = s, .function = function, .first = first, .count = count};
    o.block_keys = sym_max(constant(&o, BLOCK_KEYS), sym_ceil_div(scores->columns, constant(&o, MAX_BLOCKS)));
    o.masking = masking_create(s, o.block_keys);
    o.queries = function_scratch(function, sym_times(query_floats(s), MAX_ONLINE_STRIPS));
    o.outputs = function_scratch(function, sym_times(output_floats(s), MAX_ONLINE_STRIPS));
    o.statistics = function_scratch(function, constant(&o, s->width * STATISTICS_ROWS * MAX_ONLINE_STRIPS));
    o.scores = function_scratch(function, strip_floats(s, o.block_keys));
    o.decay = function_scratch(function, constant(&o, s->width));
    o.ranges = loop_local(function, DTYPE_I64, (int64_t)RANGE_FIELDS * MAX_ONLINE_STRIPS);

    Strip strip = for_each_strip(&o);
    strip_gather(s, strip.first_query, contraction_read(s->attention->kernel, scores, LEFT), scores->term,
                 (Keys){constant(&o, 0), scores->terms}, strip.queries);
    masking_find_visible(&o.masking, s, strip.first_query, strip.range);
    /* A finite peak keeps minus infinity from being subtracted from itself. */
    fill_row(&o, strip.statistics, constant(&o, PEAK_ROW), -FLT_MAX);
    fill_row(&o, strip.statistics, constant(&o, SCALE_ROW), 1);
    set_pending(&o, &strip, true);
    loop_end(function);

    loop_for(function, "attempt", constant(&o, MAX_ATTEMPTS));
    add_all_keys(&o);
    loop_break_if(function, review(&o));
    loop_end(function);
    finish(&o);
}
