/* What the schedules of a product share: packing its right matrices, and finishing its sums. */
#include "schedule/cpu/product.h"

#include "loop/analysis.h"
#include "ops/constant.h"
#include "schedule/cpu/map.h"

enum { MAX_UNROLLED_EPILOGUE = 14 }; /* a costlier one runs in a loop, which keeps the code small */

Sym product_flops(const Product *product) {
    const ProductSizes *sizes = &product->sizes;
    return sym_times(sym_mul(sym_mul(sizes->batches, sizes->rows), sym_mul(sizes->columns, sizes->channels)),
                     2 * sizes->taps);
}

Expr product_read_right(Kernel *kernel, const Product *product, Sym batch, Sym tap, Sym channel, Sym column) {
    const Value *right = product->node->operands[1];
    Index source = product->right_index(product->node, batch, tap, channel, column);
    Expr element =
        right->constant_depth ? constant_read(kernel->pool, right, &source) : kernel_read(kernel, right, &source);
    return expr_if(sym_lt(column, product->sizes.columns), element, expr_number(kernel->pool, element->dtype, 0));
}

/* EXPR_PAIR, in operators that the evaluator has. */
static Expr pair_bits(Expr low, Expr high) {
    low = expr_bitcast(expr_cast(low, DTYPE_BF16), DTYPE_U32);
    high = expr_bitcast(expr_cast(high, DTYPE_BF16), DTYPE_U32);
    return expr_binary(EXPR_OR, expr_binary(EXPR_SHR, low, expr_number(low->pool, DTYPE_U32, 16)), high);
}

static Expr read_step(Kernel *kernel, const Product *product, const Tabulation *table, Packing packing) {
    Pool *pool = kernel->pool;
    const Sym *at = table->index.at, *dims = table->shape.dims;
    Sym column = sym_add(sym_mul(at[1], dims[4]), at[4]);
    if (packing != PACKING_BYTES) {
        Expr low = product_read_right(kernel, product, at[0], at[2], at[3], column);
        return packing == PACKING_FLOAT
                   ? low
                   : pair_bits(low, product_read_right(kernel, product, at[0], at[2], sym_add(at[3], dims[3]), column));
    }
    Expr word = NULL;
    for (int i = 0; i < PACKING_BYTES; i++) {
        Sym channel = sym_plus(sym_times(at[3], PACKING_BYTES), i);
        Expr byte = expr_cast(product_read_right(kernel, product, at[0], at[2], channel, column), DTYPE_U8);
        byte = expr_if(sym_lt(channel, product->sizes.channels), expr_cast(byte, DTYPE_U32),
                       expr_number(pool, DTYPE_U32, 0));
        word = i ? expr_binary(EXPR_OR, word, expr_binary(EXPR_SHL, byte, expr_number(pool, DTYPE_U32, 8 * i))) : byte;
    }
    return word;
}

const Buffer *product_pack_right(Kernel *kernel, const Product *product, int64_t width, Packing packing) {
    Pool *pool = kernel->pool;
    const ProductSizes *sizes = &product->sizes;
    Sym channels = sym_ceil_div(sizes->channels, sym_const(pool, packing));
    Tabulation table = {.dtype = packing == PACKING_FLOAT ? DTYPE_F32 : DTYPE_U32};
    table.shape = (Shape){5,
                          {product->right_batches, sym_ceil_div(sizes->columns, sym_const(pool, width)),
                           sym_const(pool, sizes->taps), channels, sym_const(pool, width)}};
    table.index = index_variables(&table.shape);
    table.element = read_step(kernel, product, &table, packing);
    if (sizes->has_weights)
        return kernel_packed(kernel, &table);
    table.element = expr_bitcast(table.element, table.dtype = DTYPE_F32);
    return schedule_temporary(kernel, &table, "pack");
}

void product_add_channels(Product *product, const Operand *operand, OperandForm form) {
    Sym channels = product->sizes.channels, stride = operand_stride(operand, operand->shape.rank - 1);
    if (form == OPERAND_BYTES)
        depth_add(&product->depth, sym_ceil_div(channels, sym_const(stride->pool, PACKING_BYTES)),
                  sym_const(stride->pool, PACKING_BYTES));
    else
        depth_add(&product->depth, sym_over(channels, form == OPERAND_PAIRED ? 2 : 1), stride);
}

Finish finish_result(Kernel *kernel, const Product *product) {
    Epilogue epilogue = kernel_epilogue(kernel, product->node, kernel->result, &product->result, product->column);
    return (Finish){.product = product,
                    .epilogue = epilogue,
                    .destination = kernel->output,
                    .offset = kernel_output_offset(kernel, product->result.flat)};
}

void finish_vector(const Finish *finish, const Scope *scope, Sym row, Sym column, Expr sum) {
    const Product *product = finish->product;
    Scope *inner = scope_nest(scope);
    scope_bind(inner, product->row, row);
    scope_bind_lanes(inner, product->column, column, lanes_below(column, product->sizes.columns, sum->lanes));
    scope_provide(inner, finish->epilogue.sum, sum);
    lower_store(inner, finish->destination, finish->offset, finish->epilogue.element);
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
    Sym exists = sym_lt(sym_add(row.first_row, row.slot), finish->product->sizes.rows);
    loop_if(tile->function, expr_condition(finish->overhangs ? exists : sym_const(exists->pool, 1)));
    for (int vector = 0; vector < tile->shape.vectors; vector++)
        finish_vector(finish, inner, sym_add(row.first_row, row.slot),
                      sym_plus(row.first_column, (int64_t)vector * tile->lanes), row.sums[vector]);
    loop_end(tile->function);
}

void finish_tile(const Finish *finish, const Scope *scope, const Tile *tile, Sym first_row, Sym first_column) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    Expr element = finish->epilogue.element;
    if (dtype_has_vectors(finish->destination->dtype) && expr_cost(element, NULL) <= MAX_UNROLLED_EPILOGUE &&
        expr_is_all_vectors(element, finish->product->column)) {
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
