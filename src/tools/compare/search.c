/* Finds the layer and the stage at which a model's outputs diverge.
 *
 * -O0 fuses nothing, so one run of it gives every intermediate value: the baseline. An optimised model cannot be read
 * in that way, since making a value an output changes what is fused and rewritten around it, and may hide the bug. The
 * search therefore compiles the model's first k layers, with only the outputs that later layers need, and bisects on
 * k. The whole model mismatches and the empty one does not, so it ends at a layer whose addition causes the mismatch.
 * It then drops leading layers and turns the stages on one by one, keeping each change only if the mismatch remains. */
#include "tools/compare/search.h"

#include "driver/call.h"

#include <inttypes.h>
#include <string.h>

typedef struct Search {
    Context *context; /* has the outline */
    Question *question;
    const Graph *graph;
    Map references; /* by name */
} Search;

/* `description` is NULL if all outputs agreed, and `value` if the run failed. */
typedef struct Mismatch {
    const char *value, *description;
} Mismatch;

static const Array *baseline_value(const Search *search, const char *name) {
    return map_get_string(&search->question->trial.arrays, name);
}

static Mismatch compare_value(const Search *search, const Array *actual, const Map *expectations) {
    const Array *expected = actual ? map_get_string(expectations, actual->input) : NULL;
    if (!expected)
        return (Mismatch){0};
    Arena *arena = search->context->arena;
    const char *description = difference_describe(arena, actual, expected, &search->question->tolerance);
    return (Mismatch){copy_string(arena, actual->input), description};
}

static Mismatch compare_outputs(const Search *search, const Runner *runner, const Map *expectations) {
    Mismatch mismatch = {0};
    for (int i = 0; i < tenon_model_output_count(runner->model) && !mismatch.description; i++)
        mismatch = compare_value(search, trial_output(search->context->arena, runner, i), expectations);
    return mismatch;
}

/* The baseline has run on the same values, so a run that fails is a mismatch too. */
static Mismatch run_against_baseline(const Search *search, Context *context, const Runner *runner) {
    if (trial_run(context, runner) == STATUS_OK)
        return compare_outputs(search, runner, &search->question->trial.arrays);
    if (!strcmp(context->diagnostic.code, "out-of-memory")) /* which says nothing against the model */
        arena_give_up(context->arena);
    return (Mismatch){NULL, arena_format(search->context->arena, "the run fails: %s", context->diagnostic.message)};
}

/* Options for a part of the model. Warnings have been shown once already, and --keep-c is for the whole model. */
static tenon_options variant(const Search *search, const Cut *cut) {
    tenon_options options = search->question->trial.options;
    options.cut = cut;
    options.warning = NULL;
    options.build.source_dir = NULL;
    return options;
}

static Status probe(const Search *search, Cut cut, StageSet disabled, Mismatch *mismatch) {
    tenon_options options = variant(search, &cut);
    options.disabled |= disabled;
    Context *attempt = attempt_begin(search->context);
    Runner *runner;
    Status status = trial_load(attempt, &search->question->trial, &options, &runner);
    search->context->diagnostic = attempt->diagnostic;
    TRY(status);
    *mismatch = run_against_baseline(search, attempt, runner);
    attempt_end(attempt);
    return STATUS_OK;
}

/* Moves `*end`, which is one end of `cut`, as far towards `right` as keeps the mismatch. At `right` there is none. */
static Status bisect(const Search *search, Cut *cut, int *end, int right, Mismatch *mismatch) {
    int wrong = *end;
    while (wrong - right > 1 || right - wrong > 1) {
        Mismatch seen;
        *end = (wrong + right) / 2;
        TRY(probe(search, *cut, 0, &seen));
        *(seen.description ? &wrong : &right) = *end;
        *mismatch = seen.description ? seen : *mismatch;
    }
    *end = wrong;
    return STATUS_OK;
}

/* Most bugs need only a few layers, and those compile fastest, so it starts with one and doubles. */
static Status drop_leading_layers(const Search *search, Cut *cut, Mismatch *mismatch) {
    int right = cut->last + 1;
    for (int count = 1; count <= cut->last; count *= 2) {
        Cut shorter = {.first = cut->last + 1 - count, .last = cut->last};
        Mismatch seen;
        TRY(probe(search, shorter, 0, &seen));
        if (seen.description) {
            *cut = shorter;
            *mismatch = seen;
            break;
        }
        right = shorter.first;
    }
    return bisect(search, cut, &cut->first, right, mismatch);
}

