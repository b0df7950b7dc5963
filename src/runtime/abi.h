/* The ABI between generated code and the runtime. This text is embedded in every generated source file.
 * Released artifacts rely on it: structs only grow at their ends, and no field changes its meaning. */
#ifndef TENON_RUNTIME_ABI_H
#define TENON_RUNTIME_ABI_H

#include <stdint.h>

/* A dense row-major tensor, aligned only to its element size. */
typedef struct AbiTensor {
    const void *data;
    const int64_t *dims;
} AbiTensor;

typedef struct AbiElement {
    const void *data;
    const int64_t *dims;
    int64_t rank;
} AbiElement;

enum { ABI_ABSENT = -1 };

/* A sequence or an optional. An optional tensor is a table of one. As an input, a table is an AbiTensor's data. */
typedef struct AbiTable {
    int64_t count; /* or ABI_ABSENT */
    AbiElement at[];
} AbiTable;

/* Why a run stopped, in the user's terms. */
typedef struct AbiFailure {
    const char *code, *layer, *op, *message;
} AbiFailure;

/* The arguments of one parallel loop. */
typedef struct AbiLaunch {
    void *const *buffers;
    const int64_t *sizes;
    int32_t failure; /* 0, or a number that a task stored atomically */
} AbiLaunch;

/* One iteration of a parallel loop. `scratch` is the thread's own, aligned to 64 bytes. */
typedef void (*AbiTask)(AbiLaunch *launch, int64_t task, void *scratch);

/* The routines, as name(operands; parameters) -> results. Indices are int64 and "real" is float32 or float64. Keys are
 * real, int64 or uint64; among them the two zeros are equal, and NaNs are equal and the largest. */
enum {
    /* (keys[rows, n]; k, largest) -> the indices [rows, k] of each row's top k keys, stably sorted */
    ABI_TOP_K = 1,
    /* (bool[n]) -> [n], which starts with the `count` indices of the true elements */
    ABI_NONZERO = 2,
    /* (keys[n, width]; sorted) -> firsts[n], groups[n], sizes[n]. Equal rows form `count` groups, in lexical order or
     * that of their first rows. groups[i] is the group of row i; the others have an entry for each group. Keys may be
     * strings. */
    ABI_UNIQUE = 3,
    /* (boxes[batch, n, 4], scores[batch, classes, n], IoU threshold, score threshold; k) -> int32[batch, classes, k]:
     * the boxes that are kept, best first, and then -1. Operands are float32. A box is its low corner and then its high
     * one. A NaN score threshold admits every box. */
    ABI_NMS = 4,
    /* (real[count, n, n]) -> real[count] */
    ABI_DETERMINANT = 5,
    /* (real[rows, n, 1 or 2]; length, inverse, one-sided) -> real[rows, bins, 1 or 2], as ONNX's DFT */
    ABI_FFT = 6,
    /* (; normal, stream, seeded) -> real[n], standard normal or uniform in [0, 1). The numbers follow from the stream,
     * from how often the step has run and, unless `seeded` is set, from the context's seed. */
    ABI_RANDOM = 7,
    /* (real[batch, h, w, channels], regions[n, 4], images[n]; height, width, samples, largest) ->
     * real[n, height, width, channels], as ONNX's RoiAlign. A region is x, y, width and height, in pixels. */
    ABI_REGION_ALIGN = 8,
    /* (the same; height, width) -> the same, as ONNX's MaxRoiPool */
    ABI_REGION_MAX = 9,
    /* (any tensor) -> its bytes */
    ABI_BITCAST = 10,
    /* (uint8[bytes]; count) -> string[count]: the texts in the bytes, each of which ends with a NUL */
    ABI_STRINGS = 11,
    /* (string[n], string[n]) -> string[n], each pair end to end */
    ABI_JOIN = 12,
    /* (string[n], delimiter[1]; cuts) -> [n]: how many parts ABI_SPLIT finds in each. `count` is the most. */
    ABI_COUNT_PARTS = 13,
    /* (string[n], delimiter[1]; cuts, width) -> string[n, width], as ONNX's StringSplit; cuts < 0 means no limit
     */
    ABI_SPLIT = 14,
    /* (string[n]; upper) -> string[n] */
    ABI_CHANGE_CASE = 15,
    /* (float64, int64 or uint64 [n]) -> string[n] */
    ABI_FORMAT = 16,
    /* (string[n]) -> float64, int64 or uint64 [n] */
    ABI_PARSE = 17,
    /* (string[n], int32[states, 3]) -> bool[n]: whether each matches the states of routines/pattern.h */
    ABI_MATCH = 18,
    /* (wanted[n], keys[k]) -> [n]: the index of the last key that equals each, or -1. Both may be strings. */
    ABI_LOOK_UP = 19,
    /* (real[rows, features], int32 forks[n, 4], real splits[n], int32 roots[trees]) -> the leaves [rows, trees]. A fork
       (an inner node) holds a feature's index, a mask of the outcomes of comparing that feature with its split that
       count as true, and its true and false children. A root or a child is a fork's index, or the bitwise complement of
       a leaf's. */
    ABI_FOREST = 20,
    /* (float32[rows, features], int32 nodes[n, 4], int32 roots[trees]; leaves) -> the leaves [trees, rows]. A node
       holds the bits of a float32 threshold, a feature's index, the next node unless that feature is at most the
       threshold, and the next one if it is. The first nodes are the leaves, which lead to themselves. */
    ABI_THRESHOLDS = 21,
    /* (real[n], real[n]; one of the special functions below) -> real[n] */
    ABI_SPECIAL = 22,

