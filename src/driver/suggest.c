/* Tries likely changes on a model that does not type-check, by importing it again with each. */
#include "driver/suggest.h"

#include "driver/call.h"
#include "driver/options.h"
#include "driver/shape_fixes.h"
#include "import/formats/formats.h"
#include "import/inputs.h"
#include "ir/op.h"

#include <stdlib.h>
#include <string.h>

/* A decoder has dozens of inputs, and each trial is an import. */
enum { MOST_TRIALS = 48, LARGEST_SIDE = 4096 };

typedef struct Trials {
    Context *context;
    Span file;
    const ImportOptions *options;
    int count;
} Trials;

/* The graph, which lives in `attempt`; NULL if the model does not type-check. */
static Graph *try_import(Trials *trials, Context *attempt, ImportOptions options) {
    Graph *graph;
    options.is_trial = true;
    if (trials->count++ >= MOST_TRIALS || import_model(attempt, trials->file, &options, &graph, NULL) != STATUS_OK)
        return NULL;
    return graph;
}

static bool type_checks(Trials *trials, ImportOptions options) {
    Context *attempt = attempt_begin(trials->context);
    bool passes = try_import(trials, attempt, options);
    attempt_end(attempt);
    return passes;
}

static ImportOptions with_shape(const Trials *trials, const GivenShape *shape) {
    ImportOptions options = given_fork(trials->context->arena, trials->options);
    give_shape(trials->context->arena, &options, shape);
    return options;
}

static bool offer_shape(Trials *trials, const GivenShape *shape, const char *reason) {
    if (!type_checks(trials, with_shape(trials, shape)))
        return false;
    diagnose_help(&trials->context->diagnostic, "%s; use --shape %s=%s", reason, shape->input,
                  given_shape_text(trials->context->arena, shape));
    return true;
}

static bool offer_layout(Trials *trials, const GivenShape *given) {
    GivenShape fixed;
    for (const ShapeFix *fix = fixes; fix < fixes + SHAPE_FIX_COUNT; fix++)
        if (fix_shape(fix, given, &fixed) && offer_shape(trials, &fixed, fix->reason))
            return true;
    return false;
}

/* As when token ids and their mask are given different lengths. */
static bool offer_like_another(Trials *trials, const GivenShape *given) {
    for (int i = 0; i < trials->options->shapes.count; i++) {
        const GivenShape *other = &trials->options->shapes.at[i];
        GivenShape like = *other;
        like.input = given->input;
        if (other < given && other->rank == given->rank &&
            offer_shape(trials, &like,
                        arena_format(trials->context->arena, "it must be like input '%s'", other->input)))
            return true;
    }
    return false;
}

/* The declared sizes, with the given ones for its dynamic axes. */
static bool offer_declared(Trials *trials, const GivenShape *given) {
    DeclaredInputs declared;
    Context *attempt = attempt_begin(trials->context);
    GivenShape shape = {.rank = -1};
    if (import_inputs(attempt, trials->file, trials->options, &declared) == STATUS_OK)
        for (int i = 0; i < declared.count; i++)
            if (!strcmp(declared.at[i].shape.input, given->input))
                shape = declared.at[i].shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis].name || shape.dims[axis].size < 0)
            shape.dims[axis] = shape.rank == given->rank ? given->dims[axis] : (GivenDim){NULL, 1};
    attempt_end(attempt);
    shape.input = given->input;
    return shape.rank >= 0 && offer_shape(trials, &shape, "the shape that the model declares fits");
}

static int64_t fixed_value(void *value, Sym symbol) {
    (void)symbol;
    return *(const int64_t *)value;
}

static bool passes_guards(const Graph *graph, const OpDef *guard, Sym symbol, int64_t value) {
    FOR_EACH_NODE (node, graph->body) {
        Sym condition = node->op == guard ? ((const GuardAttributes *)node->attributes)->condition : NULL;
        if (condition && condition->symbols.count == 1 && condition->symbols.at[0] == symbol &&
            !sym_evaluate(condition, fixed_value, &value))
            return false;
    }
    return true;
}

/* Of the run of passing sizes that is nearest to `given`, the roundest, such as 224 from 223 to 254. 0 if none passes.
 */
