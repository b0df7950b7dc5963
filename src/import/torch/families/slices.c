/* ATen's views of a part of a tensor, and the operators that replace such a part. */
#include "import/torch/call.h"
#include "layers/rearrange.h"

#include <inttypes.h>

static Tensor *part_of(Builder *builder, Tensor *whole, int axis, Sym start, Sym size) {
    if (builder->failed)
        return NULL;
    View view = {VIEW_SLICE, .slice = rearrange_whole(builder->pool, &whole->value->shape)};
    view.slice.starts.dims[axis] = start;
    view.slice.sizes.dims[axis] = size;
    return tensor_view(builder, whole, &view);
}

/* PyTorch knows the symbols' ranges, so its size may be simpler than Tenon's: length, instead of min(length,
 * 512). */
static Sym as_declared(Call *call, int axis, Sym size) {
    const json_t *sizes = json_object_get(call_result_description(call, 0), "sizes");
    Sym declared = torch_declared_size(call->importer, json_array_get(sizes, (size_t)axis));
    if (!declared || sym_is_const(size) || declared->low < 0)
        return size;
    (void)ENSURE(call->builder, sym_eq(size, declared), "shape-mismatch",
                 "it takes %s elements, but was exported to take %s", sym_text(size), sym_text(declared));
    return declared;
}

static Tensor *slice_of(Call *call, Tensor *whole, bool is_result) {
    Builder *builder = call->builder;
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    Sym start = call_size(call, "start", 0), end = call_size(call, "end", BEYOND_ANY_SIZE);
    int64_t step = attribute_int(&call->attributes, "step", 1);
    if (step < 1)
        refuse(builder, "invalid-attribute", "its step must be positive, not %" PRId64, step);
    if (builder->failed)
        return NULL;
    View view = {VIEW_SLICE, .slice = rearrange_whole(builder->pool, &call->self->shape)};
    rearrange_slice_axis(builder, &view.slice, axis, start, end, step);
    if (is_result && view.slice.sizes.dims[axis] != call->self->shape.dims[axis])
        view.slice.sizes.dims[axis] = as_declared(call, axis, view.slice.sizes.dims[axis]);
    return tensor_view(builder, whole, &view);
}

static Value *slice(Call *call) {
    return call_yield(call, slice_of(call, call_self(call), true));
}

static Sym from_either_end(Sym index, Sym size) {
    return sym_add(index, sym_mul(sym_lt(index, sym_const(size->pool, 0)), size));
}

static Tensor *element_of(Builder *builder, Tensor *whole, int axis, Sym index) {
    if (builder->failed)
        return NULL;
    Sym size = whole->value->shape.dims[axis], place = from_either_end(index, size);
    if (!ENSURE(builder, sym_within(place, size), "index-out-of-range", "there is no index %s on axis %d, of size %s",
                sym_text(index), axis, sym_text(size)))
        return NULL;
    Tensor *part = part_of(builder, whole, axis, place, sym_const(builder->pool, 1));
    Value *squeezed = part ? rearrange_squeeze(builder, part->value, &(Ints){1, {axis}}) : NULL;
    return squeezed ? tensor_reshape(builder, part, &squeezed->shape) : NULL;
}

static Tensor *selection_of(Call *call, Tensor *whole) {
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    return element_of(call->builder, whole, axis, call_size(call, "index", 0));
}

static Value *select_index(Call *call) {
    return call_yield(call, selection_of(call, call_self(call)));
}

static Value *narrow(Call *call) {
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    Sym start = call_size(call, "start", 0), length = call_natural(call, call_size(call, "length", 0));
    if (call->builder->failed)
        return NULL;
    start = from_either_end(start, call->self->shape.dims[axis]);
    return call_yield(call, part_of(call->builder, call_self(call), axis, start, length));
}

/* The program fixes the number of parts, so if it depends on a dynamic size, that is guarded. */
static bool ensure_parts(Call *call, Sym count) {
    return ENSURE(call->builder, sym_eq(count, sym_const(count->pool, call->result_names.count)), "shape-mismatch",
                  "it splits %s into %s parts, but was exported with %d",
                  describe_shape(call->builder, &call->self->shape), sym_text(count), call->result_names.count);
}

