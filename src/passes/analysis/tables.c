/* An embedding reads a few rows of a large table. So the table stays quantized, or is read from the packed weights of
 * the layer that it is tied to. */
#include "passes/analysis/tables.h"

#include "ops/constant.h"
#include "ops/ops.h"

/* The matrix that `weights` is the transpose of, axes of size 1 aside; or NULL. */
static const Value *transposed_matrix(const Value *weights) {
    int rank = weights->shape.rank;
    const Node *reshape = value_producer(weights, &op_reshape);
    const Node *transpose = value_producer(reshape ? reshape->operands[0] : weights, &op_transpose);
    const Value *matrix = transpose ? transpose->operands[0] : NULL;
    return matrix && matrix->shape.rank == 2 && matrix->shape.dims[0] == weights->shape.dims[rank - 1] &&
                   matrix->shape.dims[1] == weights->shape.dims[rank - 2]
               ? matrix
               : NULL;
}

static void mark_decoded(Placement *placements, const Value *value) {
    if (value->constant_depth < 2 || placements[value->id].is_decoded)
        return;
    placements[value->id].is_decoded = true;
    for (int i = 0; i < value->node->operand_count; i++)
        mark_decoded(placements, value->node->operands[i]);
}

/* `matmuls` is by value id. */
static void find_matmuls(const Region *region, const Node **matmuls) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_matmuls(node->regions[i], matmuls);
        const Value *matrix = node->op == &op_matmul ? transposed_matrix(node->operands[1]) : NULL;
        if (matrix)
            matmuls[matrix->id] = node;
    }
}

static void find_gathers(const Region *region, const Node *const *matmuls, Placement *placements) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_gathers(node->regions[i], matmuls, placements);
        const Value *table = node->op == &op_gather ? node->operands[0] : NULL;
        if (!table || !table->constant_depth || !dtype_is_float(table->dtype))
            continue;
        placements[table->id].tied = matmuls[table->id];
        if (constant_is_widened(table))
            mark_decoded(placements, table);
    }
}

void tables_find(Context *context, const Graph *graph, Placement *placements) {
    const Node **matmuls = ARENA_ARRAY(context->arena, const Node *, context->value_count);
    find_matmuls(graph->body, matmuls);
    find_gathers(graph->body, matmuls, placements);
}
