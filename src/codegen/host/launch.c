/* Kernel launches in the host program. */
#include "codegen/host/launch.h"

#include "codegen/host/device.h"
#include "codegen/host/expression.h"
#include "codegen/host/statement.h"

#include <inttypes.h>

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
    bool is_static = true;
    for (int i = 0; i < printed->buffers.count; i++) {
        const Storage *storage = storage_of(action, printed->buffers.at[i]);
        int64_t count = shape_static_count(storage->shape);
        is_static &= count >= 0;
        count = launch->reach && launch->reach < count ? launch->reach : count;
        step.bytes += count > 0 ? dtype_bytes(storage->dtype, count) : 0;
    }
    step.bytes = is_static ? step.bytes : 0;
    LIST_PUSH(host->arena, host->plan->program->steps, step);
}

/* A launch, as a function whose parameters are what differs between similar layers: the step, the tensors' offsets or
 * numbers, and the capacities of KV caches.
 * A long model has few such functions, and a call costs the C compiler far less than a launch does. */
typedef struct Launcher {
    Text parameters, arguments, body;
    int count; /* of the parameters */
} Launcher;

static const char *add_parameter(const Host *host, Launcher *launcher, const char *argument) {
    const char *name = arena_format(host->arena, "at%d", launcher->count++);
    text_format(&launcher->parameters, ", int64_t %s", name);
    text_format(&launcher->arguments, ", %s", argument);
    return name;
}

static void put_buffer(const Host *host, Launcher *launcher, const Storage *storage, int index) {
    text_put(&launcher->body, index ? ", " : "");
    if (host_is_gpu(host) && storage->kind != STORAGE_WEIGHT && storage->kind != STORAGE_FIXED) {
        text_put(&launcher->body, host_place(host, storage, NULL));
        return;
    }
    const char *at = add_parameter(host, launcher, arena_format(host->arena, "%" PRId64, host_position(host, storage)));
    text_put(&launcher->body, host_is_gpu(host) ? host_place(host, storage, at) : host_pointer_at(host, storage, at));
}

static bool is_split(const Launch *launch, Sym size) {
    for (int i = 0; i < launch->splits.count; i++)
        if (launch->splits.at[i].parts == size)
            return true;
    return false;
}

static void put_sizes(Host *host, Launcher *launcher, const Launch *launch) {
    const PrintedFunction *printed = &launch->printed;
    for (int i = 0; i < printed->sizes.count; i++) {
        Sym size = printed->sizes.at[i];
        const char *text = host_sym(host, size);
        if (size->kind == SYM_SYMBOL && !plan_knows_at_start(host->plan, size) && !is_split(launch, size))
            text = add_parameter(host, launcher, text);
        text_format(&launcher->body, "%s%s", i ? ", " : "(int64_t[]){", text);
    }
    text_put(&launcher->body, printed->sizes.count ? "}" : "0");
}

/* Returns the name of the function, which is written unless an equal one has been. */
static const char *define_launcher(Host *host, const Launcher *launcher) {
    const char *body = text_string(&launcher->body), *name = map_get_string(&host->launchers, body);
    if (name)
        return name;
    name = arena_format(host->arena, "launch_%zu", host->launchers.count);
    map_put_string(&host->launchers, body, name);
    text_format(&host->functions, "\nstatic int32_t %s(Frame *f, int32_t step%s) {\n%s;\n}\n", name,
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
    for (int i = 0; i < launch->splits.count; i++) {
        const Split *split = &launch->splits.at[i];
        map_put_pointer(&host->symbols, split->parts, arena_format(host->arena, "parts%d", i));
        text_format(body, "  int64_t parts%d = tn_split(f, %s, %d);\n", i,
                    host_syms(host, (Sym[]){split->least, split->most, split->others, split->worth}, 4),
                    split->per_thread);
    }
    text_format(body, "  return tn_launch(f, step, task_%d, %s, %s, (void *[]){", launch->task,
                host_sym(host, launch->count), host_sym(host, launch->scratch_bytes));
    put_buffers(host, launcher, action, printed);
    text_put(body, "}, ");
    put_sizes(host, launcher, launch);
    text_put(body, ", ");
    for (int i = 0; i < printed->failures.count; i++)
        text_format(body, "%s%s", i ? ", " : "(AbiFailure[]){", host_failure(host, printed->failures.at[i]));
    text_put(body, printed->failures.count ? "})" : "0)");
}

static void put_gpu_launch(Host *host, Launcher *launcher, const Action *action, const Launch *launch) {
    const PrintedFunction *printed = &launch->printed;
    text_format(&launcher->body, "  return device_launch(f->run, &(DeviceLaunch){step, %d, %s, %d, %d, (Place[]){",
                launch->task, host_sym(host, launch->count), printed->buffers.count, printed->sizes.count);
    put_buffers(host, launcher, action, printed);
    text_format(&launcher->body, "}, %s, %d})", host_syms(host, printed->sizes.at, printed->sizes.count),
                printed->failures.count ? host->device_failure_count : -1);
    for (int i = 0; i < printed->failures.count; i++, host->device_failure_count++)
        text_format(&host->device_failures, "%s,\n  ", host_failure(host, printed->failures.at[i]));
}

static void launch_stage(Host *host, const Action *action, const Launch *launch) {
    Launcher launcher = {{.arena = host->arena}, {.arena = host->arena}, {.arena = host->arena}, 0};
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
            host_allocate(host, action->tensors[i], tensor->table.dtype, &tensor->table.shape);
        else if (tensor->value == kernel->result)
            host_define(host, action->tensors[i], kernel->result);
    }
    for (int i = 0; i < kernel->stages.count; i++)
        launch_stage(host, action, &action->launches[i]);
}
