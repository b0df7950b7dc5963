/* What all schedules share: a kernel's memory, and the meanings of its values. */
#include "schedule/kernel.h"

#include "base/integer.h"
#include "ops/constant.h"
#include "ops/ops.h"

static const Buffer *add_tensor(Kernel *kernel, DType dtype, Tensor fields) {
    Tensor *tensor = arena_copy(kernel->pool->arena, &fields, sizeof fields);
    tensor->buffer.dtype = dtype;
    LIST_PUSH(kernel->pool->arena, kernel->tensors, tensor);
    return &tensor->buffer;
}

static const Buffer *buffer_of(Kernel *kernel, const Value *value) {
    for (int i = 0; i < kernel->tensors.count; i++)
        if (kernel->tensors.at[i]->value == value)
            return &kernel->tensors.at[i]->buffer;
    return add_tensor(kernel, stored_dtype(kernel->placements, value), (Tensor){.kind = TENSOR_VALUE, .value = value});
}

bool kernel_computes(const Kernel *kernel, const Value *value) {
    return value == kernel->result || (value->node && value->node->fused && !value->constant_depth);
}

Sym held_offset(Pool *pool, const Held *held, const Index *index) {
    const Shape *shape = &held->value->shape;
    if (held->row)
        return sym_add(held->row, sym_times(index->at[shape->rank - 1], held->step ? held->step : 1));
    Shape stored = *shape;
    Index place = *index;
    for (int axis = 0; axis < held->order.count; axis++) {
        stored.dims[axis] = shape->dims[held->order.at[axis]];
        place.at[axis] = index->at[held->order.at[axis]];
        place.flat = NULL;
    }
    return index_flatten(pool, &place, &stored);
}

Sym kernel_stored_offset(const Kernel *kernel, const Value *value, const Index *index) {
    Shape shape = stored_shape(kernel->placements, value);
    Index place = *index;
    place.flat = kernel->placements[value->id].capacity ? NULL : place.flat;
    return index_flatten(kernel->pool, &place, &shape);
}

static Expr read_leaf(Meaning *meaning, const Value *value, const Index *index) {
    Kernel *kernel = meaning->user;
    for (int i = 0; i < kernel->held.count; i++) {
        const Held *held = &kernel->held.at[i];
        if (held->value == value)
            return expr_load(held->buffer, held_offset(kernel->pool, held, index));
    }
    if (kernel->summed && value->node == kernel->summed)
        return kernel->sum;
    if (kernel_computes(kernel, value))
        return NULL;
    Scalar element;
    if (value->constant_depth && shape_static_count(&value->shape) == 1 && constant_is_uniform(value, &element))
        return expr_const(kernel->pool, value->dtype, element);
    const Placement *place = &kernel->placements[value->id];
    Expr packed = place->tied && kernel->read_packed ? kernel->read_packed(kernel, place->tied, index) : NULL;
    if (packed || place->is_decoded)
        return packed;
    if (!place->whole)
        return expr_load(buffer_of(kernel, value), kernel_stored_offset(kernel, value, index));
    Index moved = *index;
    moved.at[place->axis] = sym_add(moved.at[place->axis], place->start);
    moved.flat = NULL;
    return expr_load(buffer_of(kernel, place->whole), index_flatten(kernel->pool, &moved, &place->whole->shape));
}

static void survey(Kernel *kernel, const Value *value, Map *seen) {
    if (!kernel_computes(kernel, value) || map_get_pointer(seen, value))
        return;
    map_put_pointer(seen, value, value);
    const Node *node = value->node;
    for (int i = 0; i < node->operand_count; i++)
        survey(kernel, node->operands[i], seen);
    LIST_PUSH(seen->arena, kernel->nodes, node);
    if (node->op->kind == OP_CONTRACTION) {
        kernel->contraction = node;
        kernel->location = location_merge(seen->arena, node->location, kernel->location);
    } else {
        kernel->location = location_merge(seen->arena, kernel->location, node->location);
    }
}

Kernel *kernel_create(Pool *pool, const Target *target, int level, const Placement *placements, const Value *result) {
    Kernel *kernel = ARENA_NEW(pool->arena, Kernel);
    *kernel = (Kernel){.pool = pool, .target = target, .level = level, .placements = placements, .result = result};
    kernel->stored = placements[result->id].whole ? placements[result->id].whole : result;
    kernel->meaning = meaning_create(pool, read_leaf, kernel);
    kernel->output = buffer_of(kernel, kernel->stored);
    Map seen = {.arena = pool->arena};
    survey(kernel, result, &seen);
    return kernel;
}

Sym kernel_output_offset(const Kernel *kernel, Sym flat) {
    const Placement *place = &kernel->placements[kernel->result->id];
    if (!place->whole)
        return flat;
    const Shape *part = &kernel->result->shape;
    Sym offset = sym_add(flat, sym_mul(place->start, shape_product(kernel->pool, part, place->axis + 1, part->rank)));
    if (sym_is(shape_product(kernel->pool, part, 0, place->axis), 1))
        return offset;
    Sym width = part->dims[place->axis]; /* of the last axis */
    return sym_add(offset, sym_mul(sym_div(flat, width), sym_sub(place->whole->shape.dims[place->axis], width)));
}