static Value *split_by_list(Call *call, int axis, const Argument *sizes) {
    Builder *builder = call->builder;
    Sym start = sym_const(builder->pool, 0), whole = call->self->shape.dims[axis];
    Sym *parts = ARENA_ARRAY(builder->context->arena, Sym, sizes->items.count), total = start;
    for (int i = 0; i < sizes->items.count; i++)
        total = sym_add(total, parts[i] = call_natural(call, call_item_size(call, &sizes->items.at[i])));
    if (!ENSURE(builder, sym_eq(total, whole), "shape-mismatch", "its parts add up to %s, but axis %d has size %s",
                sym_text(total), axis, sym_text(whole)))
        return NULL;
    for (int i = 0; i < sizes->items.count; start = sym_add(start, parts[i++]))
        call_yield(call, part_of(builder, call_self(call), axis, start, parts[i]));
    return NULL;
}

/* The last part takes what is left. */
static Value *split_evenly(Call *call, int axis, Sym size) {
    Sym whole = call->self->shape.dims[axis], one = sym_const(call->builder->pool, 1);
    int count = call->result_names.count;
    if (!sym_is(whole, 0) && !ensure_parts(call, sym_max(sym_ceil_div(whole, sym_max(size, one)), one)))
        return NULL;
    for (int i = 0; i < count; i++) {
        Sym start = sym_times(size, i), part = i + 1 < count ? size : call_natural(call, sym_sub(whole, start));
        call_yield(call, part_of(call->builder, call_self(call), axis, start, part));
    }
    return NULL;
}

static Value *split(Call *call) {
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    const Argument *sizes = call_argument(call, call_either(call, "split_sizes", "split_size"));
    if (sizes && sizes->is_list && !call->builder->failed)
        return split_by_list(call, axis, sizes);
    Sym size = call_natural(call, call_size(call, "split_size", 1));
    return call->builder->failed ? NULL : split_evenly(call, axis, size);
}

static Value *chunk(Call *call) {
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    Sym count = sym_const(call->builder->pool, attribute_count(&call->attributes, "chunks", 1));
    return call->builder->failed ? NULL : split_evenly(call, axis, sym_ceil_div(call->self->shape.dims[axis], count));
}

/* Splits into a number of sections, of which the first ones are longer by one, or else at the given indices. A detail
 * is the axis of hsplit and its like. */
static Value *tensor_split(Call *call) {
    Builder *builder = call->builder;
    int rank = call->self->shape.rank, count = call->result_names.count;
    int64_t usual = call->detail ? *(const int *)call->detail : 0;
    int axis = attribute_axis(&call->attributes, "dim", rank == 1 && usual == 1 ? 0 : usual, rank);
    const Argument *cuts = call_argument(call, "indices");
    const char *sections = call_either(call, "tensor_indices_or_sections", "sections");
    Value *given = call_has(call, sections) ? call_value(call, sections) : NULL;
    bool has_list = given && given->shape.rank;
    if (has_list ? !ensure_shape(builder, given, &(Shape){1, {sym_const(builder->pool, count - 1)}}, "the indices")
                 : !ensure_parts(call,
                                 cuts ? sym_const(builder->pool, cuts->items.count + 1) : call_size(call, sections, 1)))
        return NULL;
    const Sym *listed = has_list ? build_elements(builder, given) : NULL;
    Sym whole = call->self->shape.dims[axis], start = sym_const(builder->pool, 0);
    for (int i = 1; i <= count && !builder->failed; i++) {
        Sym longer = sym_min(sym_mod(whole, sym_const(builder->pool, count)), sym_const(builder->pool, i));
        Sym end = i == count ? whole
                  : listed   ? listed[i - 1]
                  : cuts     ? call_item_size(call, &cuts->items.at[i - 1])
                             : sym_add(sym_times(sym_over(whole, count), i), longer);
        View view = {VIEW_SLICE, .slice = rearrange_whole(builder->pool, &call->self->shape)};
        rearrange_slice_axis(builder, &view.slice, axis, start, end, 1);
        call_yield(call, tensor_view(builder, call_self(call), &view));
        start = end;
    }
    return NULL;
}

static Value *unbind(Call *call) {
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    if (call->builder->failed || !ensure_parts(call, call->self->shape.dims[axis]))
        return NULL;
    for (int i = 0; i < call->result_names.count; i++)
        call_yield(call, element_of(call->builder, call_self(call), axis, sym_const(call->builder->pool, i)));
    return NULL;
}

static Tensor *gathered(Builder *builder, Tensor *whole, Value *indices, int axis, bool may_repeat) {
    return tensor_view(builder, whole, &(View){VIEW_GATHER, .gather = {indices, axis, may_repeat}});
}

/* 0, step, 2 * step and so on, along `axis` of `rank`. */
static Value *multiples(Builder *builder, Sym count, Sym step, int axis, int rank) {
    return broadcast_mul(builder, make_arange(builder, count, axis, rank), make_size(builder, step, DTYPE_I64));
}

