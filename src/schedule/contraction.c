/* Describes matmuls and convolutions as contractions, and finds the factors of their terms. */
#include "schedule/contraction.h"

#include "ops/constant.h"
#include "ops/ops.h"

static Shape sub_shape(const Shape *shape, int begin, int end) {
    Shape part = {0};
    for (int axis = begin; axis < end; axis++)
        part.dims[part.rank++] = shape->dims[axis];
    return part;
}

static void set_rows(Contraction *contraction, Sym batches, Sym rows) {
    contraction->batches = batches;
    contraction->rows = rows;
    contraction->batch = sym_variable("batch", batches);
    contraction->row = sym_variable("row", rows);
}

static void set_columns(Contraction *contraction, Sym columns, int64_t taps, Sym channels) {
    contraction->columns = columns;
    contraction->taps = taps;
    contraction->channels = channels;
    contraction->terms = sym_times(channels, taps);
    contraction->column = sym_variable("column", columns);
    contraction->term = sym_variable("term", contraction->terms);
}

Contraction contraction_of_matmul(Pool *pool, const Node *node, bool keeps_batches) {
    const Value *left = node->operands[LEFT], *right = node->operands[RIGHT];
    const Shape *shape = &node->results[0]->shape;
    int last = shape->rank - 1, first_row_axis = last - 1;
    while (!keeps_batches && first_row_axis > 0 && sym_is(right->shape.dims[first_row_axis - 1], 1))
        first_row_axis--;
    Shape batches = sub_shape(shape, 0, first_row_axis), right_batches = sub_shape(&right->shape, 0, first_row_axis);
    Contraction matmul = {.node = node, .name = "matmul", .right = right};
    set_rows(&matmul, shape_count(pool, &batches), shape_product(pool, shape, first_row_axis, last));
    set_columns(&matmul, shape->dims[last], 1,
                sym_is_const(left->shape.dims[last]) ? left->shape.dims[last] : right->shape.dims[last - 1]);
    matmul.result =
        index_around(shape, first_row_axis, last - first_row_axis, (Sym[]){matmul.batch, matmul.row, matmul.column});
    Index batch = matmul.result;
    batch.flat = shape_equal(&batches, &right_batches) ? matmul.batch : NULL;
    matmul.right_batches = shape_count(pool, &right_batches);
    matmul.right_batch = index_flatten(pool, &batch, &right_batches);
    return matmul;
}

bool matmul_has_experts(const Kernel *kernel, const Node *node) {
    const Node *gather = value_producer(node->operands[RIGHT], &op_gather);
    const Shape *shape = &node->results[0]->shape;
    return gather && kernel_computes(kernel, node->operands[RIGHT]) && gather->operands[0]->constant_depth &&
           may_have_elements(gather->operands[0]) && !((const AxisAttributes *)gather->attributes)->axis &&
           gather->operands[1]->shape.rank == 1 && shape->rank == 3 && sym_is(shape->dims[1], 1) &&
           !sym_is(shape->dims[2], 1) && gather->operands[1]->shape.dims[0] == shape->dims[0] &&
           dtype_compute(node->results[0]->dtype) == DTYPE_F32;
}

Contraction contraction_of_experts(Kernel *kernel, const Node *node) {
    const Node *gather = node->operands[RIGHT]->node;
    const Shape *shape = &node->results[0]->shape;
    Contraction matmul = {.node = node, .name = "matmul by experts", .right = gather->operands[0]};
    set_rows(&matmul, sym_const(kernel->pool, 1), shape->dims[0]);
    set_columns(&matmul, shape->dims[2], 1, matmul.right->shape.dims[1]);
    matmul.result = (Index){{matmul.row, sym_const(kernel->pool, 0), matmul.column},
                            sym_add(sym_mul(matmul.row, matmul.columns), matmul.column)};
    matmul.right_batches = matmul.right->shape.dims[0];
    matmul.right_batch = sym_variable("expert", matmul.right_batches);
    matmul.expert = gather_position(gather, kernel_read(kernel, gather->operands[1], &(Index){{matmul.row}, NULL}));
    return matmul;
}

static Shape window_shape(const Node *conv) {
    const Shape *weights = &conv->operands[RIGHT]->shape;
    return sub_shape(weights, 2, weights->rank);
}

