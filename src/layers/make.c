/* Makes small shapes, lists of axes, and tensors that hold sizes or indices. */
#include "layers/make.h"

Shape make_ones_shape(Pool *pool, int rank) {
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = sym_const(pool, 1);
    return shape;
}

Ints make_axes(int begin, int end) {
    Ints axes = {0};
    for (int axis = begin; axis < end; axis++)
        axes.at[axes.count++] = axis;
    return axes;
}

Value *make_size(Builder *builder, Sym size, DType dtype) {
    return build_cast(builder, build_symbols(builder, DTYPE_I64, &(Shape){0}, &size), dtype);
}

Value *make_list(Builder *builder, DType dtype, int64_t count, const void *data) {
    return build_constant(builder, dtype, &(Shape){1, {sym_const(builder->pool, count)}}, count ? data : "");
}

Value *make_arange(Builder *builder, Sym count, int axis, int rank) {
    Shape shape = make_ones_shape(builder->pool, rank);
    shape.dims[axis] = count;
    return build_iota(builder, &shape, axis);
}