/* Turns stages on in order, and gives the one that brings the mismatch in; -1 if it is there with all of them off. */
static Status find_stage(const Search *search, Cut cut, int *culprit) {
    StageSet stages = options_stages(&search->question->trial.options);
    *culprit = -1;
    for (int stage = 0; stage < stage_count(); stage++) {
        if (!(stages >> stage & 1))
            continue;
        Mismatch seen;
        TRY(probe(search, cut, ~0u << stage, &seen));
        if (seen.description)
            break;
        *culprit = stage;
    }
    return STATUS_OK;
}

static const char *subject(Arena *arena, const Mismatch *mismatch) {
    return mismatch->value ? arena_format(arena, "in '%s', %s", mismatch->value, mismatch->description)
                           : mismatch->description;
}

static Status blame_optimisation(const Search *search, Mismatch mismatch, Finding *finding) {
    Arena *arena = search->context->arena;
    Cut cut = {.last = search->context->outline.count - 1};
    int stage;
    TRY(bisect(search, &cut, &cut.last, -1, &mismatch));
    TRY(drop_leading_layers(search, &cut, &mismatch));
    TRY(find_stage(search, cut, &stage));
    const char *name = stage < 0 ? "codegen" : stage_name(stage);
    *finding = (Finding){
        .code = "wrong-number",
        .location = search->context->outline.at[cut.last]->location,
        .value = mismatch.value,
        .stage = name,
        .message = arena_format(arena, "the values diverge from -O0 here, at the stage '%s': %s", name,
                                subject(arena, &mismatch)),
        .help = stage < 0 ? "this is a bug in Tenon or in the C compiler; try another with --cc"
                          : arena_format(arena,
                                         "--disable-pass %s avoids it; if this is more than rounding, it is a bug "
                                         "in Tenon",
                                         name),
        .cut = cut,
        .expected = mismatch.value ? baseline_value(search, mismatch.value) : NULL,
    };
    return STATUS_OK;
}

/* Whether every computed input of the layer has a reference. */
static bool has_checked_inputs(const Search *search, const OutlineLayer *layer) {
    for (int i = 0; i < layer->inputs.count; i++) {
        const NamedValue *input = &layer->inputs.at[i];
        if (input->value && input->value->node && !input->value->constant_depth &&
            !map_get_string(&search->references, input->name))
            return false;
    }
    return true;
}

static Finding blame_reference(const Search *search, const Mismatch *mismatch, const char *stage, const char *when) {
    Arena *arena = search->context->arena;
    int index = search->context->outline.count - 1;
    const OutlineLayer *layer =
        outline_find(search->context, mismatch->value, &index) ? search->context->outline.at[index] : NULL;
    bool is_certain = layer && has_checked_inputs(search, layer);
    return (Finding){
        .code = "wrong-number",
        .location = layer ? layer->location : location_create(arena, mismatch->value, "Output"),
        .value = mismatch->value,
        .stage = stage,
        .message =
            arena_format(arena, "the values diverge from the reference here, %s: %s", when, subject(arena, mismatch)),
        .help = is_certain ? "its inputs agree, so either it magnifies rounding, or Tenon and the reference read the "
                             "layer differently"
                           : "an earlier layer may be the cause; give references for more values, and check the inputs",
        .cut = {.first = is_certain ? index : 0, .last = index},
        .expected = map_get_string(&search->references, mismatch->value),
    };
}

/* The first value that -O0 computes differently from its reference. */
static Mismatch compare_baseline(const Search *search, const Runner *baseline) {
    for (int i = 0; i < search->context->outline.count; i++) {
        const NamedValues *outputs = &search->context->outline.at[i]->outputs;
        for (int j = 0; j < outputs->count; j++) {
            Mismatch mismatch = compare_value(search, baseline_value(search, outputs->at[j].name), &search->references);
            if (mismatch.description)
                return mismatch;
        }
    }
    return compare_outputs(search, baseline, &search->references);
}

static const char *input_with(const Search *search, const OutlineLayer *layer, int64_t (*count)(const Array *)) {
    for (int i = 0; i < layer->inputs.count; i++) {
        const Array *array = baseline_value(search, layer->inputs.at[i].name);
        if (array && count(array))
            return array->input;
    }
    return NULL;
}

/* What an output should not hold, even where all agree on it. */
typedef struct Anomaly {
    const char *code, *name;
    int64_t (*count)(const Array *);
} Anomaly;

static const Anomaly anomalies[] = {{"not-a-number", "NaN", array_count_nan},
                                    {"not-finite", "infinity", array_count_infinite}};

