/* The core operators, their attributes, and a function to build each.
 *
 * Attributes are explicit and axes are never negative. Element-wise operands have equal rank and type, and along
 * each axis they have the result's size or the constant size 1. Convolution and pooling are channels-last. */
#ifndef TENON_OPS_OPS_H
#define TENON_OPS_OPS_H

#include "ir/builder.h"
#include "loop/sum.h"

extern const OpTable op_table;

/* Sources. */

typedef struct ConstantAttributes {
    DType dtype;
    Shape shape;
    const void *data;
} ConstantAttributes;

/* A small integer or bool tensor whose elements are Syms. */
typedef struct SymbolsAttributes {
    DType dtype;
    Shape shape;
    const Sym *elements;
} SymbolsAttributes;

/* Each element is its own int64 coordinate along `axis`. */
typedef struct IotaAttributes {
    Shape shape;
    int64_t axis;
} IotaAttributes;

extern const OpDef op_constant, op_symbols, op_iota;

enum { MAX_SYMBOLIC_ELEMENTS = 64 }; /* integer and bool tensors up to this size carry Value.elements when known */

Value *build_constant(Builder *builder, DType dtype, const Shape *shape, const void *data); /* borrows `data` */
Value *build_scalar(Builder *builder, DType dtype, int rank, Scalar value);                 /* every size is 1 */
Value *build_number(Builder *builder, const Value *like, double value); /* a scalar with the type and rank of `like` */
Value *build_symbols(Builder *builder, DType dtype, const Shape *shape, const Sym *elements); /* copies `elements` */
Value *build_iota(Builder *builder, const Shape *shape, int axis);

/* Element-wise ops. One for each operator of loop/operators.h, which is its `detail`: op_add, op_exp, op_lt and so on.
 * An integer division by zero fails the run. */

#define X(NAME, text) extern const OpDef op_##text;
EXPR_UNARY_LIST(X)
EXPR_BINARY_LIST(X)
EXPR_COMPARE_LIST(X)
#undef X

typedef struct CastAttributes {
    DType dtype;
} CastAttributes;

/* fma(a, b, c) is a * b + c in floats, rounded once or twice.
 * demote(x) gives a float32 the type float16 or bfloat16. Like the result of any arithmetic in those types, and unlike
 *     that of a cast, it need not be rounded until it is stored.
 * quantize(x, scale, zero) is saturate(round(x / scale) + zero), of zero's type.
 * dequantize(x, scale, zero) is (x - zero) * scale, of scale's type. */
extern const OpDef op_fma, op_select, op_cast, op_demote, op_quantize, op_dequantize;

/* Whether running `node` can fail the run. */
bool node_can_fail(const Node *node);
/* Whether `node` is a power or a transcendental function, other than the exponential. */
bool is_costly(const Node *node);

Value *build_unary(Builder *builder, const OpDef *op, Value *a);
Value *build_binary(Builder *builder, const OpDef *op, Value *a, Value *b);
Value *build_ternary(Builder *builder, const OpDef *op, Value *a, Value *b, Value *c);
Value *build_cast(Builder *builder, Value *a, DType dtype);
/* Converts the result of an operator that was computed in a wider type: by demote if that applies, else by a cast. */
Value *build_demote(Builder *builder, Value *a, DType dtype);

/* Data movement. */

/* Of reshape and broadcast. Broadcast keeps the rank; each size of its operand is the target's or 1, which may be
 * known only at run time. */
typedef struct ShapeAttributes {
    Shape shape;
} ShapeAttributes;

/* Axis i of the result is axis permutation[i] of the operand. */
typedef struct TransposeAttributes {
    Ints permutation;
} TransposeAttributes;

/* Element i of the result is element starts + i * steps of the operand. Nothing is clamped; a step is not 0. */
typedef struct SliceAttributes {
    Shape starts, sizes;
    Ints steps;
} SliceAttributes;

typedef struct AxisAttributes {
    int64_t axis;
} AxisAttributes;

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP } PadMode;

/* pad(x, fill): `fill` has one element, of any rank, and only PAD_CONSTANT reads it. Pads are not negative: importers
 * slice first. They may exceed the axis. */
typedef struct PadAttributes {
    Shape before, after;
    PadMode mode;
} PadAttributes;

/* concat, gather(x, indices) and gather_elements(x, indices) have AxisAttributes and ONNX's meanings. Negative indices
 * count from the end, and one out of range fails the run. */
extern const OpDef op_reshape, op_transpose, op_broadcast, op_slice, op_concat, op_pad, op_gather, op_gather_elements;

Value *build_reshape(Builder *builder, Value *a, const Shape *shape);
Value *build_transpose(Builder *builder, Value *a, const Ints *permutation);
Value *build_broadcast(Builder *builder, Value *a, const Shape *shape);
Value *build_slice(Builder *builder, Value *a, const SliceAttributes *slice);
Value *build_slice_axis(Builder *builder, Value *a, int axis, Sym start, Sym size);
Value *build_concat(Builder *builder, Value *const *parts, int count, int axis);
Value *build_pad(Builder *builder, Value *a, Value *fill, const PadAttributes *pad);
/* Whether `node` is a gather from a constant table of 256 bytes by uint8s, which cannot fail and has a vector form. */
bool is_look_up(const Node *node);
/* Where an index of a gather points along its axis, which is not empty. A bad one fails the run, and is clamped. */
Expr gather_position(const Node *node, Expr index);
Value *build_gather(Builder *builder, const OpDef *op, Value *a, Value *indices, int axis);

