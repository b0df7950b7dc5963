/* Writes the function. Each node is raised alone, up to the first that gives a size at run time, has regions, or has no
 * tensor for a result. That node and all after it become one opaque call, and so do the guards before it. */
#include "import/relay/raise/raiser.h"
#include "import/relay/relay.h"
#include "ir/text/text.h"

#include <stdlib.h>
#include <string.h>

typedef LIST(const Node *) Nodes;

typedef struct Function {
    Raiser raiser;
    Map labels;  /* of values, as the text refers to them */
    Map calls;   /* the Raised of each value that needs one */
    Map tensors; /* the label of each named weight */
    ValueList dynamic_inputs;
    Text parameters, body;
    NamedWeights *constants;
    int label_count;
} Function;

/* Constants. */

Value *raise_constant(Raiser *raiser, DType dtype, const Shape *shape, const void *data) {
    Value *value = value_create(raiser->context, dtype, shape);
    value->constant_depth = 1;
    value->data = data;
    return value;
}

/* A short list of integers may have been read as sizes too, and so cannot be replaced. */
const NamedWeight *raise_weight(const Raiser *raiser, const Value *value) {
    const NamedWeight *weight = value->data ? map_get_pointer(&raiser->weights, value->data) : NULL;
    if (!weight || weight->value.dtype != value->dtype || weight->value.count != shape_static_count(&value->shape))
        return NULL;
    return value->dtype == DTYPE_I64 && value->elements ? NULL : weight;
}

static bool is_weighted(Raiser *raiser, const Value *value, int depth) {
    enum { DEEPEST = 200 };
    static const bool answers[] = {false, true};
    const bool *known = map_get_pointer(&raiser->weighted, value);
    if (known)
        return *known;
    const Node *node = value->data ? value->folded_from : value->node;
    bool found = raise_weight(raiser, value);
    for (int i = 0; node && i < node->operand_count && !found && depth < DEEPEST; i++)
        found = node->operands[i]->constant_depth && is_weighted(raiser, node->operands[i], depth + 1);
    map_put_pointer(&raiser->weighted, value, &answers[found]);
    return found;
}

const Node *raise_origin(Raiser *raiser, const Value *value) {
    if (!value->data)
        return value->node;
    return !raise_weight(raiser, value) && is_weighted(raiser, value, 0) ? value->folded_from : NULL;
}

static const char *new_label(Function *function) {
    return arena_format(function->raiser.arena, "%%%d", function->label_count++);
}

static const char *add_parameter(Function *function, const Value *value) {
    const char *label = new_label(function);
    text_format(&function->parameters, "%s: Tensor[(", label);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Sym size = value->shape.dims[axis];
        if (!sym_is_const(size) && !map_get_pointer(&function->raiser.symbols, size))
            map_put_pointer(&function->raiser.symbols, size, arena_format(function->raiser.arena, "s%d", size->id));
        text_format(&function->parameters, "%s,",
                    sym_is_const(size) ? sym_text(size)
                                       : (const char *)map_get_pointer(&function->raiser.symbols, size));
    }
    text_format(&function->parameters, "), %s], ", dtype_name(value->dtype));
    return label;
}

/* Makes a parameter of a constant, unless it is computed from a named weight. */
static bool label_constant(Function *function, const Value *value) {
    Raiser *raiser = &function->raiser;
    const NamedWeight *weight = raise_weight(raiser, value);
    Shape stored =
        weight ? shape_from_ints(raiser->context->pool, weight->value.dims, weight->value.rank) : value->shape;
    if (!value->data || raise_origin(raiser, value) || !shape_equal(&stored, &value->shape))
        return false;
    const char *label = weight ? map_get_pointer(&function->tensors, weight) : NULL;
    if (!label) {
        NamedWeight constant = {{weight ? weight->value.input : "", value->dtype, stored.rank,
                                 .count = shape_static_count(&stored), .data = value->data},
                                NULL};
        for (int axis = 0; axis < stored.rank; axis++)
            constant.value.dims[axis] = stored.dims[axis]->value;
        LIST_PUSH(raiser->arena, *function->constants, constant);
        map_put_pointer(&function->tensors, weight ? (const void *)weight : value,
                        label = add_parameter(function, value));
    }
    map_put_pointer(&function->labels, value, label);
    return true;
}

