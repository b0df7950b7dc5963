/* Compiles a source model for the inputs at hand. Only the shapes and values that the importer asks for are fixed: the
 * import is tried with none, given those that it reports missing, and tried again. What it needs may depend on what it
 * was given, so each compiled model remembers its own conditions.
 *
 * An input with no declared rank is first compiled for its whole shape, which gives the fastest code. Once an axis has
 * been seen with another size, it is compiled as a symbol. */
#include "driver/call.h"
#include "driver/files.h"
#include "driver/pipeline.h"
#include "driver/tensor.h"
#include "platform/thread.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KEPT = 8 }; /* each holds the weights and a file descriptor */
enum { VARIED = -1 };

typedef enum { FIXED_NOTHING, FIXED_RANK, FIXED_SHAPE, FIXED_VALUE } Fixed;

/* What a compiled model assumes of one input. */
typedef struct Condition {
    Fixed fixed;
    GivenConstant tensor; /* it has data only if the value is fixed, and a fixed shape may have VARIED sizes */
} Condition;

typedef struct Specialization {
    Arena arena;
    Condition *conditions; /* one for each input */
    tenon_model *model;
    bool is_lent; /* the caller holds the model with no reference of its own, so it must stay */
    struct Specialization *next;
} Specialization;

struct tenon_specializer {
    const tenon_source *source; /* a private copy; NULL if there is a general model */
    tenon_options options;      /* its arena also holds that copy */
    tenon_signature inputs;
    tenon_model *general;
    Specialization *compiled; /* the last used first */
    Mutex listing;            /* guards that list */
    Mutex compiling;
};

typedef struct Selection {
    tenon_specializer *specializer;
    const tenon_tensor *const *inputs;
    bool lends;
    Specialization *entry; /* while it is being made */
    tenon_model *model;    /* a reference of the caller's */
} Selection;

/* Sizes of 0 and 1 always get code of their own, since operators such as Squeeze treat them apart. */
static bool can_vary(int64_t size) {
    return size > 1;
}

/* `input` is NULL for a sequence or an optional that holds no tensor. */
static bool satisfies(const tenon_tensor *input, const Condition *condition) {
    if (condition->fixed == FIXED_NOTHING || !input)
        return true;
    const GivenConstant *fixed = &condition->tensor, *tensor = &input->value;
    if (tensor->rank != fixed->rank || condition->fixed == FIXED_RANK)
        return tensor->rank == fixed->rank;
    for (int axis = 0; axis < fixed->rank; axis++)
        if (fixed->dims[axis] == VARIED ? !can_vary(tensor->dims[axis]) : fixed->dims[axis] != tensor->dims[axis])
            return false;
    return condition->fixed == FIXED_SHAPE ||
           (tensor->dtype == fixed->dtype &&
            !memcmp(tensor->data, fixed->data, (size_t)dtype_bytes(fixed->dtype, fixed->count)));
}

static void free_specializations(Specialization *entry) {
    for (Specialization *next; entry; entry = next) {
        next = entry->next;
        tenon_model_free(entry->model);
        arena_free(&entry->arena);
        free(entry);
    }
}

/* Puts an entry that is not in the list at its head, and selects it. The list is locked. */
static void use_entry(Selection *selection, Specialization *entry) {
    entry->next = selection->specializer->compiled;
    selection->specializer->compiled = entry;
    entry->is_lent |= selection->lends;
    selection->model = model_retain(entry->model);
}

static bool find_compiled(Selection *selection) {
    tenon_specializer *specializer = selection->specializer;
    int count = specializer->inputs.inputs.count;
    mutex_lock(&specializer->listing);
    for (Specialization **link = &specializer->compiled, *entry; (entry = *link); link = &entry->next) {
        int met = 0;
        while (met < count && satisfies(selection->inputs[met], &entry->conditions[met]))
            met++;
        if (met == count) {
            *link = entry->next;
            use_entry(selection, entry);
            break;
        }
    }
    mutex_unlock(&specializer->listing);
    return selection->model;
}