/* All but the result's index and the right batch. */
static Contraction describe_conv(Pool *pool, const Node *node, Sym lines, Sym rows) {
    int64_t groups = ((const ConvAttributes *)node->attributes)->groups;
    const Value *weights = node->operands[RIGHT];
    Shape window = window_shape(node);
    Contraction conv = {.node = node, .right = weights, .right_batches = sym_const(pool, groups)};
    set_rows(&conv, sym_times(lines, groups), rows);
    set_columns(&conv, sym_over(weights->shape.dims[0], groups), shape_static_count(&window), weights->shape.dims[1]);
    conv.right_batch = sym_mod(conv.batch, conv.right_batches);
    bool is_depthwise = sym_is(conv.channels, 1) && sym_is(conv.columns, 1);
    const char *kind = groups == 1 ? "" : is_depthwise ? "depthwise " : "grouped ";
    conv.name = arena_format(pool->arena, "%sconv %s", kind, shape_text(pool->arena, &window));
    return conv;
}

Contraction contraction_of_conv(Pool *pool, const Node *node, bool by_lines) {
    const Shape *shape = &node->results[0]->shape;
    int last = shape->rank - 1, first_row_axis = by_lines ? last - 1 : 0;
    Contraction conv = describe_conv(pool, node, shape_product(pool, shape, 0, first_row_axis),
                                     shape_product(pool, shape, first_row_axis, last));
    Sym line = sym_div(conv.batch, conv.right_batches);
    Sym output = sym_add(sym_mul(conv.right_batch, conv.columns), conv.column);
    conv.result = index_around(shape, first_row_axis, last - first_row_axis, (Sym[]){line, conv.row, output});
    return conv;
}

Contraction contraction_of_pooled_conv(Pool *pool, const Node *node, const Node *pooling) {
    const Ints *sides = &((const PoolAttributes *)pooling->attributes)->window.kernel;
    Shape window = shape_from_ints(pool, sides->at, sides->count), windows = pooling->results[0]->shape;
    Sym members = shape_count(pool, &window);
    windows.rank--;
    Contraction conv = describe_conv(pool, node, sym_const(pool, 1), sym_mul(shape_count(pool, &windows), members));
    conv.name = arena_format(pool->arena, "%s and pool", conv.name);
    conv.pooling = pooling;
    conv.members = (int)members->value;
    Index member = index_unflatten(sym_mod(conv.row, members), &window);
    conv.result = index_unflatten(sym_div(conv.row, members), &windows);
    for (int axis = 0; axis < window.rank; axis++)
        conv.result.at[axis + 1] = sym_add(sym_mul(conv.result.at[axis + 1], window.dims[axis]), member.at[axis]);
    conv.result.at[windows.rank] = conv.column;
    conv.result.flat = NULL;
    conv.result.flat = index_flatten(pool, &conv.result, &node->results[0]->shape);
    return conv;
}

Contraction contraction_squeeze(Contraction contraction) {
    Sym *variables[] = {&contraction.batch, &contraction.row, &contraction.column, &contraction.term};
    Sym zero = sym_const(contraction.terms->pool, 0);
    for (int i = 0; i < COUNT_OF(variables); i++) {
        if (!sym_is((*variables[i])->extent, 1))
            continue;
        for (int axis = 0; axis < contraction.node->results[0]->shape.rank; axis++)
            contraction.result.at[axis] = sym_substitute(contraction.result.at[axis], variables[i], &zero, 1);
        contraction.result.flat = sym_substitute(contraction.result.flat, variables[i], &zero, 1);
        contraction.right_batch = sym_substitute(contraction.right_batch, variables[i], &zero, 1);
        *variables[i] = zero;
    }
    return contraction;
}

Sym contraction_flops(const Contraction *contraction) {
    Sym rows = sym_mul(contraction->batches, contraction->rows);
    return sym_times(sym_mul(rows, sym_mul(contraction->columns, contraction->terms)), 2);
}

bool contraction_is_dynamic(const Contraction *contraction) {
    return !sym_is_const(contraction_flops(contraction));
}

Term contraction_split_term(const Contraction *contraction, Sym term) {
    Shape depth = {2, {sym_const(term->pool, contraction->taps), contraction->channels}};
    Index index = index_unflatten(term, &depth);
    return (Term){index.at[0], index.at[1]};
}

