/* The table of micro-kernels. */
#include "schedule/cpu/gemm/micro_kernel.h"

#define WORD "tn_broadcast_word"
#define WORDS "tn_load_words"
#define BY_BLOCKS (WEIGHTS_QUANTIZED | LEFT_QUANTIZES)

/* Within a method and a type, the first whose needs are met is the best. */
/* clang-format off */
static const MicroKernel micro_kernels[] = {
    {" with float16 weights", METHOD_DIRECT, DTYPE_F32, WEIGHTS_FLOAT16, OPERAND_STRIDED, 1, DTYPE_F16, DTYPE_F32,
     WORD, "tn_load_f16", "tn_multiply_add_f32", 1, 1, 1},
    {" with bfloat16 weights", METHOD_DIRECT, DTYPE_F32, WEIGHTS_BFLOAT16, OPERAND_STRIDED, 1, DTYPE_BF16, DTYPE_F32,
     WORD, "tn_load_bf16", "tn_multiply_add_f32", 1, 1, 1},
    {"", METHOD_DIRECT, DTYPE_F32, 0, OPERAND_STRIDED, 1, DTYPE_F32, DTYPE_F32,
     WORD, WORDS, "tn_multiply_add_f32", 1, 1, 1},
    {" in float64", METHOD_DIRECT, DTYPE_F64, 0, OPERAND_STRIDED, 1, DTYPE_F64, DTYPE_F64,
     "tn_broadcast_double", WORDS, "tn_multiply_add_f64", 1, 1, 1},
    {" in int32", METHOD_DIRECT, DTYPE_I32, 0, OPERAND_STRIDED, 1, DTYPE_I32, DTYPE_I32,
     WORD, WORDS, "tn_multiply_add_i32", 1, 2, 2},

    {" in bfloat16", METHOD_BFLOAT16, DTYPE_F32, HAS_BFLOAT16, OPERAND_PAIRED, 2, DTYPE_U32, DTYPE_F32,
     WORD, WORDS, "tn_dot_vf32", 1, 1, 1},

    {" in int8", METHOD_INT8, DTYPE_U8, HAS_BYTE_DOT, OPERAND_BYTES, 4, DTYPE_I32, DTYPE_I32,
     WORD, WORDS, "tn_dot_vi32", 1, 1, 1},
    {" in int8", METHOD_INT8, DTYPE_U8, HAS_SIGNED_DOT, OPERAND_BYTES, 4, DTYPE_I32, DTYPE_I32,
     WORD, WORDS, "tn_dot_vi32", 2, 4, 2},
    {" in int8 with 7-bit weights", METHOD_INT8, DTYPE_U8, HAS_BYTE_PAIRS | WEIGHTS_SMALL, OPERAND_BYTES, 4, DTYPE_I32,
     DTYPE_I32, WORD, WORDS, "tn_dot_small_bytes", 1, 2, 2},
    {" in int8, widened", METHOD_INT8, DTYPE_U8, WEIGHTS_CONSTANT, OPERAND_SHORTS, 2, DTYPE_U16, DTYPE_I32,
     WORD, "tn_load_byte_pairs", "tn_dot_shorts", 1, 2, 1.1},
    {" in int8, widened", METHOD_INT8, DTYPE_U8, 0, OPERAND_SHORTS, 2, DTYPE_I32, DTYPE_I32,
     WORD, WORDS, "tn_dot_shorts", 1, 2, 1},

    /* Their steps are in quantized_dot.c and weight_only.c. */
    {" in int8", METHOD_WEIGHT_ONLY, DTYPE_F32, BY_BLOCKS | WEIGHTS_4_BIT, OPERAND_BLOCKS, 4, DTYPE_NONE, DTYPE_F32,
     WORD, WORDS, "tn_dot_int16", 2, 3, 1.25},
    {" in int8", METHOD_WEIGHT_ONLY, DTYPE_F32, BY_BLOCKS | HAS_BYTE_DOT, OPERAND_BLOCKS, 4, DTYPE_NONE, DTYPE_F32,
     WORD, WORDS, "tn_dot_vi32", 2, 3, 1.25},
    {" in bounded int8", METHOD_WEIGHT_ONLY, DTYPE_F32, BY_BLOCKS | HAS_BYTE_PAIRS | WEIGHTS_BOUNDED, OPERAND_BLOCKS, 4,
     DTYPE_NONE, DTYPE_F32, WORD, WORDS, "tn_dot_int16", 2, 3, 1.25},
    {" in int8", METHOD_WEIGHT_ONLY, DTYPE_F32, BY_BLOCKS | HAS_BYTE_PAIRS, OPERAND_BLOCKS, 4, DTYPE_NONE, DTYPE_F32,
     WORD, WORDS, "tn_dot_centred_bytes", 2, 3, 1.25},
    {" in int8", METHOD_WEIGHT_ONLY, DTYPE_F32, BY_BLOCKS, OPERAND_BLOCKS, 4, DTYPE_NONE, DTYPE_F32,
     WORD, WORDS, "tn_dot_vi32", 2, 3, 1.25},
    {"", METHOD_WEIGHT_ONLY, DTYPE_F32, WEIGHTS_QUANTIZED, OPERAND_STRIDED, 1, DTYPE_NONE, DTYPE_F32,
     WORD, WORDS, "tn_multiply_add_f32", 1, 1, 1},
};
/* clang-format on */

const MicroKernel *micro_kernel_find(Method method, DType type, unsigned traits) {
    for (const MicroKernel *micro = micro_kernels; micro < micro_kernels + COUNT_OF(micro_kernels); micro++)
        if (micro->method == method && micro->type == type && !(micro->needs & ~traits))
            return micro;
    return NULL;
}

const MicroKernel *micro_kernel_plain(DType type) {
    return micro_kernel_find(type == DTYPE_U8 ? METHOD_INT8 : METHOD_DIRECT, type, 0);
}
