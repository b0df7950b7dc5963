/* Traces a value that must be known to compile back to the inputs that it comes from. */
#include "import/inputs.h"
#include "layers/checks.h"

#include <string.h>

bool import_is_in_need(const Diagnostic *diagnostic) {
    return !strcmp(diagnostic->code, "needs-shape") || !strcmp(diagnostic->code, "needs-constant");
}

typedef struct Trace {
    Builder *builder;
    ImportNeeds *needs;
    Map seen;
    ValueList pending;
    Text flags;
} Trace;

static bool first_visit(Trace *trace, const void *item) {
    bool seen = map_get_pointer(&trace->seen, item);
    map_put_pointer(&trace->seen, item, item);
    return !seen;
}

static void follow_value(Trace *trace, Value *value) {
    if (!value->constant_depth && first_visit(trace, value))
        LIST_PUSH(trace->seen.arena, trace->pending, value);
}

static void follow_node(Trace *trace, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        follow_value(trace, node->operands[i]);
    for (int i = 0; i < node->region_count; i++)
        for (int j = 0; j < node->regions[i]->results.count; j++)
            follow_value(trace, node->regions[i]->results.at[j]);
}

static void need_shape(Trace *trace, const Value *input) {
    if (!first_visit(trace, input->name))
        return;
    LIST_PUSH(trace->seen.arena, trace->needs->shapes, input->name);
    text_format(&trace->flags, " --shape %s=SIZES", input->name);
}

static void follow_symbol(Trace *trace, Sym symbol) {
    for (const Region *region = trace->builder->region; region; region = region->parent) {
        FOR_EACH_NODE (node, region)
            if (symset_has(node->binds, symbol))
                follow_node(trace, node);
        for (int i = 0; !region->parent && i < region->parameters.count; i++) {
            const Value *input = region->parameters.at[i];
            for (int axis = 0; axis < input->shape.rank; axis++)
                if (input->shape.dims[axis] == symbol)
                    need_shape(trace, input);
        }
    }
}

static void follow_sizes(Trace *trace, const Sym *sizes, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        for (int j = 0; j < sizes[i]->symbols.count; j++)
            if (first_visit(trace, sizes[i]->symbols.at[j]))
                follow_symbol(trace, sizes[i]->symbols.at[j]);
}

static void finish(Trace *trace, const char *what) {
    while (trace->pending.count) {
        const Value *value = trace->pending.at[--trace->pending.count];
        follow_sizes(trace, value->shape.dims, value->shape.rank);
        if (value->elements) {
            follow_sizes(trace, value->elements, shape_static_count(&value->shape));
        } else if (value->node) {
            follow_node(trace, value->node);
        } else if (value->name && value->kind == KIND_TENSOR) {
            LIST_PUSH(trace->seen.arena, trace->needs->constants, value->name);
            text_format(&trace->flags, " --const %s=VALUES", value->name);
        }
    }
    const ImportNeeds *needs = trace->needs;
    const char *code = needs->constants.count ? "needs-constant"
                       : needs->shapes.count  ? "needs-shape"
                                              : "unsupported-value";
    refuse(trace->builder, code, "%s must be known to compile, not only at run time", what);
    if (trace->flags.length)
        diagnose_help(&trace->builder->context->diagnostic, "compile with%s", text_string(&trace->flags));
}

static Trace trace_create(Builder *builder, ImportNeeds *needs) {
    Arena *arena = builder->context->arena;
    return (Trace){builder, needs, .seen.arena = arena, .flags.arena = arena};
}

void inputs_need_value(Builder *builder, ImportNeeds *needs, Value *value, const char *what) {
    if (builder->failed)
        return;
    Trace trace = trace_create(builder, needs);
    follow_value(&trace, value);
    finish(&trace, what);
}

void inputs_need_sizes(Builder *builder, ImportNeeds *needs, const Shape *sizes, const char *what) {
    if (builder->failed)
        return;
    Trace trace = trace_create(builder, needs);
    follow_sizes(&trace, sizes->dims, sizes->rank);
    finish(&trace, what);
}

void inputs_need_rank(Builder *builder, ImportNeeds *needs) {
    if (builder->failed)
        return;
    Trace trace = trace_create(builder, needs);
    const Region *body = builder->region;
    while (body->parent)
        body = body->parent;
    for (int i = 0; i < body->parameters.count; i++)
        if (body->parameters.at[i]->shape.rank == ANY_RANK)
            need_shape(&trace, body->parameters.at[i]);
    finish(&trace, "the one rank of the tensors in its input");
}
