/* Splits a tensor into a sequence, with a loop. Each iteration appends one part. It carries the sequence and, for
 * listed sizes, the offset of the next part. */
#include "layers/split.h"

#include "layers/containers.h"
#include "layers/rearrange.h"
#include "layers/repeat.h"

typedef struct Split {
    Value *x;
    int axis;
    Sym size; /* of every part, or else */
    Value *sizes;
    bool drops_axis;
} Split;

static void append_part(Builder *builder, Iteration *iteration, const Split *split, Sym start, Sym size) {
    Value *part = build_slice_axis(builder, split->x, split->axis, start, size);
    if (split->drops_axis)
        part = rearrange_squeeze(builder, part, &(Ints){1, {split->axis}});
    LIST_PUSH(builder->context->arena, iteration->results, sequence_insert(builder, iteration->carried[0], part, NULL));
}

static void append_even_part(Builder *builder, void *user, Iteration *iteration) {
    const Split *split = user;
    Sym start = sym_mul(iteration->counter, split->size), left = sym_sub(split->x->shape.dims[split->axis], start);
    append_part(builder, iteration, split, start, sym_is(split->size, 1) ? split->size : sym_min(split->size, left));
}

static void append_listed_part(Builder *builder, void *user, Iteration *iteration) {
    const Split *split = user;
    Value *listed = build_cast(builder, repeat_element(builder, split->sizes, 0, iteration->counter, false), DTYPE_I64);
    const Sym *start = build_elements(builder, iteration->carried[1]), *size = build_elements(builder, listed);
    if (!size || !ENSURE(builder, sym_le(sym_const(builder->pool, 0), *size), "shape-mismatch",
                         "the size of a part is negative"))
        return;
    append_part(builder, iteration, split, *start, *size);
    LIST_PUSH(builder->context->arena, iteration->results, make_size(builder, sym_add(*start, *size), DTYPE_I64));
}

static Value *const *build_parts(Builder *builder, Repeat repeat) {
    bool dissolves = sym_is_const(repeat.trips) && repeat.trips->value <= MAX_KNOWN_LENGTH;
    return dissolves ? repeat_unrolled(builder, &repeat) : repeat_build(builder, &repeat);
}

Value *sequence_split_evenly(Builder *builder, Value *x, int axis, Sym size, bool drops_axis) {
    Sym one = sym_const(builder->pool, 1);
    if (builder->failed ||
        !ENSURE(builder, sym_le(one, size), "shape-mismatch", "the size of the parts must be positive"))
        return NULL;
    Split split = {x, axis, sym_max(size, one), NULL, drops_axis};
    Value *empty = sequence_create(builder, x->dtype, NULL, 0);
    Value *const *results = build_parts(
        builder,
        (Repeat){sym_ceil_div(x->shape.dims[axis], split.size), NULL, {&empty, 1, 1}, append_even_part, &split});
    return results ? results[0] : NULL;
}

Value *sequence_split(Builder *builder, Value *x, int axis, Value *sizes) {
    if (builder->failed)
        return NULL;
    Split split = {x, axis, .sizes = sizes};
    Value *initial[] = {sequence_create(builder, x->dtype, NULL, 0),
                        make_size(builder, sym_const(builder->pool, 0), DTYPE_I64)};
    Value *const *results =
        build_parts(builder, (Repeat){sizes->shape.dims[0], NULL, {initial, 2, 2}, append_listed_part, &split});
    const Sym *total = results ? build_elements(builder, results[1]) : NULL;
    return total && ENSURE(builder, sym_eq(*total, x->shape.dims[axis]), "shape-mismatch",
                           "the sizes of the parts do not add up to that of axis %d of %s", axis,
                           describe_type(builder, x))
               ? results[0]
               : NULL;
}
