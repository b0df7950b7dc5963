/* Decides which values are stored. All others are fused: each kernel that needs one computes it in place.
 *
 * First each contraction takes as its epilogue the element-wise ops that follow it. Then a backward pass finds, for
 * each value, how the kernels that use it would read it, and fuses it if that repeats little or no work. */
#include "passes/pipeline.h"

#include "ops/ops.h"

enum {
    MAX_DEPTH = 40,        /* of a fused expression, which is walked recursively */
    MAX_KERNEL_NODES = 96, /* keeps the C compiler quick */
    MAX_EPILOGUE_NODES = 24,
    MAX_SWEEPS = 3,
    MAX_MASK_STEPS = 4,
    IMAGE_CHANNELS = 4,
    POOLED_MEMBERS = 4, /* of a window, which then fills the rows of one tile */
};

/* How a value would be read if it were fused. */
typedef struct Demand {
    const Value *kernel; /* the stored value whose kernel reads it */
    /* One kernel may pass over a value several times: a norm does so for the mean, the variance and the result. Each
     * sweep is named by the value whose loop it is. */
    const Value *sweeps[MAX_SWEEPS];
    int sweep_count;
    int depth;
    bool pinned;     /* something needs it in memory */
    bool repeated;   /* elements would be computed many times, or by several kernels */
    bool moved;      /* it is read at an index outside the kernel's current row */
    bool transposed; /* it is read column-wise, where a reduction would not vectorise */
} Demand;

typedef struct Facts {
    Demand demand;
    LIST(Node *) users;
    int order;
    bool in_epilogue;    /* a contraction, or part of the epilogue of one */
    bool spans_rows;     /* of a stored value: a reduction over more than the last axis is fused into it */
    bool ends_attention; /* it is the second matmul of an attention */
    int kernel_nodes;    /* of a stored value: how many nodes are fused into it */
} Facts;

typedef struct Fuser {
    Arena *arena;
    Facts *facts; /* by value id */
    int order;
} Fuser;

static Facts *facts_of(const Fuser *fuser, const Value *value) {
    return &fuser->facts[value->id];
}

static bool is_computed(const Node *node) {
    return node->op->kind != OP_HOST && !node->results[0]->constant_depth;
}

static void record_users(Fuser *fuser, Region *region) {
    FOR_EACH_NODE (node, region) {
        node->fused = false;
        for (int i = 0; i < node->operand_count; i++) {
            Facts *facts = facts_of(fuser, node->operands[i]);
            const Node *producer = node->operands[i]->node;
            facts->demand.pinned |= node->op->kind == OP_HOST || (producer && producer->parent != region);
            LIST_PUSH(fuser->arena, facts->users, node);
        }
        for (int i = 0; i < node->region_count; i++)
            record_users(fuser, node->regions[i]);
        for (int i = 0; i < node->result_count; i++)
            facts_of(fuser, node->results[i])->order = fuser->order++;
    }
    for (int i = 0; i < region->results.count; i++)
        facts_of(fuser, region->results.at[i])->demand.pinned = true;
}

/* Epilogues. */

/* The first user of `members` that comes after them all, or NULL if one of them is needed in memory. `*open` tells
 * whether a member other than the last has such a user. */
static Node *next_user(const Fuser *fuser, Node *const *members, int count, bool *open) {
    int after = facts_of(fuser, members[count - 1]->results[0])->order, first = INT32_MAX;
    Node *next = NULL;
    *open = false;
    bool pinned = false;
    for (int i = 0; i < count; i++) {
        const Facts *facts = facts_of(fuser, members[i]->results[0]);
        pinned |= facts->demand.pinned;
        for (int j = 0; j < facts->users.count && !facts->demand.pinned; j++) {
            int order = facts_of(fuser, facts->users.at[j]->results[0])->order;
            *open |= order > after && i < count - 1;
            if (order > after && order < first) {
                first = order;
                next = facts->users.at[j];
            }
        }
    }
    return pinned ? NULL : next;
}

static bool continues_epilogue(const Fuser *fuser, const Node *node, const Node *contraction) {
    Pool *pool = contraction->results[0]->shape.dims[0]->pool;
    return (node->op == &op_reshape || node->op->kind == OP_ELEMENTWISE || is_look_up(node)) &&
           !facts_of(fuser, node->results[0])->in_epilogue &&
           shape_count(pool, &node->results[0]->shape) == shape_count(pool, &contraction->results[0]->shape);
}

static bool widens_bytes(const Node *node) {
    return (node->op == &op_dequantize || node->op == &op_cast) && dtype_is_bytes(node->operands[0]->dtype) &&
           dtype_is_float(node->results[0]->dtype);
}

