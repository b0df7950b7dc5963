/* Folds a node as it is built. Values come from the op's own meaning, so they are those that running would give. */
#include "base/integer.h"
#include "loop/scalar.h"
#include "ops/constant.h"
#include "ops/define.h"

enum {
    SMALL_CONSTANT = 4096,   /* elements; up to here a copy costs less than a node */
    MAX_ORDERED = 1 << 18,   /* elements that an op with no meaning reads, one at a time */
    MAX_LAZY_DEPTH = 12,     /* bounds the expressions that read a lazy constant */
    MAX_COPIES = 4,          /* of the same elements in a folded concatenation... */
    MAX_REPEATING = 1 << 16, /* ...that has more elements than this */
    MAX_WORK = 32 << 20,     /* operations spent on one node while compiling */
};

static bool keeps_order(const Node *node) {
    const Shape *shape = &node->results[0]->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (sym_is(shape->dims[axis], 1))
            continue;
        if (node->op == &op_transpose && ((const TransposeAttributes *)node->attributes)->permutation.at[axis] != axis)
            return false;
        const SliceAttributes *slice = node->attributes;
        if (node->op == &op_slice && (slice->steps.at[axis] != 1 || !sym_is(slice->starts.dims[axis], 0)))
            return false;
    }
    return true;
}

/* The operand that the node merely copies, if there is one. */
static Value *copied_operand(const Node *node) {
    const Value *result = node->results[0];
    if (node->op != &op_cast && (node->op->kind != OP_MOVEMENT || node_can_fail(node)))
        return NULL;
    int candidates = node->op == &op_concat ? node->operand_count : 1;
    for (int i = 0; i < candidates; i++) {
        Value *operand = node->operands[i];
        if (operand->dtype == result->dtype && shape_equal(&operand->shape, &result->shape) && keeps_order(node))
            return operand;
    }
    return NULL;
}

static int64_t operand_elements(const Node *node) {
    int64_t total = 0;
    for (int i = 0; i < node->operand_count; i++)
        if (__builtin_add_overflow(total, shape_static_count(&node->operands[i]->shape), &total))
            return INT64_MAX;
    return total;
}

/* Repeatedly concatenating a constant with itself would let a small model file fill a disk. */
static bool repeats_its_sources(Arena *arena, const Node *node, int64_t count) {
    if (node->op != &op_concat || count <= MAX_REPEATING)
        return false;
    Map seen = {.arena = arena};
    int64_t stored = 0;
    for (int i = 0; i < node->operand_count; i++) {
        const Value *source = constant_main_source(node->operands[i]);
        stored += map_get_pointer(&seen, source) ? 0 : shape_static_count(&source->shape);
        map_put_pointer(&seen, source, source);
    }
    return count / MAX_COPIES > stored;
}

/* About how many operations evaluating a node on constants takes. */
static int64_t work_of(const Node *node, int64_t count) {
    if (node->op == &op_reduce)
        return int_max(count, operand_elements(node));
    if (node->op == &op_pool) {
        const Ints *kernel = &((const PoolAttributes *)node->attributes)->window.kernel;
        for (int axis = 0; axis < kernel->count; axis++)
            count = tn_size(count, kernel->at[axis]);
    } else if (node->op->kind == OP_CONTRACTION) {
        const Shape *right = &node->operands[1]->shape;
        for (int axis = 0; axis < right->rank; axis++)
            if (node->op == &op_conv ? axis > 0 : axis == right->rank - 2)
                count = tn_size(count, int_max(right->dims[axis]->value, 1));
    }
    return count;
}

/* NULL if a check fails: the node then stays, and fails if it ever runs. */
static Value *evaluate_now(Builder *builder, const Value *result, int64_t count) {
    Tabulation table = constant_tabulation(builder->pool, result);
    void *data = arena_alloc(builder->context->arena, (size_t)dtype_bytes(result->dtype, count));
    return tabulate(&table, 0, count, data) ? NULL : build_constant(builder, result->dtype, &result->shape, data);
}

static Value *fold_ordered(Builder *builder, const Node *node) {
    const Value *result = node->results[0];
    const void *data = operand_elements(node) <= MAX_ORDERED ? node->op->evaluate(builder->pool, node) : NULL;
    return data ? build_constant(builder, result->dtype, &result->shape, data) : NULL;
}

/* A quantized weight stays lazy however small it is, so that a matmul or convolution can find its integers and
 * scales. */
static bool is_quantized_weight(const Node *node, int depth) {
    if (node->op == &op_dequantize)
        return dtype_bits(node->operands[0]->dtype) == 8 && node->results[0]->shape.rank >= 2 &&
               shape_static_count(&node->results[0]->shape) > 1;
    return (node->op == &op_reshape || node->op == &op_transpose) && depth > 1;
}

/* `depth` is the greatest of the operands'. */
static Value *fold_constants(Builder *builder, Node *node, int64_t count, int depth) {
    Value *result = node->results[0];
    if (node->op == &op_reshape && node->operands[0]->data)
        return build_constant(builder, result->dtype, &result->shape, node->operands[0]->data);
    if (node->op->kind == OP_ORDERED)
        return fold_ordered(builder, node);
    bool cheap = node->op->kind != OP_REDUCTION && node->op->kind != OP_CONTRACTION && !node_can_fail(node);
    if ((count <= SMALL_CONSTANT && !is_quantized_weight(node, depth)) || !cheap)
        return work_of(node, count) <= MAX_WORK ? evaluate_now(builder, result, count) : NULL;
    /* A result that is far larger than its operands is cheaper to compute in the kernel that reads it than to store. */
    if (count / 2 > operand_elements(node) || repeats_its_sources(builder->context->arena, node, count))
        return NULL;
    if (depth >= MAX_LAZY_DEPTH)
        return evaluate_now(builder, result, count);
    result->constant_depth = depth + 1;
    return NULL;
}

