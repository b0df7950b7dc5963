/* Reads and writes tensors through their views. */
#include "import/torch/tensor.h"

#include "layers/rearrange.h"

/* Reading and writing recurse through the bases. */
enum { DEEPEST_VIEW = 256 };

Tensor *tensor_create(Builder *builder, Value *value) {
    return builder->failed ? NULL : arena_copy(builder->context->arena, &(Tensor){.value = value}, sizeof(Tensor));
}

Tensor *tensor_complex(Builder *builder, Tensor *real, Tensor *imaginary) {
    Tensor *tensor = real ? tensor_create(builder, real->value) : NULL;
    if (tensor)
        *tensor = (Tensor){real->value, .parts = {real, imaginary}};
    return tensor;
}

Tensor *tensor_copy(Builder *builder, Tensor *tensor, DType dtype) {
    if (builder->failed || !tensor->parts[0]) {
        Value *value = tensor_read(builder, tensor);
        return tensor_create(builder, value && value->dtype == dtype ? value : build_cast(builder, value, dtype));
    }
    Tensor *real = tensor_copy(builder, tensor->parts[0], dtype);
    return tensor_complex(builder, real, tensor_copy(builder, tensor->parts[1], dtype));
}

static Value *apply(Builder *builder, const View *view, Value *x) {
    switch (view->kind) {
    case VIEW_RESHAPE:
        return build_reshape(builder, x, &view->shape);
    case VIEW_TRANSPOSE:
        return build_transpose(builder, x, &view->permutation);
    case VIEW_SLICE:
        return build_slice(builder, x, &view->slice);
    case VIEW_BROADCAST:
        return broadcast_expand(builder, x, &view->shape);
    default:
        return build_gather(builder, &op_gather, x, view->gather.indices, view->gather.axis);
    }
}

Tensor *tensor_view(Builder *builder, Tensor *base, const View *view) {
    Value *x = tensor_read(builder, base), *value = x ? apply(builder, view, x) : NULL;
    if (!value || value == x)
        return value ? base : NULL;
    if (base->depth == DEEPEST_VIEW)
        refuse(builder, "too-large", "it makes a view of a view, more than %d deep", DEEPEST_VIEW);
    Tensor *tensor = tensor_create(builder, value);
    if (tensor)
        *tensor = (Tensor){value, .base = base, .view = arena_copy(builder->context->arena, view, sizeof *view),
                           .made_from = x, .depth = base->depth + 1};
    return tensor;
}

Tensor *tensor_reshape(Builder *builder, Tensor *base, const Shape *shape) {
    return tensor_view(builder, base, &(View){VIEW_RESHAPE, .shape = *shape});
}

Tensor *tensor_transpose(Builder *builder, Tensor *base, const Ints *permutation) {
    return tensor_view(builder, base, &(View){VIEW_TRANSPOSE, .permutation = *permutation});
}

Value *tensor_read(Builder *builder, Tensor *tensor) {
    if (builder->failed)
        return NULL;
    if (tensor->parts[0])
        return tensor_read(builder, tensor->parts[0]);
    Value *base = tensor->base ? tensor_read(builder, tensor->base) : NULL;
    Value *fresh = base && base != tensor->made_from ? apply(builder, tensor->view, base) : NULL;
    if (fresh) {
        tensor->value = fresh;
        tensor->made_from = base;
    }
    return builder->failed ? NULL : tensor->value;
}

/* `whole`, with `part` in place of the slice. Without a step that is a concatenation, which needs no copy. */
static Value *put_slice(Builder *builder, Value *whole, const SliceAttributes *slice, Value *part, int axis) {
    while (axis < whole->shape.rank && slice->sizes.dims[axis] == whole->shape.dims[axis] && slice->steps.at[axis] == 1)
        axis++;
    if (axis == whole->shape.rank)
        return part;
    Sym start = slice->starts.dims[axis], size = slice->sizes.dims[axis], zero = sym_const(builder->pool, 0);
    Value *indices = NULL;
    if (slice->steps.at[axis] != 1) {
        indices =
            broadcast_with_number(builder, &op_mul, make_arange(builder, size, 0, 1), (double)slice->steps.at[axis]);
        indices = broadcast_add(builder, indices, make_size(builder, start, DTYPE_I64));
    }
    Value *band = indices ? build_gather(builder, &op_gather, whole, indices, axis)
                          : build_slice_axis(builder, whole, axis, start, size);
    band = band ? put_slice(builder, band, slice, part, axis + 1) : NULL;
    if (indices)
        return build_scatter(builder, whole, indices, band, SCATTER_REPLACE, axis);
    Sym end = sym_add(start, size), rest = sym_max(sym_sub(whole->shape.dims[axis], end), zero);
    ValueList parts = {(Value *[3]){0}, 0, 3};
    if (start != zero)
        parts.at[parts.count++] = build_slice_axis(builder, whole, axis, zero, start);
    parts.at[parts.count++] = band;
    if (rest != zero)
        parts.at[parts.count++] = build_slice_axis(builder, whole, axis, end, rest);
    return build_reshape(builder, build_concat(builder, parts.at, parts.count, axis), &whole->shape);
}

