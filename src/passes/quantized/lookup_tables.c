/* Element-wise functions of one tensor of 8-bit levels. They have only 256 arguments, so trying each while compiling
 * gives a table that can replace the function, or shows that it keeps order. */
#include "base/integer.h"
#include "ops/constant.h"
#include "ops/meaning.h"
#include "passes/quantized/match.h"
#include "passes/quantized/rules.h"

enum {
    LEVELS = 256,
    MAX_NODES = 32,
    MAX_CHANNELS = 1024,
    LOOK_UP_COST = 16, /* of a function that is as quick to compute as to look up, on any CPU */
};

typedef struct LevelFunction {
    const Value *result;
    bool by_channel; /* its constants may vary along the last axis; it then takes a table's result as its argument */
    Value *levels;
    const Node *nodes[MAX_NODES]; /* each after its operands */
    int count, visits;
    Sym level; /* the variable that tabulating runs over */
} LevelFunction;

static int find_node(const LevelFunction *function, const Value *value) {
    for (int i = 0; i < function->count; i++)
        if (function->nodes[i] == value->node)
            return i;
    return -1;
}

static bool is_parameter(const LevelFunction *function, const Value *constant) {
    int64_t count = shape_static_count(&constant->shape);
    return count == 1 ||
           (function->by_channel && count && sym_is(constant->shape.dims[constant->shape.rank - 1], count));
}

static bool take_value(LevelFunction *function, Value *value) {
    const Node *node = value->node;
    if (value->constant_depth)
        return is_parameter(function, value);
    if (find_node(function, value) >= 0)
        return true;
    if (!shape_equal(&value->shape, &function->result->shape))
        return false;
    bool looks_up = node && !function->by_channel && is_look_up(node);
    if (dtype_is_bytes(value->dtype) && value != function->result && !looks_up) {
        function->levels = function->levels ? function->levels : value;
        return function->levels == value;
    }
    if (!node || (!looks_up && (node->op->kind != OP_ELEMENTWISE || node_can_fail(node))) ||
        ++function->visits > MAX_NODES)
        return false;
    for (int i = looks_up; i < node->operand_count; i++)
        if (!take_value(function, node->operands[i]))
            return false;
    function->nodes[function->count++] = node;
    return true;
}

static bool find_function(LevelFunction *function, Value *result, bool by_channel) {
    *function = (LevelFunction){.result = result, .by_channel = by_channel};
    return shape_static_count(&result->shape) && take_value(function, result) && function->levels;
}

static Expr read_argument(Meaning *meaning, const Value *value, const Index *index) {
    const LevelFunction *function = meaning->user;
    if (value == function->levels)
        return expr_cast(expr_index(sym_plus(function->level, dtype_lowest(value->dtype).i)), value->dtype);
    return value->constant_depth ? constant_read(meaning->pool, value, index) : NULL;
}

/* Its results, as [channel, level] from the lowest level up. */
static Tabulation describe_results(Pool *pool, LevelFunction *function, int64_t channels) {
    const Value *result = function->result;
    Tabulation table = {.dtype = result->dtype, .shape = shape_from_ints(pool, (int64_t[]){channels, LEVELS}, 2)};
    table.index = index_variables(&table.shape);
    function->level = table.index.at[1];
    Index place = {.flat = NULL};
    for (int axis = 0; axis < result->shape.rank; axis++)
        place.at[axis] = axis == result->shape.rank - 1 ? table.index.at[0] : sym_const(pool, 0);
    Meaning meaning = meaning_create(pool, read_argument, function);
    table.element = meaning_read(&meaning, result, &place);
    return table;
}

static const void *evaluate_results(Arena *arena, const Tabulation *table) {
    int64_t count = shape_static_count(&table->shape);
    void *data = arena_alloc(arena, (size_t)dtype_bytes(table->dtype, count));
    return tabulate(table, 0, count, data) ? NULL : data;
}

/* An activation between two quantized tensors. */
static Value *look_up_activation(Builder *builder, const Node *node) {
    LevelFunction function;
    if (!dtype_is_bytes(node->results[0]->dtype) || !find_function(&function, node->results[0], false))
        return NULL;
    Tabulation table = describe_results(builder->pool, &function, 1);
    bool is_worthwhile = false;
    int64_t cost = 0;
    for (int i = 0; i < function.count; i++) {
        const Node *step = function.nodes[i];
        is_worthwhile |= is_look_up(step) || is_costly(step);
        cost += step->op == &op_quantize ? 8 : 2;
    }
    const void *data = is_worthwhile || cost > LOOK_UP_COST ? evaluate_results(builder->context->arena, &table) : NULL;
    if (!data)
        return NULL;
    Shape shape = shape_from_ints(builder->pool, (int64_t[]){LEVELS}, 1);
    Value *levels =
        function.levels->dtype == DTYPE_U8 ? function.levels : shift_levels(builder, function.levels, DTYPE_U8);
    return build_gather(builder, &op_gather, build_constant(builder, table.dtype, &shape, data), levels, 0);
}

static bool keeps_order(Builder *builder, LevelFunction *function) {
    int64_t channels = 1;
    for (int i = 0; i < function->count; i++)
        for (int j = 0; j < function->nodes[i]->operand_count; j++)
            if (function->nodes[i]->operands[j]->constant_depth)
                channels = int_max(channels, shape_static_count(&function->nodes[i]->operands[j]->shape));
    if (channels > MAX_CHANNELS || !dtype_is_float(function->result->dtype))
        return false;
    Tabulation table = describe_results(builder->pool, function, channels);
    const void *data = evaluate_results(builder->context->arena, &table);
    for (int64_t i = 0; data && i < channels * LEVELS; i++)
        if (i % LEVELS && !(scalar_load(table.dtype, data, i - 1).f <= scalar_load(table.dtype, data, i).f))
            return false;
    return data;
}

static Value *apply_function(Builder *builder, const LevelFunction *function, Value *levels) {
    Value *results[MAX_NODES] = {0}, *last = levels;
    for (int i = 0; i < function->count && last; i++) {
        const Node *node = function->nodes[i];
        Value **operands = ARENA_ARRAY(builder->context->arena, Value *, node->operand_count);
        for (int j = 0; j < node->operand_count; j++) {
            Value *operand = node->operands[j];
            int known = find_node(function, operand);
            operands[j] = operand == function->levels ? levels : known >= 0 ? results[known] : operand;
        }
        last = results[i] = build_like(builder, node, operands);
    }
    return last;
}

static bool has_window_of_padding(const Window *window, const Shape *input) {
    for (int axis = 0; axis < window->kernel.count; axis++)
        if (window->dilations.at[axis] > 1 || input->dims[axis + 1]->low < 1 ||
            sym_max(window->before.dims[axis], window->after.dims[axis])->high >= window->kernel.at[axis])
            return true;
    return false;
}

/* A maximum can be taken of the levels, before a function that keeps order, such as dequantizing and a PReLU. */
static Value *pool_levels(Builder *builder, const Node *node) {
    const PoolAttributes *pool = node->attributes;
    Value *input = node->operands[0];
    LevelFunction function;
    if (pool->kind != REDUCE_MAX || input->uses != 1 || has_window_of_padding(&pool->window, &input->shape) ||
        !find_function(&function, input, true) || !keeps_order(builder, &function))
        return NULL;
    return apply_function(builder, &function, build_like(builder, node, &function.levels));
}

const Rule level_function_rules[] = {{&op_quantize, look_up_activation}, {&op_pool, pool_levels}, {0}};
