/* The outline of the host program: its entry, regions and guards. */
#include "codegen/host/entry.h"

#include "base/integer.h"
#include "codegen/host/containers.h"
#include "codegen/host/control.h"
#include "codegen/host/custom.h"
#include "codegen/host/device.h"
#include "codegen/host/expression.h"
#include "codegen/host/launch.h"
#include "codegen/host/routine.h"
#include "codegen/host/statement.h"
#include "ops/ops.h"

#include <inttypes.h>

/* C compilers take more than linear time over one long function, so a region is cut into several. */
enum { FUNCTION_BYTES = 16 << 10 };
/* Bound values are clamped to this, so that sums of a few of them do not overflow. */
#define MAX_BOUND (INT64_C(1) << 60)

static void put_guard(Host *host, const Node *node) {
    const GuardAttributes *guard = node->attributes;
    host_check(host, guard->condition, &(Failure){node->location, guard->code, guard->message});
}

/* Such guards are checked before the workspace is sized. */
static bool is_entry_guard(const Host *host, const Node *node) {
    return node->op == &op_guard && node->parent == host->plan->graph->body &&
           plan_knows_at_start(host->plan, ((const GuardAttributes *)node->attributes)->condition);
}

static void put_bind(Host *host, const Node *node) {
    if (!node->operands[0]->elements)
        host_fetch(host, node->operands[0]);
    for (int i = 0; i < node->binds.count; i++) {
        Sym symbol = node->binds.at[i];
        text_format(host->out, "  %s = tn_min(tn_max(%s, %" PRId64 "), %" PRId64 ");\n", host_sym(host, symbol),
                    host_element(host, node->operands[0], i), int_max(symbol->low, -MAX_BOUND),
                    int_min(symbol->high, MAX_BOUND));
    }
}

static void put_symbols(Host *host, const Value *value) {
    host_define(host, host_storage(host, value), value);
    for (int i = 0; i < shape_static_count(&value->shape); i++)
        text_format(host->out, "  ((%s *)(%s))[%d] = %s;\n", print_storage_type(value->dtype), host_data(host, value),
                    i, host_element(host, value, i));
    host_send(host, value);
}

static void put_call(Host *host, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        host_fetch(host, node->operands[i]);
    (node->op->routine         ? host_call_routine
     : node->op->on_containers ? host_container_op
                               : host_call_custom)(host, node);
    for (int i = 0; i < node->result_count; i++)
        host_send(host, node->results[i]);
}

static RegionWriter put_region;

static void put_node(Host *host, const Node *node) {
    const Action *action = map_get_pointer(&host->plan->actions, node);
    if (action && action->kernel)
        host_launch(host, action);
    else if (node->op == &op_symbols && !node->fused)
        put_symbols(host, node->results[0]);
    else if (node->op == &op_guard && !is_entry_guard(host, node))
        put_guard(host, node);
    else if (node->op == &op_bind)
        put_bind(host, node);
    else if (node->op == &op_if)
        host_if(host, node, put_region);
    else if (node->op == &op_loop)
        host_loop(host, node, put_region);
    else if (node->op->routine || node->op == &op_custom || node->op->on_containers)
        put_call(host, node);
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
    text_format(host->out, "  int64_t bytes[%d] = {0};\n", plan->input_sized_count + 1);
    Map written = {.arena = host->arena};
    for (int i = 0; i < plan->transient.count; i++) {
        const Storage *storage = plan->transient.at[i];
        if (storage->kind != STORAGE_INPUT_SIZED)
            continue;
        const char *line = arena_format(host->arena, "  bytes[%d] = tn_max(bytes[%d], %s);\n", storage->number,
                                        storage->number, host_bytes(host, storage->dtype, storage->shape));
        if (!map_get_string(&written, line))
            text_put(host->out, line);
        map_put_string(&written, line, line);
    }
    text_format(host->out, "  TN_TRY(tn_place(f, %" PRId64 ", bytes, %d, f->pointers + %d));\n", plan->fixed_bytes,
                plan->input_sized_count, host_first_input_sized(host));
    host_reserve_on_device(host, &(Storage){.kind = STORAGE_FIXED}, "f->workspace_bytes", false);
    for (int i = 0; i < plan->graph->body->parameters.count; i++)
        host_send(host, plan->graph->body->parameters.at[i]);
}

/* Copies the outputs that no kernel wrote in place: inputs, constants, views and repeats. */
static void put_outputs(Host *host) {
    const ValueList *outputs = &host->plan->graph->body->results;
    for (int i = 0; i < outputs->count; i++) {
        const Value *output = outputs->at[i];
        const Storage *storage = host_storage(host, output);
        if (storage->kind != STORAGE_OUTPUT || storage->number != i)
            host_copy(host, &(Storage){.kind = STORAGE_OUTPUT, .number = i}, output);
    }
    for (int i = 0; i < outputs->count; i++)
        host_deliver(host, i);
}

/* On a GPU, the entry lets the device's code start and finish the run. */
static void put_entry(Host *host, const char *statements) {
    static const char entry[] = "__attribute__((visibility(\"default\"))) int32_t " PROGRAM_ENTRY "(AbiRun *run)";
    text_format(&host->functions,
                "\n%s {\n"
                "  Frame frame, *f = &frame;\n"
                "  TN_TRY(tn_start(f, run, %d, %d, %d));\n"
                "%s  return 0;\n}\n",
                host_is_gpu(host) ? "static int32_t program(AbiRun *run)" : entry, host->symbol_count,
                host_pointer_count(host), host->plan->pooled_count, statements);
    if (host_is_gpu(host))
        text_format(&host->functions,
                    "\n%s {\n  return device_run(run, program);\n}\n\nconst AbiFailure device_failures[] = {%s{0}};\n",
                    entry, text_string(&host->device_failures));
}

const char *host_generate(const Plan *plan) {
    Arena *arena = plan->context->arena;
    Text entry = {.arena = arena};
    Host host = {.plan = plan,
                 .arena = arena,
                 .out = &entry,
                 .functions = {.arena = arena},
                 .symbols = {.arena = arena},
                 .launchers = {.arena = arena},
                 .device_failures = {.arena = arena}};
    put_input_sizes(&host);
    FOR_EACH_NODE (node, plan->graph->body) {
        if (is_entry_guard(&host, node))
            put_guard(&host, node);
    }
    put_workspace(&host);
    put_region(&host, plan->graph->body);
    put_outputs(&host);
    put_entry(&host, text_string(&entry));
    /* As tn_start lays it out. */
    plan->program->frame_bytes = INT64_C(8) * (host.symbol_count + host_pointer_count(&host) + 2 * plan->pooled_count);
    return text_string(&host.functions);
}
