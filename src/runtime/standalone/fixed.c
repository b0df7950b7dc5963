/* Running a linked model whose sizes are all static, on the caller's thread and in the caller's memory. */
#include "platform/cpu.h"
#include "runtime/standalone/linked.h"

#include <stdatomic.h>

typedef struct Runner {
    AbiRun run; /* first, so that a service finds the runner from it */
    FixedRun *given;
    const FixedLayout *layout;
    const RoutineRow *routines;
} Runner;

static const AbiFailure outgrown = {"internal", "", "", "the model asked for more memory than was planned for it"};

static int32_t fail(AbiRun *run, const AbiFailure *failure, int32_t count, const char *const *names,
                    const int64_t *values) {
    (void)count, (void)names, (void)values;
    ((Runner *)run)->given->failure = *failure;
    return 1;
}

static void *take(AbiRun *run, int64_t offset, int64_t capacity, int64_t bytes) {
    if (bytes <= capacity)
        return (char *)((Runner *)run)->given->memory + offset;
    fail(run, &outgrown, 0, NULL, NULL);
    return NULL;
}

/* The host program numbers its frame 0 and its workspace 1. No buffer moves, so each keeps its contents. */
static void *reserve(AbiRun *run, int32_t slot, int64_t bytes, int32_t keep) {
    (void)keep;
    const FixedLayout *layout = ((Runner *)run)->layout;
    if (slot == 0)
        return take(run, 0, layout->frame_bytes, bytes);
    if (slot == 1)
        return take(run, layout->frame_bytes, layout->workspace_bytes, bytes);
    int64_t offset = layout->frame_bytes + layout->workspace_bytes + (slot - 2) * layout->pooled_bytes;
    return take(run, offset, slot - 2 < layout->pooled_count ? layout->pooled_bytes : -1, bytes);
}

/* An output with no elements needs no buffer, but NULL would say that the run has failed. */
static void *place_output(AbiRun *run, int32_t index, const int64_t *dims) {
    (void)dims;
    const FixedRun *given = ((Runner *)run)->given;
    return given->outputs[index] ? given->outputs[index] : given->memory;
}

static int32_t launch_tasks(AbiRun *run, int32_t step, AbiTask task, AbiLaunch *launch, int64_t count,
                            int64_t scratch_bytes) {
    (void)step;
    const FixedLayout *layout = ((Runner *)run)->layout;
    void *scratch = take(run, fixed_layout_bytes(layout) - layout->scratch_bytes, layout->scratch_bytes, scratch_bytes);
    for (int64_t i = 0; scratch && i < count; i++)
        task(launch, i, scratch);
    return !scratch;
}

static int32_t call_routine(AbiRun *run, int32_t step, const AbiCall *call) {
    const FixedRun *given = ((Runner *)run)->given;
    const Routine *routine = routine_find(((Runner *)run)->routines, call->routine);
    if (!routine)
        return fail(run, &(AbiFailure){"newer-artifact", "", "", "the runtime lacks a routine"}, 0, NULL, NULL);
    RoutineJob job = routine_prepare(routine, call->tensors, call->parameters);
    job.seed = given->seed;
    job.turn = given->turns ? given->turns[step]++ : 0;
    if (launch_tasks(run, step, routine_task, &job.launch, job.tasks, job.plan.scratch_bytes))
        return 1;
    if (call->count)
        *call->count = job.count;
    return job.launch.failure ? fail(run, call->failure, 0, NULL, NULL) : 0;
}

/* Cached, because CPUID in a virtual machine takes longer than a small model's run. */
static uint64_t known_features(void) {
    static _Atomic uint32_t known; /* a microcontroller has no wider atomics */
    const uint32_t is_known = UINT32_C(1) << 31;
    if (!known)
        known = (uint32_t)cpu_features() | is_known;
    return known;
}

static tenon_status refuse(FixedRun *run, const char *code, const char *message) {
    run->failure = (AbiFailure){code, "", "", message};
    return TENON_FAILED;
}

tenon_status tenon_linked_run(const LinkedModel *linked, FixedRun *run) {
    static const AbiServices services = {.size = sizeof(AbiServices),
                                         .reserve = reserve,
                                         .output = place_output,
                                         .launch = launch_tasks,
                                         .fail = fail,
                                         .call = call_routine};
    if (!linked_is_whole(linked))
        return refuse(run, "damaged-artifact", "the model's weights are damaged, or do not belong to its code");
    if ((uintptr_t)run->memory % 64)
        return refuse(run, "invalid-argument", "the model's memory is not aligned to 64 bytes");
    const LinkedVariant *variant = linked->variants;
    while (variant->features & ~known_features())
        if (++variant == linked->variants + linked->variant_count)
            return refuse(run, "unsupported-cpu", "the model needs instructions that this CPU lacks");
    Runner runner = {{.services = &services, .weights = linked->weights, .inputs = run->inputs},
                     run,
                     &variant->layout,
                     linked->routines};
    uint64_t mode = cpu_enter_kernel_mode();
    int32_t result = variant->entry(&runner.run);
    cpu_restore_mode(mode);
    return result ? TENON_FAILED : TENON_OK;
}
