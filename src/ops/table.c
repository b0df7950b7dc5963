/* The table of all ops. */
#include "ops/core/containers.h"
#include "ops/custom/custom.h"
#include "ops/define.h"
#include "ops/routines/matrices.h"
#include "ops/routines/strings.h"

#define X(NAME, text) &op_##text,
/* clang-format off */
static const OpDef *const all_ops[] = {
    &op_constant, &op_symbols, &op_iota,
    EXPR_UNARY_LIST(X) EXPR_BINARY_LIST(X) EXPR_COMPARE_LIST(X)
    &op_fma, &op_select, &op_cast, &op_demote, &op_quantize, &op_dequantize,
    &op_reshape, &op_transpose, &op_broadcast, &op_slice, &op_concat, &op_pad, &op_gather, &op_gather_elements,
    &op_custom,
    &op_reduce, &op_pool, &op_matmul, &op_conv,
    &op_scatter, &op_scan,
    &op_top_k, &op_nonzero, &op_unique, &op_nms, &op_determinant, &op_fft, &op_random, &op_region_align,
    &op_region_max, &op_bitcast, &op_forest, &op_thresholds, &op_special,
    &op_lu, &op_row_order, &op_substitute, &op_cholesky, &op_qr, &op_reflect, &op_jacobi,
    &op_strings, &op_join, &op_count_parts, &op_split, &op_change_case, &op_format, &op_parse, &op_match, &op_look_up,
    &op_guard, &op_bind, &op_if, &op_loop,
    &op_sequence, &op_sequence_insert, &op_sequence_append, &op_sequence_erase, &op_sequence_at, &op_sequence_length,
    &op_sequence_join, &op_optional, &op_absent, &op_optional_has, &op_optional_get,
};
/* clang-format on */

const OpTable op_table = {.ops = all_ops, .count = COUNT_OF(all_ops), .guard = &op_guard, .fold = fold_node};