/* Traces it back from an output. The first one in the graph may be harmless, if a later layer discards it. */
static Finding blame_anomaly(const Search *search, const Anomaly *anomaly, const char *name) {
    Arena *arena = search->context->arena;
    const OutlineLayer *layer = NULL;
    int index = 0;
    for (const char *earlier = name; earlier; earlier = layer ? input_with(search, layer, anomaly->count) : NULL) {
        name = earlier;
        layer = outline_find(search->context, name, &index) ? search->context->outline.at[index] : NULL;
    }
    const Array *array = baseline_value(search, name);
    const char *infinite = layer ? input_with(search, layer, array_count_infinite) : NULL;
    return (Finding){
        .code = anomaly->code,
        .location = layer ? layer->location : location_create(arena, name, "Input"),
        .value = name,
        .message = arena_format(arena, "%s starts here, at -O0 too: %" PRId64 " of the %" PRId64 " elements of '%s'",
                                anomaly->name, anomaly->count(array), array->count, name),
        .help = !layer     ? arena_format(arena, "the input itself holds %s", anomaly->name)
                : infinite ? arena_format(arena, "its input '%s' holds an infinity", infinite)
                           : "its inputs are finite; check their range, and the layer's weights",
        .cut = {.first = index, .last = index},
    };
}

static Status index_references(Search *search) {
    Context *context = search->context;
    const Arrays *references = &search->question->references;
    for (int i = 0; i < references->count; i++) {
        const char *name = references->at[i].input ? references->at[i].input : search->graph->output_names.at[0];
        if (baseline_value(search, name))
            map_put_string(&search->references, name, &references->at[i]);
        else if (!outline_find(context, name, NULL))
            options_warn(
                &search->question->trial.options, "reference-unused",
                arena_format(context->arena, "the model has no value '%s', so that reference is unused", name));
    }
    if (!references->count || search->references.count)
        return STATUS_OK;
    diagnose(&context->diagnostic, "unknown-value", "no reference has the name of a value in the model");
    return diagnose_help(&context->diagnostic, "name them as the model does; its first output is '%s'",
                         search->graph->output_names.at[0]);
}

static Status run_baseline(const Search *search, Runner **baseline) {
    Trial *trial = &search->question->trial;
    const Cut everything = {.exposes_all = true};
    tenon_options options = variant(search, &everything);
    options.level = 0;
    TRY(trial_load(search->context, trial, &options, baseline));
    TRY(trial_run(search->context, *baseline));
    for (int i = 0; i < tenon_model_output_count((*baseline)->model); i++) {
        const Array *array = trial_output(search->context->arena, *baseline, i);
        if (array)
            map_put_string(&trial->arrays, array->input, array);
    }
    return STATUS_OK;
}

static bool has_all_references(const Search *search) {
    for (int i = 0; i < graph_output_count(search->graph); i++)
        if (!map_get_string(&search->references, search->graph->output_names.at[i]))
            return false;
    return true;
}

static const char *output_with(const Search *search, const Anomaly *anomaly) {
    for (int i = 0; i < graph_output_count(search->graph); i++) {
        const Array *array = baseline_value(search, search->graph->output_names.at[i]);
        if (array && anomaly->count(array))
            return array->input;
    }
    return NULL;
}

/* Outputs that agree with their references are right, whatever the values before them. */
static Status find_difference(const Search *search, const Runner *baseline, const Runner *whole, Finding *finding) {
    Mismatch from_baseline = run_against_baseline(search, search->context, whole), from_reference = from_baseline;
    if (from_baseline.value || !from_baseline.description)
        from_reference = compare_outputs(search, whole, &search->references);
    if (!from_reference.description && has_all_references(search))
        return STATUS_OK;
    Mismatch unoptimised = compare_baseline(search, baseline);
    if (unoptimised.description)
        *finding = blame_reference(search, &unoptimised, "import", "at -O0 too");
    else if (from_baseline.description && search->context->outline.count)
        return blame_optimisation(search, from_baseline, finding);
    else if (from_reference.value && from_reference.description)
        *finding = blame_reference(search, &from_reference, "rounding", "though -O0 is close to both");
    return STATUS_OK;
}

Status search_mismatch(Context *context, Question *question, Finding *finding) {
    const Trial *trial = &question->trial;
    Graph *graph;
    Runner *whole, *baseline;
    TRY(pipeline_import(context, trial->source, &trial->options, &(ImportNeeds){0}, &graph));
    Search search = {context, question, graph, {.arena = context->arena}};
    TRY(trial_load(context, trial, &trial->options, &whole));
    TRY(run_baseline(&search, &baseline));
    TRY(index_references(&search));
    *finding = (Finding){0};
    TRY(find_difference(&search, baseline, whole, finding));
    for (int i = 0; i < COUNT_OF(anomalies) && !finding->code; i++) {
        const char *output = output_with(&search, &anomalies[i]);
        if (output)
            *finding = blame_anomaly(&search, &anomalies[i], output);
    }
    return STATUS_OK;
}