    /* In these, matrices are float64, and k is min(m, n). */
    /* ([count, m, n]) -> L and U in one matrix, and the pivots [count, k] counted from 0, as LAPACK's getrf */
    ABI_LU = 23,
    /* (pivots[count, k]; m) -> [count, m]: the row that those exchanges bring to each place, or m for a bad pivot */
    ABI_ROW_ORDER = 24,
    /* (A[count, m, m], B[count, m, n]; upper, unit diagonal) -> the X of A X = B, for one triangle of A */
    ABI_SUBSTITUTE = 25,
    /* ([count, n, n]) -> the lower Cholesky factor, from the lower triangle */
    ABI_CHOLESKY = 26,
    /* ([count, m, n]) -> R and the reflectors in one matrix, and tau[count, k], as LAPACK's geqrf */
    ABI_QR = 27,
    /* (those two, C[count, m, p]; transposed) -> Q C or Q' C, as LAPACK's ormqr */
    ABI_REFLECT = 28,
    /* (A[count, m, n]) -> J A, whose rows are orthogonal, and the rotation J[count, m, m] */
    ABI_JACOBI = 29,
};

/* Functions of x and y. Where they need one, y is the order or the degree. Bessel functions have order 0 or 1. */
/* clang-format off */
enum {
    ABI_LOG_GAMMA, ABI_POLYGAMMA, ABI_ZETA, ABI_LOWER_GAMMA, ABI_UPPER_GAMMA, ABI_ERFC, ABI_SCALED_ERFC,
    ABI_INVERSE_ERF, ABI_NORMAL_QUANTILE, ABI_BESSEL_J, ABI_BESSEL_Y, ABI_BESSEL_I, ABI_SCALED_BESSEL_I, ABI_BESSEL_K,
    ABI_SCALED_BESSEL_K, ABI_AIRY, ABI_NEXT_AFTER, ABI_MANTISSA, ABI_EXPONENT, ABI_CHEBYSHEV_T, ABI_CHEBYSHEV_U,
    ABI_CHEBYSHEV_V, ABI_CHEBYSHEV_W, ABI_HERMITE, ABI_HERMITE_HE, ABI_LAGUERRE, ABI_LEGENDRE
};
/* clang-format on */

enum { ABI_BELOW = 1, ABI_EQUAL = 2, ABI_ABOVE = 4, ABI_UNORDERED = 8 };

typedef struct AbiOperand {
    void *data;
    const int64_t *dims;
    int32_t dtype, rank;
} AbiOperand;

typedef struct AbiCall {
    int32_t routine;
    const AbiOperand *tensors; /* its operands, then its results */
    const int64_t *parameters;
    int64_t *count;            /* where a routine that counts puts the number; else NULL */
    const AbiFailure *failure; /* recorded if an index among the operands is out of range */
} AbiCall;

typedef struct AbiAppend {
    int32_t output, input, axis;
    const int64_t *dims; /* of the output, which are the input's on every other axis */
    int64_t capacity;    /* the service sets it */
} AbiAppend;

typedef struct AbiRun AbiRun;
typedef struct AbiDeviceRun AbiDeviceRun; /* see device_abi.h */

/* A service that returns NULL or non-zero has recorded why, and the host program then returns non-zero at once. */
typedef struct AbiServices {
    uint64_t size; /* of this table, in bytes */
    /* The context's buffer number `slot`, of at least `bytes` (which may be 0), aligned to 64. Slots are numbered
     * densely from 0 and only grow; growing loses the contents, unless `keep` is set. A size that overflowed arrives
     * as INT64_MAX. */
    void *(*reserve)(AbiRun *run, int32_t slot, int64_t bytes, int32_t keep);
    /* Reports the shape of output `index` and returns where its elements go. Called once for each output. */
    void *(*output)(AbiRun *run, int32_t index, const int64_t *dims);
    /* Runs tasks 0 to count - 1 (there may be none) and waits for them. Each thread starts with the same contiguous
     * share in every launch, so that it finds its data in its cache. A profile charges the time to `step`. */
    int32_t (*launch)(AbiRun *run, int32_t step, AbiTask task, AbiLaunch *launch, int64_t count, int64_t scratch_bytes);
    /* Records a failure, with the current values of the named symbolic sizes, and returns non-zero. */
    int32_t (*fail)(AbiRun *run, const AbiFailure *failure, int32_t count, const char *const *names,
                    const int64_t *values);
    /* Runs a routine. A profile charges the time to `step`. */
    int32_t (*call)(AbiRun *run, int32_t step, const AbiCall *call);
    /* Copies a sequence or an optional to output `index`, in place of a call of `output`. */
    int32_t (*output_table)(AbiRun *run, int32_t index, const AbiTable *table);
    /* In place of `output`, for an output that continues an input which nothing else reads. The memory that it returns
     * holds the input's elements already. It is laid out as if the axis had `append->capacity` positions. */
    void *(*append)(AbiRun *run, AbiAppend *append);
} AbiServices;

struct AbiRun {
    const AbiServices *services;
    const char *weights;     /* page-aligned */
    const AbiTensor *inputs; /* the runtime has checked them against the signature */
    AbiDeviceRun *device;    /* only for a GPU's model */
    const char *packed;      /* the weights that were packed at load; aligned to 64 */
    int64_t threads;         /* that launches may run on; 0 means 1 */
};

/* A range of AbiRun.weights or of AbiRun.packed. */
typedef struct AbiWeight {
    int64_t offset, bytes;
    int32_t is_packed, is_last_use;
} AbiWeight;

/* A parallel loop that makes one packed weight. It needs no sizes and no scratch. The loader runs an array of them in
 * order, up to one that has no task. */
typedef struct AbiPacking {
    AbiTask task;
    int64_t count, buffer_count;
    const AbiWeight *buffers;
} AbiPacking;

/* The host program of a code variant: 0 on success. */
typedef int32_t (*AbiEntry)(AbiRun *run);

#endif
