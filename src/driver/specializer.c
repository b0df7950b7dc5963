/* Compiles a source model for the inputs at hand. Only what the importer asks for is ever fixed: it is tried with
 * nothing, given what it says it needs, and tried again. What it needs may depend on what it was given, so each
 * compiled model remembers its own conditions. */
#include "driver/call.h"
#include "driver/pipeline.h"
#include "driver/tensor.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FIXED_NOTHING, FIXED_RANK, FIXED_SHAPE, FIXED_VALUE } Fixed;

/* What a compiled model assumes of one input. */
typedef struct Condition {
    Fixed fixed;
    GivenConstant tensor; /* it has data only if the value is fixed */
} Condition;

typedef struct Specialization {
    Condition *conditions; /* one for each input */
    tenon_model *model;
    struct Specialization *next;
} Specialization;

struct tenon_specializer {
    const tenon_source *source;
    tenon_options options; /* its arena also holds the specializations */
    tenon_signature inputs;
    const tenon_model *general;
    _Atomic(Specialization *) compiled; /* only grows, at its head, so it is searched without the lock */
    pthread_mutex_t compiling;
};

typedef struct Selection {
    tenon_specializer *specializer;
    const tenon_tensor *const *inputs; /* NULL to compile only if nothing is needed */
    const tenon_model *model;
} Selection;

/* `input` is NULL for a sequence or an optional that holds no tensor. */
static bool satisfies(const tenon_tensor *input, const Condition *condition) {
    if (condition->fixed == FIXED_NOTHING || !input)
        return true;
    const GivenConstant *fixed = &condition->tensor, *tensor = &input->value;
    if (condition->fixed == FIXED_RANK)
        return tensor->rank == fixed->rank;
    if (tensor->rank != fixed->rank || memcmp(tensor->dims, fixed->dims, (size_t)fixed->rank * sizeof(int64_t)) != 0)
        return false;
    return condition->fixed == FIXED_SHAPE ||
           (tensor->dtype == fixed->dtype &&
            !memcmp(tensor->data, fixed->data, (size_t)dtype_bytes(fixed->dtype, fixed->count)));
}

static const tenon_model *find_compiled(tenon_specializer *specializer, const tenon_tensor *const *inputs) {
    int count = specializer->inputs.inputs.count;
    for (const Specialization *entry = atomic_load(&specializer->compiled); entry; entry = entry->next) {
        int met = 0;
        while (met < count && satisfies(inputs[met], &entry->conditions[met]))
            met++;
        if (met == count)
            return entry->model;
    }
    return NULL;
}

/* Raises what is fixed of the named inputs to `wanted`, and says whether that changed anything. */
static bool fix_inputs(const Selection *selection, const char *const *names, int count, Fixed wanted, Fixed *fixed) {
    const tenon_signature *signature = &selection->specializer->inputs;
    bool changed = false;
    for (int i = 0; i < signature->inputs.count; i++) {
        Fixed level = signature->inputs.at[i].kind == TENON_KIND_TENSOR ? wanted : FIXED_RANK;
        for (int j = 0; j < count && selection->inputs[i]; j++) {
            if (fixed[i] < level && !strcmp(names[j], signature->inputs.at[i].name)) {
                fixed[i] = level;
                changed = true;
            }
        }
    }
    return changed;
}

static tenon_options fixed_options(Arena *arena, const Selection *selection, const Fixed *fixed) {
    const tenon_specializer *specializer = selection->specializer;
    tenon_options options = specializer->options;
    options.given = given_fork(arena, &options.given);
    for (int i = 0; selection->inputs && i < specializer->inputs.inputs.count; i++) {
        if (fixed[i] == FIXED_NOTHING)
            continue;
        GivenConstant tensor = selection->inputs[i]->value;
        tensor.input = specializer->inputs.inputs.at[i].name;
        GivenShape shape = shape_of_sizes(tensor.input, tensor.rank, tensor.dims);
        for (int axis = 0; fixed[i] == FIXED_RANK && axis < shape.rank; axis++)
            shape.dims[axis].size = -1;
        if (fixed[i] != FIXED_VALUE)
            give_shape(arena, &options.given, &shape);
        else
            give_constant(arena, &options.given, &tensor);
    }
    return options;
}

static void release_model(void *model) {
    tenon_model_free(*(tenon_model **)model);
}

