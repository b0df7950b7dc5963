/* The left operand of a product. */
#include "schedule/cpu/operand.h"

#include "schedule/cpu/map.h"

Expr operand_read_padded(Kernel *kernel, const Value *value, const Window *window, const Index *position) {
    Index source = *position;
    Sym inside = sym_const(kernel->pool, 1);
    for (int axis = 0; window && axis < window->kernel.count; axis++) {
        source.flat = NULL;
        source.at[axis + 1] = sym_sub(source.at[axis + 1], window->before.dims[axis]);
        inside = sym_and(inside, sym_within(source.at[axis + 1], value->shape.dims[axis + 1]));
    }
    return expr_if(inside, kernel_read(kernel, value, &source), expr_number(kernel->pool, DTYPE_F32, 0));
}

static bool is_strided(const Tabulation *table) {
    Expr element = table->element;
    if (element->op != EXPR_LOAD || element->buffer->dtype != DTYPE_F32)
        return false;
    for (int axis = 0; axis < table->shape.rank; axis++) {
        Sym variable = table->index.at[axis];
        if (sym_is_const(variable))
            continue;
        Sym stride = sym_stride(element->sym, variable);
        if (!stride || (axis == table->shape.rank - 1 && !sym_is(stride, 1)))
            return false;
    }
    return true;
}

Operand operand_locate(Kernel *kernel, const Value *value, const Window *window) {
    Tabulation table = {.dtype = DTYPE_F32, .shape = value->shape};
    for (int axis = 0; window && axis < window->kernel.count; axis++)
        table.shape.dims[axis + 1] =
            sym_add(table.shape.dims[axis + 1], sym_add(window->before.dims[axis], window->after.dims[axis]));
    table.index = index_variables(&table.shape);
    bool is_padded = !shape_equal(&table.shape, &value->shape);
    table.element = operand_read_padded(kernel, value, is_padded ? window : NULL, &table.index);
    if (is_strided(&table))
        return (Operand){table.element->buffer, table.shape, table.index, table.element->sym};
    const Buffer *copy = schedule_temporary(kernel, &table, is_padded ? "pad" : "gather operand");
    return (Operand){copy, table.shape, table.index, index_flatten(kernel->pool, &table.index, &table.shape)};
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
