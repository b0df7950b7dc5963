/* The part of the host program that drives a GPU, through runtime/device/device.h. On a CPU, the transfers write
 * nothing. */
#include "codegen/host/device.h"

#include "codegen/host/expression.h"
#include "ops/ops.h"

#include <inttypes.h>

static const char *place_at(const Host *host, const Storage *storage, const char *offset) {
    const char *area = "AREA_SLOT", *number = "TN_WORKSPACE_SLOT";
    if (storage->kind == STORAGE_INPUT || storage->kind == STORAGE_OUTPUT) {
        area = storage->kind == STORAGE_INPUT ? "AREA_INPUT" : "AREA_OUTPUT";
        number = arena_format(host->arena, "%d", storage->number);
    } else if (storage->kind == STORAGE_WEIGHT) {
        area = "AREA_WEIGHTS";
        number = "0";
    } else if (storage->kind == STORAGE_POOLED) {
        number = arena_format(host->arena, "f->pooled[%d].slot", storage->number);
    }
    return arena_format(host->arena, "{%s, %s, %s}", area, number, offset);
}

static const char *offset_of(const Host *host, const Storage *storage) {
    if (storage->kind == STORAGE_INPUT_SIZED)
        return arena_format(host->arena, "(char *)%s - f->workspace", host_pointer(host, storage));
    bool is_part = storage->kind == STORAGE_WEIGHT || storage->kind == STORAGE_FIXED;
    return arena_format(host->arena, "%" PRId64, is_part ? storage->offset : 0);
}

const char *host_place(const Host *host, const Storage *storage, const char *offset) {
    return place_at(host, storage, offset ? offset : offset_of(host, storage));
}

void host_reserve_on_device(Host *host, const Storage *storage, const char *bytes, bool keep) {
    if (host_is_gpu(host))
        text_format(host->out, "  TN_TRY(device_reserve(f->run, (Place)%s, %s, %d));\n",
                    host_place(host, storage, NULL), bytes, keep);
}

void host_copy_bytes(Host *host, const Storage *to, const char *skipped, const Value *from, const char *bytes) {
    if (!host_is_gpu(host)) {
        text_format(host->out, "  tn_copy((char *)(%s) + %s, %s, %s);\n", host_pointer(host, to), skipped,
                    host_data(host, from), bytes);
        return;
    }
    const char *offset = arena_format(host->arena, "%s + %s", offset_of(host, to), skipped);
    text_format(host->out, "  TN_TRY(device_copy(f->run, (Place)%s, (Place)%s, %s));\n", place_at(host, to, offset),
                host_place(host, host_storage(host, from), NULL), bytes);
}

/* Returns the number of the step. */
static int add_transfer(const Host *host, const Value *value, const char *layers, const char *direction) {
    Program *program = host->plan->program;
    int64_t count = shape_static_count(&value->shape);
    LIST_PUSH(host->arena, program->steps,
              (Step){.layers = layers        ? layers
                               : value->node ? value->node->location->layer
                                             : "",
                     .algorithm = direction,
                     .bytes = count > 0 ? dtype_bytes(value->dtype, count) : 0,
                     .node = value->node});
    return program->steps.count - 1;
}

void host_send(Host *host, const Value *value) {
    const Storage *storage = host_storage(host, value);
    if (!host_is_gpu(host) || value->kind != KIND_TENSOR || !storage->is_read_on_device)
        return;
    text_format(host->out, "  TN_TRY(device_send(f->run, %d, (Place)%s, %s, %s));\n",
                add_transfer(host, value, value->name, "transfer to the device"), host_place(host, storage, NULL),
                host_data(host, value), host_bytes(host, value->dtype, &value->shape));
}

static bool is_made_on_host(const Host *host, const Value *value) {
    while (value_producer(value, &op_reshape) && !value->constant_depth)
        value = value->node->operands[0];
    const Node *node = value->node;
    return node && !node->fused && !map_get_pointer(&host->plan->actions, node) &&
           ((node->op->kind == OP_HOST && !node->region_count) || node->op == &op_symbols);
}

static void put_download(Host *host, const char *function, const Value *value, const Storage *storage,
                         const char *name) {
    text_format(host->out, "  TN_TRY(%s(f->run, %d, %s, (Place)%s, %s));\n", function,
                add_transfer(host, value, name, "transfer to the host"), host_pointer(host, storage),
                host_place(host, storage, NULL), host_bytes(host, value->dtype, &value->shape));
}

void host_fetch(Host *host, const Value *value) {
    const Storage *storage = host_storage(host, value);
    if (host_is_gpu(host) && value->kind == KIND_TENSOR && storage->kind != STORAGE_WEIGHT &&
        !is_made_on_host(host, value))
        put_download(host, "device_fetch", value, storage, value->name);
}

void host_deliver(Host *host, int number) {
    const Graph *graph = host->plan->graph;
    const Value *output = graph->body->results.at[number];
    if (host_is_gpu(host) && output->kind == KIND_TENSOR)
        put_download(host, "device_deliver", output, &(Storage){.kind = STORAGE_OUTPUT, .number = number},
                     graph->output_names.at[number]);
}