static void remember(Selection *selection) {
    tenon_specializer *specializer = selection->specializer;
    Specialization *dropped = NULL;
    mutex_lock(&specializer->listing);
    use_entry(selection, selection->entry);
    selection->entry = NULL;
    int kept = 0;
    for (Specialization **link = &specializer->compiled, *entry; (entry = *link); link = &entry->next) {
        if (!entry->is_lent && ++kept > MOST_KEPT) {
            *link = entry->next;
            entry->next = NULL;
            dropped = entry;
            break;
        }
    }
    mutex_unlock(&specializer->listing);
    free_specializations(dropped);
}

/* Raises what is fixed of the named inputs to `wanted`, and says whether that changed anything. */
static bool fix_inputs(const Selection *selection, const char *const *names, int count, Fixed wanted) {
    const tenon_signature *signature = &selection->specializer->inputs;
    bool changed = false;
    for (int i = 0; i < signature->inputs.count; i++) {
        Condition *condition = &selection->entry->conditions[i];
        Fixed level = signature->inputs.at[i].kind == TENON_KIND_TENSOR ? wanted : FIXED_RANK;
        for (int j = 0; j < count && selection->inputs[i]; j++) {
            if (condition->fixed < level && !strcmp(names[j], signature->inputs.at[i].name)) {
                GivenConstant tensor = selection->inputs[i]->value;
                size_t bytes = level == FIXED_VALUE ? (size_t)dtype_bytes(tensor.dtype, tensor.count) : 0;
                tensor.input = signature->inputs.at[i].name;
                tensor.data = arena_copy(&selection->entry->arena, tensor.data, bytes);
                *condition = (Condition){level, tensor};
                changed = true;
            }
        }
    }
    return changed;
}

static tenon_options fixed_options(Arena *arena, const Selection *selection) {
    const tenon_specializer *specializer = selection->specializer;
    tenon_options options = specializer->options;
    options.given = given_fork(arena, &options.given);
    for (int i = 0; i < specializer->inputs.inputs.count; i++) {
        const Condition *condition = &selection->entry->conditions[i];
        if (condition->fixed == FIXED_NOTHING)
            continue;
        GivenShape shape = shape_of_sizes(condition->tensor.input, condition->tensor.rank, condition->tensor.dims);
        for (int axis = 0; condition->fixed == FIXED_RANK && axis < shape.rank; axis++)
            shape.dims[axis].size = -1;
        if (condition->fixed != FIXED_VALUE)
            give_shape(arena, &options.given, &shape);
        else
            give_constant(arena, &options.given, &condition->tensor);
    }
    return options;
}

static Status refuse_state(Context *context) {
    diagnose(&context->diagnostic, "needs-constant",
             "the model keeps state between runs, so it cannot be compiled again when an input changes");
    return diagnose_help(&context->diagnostic, "fix the inputs that decide its structure, with --const or --shape");
}

/* Imports with exact shapes first, so that a wrong shape gets a precise error and does not make an axis dynamic. */
static Status find_conditions(Context *context, const Selection *selection) {
    for (;;) {
        Context *attempt = attempt_begin(context);
        tenon_options options = fixed_options(attempt->arena, selection);
        ImportNeeds needs = {0};
        Graph *graph;
        if (source_import(attempt, selection->specializer->source, &options.given, &graph, &needs) == STATUS_OK) {
            bool has_state = graph->states.count;
            attempt_end(attempt);
            return has_state ? refuse_state(context) : STATUS_OK;
        }
        context->diagnostic = attempt->diagnostic;
        if (!import_is_in_need(&attempt->diagnostic))
            return STATUS_FAILED;
        bool more_shapes = fix_inputs(selection, needs.shapes.at, needs.shapes.count, FIXED_SHAPE);
        bool more_values = fix_inputs(selection, needs.constants.at, needs.constants.count, FIXED_VALUE);
        if (!more_shapes && !more_values)
            return STATUS_FAILED;
        attempt_end(attempt);
    }
}