static void remember(Selection *selection, const Fixed *fixed, tenon_model **model) {
    tenon_specializer *specializer = selection->specializer;
    Arena *arena = &specializer->options.arena;
    Specialization *entry = ARENA_NEW(arena, Specialization);
    entry->conditions = ARENA_ARRAY(arena, Condition, specializer->inputs.inputs.count);
    for (int i = 0; selection->inputs && i < specializer->inputs.inputs.count; i++) {
        if (fixed[i] == FIXED_NOTHING)
            continue;
        GivenConstant tensor = selection->inputs[i]->value;
        size_t bytes = fixed[i] == FIXED_VALUE ? (size_t)dtype_bytes(tensor.dtype, tensor.count) : 0;
        tensor.data = arena_copy(arena, tensor.data, bytes);
        entry->conditions[i] = (Condition){fixed[i], tensor};
    }
    selection->model = entry->model = *model;
    *model = NULL;
    entry->next = atomic_load(&specializer->compiled);
    atomic_store(&specializer->compiled, entry);
}

static Status specialize(Context *context, void *data) {
    Selection *selection = data;
    const tenon_signature *signature = &selection->specializer->inputs;
    Fixed *fixed = ARENA_ARRAY(context->arena, Fixed, signature->inputs.count);
    /* The context owns the model until it is remembered, in case memory runs out before. */
    tenon_model **model = ARENA_NEW(context->arena, tenon_model *);
    arena_defer(context->arena, release_model, (void *)model);
    for (;;) {
        Context *attempt = attempt_begin(context);
        tenon_options options = fixed_options(attempt->arena, selection, fixed);
        ImportNeeds needs = {0};
        if (pipeline_load(attempt, selection->specializer->source, &options, &needs, model) == STATUS_OK) {
            remember(selection, fixed, model);
            return STATUS_OK;
        }
        context->diagnostic = attempt->diagnostic;
        if (!import_is_in_need(&attempt->diagnostic))
            return STATUS_FAILED;
        if (!selection->inputs)
            return STATUS_OK;
        bool more_shapes = fix_inputs(selection, needs.shapes.at, needs.shapes.count, FIXED_SHAPE, fixed);
        bool more_values = fix_inputs(selection, needs.constants.at, needs.constants.count, FIXED_VALUE, fixed);
        if (!more_shapes && !more_values)
            return STATUS_FAILED;
        attempt_end(attempt);
    }
}

typedef struct Start {
    tenon_specializer *specializer;
    const tenon_options *options;
} Start;

static Status start(Context *context, void *data) {
    tenon_specializer *specializer = ((const Start *)data)->specializer;
    options_copy(&specializer->options, ((const Start *)data)->options);
    specializer->inputs.arena.exhausted = context->arena->exhausted;
    TRY(source_list_inputs(context, specializer->source, &specializer->options.given, &specializer->inputs));
    Selection selection = {.specializer = specializer};
    TRY(specialize(context, &selection));
    specializer->general = selection.model;
    return STATUS_OK;
}

tenon_status tenon_specializer_create(const tenon_source *source, const tenon_options *options,
                                      tenon_specializer **specializer, tenon_error **error) {
    if (!source || !specializer)
        return error_null_argument(error, __func__);
    tenon_specializer *made = calloc(1, sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    made->source = source;
    pthread_mutex_init(&made->compiling, NULL);
    if (call_guarded(start, &(Start){made, options_or_default(options)}, &made->options.arena, error) != TENON_OK) {
        tenon_specializer_free(made);
        return TENON_FAILED;
    }
    *specializer = made;
    return TENON_OK;
}

void tenon_specializer_free(tenon_specializer *specializer) {
    if (!specializer)
        return;
    for (const Specialization *entry = atomic_load(&specializer->compiled); entry; entry = entry->next)
        tenon_model_free(entry->model);
    arena_free(&specializer->inputs.arena);
    arena_free(&specializer->options.arena);
    pthread_mutex_destroy(&specializer->compiling);
    free(specializer);
}

const tenon_signature *tenon_specializer_inputs(const tenon_specializer *specializer) {
    return &specializer->inputs;
}

const tenon_model *tenon_specializer_model(const tenon_specializer *specializer) {
    return specializer->general;
}

/* Another thread may have compiled it while this one waited for the lock. */
static tenon_status compile_once(Selection *selection, tenon_error **error) {
    tenon_specializer *specializer = selection->specializer;
    pthread_mutex_lock(&specializer->compiling);
    selection->model = find_compiled(specializer, selection->inputs);
    tenon_status status =
        selection->model ? TENON_OK : call_guarded(specialize, selection, &specializer->options.arena, error);
    pthread_mutex_unlock(&specializer->compiling);
    return status;
}

tenon_status tenon_specializer_select(tenon_specializer *specializer, const tenon_tensor *const *inputs,
                                      const tenon_model **model, tenon_error **error) {
    static const tenon_tensor *const none[1];
    if (!specializer || !model)
        return error_null_argument(error, __func__);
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
    Selection selection = {specializer, inputs ? inputs : none, NULL};
    selection.model = find_compiled(specializer, selection.inputs);
    if (!selection.model && compile_once(&selection, error) != TENON_OK)
        return TENON_FAILED;
    *model = selection.model;
    return TENON_OK;
}
