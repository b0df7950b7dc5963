/* The services that a model's code calls while it runs. runtime/abi.h states what each one promises. */
#include "platform/clock.h"
#include "runtime/context/context.h"
#include "runtime/context/pool.h"
#include "runtime/error.h"
#include "runtime/routines/routine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prefetchers stop at page boundaries, so spacing the threads' scratch by whole pages avoids false sharing. */
enum { SCRATCH_UNIT = 4096 };
enum { NUMBER_BYTES = 32 }; /* an int64 as text, and the words around it in a list */

static tenon_context *context_of(AbiRun *run) {
    return (tenon_context *)run;
}

/* Marks the run as failed, and returns where the reason goes. Only a run's first reason is kept. */
static tenon_error **begin_failure(tenon_context *context) {
    tenon_error **error = context->has_failed ? NULL : context->error;
    context->has_failed = true;
    return error;
}

static void *fail_to_allocate(tenon_context *context, int64_t bytes) {
    const char *help = "use smaller inputs, and check those that decide sizes";
    if (bytes < 0 || bytes == INT64_MAX)
        error_format(begin_failure(context), "out-of-memory", help, "the size of a tensor is out of range");
    else
        error_format(begin_failure(context), "out-of-memory", help, "cannot allocate %" PRId64 " bytes", bytes);
    return NULL;
}

static bool add_slots(tenon_context *context, int needed) {
    int count = 2 * needed;
    Block *slots = realloc(context->slots, (size_t)count * sizeof *slots);
    if (!slots)
        return false;
    memset(slots + context->slot_count, 0, (size_t)(count - context->slot_count) * sizeof *slots);
    context->slots = slots;
    context->slot_count = count;
    return true;
}

static void *reserve(AbiRun *run, int32_t slot, int64_t bytes, int32_t keep) {
    tenon_context *context = context_of(run);
    if ((slot >= context->slot_count && !add_slots(context, slot + 1)) ||
        !block_reserve(&context->slots[slot], bytes, keep))
        return fail_to_allocate(context, bytes);
    return context->slots[slot].data;
}

static bool report_shape(tenon_context *context, int32_t index, const int64_t *dims) {
    const tenon_port *port = &context->manifest->outputs[index];
    Output *output = &context->outputs[index];
    int64_t bytes = tensor_bytes(port->dtype, port->rank, dims);
    if (bytes < 0)
        return fail_to_allocate(context, bytes);
    for (int axis = 0; axis < port->rank; axis++)
        output->dims[axis] = dims[axis];
    output->has_dims = true;
    output->bytes = (size_t)bytes;
    return true;
}

static void *place_output(AbiRun *run, int32_t index, const int64_t *dims) {
    tenon_context *context = context_of(run);
    const tenon_port *port = &context->manifest->outputs[index];
    Output *output = &context->outputs[index];
    if (!report_shape(context, index, dims))
        return NULL;
    bool fits = output->given && output->bytes <= output->given_bytes;
    if (output->given && !fits && !output->is_offered) {
        error_format(begin_failure(context), "output-too-small", "give it a larger buffer, or none",
                     "output '%s' is %s and needs %zu bytes, but its buffer has %zu", port->name,
                     tensor_type_text(port->dtype, port->rank, dims).text, output->bytes, output->given_bytes);
        return NULL;
    }
    /* A state may grow a little in every run. `keep` makes its block grow geometrically, but would touch the
     * pages of one that only stands in for a device's. */
    if (!fits && !block_reserve(&output->own, (int64_t)output->bytes, output->state && !context->device))
        return fail_to_allocate(context, (int64_t)output->bytes);
    output->data = fits ? output->given : output->own.data;
    return output->data;
}

static int32_t output_table(AbiRun *run, int32_t index, const AbiTable *table) {
    tenon_context *context = context_of(run);
    if (output_take_table(&context->outputs[index], context->manifest->outputs[index].dtype, table))
        return 0;
    return error_out_of_memory(begin_failure(context));
}

/* The stride only grows, so each thread keeps the same scratch, in its own cache, from one launch to the next. */
static bool reserve_scratch(tenon_context *context, int64_t bytes, int64_t tasks) {
    if (tasks <= 1) /* a sort's scratch may be large, so reserve it only for this thread */
        return block_reserve(&context->scratch, tasks == 1 ? bytes : 0, false);
    if (bytes >= 0 && (uint64_t)bytes < context->scratch_stride)
        bytes = (int64_t)context->scratch_stride;
    int64_t units = bytes / SCRATCH_UNIT + (bytes % SCRATCH_UNIT != 0), total;
    if (bytes < 0 || __builtin_mul_overflow(units, (int64_t)SCRATCH_UNIT * context->threads, &total) ||
        !block_reserve(&context->scratch, total, false))
        return false;
    context->scratch_stride = (size_t)units * SCRATCH_UNIT;
    return true;
}

/* The team is borrowed at the first launch that can use it, and kept to the end of the run. */
static void run_tasks(tenon_context *context, const Job *job, int64_t count) {
    bool is_parallel = count > 1 && context->threads > 1;
    if (is_parallel && !context->team)
        context->team = pool_borrow(context->threads);
    if (is_parallel && context->team) {
        team_launch(context->team, job, count);
        return;
    }
    for (int64_t task = 0; task < count; task++)
        job->task(job->launch, task, job->scratch);
}

