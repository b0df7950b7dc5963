/* ATen's operators that view a whole tensor in another shape, order or type, and those that copy it. */
#include "import/torch/call.h"
#include "layers/rearrange.h"
#include "ops/routines/routines.h"

static Value *alias(Call *call) {
    return call_yield(call, call_self(call));
}

static Value *copy(Call *call) {
    return call->self;
}

/* Some operators return a view if they can, and otherwise a contiguous copy. A contiguous input never needs the
 * copy, and a view of any other input is never contiguous. */
static bool makes_copy(const Call *call) {
    return program_is_contiguous(call_self_description(call)) !=
           program_is_contiguous(call_result_description(call, 0));
}

/* An operator that changes only the memory format returns its input, unless it changes the strides. */
static bool changes_strides(const Call *call) {
    const json_t *from = call_self_description(call), *to = call_result_description(call, 0);
    const json_t *before = json_object_get(from, "strides"), *after = json_object_get(to, "strides");
    for (size_t axis = 0; axis < json_array_size(before); axis++)
        if (program_example_size(json_array_get(before, axis)) != program_example_size(json_array_get(after, axis)))
            return true;
    return false;
}

static Value *contiguous(Call *call) {
    return changes_strides(call) ? call->self : alias(call);
}

static Value *convert(Call *call) {
    call_ignore(call, "other");
    bool copies = attribute_flag(&call->attributes, "copy", false) || call->self->dtype != call->result_type;
    return copies ? call->self : contiguous(call);
}

static Value *overwrite(Call *call) {
    Value *source = call_operand(call, call_either(call, "src", "value"));
    return build_broadcast(call->builder, broadcast_fit(call->builder, source, &call->self->shape, "what is written"),
                           &call->self->shape);
}

static Value *zero(Call *call) {
    return build_broadcast(call->builder, build_number(call->builder, call->self, 0), &call->self->shape);
}

/* `shaped` is the first argument in its new shape. */
static Value *yield_reshaped(Call *call, Value *shaped) {
    if (!shaped || makes_copy(call))
        return shaped;
    return call_yield(call, tensor_reshape(call->builder, call_self(call), &shaped->shape));
}

static Shape target_shape(Call *call) {
    const Value *like = call_has(call, "other") ? call_value(call, "other") : NULL;
    return like ? like->shape : call_sizes(call, call_either(call, "size", "shape"));
}

static Value *reinterpret(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self, *flat = build_reshape(builder, x, &(Shape){1, {shape_count(builder->pool, &x->shape)}});
    if (x->dtype == call->result_type)
        return alias(call);
    Value *bits = build_routine(builder, &op_bitcast, &flat, &(CastAttributes){call->result_type}).at[0];
    Tensor *result = tensor_create(builder, build_reshape(builder, bits, &x->shape)), *owner = call_self(call);
    while (owner->base)
        owner = owner->base;
    if (result)
        result->is_reinterpreted = owner->is_reinterpreted = true;
    return call_yield(call, result);
}

static Value *reshape(Call *call) {
    if (call_has(call, "dtype"))
        return reinterpret(call);
    Shape target = target_shape(call);
    return yield_reshaped(call, rearrange_reshape(call->builder, call->self, &target, false));
}

static Value *flatten(Call *call) {
    const Shape *from = &call->self->shape;
    int rank = from->rank ? from->rank : 1;
    int first = attribute_axis(&call->attributes, "start_dim", 0, rank),
        last = attribute_axis(&call->attributes, "end_dim", -1, rank);
    if (first > last)
        return refuse(call->builder, "invalid-axis", "its first axis, %d, comes after its last", first);
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis <= first || axis > last)
            shape.dims[shape.rank++] = axis == first
                                           ? shape_product(call->builder->pool, from, first, from->rank ? last + 1 : 0)
                                           : from->dims[axis];
    return yield_reshaped(call, build_reshape(call->builder, call->self, &shape));
}

static Value *unflatten(Call *call) {
    const Shape *from = &call->self->shape;
    int axis = attribute_axis(&call->attributes, "dim", 0, from->rank);
    Shape parts = call_sizes(call, "sizes"), shape = {0};
    if (!ensure_rank_fits(call->builder, from->rank + parts.rank - 1))
        return NULL;
    for (int i = 0; i < from->rank; i++)
        for (int j = 0; j < (i == axis ? parts.rank : 1); j++)
            shape.dims[shape.rank++] = i == axis ? parts.dims[j] : from->dims[i];
    return yield_reshaped(call, rearrange_reshape(call->builder, call->self, &shape, false));
}

