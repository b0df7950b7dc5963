/* The part of the host program that names sizes and tensors, and launches kernels on them. */
#include "codegen/host/host.h"

#include "codegen/print/print.h"

#include <inttypes.h>

const char *host_bytes(Host *host, DType dtype, const Shape *shape) {
    Shape fixed = {0};
    const char *count = "1";
    for (int axis = 0; axis < shape->rank; axis++) {
        if (sym_is_const(shape->dims[axis]))
            fixed.dims[fixed.rank++] = shape->dims[axis];
        else
            count = arena_format(host->arena, "tn_size(%s, %s)", count, host_sym(host, shape->dims[axis]));
    }
    return arena_format(host->arena, "tn_bytes(tn_size(%s, %" PRId64 "), %d)", count, shape_static_count(&fixed),
                        dtype_bits(dtype));
}

/* frame->pointers holds the outputs, and then the elastic parts of the workspace. */
int host_first_elastic(const Host *host) {
    return host->plan->graph->body->results.count;
}

int host_pointer_count(const Host *host) {
    return host_first_elastic(host) + host->plan->elastic_count;
}

/* The frame's field that the offset of a weight, or of a tensor of static size, counts from. */
static const char *base_of(const Storage *storage) {
    return storage->kind == STORAGE_FIXED ? "workspace" : storage->is_packed ? "packed" : "weights";
}

const char *host_pointer(const Host *host, const Storage *storage) {
    int place = storage->number;
    switch (storage->kind) {
    case STORAGE_INPUT:
        return arena_format(host->arena, "(void *)f->run->inputs[%d].data", place);
    case STORAGE_WEIGHT:
    case STORAGE_FIXED:
        return arena_format(host->arena, "f->%s + %" PRId64, base_of(storage), storage->offset);
    case STORAGE_POOLED:
        return arena_format(host->arena, "f->pooled[%d].data", place);
    case STORAGE_ELASTIC:
        place += host_first_elastic(host);
        break;
    case STORAGE_OUTPUT:
        break;
    }
    return arena_format(host->arena, "f->pointers[%d]", place);
}

const char *host_data(const Host *host, const Value *value) {
    return host_pointer(host, host_storage(host, value));
}

const char *host_element(Host *host, const Value *value, int index) {
    if (value->elements)
        return arena_format(host->arena, "(%s)", host_sym(host, value->elements[index]));
    return arena_format(host->arena, "%s((%s *)(%s))[%d]", value->dtype == DTYPE_BOOL ? "!!" : "",
                        print_storage_type(value->dtype), host_data(host, value), index);
}

const char *host_failure(const Host *host, const Failure *failure) {
    const char *fields[] = {failure->code, failure->location->layer, failure->location->op, failure->message};
    Text text = {.arena = host->arena};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        text_put(&text, i ? ", " : "{");
        text_quote(&text, fields[i]);
    }
    text_put(&text, "}");
    return text_string(&text);
}

const char *host_syms(Host *host, const Sym *values, int count) {
    Text text = {.arena = host->arena};
    for (int i = 0; i < count; i++)
        text_format(&text, "%s%s", i ? ", " : "(int64_t[]){", host_sym(host, values[i]));
    text_put(&text, count ? "}" : "0");
    return text_string(&text);
}

static void define_storage(Host *host, const Storage *storage, DType dtype, const Shape *shape) {
    if (storage->kind != STORAGE_OUTPUT && storage->kind != STORAGE_POOLED)
        return;
    const char *bytes = host_bytes(host, dtype, shape);
    if (storage->kind == STORAGE_OUTPUT)
        text_format(host->out, "  TN_TRY(!(%s = tn_output(f, %d, %s)));\n", host_pointer(host, storage),
                    storage->number, host_syms(host, shape->dims, shape->rank));
    else
        text_format(host->out, "  TN_TRY(tn_reserve(f, %d, %s, 0));\n", storage->number, bytes);
    host_reserve_on_device(host, storage, bytes, false);
}

void host_define(Host *host, const Storage *storage, const Value *value) {
    define_storage(host, storage, value->dtype, &value->shape);
}

void host_copy(Host *host, const Storage *to, const Value *from) {
    if (to == host_storage(host, from))
        return;
    if (from->kind != KIND_TENSOR) {
        text_format(host->out, "  TN_TRY(tn_%s_table(f, %d, %s));\n", to->kind == STORAGE_OUTPUT ? "output" : "copy",
                    to->number, host_data(host, from));
        return;
    }
    host_define(host, to, from);
    host_copy_bytes(host, to, "0", from, host_bytes(host, from->dtype, &from->shape));
}

void host_assign(Host *host, Sym symbol, Sym value) {
    const char *target = host_sym(host, symbol);
    text_format(host->out, "  %s = %s;\n", target, host_sym(host, value));
}

static const Storage *storage_of(const Action *action, const Buffer *buffer) {
    int i = 0;
    while (&action->kernel->tensors.at[i]->buffer != buffer)
        i++;
    return action->tensors[i];
}

