/* Adds nodes to a region, inferring the type of each.
 *
 * Failure is sticky, so that calls can nest: after the first error every call returns NULL and the diagnostic stays.
 * The caller checks builder_status once it has built a layer, and before it looks inside a value. */
#ifndef TENON_IR_BUILDER_H
#define TENON_IR_BUILDER_H

#include "ir/op.h"

enum { WHOLE_TENSOR = -1 };

/* One dimension of a value, or its whole shape if `axis` is WHOLE_TENSOR. */
typedef struct ValueAxis {
    const Value *value;
    int axis;
} ValueAxis;

struct Builder {
    Context *context;
    Pool *pool;
    Region *region;
    const Location *location; /* of the nodes and errors that follow */
    bool failed;
    bool trusted;        /* the graph's guards exist already, as when a pass rebuilds it: add no more */
    ValueAxis blamed[2]; /* the dimensions whose mismatch caused the failure, if they are known */
};

typedef struct NodeSpec {
    const OpDef *op;
    Value *const *operands;
    int operand_count;
    const void *attributes; /* copied, but not what they point to */
    Region *const *regions; /* op->region_count of them */
} NodeSpec;

Builder builder_create(Context *context, Region *region);
MUST_CHECK Status builder_status(const Builder *builder);

/* Infers a node's types and appends it, without folding. */
Node *build_node(Builder *builder, const NodeSpec *spec);
/* The same for an op with one result and no regions, but folded where its value is known. */
Value *build_value(Builder *builder, const OpDef *op, Value *const *operands, int operand_count,
                   const void *attributes);

/* For type rules. */
Value *node_add_result(Builder *builder, Node *node, DType dtype, const Shape *shape);
/* A new symbol that `node` binds when it runs. */
Sym node_bind_symbol(Builder *builder, Node *node, int64_t low, int64_t high);

/* Fails at the current location, unless the builder has failed already. Returns STATUS_FAILED. */
Status builder_fail(Builder *builder, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Fails if `condition` is known to be false, and adds a guard if it is unknown. */
MUST_CHECK Status builder_require(Builder *builder, Sym condition, const char *code, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Call before requiring `condition`: if it is known to be false, the error will say where these sizes came from. The
 * second value may be NULL. */
void builder_blame(Builder *builder, Sym condition, ValueAxis first, ValueAxis second);
/* Whether `condition` is known to hold, or an earlier guard in this region or an outer one has checked it. */
bool builder_knows(const Builder *builder, Sym condition);

/* TRY(builder_require(...)), with the message formatted only if it may be needed. */
#define REQUIRE(builder, condition, ...)                          \
    do {                                                          \
        Sym required = (condition);                               \
        if (!builder_knows(builder, required))                    \
            TRY(builder_require(builder, required, __VA_ARGS__)); \
    } while (0)

#endif