/* Marks the axes of inputs with no declared rank that had another size in a model that is kept. */
static void mark_varied(const Selection *selection) {
    tenon_specializer *specializer = selection->specializer;
    mutex_lock(&specializer->listing);
    for (const Specialization *other = specializer->compiled; other; other = other->next) {
        for (int i = 0; i < specializer->inputs.inputs.count; i++) {
            Condition *now = &selection->entry->conditions[i];
            const Condition *before = &other->conditions[i];
            if (specializer->inputs.inputs.at[i].rank >= 0 || now->fixed != FIXED_SHAPE ||
                before->fixed != FIXED_SHAPE || before->tensor.rank != now->tensor.rank)
                continue;
            for (int axis = 0; axis < now->tensor.rank; axis++)
                if (now->tensor.dims[axis] != before->tensor.dims[axis] && can_vary(now->tensor.dims[axis]))
                    now->tensor.dims[axis] = VARIED;
        }
    }
    mutex_unlock(&specializer->listing);
}

/* Gives the input with this name, or with NULL every input, its exact shape back. Says whether that changed anything.
 */
static bool unmark_varied(const Selection *selection, const char *name) {
    bool changed = false;
    for (int i = 0; i < selection->specializer->inputs.inputs.count; i++) {
        GivenConstant *tensor = &selection->entry->conditions[i].tensor;
        for (int axis = 0; axis < tensor->rank; axis++) {
            if (tensor->dims[axis] == VARIED && (!name || !strcmp(name, tensor->input))) {
                tensor->dims[axis] = selection->inputs[i]->value.dims[axis];
                changed = true;
            }
        }
    }
    return changed;
}

static Status specialize(Context *context, void *data) {
    Selection *selection = data;
    const tenon_specializer *specializer = selection->specializer;
    Specialization *entry = selection->entry;
    entry->conditions = ARENA_ARRAY(&entry->arena, Condition, specializer->inputs.inputs.count);
    TRY(find_conditions(context, selection));
    if (!specializer->options.tuning) /* records are for exact shapes */
        mark_varied(selection);
    for (;;) {
        Context *attempt = attempt_begin(context);
        tenon_options options = fixed_options(attempt->arena, selection);
        ImportNeeds needs = {0};
        if (pipeline_load(attempt, specializer->source, &options, &needs, &entry->model) == STATUS_OK)
            return STATUS_OK;
        context->diagnostic = attempt->diagnostic;
        bool is_more_exact = false;
        for (int i = 0; i < needs.shapes.count; i++)
            is_more_exact |= unmark_varied(selection, needs.shapes.at[i]);
        /* More exact shapes would not fix these. */
        bool is_final =
            !strcmp(attempt->diagnostic.code, "compiler-failed") || !strcmp(attempt->diagnostic.code, "cancelled");
        if (is_final || (!is_more_exact && !unmark_varied(selection, NULL)))
            return STATUS_FAILED;
        attempt_end(attempt);
    }
}

typedef struct Start {
    tenon_specializer *specializer;
    const tenon_source *source;
    const tenon_options *options;
} Start;

static Status start(Context *context, void *data) {
    const Start *given = data;
    tenon_specializer *specializer = given->specializer;
    options_copy(&specializer->options, given->options);
    specializer->inputs.arena.exhausted = context->arena->exhausted;
    TRY(source_list_inputs(context, given->source, &specializer->options.given, &specializer->inputs));
    if (pipeline_load(context, given->source, &specializer->options, &(ImportNeeds){0}, &specializer->general) ==
        STATUS_OK)
        return STATUS_OK;
    if (!import_is_in_need(&context->diagnostic))
        return STATUS_FAILED;
    specializer->source = given->source;
    return files_detach(context, &specializer->source, &specializer->options);
}