/* The tensor with the axes in `last` after all its others. */
static Tensor *with_axes_last(Builder *builder, Tensor *tensor, const Ints *last) {
    if (builder->failed)
        return NULL;
    Ints permutation = {0};
    for (int axis = 0; axis < tensor->value->shape.rank; axis++)
        if (!ints_contain(last, axis))
            permutation.at[permutation.count++] = axis;
    for (int i = 0; i < last->count; i++)
        permutation.at[permutation.count++] = last->at[i];
    return tensor_transpose(builder, tensor, &permutation);
}

static Value *unfold(Call *call) {
    Builder *builder = call->builder;
    int rank = call->self->shape.rank, axis = attribute_axis(&call->attributes, "dimension", 0, rank ? rank : 1);
    Sym size = call_natural(call, call_size(call, "size", 1));
    Sym step = sym_const(builder->pool, attribute_count(&call->attributes, "step", 1));
    if (!ensure_rank_fits(builder, call->self->shape.rank + 1))
        return NULL;
    if (!rank) {
        Shape one = make_ones_shape(builder->pool, 1);
        return call_yield(call, part_of(builder, tensor_reshape(builder, call_self(call), &one), 0,
                                        sym_const(builder->pool, 0), size));
    }
    Sym count = sym_plus(sym_div(call_natural(call, sym_sub(call->self->shape.dims[axis], size)), step), 1);
    Value *indices = broadcast_add(builder, multiples(builder, count, step, 0, 2), make_arange(builder, size, 1, 2));
    Tensor *windows = gathered(builder, call_self(call), indices, axis, !sym_is(sym_le(size, step), 1));
    return call_yield(call, with_axes_last(builder, windows, &(Ints){1, {axis + 1}}));
}

/* With each matrix as one row, a diagonal is a slice with a step. */
static Tensor *diagonal_of(Builder *builder, Tensor *matrices, int64_t offset, const Ints *axes) {
    if (axes->at[0] == axes->at[1])
        refuse(builder, "invalid-axis", "a diagonal needs two different axes");
    matrices = with_axes_last(builder, matrices, axes);
    if (!matrices)
        return NULL;
    Shape flat = matrices->value->shape;
    Sym rows = flat.dims[flat.rank - 2], columns = flat.dims[flat.rank - 1];
    flat.dims[--flat.rank - 1] = sym_mul(rows, columns);
    Sym count = offset < 0 ? sym_min(sym_plus(rows, offset), columns) : sym_min(rows, sym_plus(columns, -offset));
    Sym first = offset < 0 ? sym_times(columns, -offset) : sym_const(builder->pool, offset);
    Value *indices = multiples(builder, sym_max(count, sym_const(builder->pool, 0)), sym_plus(columns, 1), 0, 1);
    indices = broadcast_add(builder, indices, make_size(builder, first, DTYPE_I64));
    return gathered(builder, tensor_reshape(builder, matrices, &flat), indices, flat.rank - 1, false);
}

static Tensor *chosen_diagonal(Call *call, Tensor *whole) {
    int rank = call->self->shape.rank, first = call->detail ? -2 : 0;
    Ints axes = {2,
                 {attribute_axis(&call->attributes, "dim1", first, rank),
                  attribute_axis(&call->attributes, "dim2", first + 1, rank)}};
    return diagonal_of(call->builder, whole, attribute_int(&call->attributes, "offset", 0), &axes);
}

static Value *diagonal(Call *call) {
    return call_yield(call, chosen_diagonal(call, call_self(call)));
}

static Value *with_part(Builder *builder, Tensor *whole, Tensor *part, Value *source) {
    tensor_write(builder, part, source);
    return tensor_read(builder, whole);
}

static Value *embed_diagonal(Call *call) {
    Builder *builder = call->builder;
    const Shape *from = &call->self->shape;
    int64_t offset = attribute_int(&call->attributes, call_either(call, "offset", "diagonal"), 0);
    if (!ensure_rank_at_least(builder, call->self, 1, "the input") || !ensure_rank_fits(builder, from->rank + 1))
        return NULL;
    Shape shape = {.rank = from->rank + 1};
    Ints axes = {2,
                 {attribute_axis(&call->attributes, "dim1", -2, shape.rank),
                  attribute_axis(&call->attributes, "dim2", -1, shape.rank)}};
    Sym side = sym_plus(from->dims[from->rank - 1], offset < 0 ? -offset : offset);
    for (int axis = 0, other = 0; axis < shape.rank; axis++)
        shape.dims[axis] = ints_contain(&axes, axis) ? side : from->dims[other++];
    Tensor *whole = tensor_create(builder, broadcast_expand(builder, build_number(builder, call->self, 0), &shape));
    return with_part(builder, whole, diagonal_of(builder, whole, offset, &axes), call->self);
}

