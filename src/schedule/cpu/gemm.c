/* What the schedules of a GEMM share: packing its right matrices, and finishing its sums. */
#include "schedule/cpu/gemm.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "ops/constant.h"
#include "schedule/cpu/map.h"

/* A costlier epilogue runs in a loop, which keeps the code small. */
enum { MAX_UNROLLED_EPILOGUE = 14, MAX_UNROLLED_REQUANTIZING = 16 };
enum { MAX_INTERLEAVED = (MAX_TILE_ROWS + 1) / 2 };

Sym gemm_flops(const Gemm *gemm) {
    const GemmSizes *sizes = &gemm->sizes;
    return sym_times(sym_mul(sym_mul(sizes->batches, sizes->rows), sym_mul(sizes->columns, sizes->channels)),
                     2 * sizes->taps);
}

Expr gemm_read_right(Kernel *kernel, const Gemm *gemm, Sym batch, Sym tap, Sym channel, Sym column) {
    const Value *right = gemm->node->operands[1];
    Index source = gemm->right_index(gemm->node, batch, tap, channel, column);
    Expr element =
        right->constant_depth ? constant_read(kernel->pool, right, &source) : kernel_read(kernel, right, &source);
    return expr_if(sym_lt(column, gemm->sizes.columns), element, expr_number(kernel->pool, element->dtype, 0));
}

/* EXPR_PAIR, in operators that the evaluator has. */
static Expr pair_bits(Expr low, Expr high) {
    low = expr_bitcast(expr_cast(low, DTYPE_BF16), DTYPE_U32);
    high = expr_bitcast(expr_cast(high, DTYPE_BF16), DTYPE_U32);
    return expr_binary(EXPR_OR, expr_binary(EXPR_SHR, low, expr_number(low->pool, DTYPE_U32, 16)), high);
}

/* A panel's depth is [outer, step]. The outer axis is normally the window's taps. Where the left matrix is dense bytes,
 * it is their contiguous runs, each of which may hold several taps. */
static bool runs_span_taps(const Gemm *gemm) {
    return gemm->run && sym_typical(gemm->sizes.channels) % PACKING_BYTES;
}

static Expr read_weight(Kernel *kernel, const Gemm *gemm, const Sym *at, Sym column, int byte) {
    Pool *pool = kernel->pool;
    Sym channels = gemm->sizes.channels, fresh = sym_times(at[3], PACKING_BYTES);
    Sym tap = at[2], channel = sym_plus(fresh, byte), counts = sym_lt(channel, channels);
    if (runs_span_taps(gemm)) {
        Sym place = sym_plus(sym_min(fresh, sym_const(pool, gemm->run - PACKING_BYTES)), byte);
        Sym term = sym_add(sym_times(at[2], gemm->run), place);
        tap = sym_div(term, channels);
        channel = sym_mod(term, channels);
        counts = sym_le(fresh, place);
    }
    Expr weight = gemm_read_right(kernel, gemm, at[0], tap, channel, column);
    return expr_if(counts, weight, expr_number(pool, weight->dtype, 0));
}

static Expr read_step(Kernel *kernel, const Gemm *gemm, const Tabulation *table, Packing packing) {
    const Sym *at = table->index.at, *dims = table->shape.dims;
    Sym column = sym_add(sym_mul(at[1], dims[4]), at[4]);
    if (packing != PACKING_BYTES) {
        Expr low = gemm_read_right(kernel, gemm, at[0], at[2], at[3], column);
        return packing == PACKING_FLOAT
                   ? low
                   : pair_bits(low, gemm_read_right(kernel, gemm, at[0], at[2], sym_add(at[3], dims[3]), column));
    }
    Expr bytes[PACKING_BYTES];
    for (int i = 0; i < PACKING_BYTES; i++)
        bytes[i] = read_weight(kernel, gemm, at, column, i);
    return word_of_bytes(bytes);
}