tenon_status tenon_specializer_create(const tenon_source *source, const tenon_options *options,
                                      tenon_specializer **specializer, tenon_error **error) {
    if (!source || !specializer)
        return error_null_argument(error, __func__);
    tenon_specializer *made = calloc(1, sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    if (call_guarded(start, &(Start){made, source, options_or_default(options)}, &made->options.arena, error) !=
        TENON_OK) {
        tenon_specializer_free(made);
        return TENON_FAILED;
    }
    *specializer = made;
    return TENON_OK;
}

void tenon_specializer_free(tenon_specializer *specializer) {
    if (!specializer)
        return;
    free_specializations(specializer->compiled);
    tenon_model_free(specializer->general);
    arena_free(&specializer->inputs.arena);
    arena_free(&specializer->options.arena);
    free(specializer);
}

const tenon_signature *tenon_specializer_inputs(const tenon_specializer *specializer) {
    return &specializer->inputs;
}

const tenon_model *tenon_specializer_model(const tenon_specializer *specializer) {
    return specializer->general;
}

const void *tenon_specializer_file(const tenon_specializer *specializer, int index, const char **location,
                                   size_t *size) {
    const tenon_source *source = specializer->source;
    if (!source)
        return NULL;
    int first_external = source->params.contents.data ? 2 : 1;
    if (!is_index(index, first_external + source->external.count))
        return NULL;
    ExternalFile file = index < first_external
                            ? (ExternalFile){.contents = index ? source->params.contents : source->contents}
                            : source->external.at[index - first_external];
    *location = file.location;
    *size = file.contents.size;
    return file.contents.data;
}

static tenon_status compile_entry(Selection *selection, tenon_error **error) {
    selection->entry = calloc(1, sizeof *selection->entry);
    if (!selection->entry)
        return error_out_of_memory(error);
    tenon_status status = call_guarded(specialize, selection, &selection->entry->arena, error);
    if (status == TENON_OK)
        remember(selection);
    free_specializations(selection->entry);
    return status;
}

static tenon_status choose_model(Selection *selection, tenon_error **error) {
    tenon_specializer *specializer = selection->specializer;
    const tenon_tensor *const *inputs = selection->inputs;
    for (int i = 0; i < specializer->inputs.inputs.count; i++) {
        const tenon_port *port = &specializer->inputs.inputs.at[i];
        if (inputs && !inputs[i] && port->kind != TENON_KIND_TENSOR)
            continue;
        if (!inputs || !inputs[i])
            return error_format(error, "missing-input", NULL, "input '%s' (%s) was not given", port->name,
                                port->type_text);
        if (tenon_port_check_shape(port, inputs[i]->value.rank, inputs[i]->value.dims, error) != TENON_OK)
            return TENON_FAILED;
    }
    if (specializer->general)
        selection->model = model_retain(specializer->general);
    if (selection->model || find_compiled(selection))
        return TENON_OK;
    /* Another thread may compile it while this one waits for the lock. */
    mutex_lock(&specializer->compiling);
    tenon_status status = find_compiled(selection) ? TENON_OK : compile_entry(selection, error);
    mutex_unlock(&specializer->compiling);
    return status;
}

tenon_status tenon_specializer_acquire(tenon_specializer *specializer, const tenon_tensor *const *inputs,
                                       tenon_model **model, tenon_error **error) {
    if (!specializer || !model)
        return error_null_argument(error, __func__);
    Selection selection = {.specializer = specializer, .inputs = inputs};
    tenon_status status = choose_model(&selection, error);
    *model = selection.model;
    return status;
}

tenon_status tenon_specializer_select(tenon_specializer *specializer, const tenon_tensor *const *inputs,
                                      const tenon_model **model, tenon_error **error) {
    if (!specializer || !model)
        return error_null_argument(error, __func__);
    Selection selection = {.specializer = specializer, .inputs = inputs, .lends = true};
    tenon_status status = choose_model(&selection, error);
    *model = selection.model;
    tenon_model_free(selection.model);
    return status;
}
