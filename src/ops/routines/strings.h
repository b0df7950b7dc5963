/* The ops that call the runtime's routines for strings. They are built with build_routine, and runtime/abi.h says what
 * each computes. */
#ifndef TENON_OPS_ROUTINES_STRINGS_H
#define TENON_OPS_ROUTINES_STRINGS_H

#include "ops/routines/routines.h"

typedef struct StringsAttributes {
    Sym count;
} StringsAttributes;

/* count_parts has only the first. */
typedef struct SplitAttributes {
    int64_t cuts;
    Sym width;
} SplitAttributes;

typedef struct CaseAttributes {
    bool upper;
} CaseAttributes;

/* count_parts binds a symbol to the greatest count. parse has CastAttributes. */
extern const OpDef op_strings, op_join, op_count_parts, op_split, op_change_case, op_format, op_parse, op_match,
    op_look_up;

#endif
