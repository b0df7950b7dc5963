/* What the C source of a custom operator sees. The compiler supplies this header itself. */
#ifndef TENON_OPERATOR_H
#define TENON_OPERATOR_H

#include <stdint.h>

/* A dense row-major tensor, aligned to its element size. */
typedef struct tenon_operand {
    void *data;
    const int64_t *dims;
    int64_t count; /* of elements; it may be 0 */
    int32_t dtype; /* a tenon_dtype: numbered as in ONNX */
    int32_t rank;
} tenon_operand;

/* Each list is in the order of the operator's declaration. All of it is valid only during the call. */
typedef struct tenon_call {
    const tenon_operand *inputs, *attributes; /* their elements must not be changed */
    const tenon_operand *outputs;             /* every element must be written; they overlap nothing else */
    int32_t input_count, attribute_count, output_count;
} tenon_call;

/* Returns NULL, or a message in static memory with which the run fails. Several contexts may call it at once, and a
 * call whose outputs are not used may be left out. */
typedef const char *tenon_operator(const tenon_call *call);

#endif
