/* Builds calls of routines. A call on small constants is folded, by running the runtime's own code. */
#include "ir/attribute.h"
#include "ops/constant.h"
#include "ops/define.h"
#include "ops/routines/routines.h"
#include "runtime/carried/carried.h"

enum { MAX_FOLDED_ELEMENTS = 1 << 16 };

static const RoutineRow carried[] = {
    {ABI_SPECIAL, &routine_special},
    {ABI_LU, &routine_lu},
    {ABI_ROW_ORDER, &routine_row_order},
    {ABI_SUBSTITUTE, &routine_substitute},
    {ABI_CHOLESKY, &routine_cholesky},
    {ABI_QR, &routine_qr},
    {ABI_REFLECT, &routine_reflect},
    {ABI_JACOBI, &routine_jacobi},
    {0, NULL},
};

bool routine_is_carried(const OpDef *op) {
    return routine_find(carried, op->routine);
}

const Routine *routine_of(const OpDef *op) {
    return routine_find(routine_is_carried(op) ? carried : runtime_routines, op->routine);
}

int routine_parameters(Pool *pool, const Node *node, Sym parameters[MAX_ROUTINE_PARAMETERS]) {
    int count = 0;
    FOR_EACH_ATTRIBUTE (def, node->op) {
        const void *field = attribute_field(node, def);
        if (def->kind == ATTRIBUTE_SYM)
            parameters[count++] = *(const Sym *)field;
        else if (def->kind == ATTRIBUTE_INT)
            parameters[count++] = sym_const(pool, *(const int64_t *)field);
        else if (def->kind == ATTRIBUTE_BOOL)
            parameters[count++] = sym_const(pool, *(const bool *)field);
    }
    return count;
}

static bool is_foldable(const Value *value) {
    int64_t count = shape_static_count(&value->shape);
    return value->dtype != DTYPE_STRING && count >= 0 && count <= MAX_FOLDED_ELEMENTS;
}

static bool can_fold(Pool *pool, const Node *node) {
    bool foldable = !node->op->has_effect;
    Sym parameters[MAX_ROUTINE_PARAMETERS];
    for (int i = routine_parameters(pool, node, parameters) - 1; i >= 0; i--)
        foldable &= sym_is_const(parameters[i]);
    for (int i = 0; i < node->operand_count; i++)
        foldable &= node->operands[i]->constant_depth && is_foldable(node->operands[i]);
    for (int i = 0; i < node->result_count; i++)
        foldable &= is_foldable(node->results[i]);
    return foldable;
}

/* Operands are copied, since a constant's elements need not be aligned. */
static AbiOperand describe(Pool *pool, const Value *value, bool is_operand) {
    int64_t *dims = ARENA_ARRAY(pool->arena, int64_t, value->shape.rank);
    for (int axis = 0; axis < value->shape.rank; axis++)
        dims[axis] = value->shape.dims[axis]->value;
    size_t bytes = (size_t)dtype_bytes(value->dtype, shape_static_count(&value->shape));
    void *data =
        is_operand ? arena_copy(pool->arena, constant_data(pool, value), bytes) : arena_alloc(pool->arena, bytes);
    return (AbiOperand){data, dims, (int32_t)value->dtype, value->shape.rank};
}

/* Returns false if the routine fails: the node then stays, and fails if it ever runs. */
static bool fold_call(Builder *builder, Node *node, RoutineResults *results) {
    Pool *pool = builder->pool;
    AbiOperand *tensors = ARENA_ARRAY(pool->arena, AbiOperand, node->operand_count + node->result_count);
    AbiOperand *outputs = tensors + node->operand_count;
    for (int i = 0; i < node->operand_count; i++)
        tensors[i] = describe(pool, node->operands[i], true);
    for (int i = 0; i < node->result_count; i++)
        outputs[i] = describe(pool, node->results[i], false);
    Sym symbolic[MAX_ROUTINE_PARAMETERS];
    int64_t parameters[MAX_ROUTINE_PARAMETERS];
    for (int i = routine_parameters(pool, node, symbolic) - 1; i >= 0; i--)
        parameters[i] = symbolic[i]->value;
    RoutineJob job = routine_prepare(routine_of(node->op), tensors, parameters);
    void *scratch = arena_alloc(pool->arena, job.tasks ? (size_t)job.plan.scratch_bytes : 0);
    for (int64_t task = 0; task < job.tasks; task++)
        routine_task(&job.launch, task, scratch);
    if (job.launch.failure)
        return false;
    region_remove(builder->region, node);
    for (int i = 0; i < node->result_count; i++)
        results->at[i] = build_constant(builder, node->results[i]->dtype, &node->results[i]->shape, outputs[i].data);
    results->count = sym_const(pool, job.count);
    return true;
}

RoutineResults build_routine(Builder *builder, const OpDef *op, Value *const *operands, const void *attributes) {
    RoutineResults results = {.count = sym_const(builder->pool, 0)};
    Node *node = build_node(builder, &(NodeSpec){op, operands, op->operand_count, attributes, NULL});
    if (!node || (can_fold(builder->pool, node) && fold_call(builder, node, &results)))
        return results;
    for (int i = 0; i < node->result_count; i++)
        results.at[i] = node->results[i];
    if (node->binds.count)
        results.count = node->binds.at[0];
    return results;
}
