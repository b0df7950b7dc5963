/* ATen's operators that read elements by index. */
#include "import/torch/families/advanced.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

#include <math.h>

static Value *flattened(Builder *builder, Value *x) {
    return x ? address_merge_leading(builder, x, x->shape.rank) : NULL;
}

/* Unlike a subscript, the index of these operators cannot be negative. */
static Value *gather_forward(Builder *builder, const OpDef *op, Value *x, Value *indices, int axis) {
    if (!ensure_integer(builder, indices, "the indices"))
        return NULL;
    indices = address_natural(builder, build_cast(builder, indices, DTYPE_I64), x->shape.dims[axis]);
    return build_gather(builder, op, x, indices, axis);
}

static void ignore_gradient_options(Call *call) {
    call_ignore(call, "scale_grad_by_freq");
    call_ignore(call, "sparse");
}

static Value *embedding(Call *call) {
    ignore_gradient_options(call);
    call_ignore(call, "padding_idx");
    Value *indices = call_value(call, "indices");
    return ensure_rank(call->builder, call->self, 2, "the table")
               ? gather_forward(call->builder, &op_gather, call->self, indices, 0)
               : NULL;
}

/* An index belongs to the last bag that starts at or before it. An extra bag collects the indices that are
 * ignored. */
static Value *embedding_bag(Call *call) {
    enum { SUM, MEAN, MAX };
    Builder *builder = call->builder;
    ignore_gradient_options(call);
    int64_t mode = attribute_int(&call->attributes, "mode", SUM),
            padding = attribute_int(&call->attributes, "padding_idx", -1);
    Value *indices = call_value(call, "indices"), *starts = build_cast(builder, call_value(call, "offsets"), DTYPE_I64);
    Value *factors = call_optional(call, "per_sample_weights");
    bool has_end = attribute_flag(&call->attributes, "include_last_offset", false);
    if (!ensure_rank(builder, call->self, 2, "the table") || !ensure_rank(builder, indices, 1, "the indices") ||
        !ensure_rank(builder, starts, 1, "the offsets"))
        return NULL;
    /* Only the public operator counts a negative index from the end. */
    Sym padded = sym_const(builder->pool, padding);
    if (padding < 0 && call->detail && call_has(call, "padding_idx"))
        padded = sym_add(padded, call->self->shape.dims[0]);
    Sym bags = call_natural(call, sym_plus(starts->shape.dims[0], -has_end));
    Value *places = make_arange(builder, indices->shape.dims[0], 1, 2);
    Value *owners = flattened(builder, address_search(builder, broadcast_place(builder, starts, 1, 2), places));
    owners =
        broadcast_where(builder, broadcast_binary(builder, &op_eq, indices, make_size(builder, padded, indices->dtype)),
                        make_size(builder, bags, DTYPE_I64), broadcast_with_number(builder, &op_sub, owners, 1));
    Value *rows = gather_forward(builder, &op_gather, call->self, indices, 0);
    rows = factors ? broadcast_mul(builder, rows, broadcast_place(builder, factors, 0, 2)) : rows;
    Sym one = sym_const(builder->pool, 1), room = sym_plus(bags, 1);
    Value *zero = build_number(builder, call->self, 0);
    Value *totals = broadcast_expand(builder, mode == MAX ? build_number(builder, zero, -INFINITY) : zero,
                                     &(Shape){2, {room, call->self->shape.dims[1]}});
    totals = build_scatter(builder, totals, owners, rows, mode == MAX ? SCATTER_MAX : SCATTER_SUM, 0);
    Value *ones = broadcast_expand(builder, build_number(builder, zero, 1), &(Shape){2, {indices->shape.dims[0], one}});
    Value *counts =
        build_scatter(builder, broadcast_expand(builder, zero, &(Shape){2, {room, one}}), owners, ones, SCATTER_SUM, 0);
    totals = mode == MEAN ? broadcast_div(builder, totals, counts) : totals;
    totals = broadcast_where(builder, broadcast_with_number(builder, &op_eq, counts, 0), zero, totals);
    return build_slice_axis(builder, totals, 0, sym_const(builder->pool, 0), bags);
}

