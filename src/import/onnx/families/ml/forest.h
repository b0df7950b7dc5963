/* Decision trees in the form that the runtime's routine walks. */
#ifndef TENON_IMPORT_ONNX_FAMILIES_ML_FOREST_H
#define TENON_IMPORT_ONNX_FAMILIES_ML_FOREST_H

#include "import/onnx/families/ml/ml.h"

enum { FEATURE, OUTCOMES, IF_TRUE, IF_FALSE, FORK_FIELDS };
/* ONNX's modes are <=, <, >=, >, == and !=. */
enum { MODE_EQUAL = 4, MODE_COUNT = 6 };

enum { MOST_FEATURES = 1 << 30 };

/* A child is a fork's index, or the bitwise complement of a leaf's. */
typedef struct Fork {
    int32_t fields[FORK_FIELDS];
} Fork;

typedef struct Forest {
    LIST(Fork) forks;
    LIST(double) splits;
    int given, leaves; /* how many branch nodes and leaves the model has */
} Forest;

int32_t forest_outcomes(int mode, bool is_missing_true);
/* Returns 0 after a failure. `what` is such as "a leaf". */
int32_t forest_check_index(Builder *builder, int64_t index, int64_t count, const char *what);
/* [trees, rows]: the leaf that each row of `x` reaches from each root. */
Value *forest_walk(Builder *builder, const Forest *forest, Value *x, const int32_t *roots, int count);

#endif
