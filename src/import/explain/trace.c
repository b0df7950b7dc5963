/* Writes an error's notes, and lists the path of layers that leads to it. */
#include "import/explain/trace.h"

#include "import/inputs.h"
#include "runtime/error.h"

#include <string.h>

enum { MOST_NOTES = 5, MOST_LAYERS_NAMED = 2, MOST_INPUTS_NOTED = 3 };

typedef struct Tracer {
    Arena *arena;
    const Map *index;
    const ImportOptions *options;
    LIST(const char *) notes;
} Tracer;

static void add_note(Tracer *tracer, const char *note) {
    for (int i = 0; i < tracer->notes.count; i++)
        if (!strcmp(tracer->notes.at[i], note))
            return;
    if (tracer->notes.count < MOST_NOTES)
        LIST_PUSH(tracer->arena, tracer->notes, note);
}

static const char *layer_text(const Tracer *tracer, const OutlineLayer *layer) {
    return arena_format(tracer->arena, "%s '%s'", layer->location->op, layer->location->layer);
}

static bool is_input(const Tracer *tracer, const Known *known, const Value *value) {
    return !known->layer && (!value->node || inputs_given_constant(tracer->options, known->name));
}

/* Such as "input 'x'". */
static const char *value_text(const Tracer *tracer, const Known *known, const Value *value) {
    if (known->layer)
        return arena_format(tracer->arena, "the output of %s", layer_text(tracer, known->layer));
    const char *role = is_input(tracer, known, value) ? "input" : dtype_is_float(value->dtype) ? "weight" : "constant";
    return arena_format(tracer->arena, "%s '%s'", role, known->name);
}

/* Such as "axis 3 of input 'x' (1x1x28x28, as given)". */
static const char *origin_text(const Tracer *tracer, const Origin *origin) {
    const Known *known = origin->known;
    const Value *value = origin->at.value;
    bool is_given =
        inputs_given_shape(tracer->options, known->name) || inputs_given_constant(tracer->options, known->name);
    const char *source = is_given ? ", as given" : ", as declared";
    return arena_format(tracer->arena, "axis %d of %s (%s%s)", origin->at.axis, value_text(tracer, known, value),
                        shape_text(tracer->arena, &value->shape), is_input(tracer, known, value) ? source : "");
}

static void put_layers(const Tracer *tracer, Text *text, const char *verb, Layers layers) {
    int named = layers.count > MOST_LAYERS_NAMED ? 1 : layers.count;
    for (int i = 0; i < named; i++)
        text_format(text, "%s%s", i ? " and " : verb, layer_text(tracer, layers.at[layers.count - 1 - i]));
    if (named < layers.count)
        text_format(text, " and %d later layers", layers.count - named);
}

static void note_size(Tracer *tracer, ValueAxis size, bool with_factors) {
    Origin origin = origin_trace(tracer->index, size);
    if (!origin.known)
        return;
    Text text = {.arena = tracer->arena};
    Sym found = axis_size(size), first = axis_size(origin.at);
    text_format(&text, "the %s %s ", sym_text(found), found == first ? "is" : "follows from");
    Shape factors = {.rank = with_factors ? origin.factor_count : 0};
    for (int i = 0; i < factors.rank; i++)
        factors.dims[i] = axis_size(origin.factors[i]);
    if (factors.rank)
        text_format(&text, "%s, merged by %s", shape_text(tracer->arena, &factors),
                    layer_text(tracer, origin.known->layer));
    else
        text_put(&text, origin_text(tracer, &origin));
    put_layers(tracer, &text, origin.at.value->constant_depth ? ", by way of " : ", moved by ", origin.moved);
    put_layers(tracer, &text, ", resized by ", origin.resized);
    add_note(tracer, text_string(&text));
    /* One note is kept free for the other side of the conflict. */
    for (int i = 0; i < factors.rank && tracer->notes.count < MOST_NOTES - 1; i++)
        note_size(tracer, origin.factors[i], false);
}