static void add_step(const Host *host, const Action *action, const Launch *launch) {
    const PrintedFunction *printed = &launch->printed;
    Text layers = {.arena = host->arena};
    for (const Location *place = action->kernel->location; place; place = place->also)
        text_format(&layers, "%s%s", layers.length ? ", " : "", place->layer);
    Step step = {text_string(&layers),
                 launch->algorithm,
                 launch->flops,
                 0,
                 action->kernel->key,
                 action->kernel->result->node,
                 host->plan->tasks->bodies.at[launch->task]};
    for (int i = 0; i < printed->buffers.count && !printed->sizes.count; i++) {
        const Storage *storage = storage_of(action, printed->buffers.at[i]);
        int64_t count = shape_static_count(storage->shape);
        count = launch->reach && launch->reach < count ? launch->reach : count;
        step.bytes += count > 0 ? dtype_bytes(storage->dtype, count) : 0;
    }
    LIST_PUSH(host->arena, host->plan->program->steps, step);
}

/* A launch, as a function whose parameters are what differs between like layers: the step and the tensors' offsets. A
 * long model has few such functions, and a call costs the C compiler far less than a launch does. */
typedef struct Launcher {
    Text parameters, arguments, body;
} Launcher;

static void put_buffer(const Host *host, Launcher *launcher, const Storage *storage, int index) {
    text_put(&launcher->body, index ? ", " : "");
    if (storage->kind != STORAGE_WEIGHT && storage->kind != STORAGE_FIXED) {
        text_put(&launcher->body, host_is_gpu(host) ? host_place(host, storage, NULL) : host_pointer(host, storage));
        return;
    }
    text_format(&launcher->parameters, ", int64_t at%d", index);
    text_format(&launcher->arguments, ", %" PRId64, storage->offset);
    if (host_is_gpu(host))
        text_put(&launcher->body, host_place(host, storage, arena_format(host->arena, "at%d", index)));
    else
        text_format(&launcher->body, "f->%s + at%d", base_of(storage), index);
}

/* Returns the name of the function, which is written unless an equal one has been. */
static const char *define_launcher(Host *host, const Launcher *launcher) {
    const char *body = text_string(&launcher->body), *name = map_get_string(&host->launchers, body);
    if (name)
        return name;
    name = arena_format(host->arena, "launch_%zu", host->launchers.count);
    map_put_string(&host->launchers, body, name);
    text_format(&host->functions, "\nstatic int32_t %s(Frame *f, int32_t step%s) {\n  return %s;\n}\n", name,
                text_string(&launcher->parameters), body);
    return name;
}

static void put_buffers(const Host *host, Launcher *launcher, const Action *action, const PrintedFunction *printed) {
    for (int i = 0; i < printed->buffers.count; i++)
        put_buffer(host, launcher, storage_of(action, printed->buffers.at[i]), i);
}

static void put_cpu_launch(Host *host, Launcher *launcher, const Action *action, const Launch *launch) {
    const PrintedFunction *printed = &launch->printed;
    Text *body = &launcher->body;
    text_format(body, "tn_launch(f, step, task_%d, %s, %s, (void *[]){", launch->task, host_sym(host, launch->count),
                host_sym(host, launch->scratch_bytes));
    put_buffers(host, launcher, action, printed);
    text_format(body, "}, %s, ", host_syms(host, printed->sizes.at, printed->sizes.count));
    for (int i = 0; i < printed->failures.count; i++)
        text_format(body, "%s%s", i ? ", " : "(AbiFailure[]){", host_failure(host, printed->failures.at[i]));
    text_put(body, printed->failures.count ? "})" : "0)");
}

static void put_gpu_launch(Host *host, Launcher *launcher, const Action *action, const Launch *launch) {
    const PrintedFunction *printed = &launch->printed;
    text_format(&launcher->body, "device_launch(f->run, &(DeviceLaunch){step, %d, %s, %d, %d, (Place[]){", launch->task,
                host_sym(host, launch->count), printed->buffers.count, printed->sizes.count);
    put_buffers(host, launcher, action, printed);
    text_format(&launcher->body, "}, %s, %d})", host_syms(host, printed->sizes.at, printed->sizes.count),
                printed->failures.count ? host->device_failure_count : -1);
    for (int i = 0; i < printed->failures.count; i++, host->device_failure_count++)
        text_format(&host->device_failures, "%s,\n  ", host_failure(host, printed->failures.at[i]));
}

static void launch_stage(Host *host, const Action *action, const Launch *launch) {
    Launcher launcher = {{.arena = host->arena}, {.arena = host->arena}, {.arena = host->arena}};
    (host_is_gpu(host) ? put_gpu_launch : put_cpu_launch)(host, &launcher, action, launch);
    text_format(host->out, "  TN_TRY(%s(f, %d%s));\n", define_launcher(host, &launcher),
                host->plan->program->steps.count, text_string(&launcher.arguments));
    add_step(host, action, launch);
}

void host_launch(Host *host, const Action *action) {
    const Kernel *kernel = action->kernel;
    for (int i = 0; i < kernel->tensors.count; i++) {
        const Tensor *tensor = kernel->tensors.at[i];
        if (tensor->kind == TENSOR_TEMPORARY)
            define_storage(host, action->tensors[i], tensor->table.dtype, &tensor->table.shape);
        else if (tensor->value == kernel->result)
            host_define(host, action->tensors[i], kernel->result);
    }
    for (int i = 0; i < kernel->stages.count; i++)
        launch_stage(host, action, &action->launches[i]);
}