bool kernel_has_in_place(const Kernel *kernel, const Value *value, int axis, Sym start) {
    const Placement *own = &kernel->placements[kernel->result->id], *place = &kernel->placements[value->id];
    if (own->capacity)
        return value == kernel->result->node->operands[0] && !place->capacity;
    return place->whole == kernel->stored && place->axis == axis &&
           place->start == (own->whole ? sym_add(own->start, start) : start);
}

Expr kernel_read(Kernel *kernel, const Value *value, const Index *index) {
    return meaning_read(&kernel->meaning, value, index);
}

Epilogue kernel_epilogue(Kernel *kernel, const Node *contraction, const Value *value, const Index *index, Sym column) {
    const Buffer *nowhere = arena_copy(
        kernel->pool->arena, &(Buffer){.dtype = dtype_compute(contraction->results[0]->dtype)}, sizeof(Buffer));
    kernel->summed = contraction;
    kernel->sum = expr_load(nowhere, column);
    bool is_reshaped = !shape_equal(&value->shape, &contraction->results[0]->shape);
    Index place = is_reshaped ? index_unflatten(index->flat, &value->shape) : *index;
    return (Epilogue){kernel->sum, kernel_read(kernel, value, &place)};
}

void kernel_hold(Kernel *kernel, const Held *held) {
    LIST_PUSH(kernel->pool->arena, kernel->held, *held);
    kernel->meaning.memo = (Map){.arena = kernel->meaning.memo.arena};
}

Tabulation kernel_tabulate(Kernel *kernel, const Value *value) {
    Tabulation table = {value->dtype, value->shape, index_variables(&value->shape), NULL};
    table.element = kernel_read(kernel, value, &table.index);
    return table;
}

const Node *kernel_first_matmul(const Kernel *kernel) {
    for (int i = 0; i < kernel->nodes.count && kernel->nodes.at[i] != kernel->contraction; i++)
        if (kernel->nodes.at[i]->op->kind == OP_CONTRACTION)
            return kernel->nodes.at[i];
    return NULL;
}

static bool follows_from(const Value *value, const Node *source, Map *known) {
    const Node *node = value->node;
    if (!node || !node->fused || map_get_pointer(known, node))
        return false;
    map_put_pointer(known, node, node);
    bool follows = node == source;
    for (int i = 0; i < node->operand_count && !follows; i++)
        follows = follows_from(node->operands[i], source, known);
    return follows;
}

bool kernel_reduces(const Kernel *kernel, const Value *value, const Node *source) {
    for (int i = 0; i < kernel->nodes.count; i++)
        if (kernel->nodes.at[i]->op == &op_reduce && kernel->nodes.at[i]->operands[0] == value)
            return follows_from(value, source, &(Map){.arena = kernel->pool->arena});
    return false;
}

const Buffer *kernel_constant(Kernel *kernel, const Tabulation *table) {
    return add_tensor(kernel, table->dtype, (Tensor){.kind = TENSOR_PACKED, .table = *table});
}

const Buffer *kernel_packed(Kernel *kernel, const Tabulation *table) {
    return add_tensor(kernel, DTYPE_F32, (Tensor){.kind = TENSOR_PACKED, .table = *table});
}

const Buffer *kernel_shared(Kernel *kernel, const Tabulation *table, DType dtype, Origin origin) {
    return add_tensor(kernel, dtype, (Tensor){.kind = TENSOR_PACKED, .table = *table, .origin = origin});
}

const Buffer *kernel_temporary(Kernel *kernel, DType dtype, const Shape *shape) {
    return add_tensor(kernel, dtype, (Tensor){.kind = TENSOR_TEMPORARY, .table = {.dtype = dtype, .shape = *shape}});
}

Sym kernel_split(Kernel *kernel, Split split) {
    if (split.most->high <= 1)
        return sym_const(kernel->pool, 1);
    split.parts = sym_symbol(kernel->pool, "parts", 1, int_min(split.most->high, SYM_MAX_SIZE));
    LIST_PUSH(kernel->pool->arena, kernel->splits, split);
    return split.parts;
}

bool kernel_begin_variant(Kernel *kernel, Sym condition) {
    kernel->condition = condition;
    kernel->held.count = 0;
    kernel->summed = NULL;
    kernel->meaning.memo = (Map){.arena = kernel->meaning.memo.arena};
    return !sym_is(condition, 0);
}

Function *kernel_add_stage(Kernel *kernel, Sym tasks, Sym flops, const char *algorithm) {
    Stage stage = {.function = function_create(kernel->condition ? sym_mul(tasks, kernel->condition) : tasks),
                   .splits = kernel->splits,
                   .algorithm = algorithm,
                   .flops = flops};
    kernel->splits = (Splits){0};
    LIST_PUSH(kernel->pool->arena, kernel->stages, stage);
    return stage.function;
}