static int64_t choose_size(const Graph *graph, const OpDef *guard, Sym symbol, int64_t given) {
    int64_t nearest = 0;
    for (int64_t size = 1; size <= LARGEST_SIDE && (!nearest || size - given < llabs(nearest - given)); size++)
        if (passes_guards(graph, guard, symbol, size))
            nearest = size;
    int64_t best = nearest, step = nearest < given ? -1 : 1;
    for (int64_t size = nearest; size > nearest / 2 && size < 2 * nearest && passes_guards(graph, guard, symbol, size);
         size += step)
        best = (size & -size) > (best & -best) ? size : best;
    return best;
}

static GivenShape with_sides(const GivenShape *given, int first, int count, GivenDim side) {
    GivenShape shape = *given;
    for (int axis = first; axis < first + count; axis++)
        shape.dims[axis] = side;
    return shape;
}

/* With one symbol for the `count` axes from `first`, the model's guards say which sizes it takes. */
static bool offer_sides(Trials *trials, const GivenShape *given, int first, int count) {
    GivenShape shape = with_sides(given, first, count, (GivenDim){"the side", -1});
    Context *attempt = attempt_begin(trials->context);
    const Graph *graph = try_import(trials, attempt, with_shape(trials, &shape));
    int64_t side = 0;
    for (int i = 0; graph && i < graph_input_count(graph); i++) {
        const Value *input = graph->body->parameters.at[i];
        if (!strcmp(input->name, given->input))
            side = choose_size(graph, attempt->ops->guard, input->shape.dims[first], given->dims[first].size);
    }
    attempt_end(attempt);
    shape = with_sides(given, first, count, (GivenDim){NULL, side});
    const char *reason =
        count > 1 ? "the model's layers fit another image size"
                  : arena_format(trials->context->arena, "the model's layers fit another size of axis %d", first);
    return side && offer_shape(trials, &shape, reason);
}

static bool offer_size(Trials *trials, const GivenShape *given) {
    enum { MOST_CHANNELS = 4 };
    if (given->rank == 4) {
        bool is_channels_last = given->dims[3].size <= MOST_CHANNELS && given->dims[1].size > MOST_CHANNELS;
        if (offer_sides(trials, given, is_channels_last ? 1 : 2, 2))
            return true;
    }
    for (int axis = given->rank - 1; axis >= 0; axis--)
        if (offer_sides(trials, given, axis, 1))
            return true;
    return false;
}

static bool offer_any_shape(Trials *trials) {
    static bool (*const offers[])(Trials *, const GivenShape *) = {offer_layout, offer_like_another, offer_declared,
                                                                   offer_size};
    for (int offer = 0; offer < COUNT_OF(offers); offer++)
        for (int i = 0; i < trials->options->shapes.count; i++)
            if (offers[offer](trials, &trials->options->shapes.at[i]))
                return true;
    return false;
}

static const char *edit_text(Arena *arena, const TrialEdit *edit) {
    if (!edit->permutation.count)
        return arena_format(arena, "cast '%s' to %s", edit->tensor, dtype_name(edit->dtype));
    Text axes = {.arena = arena};
    for (int i = 0; i < edit->permutation.count; i++)
        text_format(&axes, "%s%d", i ? ", " : "", (int)edit->permutation.at[i]);
    return arena_format(arena, "transpose '%s' by (%s)", edit->tensor, text_string(&axes));
}

static bool offer_edit(Trials *trials, const TrialEdit *edit) {
    ImportOptions options = *trials->options;
    options.edit = edit;
    if (!type_checks(trials, options))
        return false;
    diagnose_help(&trials->context->diagnostic, "%s before %s, and export the model again",
                  edit_text(trials->context->arena, edit), edit->layer ? "this layer" : "any layer reads it");
    return true;
}

void suggest_fix(Context *context, Span file, const ImportOptions *options, const ImportNeeds *needs) {
    Trials trials = {context, file, options, 0};
    if (!context->diagnostic.trace ||
        (strcmp(context->diagnostic.code, "type-mismatch") != 0 && offer_any_shape(&trials)))
        return;
    trials.count = 0;
    for (int i = 0; i < needs->edits.count; i++) {
        TrialEdit everywhere = needs->edits.at[i];
        everywhere.layer = NULL;
        if (offer_edit(&trials, &needs->edits.at[i]) ||
            (!everywhere.permutation.count && offer_edit(&trials, &everywhere)))
            return;
    }
}
