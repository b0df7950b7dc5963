/* The control flow of the host program: its entry, regions, guards and branches. */
#include "codegen/host.h"

#include "base/integer.h"
#include "codegen/print.h"
#include "ops/ops.h"

#include <inttypes.h>

/* C compilers take more than linear time over one long function, so a region is cut into several. */
enum { FUNCTION_BYTES = 16 << 10 };
/* Bound values are clamped to this, so that sums of a few of them do not overflow. */
#define MAX_BOUND (INT64_C(1) << 60)

static const Storage *storage_of(const Host *host, const Value *value) {
    return host->plan->storage[value->id];
}

static void put_guard(Host *host, const Node *node) {
    const GuardAttributes *guard = node->attributes;
    SymSet symbols = guard->condition->symbols;
    text_format(host->out, "  if (!(%s))\n    return tn_stop(f, &(AbiFailure)%s, %d, (const char *[]){",
                host_sym(host, guard->condition),
                host_failure(host, &(Failure){node->location, guard->code, guard->message}), symbols.count);
    for (int i = 0; i < symbols.count; i++) {
        text_quote(host->out, symbols.at[i]->name);
        text_put(host->out, ", ");
    }
    text_put(host->out, "0}, (int64_t[]){");
    for (int i = 0; i < symbols.count; i++)
        text_format(host->out, "%s, ", host_sym(host, symbols.at[i]));
    text_put(host->out, "0});\n");
}

/* Such guards are checked before the workspace is sized. */
static bool is_entry_guard(const Host *host, const Node *node) {
    return node->op == &op_guard && node->parent == host->plan->graph->body &&
           plan_knows_at_start(host->plan, ((const GuardAttributes *)node->attributes)->condition);
}

static const char *element_of(const Host *host, const Value *value, int index) {
    return arena_format(host->arena, "%s((%s *)(%s))[%d]", value->dtype == DTYPE_BOOL ? "!!" : "",
                        print_storage_type(value->dtype), host_pointer(host, storage_of(host, value)), index);
}

static void put_bind(Host *host, const Node *node) {
    for (int i = 0; i < node->binds.count; i++) {
        Sym symbol = node->binds.at[i];
        text_format(host->out, "  %s = tn_min(tn_max(%s, %" PRId64 "), %" PRId64 ");\n", host_sym(host, symbol),
                    element_of(host, node->operands[0], i), int_max(symbol->low, -MAX_BOUND),
                    int_min(symbol->high, MAX_BOUND));
    }
}

static void put_copy(Host *host, const Storage *to, const Value *from) {
    host_define(host, to);
    text_format(host->out, "  tn_copy(%s, %s, %s);\n", host_pointer(host, to),
                host_pointer(host, storage_of(host, from)), host_bytes(host, from->dtype, &from->shape));
}

static void put_region(Host *host, const Region *region);

static void put_branch(Host *host, const Node *node, const Region *region) {
    put_region(host, region);
    for (int i = 0; i < node->result_count; i++) {
        const Value *result = node->results[i], *given = region->results.at[i];
        for (int axis = 0; axis < result->shape.rank; axis++)
            if (symset_has(node->binds, result->shape.dims[axis]))
                text_format(host->out, "  %s = %s;\n", host_sym(host, result->shape.dims[axis]),
                            host_sym(host, given->shape.dims[axis]));
        put_copy(host, storage_of(host, result), given);
    }
}

static void put_if(Host *host, const Node *node) {
    text_format(host->out, "  if (%s) {\n", element_of(host, node->operands[0], 0));
    put_branch(host, node, node->regions[0]);
    text_put(host->out, "  } else {\n");
    put_branch(host, node, node->regions[1]);
    text_put(host->out, "  }\n");
}

