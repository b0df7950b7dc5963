/* Sums of any length in a register tile. */
#include "schedule/cpu/gemm/long_sum.h"

#include <float.h>

static int64_t count_vectors(const Tile *tile) {
    return (int64_t)tile->shape.rows * tile->shape.vectors;
}

static Sym for_each_vector(const Tile *tile) {
    return sym_times(loop_for(tile->function, "i", sym_const(tile->function->pool, count_vectors(tile))), tile->lanes);
}

static Expr splat(const Tile *tile, double value) {
    return expr_splat(expr_number(tile->function->pool, DTYPE_F32, value), tile->lanes);
}

LongSum long_sum_begin(const Tile *tile, Sym steps) {
    Function *function = tile->function;
    LongSum sum = {tile, sym_lt(sym_const(steps->pool, MAX_RUN_STEPS), steps), NULL};
    if (tile->micro->sum != DTYPE_F32 || sym_is(sum.is_long, 0))
        return sum;
    sum.totals = loop_local(function, DTYPE_F32, count_vectors(tile) * tile->lanes);
    loop_if(function, expr_condition(sum.is_long));
    loop_store(function, sum.totals, for_each_vector(tile), splat(tile, 0), NULL);
    loop_end(function);
    loop_end(function);
    return sum;
}

void long_sum_carry(const LongSum *sum, Sym step) {
    if (!sum->totals)
        return;
    const Tile *tile = sum->tile;
    Function *function = tile->function;
    Sym origin = sym_const(step->pool, 0);
    loop_if(function, expr_condition(sym_and(sum->is_long, sym_lt(origin, step))));
    const Buffer *runs = loop_local(function, DTYPE_F32, count_vectors(tile) * tile->lanes);
    tile_store(tile, runs, origin);
    Sym at = for_each_vector(tile);
    Expr run = loop_define(function, expr_load_vector(runs, at, tile->lanes, NULL));
    Expr before = loop_define(function, expr_load_vector(sum->totals, at, tile->lanes, NULL));
    Expr after = loop_define(function, expr_add(before, run));
    loop_store(function, sum->totals, at, after, NULL);
    /* The remainder of an infinite total would be a NaN. */
    Expr is_finite = expr_binary(EXPR_LE, expr_unary(EXPR_ABS, after), splat(tile, FLT_MAX));
    loop_store(function, runs, at, expr_select(is_finite, expr_sub(run, expr_sub(after, before)), splat(tile, 0)),
               NULL);
    loop_end(function);
    tile_load(tile, runs, origin);
    loop_end(function);
}

void long_sum_end(const LongSum *sum) {
    if (!sum->totals)
        return;
    loop_if(sum->tile->function, expr_condition(sum->is_long));
    tile_add(sum->tile, sum->totals, sym_const(sum->is_long->pool, 0));
    loop_end(sum->tile->function);
}
