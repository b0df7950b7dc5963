/* The pipeline: which passes run, and in what order. */
#include "passes/passes.h"

#include "ir/verify.h"
#include "passes/pipeline.h"

#include <string.h>

typedef struct Pass {
    const char *name;
    int level; /* the lowest at which it runs */
    Status (*run)(Context *context, Graph *graph);
} Pass;

/* docs/reference/passes.md says what each may change in a result. */
static const Pass pipeline[] = {
    {.name = "dead-code", .level = 0, .run = pass_dead_code},
    {.name = "hoist", .level = 1, .run = pass_hoist},
    {.name = "cse", .level = 1, .run = pass_cse},
    {.name = "simplify", .level = 1, .run = pass_simplify},
    {.name = "layout", .level = 2, .run = pass_layout},
    {.name = "integers", .level = 2, .run = pass_integers},
    {.name = "reassociate", .level = 2, .run = pass_reassociate},
    {.name = "fold-scales", .level = 2, .run = pass_fold_scales},
    {.name = "clean-up", .level = 1, .run = pass_clean_up},
    {.name = "fuse", .level = 1, .run = pass_fuse},
};

enum { STAGE_SCHEDULES = COUNT_OF(pipeline) };

int stage_count(void) {
    return STAGE_SCHEDULES + 1;
}

const char *stage_name(int stage) {
    return stage == STAGE_SCHEDULES ? "schedules" : pipeline[stage].name;
}

Status stage_find(Context *context, const char *name, int *stage) {
    Text names = {.arena = context->arena};
    for (*stage = 0; *stage < stage_count(); ++*stage) {
        if (!strcmp(name, stage_name(*stage)))
            return STATUS_OK;
        text_format(&names, "%s%s", *stage ? ", " : "", stage_name(*stage));
    }
    diagnose(&context->diagnostic, "unknown-pass", "there is no pass named '%s'", name);
    return diagnose_help(&context->diagnostic, "use one of %s", text_string(&names));
}

StageSet stages_at_level(int level) {
    StageSet stages = level ? 1u << STAGE_SCHEDULES : 0;
    for (int i = 0; i < COUNT_OF(pipeline); i++)
        stages |= level >= pipeline[i].level ? 1u << i : 0;
    return stages;
}

bool stages_have_schedules(StageSet stages) {
    return stages >> STAGE_SCHEDULES & 1;
}

/* How many passes of the pipeline to go through. */
static Status find_end(Context *context, const char *stop_after, int *end) {
    *end = stop_after ? 0 : COUNT_OF(pipeline);
    if (!stop_after || !strcmp(stop_after, "import"))
        return STATUS_OK;
    Text names = {.arena = context->arena};
    for (int i = 0; i < COUNT_OF(pipeline); i++) {
        *end = i + 1;
        if (!strcmp(stop_after, pipeline[i].name))
            return STATUS_OK;
        text_format(&names, ", %s", pipeline[i].name);
    }
    diagnose(&context->diagnostic, "unknown-pass", "there is no pass named '%s'", stop_after);
    return diagnose_help(&context->diagnostic, "use one of import%s", text_string(&names));
}

static Status verify(Context *context, const Graph *graph) {
#ifdef NDEBUG
    const bool verifies = false;
#else
    const bool verifies = true;
#endif
    return verifies ? graph_verify(context, graph) : STATUS_OK;
}

/* The model type-checked, so a type error now is a bug in the stage. Other errors can still be the model's: a pass may
 * fold a constant and find an index out of range. */
static Status blame_stage(Context *context, const char *stage) {
    const char *code = context->diagnostic.code;
    if (strstr(code, "-mismatch") || !strcmp(code, "invalid-ir") || !strcmp(code, "invalid-attribute"))
        diagnose_internal(&context->diagnostic, stage);
    return STATUS_FAILED;
}

/* IR text may carry fusion marks, but they hold only for the graph and the -O level that they were made for. */
static void clear_fusion(Region *region) {
    FOR_EACH_NODE (node, region) {
        node->fused = false;
        for (int i = 0; i < node->region_count; i++)
            clear_fusion(node->regions[i]);
    }
}

Status passes_run(Context *context, Graph *graph, StageSet stages, const char *stop_after) {
    int end;
    TRY(find_end(context, stop_after, &end));
    if (verify(context, graph) != STATUS_OK)
        return blame_stage(context, "importing");
    if (end)
        clear_fusion(graph->body);
    for (int i = 0; i < end; i++) {
        if (!(stages >> i & 1))
            continue;
        if (pipeline[i].run(context, graph) != STATUS_OK || verify(context, graph) != STATUS_OK)
            return blame_stage(context, arena_format(context->arena, "the pass '%s'", pipeline[i].name));
    }
    return STATUS_OK;
}
