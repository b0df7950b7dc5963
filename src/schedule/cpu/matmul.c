/* The schedule of matmul: a Product whose rows take in the batch axes that the right operand does not have. */
#include "loop/analysis.h"
#include "schedule/cpu/operand.h"
#include "schedule/cpu/product.h"
#include "schedule/cpu/schedule.h"

static Shape sub_shape(const Shape *shape, int begin, int end) {
    Shape part = {.rank = end - begin};
    for (int axis = begin; axis < end; axis++)
        part.dims[axis - begin] = shape->dims[axis];
    return part;
}

static Index locate_right(const Kernel *kernel, Sym batch, const Sym *step, Sym column) {
    const Shape *shape = &kernel->contraction->operands[1]->shape;
    Shape batches = sub_shape(shape, 0, shape->rank - 2);
    Index index = index_unflatten(batch, &batches);
    index.at[shape->rank - 2] = step[0];
    index.at[shape->rank - 1] = column;
    index.flat = NULL;
    return index;
}

bool schedule_matmul(Kernel *kernel) {
    Pool *pool = kernel->pool;
    const Value *left = kernel->contraction->operands[0], *right = kernel->contraction->operands[1];
    const Shape *shape = &kernel->contraction->results[0]->shape;
    int last = shape->rank - 1, first_row_axis = last - 1;
    while (first_row_axis > 0 && sym_is(right->shape.dims[first_row_axis - 1], 1))
        first_row_axis--;
    Shape batches = sub_shape(shape, 0, first_row_axis), rows = sub_shape(shape, first_row_axis, last);
    Shape right_batches = sub_shape(&right->shape, 0, first_row_axis);

    Product product = {
        .batch = sym_variable("batch", shape_count(pool, &batches)),
        .row = sym_variable("row", shape_count(pool, &rows)),
        .column = sym_variable("column", shape->dims[last]),
        .right = right,
        .right_batches = shape_count(pool, &right_batches),
        .right_depth = {1, {left->shape.dims[last]}},
        .locate_right = locate_right,
        .name = "matmul",
    };
    Index batch = index_unflatten(product.batch, &batches), row = index_unflatten(product.row, &rows);
    for (int axis = 0; axis < last; axis++)
        product.result.at[axis] = axis < first_row_axis ? batch.at[axis] : row.at[axis - first_row_axis];
    Index start = product.result;
    start.at[last] = sym_const(pool, 0);
    product.result.at[last] = product.column;
    Sym flat_row = sym_add(sym_mul(product.batch, product.row->extent), product.row);
    product.result.flat = sym_add(sym_mul(flat_row, shape->dims[last]), product.column);
    batch.flat = shape_equal(&batches, &right_batches) ? batch.flat : NULL;
    product.right_batch = index_flatten(pool, &batch, &right_batches);

    Operand operand = operand_locate(kernel, left, NULL);
    product.left = operand.buffer;
    product.left_offset = operand_offset(&operand, &start);
    depth_add(&product.depth, left->shape.dims[last], operand_stride(&operand, last));

    Sym row_stride = sym_stride(product.left_offset, product.row);
    ProductSizes sizes = {product.batch->extent,
                          product.row->extent,
                          shape->dims[last],
                          product.depth,
                          sym_typical(left->shape.dims[last]),
                          row_stride && sym_is_const(row_stride) ? 0 : 1};
    ProductPlan plan = product_plan(kernel->target, &sizes);
    schedule_product(kernel, &product, &plan);
    return true;
}
