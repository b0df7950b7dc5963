/* Layers on strings and labels, of any shape. */
#include "layers/strings.h"

#include "ops/routines/strings.h"

#include <string.h>

Value *strings_from_texts(Builder *builder, const Shape *shape, const char *const *texts) {
    int64_t count = shape_static_count(shape);
    Text joined = {.arena = builder->context->arena};
    for (int64_t i = 0; i < count; i++) {
        const char *text = texts[i] ? texts[i] : "";
        if (strchr(text, '\xff')) /* which is also what a decoder makes of a NUL */
            return refuse(builder, "unsupported-type", "a string is not UTF-8, or has a NUL in it");
        text_append(&joined, text, strlen(text) + 1);
    }
    Shape size = {1, {sym_const(builder->pool, (int64_t)joined.length)}};
    Value *bytes = build_constant(builder, DTYPE_U8, &size, text_string(&joined));
    StringsAttributes attributes = {sym_const(builder->pool, count)};
    return build_reshape(builder, build_routine(builder, &op_strings, &bytes, &attributes).at[0], shape);
}

Value *strings_flatten(Builder *builder, Value *x) {
    return builder->failed ? NULL : build_reshape(builder, x, &(Shape){1, {shape_count(builder->pool, &x->shape)}});
}

Value *strings_map(Builder *builder, const OpDef *op, Value *x, Value *other, const void *attributes) {
    Value *operands[] = {strings_flatten(builder, x), other};
    if (builder->failed)
        return NULL;
    return build_reshape(builder, build_routine(builder, op, operands, attributes).at[0], &x->shape);
}

static DType widest(DType dtype) {
    if (dtype == DTYPE_STRING || dtype == DTYPE_U64)
        return dtype;
    return dtype_is_float(dtype) ? DTYPE_F64 : DTYPE_I64;
}

static Value *widen(Builder *builder, Value *x) {
    return builder->failed ? NULL : build_cast(builder, x, widest(x->dtype));
}

Value *strings_from_numbers(Builder *builder, Value *x) {
    return strings_map(builder, &op_format, widen(builder, x), NULL, NULL);
}

Value *strings_to_numbers(Builder *builder, Value *x, DType dtype) {
    return strings_map(builder, &op_parse, x, NULL, &(CastAttributes){widest(dtype)});
}

Value *strings_look_up(Builder *builder, Value *x, Value *keys) {
    if (!builder->failed && x->dtype != keys->dtype)
        return refuse(builder, "type-mismatch", "the input is %s, but the keys are %s", dtype_name(x->dtype),
                      dtype_name(keys->dtype));
    Value *wide_keys = widen(builder, keys);
    return strings_map(builder, &op_look_up, widen(builder, x), wide_keys, NULL);
}
