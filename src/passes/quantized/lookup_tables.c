/* Element-wise functions of one 8-bit quantized tensor. They have only 256 arguments, so evaluating each at compile
 * time gives a lookup table that can replace the function, or shows that it is monotonic. */
#include "base/integer.h"
#include "ops/constant.h"
#include "ops/meaning.h"
#include "passes/quantized/match.h"
#include "passes/quantized/rules.h"

enum {
    BYTE_VALUES = 256,
    MAX_NODES = 32,
    MAX_CHANNELS = 1024,
    LOOK_UP_COST = 16, /* the cost at which a function is as fast to compute as to look up, on any CPU */
};

typedef struct ByteFunction {
    const Value *result;
    bool by_channel; /* its constants may vary along the last axis; it then takes a table's result as its argument */
    Value *integers;
    const Node *nodes[MAX_NODES]; /* each after its operands */
    int count, visits;
    Sym argument; /* the variable that tabulating runs over */
} ByteFunction;

static int find_node(const ByteFunction *function, const Value *value) {
    for (int i = 0; i < function->count; i++)
        if (function->nodes[i] == value->node)
            return i;
    return -1;
}

static bool is_parameter(const ByteFunction *function, const Value *constant) {
    int64_t count = shape_static_count(&constant->shape);
    return count == 1 ||
           (function->by_channel && count && sym_is(constant->shape.dims[constant->shape.rank - 1], count));
}

static bool take_value(ByteFunction *function, Value *value) {
    const Node *node = value->node;
    if (value->constant_depth)
        return is_parameter(function, value);
    if (find_node(function, value) >= 0)
        return true;
    if (!shape_equal(&value->shape, &function->result->shape))
        return false;
    bool looks_up = node && !function->by_channel && is_look_up(node);
    if (dtype_is_bytes(value->dtype) && value != function->result && !looks_up) {
        function->integers = function->integers ? function->integers : value;
        return function->integers == value;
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

static bool find_function(ByteFunction *function, Value *result, bool by_channel) {
    *function = (ByteFunction){.result = result, .by_channel = by_channel};
    return shape_static_count(&result->shape) && take_value(function, result) && function->integers;
}

static Expr read_argument(Meaning *meaning, const Value *value, const Index *index) {
    const ByteFunction *function = meaning->user;
    if (value == function->integers)
        return expr_cast(expr_index(sym_plus(function->argument, dtype_lowest(value->dtype).i)), value->dtype);
    return value->constant_depth ? constant_read(meaning->pool, value, index) : NULL;
}

/* Its results, as [channel, argument], from the lowest argument up. */
static Tabulation describe_results(Pool *pool, ByteFunction *function, int64_t channels) {
    const Value *result = function->result;
    Tabulation table = {.dtype = result->dtype, .shape = shape_from_ints(pool, (int64_t[]){channels, BYTE_VALUES}, 2)};
    table.index = index_variables(&table.shape);
    function->argument = table.index.at[1];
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
    ByteFunction function;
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
    Shape shape = shape_from_ints(builder->pool, (int64_t[]){BYTE_VALUES}, 1);
    Value *integers = function.integers->dtype == DTYPE_U8 ? function.integers
                                                           : shift_signedness(builder, function.integers, DTYPE_U8);
    return build_gather(builder, &op_gather, build_constant(builder, table.dtype, &shape, data), integers, 0);
}

static bool is_monotonic(Builder *builder, ByteFunction *function) {
    int64_t channels = 1;
    for (int i = 0; i < function->count; i++)
        for (int j = 0; j < function->nodes[i]->operand_count; j++)
            if (function->nodes[i]->operands[j]->constant_depth)
                channels = int_max(channels, shape_static_count(&function->nodes[i]->operands[j]->shape));
    if (channels > MAX_CHANNELS || !dtype_is_float(function->result->dtype))
        return false;
    Tabulation table = describe_results(builder->pool, function, channels);
    const void *data = evaluate_results(builder->context->arena, &table);
    for (int64_t i = 0; data && i < channels * BYTE_VALUES; i++)
        if (i % BYTE_VALUES && !(scalar_load(table.dtype, data, i - 1).f <= scalar_load(table.dtype, data, i).f))
            return false;
    return data;
}

static Value *apply_function(Builder *builder, const ByteFunction *function, Value *integers) {
    Value *results[MAX_NODES] = {0}, *last = integers;
    for (int i = 0; i < function->count && last; i++) {
        const Node *node = function->nodes[i];
        Value **operands = ARENA_ARRAY(builder->context->arena, Value *, node->operand_count);
        for (int j = 0; j < node->operand_count; j++) {
            Value *operand = node->operands[j];
            int known = find_node(function, operand);
            operands[j] = operand == function->integers ? integers : known >= 0 ? results[known] : operand;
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

/* Max pooling can run on the 8-bit values, before a monotonic function such as dequantizing followed by a PReLU. */
static Value *pool_before_function(Builder *builder, const Node *node) {
    const PoolAttributes *pool = node->attributes;
    Value *input = node->operands[0];
    ByteFunction function;
    if (pool->kind != REDUCE_MAX || input->uses != 1 || has_window_of_padding(&pool->window, &input->shape) ||
        !find_function(&function, input, true) || !is_monotonic(builder, &function))
        return NULL;
    return apply_function(builder, &function, build_like(builder, node, &function.integers));
}

const Rule lookup_table_rules[] = {{&op_quantize, look_up_activation}, {&op_pool, pool_before_function}, {0}};
