/* Quantizes the weights of matmuls and embeddings by blocks, at the user's request, and lets those matmuls round their
 * activations too. It runs before any other pass, so every optimisation level computes with the same weights. */
#include "ops/constant.h"
#include "ops/routines/routines.h"
#include "passes/passes.h"
#include "passes/permutation.h"
#include "passes/pipeline.h"
#include "passes/quantized/blocks.h"
#include "passes/rewrite.h"

/* A smaller or narrower table is no vocabulary. It holds positions or angles, which need their digits. */
enum { MIN_MATRIX = 1 << 13, MIN_TABLE = 1 << 20, MIN_TABLE_WIDTH = 256 };
/* The last layer's errors are not averaged away by later ones. */
enum { LAST_LAYER_BITS = 8, FLOAT_BITS = 32 };

/* Weights, which several layers may share. */
typedef struct Matrix {
    int bits;
    bool is_tried;
    const RoundedRows *rounded;
} Matrix;

typedef struct Quantizer {
    Context *context;
    int bits, count;
    Map needs;    /* by node: an int, the least bits for its weights */
    Map matrices; /* by MatrixKey */
    Map of_node;  /* the Matrix of each layer */
} Quantizer;

/* The constant that a matmul multiplies by, or that it picks matrices from, or that a gather reads; else NULL. */
static Value *weights_of(const Node *node) {
    Value *weights = node->op == &op_matmul ? node->operands[1] : NULL;
    const Node *gather = weights ? value_producer(weights, &op_gather) : node;
    if (gather && gather->op == &op_gather && !((const AxisAttributes *)gather->attributes)->axis)
        weights = gather->operands[0];
    if (!weights || !weights->constant_depth || node->results[0]->constant_depth ||
        dtype_compute(weights->dtype) != DTYPE_F32 || dtype_bits(constant_main_source(weights)->dtype) < 16)
        return NULL;
    const Shape *shape = &weights->shape;
    int64_t count = shape_static_count(shape);
    if (node->op == &op_gather)
        return shape->rank == 2 && count >= MIN_TABLE && shape->dims[1]->value >= MIN_TABLE_WIDTH &&
                       shape->dims[1]->value % WEIGHT_BLOCK == 0
                   ? weights
                   : NULL;
    return shape->rank >= (weights == node->operands[1] ? 2 : 3) && count >= MIN_MATRIX &&
                   shape->dims[shape->rank - 2]->value % WEIGHT_BLOCK == 0
               ? weights
               : NULL;
}

static Value *swap_last_axes(Builder *builder, Value *x) {
    if (!x)
        return NULL;
    Ints order = permutation_identity(x->shape.rank);
    order.at[order.count - 2]++;
    order.at[order.count - 1]--;
    return build_transpose(builder, x, &order);
}

/* Where the elements of a matrix lie, with the axis of its blocks first. */
typedef struct MatrixKey {
    const void *data;
    Sym start, strides[MAX_RANK], sizes[MAX_RANK];
} MatrixKey;

static MatrixKey key_of(Pool *pool, const Value *weights, int blocked_axis) {
    Tabulation table = constant_tabulation(pool, weights);
    Expr load = table.element;
    MatrixKey unique = {.data = weights};
    if (load->op != EXPR_LOAD)
        return unique;
    MatrixKey key = {.data = load->buffer->data, .start = load->sym};
    for (int axis = 0, count = 1; axis < table.shape.rank; axis++) {
        Sym variable = table.index.at[axis];
        if (sym_is_const(variable))
            continue;
        int place = axis == blocked_axis ? 0 : count++;
        key.sizes[place] = table.shape.dims[axis];
        key.strides[place] = sym_stride(load->sym, variable);
        if (!key.strides[place])
            return unique;
        key.start = sym_sub(key.start, sym_mul(key.strides[place], variable));
    }
    return key;
}

/* Raises the needs of the matmuls that `value` comes from with no other contraction between. With `is_chain`, the
 * search stops where two run-time values meet, as at a residual connection. */
static void raise_need(Quantizer *quantizer, const Value *value, const int *bits, bool is_chain, Map *seen) {
    ValueList pending = {0};
    LIST_PUSH(seen->arena, pending, (Value *)value);
    while (pending.count) {
        const Node *node = pending.at[--pending.count]->node;
        if (!node || map_get_pointer(seen, node) || node->op->kind == OP_HOST)
            continue;
        map_put_pointer(seen, node, node);
        const int *known = map_get_pointer(&quantizer->needs, node);
        if (node->op->kind == OP_CONTRACTION && (!known || *known < *bits))
            map_put_pointer(&quantizer->needs, node, bits);
        int before = pending.count;
        for (int i = 0; i < node->operand_count && node->op->kind != OP_CONTRACTION; i++)
            if (!node->operands[i]->constant_depth && dtype_is_float(node->operands[i]->dtype))
                LIST_PUSH(seen->arena, pending, node->operands[i]);
        pending.count = is_chain && pending.count > before + 1 ? before : pending.count;
    }
}