/* Whether something reads `value` from memory as it is. */
static bool is_read_in_place(const Fuser *fuser, const Value *value) {
    const Facts *facts = facts_of(fuser, value);
    for (int i = 0; i < facts->users.count; i++)
        if (facts->users.at[i]->op->kind == OP_CONTRACTION)
            return true;
    return facts->demand.pinned;
}

/* Whether `node` only dequantizes. 8-bit values take a quarter of the memory, so an epilogue stops before such a
 * node. */
static bool only_dequantizes(const Fuser *fuser, const Node *node) {
    const Node *inner = node->operands[0]->node;
    bool rescales =
        (node->op == &op_fma || node->op == &op_mul) && inner && inner->op == &op_cast && widens_bytes(inner);
    for (int i = 1; i < node->operand_count; i++)
        rescales &= node->operands[i]->constant_depth > 0;
    return (rescales || widens_bytes(node)) && !is_read_in_place(fuser, node->results[0]);
}

/* Whether `node` pools blocks of the result of a convolution that does little work for each element it would store. */
static bool pools_light_conv(const Fuser *fuser, const Node *node, const Node *contraction, const Value *end) {
    const Shape *weights = &contraction->operands[1]->shape;
    if (!node || node->op != &op_pool || contraction->op != &op_conv || facts_of(fuser, end)->users.count != 1 ||
        !shape_equal(&end->shape, &contraction->results[0]->shape) || weights->dims[1]->value > IMAGE_CHANNELS ||
        ((const ConvAttributes *)contraction->attributes)->groups != 1)
        return false;
    const Window *window = &((const PoolAttributes *)node->attributes)->window;
    int64_t members = 1;
    for (int axis = 0; axis < window->kernel.count && members <= POOLED_MEMBERS; axis++) {
        if (window->strides.at[axis] != window->kernel.at[axis] || window->dilations.at[axis] != 1 ||
            !sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            return false;
        members *= window->kernel.at[axis];
    }
    return members == POOLED_MEMBERS;
}

/* The epilogue ends at the last op after which none of its earlier values is still needed. */
static void grow_epilogue(const Fuser *fuser, Node *contraction) {
    Node *members[MAX_EPILOGUE_NODES] = {contraction};
    int taken = 1;
    for (int count = 1;; count++) {
        bool open;
        Node *next = next_user(fuser, members, count, &open);
        if (!open && members[count - 1]->op != &op_reshape && !only_dequantizes(fuser, members[count - 1]))
            taken = count;
        if (!next || count == MAX_EPILOGUE_NODES || !continues_epilogue(fuser, next, contraction))
            break;
        members[count] = next;
    }
    bool open;
    Node *pool = next_user(fuser, members, taken, &open);
    if (taken < MAX_EPILOGUE_NODES && !open &&
        pools_light_conv(fuser, pool, contraction, members[taken - 1]->results[0]))
        members[taken++] = pool;
    for (int i = 0; i < taken; i++) {
        facts_of(fuser, members[i]->results[0])->in_epilogue = true;
        members[i]->fused = i < taken - 1;
    }
}

/* Producers. */

static bool is_view(const Node *node) {
    return node->op == &op_reshape || node->op == &op_transpose || node->op == &op_slice || node->op == &op_broadcast;
}

static bool scatters_rows(const Node *node) {
    if (node->op != &op_transpose)
        return false;
    const Ints *permutation = &((const TransposeAttributes *)node->attributes)->permutation;
    return permutation->at[permutation->count - 1] != permutation->count - 1;
}

static int affordable_sweeps(const Node *node) {
    return node->op->kind == OP_REDUCTION || is_costly(node) ? 1 : MAX_SWEEPS;
}

/* A convolution can read an input of few channels in place, at any stride. */
static bool is_image_for_conv(const Fuser *fuser, const Value *value) {
    const Facts *facts = facts_of(fuser, value);
    return facts->users.count == 1 && facts->users.at[0]->op == &op_conv &&
           (value->dtype == DTYPE_F32 || value->dtype == DTYPE_U8) &&
           value->shape.dims[value->shape.rank - 1]->high <= IMAGE_CHANNELS;
}

/* Whether `node` compares a row with a column, or is a few cheap steps from that, as a causal mask is. Computing it is
 * then quicker than loading it. */
static bool is_outer_mask(const Node *node, int steps) {
    bool compares = node->op == &op_lt || node->op == &op_le;
    if (!steps || !(compares || node->op == &op_select || node->op == &op_and || node->op == &op_or ||
                    node->op == &op_not || node->op == &op_add))
        return false;
    bool has_comparison = compares && node->operands[0]->dtype == DTYPE_I32;
    for (int i = 0; i < node->operand_count; i++) {
        const Value *operand = node->operands[i];
        if (!shape_equal(&operand->shape, &node->results[0]->shape))
            continue;
        if (compares || !operand->node || !is_outer_mask(operand->node, steps - 1))
            return false;
        has_comparison = true;
    }
    return has_comparison;
}

static bool should_fuse(const Fuser *fuser, const Node *node, const Demand *demand) {
    if (demand->pinned || !demand->kernel || node->op == &op_concat || node->op->kind == OP_ORDERED)
        return false;
    if (node->op->kind == OP_SOURCE)
        return true;
    const Facts *kernel = facts_of(fuser, demand->kernel);
    if (demand->depth > MAX_DEPTH || kernel->kernel_nodes > MAX_KERNEL_NODES)
        return false;
    if (is_view(node))
        return !demand->repeated || !scatters_rows(node) || is_image_for_conv(fuser, node->results[0]);
    if ((widens_bytes(node) || is_outer_mask(node, MAX_MASK_STEPS)) && !is_read_in_place(fuser, node->results[0]))
        return true;
    if (node->op->kind == OP_REDUCTION && kernel->in_epilogue)
        return false;
    if (node->op == &op_reduce && demand->transposed)
        return false;
    return !demand->repeated && demand->sweep_count <= affordable_sweeps(node);
}

/* Whether `shape` is that of `whole`, but for trailing axes of size 1: one element for each row. */
static bool is_row_shape(const Shape *shape, const Shape *whole) {
    int axis = 0;
    while (axis < shape->rank && shape->rank == whole->rank && shape->dims[axis] == whole->dims[axis])
        axis++;
    while (axis < shape->rank && sym_is(shape->dims[axis], 1))
        axis++;
    return axis == shape->rank && shape->rank == whole->rank;
}

static bool windows_overlap(const Window *window) {
    for (int axis = 0; axis < window->kernel.count; axis++)
        if ((window->kernel.at[axis] - 1) * window->dilations.at[axis] >= window->strides.at[axis])
            return true;
    return false;
}

static bool contraction_has_tiles(const Node *node) {
    return dtype_is_float(node->results[0]->dtype) || node->results[0]->dtype == DTYPE_I32;
}

/* Whether the schedule copies this operand, to pad or pack it. Its producer can then be computed during the copy. */
static bool contraction_copies(const Node *node, int operand) {
    if (operand == 1 || node->op != &op_conv)
        return operand == 1;
    if (node->operands[0]->dtype == DTYPE_U8 && value_producer(node->operands[0], &op_pad))
        return true;
    const Window *window = &((const ConvAttributes *)node->attributes)->window;
    for (int axis = 0; axis < window->kernel.count; axis++)
        if (!sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            return true;
    return false;
}

/* How `node`, when it is read as `demand` says, reads its operand. */
static Demand demand_on_operand(const Node *node, int index, Demand demand) {
    const Value *result = node->results[0], *operand = node->operands[index];
    const Shape *whole = &demand.kernel->shape;
    demand.depth++;
    if (node->op->kind == OP_ELEMENTWISE || (is_look_up(node) && index == 1)) {
        if (shape_equal(&operand->shape, &result->shape))
            return demand;
        /* One element for each row is hoisted out of the loop along the row. */
        demand.repeated |= demand.moved || !is_row_shape(&operand->shape, whole);
        demand.sweeps[0] = demand.kernel;
        demand.sweep_count = 1;
        return demand;
    }
    if (node->op == &op_pool)
        demand.repeated |= windows_overlap(&((const PoolAttributes *)node->attributes)->window);
    else if (node->op->kind == OP_CONTRACTION)
        demand.repeated = !contraction_copies(node, index) || !contraction_has_tiles(node);
    else if (node->op == &op_broadcast || node->op == &op_gather || node->op == &op_gather_elements)
        demand.repeated = true;
    else if (node->op == &op_scatter && index == 1)
        demand.repeated |= ((const ScatterAttributes *)node->attributes)->axis > 0;
    demand.moved |=
        node->op != &op_reduce || !shape_equal(&operand->shape, whole) || !is_row_shape(&result->shape, whole);
    demand.transposed |= scatters_rows(node);
    if (demand.sweep_count == 1)
        demand.sweeps[0] = result;
    return demand;
}

static void add_demand(Demand *total, const Demand *more) {
    total->repeated |= more->repeated || (total->kernel && total->kernel != more->kernel);
    total->kernel = more->kernel;
    total->moved |= more->moved;
    total->transposed |= more->transposed;
    total->depth = more->depth > total->depth ? more->depth : total->depth;
    for (int i = 0; i < more->sweep_count; i++) {
        int at = 0;
        while (at < total->sweep_count && total->sweeps[at] != more->sweeps[i])
            at++;
        if (at == MAX_SWEEPS)
            total->repeated = true;
        else if (at == total->sweep_count)
            total->sweeps[total->sweep_count++] = more->sweeps[i];
    }
}

/* Attention. */

/* The matmul of two run-time values whose epilogue ends in `value`, without a reshape; else NULL. */
static const Node *matmul_behind(const Fuser *fuser, const Value *value) {
    while (facts_of(fuser, value)->in_epilogue && value->node->op->kind == OP_ELEMENTWISE) {
        const Node *node = value->node;
        for (int i = 0; i < node->operand_count; i++)
            if (facts_of(fuser, node->operands[i])->in_epilogue && node->operands[i]->node->fused)
                value = node->operands[i];
    }
    const Node *matmul = value_producer(value, &op_matmul);
    return matmul && !matmul->operands[1]->constant_depth ? matmul : NULL;
}

/* The attention scores: a stored matmul result that the kernel of `weights` reduces by rows to compute `value`; or
 * NULL. */
static Value *scores_behind(const Fuser *fuser, const Value *weights, const Value *value, Map *seen) {
    const Node *node = value->node;
    if (!node || (value != weights && !node->fused) || map_get_pointer(seen, value))
        return NULL;
    map_put_pointer(seen, value, value);
    for (int i = 0; i < node->operand_count; i++) {
        Value *operand = node->operands[i];
        const Demand *demand = &facts_of(fuser, operand)->demand;
        if (node->op == &op_reduce && operand->node && !operand->node->fused && demand->kernel == weights &&
            !demand->pinned && !demand->repeated && !demand->moved && matmul_behind(fuser, operand))
            return operand;
        Value *scores = scores_behind(fuser, weights, operand, seen);
        if (scores)
            return scores;
    }
    return NULL;
}

/* Fuses a matmul, a row-wise function such as softmax, and a second matmul into one kernel. */
static void fuse_attention(const Fuser *fuser, const Node *node) {
    Value *weights = node->operands[0];
    const Facts *facts = facts_of(fuser, weights);
    if (facts->users.count != 1 || facts->demand.pinned || facts->in_epilogue || facts->spans_rows ||
        weights->constant_depth || node->operands[1]->constant_depth || dtype_compute(weights->dtype) != DTYPE_F32 ||
        !weights->node || weights->node->op->kind != OP_ELEMENTWISE)
        return;
    for (int axis = 0; axis < weights->shape.rank - 1; axis++)
        if (weights->shape.dims[axis] != node->results[0]->shape.dims[axis])
            return;
    Map seen = {.arena = fuser->arena};
    Value *scores = scores_behind(fuser, weights, weights, &seen);
    if (!scores || dtype_compute(scores->dtype) != DTYPE_F32)
        return;
    const Value *matmul = matmul_behind(fuser, scores)->results[0];
    if (dtype_compute(matmul->dtype) == DTYPE_F32 && !facts_of(fuser, matmul)->ends_attention)
        scores->node->fused = weights->node->fused = facts_of(fuser, node->results[0])->ends_attention = true;
}

static bool reduces_across_rows(const Node *node) {
    for (int axis = 0; node->op == &op_reduce && axis < node->results[0]->shape.rank - 1; axis++)
        if (node->results[0]->shape.dims[axis] != node->operands[0]->shape.dims[axis])
            return true;
    return false;
}

static void fuse_region(const Fuser *fuser, Region *region) {
    FOR_EACH_NODE (node, region) {
        if (node->op->kind == OP_CONTRACTION && is_computed(node))
            grow_epilogue(fuser, node);
    }
    FOR_EACH_NODE_REVERSED (node, region) {
        for (int i = 0; i < node->region_count; i++)
            fuse_region(fuser, node->regions[i]);
        if (!is_computed(node))
            continue;
        const Value *result = node->results[0];
        const Facts *facts = facts_of(fuser, result);
        Demand demand = facts->demand;
        if (!facts->in_epilogue)
            node->fused = should_fuse(fuser, node, &demand);
        if (node->fused) {
            facts_of(fuser, demand.kernel)->kernel_nodes++;
            facts_of(fuser, demand.kernel)->spans_rows |= reduces_across_rows(node);
        } else {
            demand = (Demand){.kernel = result, .sweeps = {result}, .sweep_count = 1, .moved = facts->in_epilogue};
        }
        for (int i = 0; i < node->operand_count; i++) {
            Demand more = demand_on_operand(node, i, demand);
            add_demand(&facts_of(fuser, node->operands[i])->demand, &more);
        }
    }
    FOR_EACH_NODE (node, region) {
        if (node->op == &op_matmul)
            fuse_attention(fuser, node);
    }
}

Status pass_fuse(Context *context, Graph *graph) {
    Fuser fuser = {context->arena, ARENA_ARRAY(context->arena, Facts, context->value_count), 0};
    record_users(&fuser, graph->body);
    fuse_region(&fuser, graph->body);
    return STATUS_OK;
}
