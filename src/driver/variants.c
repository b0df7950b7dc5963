/* Generates a program for each CPU that a target names. */
#include "artifact/variants.h"

#include "driver/files.h"
#include "driver/pipeline.h"

/* Whether every CPU that has these features would take an earlier variant. So a model with no integer matmuls gets
 * one variant for CPUs with and without dot-product instructions. */
static bool is_shadowed(const Program *earlier, uint64_t features) {
    for (; earlier; earlier = earlier->better)
        if (!(variant_features(earlier) & ~features))
            return true;
    return false;
}

/* Tuning records and warnings go to one variant: the first that is scheduled as this machine's would be. */
static bool could_run_as(const Target *target, const Target *here) {
    return target->features == here->features && target->l1_bytes == here->l1_bytes &&
           target->l2_bytes == here->l2_bytes && target->cores == here->cores && target->costs == here->costs;
}

Status pipeline_make_variants(Context *context, const tenon_source *source, const tenon_options *options,
                              ImportNeeds *needs, Program *program) {
    Arena *arena = context->arena;
    TargetTexts texts = target_variants(arena, options->target);
    if (texts.count == 1)
        return pipeline_make_program(context, source, options, needs, program);
    Target here, target;
    TRY(pipeline_target(context, options, &here));
    const Program *last = NULL;
    bool has_spoken = false;
    for (int i = 0; i < texts.count; i++) {
        tenon_options single = *options;
        single.target = texts.at[i];
        single.weight_form = single.weight_form == WEIGHTS_COMPACT ? WEIGHTS_SHARED : single.weight_form;
        TRY(pipeline_target(context, &single, &target));
        if (is_shadowed(last, target.features | target.dot_features))
            continue;
        if (has_spoken || !could_run_as(&target, &here)) {
            single.tuning = NULL;
            single.warning = NULL;
        }
        has_spoken |= could_run_as(&target, &here);
        /* A context of its own, so that each variant names its symbols alike. */
        Context *own = i ? context_create(arena, context->ops) : context;
        Program *next = ARENA_NEW(arena, Program);
        next->better = last;
        if (pipeline_make_program(own, source, &single, needs, next) != STATUS_OK) {
            context->diagnostic = own->diagnostic;
            return STATUS_FAILED;
        }
        /* One that uses none of its extensions must not shadow the variant that is meant for this machine. */
        bool is_in_the_way = !has_spoken && !(variant_features(next) & ~(here.features | here.dot_features));
        if (!is_in_the_way && !is_shadowed(last, variant_features(next))) {
            last = next;
            *program = *next;
        }
    }
    program->read = files_read(context, source, options); /* with the records, whichever variant used them */
    return STATUS_OK;
}
