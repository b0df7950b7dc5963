/* The ops on sequences and optionals in the host program, written in terms of prelude/tables.h. */
#include "codegen/host/containers.h"

#include "codegen/host/expression.h"
#include "codegen/host/statement.h"
#include "ops/core/containers.h"

static const char *table_of(const Host *host, const Value *container) {
    return arena_format(host->arena, "((AbiTable *)(%s))", host_data(host, container));
}

static const char *count_of(const Host *host, const Value *container) {
    return arena_format(host->arena, "%s->count", table_of(host, container));
}

static const char *failure_at(const Host *host, const Node *node, const char *code, const char *message) {
    return arena_format(host->arena, "&(AbiFailure)%s", host_failure(host, &(Failure){node->location, code, message}));
}

static void fail_if(Host *host, const char *value, const char *test, const char *failure) {
    text_format(host->out, "  if (%s %s)\n    return tn_stop(f, %s, 0, 0, 0);\n", value, test, failure);
}

/* Checks the node's position, and returns it. */
static const char *checked_position(Host *host, const Node *node) {
    const char *position = host_sym(host, ((const PositionAttributes *)node->attributes)->position);
    text_format(host->out, "  TN_TRY(tn_check_position(f, %s, %s, %d, %s));\n", table_of(host, node->operands[0]),
                position, node->op == &op_sequence_insert,
                failure_at(host, node, "index-out-of-range", "the position is outside the sequence"));
    return position;
}

static void start_table(Host *host, const Value *container, const char *count) {
    text_format(host->out, "  TN_TRY(tn_start_table(f, %d, %s));\n", host_storage(host, container)->number, count);
}

static void inherit_table(Host *host, const Node *node) {
    host_copy(host, host_storage(host, node->results[0]), node->operands[0]);
}

static void insert(Host *host, const Value *container, const char *position, const Value *tensor) {
    StorageKind home = host_storage(host, tensor)->kind;
    bool lasts = home == STORAGE_INPUT || home == STORAGE_WEIGHT ||
                 (value_producer(tensor, &op_sequence_at) && !host_is_gpu(host));
    const char *sizes = host_syms(host, tensor->shape.dims, tensor->shape.rank);
    text_format(host->out, "  TN_TRY(tn_insert(f, %d, %s, (AbiElement){%s, %s, %d}, %s));\n",
                host_storage(host, container)->number, position, host_data(host, tensor), sizes, tensor->shape.rank,
                lasts ? "0" : host_bytes(host, tensor->dtype, &tensor->shape));
}

static void put_new_table(Host *host, const Node *node) {
    const Value *result = node->results[0];
    start_table(host, result, "0");
    for (int i = 0; i < node->operand_count; i++)
        insert(host, result, count_of(host, result), node->operands[i]);
}

static void put_insert(Host *host, const Node *node) {
    const Value *result = node->results[0];
    const char *position = node->op == &op_sequence_append ? count_of(host, result) : checked_position(host, node);
    inherit_table(host, node);
    insert(host, result, position, node->operands[1]);
}

static void put_erase(Host *host, const Node *node) {
    const char *position = checked_position(host, node);
    inherit_table(host, node);
    text_format(host->out, "  tn_erase(%s, %s);\n", table_of(host, node->results[0]), position);
}

static void bind_size(Host *host, const Node *node, int axis, const char *element, int element_axis) {
    Sym size = node->results[0]->shape.dims[axis];
    if (symset_has(node->binds, size))
        text_format(host->out, "  %s = %s.dims[%d];\n", host_sym(host, size), element, element_axis);
}

static void take_element(Host *host, const Node *node, const char *position) {
    const char *table = table_of(host, node->operands[0]);
    const char *element = arena_format(host->arena, "%s->at[tn_position(%s, %s)]", table, table, position);
    for (int axis = 0; axis < node->results[0]->shape.rank; axis++)
        bind_size(host, node, axis, element, axis);
    const Value *result = node->results[0];
    if (!host_is_gpu(host)) {
        text_format(host->out, "  %s = (void *)%s.data;\n", host_data(host, result), element);
        return;
    }
    host_define(host, host_storage(host, result), result); /* it needs a place on the device too */
    text_format(host->out, "  tn_copy(%s, %s.data, %s);\n", host_data(host, result), element,
                host_bytes(host, result->dtype, &result->shape));
}

static void put_at(Host *host, const Node *node) {
    take_element(host, node, checked_position(host, node));
}

static void put_count(Host *host, const Node *node) {
    text_format(host->out, "  %s = %s%s;\n", host_sym(host, node->binds.at[0]), count_of(host, node->operands[0]),
                node->op == &op_optional_has ? " != ABI_ABSENT" : "");
}

static void put_join(Host *host, const Node *node) {
    const JoinAttributes *join = node->attributes;
    const Value *result = node->results[0];
    int joined = (int)join->axis;
    const char *table = table_of(host, node->operands[0]), *size = host_sym(host, result->shape.dims[joined]);
    fail_if(host, count_of(host, node->operands[0]), "== 0",
            failure_at(host, node, "index-out-of-range", "the sequence is empty"));
    text_format(host->out, "  %s = tn_joined_size(%s, %d, %d);\n", size, table, joined, join->stacks);
    fail_if(host, size, "< 0",
            failure_at(host, node, "shape-mismatch", "the shapes of the tensors do not fit together"));
    for (int axis = 0; axis < result->shape.rank; axis++)
        if (axis != joined)
            bind_size(host, node, axis, arena_format(host->arena, "%s->at[0]", table),
                      axis - (join->stacks && axis > joined));
    host_define(host, host_storage(host, result), result);
    text_format(host->out, "  tn_join(%s, %s, %s, %d, %d);\n", host_data(host, result),
                host_bytes(host, result->dtype, &result->shape), table, joined, dtype_bits(result->dtype) / 8);
}

static void put_optional(Host *host, const Node *node) {
    if (node->operands[0]->kind == KIND_SEQUENCE)
        inherit_table(host, node);
    else
        put_new_table(host, node);
}

static void put_absent(Host *host, const Node *node) {
    start_table(host, node->results[0], "ABI_ABSENT");
}

static void put_get(Host *host, const Node *node) {
    fail_if(host, count_of(host, node->operands[0]), "== ABI_ABSENT",
            failure_at(host, node, "absent-optional", "the optional is absent"));
    if (node->results[0]->kind == KIND_SEQUENCE)
        inherit_table(host, node);
    else
        take_element(host, node, "0");
}

void host_container_op(Host *host, const Node *node) {
    static const struct {
        const OpDef *op;
        void (*put)(Host *host, const Node *node);
    } writers[] = {
        {&op_sequence, put_new_table},   {&op_sequence_insert, put_insert}, {&op_sequence_append, put_insert},
        {&op_sequence_erase, put_erase}, {&op_sequence_at, put_at},         {&op_sequence_length, put_count},
        {&op_sequence_join, put_join},   {&op_optional, put_optional},      {&op_absent, put_absent},
        {&op_optional_has, put_count},   {&op_optional_get, put_get},
    };
    for (int i = 0; i < COUNT_OF(writers); i++)
        if (writers[i].op == node->op)
            writers[i].put(host, node);
}
