/* The routines that the runtime library has. A model that is linked into a program lists only those that it calls. */
#include "runtime/routines/routine.h"

const RoutineRow runtime_routines[] = {
    {ABI_TOP_K, &routine_top_k},
    {ABI_NONZERO, &routine_nonzero},
    {ABI_UNIQUE, &routine_unique},
    {ABI_NMS, &routine_nms},
    {ABI_DETERMINANT, &routine_determinant},
    {ABI_FFT, &routine_fft},
    {ABI_RANDOM, &routine_random},
    {ABI_REGION_ALIGN, &routine_region_align},
    {ABI_REGION_MAX, &routine_region_max},
    {ABI_BITCAST, &routine_bitcast},
    {ABI_STRINGS, &routine_strings},
    {ABI_JOIN, &routine_join},
    {ABI_COUNT_PARTS, &routine_count_parts},
    {ABI_SPLIT, &routine_split},
    {ABI_CHANGE_CASE, &routine_change_case},
    {ABI_FORMAT, &routine_format},
    {ABI_PARSE, &routine_parse},
    {ABI_MATCH, &routine_match},
    {ABI_LOOK_UP, &routine_look_up},
    {ABI_FOREST, &routine_forest},
    {ABI_THRESHOLDS, &routine_thresholds},
    {0, NULL},
};