static void put_node(Host *host, const Node *node) {
    const Action *action = map_get_pointer(&host->plan->actions, node);
    if (action)
        host_launch(host, action);
    else if (node->op == &op_guard && !is_entry_guard(host, node))
        put_guard(host, node);
    else if (node->op == &op_bind)
        put_bind(host, node);
    else if (node->op == &op_if)
        put_if(host, node);
}

/* Writes the nodes as functions, and the calls to them. */
static void put_region(Host *host, const Region *region) {
    Text *caller = host->out;
    Text body = {.arena = host->arena};
    host->out = &body;
    FOR_EACH_NODE (node, region) {
        put_node(host, node);
        if (body.length < (node->next ? FUNCTION_BYTES : 1))
            continue;
        text_format(&host->functions, "\nstatic int32_t part_%d(Frame *f) {\n%s  return 0;\n}\n", host->function_count,
                    text_string(&body));
        text_format(caller, "  TN_TRY(part_%d(f));\n", host->function_count++);
        body.length = 0;
    }
    host->out = caller;
}

static void put_input_sizes(Host *host) {
    const ValueList *inputs = &host->plan->graph->body->parameters;
    for (int i = 0; i < inputs->count; i++)
        for (int axis = 0; axis < inputs->at[i]->shape.rank; axis++)
            if (!sym_is_const(inputs->at[i]->shape.dims[axis]))
                text_format(host->out, "  %s = run->inputs[%d].dims[%d];\n",
                            host_sym(host, inputs->at[i]->shape.dims[axis]), i, axis);
}

static void put_workspace(Host *host) {
    const Plan *plan = host->plan;
    text_format(host->out, "  int64_t bytes[%d] = {0};\n", plan->elastic_count + 1);
    Map written = {.arena = host->arena};
    for (int i = 0; i < plan->transient.count; i++) {
        const Storage *storage = plan->transient.at[i];
        if (storage->kind != STORAGE_ELASTIC)
            continue;
        const char *line = arena_format(host->arena, "  bytes[%d] = tn_max(bytes[%d], %s);\n", storage->number,
                                        storage->number, host_bytes(host, storage->dtype, storage->shape));
        if (!map_get_string(&written, line))
            text_put(host->out, line);
        map_put_string(&written, line, line);
    }
    text_format(host->out, "  TN_TRY(tn_place(f, %" PRId64 ", bytes, %d, f->pointers + %d));\n", plan->fixed_bytes,
                plan->elastic_count, host_first_elastic(host));
}

/* Copies the outputs that no kernel wrote in place: inputs, constants, views and repeats. */
static void put_outputs(Host *host) {
    const ValueList *outputs = &host->plan->graph->body->results;
    for (int i = 0; i < outputs->count; i++) {
        const Value *output = outputs->at[i];
        const Storage *storage = storage_of(host, output);
        if (storage->kind != STORAGE_OUTPUT || storage->number != i)
            put_copy(host, &(Storage){.kind = STORAGE_OUTPUT, .shape = &output->shape, .number = i}, output);
    }
}

const char *host_generate(const Plan *plan, Tasks *tasks) {
    Arena *arena = plan->context->arena;
    Text entry = {.arena = arena};
    Host host = {.plan = plan,
                 .arena = arena,
                 .tasks = tasks,
                 .out = &entry,
                 .functions = {.arena = arena},
                 .symbols = {.arena = arena}};
    put_input_sizes(&host);
    FOR_EACH_NODE (node, plan->graph->body) {
        if (is_entry_guard(&host, node))
            put_guard(&host, node);
    }
    put_workspace(&host);
    put_region(&host, plan->graph->body);
    put_outputs(&host);
    text_format(&host.functions,
                "\n__attribute__((visibility(\"default\"))) int32_t " PROGRAM_ENTRY "(AbiRun *run) {\n"
                "  Frame frame, *f = &frame;\n"
                "  TN_TRY(tn_start(f, run, %d, %d));\n"
                "%s  return 0;\n}\n",
                host.symbol_count, host_pointer_count(&host), text_string(&entry));
    return text_string(&host.functions);
}