static Value *to_or_from_diagonal(Call *call) {
    if (call->self->shape.rank != 2)
        return embed_diagonal(call);
    Tensor *part = diagonal_of(call->builder, call_self(call), attribute_int(&call->attributes, "diagonal", 0),
                               &(Ints){2, {0, 1}});
    return tensor_read(call->builder, part);
}

/* The strides address memory, which holds the tensor's elements in order only if it is contiguous and not a view. */
static Tensor *strided_view(Call *call, Tensor *whole) {
    Builder *builder = call->builder;
    Shape sizes = call_shape(call, "size"), strides = call_shape(call, "stride");
    const json_t *description = call_self_description(call);
    if (!attribute_check_length(builder, "stride", strides.rank, sizes.rank))
        return NULL;
    if (!program_is_contiguous(description) || program_example_size(json_object_get(description, "storage_offset")) > 0)
        refuse(builder, "unsupported-operator", "its input must be contiguous, and start its storage");
    Value *offsets = make_size(builder, call_size(call, "storage_offset", 0), DTYPE_I64);
    for (int axis = 0; axis < sizes.rank; axis++)
        offsets =
            broadcast_add(builder, offsets, multiples(builder, sizes.dims[axis], strides.dims[axis], axis, sizes.rank));
    Shape flat = {1, {shape_count(builder->pool, &call->self->shape)}};
    return gathered(builder, tensor_reshape(builder, whole, &flat), offsets, 0, true);
}

static Value *strided(Call *call) {
    return call_yield(call, strided_view(call, call_self(call)));
}

static Value *replace_strided(Call *call) {
    Tensor *whole = tensor_create(call->builder, call->self), *part = strided_view(call, whole);
    return with_part(call->builder, whole, part, call_operand(call, "src"));
}

static Value *replace_slice(Call *call) {
    Tensor *whole = tensor_create(call->builder, call->self), *part = slice_of(call, whole, false);
    return with_part(call->builder, whole, part, call_operand(call, "src"));
}

static Value *replace_selection(Call *call) {
    Tensor *whole = tensor_create(call->builder, call->self), *part = selection_of(call, whole);
    return with_part(call->builder, whole, part, call_operand(call, "src"));
}

static Value *replace_diagonal(Call *call) {
    Tensor *whole = tensor_create(call->builder, call->self), *part = chosen_diagonal(call, whole);
    return with_part(call->builder, whole, part, call_operand(call, "src"));
}

static const TorchOperator rows[] = {
    {"as_strided", AS_GIVEN, strided, NULL},
    {"as_strided_scatter", AS_GIVEN, replace_strided, NULL},
    {"chunk", AS_GIVEN, chunk, NULL},
    {"diag", AS_GIVEN, to_or_from_diagonal, NULL},
    {"diag_embed", AS_GIVEN, embed_diagonal, NULL},
    {"diagonal", AS_GIVEN, diagonal, NULL},
    {"diagonal_scatter", AS_GIVEN, replace_diagonal, NULL},
    {"dsplit", AS_GIVEN, tensor_split, &(const int){2}},
    {"hsplit", AS_GIVEN, tensor_split, &(const int){1}},
    {"linalg_diagonal", AS_GIVEN, diagonal, "of the last axes"},
    {"narrow", AS_GIVEN, narrow, NULL},
    {"select", AS_GIVEN, select_index, NULL},
    {"select_scatter", AS_GIVEN, replace_selection, NULL},
    {"slice", AS_GIVEN, slice, NULL},
    {"slice_scatter", AS_GIVEN, replace_slice, NULL},
    {"split", AS_GIVEN, split, NULL},
    {"split_with_sizes", AS_GIVEN, split, NULL},
    {"tensor_split", AS_GIVEN, tensor_split, NULL},
    {"unbind", AS_GIVEN, unbind, NULL},
    {"unfold", AS_GIVEN, unfold, NULL},
    {"unsafe_chunk", AS_GIVEN, chunk, NULL},
    {"unsafe_split", AS_GIVEN, split, NULL},
    {"vsplit", AS_GIVEN, tensor_split, NULL},
};

const TorchFamily torch_slices = {"aten.", rows, COUNT_OF(rows)};
