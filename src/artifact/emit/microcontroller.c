/* What a microcontroller can run, and what that takes of it. */
#include "artifact/emit/microcontroller.h"

#include "artifact/emit/fixed.h"

#include <inttypes.h>

Status microcontroller_check(Context *context, const Program *program) {
    FixedPlan plan = fixed_plan(program);
    if (plan.obstacle) {
        diagnose(&context->diagnostic, "unsupported-target",
                 "the model needs a heap, and a microcontroller has none: %s", plan.obstacle);
        return diagnose_help(&context->diagnostic, "give each input's sizes with --shape, and do any step whose sizes "
                                                   "depend on the data outside the model");
    }
    if (fixed_layout_bytes(&plan.layout) <= INT32_MAX)
        return STATUS_OK;
    diagnose(&context->diagnostic, "too-large",
             "the model needs %" PRId64 " MB of memory, and no microcontroller has that",
             fixed_layout_bytes(&plan.layout) / 1000000);
    return diagnose_help(&context->diagnostic, "compile it for smaller inputs");
}

static int64_t total_bytes(const ValueList *values) {
    int64_t bytes = 0;
    for (int i = 0; i < values->count; i++)
        bytes += dtype_bytes(values->at[i]->dtype, shape_static_count(&values->at[i]->shape));
    return bytes;
}

tenon_footprint microcontroller_footprint(const Program *program) {
    FixedPlan plan = fixed_plan(program);
    const Region *body = program->graph->body;
    return (tenon_footprint){program->weight_bytes, fixed_layout_bytes(&plan.layout),
                             total_bytes(&body->parameters) + total_bytes(&body->results)};
}