/* A bool or int64 copy of `value`, since only arithmetic in those types turns into Syms. */
static Value *widened(Arena *arena, const Value *value) {
    Value *copy = arena_copy(arena, value, sizeof *value);
    if (copy->dtype != DTYPE_BOOL)
        copy->dtype = DTYPE_I64;
    return copy;
}

/* `user` points to a bool, which is set if an element is read at a position that is not constant. */
static Expr symbolic_leaf(Meaning *meaning, const Value *value, const Index *index) {
    Sym offset = index_flatten(meaning->pool, index, &value->shape);
    if (!sym_is_const(offset) || offset->value < 0 || offset->value >= shape_static_count(&value->shape)) {
        *(bool *)meaning->user = true;
        return meaning_zero(meaning, value);
    }
    Sym element = value->elements[offset->value];
    return value->dtype == DTYPE_BOOL ? expr_condition(element) : expr_index(element);
}

/* Whether an element computed in int64 is sure not to wrap in `dtype`. */
static bool fits(Sym element, DType dtype) {
    if (dtype == DTYPE_BOOL || dtype == DTYPE_I64)
        return true;
    return element->low >= dtype_lowest(dtype).i && (dtype == DTYPE_U64 || element->high <= dtype_highest(dtype).i);
}

/* Gives each element as an expression, or returns false. */
static bool expand_elements(Pool *pool, const Node *node, int64_t count, Expr *elements) {
    Node wide = *node;
    Value *result = widened(pool->arena, node->results[0]);
    wide.results = &result;
    wide.operands = ARENA_ARRAY(pool->arena, Value *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        wide.operands[i] = widened(pool->arena, node->operands[i]);
    bool unknown = false;
    Meaning meaning = meaning_create(pool, symbolic_leaf, &unknown);
    meaning.unrolls = true;
    bool overflowed_before = pool->overflowed;
    pool->overflowed = false;
    for (int64_t i = 0; i < count && !unknown; i++) {
        Index index = index_unflatten(sym_const(pool, i), &result->shape);
        elements[i] = node->op->meaning(&meaning, &wide, &index);
    }
    unknown |= pool->overflowed;
    pool->overflowed = overflowed_before;
    return !unknown;
}

/* A check on sizes, such as that of a divisor, can become a guard, if the builder still adds guards. */
static Sym guardable_condition(const Builder *builder, Expr element) {
    Sym condition = element->op == EXPR_CHECK && !builder->trusted ? expr_as_sym(element->args[0]) : NULL;
    return condition && !sym_is(condition, 0) ? condition : NULL;
}

static Value *fold_symbols(Builder *builder, const Node *node, int64_t count) {
    const Value *result = node->results[0];
    Expr expanded[MAX_SYMBOLIC_ELEMENTS];
    Sym conditions[MAX_SYMBOLIC_ELEMENTS];
    Sym elements[MAX_SYMBOLIC_ELEMENTS];
    if (!expand_elements(builder->pool, node, count, expanded))
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        conditions[i] = guardable_condition(builder, expanded[i]);
        elements[i] = expr_as_sym(conditions[i] ? expanded[i]->args[1] : expanded[i]);
        if (!elements[i] || !fits(elements[i], result->dtype))
            return NULL;
    }
    for (int64_t i = 0; i < count; i++) {
        const Failure *failure = expanded[i]->failure;
        if (conditions[i] &&
            builder_require(builder, conditions[i], failure->code, "%s", failure->message) != STATUS_OK)
            return NULL;
    }
    return build_symbols(builder, result->dtype, &result->shape, elements);
}

static bool all_numbers(const Sym *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!sym_is_const(elements[i]))
            return false;
    return true;
}

/* A slice that starts at a symbol has a static shape, but no constant value. */
static bool attributes_have_symbols(const Node *node) {
    for (const AttributeDef *attribute = node->op->attributes; attribute && attribute->name; attribute++) {
        if (attribute->kind != ATTRIBUTE_SHAPE)
            continue;
        const Shape *shape = (const void *)((const char *)node->attributes + attribute->offset);
        if (!all_numbers(shape->dims, shape->rank))
            return true;
    }
    return false;
}

Value *fold_node(Builder *builder, Node *node) {
    const Value *result = node->results[0];
    if (node->op == &op_constant || node->op->kind == OP_HOST)
        return NULL;
    Value *copied = copied_operand(node);
    int64_t count = shape_static_count(&result->shape);
    if (copied || count < 0)
        return copied;
    if (count == 0)
        return build_constant(builder, result->dtype, &result->shape, NULL);
    if (node->op == &op_symbols)
        return all_numbers(result->elements, count) ? evaluate_now(builder, result, count) : NULL;

    int depth = 0;
    bool constant = !attributes_have_symbols(node);
    bool symbolic = node->op->meaning && dtype_is_whole(result->dtype) && count <= MAX_SYMBOLIC_ELEMENTS;
    for (int i = 0; i < node->operand_count; i++) {
        const Value *operand = node->operands[i];
        depth = (int)int_max(depth, operand->constant_depth);
        constant &= operand->constant_depth > 0;
        symbolic &= operand->elements != NULL;
    }
    if (constant)
        return fold_constants(builder, node, count, depth);
    return symbolic ? fold_symbols(builder, node, count) : NULL;
}
