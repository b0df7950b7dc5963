/* Adds nodes to a region, inferring the type of each. */
#include "ir/builder.h"

#include <stdio.h>

Builder builder_create(Context *context, Region *region) {
    return (Builder){.context = context,
                     .pool = context->pool,
                     .region = region,
                     .location = location_create(context->arena, "", "")};
}

Status builder_status(const Builder *builder) {
    return builder->failed ? STATUS_FAILED : STATUS_OK;
}

Status builder_fail(Builder *builder, const char *code, const char *format, ...) {
    if (builder->failed)
        return STATUS_FAILED;
    builder->failed = true;
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vformat(builder->context->arena, format, arguments);
    va_end(arguments);
    Diagnostic *diagnostic = &builder->context->diagnostic;
    diagnose(diagnostic, code, "%s", message);
    snprintf(diagnostic->layer, sizeof diagnostic->layer, "%s", builder->location->layer);
    snprintf(diagnostic->op, sizeof diagnostic->op, "%s", builder->location->op);
    return STATUS_FAILED;
}

void builder_blame(Builder *builder, Sym condition, ValueAxis first, ValueAxis second) {
    if (builder->failed || builder->blamed[0].value || !sym_is(condition, 0))
        return;
    builder->blamed[0] = first;
    builder->blamed[1] = second;
}

bool builder_knows(const Builder *builder, Sym condition) {
    if (sym_is_const(condition))
        return condition->value != 0;
    for (const Region *region = builder->region; region; region = region->parent)
        if (map_get_pointer(&region->guarded, condition))
            return true;
    return builder->trusted;
}

Status builder_require(Builder *builder, Sym condition, const char *code, const char *format, ...) {
    if (builder->failed || builder_knows(builder, condition))
        return builder_status(builder);
    va_list arguments;
    va_start(arguments, format);
    GuardAttributes guard = {condition, code, arena_vformat(builder->context->arena, format, arguments)};
    va_end(arguments);
    if (sym_is_const(condition))
        return builder_fail(builder, code, "%s", guard.message);
    build_node(builder, &(NodeSpec){.op = builder->context->ops->guard, .attributes = &guard});
    return builder_status(builder);
}

Value *node_add_result(Builder *builder, Node *node, DType dtype, const Shape *shape) {
    Value *result = value_create(builder->context, dtype, shape);
    result->node = node;
    Value **results = ARENA_ARRAY(builder->context->arena, Value *, node->result_count + 1);
    for (int i = 0; i < node->result_count; i++)
        results[i] = node->results[i];
    results[node->result_count++] = result;
    node->results = results;
    return result;
}

Sym node_bind_symbol(Builder *builder, Node *node, int64_t low, int64_t high) {
    Arena *arena = builder->context->arena;
    Sym symbol = sym_symbol(builder->pool, arena_format(arena, "n%d", builder->context->bound_count++), low, high);
    node->binds = symset_union(arena, node->binds, symbol->symbols);
    return symbol;
}

static Node *create_node(Builder *builder, const NodeSpec *spec) {
    Arena *arena = builder->context->arena;
    Node *node = ARENA_NEW(arena, Node);
    *node = (Node){
        .op = spec->op,
        .attributes = spec->attributes,
        .operands = arena_copy(arena, (const void *)spec->operands, (size_t)spec->operand_count * sizeof(Value *)),
        .operand_count = spec->operand_count,
        .regions = arena_copy(arena, (const void *)spec->regions, (size_t)spec->op->region_count * sizeof(Region *)),
        .region_count = spec->op->region_count,
        .location = builder->location,
        .parent = builder->region,
    };
    return node;
}

static Status check_sizes(Builder *builder, const Node *node) {
    bool overflowed = builder->pool->overflowed;
    builder->pool->overflowed = false;
    for (int i = 0; i < node->result_count; i++)
        overflowed |=
            node->results[i]->kind == KIND_TENSOR && shape_static_count(&node->results[i]->shape) > MAX_ELEMENTS;
    return overflowed ? builder_fail(builder, "too-large", "a size is too large to compute with") : STATUS_OK;
}

static Node *create_typed_node(Builder *builder, const NodeSpec *spec) {
    const OpDef *op = spec->op;
    for (int i = 0; i < spec->operand_count; i++)
        if (!spec->operands[i])
            builder_fail(builder, "invalid-model", "%s lacks operand %d", op->name, i);
        else if (spec->operands[i]->kind != KIND_TENSOR && !op->on_containers)
            builder_fail(builder, "type-mismatch", "%s needs tensors but gets %s", op->name,
                         value_type_text(builder->context->arena, spec->operands[i]));
    if (op->operand_count != VARIADIC && op->operand_count != spec->operand_count)
        builder_fail(builder, "invalid-model", "%s takes %d operands, not %d", op->name, op->operand_count,
                     spec->operand_count);
    if (builder->failed)
        return NULL;
    Node *node = create_node(builder, spec);
    if (op->attributes_size)
        node->attributes = arena_copy(builder->context->arena, spec->attributes, op->attributes_size);
    if (op->infer(builder, node) != STATUS_OK || check_sizes(builder, node) != STATUS_OK)
        builder->failed = true;
    return builder->failed ? NULL : node;
}

static Node *append(Builder *builder, Node *node) {
    region_append(builder->region, node);
    if (node->op == builder->context->ops->guard)
        map_put_pointer(&builder->region->guarded, ((const GuardAttributes *)node->attributes)->condition, node);
    return node;
}

Node *build_node(Builder *builder, const NodeSpec *spec) {
    Node *node = create_typed_node(builder, spec);
    return node ? append(builder, node) : NULL;
}

Value *build_value(Builder *builder, const OpDef *op, Value *const *operands, int operand_count,
                   const void *attributes) {
    Node *node = create_typed_node(builder, &(NodeSpec){op, operands, operand_count, attributes, NULL});
    if (!node)
        return NULL;
    Value *folded = builder->context->ops->fold(builder, node);
    if (builder->failed)
        return NULL;
    if (folded && folded->id > node->results[0]->id)
        folded->folded_from = node;
    return folded ? folded : append(builder, node)->results[0];
}