/* Opaque calls. */

typedef struct Capture {
    Arena *arena;
    Map seen;
    ValueList values;
} Capture;

static void capture(Capture *outer, Value *const *values, int count, bool is_defined) {
    for (int i = 0; i < count; i++) {
        if (!is_defined && !map_get_pointer(&outer->seen, values[i]))
            LIST_PUSH(outer->arena, outer->values, values[i]);
        map_put_pointer(&outer->seen, values[i], values[i]);
    }
}

static void capture_node(Capture *outer, const Node *node) {
    capture(outer, node->operands, node->operand_count, false);
    for (int i = 0; i < node->region_count; i++) {
        const Region *region = node->regions[i];
        capture(outer, region->parameters.at, region->parameters.count, true);
        FOR_EACH_NODE (inner, region)
            capture_node(outer, inner);
        capture(outer, region->results.at, region->results.count, false);
    }
    capture(outer, node->results, node->result_count, true);
}

/* The dynamic inputs are its first operands, since they give the symbols their values. */
static Raised opaque_call(Function *function, const Nodes *nodes, const ValueList *results) {
    Arena *arena = function->raiser.arena;
    Graph *graph = graph_create(function->raiser.context);
    Capture outer = {arena, {.arena = arena}, {0}};
    capture(&outer, function->dynamic_inputs.at, function->dynamic_inputs.count, false);
    for (int i = 0; i < nodes->count; i++) {
        Node *copy = arena_copy(arena, nodes->at[i], sizeof *copy);
        copy->next = NULL;
        region_append(graph->body, copy);
        capture_node(&outer, copy);
    }
    capture(&outer, results->at, results->count, false);
    graph->body->parameters = outer.values;
    for (int i = 0; i < results->count; i++)
        graph_add_output(function->raiser.context, graph, arena_format(arena, "result%d", i), results->at[i]);
    Text ir = {.arena = arena}, form = ir, rest = ir;
    graph_print(&ir, graph, PRINT_COMPLETE);
    text_put(&form, "tenon.ir(");
    for (int i = 0; i < outer.values.count; i++)
        text_put(&form, "$, ");
    text_put(&rest, "text=\"");
    for (const char *c = text_string(&ir); *c; c++)
        text_format(&rest, "%s%c", strchr("\"\\\n", *c) ? "\\" : "", *c == '\n' ? 'n' : *c);
    text_put(&rest, "\")");
    return (Raised){text_string(&form), text_string(&rest), outer.values};
}

/* The body. */

static void write_call(Function *function, const Raised *call, Value *const *results, int count) {
    const char *label = new_label(function);
    int next = 0;
    text_format(&function->body, "  %s = ", label);
    for (const char *c = call->form; *c; c++) {
        if (*c == '$' && next < call->operands.count)
            text_put(&function->body, map_get_pointer(&function->labels, call->operands.at[next++]));
        else
            text_append(&function->body, c, 1);
    }
    text_format(&function->body, "%s;\n", call->rest ? call->rest : "");
    for (int i = 0; i < count; i++)
        map_put_pointer(&function->labels, results[i],
                        count == 1 ? label : arena_format(function->raiser.arena, "%s.%d", label, i));
}

static int compare_ages(const void *a, const void *b) {
    return (*(Value *const *)a)->id - (*(Value *const *)b)->id;
}