/* Reductions. Softmax, norms, means and argmax are built from these, and fusion puts them together again. */

typedef enum { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MIN, REDUCE_MAX } ReduceKind;

/* The axes, in rising order, stay with size 1. On bools, min is "all" and max is "any". */
typedef struct ReduceAttributes {
    ReduceKind kind;
    Ints axes;
} ReduceAttributes;

/* A sliding window over the spatial axes of [batch, spatial..., channels]. Each list has an entry for each of them.
 * A result's size is (size + before + after - (kernel - 1) * dilation - 1) / stride + 1; pads are not negative. */
typedef struct Window {
    Ints kernel, strides, dilations;
    Shape before, after;
} Window;

/* Padding is ignored. An average pool divides a REDUCE_SUM by a count that it computes itself. */
typedef struct PoolAttributes {
    ReduceKind kind;
    Window window;
} PoolAttributes;

extern const OpDef op_reduce, op_pool;

Value *build_reduce(Builder *builder, Value *a, ReduceKind kind, const Ints *axes);
Value *build_pool(Builder *builder, Value *a, ReduceKind kind, const Window *window);

/* Contractions. They have no bias: an add follows, and is fused. The operands have one type, or else are
 * uint8 and int8, and the result int32.
 *
 * matmul([batch..., m, k], [batch..., k, n]): equal ranks of at least 2; batch axes broadcast as element-wise ones do.
 * conv([batch, spatial..., channels], [outputs, channels / groups, kernel...]) is [batch, spatial..., outputs]. The
 * weights' shape is static. */
typedef struct ConvAttributes {
    Window window;
    int64_t groups;
} ConvAttributes;

extern const OpDef op_matmul, op_conv;

typedef struct MatmulAttributes {
    bool
        may_quantize; /* where the right operand is quantized, a schedule may quantize blocks of the left one to int8 */
} MatmulAttributes;

Value *build_matmul(Builder *builder, Value *a, Value *b, bool may_quantize);
Value *build_conv(Builder *builder, Value *a, Value *weights, const ConvAttributes *conv);

/* Ops that compute their elements sequentially. */

typedef enum { SCATTER_REPLACE, SCATTER_SUM, SCATTER_PRODUCT, SCATTER_MIN, SCATTER_MAX } ScatterKind;

/* scatter(x, indices, updates) is x, with each update replacing, or being combined with, the element that gather(x,
 * indices) would read in its place. They apply in row-major order. Indices are as in gather. */
typedef struct ScatterAttributes {
    ScatterKind kind;
    int64_t axis;
} ScatterAttributes;

typedef enum { SCAN_SUM, SCAN_PRODUCT, SCAN_LOG_SUM_EXP, SCAN_MIN, SCAN_MAX } ScanKind;

/* Running totals along an axis. An exclusive one leaves out the element at its own place. */
typedef struct ScanAttributes {
    ScanKind kind;
    int64_t axis;
    bool exclusive, reverse;
} ScanAttributes;

extern const OpDef op_scatter, op_scan;

Value *build_scatter(Builder *builder, Value *a, Value *indices, Value *updates, ScatterKind kind, int axis);
Value *build_scan(Builder *builder, Value *a, const ScanAttributes *scan);
/* Their arithmetic, for schedules. */
ExprOp scatter_combiner(ScatterKind kind, DType dtype); /* of any kind but SCATTER_REPLACE */
/* The total may be of a wider type than the terms. The rest is NULL, unless the scan is a long float32 sum. */
Sum scan_start(Pool *pool, const Node *node);
Sum scan_step(ScanKind kind, Sum sum, Expr term);

/* Ops of the host program. Those that call routines are in ops/routines/routines.h.
 *
 * guard has GuardAttributes and no result.
 * bind(x) has no result. It binds a new symbol to each element of an integer or bool tensor of static shape; those of
 *     node->binds are in element order.
 * if(condition) runs its first region when the one bool is true, else its second, and returns that region's results.
 *     The regions agree in result types and ranks. A size in which they differ, or that uses a symbol bound inside
 *     them, is a new symbol that the node binds.
 * loop(initial...) runs its body for each value of the body's counter. The body's parameters are the carried values.
 *     It yields their next values, and then any number of tensors to stack. The results are the last carried values,
 *     and the stacks, whose first axis counts the iterations. A carried size either stays as it is, or is a symbol that
 *     the body binds. A stacked tensor that changes its shape fails the run. */
extern const OpDef op_guard, op_bind, op_if, op_loop;

typedef struct LoopAttributes {
    bool conditional; /* the first carried value is one bool, and no iteration starts once it is false */
} LoopAttributes;

/* The elements of a small integer or bool tensor: those that are known, or else symbols bound at run time. */
const Sym *build_elements(Builder *builder, Value *a);
Node *build_if(Builder *builder, Value *condition, Region *then, Region *otherwise);
Node *build_loop(Builder *builder, const ValueList *initial, Region *body, bool conditional);

#endif