static void require_axis_stays(Builder *builder, const Shape *shape, int axis) {
    const char *condition = arena_format(builder->context->arena, "a size other than 1 along axis %d of %s", axis,
                                         describe_shape(builder, shape));
    requirement_add(
        builder,
        &(Requirement){
            sym_not(sym_eq(shape->dims[axis], sym_const(builder->pool, 1))), condition,
            "squeeze would remove that axis",
            "name only axes of a fixed size, as in squeeze(-1); or, if this size is an input's, " TORCH_EXPORT_AGAIN});
}

/* An axis is kept unless its size is 1. The program fixes all later ranks, so an axis that was kept in tracing must
 * be kept in every run. */
static Value *squeeze(Call *call) {
    Builder *builder = call->builder;
    const Shape *from = &call->self->shape;
    Ints named = call_has(call, "dim") ? call_axes(call, "dim", from->rank) : make_axes(0, from->rank), axes = {0};
    const json_t *exported = json_object_get(call_self_description(call), "sizes");
    bool is_as_exported = json_array_size(exported) == (size_t)from->rank;
    for (int i = 0; i < named.count; i++) {
        json_t *traced = json_array_get(exported, (size_t)named.at[i]);
        Sym size = from->dims[named.at[i]];
        if (is_as_exported ? !torch_size_formula(traced) && program_example_size(traced) == 1 && size->low <= 1
                           : sym_is(size, 1))
            axes.at[axes.count++] = named.at[i];
        else
            require_axis_stays(builder, from, (int)named.at[i]);
    }
    return yield_reshaped(call, rearrange_squeeze(builder, call->self, &axes));
}

static Value *unsqueeze(Call *call) {
    Ints axes = {1, {attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank + 1)}};
    return yield_reshaped(call, rearrange_unsqueeze(call->builder, call->self, &axes));
}

static Value *yield_transposed(Call *call, const Ints *permutation) {
    return call_yield(call, tensor_transpose(call->builder, call_self(call), permutation));
}

static Value *permute(Call *call) {
    Ints permutation = call_axes(call, "dims", call->self->shape.rank);
    return yield_transposed(call, &permutation);
}

static Value *swap(Call *call, int64_t first, int64_t second) {
    int rank = call->self->shape.rank;
    if (rank < 2)
        return alias(call);
    Ints permutation = make_axes(0, rank);
    int a = attribute_check_axis(call->builder, first, rank), b = attribute_check_axis(call->builder, second, rank);
    permutation.at[a] = b;
    permutation.at[b] = a;
    return yield_transposed(call, &permutation);
}

static Value *transpose(Call *call) {
    int64_t first = attribute_int(&call->attributes, call_either(call, "dim0", "axis0"), -2);
    return swap(call, first, attribute_int(&call->attributes, call_either(call, "dim1", "axis1"), -1));
}

static Value *reverse_axes(Call *call) {
    Ints permutation = {.count = call->self->shape.rank};
    for (int axis = 0; axis < permutation.count; axis++)
        permutation.at[axis] = permutation.count - 1 - axis;
    return yield_transposed(call, &permutation);
}

static Value *move_axes(Call *call) {
    int rank = call->self->shape.rank;
    Ints from = call_axes(call, "source", rank), to = call_axes(call, "destination", rank), permutation = {rank, {0}};
    if (from.count != to.count)
        return refuse(call->builder, "invalid-axis", "it moves %d axes to %d places", from.count, to.count);
    for (int i = 0; i < from.count; i++)
        permutation.at[to.at[i]] = from.at[i];
    for (int axis = 0, other = 0; axis < rank; axis++) {
        while (ints_contain(&from, other))
            other++;
        if (!ints_contain(&to, axis))
            permutation.at[axis] = other++;
    }
    return yield_transposed(call, &permutation);
}

static Tensor *expanded(Builder *builder, Tensor *tensor, const Shape *shape) {
    Value *ranked = broadcast_with_rank(builder, tensor_read(builder, tensor), shape->rank);
    if (!broadcast_fit(builder, ranked, shape, "the input"))
        return NULL;
    return tensor_view(builder, tensor_reshape(builder, tensor, &ranked->shape),
                       &(View){VIEW_BROADCAST, .shape = *shape});
}

static Value *expand(Call *call) {
    const Shape *from = &call->self->shape;
    Shape shape = target_shape(call);
    call_ignore(call, "implicit");
    for (int axis = 0, added = shape.rank - from->rank; axis < shape.rank; axis++)
        shape.dims[axis] = sym_is(shape.dims[axis], -1) && axis >= added ? from->dims[axis - added]
                                                                         : call_natural(call, shape.dims[axis]);
    return call_yield(call, expanded(call->builder, call_self(call), &shape));
}

static Value *broadcast_all(Call *call) {
    Builder *builder = call->builder;
    ValueList values = call_operands(call, "tensors");
    Value *whole = values.count ? values.at[0] : NULL;
    for (int i = 1; i < values.count; i++)
        whole = broadcast_expand(builder, whole, &values.at[i]->shape);
    Tensors tensors = call_tensors(call, "tensors");
    for (int i = 0; whole && i < tensors.count; i++)
        call_yield(call, expanded(builder, tensors.at[i], &whole->shape));
    return NULL;
}

