/* The names of element types in generated code. */
#include "codegen/print/types.h"

typedef struct TypeNames {
    const char *suffix, *storage;
} TypeNames;

static const TypeNames types[] = {
    [DTYPE_F32] = {"f32", "float"},
    [DTYPE_F64] = {"f64", "double"},
    [DTYPE_BOOL] = {"bool", "uint8_t"},
    [DTYPE_I8] = {"i8", "int8_t"},
    [DTYPE_U8] = {"u8", "uint8_t"},
    [DTYPE_I16] = {"i16", "int16_t"},
    [DTYPE_U16] = {"u16", "uint16_t"},
    [DTYPE_I32] = {"i32", "int32_t"},
    [DTYPE_U32] = {"u32", "uint32_t"},
    [DTYPE_I64] = {"i64", "int64_t"},
    [DTYPE_U64] = {"u64", "uint64_t"},
    [DTYPE_F16] = {"f16", "uint16_t"},
    [DTYPE_STRING] = {"string", "uint64_t"},
    [DTYPE_BF16] = {"bf16", "uint16_t"},
    [DTYPE_I4] = {"i4", "uint8_t"},
    [DTYPE_U4] = {"u4", "uint8_t"},
    [DTYPE_I2] = {"i2", "uint8_t"},
    [DTYPE_U2] = {"u2", "uint8_t"},
    [DTYPE_F4E2M1] = {"f4e2m1", "uint8_t"},
    [DTYPE_F8E8M0] = {"f8e8m0", "uint8_t"},
    [DTYPE_F8E4M3FN] = {"f8e4m3fn", "uint8_t"},
    [DTYPE_F8E4M3FNUZ] = {"f8e4m3fnuz", "uint8_t"},
    [DTYPE_F8E5M2] = {"f8e5m2", "uint8_t"},
    [DTYPE_F8E5M2FNUZ] = {"f8e5m2fnuz", "uint8_t"},
};

const char *print_storage_type(DType dtype) {
    return types[dtype].storage;
}

const char *print_type_suffix(DType dtype) {
    return types[dtype].suffix;
}
