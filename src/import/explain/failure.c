/* Resumes a failed import to find further errors, skipping every layer that reads the output of a failed one. */
#include "import/explain/failure.h"

#include "import/explain/edits.h"
#include "import/explain/trace.h"

#include <string.h>

/* The first limit keeps a report within one screen. The second bounds the work when one cause fails many layers. */
enum { MOST_REPORTED = 4, MOST_EXAMINED = 64 };

typedef struct Search {
    Builder *builder;
    const ImportOptions *options;
    Map lost;   /* the names that failed layers leave undefined */
    Map causes; /* of the errors so far */
    Diagnostic *first, *last;
    int reported, examined;
} Search;

static bool is_new_cause(Search *search, const char *cause) {
    bool is_new = !map_get_string(&search->causes, cause);
    map_put_string(&search->causes, cause, search);
    return is_new;
}

/* A wrong tensor that several layers read is one error: they all expect the same size of it, or give the same
 * message. */
static bool has_new_cause(Search *search, const Map *index, const OutlineLayer *failed) {
    const Builder *builder = search->builder;
    Arena *arena = builder->context->arena;
    bool is_new = true, has_sizes = builder->blamed[0].value && builder->blamed[1].value;
    for (int side = 0; has_sizes && side < 2; side++) {
        Origin origin = origin_trace(index, builder->blamed[side]);
        if (origin.known)
            is_new &= is_new_cause(search, arena_format(arena, "size %d %d %s", origin.at.value->id, origin.at.axis,
                                                        sym_text(axis_size(builder->blamed[!side]))));
    }
    if (!has_sizes && failed->inputs.count)
        is_new = is_new_cause(
            search, arena_format(arena, "%s: %s", failed->inputs.at[0].name, builder->context->diagnostic.message));
    return is_new;
}

static void report(Search *search, const OutlineLayer *failed) {
    Builder *builder = search->builder;
    Context *context = builder->context;
    Map index = origin_index(context);
    search->examined++;
    if (!has_new_cause(search, &index, failed) && search->first)
        return;
    trace_add(builder, search->options, &index, failed);
    Diagnostic *copy = arena_copy(context->arena, &context->diagnostic, sizeof *copy);
    *(search->last ? &search->last->next : &search->first) = copy;
    search->last = copy;
    search->reported++;
}

/* NULL if the failure was not in a layer. */
static const OutlineLayer *failed_layer(const Context *context, int count_before) {
    const OutlineLayer *last =
        context->outline.count > count_before ? context->outline.at[context->outline.count - 1] : NULL;
    return last && !last->outputs.count ? last : NULL;
}

/* Ignores a failure inside a region, which may come from reading a lost name, and one that only asks for --shape or
 * --const. */
static bool stands_alone(const Search *search, const OutlineLayer *failed) {
    const Diagnostic *why = &search->builder->context->diagnostic;
    for (int i = 0; i < failed->inputs.count; i++)
        if (map_get_string(&search->lost, failed->inputs.at[i].name))
            return false;
    return !strcmp(why->layer, failed->location->layer) && !import_is_in_need(why);
}

/* Returns the next layer that fails, or NULL. */
static const OutlineLayer *walk_on(Search *search, FailedWalk walk) {
    const Context *context = walk.builder->context;
    int count = context->outline.count;
    return walk.resume && walk.resume(walk.walk, &search->lost) ? failed_layer(context, count) : NULL;
}

void failure_report(FailedWalk walk, const ImportOptions *options, ImportNeeds *needs) {
    Context *context = walk.builder->context;
    const OutlineLayer *failed = failed_layer(context, 0);
    if (!failed || options->is_trial || import_is_in_need(&context->diagnostic))
        return;
    edits_propose(walk.builder, failed, needs);
    Search search = {walk.builder, options, .lost.arena = context->arena, .causes.arena = context->arena};
    report(&search, failed);
    int outlined = context->outline.count;
    while (search.reported < MOST_REPORTED && search.examined < MOST_EXAMINED && (failed = walk_on(&search, walk)))
        if (stands_alone(&search, failed))
            report(&search, failed);
    context->outline.count = outlined;
    context->diagnostic = *search.first;
}
