/* Applies a GEMM's epilogue to its sums, and stores the results. */
#include "schedule/cpu/gemm/finish.h"

#include "base/integer.h"
#include "loop/analysis.h"

/* A costlier epilogue runs in a loop, which keeps the code small. */
enum { MAX_UNROLLED_EPILOGUE = 14, MAX_UNROLLED_REQUANTIZING = 16 };
enum { MAX_INTERLEAVED = (MAX_TILE_ROWS + 1) / 2 };

Finish finish_result(Kernel *kernel, const Contraction *contraction) {
    const Value *value = contraction->pooling ? contraction->pooling->operands[0] : kernel->result;
    Sym flat = contraction->pooling
                   ? sym_add(sym_mul(sym_over(contraction->row, contraction->members), contraction->columns),
                             contraction->column)
                   : contraction->result.flat;
    return (Finish){.contraction = contraction,
                    .epilogue =
                        kernel_epilogue(kernel, contraction->node, value, &contraction->result, contraction->column),
                    .destination = kernel->output,
                    .offset = kernel_output_offset(kernel, flat)};
}

Sym finish_row_number(const Finish *finish, Sym row) {
    return finish->last_row ? sym_min(row, finish->last_row) : row;
}

static Scope *scope_of_sum(const Finish *finish, const Scope *scope, Sym row, Sym column, Expr sum) {
    const Contraction *contraction = finish->contraction;
    Scope *inner = scope_nest(scope);
    scope_bind(inner, contraction->row, finish_row_number(finish, row));
    scope_bind_lanes(inner, contraction->column, column, lanes_below(column, contraction->columns, sum->lanes));
    scope_provide(inner, finish->epilogue.sum, sum);
    return inner;
}

void finish_vector(const Finish *finish, const Scope *scope, Sym row, Sym column, Expr sum) {
    lower_store(scope_of_sum(finish, scope, row, column, sum), finish->destination, finish->offset,
                finish->epilogue.element);
}

static void finish_row(const Finish *finish, const Scope *scope, const Tile *tile, Sym row, Sym first_column,
                       const Expr *sums) {
    for (int vector = 0; vector < tile->shape.vectors; vector++)
        finish_vector(finish, scope, row, sym_plus(first_column, (int64_t)vector * tile->lanes), sums[vector]);
}

/* A tile's vectors of float64 are half as wide as an epilogue's. */
static void finish_elements(const Finish *finish, const Scope *scope, const Tile *tile, Sym first_row,
                            Sym first_column) {
    Function *function = tile->function;
    Sym origin = sym_const(function->pool, 0);
    int64_t width = tile_columns(tile);
    const Buffer *block = loop_local(function, tile->micro->sum, tile->shape.rows * width);
    tile_store(tile, loop_view_as(function, block, origin, DTYPE_F32), origin);
    Sym row = loop_for(function, "row", sym_const(function->pool, tile->shape.rows));
    Sym column = loop_for(function, "column", lanes_below(first_column, finish->contraction->columns, (int)width));
    Scope *inner = scope_nest(scope);
    scope_bind(inner, finish->contraction->row, finish_row_number(finish, sym_add(first_row, row)));
    scope_bind(inner, finish->contraction->column, sym_add(first_column, column));
    scope_provide(inner, finish->epilogue.sum,
                  loop_define(function, expr_load(block, sym_add(sym_times(row, width), column))));
    lower_store(inner, finish->destination, finish->offset, finish->epilogue.element);
    loop_end(function);
    loop_end(function);
}

static void finish_window(const Finish *finish, const Scope *scope, const Tile *tile, Sym first_row, Sym first_column) {
    Function *function = tile->function;
    ExprOp combine =
        ((const PoolAttributes *)finish->contraction->pooling->attributes)->kind == REDUCE_MAX ? EXPR_MAX : EXPR_ADD;
    for (int vector = 0; vector < tile->shape.vectors; vector++) {
        Sym column = sym_plus(first_column, (int64_t)vector * tile->lanes);
        loop_if(function, expr_condition(sym_lt(column, finish->contraction->columns)));
        Expr total = NULL;
        for (int row = 0; row < tile->shape.rows; row++) {
            Scope *member = scope_of_sum(finish, scope, sym_plus(first_row, row), column, tile->sums[row][vector]);
            Expr value = expr_splat(lower(member, finish->epilogue.element), tile->lanes);
            total = total ? expr_binary(combine, total, value) : value;
        }
        Scope *window = scope_of_sum(finish, scope, first_row, column, tile->sums[0][vector]);
        lower_store(window, finish->destination, finish->offset, loop_define(function, total));
        loop_end(function);
    }
}

