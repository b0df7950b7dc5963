/* Matmul as a Gemm. The batch axes along which the right operand is broadcast are merged into its rows. */
#include "loop/analysis.h"
#include "schedule/cpu/gemm/gemm.h"

static Shape sub_shape(const Shape *shape, int begin, int end) {
    Shape part = {.rank = end - begin};
    for (int axis = begin; axis < end; axis++)
        part.dims[axis - begin] = shape->dims[axis];
    return part;
}

static Index right_index(const Node *node, Sym batch, Sym tap, Sym channel, Sym column) {
    (void)tap;
    const Shape *shape = &node->operands[1]->shape;
    Shape batches = sub_shape(shape, 0, shape->rank - 2);
    Index index = index_unflatten(batch, &batches);
    index.at[shape->rank - 2] = channel;
    index.at[shape->rank - 1] = column;
    index.flat = NULL;
    return index;
}

static void locate_left(Kernel *kernel, Gemm *gemm, OperandForm form) {
    Sym terms = gemm->sizes.channels;
    if (form == OPERAND_BYTES && (!sym_is_const(terms) || terms->value < WORD_BYTES))
        form = OPERAND_WORDS;
    Operand operand = operand_locate(kernel, gemm->node->operands[0], NULL, form);
    int last = operand.shape.rank - 1;
    Index start = gemm->result;
    start.at[last] = sym_const(kernel->pool, 0);
    gemm->left = operand.buffer;
    gemm->left_offset = operand_offset(&operand, &start);
    gemm_add_channels(gemm, &operand, form);
}

Gemm gemm_of_matmul(Pool *pool, const Node *node, bool keeps_batches) {
    const Value *right = node->operands[1];
    const Shape *shape = &node->results[0]->shape;
    int last = shape->rank - 1, first_row_axis = last - 1;
    while (!keeps_batches && first_row_axis > 0 && sym_is(right->shape.dims[first_row_axis - 1], 1))
        first_row_axis--;
    Shape batches = sub_shape(shape, 0, first_row_axis), rows = sub_shape(shape, first_row_axis, last);
    Shape right_batches = sub_shape(&right->shape, 0, first_row_axis);
    GemmSizes sizes = {
        .batches = shape_count(pool, &batches),
        .rows = shape_count(pool, &rows),
        .columns = shape->dims[last],
        .taps = 1,
        .channels = right->shape.dims[last - 1],
        .row_floats = sym_typical(right->shape.dims[last - 1]),
        .has_weights = right->constant_depth > 0,
    };
    Gemm gemm = {
        .node = node,
        .sizes = sizes,
        .batch = sym_variable("batch", sizes.batches),
        .row = sym_variable("row", sizes.rows),
        .column = sym_variable("column", sizes.columns),
        .name = "matmul",
        .right = right,
        .right_batches = shape_count(pool, &right_batches),
        .right_index = right_index,
        .locate_left = locate_left,
    };
    Index batch = index_unflatten(gemm.batch, &batches), row = index_unflatten(gemm.row, &rows);
    for (int axis = 0; axis < last; axis++)
        gemm.result.at[axis] = axis < first_row_axis ? batch.at[axis] : row.at[axis - first_row_axis];
    gemm.result.at[last] = gemm.column;
    Sym flat_row = sym_add(sym_mul(gemm.batch, sizes.rows), gemm.row);
    gemm.result.flat = sym_add(sym_mul(flat_row, sizes.columns), gemm.column);
    batch.flat = shape_equal(&batches, &right_batches) ? batch.flat : NULL;
    gemm.right_batch = index_flatten(pool, &batch, &right_batches);
    return gemm;
}

bool matmul_has_experts(const Kernel *kernel, const Node *node) {
    const Node *gather = value_producer(node->operands[1], &op_gather);
    const Shape *shape = &node->results[0]->shape;
    return gather && kernel_computes(kernel, node->operands[1]) && gather->operands[0]->constant_depth &&
           may_have_elements(gather->operands[0]) && !((const AxisAttributes *)gather->attributes)->axis &&
           gather->operands[1]->shape.rank == 1 && shape->rank == 3 && sym_is(shape->dims[1], 1) &&
           !sym_is(shape->dims[2], 1) && gather->operands[1]->shape.dims[0] == shape->dims[0] &&
           dtype_compute(node->results[0]->dtype) == DTYPE_F32;
}

static Index expert_index(const Node *node, Sym batch, Sym tap, Sym channel, Sym column) {
    (void)node, (void)tap;
    return (Index){{batch, channel, column}, NULL};
}

Gemm gemm_of_experts(Kernel *kernel, const Node *node) {
    const Node *gather = node->operands[1]->node;
    Gemm gemm = gemm_of_matmul(kernel->pool, node, false);
    gemm.name = "matmul by experts";
    gemm.sizes.has_weights = true;
    gemm.sizes.rows = gemm.sizes.batches;
    gemm.sizes.batches = sym_const(kernel->pool, 1);
    gemm.row = gemm.batch;
    gemm.batch = sym_variable("batch", gemm.sizes.batches);
    gemm.right = gather->operands[0];
    gemm.right_batches = gemm.right->shape.dims[0];
    gemm.right_batch = sym_variable("expert", gemm.right_batches);
    gemm.right_index = expert_index;
    gemm.result.at[1] = sym_const(kernel->pool, 0);
    gemm.result.flat = sym_add(sym_mul(gemm.row, gemm.sizes.columns), gemm.column);
    gemm.expert = gather_position(gather, kernel_read(kernel, gather->operands[1], &(Index){{gemm.row}, NULL}));
    return gemm;
}