static Value *index_select(Call *call) {
    int axis = call_axis(call, 0);
    return gather_forward(call->builder, &op_gather, call->self, flattened(call->builder, call_value(call, "index")),
                          axis);
}

/* An index of rank 0 counts as one of rank 1, and an empty one may have any rank. */
static Value *gather(Call *call) {
    Builder *builder = call->builder;
    int axis = call_axis(call, 0);
    call_ignore(call, "sparse_grad");
    Value *indices = call_value(call, "index");
    if (!indices || !shape_static_count(&indices->shape))
        return indices;
    Value *ranked = indices->shape.rank ? indices : broadcast_with_rank(builder, indices, 1);
    return build_reshape(builder, gather_forward(builder, &op_gather_elements, call->self, ranked, axis),
                         &indices->shape);
}

/* Shortens the rows that the indices name, where their norm is above the limit. */
static Value *limit_norms(Call *call) {
    Builder *builder = call->builder;
    double limit = attribute_float(&call->attributes, "max_norm", 1),
           p = attribute_float(&call->attributes, "norm_type", 2);
    Value *indices = flattened(builder, call_value(call, "indices"));
    if (!ensure_rank(builder, call->self, 2, "the table"))
        return NULL;
    Value *rows = build_gather(builder, &op_gather, call->self, indices, 0),
          *norms = statistics_vector_norm(builder, rows, p, &(Ints){1, {1}});
    Value *factors = broadcast_div(builder, build_number(builder, norms, limit),
                                   broadcast_with_number(builder, &op_add, norms, 1e-7));
    rows = broadcast_where(builder, broadcast_with_number(builder, &op_le, norms, limit), rows,
                           broadcast_mul(builder, rows, factors));
    return build_scatter(builder, call->self, indices, rows, SCATTER_REPLACE, 0);
}

static Value *take(Call *call) {
    return build_gather(call->builder, &op_gather, flattened(call->builder, call->self), call_value(call, "index"), 0);
}

/* The other axes broadcast. */
static Value *take_along(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self, *indices = call_value(call, "indices");
    if (!call_has(call, "dim"))
        return build_gather(builder, &op_gather, flattened(builder, x), flattened(builder, indices), 0);
    int axis = attribute_axis(&call->attributes, "dim", 0, x->shape.rank);
    if (!ensure_rank(builder, indices, x->shape.rank, "the indices"))
        return NULL;
    Shape of_x = x->shape, of_indices = indices->shape;
    of_x.dims[axis] = of_indices.dims[axis] = sym_const(builder->pool, 1);
    x = broadcast_expand(builder, x, &of_indices);
    return build_gather(builder, &op_gather_elements, x, broadcast_expand(builder, indices, &of_x), axis);
}

/* A mask stands for the coordinates of its true elements, on as many axes as it has. Returns how many axes it took. */
static int read_index(Builder *builder, Value *index, const Shape *shape, int axis, Value **coordinates) {
    bool is_mask = index->dtype == DTYPE_BOOL || index->dtype == DTYPE_U8;
    int count = is_mask ? index->shape.rank : 1;
    if (!count || axis + count > shape->rank) {
        refuse(builder, "rank-mismatch", "its indices do not fit the axes of %s", describe_shape(builder, shape));
        return 0;
    }
    if (!is_mask) {
        coordinates[axis] = ensure_integer(builder, index, "an index") ? build_cast(builder, index, DTYPE_I64) : NULL;
        return 1;
    }
    Shape covered = {.rank = count};
    for (int i = 0; i < count; i++)
        covered.dims[i] = shape->dims[axis + i];
    Value *offsets = ensure_shape(builder, index, &covered, "the mask") ? selection_nonzero(builder, index) : NULL;
    for (int i = 0; offsets && i < count; i++)
        coordinates[axis + i] = address_coordinate(builder, offsets, &covered, i);
    return count;
}

