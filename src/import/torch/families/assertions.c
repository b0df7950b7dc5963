/* ATen's operators that take a number from a tensor, and those that assert something of numbers. */
#include "import/torch/call.h"

static Value *size_of_axis(Call *call) {
    int axis = attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank);
    return call->builder->failed ? NULL : make_size(call->builder, call->self->shape.dims[axis], DTYPE_I64);
}

static Value *element_count(Call *call) {
    return make_size(call->builder, shape_count(call->builder->pool, &call->self->shape), DTYPE_I64);
}

/* An integer is bound to a symbol here, once, so that every size made from it is known to be the same. */
static Value *item(Call *call) {
    Builder *builder = call->builder;
    Value *x = broadcast_single(builder, call->self, 0, "the input");
    if (!x || !dtype_is_integer(x->dtype))
        return x && dtype_is_float(x->dtype) ? build_cast(builder, x, DTYPE_F64) : x;
    return make_size(builder, call_item_size(call, &call->arguments[0].items.at[0]), DTYPE_I64);
}

static Value *assert_truth(Call *call) {
    Builder *builder = call->builder;
    const Argument *message = call_argument(call, "assert_msg");
    const char *text = message ? json_string_value(message->json.body) : NULL;
    Value *truth = broadcast_single(builder, build_cast(builder, call->self, DTYPE_BOOL), 0, "the condition");
    const Sym *elements = build_elements(builder, truth);
    if (elements && !map_get_pointer(&call->importer->waived, elements[0]))
        (void)ENSURE(builder, elements[0], "invalid-value", "%s", text ? text : "an assertion failed");
    return NULL;
}

static Value *assert_range(Call *call) {
    Sym size = call_item_size(call, &call->arguments[0].items.at[0]);
    Sym low = call_has(call, "min") ? call_size(call, "min", 0) : size;
    Sym high = call_has(call, "max") ? call_size(call, "max", 0) : size;
    (void)ENSURE(call->builder, sym_and(sym_le(low, size), sym_le(size, high)), "invalid-value",
                 "%s is outside the range that the model was exported for", sym_text(size));
    return NULL;
}

/* It only asserts the type that tracing saw. */
static Value *assert_metadata(Call *call) {
    call_ignore(call, "size");
    call_ignore(call, "stride");
    return NULL;
}

static const TorchOperator rows[] = {
    {"_assert_async", AS_GIVEN, assert_truth, NULL},
    {"_assert_scalar", AS_GIVEN, assert_truth, NULL},
    {"_assert_tensor_metadata", AS_GIVEN, assert_metadata, NULL},
    {"_local_scalar_dense", AS_GIVEN, item, NULL},
    {"item", AS_GIVEN, item, NULL},
    {"sym_constrain_range", AS_GIVEN, assert_range, NULL},
    {"sym_constrain_range_for_size", AS_GIVEN, assert_range, NULL},
    {"sym_numel", AS_GIVEN, element_count, NULL},
    {"sym_size", AS_GIVEN, size_of_axis, NULL},
    {"sym_storage_offset", AS_GIVEN, NULL, NULL}, /* the walk drops it */
};

const TorchFamily torch_assertions = {"aten.", rows, COUNT_OF(rows)};