/* The value of a base once its view, which repeats no element, has become `part`. */
static Value *put_back(Builder *builder, const View *view, Value *whole, Value *part) {
    switch (view->kind) {
    case VIEW_RESHAPE:
        return build_reshape(builder, part, &whole->shape);
    case VIEW_TRANSPOSE: {
        Ints inverse = ints_inverse(&view->permutation);
        return build_transpose(builder, part, &inverse);
    }
    case VIEW_SLICE:
        return put_slice(builder, whole, &view->slice, part, 0);
    default:
        return build_scatter(builder, whole, view->gather.indices, part, SCATTER_REPLACE, view->gather.axis);
    }
}

void tensor_refuse_state(Builder *builder, const char *name) {
    refuse(builder, "not-inference", "it changes '%s', which cannot be kept between runs", name);
    diagnose_help(&builder->context->diagnostic,
                  "make it a buffer of real numbers that shares no memory, or an input and an output of forward");
}

bool tensor_may_repeat(const Tensor *tensor) {
    for (; tensor->base; tensor = tensor->base)
        if (tensor->view->kind == VIEW_BROADCAST ||
            (tensor->view->kind == VIEW_GATHER && tensor->view->gather.may_repeat))
            return true;
    return false;
}

/* For each element, its place among those of the tensor that owns the memory. */
static Value *addresses(Builder *builder, const Tensor *tensor) {
    const Shape *shape = &tensor->value->shape;
    if (!tensor->base)
        return build_reshape(builder, make_arange(builder, shape_count(builder->pool, shape), 0, 1), shape);
    Value *of_base = addresses(builder, tensor->base);
    return of_base ? apply(builder, tensor->view, of_base) : NULL;
}

/* If a view repeats elements, writing all of it back would let the unwritten copies of an element overwrite the
 * written one. */
static void write_by_address(Builder *builder, Tensor *tensor, Value *value) {
    Tensor *owner = tensor;
    while (owner->base)
        owner = owner->base;
    const Shape *shape = &owner->value->shape;
    Value *flat = build_reshape(builder, owner->value, &(Shape){1, {shape_count(builder->pool, shape)}});
    flat = build_scatter(builder, flat, addresses(builder, tensor), value, SCATTER_REPLACE, 0);
    tensor_write(builder, owner, build_reshape(builder, flat, shape));
}

void tensor_write(Builder *builder, Tensor *tensor, Value *value) {
    Value *old = tensor_read(builder, tensor);
    if (!old || value == old)
        return;
    tensor->is_written = true;
    if (tensor->stored_as && !tensor->may_be_state)
        tensor_refuse_state(builder, tensor->stored_as);
    if (tensor->is_captured)
        refuse(builder, "unsupported-operator", "in a branch or a loop, it writes to a tensor from outside");
    if (tensor->is_reinterpreted && !builder->failed) {
        refuse(builder, "unsupported-operator", "it writes to memory that view(dtype) shows as another type");
        diagnose_help(&builder->context->diagnostic, "write to a clone() of the tensor");
    }
    value = broadcast_fit(builder, build_cast(builder, value, old->dtype), &old->shape, "what is written");
    value = build_broadcast(builder, value, &old->shape);
    if (value && tensor_may_repeat(tensor)) {
        write_by_address(builder, tensor, value);
        return;
    }
    if (value && tensor->base)
        tensor_write(builder, tensor->base, put_back(builder, tensor->view, tensor->base->value, value));
    if (builder->failed)
        return;
    tensor->value = value;
    tensor->made_from = tensor->base ? tensor->base->value : NULL;
}
