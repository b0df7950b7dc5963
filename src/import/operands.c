/* Steps that importers share before and after they translate a node. */
#include "import/operands.h"

#include "layers/low_precision.h"

Status check_operand_count(Builder *builder, const char *noun, int count, int least, int most) {
    if (count >= least && count <= most)
        return STATUS_OK;
    int limit = count < least ? least : most;
    const char *bound = least == most ? "" : count < least ? "at least " : "at most ";
    return builder_fail(builder, "invalid-model", "it takes %s%d %s%s, but has %d", bound, limit, noun,
                        limit == 1 ? "" : "s", count);
}

DType promote_operands(Builder *builder, Value **operands, int count) {
    DType dtype = operands[0]->dtype;
    for (int i = 0; i < count; i++)
        if (operands[i])
            operands[i] = low_precision_widen(builder, operands[i]);
    return dtype;
}

Value *demote_result(Builder *builder, Value *result, DType dtype) {
    return result && result->dtype == dtype_compute(dtype) ? build_demote(builder, result, dtype) : result;
}