/* The indices' axes replace the indexed axes if those are adjacent, and otherwise come first. */
bool torch_read_lookup(Call *call, Lookup *lookup) {
    Builder *builder = call->builder;
    const Shape *shape = &call->self->shape;
    Tensors indices = call_tensors(call, "indices");
    Value *coordinates[MAX_RANK] = {0}, *packed[MAX_RANK];
    for (int i = 0, axis = 0; i < indices.count && !builder->failed; i++) {
        Value *index = indices.at[i] ? tensor_read(builder, indices.at[i]) : NULL;
        axis += index ? read_index(builder, index, shape, axis, coordinates) : 1;
    }
    Ints indexed = {0};
    Shape sizes = {0}, merged = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (coordinates[axis]) {
            packed[indexed.count] = address_wrap(builder, coordinates[axis], shape->dims[axis]);
            indexed.at[indexed.count++] = axis;
            sizes.dims[sizes.rank++] = shape->dims[axis];
        }
    if (!indexed.count)
        refuse(builder, "invalid-model", "it has no index");
    if (builder->failed)
        return false;
    bool are_neighbours = indexed.at[indexed.count - 1] - indexed.at[0] == indexed.count - 1;
    *lookup = (Lookup){.axis = are_neighbours ? (int)indexed.at[0] : 0};
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int i = 0; axis == lookup->axis && i < indexed.count; i++)
            lookup->permutation.at[lookup->permutation.count++] = indexed.at[i];
        if (axis == lookup->axis)
            merged.dims[merged.rank++] = shape_count(builder->pool, &sizes);
        if (!coordinates[axis]) {
            lookup->permutation.at[lookup->permutation.count++] = axis;
            merged.dims[merged.rank++] = shape->dims[axis];
        }
    }
    Value *permuted = build_transpose(builder, call->self, &lookup->permutation);
    lookup->permuted = permuted ? permuted->shape : *shape;
    lookup->table = build_reshape(builder, permuted, &merged);
    lookup->offsets =
        indexed.count == 1 ? coordinates[indexed.at[0]] : address_offset(builder, packed, &sizes, sizes.rank);
    return !builder->failed;
}

static Value *subscript(Call *call) {
    Lookup lookup;
    return torch_read_lookup(call, &lookup)
               ? build_gather(call->builder, &op_gather, lookup.table, lookup.offsets, lookup.axis)
               : NULL;
}

static Value *masked_select(Call *call) {
    Builder *builder = call->builder;
    Value *mask = call_value(call, "mask"), *x = mask ? broadcast_expand(builder, call->self, &mask->shape) : NULL;
    Value *offsets = x ? selection_nonzero(builder, broadcast_expand(builder, mask, &x->shape)) : NULL;
    return build_gather(builder, &op_gather, flattened(builder, x), offsets, 0);
}

static Value *one_hot(Call *call) {
    Builder *builder = call->builder;
    Sym classes = call_size(call, "num_classes", -1);
    if (sym_is(classes, -1)) {
        Ints all = make_axes(0, call->self->shape.rank);
        Tensor *largest = tensor_create(builder, statistics_reduce(builder, call->self, REDUCE_MAX, &all));
        classes = sym_plus(call_item_size(call, &(Item){.tensor = largest}), 1);
    }
    Value *choices = make_arange(builder, call_natural(call, classes), 0, 1);
    Value *checked = gather_forward(builder, &op_gather, choices, call->self, 0);
    return broadcast_binary(builder, &op_eq,
                            rearrange_unsqueeze(builder, checked, &(Ints){1, {call->self->shape.rank}}), choices);
}

static const TorchOperator rows[] = {
    {"_embedding_bag", AS_WIDE, embedding_bag, NULL},
    {"_embedding_bag_forward_only", AS_WIDE, embedding_bag, NULL},
    {"_unsafe_index", AS_GIVEN, subscript, NULL},
    {"embedding", AS_GIVEN, embedding, NULL},
    {"embedding_bag", AS_WIDE, embedding_bag, "public"},
    {"embedding_renorm", AS_WIDE, limit_norms, NULL},
    {"gather", AS_GIVEN, gather, NULL},
    {"index", AS_GIVEN, subscript, NULL},
    {"index_select", AS_GIVEN, index_select, NULL},
    {"masked_select", AS_GIVEN, masked_select, NULL},
    {"one_hot", AS_GIVEN, one_hot, NULL},
    {"take", AS_GIVEN, take, NULL},
    {"take_along_dim", AS_GIVEN, take_along, NULL},
};

const TorchFamily torch_indexing = {"aten.", rows, COUNT_OF(rows)};
