/* The table of TFLite's operators. Each family is a file in families/. */
#ifndef TENON_IMPORT_TFLITE_OPERATORS_H
#define TENON_IMPORT_TFLITE_OPERATORS_H

#include "ir/builder.h"

typedef struct TfliteLayer TfliteLayer;

/* Without the first two, an operator gets real numbers for its quantized inputs, and its results are quantized. */
enum {
    TFLITE_RAW = 1 << 0,    /* it gets and gives tensors as they are stored */
    TFLITE_MOVES = 1 << 1,  /* it only moves elements, and so is raw if its tensors are quantized alike */
    TFLITE_CUSTOM = 1 << 2, /* it is not a builtin */
    TFLITE_HANDLE = 1 << 3, /* its first input names a resource variable, and has no value */
    TFLITE_GAPS = 1 << 4,   /* any of its inputs may be absent */
};

enum { ANY_COUNT = 1 << 20 };

typedef struct TfliteRow {
    const char *name;
    int min_inputs, max_inputs; /* those beyond the minimum may be absent */
    int flags;
    /* Returns the first result, and adds any others to the layer. */
    Value *(*translate)(TfliteLayer *layer);
    const void *detail;
} TfliteRow;

typedef struct TfliteFamily {
    const TfliteRow *rows;
    int count;
} TfliteFamily;

#define TFLITE_FAMILIES(X) \
    X(arithmetic) X(control) X(detection) X(indexing) X(movement) X(networks) X(recurrences) X(reductions) X(sources)
#define X(family) extern const TfliteFamily tflite_##family;
TFLITE_FAMILIES(X)
#undef X

const char *tflite_builtin_name(Arena *arena, int64_t code);
/* NULL if Tenon lacks it. */
const TfliteRow *tflite_find_operator(const char *name, bool is_custom);

#endif
