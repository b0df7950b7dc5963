/* Checks that the type rules of several routines make. */
#include "ops/routines/checks.h"

Status check_rank(Builder *builder, const Value *value, int rank) {
    if (value->shape.rank == rank)
        return STATUS_OK;
    return builder_fail(builder, BAD_SHAPE, "needs an input of rank %d but gets shape %s", rank,
                        shape_of(builder, value));
}

Status check_operand(Builder *builder, const Value *value, DType dtype, int rank, const Sym *sizes) {
    if (value->dtype != dtype)
        return builder_fail(builder, BAD_TYPE, "needs an input of type %s but gets %s", dtype_name(dtype),
                            dtype_name(value->dtype));
    TRY(check_rank(builder, value, rank));
    for (int axis = 0; axis < rank; axis++)
        if (sizes[axis])
            REQUIRE(builder, sym_eq(value->shape.dims[axis], sizes[axis]), BAD_SHAPE,
                    "needs size %s along axis %d of an input of shape %s", sym_text(sizes[axis]), axis,
                    shape_of(builder, value));
    return STATUS_OK;
}

Status check_range(Builder *builder, const char *name, Sym value, int64_t least, Sym most) {
    REQUIRE(builder, sym_and(sym_le(sym_const(builder->pool, least), value), sym_le(value, most)), "invalid-value",
            "%s must be from %d to %s, but is %s", name, (int)least, sym_text(most), sym_text(value));
    return STATUS_OK;
}

Status check_size(Builder *builder, const char *name, Sym value, int64_t least) {
    return check_range(builder, name, value, least, sym_const(builder->pool, SYM_MAX_SIZE));
}