static int32_t launch_tasks(AbiRun *run, int32_t step, AbiTask task, AbiLaunch *launch, int64_t count,
                            int64_t scratch_bytes) {
    tenon_context *context = context_of(run);
    if (!reserve_scratch(context, scratch_bytes, count)) {
        fail_to_allocate(context, scratch_bytes);
        return 1;
    }
    bool is_timed = context->is_profiling && is_index(step, context->manifest->step_count);
    int64_t start = is_timed ? clock_nanoseconds() : 0;
    run_tasks(context, &(Job){task, launch, context->scratch.data, context->scratch_stride}, count);
    if (is_timed) {
        context->totals[step].nanoseconds += clock_nanoseconds() - start;
        context->totals[step].calls++;
        context->tasks[step] += count;
    }
    return 0;
}

static void copy_line(AbiLaunch *launch, int64_t task, void *scratch) {
    (void)scratch;
    lines_copy(launch->buffers[0], task, launch->buffers[1], task);
}

static void *append_output(AbiRun *run, AbiAppend *append) {
    tenon_context *context = context_of(run);
    Output *output = &context->outputs[append->output];
    State *state = &context->states[append->input];
    Lines past = context_input_lines(context, append->input, append->axis), whole = past;
    whole.rows = whole.capacity = append->dims[append->axis];
    if (output->state != state) {
        whole.data = place_output(run, append->output, append->dims);
    } else if (report_shape(context, append->output, append->dims)) {
        const Lines *extended = state_extend(state, &past, whole.rows);
        if (!extended)
            return fail_to_allocate(context, (int64_t)output->bytes);
        whole = *extended;
        output->data = whole.data;
    }
    if (context->has_failed)
        return NULL;
    if (whole.data != past.data && past.rows && past.row_bytes)
        run_tasks(context, &(Job){copy_line, &(AbiLaunch){.buffers = (void *[]){&whole, &past}}, NULL, 0}, past.count);
    append->capacity = whole.capacity;
    return whole.data;
}

static bool is_expression(const char *name) {
    return strpbrk(name, "*+(-") && (strchr(name, ' ') || *name == '-');
}

/* Writes the message with the value of each named expression in its place, and then the values of the symbols. */
static void put_values(char *out, const char *message, int32_t count, const char *const *names, const int64_t *values) {
    while (*message) {
        size_t longest = 0;
        int64_t value = 0;
        for (int i = 0; i < count; i++) {
            size_t length = strlen(names[i]);
            if (is_expression(names[i]) && length > longest && !strncmp(message, names[i], length)) {
                longest = length;
                value = values[i];
            }
        }
        if (longest)
            out += snprintf(out, NUMBER_BYTES, "%" PRId64, value);
        else
            *out++ = *message;
        message += longest ? longest : 1;
    }
    int listed = 0;
    for (int i = 0; i < count; i++)
        if (!is_expression(names[i])) {
            out = stpcpy(stpcpy(stpcpy(out, listed++ ? ", " : " (here "), names[i]), " = ");
            out += snprintf(out, NUMBER_BYTES, "%" PRId64, values[i]);
        }
    stpcpy(out, listed ? ")" : "");
}

static int32_t fail(AbiRun *run, const AbiFailure *failure, int32_t count, const char *const *names,
                    const int64_t *values) {
    tenon_error **error = begin_failure(context_of(run));
    size_t bytes = (strlen(failure->message) + 1) * NUMBER_BYTES;
    for (int i = 0; i < count; i++)
        bytes += strlen(names[i]) + 2 * NUMBER_BYTES;
    char *message = malloc(bytes);
    if (!message)
        return error_out_of_memory(error);
    put_values(message, failure->message, count, names, values);
    const char *help = count && !strcmp(failure->code, "shape-mismatch")
                           ? "give inputs of other sizes; 'tenon check' with these as --shape looks for some that fit"
                           : NULL;
    error_raise(
        error,
        &(ErrorParts){
            .code = failure->code, .layer = failure->layer, .op = failure->op, .message = message, .help = help});
    free(message);
    return 1;
}

static int32_t call_routine(AbiRun *run, int32_t step, const AbiCall *call) {
    tenon_context *context = context_of(run);
    const Routine *routine = routine_find(context->model->routines, call->routine);
    if (!routine)
        return error_format(begin_failure(context), "newer-artifact", "use a newer runtime",
                            "the model calls routine %d, which this runtime lacks", (int)call->routine);
    RoutineJob job = routine_prepare(routine, call->tensors, call->parameters);
    job.seed = context->seed;
    job.strings = &context->strings;
    job.turn = is_index(step, context->manifest->step_count) ? context->turns[step]++ : 0;
    if (launch_tasks(run, step, routine_task, &job.launch, job.tasks, job.plan.scratch_bytes))
        return 1;
    if (call->count)
        *call->count = job.count;
    return job.launch.failure ? fail(run, call->failure, 0, NULL, NULL) : 0;
}

const AbiServices context_services = {.size = sizeof(AbiServices),
                                      .reserve = reserve,
                                      .output = place_output,
                                      .launch = launch_tasks,
                                      .fail = fail,
                                      .output_table = output_table,
                                      .append = append_output,
                                      .call = call_routine};