/* A router's scores are close together, and a small error picks another expert. */
static void find_routers(Quantizer *quantizer, const Region *region, Map *seen) {
    static const int bits = FLOAT_BITS;
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_routers(quantizer, node->regions[i], seen);
        if (node->op == &op_top_k)
            raise_need(quantizer, node->operands[0], &bits, false, seen);
    }
}

/* A KV cache is a concatenation, and so is not taken for the last layer's result. */
static void find_last_layers(Quantizer *quantizer, const Region *body) {
    static const int bits = LAST_LAYER_BITS;
    Map seen = {.arena = quantizer->context->arena};
    for (int i = 0; i < body->results.count; i++)
        raise_need(quantizer, body->results.at[i], &bits, true, &seen);
}

static void find_matrices(Quantizer *quantizer, const Region *region) {
    enum { MAX_ROUTER_OUTPUTS = 1024 };
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_matrices(quantizer, node->regions[i]);
        const Value *weights = weights_of(node);
        if (!weights)
            continue;
        int last = weights->shape.rank - 1;
        MatrixKey key = key_of(quantizer->context->pool, weights, node->op == &op_matmul ? last - 1 : last);
        Matrix *matrix = map_get(&quantizer->matrices, &key, sizeof key);
        if (!matrix) {
            matrix = arena_copy(quantizer->context->arena, &(Matrix){.bits = quantizer->bits}, sizeof *matrix);
            map_put(&quantizer->matrices, &key, sizeof key, matrix);
        }
        const int *need = map_get_pointer(&quantizer->needs, node);
        int bits = !need ? 0 : weights->shape.dims[last]->value > MAX_ROUTER_OUTPUTS ? LAST_LAYER_BITS : *need;
        matrix->bits = bits > matrix->bits ? bits : matrix->bits;
        map_put_pointer(&quantizer->of_node, node, matrix);
    }
}

/* The rounded float32 copy of `rows`, or NULL if they stay as they are. */
static Value *round_rows(Builder *builder, const Node *node, const Value *rows) {
    Quantizer *quantizer = rewrite_state(builder);
    Matrix *matrix = map_get_pointer(&quantizer->of_node, node);
    if (!rows || !rows->constant_depth || matrix->bits == FLOAT_BITS)
        return NULL;
    matrix->rounded = matrix->is_tried ? matrix->rounded : rows_round(builder->context, rows, matrix->bits);
    matrix->is_tried = true;
    quantizer->count += matrix->rounded != NULL;
    return matrix->rounded ? rows_build(builder, matrix->rounded, &rows->shape) : NULL;
}

static bool is_layer(const Builder *builder, const Node *node) {
    return map_get_pointer(&((const Quantizer *)rewrite_state(builder))->of_node, node) && weights_of(node);
}

static Value *quantize_embedding(Builder *builder, const Node *node) {
    Value *table = is_layer(builder, node) ? round_rows(builder, node, node->operands[0]) : NULL;
    return build_cast(builder, build_gather(builder, &op_gather, table, node->operands[1], 0), node->results[0]->dtype);
}

/* The matrix is rounded without its axes of size 1, so that it is the very table that a tied embedding reads. */
static Value *quantize_matmul(Builder *builder, const Node *node) {
    if (!is_layer(builder, node))
        return NULL;
    Value *weights = weights_of(node), *right = node->operands[1];
    int rank = weights->shape.rank;
    Shape matrix = {2, {weights->shape.dims[rank - 2], weights->shape.dims[rank - 1]}};
    bool is_single = shape_static_count(&matrix) == shape_static_count(&weights->shape);
    Value *rows = swap_last_axes(builder, is_single ? build_reshape(builder, weights, &matrix) : weights);
    Value *rounded = build_reshape(builder, swap_last_axes(builder, round_rows(builder, node, rows)), &weights->shape);
    right = right == weights ? rounded : build_gather(builder, &op_gather, rounded, right->node->operands[1], 0);
    Value *left = build_cast(builder, node->operands[0], DTYPE_F32);
    return build_demote(builder, build_matmul(builder, left, right, true), node->results[0]->dtype);
}

Status weights_quantize(Context *context, Graph *graph, int bits, int *count) {
    static const Rule rules[] = {{&op_matmul, quantize_matmul}, {&op_gather, quantize_embedding}, {0}};
    Map empty = {.arena = context->arena}, seen = empty;
    Quantizer quantizer = {context, bits, 0, empty, empty, empty};
    TRY(pass_dead_code(context, graph));
    find_routers(&quantizer, graph->body, &seen);
    find_last_layers(&quantizer, graph->body);
    find_matrices(&quantizer, graph->body);
    TRY(rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, &quantizer));
    *count = quantizer.count;
    return STATUS_OK;
}