static Value *mesh_grid(Call *call) {
    Builder *builder = call->builder;
    ValueList lists = call_operands(call, "tensors");
    bool swaps =
        attribute_choice(&call->attributes, "indexing", (const char *const[]){"ij", "xy", NULL}) && lists.count > 1;
    if (!ensure_rank_fits(builder, lists.count))
        return NULL;
    Shape shape = {.rank = lists.count};
    for (int i = 0; i < lists.count; i++)
        shape.dims[swaps && i < 2 ? 1 - i : i] = shape_count(builder->pool, &lists.at[i]->shape);
    Tensors tensors = call_tensors(call, "tensors");
    for (int i = 0; i < lists.count && !builder->failed; i++) {
        Value *placed = broadcast_place(builder, lists.at[i], swaps && i < 2 ? 1 - i : i, shape.rank);
        if (placed)
            call_yield(call, expanded(builder, tensor_reshape(builder, tensors.at[i], &placed->shape), &shape));
    }
    return NULL;
}

static Value *cartesian_product(Call *call) {
    Builder *builder = call->builder;
    mesh_grid(call);
    ValueList columns = {0};
    for (int i = 0; i < call->results.count && !builder->failed; i++) {
        Value *grid = tensor_read(builder, call->results.at[i]);
        LIST_PUSH(builder->context->arena, columns, grid ? rearrange_flatten(builder, grid, grid->shape.rank) : NULL);
    }
    call->results.count = 0;
    Value *table = builder->failed ? NULL : build_concat(builder, columns.at, columns.count, 1);
    return columns.count == 1 ? rearrange_squeeze(builder, table, &(Ints){1, {1}}) : table;
}

static const TorchOperator rows[] = {
    {"_to_copy", AS_GIVEN, copy, NULL},
    {"_unsafe_view", AS_GIVEN, reshape, NULL},
    {"adjoint", AS_GIVEN, transpose, NULL},
    {"alias", AS_GIVEN, alias, NULL},
    {"broadcast_tensors", NO_SELF, broadcast_all, NULL},
    {"broadcast_to", AS_GIVEN, expand, NULL},
    {"cartesian_prod", NO_SELF, cartesian_product, NULL},
    {"clone", AS_GIVEN, copy, NULL},
    {"contiguous", AS_GIVEN, contiguous, NULL},
    {"copy", AS_RESULT, overwrite, NULL},
    {"detach", AS_GIVEN, alias, NULL},
    {"expand", AS_GIVEN, expand, NULL},
    {"expand_as", AS_GIVEN, expand, NULL},
    {"fill", AS_RESULT, overwrite, NULL},
    {"flatten", AS_GIVEN, flatten, NULL},
    {"lift_fresh", AS_GIVEN, copy, NULL},
    {"mH", AS_GIVEN, transpose, NULL},
    {"matrix_H", AS_GIVEN, reverse_axes, NULL},
    {"mT", AS_GIVEN, transpose, NULL},
    {"meshgrid", NO_SELF, mesh_grid, NULL},
    {"moveaxis", AS_GIVEN, move_axes, NULL},
    {"movedim", AS_GIVEN, move_axes, NULL},
    {"numpy_T", AS_GIVEN, reverse_axes, NULL},
    {"permute", AS_GIVEN, permute, NULL},
    {"positive", AS_GIVEN, alias, NULL},
    {"ravel", AS_GIVEN, flatten, NULL},
    {"reshape", AS_GIVEN, reshape, NULL},
    {"reshape_as", AS_GIVEN, reshape, NULL},
    {"resolve_conj", AS_GIVEN, alias, NULL},
    {"resolve_neg", AS_GIVEN, alias, NULL},
    {"squeeze", AS_GIVEN, squeeze, NULL},
    {"swapaxes", AS_GIVEN, transpose, NULL},
    {"swapdims", AS_GIVEN, transpose, NULL},
    {"t", AS_GIVEN, reverse_axes, NULL},
    {"to", AS_GIVEN, convert, NULL},
    {"transpose", AS_GIVEN, transpose, NULL},
    {"type_as", AS_GIVEN, convert, NULL},
    {"unflatten", AS_GIVEN, unflatten, NULL},
    {"unsqueeze", AS_GIVEN, unsqueeze, NULL},
    {"view", AS_GIVEN, reshape, NULL},
    {"view_as", AS_GIVEN, reshape, NULL},
    {"zero", AS_RESULT, zero, NULL},
};

const TorchFamily torch_views = {"aten.", rows, COUNT_OF(rows)};