const Buffer *gemm_pack_right(Kernel *kernel, const Gemm *gemm, int64_t width, Packing packing) {
    Pool *pool = kernel->pool;
    const GemmSizes *sizes = &gemm->sizes;
    Sym run = runs_span_taps(gemm) ? sym_const(pool, gemm->run) : sizes->channels;
    int64_t runs = runs_span_taps(gemm) ? sizes->taps * sizes->channels->value / gemm->run : sizes->taps;
    Tabulation table = {
        .shape = {5,
                  {gemm->right_batches, sym_ceil_div(sizes->columns, sym_const(pool, width)), sym_const(pool, runs),
                   sym_ceil_div(run, sym_const(pool, packing)), sym_const(pool, width)}}};
    table.index = index_variables(&table.shape);
    table.element = read_step(kernel, gemm, &table, packing);
    table.dtype = packing == PACKING_FLOAT ? DTYPE_F32 : table.element->dtype;
    return sizes->has_weights ? kernel_packed(kernel, &table) : schedule_temporary(kernel, &table, "pack");
}

void gemm_add_channels(Gemm *gemm, const Operand *operand, OperandForm form) {
    Depth *depth = &gemm->depth;
    Sym channels = gemm->sizes.channels, word = sym_const(channels->pool, PACKING_BYTES);
    if (form == OPERAND_WORDS) {
        depth_add(depth, sym_ceil_div(channels, word), sym_const(word->pool, 1));
    } else if (form == OPERAND_BYTES) {
        depth_add(depth, channels, sym_const(word->pool, 1));
        Sym run = depth->extents[--depth->count];
        gemm->run = run->value;
        depth->overlap = (int)(int_round_up(run->value, PACKING_BYTES) - run->value);
        depth->extents[depth->count] = sym_ceil_div(run, word);
        depth->strides[depth->count++] = word;
    } else {
        depth_add(depth, sym_over(channels, form == OPERAND_PAIRED ? 2 : 1),
                  operand_stride(operand, operand->shape.rank - 1));
    }
}

Finish finish_result(Kernel *kernel, const Gemm *gemm) {
    Epilogue epilogue = kernel_epilogue(kernel, gemm->node, kernel->result, &gemm->result, gemm->column);
    return (Finish){.gemm = gemm,
                    .epilogue = epilogue,
                    .destination = kernel->output,
                    .offset = kernel_output_offset(kernel, gemm->result.flat)};
}

static Scope *scope_of_sum(const Finish *finish, const Scope *scope, Sym row, Sym column, Expr sum) {
    const Gemm *gemm = finish->gemm;
    Scope *inner = scope_nest(scope);
    scope_bind(inner, gemm->row, row);
    scope_bind_lanes(inner, gemm->column, column, lanes_below(column, gemm->sizes.columns, sum->lanes));
    scope_provide(inner, finish->epilogue.sum, sum);
    return inner;
}

void finish_vector(const Finish *finish, const Scope *scope, Sym row, Sym column, Expr sum) {
    lower_store(scope_of_sum(finish, scope, row, column, sum), finish->destination, finish->offset,
                finish->epilogue.element);
}

/* A row of a tile. */
typedef struct TileRow {
    Sym first_row, slot, first_column;
    const Expr *sums;
} TileRow;

static void finish_row(const Finish *finish, const Scope *scope, const Tile *tile, TileRow row) {
    Scope *inner = scope_nest(scope);
    if (finish->slot)
        scope_bind(inner, finish->slot, row.slot);
    Sym exists = sym_lt(sym_add(row.first_row, row.slot), finish->gemm->sizes.rows);
    loop_if(tile->function, expr_condition(finish->overhangs ? exists : sym_const(exists->pool, 1)));
    for (int vector = 0; vector < tile->shape.vectors; vector++)
        finish_vector(finish, inner, sym_add(row.first_row, row.slot),
                      sym_plus(row.first_column, (int64_t)vector * tile->lanes), row.sums[vector]);
    loop_end(tile->function);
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
    if (tile->packing == PACKING_BYTES && dtype_has_vectors(finish->destination->dtype) &&
        expr_is_all_vectors(element, finish->gemm->column)) {
        finish_interleaved(finish, scope, tile, first_row, first_column);
        return;
    }
    if (dtype_has_vectors(finish->destination->dtype) && expr_cost(element, NULL) <= MAX_UNROLLED_EPILOGUE &&
        expr_is_all_vectors(element, finish->gemm->column)) {
        for (int row = 0; row < tile->shape.rows; row++)
            finish_row(finish, scope, tile, (TileRow){first_row, sym_const(pool, row), first_column, tile->sums[row]});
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
    finish_row(finish, scope, tile, (TileRow){first_row, row, first_column, sums});
    loop_end(function);
}