/* Some rows of one vector of a tile. */
typedef struct TileColumn {
    Sym first_row, column;
    int count;
    Expr sums[MAX_TILE_ROWS];
} TileColumn;

static void finish_column(const Finish *finish, const Scope *scope, const TileColumn *part) {
    Scope *scopes[MAX_TILE_ROWS];
    for (int row = 0; row < part->count; row++)
        scopes[row] = scope_of_sum(finish, scope, sym_plus(part->first_row, row), part->column, part->sums[row]);
    lower_stores(scopes, part->count, finish->destination, finish->offset, finish->epilogue.element);
}

/* Requantizing is a long dependency chain, and can take as long as the sums. One vector at a time, it fills the CPU's
 * scheduler with waiting instructions, so several rows are interleaved. */
static void finish_interleaved(const Finish *finish, const Scope *scope, const Tile *tile, Sym first_row,
                               Sym first_column) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    int rows = tile->shape.rows, parts = (int)int_ceil_div(rows, MAX_INTERLEAVED),
        count = (int)int_ceil_div(rows, parts);
    if (expr_cost(finish->epilogue.element, NULL) <= MAX_UNROLLED_REQUANTIZING) {
        for (int vector = 0; vector < tile->shape.vectors; vector++) {
            for (int first = 0; first < rows; first += count) {
                TileColumn part = {sym_plus(first_row, first),
                                   sym_plus(first_column, (int64_t)vector * tile->lanes),
                                   (int)int_min(count, rows - first),
                                   {0}};
                for (int row = 0; row < part.count; row++)
                    part.sums[row] = tile->sums[first + row][vector];
                finish_column(finish, scope, &part);
            }
        }
        return;
    }
    int64_t width = (int64_t)tile->shape.vectors * tile->lanes;
    const Buffer *block = loop_local(function, DTYPE_I32, rows * width);
    tile_store(tile, block, sym_const(pool, 0));
    Sym first = sym_times(loop_for(function, "part", sym_const(pool, parts)), rows - count); /* two may overlap */
    Sym column = sym_times(loop_for(function, "vector", sym_const(pool, tile->shape.vectors)), tile->lanes);
    TileColumn part = {sym_add(first_row, first), sym_add(first_column, column), count, {0}};
    for (int row = 0; row < count; row++)
        part.sums[row] =
            loop_define(function, expr_load_vector(block, sym_add(sym_times(sym_plus(first, row), width), column),
                                                   tile->lanes, NULL));
    finish_column(finish, scope, &part);
    loop_end(function);
    loop_end(function);
}

void finish_tile(const Finish *finish, const Scope *scope, const Tile *tile, Sym first_row, Sym first_column) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    Expr element = finish->epilogue.element;
    if (finish->contraction->pooling) {
        finish_window(finish, scope, tile, first_row, first_column);
        return;
    }
    if (tile->micro->sum == DTYPE_F64) {
        finish_elements(finish, scope, tile, first_row, first_column);
        return;
    }
    if (tile->micro->sum == DTYPE_I32 && dtype_has_vectors(finish->destination->dtype) &&
        expr_is_all_vectors(element, finish->contraction->column)) {
        finish_interleaved(finish, scope, tile, first_row, first_column);
        return;
    }
    if (dtype_has_vectors(finish->destination->dtype) && expr_cost(element, NULL) <= MAX_UNROLLED_EPILOGUE &&
        expr_is_all_vectors(element, finish->contraction->column)) {
        for (int row = 0; row < tile->shape.rows; row++)
            finish_row(finish, scope, tile, sym_plus(first_row, row), first_column, tile->sums[row]);
        return;
    }
    int64_t width = (int64_t)tile->shape.vectors * tile->lanes;
    const Buffer *block = loop_local(function, tile->sums[0][0]->dtype, tile->shape.rows * width);
    tile_store(tile, block, sym_const(pool, 0));
    Sym row = loop_for(function, "row", sym_const(pool, tile->shape.rows));
    Expr sums[MAX_TILE_VECTORS];
    for (int vector = 0; vector < tile->shape.vectors; vector++) {
        Sym offset = sym_plus(sym_times(row, width), (int64_t)vector * tile->lanes);
        sums[vector] = loop_define(function, expr_load_vector(block, offset, tile->lanes, NULL));
    }
    finish_row(finish, scope, tile, sym_add(first_row, row), first_column, sums);
    loop_end(function);
}