static void note_blamed(Tracer *tracer, ValueAxis blamed) {
    if (blamed.value && blamed.axis != WHOLE_TENSOR)
        note_size(tracer, blamed, true);
    for (int axis = 0; blamed.value && blamed.axis == WHOLE_TENSOR && axis < blamed.value->shape.rank; axis++)
        if (!sym_is(blamed.value->shape.dims[axis], 1))
            note_size(tracer, (ValueAxis){blamed.value, axis}, false);
}

static void note_inputs(Tracer *tracer, const OutlineLayer *failed) {
    for (int i = 0; i < failed->inputs.count && i < MOST_INPUTS_NOTED; i++) {
        const Value *value = failed->inputs.at[i].value;
        if (value)
            add_note(tracer, arena_format(tracer->arena, "it reads %s, which is %s",
                                          value_text(tracer, map_get_pointer(tracer->index, value), value),
                                          value_type_text(tracer->arena, value)));
    }
}

/* The first input that depends on the model's inputs, or NULL. */
static const Value *main_input(const OutlineLayer *layer) {
    for (int i = 0; i < layer->inputs.count; i++)
        if (layer->inputs.at[i].value && !layer->inputs.at[i].value->constant_depth)
            return layer->inputs.at[i].value;
    return NULL;
}

static void find_path(const Tracer *tracer, const OutlineLayer *failed, ErrorTrace *trace) {
    LIST(PathStep) steps = {0};
    LIST_PUSH(tracer->arena, steps, (PathStep){failed->location->layer, failed->location->op, ""});
    for (const Value *value = main_input(failed); value;) {
        const Known *known = map_get_pointer(tracer->index, value);
        const Location *place = known->layer ? known->layer->location : &(Location){known->name, "Input", NULL};
        LIST_PUSH(tracer->arena, steps, (PathStep){place->layer, place->op, value_type_text(tracer->arena, value)});
        value = known->layer ? main_input(known->layer) : NULL;
    }
    PathStep *path = ARENA_ARRAY(tracer->arena, PathStep, steps.count);
    for (int i = 0; i < steps.count; i++)
        path[i] = steps.at[steps.count - 1 - i];
    trace->path = path;
    trace->path_count = steps.count;
}

static const Known *weight_behind(const Tracer *tracer, ValueAxis blamed) {
    if (!blamed.value || blamed.axis == WHOLE_TENSOR)
        return NULL;
    Origin origin = origin_trace(tracer->index, blamed);
    bool is_weight = origin.known && !origin.known->layer && !is_input(tracer, origin.known, origin.at.value);
    return is_weight ? origin.known : NULL;
}

void trace_add(const Builder *builder, const ImportOptions *options, const Map *index, const OutlineLayer *failed) {
    Diagnostic *diagnostic = &builder->context->diagnostic;
    Tracer tracer = {.arena = builder->context->arena, .index = index, .options = options};
    if (!strcmp(diagnostic->layer, failed->location->layer)) { /* and not in one of its regions */
        note_blamed(&tracer, builder->blamed[0]);
        note_blamed(&tracer, builder->blamed[1]);
        if (!tracer.notes.count && (strstr(diagnostic->code, "-mismatch") || !strcmp(diagnostic->code, "invalid-axis")))
            note_inputs(&tracer, failed);
    }
    const Known *first = weight_behind(&tracer, builder->blamed[0]);
    const Known *second = weight_behind(&tracer, builder->blamed[1]);
    if (first && second && first != second)
        diagnose_help(diagnostic,
                      "'%s' and '%s' disagree, whatever the input; export the model again, with weights "
                      "that were made for its layers",
                      first->name, second->name);
    ErrorTrace trace = {.notes = tracer.notes.at, .note_count = tracer.notes.count};
    find_path(&tracer, failed, &trace);
    diagnostic->trace = arena_copy(tracer.arena, &trace, sizeof trace);
}