/* Writes the calls that these values need. A value is younger than its operands, so their ages order the calls. */
static void write_values(Function *function, const ValueList *values) {
    Raiser *raiser = &function->raiser;
    ValueList pending = {0}, needed = {0};
    for (int i = values->count - 1; i >= 0; i--)
        LIST_PUSH(raiser->arena, pending, values->at[i]);
    while (pending.count) {
        Value *value = pending.at[--pending.count];
        if (map_get_pointer(&function->labels, value) || map_get_pointer(&function->calls, value) ||
            label_constant(function, value))
            continue;
        Raised call = raise_call(raiser, value);
        if (!call.form) {
            const Node *node = raise_origin(raiser, value);
            call = opaque_call(function, &(Nodes){&node, .count = 1}, &(ValueList){node->results, .count = 1});
        }
        map_put_pointer(&function->calls, value, arena_copy(raiser->arena, &call, sizeof call));
        LIST_PUSH(raiser->arena, needed, value);
        for (int i = call.operands.count - 1; i >= 0; i--)
            LIST_PUSH(raiser->arena, pending, call.operands.at[i]);
    }
    /* A weight in another shape, which a call may have made up just now, needs only the weight. */
    for (int pass = 0; pass < 2 && needed.count; pass++) {
        qsort((void *)needed.at, (size_t)needed.count, sizeof *needed.at, compare_ages);
        for (int i = 0; i < needed.count; i++)
            if ((raise_weight(raiser, needed.at[i]) ? 0 : 1) == pass)
                write_call(function, map_get_pointer(&function->calls, needed.at[i]), &needed.at[i], 1);
    }
}

static bool is_number_tensor(const Value *value) {
    return value->kind == KIND_TENSOR && value->dtype != DTYPE_STRING;
}

static bool stands_alone(const Node *node) {
    return node->result_count == 1 && is_number_tensor(node->results[0]) && !node->binds.count && !node->region_count &&
           !node->op->has_effect;
}

static void write_body(Function *function, const Region *body) {
    Arena *arena = function->raiser.arena;
    Nodes guards = {0}, late = {0};
    FOR_EACH_NODE (node, body) {
        if (node->op == &op_guard && !late.count)
            LIST_PUSH(arena, guards, node);
        else if (!stands_alone(node) || (late.count && !node->results[0]->constant_depth))
            LIST_PUSH(arena, late, node);
    }
    if (guards.count && function->dynamic_inputs.count) {
        Raised call = opaque_call(function, &guards, &function->dynamic_inputs);
        write_call(function, &call, function->dynamic_inputs.at, function->dynamic_inputs.count);
    }
    Raised last = late.count ? opaque_call(function, &late, &body->results) : (Raised){.operands = body->results};
    write_values(function, &last.operands);
    if (late.count)
        write_call(function, &last, body->results.at, body->results.count);
    text_put(&function->body, body->results.count == 1 ? "  " : "  (");
    for (int i = 0; i < body->results.count; i++)
        text_format(&function->body, "%s%s", i ? ", " : "",
                    (const char *)map_get_pointer(&function->labels, body->results.at[i]));
    text_put(&function->body, body->results.count == 1 ? "\n" : ")\n");
}

Status relay_raise(Context *context, const Graph *graph, const NamedWeights *weights, Text *text,
                   NamedWeights *constants) {
    Arena *arena = context->arena;
    Map empty = {.arena = arena};
    Function function = {.raiser = {context, arena, empty, empty, empty}, .constants = constants};
    function.labels = function.calls = function.tensors = empty;
    function.parameters.arena = function.body.arena = arena;
    const Region *body = graph->body;
    bool fits = !graph->states.count;
    for (int i = 0; i < body->results.count; i++)
        fits &= is_number_tensor(body->results.at[i]);
    for (int i = weights->count - 1; i >= 0; i--)
        if (weights->at[i].value.count)
            map_put_pointer(&function.raiser.weights, weights->at[i].value.data, &weights->at[i]);
    for (int i = 0; i < body->parameters.count; i++) {
        Value *input = body->parameters.at[i];
        fits &= is_number_tensor(input);
        if (fits)
            map_put_pointer(&function.labels, input, add_parameter(&function, input));
        if (fits && shape_static_count(&input->shape) < 0)
            LIST_PUSH(arena, function.dynamic_inputs, input);
    }
    if (!fits) {
        diagnose(&context->diagnostic, "not-offered",
                 "Relay has no form for a model that keeps state, or takes or gives strings or sequences");
        return diagnose_help(&context->diagnostic, "build it as it is, or change it in its framework");
    }
    write_body(&function, body);
    text_format(text, "def @main(%s) {\n%s}\n", text_string(&function.parameters), text_string(&function.body));
    return STATUS_OK;
}
