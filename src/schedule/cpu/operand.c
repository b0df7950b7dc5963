/* The left operand of a product. */
#include "schedule/cpu/operand.h"

#include "loop/analysis.h"
#include "schedule/cpu/map.h"

enum { MAX_STRIDED_LENGTH = 4 };

/* An element at a position that counts the padding. */
static Expr read_padded(Kernel *kernel, const Value *value, const Window *window, const Index *position) {
    Index source = *position;
    Sym inside = sym_const(kernel->pool, 1);
    for (int axis = 0; window && axis < window->kernel.count; axis++) {
        source.flat = NULL;
        source.at[axis + 1] = sym_sub(source.at[axis + 1], window->before.dims[axis]);
        inside = sym_and(inside, sym_within(source.at[axis + 1], value->shape.dims[axis + 1]));
    }

    return expr_if(inside, kernel_read(kernel, value, &source), expr_number(kernel->pool, value->dtype, 0));
}

static bool is_strided(Expr element, const Tabulation *table) {
    if (element->op != EXPR_LOAD || element->buffer->dtype != table->dtype)
        return false;
    for (int axis = 0; axis < table->shape.rank; axis++)
        if (!sym_is_const(table->index.at[axis]) && !sym_stride(element->sym, table->index.at[axis]))
            return false;
    return true;
}

static Expr read_pair(Kernel *kernel, const Value *value, const Window *window, const Tabulation *table) {
    int last = table->shape.rank - 1;
    Index high = table->index;
    high.at[last] = sym_add(high.at[last], table->shape.dims[last]);
    return expr_pair(read_padded(kernel, value, window, &table->index), read_padded(kernel, value, window, &high));
}

/* The same tensor with its last axis second. */
static Tabulation channels_first(Tabulation table) {
    for (int axis = table.shape.rank - 1; axis > 1; axis--) {
        Sym size = table.shape.dims[axis], variable = table.index.at[axis];
        table.shape.dims[axis] = table.shape.dims[axis - 1];
        table.index.at[axis] = table.index.at[axis - 1];
        table.shape.dims[axis - 1] = size;
        table.index.at[axis - 1] = variable;
    }
    return table;
}

static bool has_partial_words(const Node *product) {
    const Shape *right = &product->operands[1]->shape;
    Sym channels = right->dims[product->op == &op_conv ? 1 : right->rank - 2];
    return !sym_is(sym_mod(channels, sym_const(channels->pool, 4)), 0);
}

/* The slack after each row is never written: whatever it holds meets weights of 0. */
static Operand copy_with_slack(Kernel *kernel, const Tabulation *table) {
    Shape wide = table->shape;
    wide.dims[wide.rank - 1] = sym_plus(wide.dims[wide.rank - 1], 3);
    Operand operand = {kernel_temporary(kernel, DTYPE_U8, &wide), table->shape, table->index,
                       index_flatten(kernel->pool, &table->index, &wide)};
    schedule_map(kernel, table, operand.buffer, operand.offset, "pad");
    return operand;
}

Operand operand_locate(Kernel *kernel, const Value *value, const Window *window, OperandForm form) {
    Tabulation table = {.dtype = form == OPERAND_BYTES ? DTYPE_U8 : DTYPE_F32, .shape = value->shape};
    int last = table.shape.rank - 1;
    for (int axis = 0; window && axis < window->kernel.count; axis++)
        table.shape.dims[axis + 1] =
            sym_add(table.shape.dims[axis + 1], sym_add(window->before.dims[axis], window->after.dims[axis]));
    window = shape_equal(&table.shape, &value->shape) ? NULL : window;
    table.shape.dims[last] = sym_over(table.shape.dims[last], form == OPERAND_PAIRED ? 2 : 1);

    table.index = index_variables(&table.shape);
    table.element = form == OPERAND_PAIRED ? read_pair(kernel, value, window, &table)
                                           : read_padded(kernel, value, window, &table.index);

    if (form == OPERAND_BYTES && has_partial_words(kernel->contraction))
        return copy_with_slack(kernel, &table);

    Sym column = table.index.at[last];
    bool repeats = form != OPERAND_STRIDED && !symset_has(table.element->symbols, column); /* as a broadcast does */
    bool is_dense = sym_is_const(column) || (!repeats && expr_is_all_vectors(table.element, column));
    bool may_stride = form == OPERAND_STRIDED && table.shape.dims[last]->high <= MAX_STRIDED_LENGTH;
    if (is_strided(table.element, &table) && (is_dense || may_stride))
        return (Operand){table.element->buffer, table.shape, table.index, table.element->sym};
    /* A channels-first picture is padded as it lies, in whole vectors. */
    Tabulation layout = may_stride && !is_dense ? channels_first(table) : table;
    const Buffer *copy = schedule_temporary(kernel, &layout,
                                            window                   ? "pad"
                                            : form == OPERAND_PAIRED ? "round"
                                                                     : "gather operand");
    return (Operand){copy, table.shape, table.index, index_flatten(kernel->pool, &layout.index, &layout.shape)};
}

Sym operand_stride(const Operand *operand, int axis) {
    Sym variable = operand->index.at[axis];
    return sym_is_const(variable) ? variable : sym_stride(operand->offset, variable);
}

Sym operand_offset(const Operand *operand, const Index *position) {
    Pool *pool = operand->offset->pool;
    Sym offset = operand->offset;
    /* Each run of axes that is dense in memory is flattened as a tensor of its own. */
    Shape run = {0};
    Index within = {0};
    Sym run_stride = sym_const(pool, 0);
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        if (sym_is_const(operand->index.at[axis]))
            continue;
        Sym stride = operand_stride(operand, axis);
        offset = sym_sub(offset, sym_mul(stride, operand->index.at[axis]));
        if (run_stride != sym_mul(stride, operand->shape.dims[axis])) {
            offset = sym_add(offset, sym_mul(index_flatten(pool, &within, &run), run_stride));
            run.rank = 0;
        }
        within.at[run.rank] = position->at[axis];
        run.dims[run.rank++] = operand->shape.dims[axis];
        run_stride = stride;
    }
    return sym_add(offset, sym_mul(index_flatten(pool, &within, &run), run_stride));
}