static Index matmul_left_index(const Contraction *matmul, Sym channel) {
    const Shape *left = &matmul->node->operands[LEFT]->shape, *result = &matmul->node->results[0]->shape;
    int last = result->rank - 1;
    Index index = matmul->result;
    index.at[last] = channel;
    index.flat =
        sym_add(sym_mul(sym_add(sym_mul(matmul->batch, matmul->rows), matmul->row), left->dims[last]), channel);
    for (int axis = 0; axis < last; axis++) {
        index.flat = left->dims[axis] == result->dims[axis] ? index.flat : NULL;
        index.at[axis] = sym_is(left->dims[axis], 1) ? sym_const(channel->pool, 0) : index.at[axis];
    }
    return index;
}

static Index conv_left_index(const Contraction *conv, Term term) {
    const Window *window = &((const ConvAttributes *)conv->node->attributes)->window;
    Shape taps = window_shape(conv->node);
    Index index = conv->result, tap = index_unflatten(term.tap, &taps);
    for (int axis = 0; axis < taps.rank; axis++) {
        Sym origin = sym_sub(sym_times(index.at[axis + 1], window->strides.at[axis]), window->before.dims[axis]);
        index.at[axis + 1] = sym_add(origin, sym_times(tap.at[axis], window->dilations.at[axis]));
    }
    index.at[taps.rank + 1] = sym_add(sym_mul(conv->right_batch, conv->channels), term.channel);
    index.flat = NULL;
    return index;
}

Index contraction_index(const Contraction *contraction, Side side) {
    Term term = contraction_split_term(contraction, contraction->term);
    if (side == RIGHT)
        return contraction_right_index(contraction, contraction->right_batch, term, contraction->column);
    return contraction->node->op == &op_conv ? conv_left_index(contraction, term)
                                             : matmul_left_index(contraction, term.channel);
}

Expr contraction_read(Kernel *kernel, const Contraction *contraction, Side side) {
    if (side == RIGHT)
        return contraction_read_right(kernel, contraction, contraction->right_batch,
                                      contraction_split_term(contraction, contraction->term), contraction->column);
    Index index = contraction_index(contraction, LEFT);
    Expr element = kernel_read(kernel, contraction->node->operands[LEFT], &index);
    return expr_if(contraction_is_inside(contraction), element, expr_number(kernel->pool, element->dtype, 0));
}

Sym contraction_is_inside(const Contraction *contraction) {
    const Node *node = contraction->node;
    Sym inside = sym_const(contraction->term->pool, 1);
    if (node->op != &op_conv)
        return inside;
    const Window *window = &((const ConvAttributes *)node->attributes)->window;
    Index index = contraction_index(contraction, LEFT);
    for (int axis = 0; axis < window->kernel.count; axis++)
        if (!sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            inside = sym_and(inside, sym_within(index.at[axis + 1], node->operands[LEFT]->shape.dims[axis + 1]));
    return inside;
}

Index contraction_right_index(const Contraction *contraction, Sym right_batch, Term term, Sym column) {
    const Shape *shape = &contraction->right->shape;
    if (contraction->node->op == &op_conv) {
        Shape taps = window_shape(contraction->node);
        Index index = {{sym_add(sym_mul(right_batch, contraction->columns), column), term.channel}, NULL};
        Index tap = index_unflatten(term.tap, &taps);
        for (int axis = 0; axis < taps.rank; axis++)
            index.at[axis + 2] = tap.at[axis];
        return index;
    }
    Shape batches = sub_shape(shape, 0, shape->rank - 2);
    Index index = index_unflatten(right_batch, &batches);
    index.at[shape->rank - 2] = term.channel;
    index.at[shape->rank - 1] = column;
    index.flat = NULL;
    return index;
}

Expr contraction_read_right(Kernel *kernel, const Contraction *contraction, Sym right_batch, Term term, Sym column) {
    const Value *right = contraction->right;
    Index index = contraction_right_index(contraction, right_batch, term, column);
    Expr element =
        right->constant_depth ? constant_read(kernel->pool, right, &index) : kernel_read(kernel, right, &index);
    return expr_if(sym_lt(column, contraction->columns), element, expr_number(kernel->pool, element->dtype, 0));
}
