/* Setting and copying compile options. */
#include "driver/options.h"

#include "driver/call.h"
#include "driver/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HIGHEST_LEVEL = 3 };

static const tenon_options defaults = {.level = HIGHEST_LEVEL};

const tenon_options *options_or_default(const tenon_options *options) {
    return options ? options : &defaults;
}

Status options_announce(Context *context, const tenon_options *options, const char *stage) {
    return build_report(context, &options->build, stage, 0, 0);
}

void options_warn(const tenon_options *options, const char *code, const char *message) {
    if (options->warning)
        options->warning(options->warning_user, code, message);
}

StageSet options_stages(const tenon_options *options) {
    return stages_at_level(options->level) & ~options->disabled;
}

void give_shape(Arena *arena, ImportOptions *given, const GivenShape *shape) {
    GivenShape copy = *shape;
    copy.input = copy_string(arena, shape->input);
    for (int axis = 0; axis < shape->rank; axis++)
        copy.dims[axis].name = copy_string(arena, shape->dims[axis].name);
    for (int i = 0; i < given->shapes.count; i++) {
        if (!strcmp(given->shapes.at[i].input, copy.input)) {
            given->shapes.at[i] = copy;
            return;
        }
    }
    LIST_PUSH(arena, given->shapes, copy);
}

void give_constant(Arena *arena, ImportOptions *given, const GivenConstant *constant) {
    GivenConstant copy = *constant;
    copy.input = copy_string(arena, constant->input);
    copy.data = arena_copy(arena, constant->data, (size_t)dtype_bytes(constant->dtype, constant->count));
    for (int i = 0; i < given->constants.count; i++) {
        if (!strcmp(given->constants.at[i].input, copy.input)) {
            given->constants.at[i] = copy;
            return;
        }
    }
    LIST_PUSH(arena, given->constants, copy);
}

static void give_operator(Arena *arena, ImportOptions *given, const GivenOperator *custom) {
    GivenOperator copy = {copy_string(arena, custom->declaration), copy_string(arena, custom->source)};
    LIST_PUSH(arena, given->operators, copy);
}

ImportOptions given_fork(Arena *arena, const ImportOptions *given) {
    ImportOptions fork = {.name = given->name,
                          .folder = given->folder,
                          .is_file = given->is_file,
                          .external = given->external,
                          .params = given->params,
                          .signature = given->signature,
                          .weights = given->weights};
    for (int i = 0; i < given->shapes.count; i++)
        LIST_PUSH(arena, fork.shapes, given->shapes.at[i]);
    for (int i = 0; i < given->constants.count; i++)
        LIST_PUSH(arena, fork.constants, given->constants.at[i]);
    for (int i = 0; i < given->operators.count; i++)
        LIST_PUSH(arena, fork.operators, given->operators.at[i]);
    return fork;
}

GivenShape shape_of_sizes(const char *input, int rank, const int64_t *dims) {
    GivenShape shape = {.input = input, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis].size = dims[axis];
    return shape;
}

static void give_metadata(tenon_options *options, const MetadataEntry *entry) {
    MetadataEntry copy = {copy_string(&options->arena, entry->key), copy_string(&options->arena, entry->value)};
    for (int i = 0; i < options->metadata.count; i++) {
        if (!strcmp(options->metadata.at[i].key, copy.key)) {
            options->metadata.at[i] = copy;
            return;
        }
    }
    LIST_PUSH(&options->arena, options->metadata, copy);
}

void options_copy(tenon_options *copy, const tenon_options *options) {
    Arena *arena = &copy->arena;
    copy->target = copy_string(arena, options->target);
    copy->tuning = copy_string(arena, options->tuning);
    read_files_add_all(arena, &copy->read, &options->read);
    copy->level = options->level;
    copy->precision = options->precision;
    copy->weight_bits = options->weight_bits;
    copy->weight_form = options->weight_form;
    copy->warning = options->warning;
    copy->warning_user = options->warning_user;
    copy->disabled = options->disabled;
    for (int i = 0; i < options->output_values.count; i++)
        LIST_PUSH(arena, copy->output_values, copy_string(arena, options->output_values.at[i]));
    for (int i = 0; i < options->typical_sizes.count; i++) {
        const TypicalSize *typical = &options->typical_sizes.at[i];
        LIST_PUSH(arena, copy->typical_sizes, (TypicalSize){copy_string(arena, typical->symbol), typical->size});
    }
    for (int i = 0; i < options->metadata.count; i++)
        give_metadata(copy, &options->metadata.at[i]);
    copy->build = options->build;
    copy->build.cc = copy_string(arena, options->build.cc);
    copy->build.source_dir = copy_string(arena, options->build.source_dir);
    copy->given.signature = copy_string(arena, options->given.signature);
    for (int i = 0; i < options->given.shapes.count; i++)
        give_shape(arena, &copy->given, &options->given.shapes.at[i]);
    for (int i = 0; i < options->given.constants.count; i++)
        give_constant(arena, &copy->given, &options->given.constants.at[i]);
    for (int i = 0; i < options->given.operators.count; i++)
        give_operator(arena, &copy->given, &options->given.operators.at[i]);
}

tenon_status tenon_options_create(tenon_options **options, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    *options = malloc(sizeof **options);
    if (!*options)
        return error_out_of_memory(error);
    **options = defaults;
    return TENON_OK;
}

void tenon_options_free(tenon_options *options) {
    if (options)
        arena_free(&options->arena);
    free(options);
}

/* One change to the options: a string for `field`, a shape, a constant, an operator or metadata. */
typedef struct Change {
    tenon_options *options;
    const char **field, *text;
    const GivenShape *shape;
    const GivenConstant *constant;
    const GivenOperator *custom;
    const MetadataEntry *metadata;
    int64_t size;
} Change;

static Status apply(Context *context, void *data) {
    const Change *change = data;
    tenon_options *options = change->options;
    Target target;
    if (change->field == &options->target)
        TRY(target_parse(&context->diagnostic, change->text, &target));
    if (change->field)
        *change->field = copy_string(&options->arena, change->text);
    if (change->shape)
        give_shape(&options->arena, &options->given, change->shape);
    if (change->constant)
        give_constant(&options->arena, &options->given, change->constant);
    if (change->metadata)
        give_metadata(options, change->metadata);
    if (change->custom) {
        TRY(declaration_parse(context, change->custom->declaration, &(Declaration){0}));
        give_operator(&options->arena, &options->given, change->custom);
    }
    return STATUS_OK;
}

static tenon_status make_change(Change change, tenon_error **error) {
    return call_guarded(apply, &change, &change.options->arena, error);
}

tenon_status tenon_options_set_target(tenon_options *options, const char *target, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    return make_change((Change){.options = options, .field = &options->target, .text = target}, error);
}

tenon_status tenon_options_set_cc(tenon_options *options, const char *program, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    return make_change((Change){.options = options, .field = &options->build.cc, .text = program}, error);
}

tenon_status tenon_options_set_keep_c(tenon_options *options, const char *folder, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    return make_change((Change){.options = options, .field = &options->build.source_dir, .text = folder}, error);
}

tenon_status tenon_options_set_tuning(tenon_options *options, const char *path, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    return make_change((Change){.options = options, .field = &options->tuning, .text = path}, error);
}

tenon_status tenon_options_set_opt_level(tenon_options *options, int level, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    if (level < 0 || level > HIGHEST_LEVEL)
        return error_format(error, "invalid-argument", NULL, "the optimisation level is 0 to %d, not %d", HIGHEST_LEVEL,
                            level);
    options->level = level;
    return TENON_OK;
}

void tenon_options_set_prepack(tenon_options *options, bool prepack) {
    options->weight_form = prepack ? WEIGHTS_PREPACKED : WEIGHTS_COMPACT;
}

tenon_status tenon_options_set_precision(tenon_options *options, const char *precision, tenon_error **error) {
    if (!options || !precision)
        return error_null_argument(error, __func__);
    for (Precision known = PRECISION_FLOAT32; known <= PRECISION_TF32; known++) {
        if (!strcmp(precision, precision_name(known))) {
            options->precision = known;
            return TENON_OK;
        }
    }
    return error_format(error, "invalid-argument", NULL,
                        "the precision is float32, bfloat16, float16 or tf32, not '%s'", precision);
}

tenon_status tenon_options_set_quantization(tenon_options *options, const char *type, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    if (type && strcmp(type, "int4") != 0 && strcmp(type, "int8") != 0)
        return error_format(error, "invalid-argument", NULL, "weights are quantized to int4 or int8, not '%s'", type);
    options->weight_bits = !type ? 0 : strcmp(type, "int4") ? 8 : 4;
    return TENON_OK;
}

tenon_status tenon_options_set_shape(tenon_options *options, const char *input, int rank, const int64_t *dims,
                                     const char *const *symbols, tenon_error **error) {
    if (!options || !input || (rank > 0 && !dims))
        return error_null_argument(error, __func__);
    if (rank < 0 || rank > MAX_RANK)
        return error_format(error, "bad-shape", NULL, "input '%s' can have 0 to %d axes, not %d", input, MAX_RANK,
                            rank);
    GivenShape shape = shape_of_sizes(input, rank, dims);
    for (int axis = 0; axis < rank; axis++) {
        if (symbols && symbols[axis])
            shape.dims[axis] = (GivenDim){*symbols[axis] ? symbols[axis] : NULL, -1};
        else if (dims[axis] < -1)
            return error_format(error, "bad-shape", "give a size, or -1 for any size",
                                "axis %d of input '%s' cannot have the size %" PRId64, axis, input, dims[axis]);
    }
    return make_change((Change){.options = options, .shape = &shape}, error);
}

tenon_status tenon_options_set_constant(tenon_options *options, const char *input, const tenon_tensor *value,
                                        tenon_error **error) {
    if (!options || !input || !value)
        return error_null_argument(error, __func__);
    GivenConstant constant = value->value;
    constant.input = input;
    return make_change((Change){.options = options, .constant = &constant}, error);
}

tenon_status tenon_options_add_operator(tenon_options *options, const char *declaration, const char *source,
                                        tenon_error **error) {
    if (!options || !declaration || !source)
        return error_null_argument(error, __func__);
    return make_change((Change){.options = options, .custom = &(GivenOperator){declaration, source}}, error);
}

tenon_status tenon_options_set_metadata(tenon_options *options, const char *key, const char *value,
                                        tenon_error **error) {
    if (!options || !key || !value)
        return error_null_argument(error, __func__);
    return make_change((Change){.options = options, .metadata = &(MetadataEntry){key, value}}, error);
}

static Status set_signature(Context *context, void *data) {
    (void)context;
    const Change *change = data;
    change->options->given.signature = copy_string(&change->options->arena, change->text);
    return STATUS_OK;
}

tenon_status tenon_options_set_signature(tenon_options *options, const char *name, tenon_error **error) {
    if (!options)
        return error_null_argument(error, __func__);
    return call_guarded(set_signature, &(Change){.options = options, .text = name}, &options->arena, error);
}

static Status add_output_value(Context *context, void *data) {
    (void)context;
    const Change *change = data;
    Arena *arena = &change->options->arena;
    LIST_PUSH(arena, change->options->output_values, copy_string(arena, change->text));
    return STATUS_OK;
}

tenon_status tenon_options_add_output_value(tenon_options *options, const char *name, tenon_error **error) {
    if (!options || !name)
        return error_null_argument(error, __func__);
    return call_guarded(add_output_value, &(Change){.options = options, .text = name}, &options->arena, error);
}

static Status set_typical_size(Context *context, void *data) {
    (void)context;
    const Change *change = data;
    Arena *arena = &change->options->arena;
    LIST_PUSH(arena, change->options->typical_sizes, (TypicalSize){copy_string(arena, change->text), change->size});
    return STATUS_OK;
}

tenon_status tenon_options_set_typical_size(tenon_options *options, const char *symbol, int64_t size,
                                            tenon_error **error) {
    if (!options || !symbol)
        return error_null_argument(error, __func__);
    if (size < 1 || size > SYM_MAX_SIZE)
        return error_format(error, "invalid-argument", NULL,
                            "the typical size of '%s' must be from 1 to %" PRId64 ", not %" PRId64, symbol,
                            SYM_MAX_SIZE, size);
    Change change = {.options = options, .text = symbol, .size = size};
    return call_guarded(set_typical_size, &change, &options->arena, error);
}

static Status protect_file(Context *context, void *data) {
    (void)context;
    const Change *change = data;
    read_files_add(&change->options->arena, &change->options->read, change->text);
    return STATUS_OK;
}

tenon_status tenon_options_protect_file(tenon_options *options, const char *path, tenon_error **error) {
    if (!options || !path)
        return error_null_argument(error, __func__);
    return call_guarded(protect_file, &(Change){.options = options, .text = path}, &options->arena, error);
}

static Status disable_pass(Context *context, void *data) {
    const Change *change = data;
    int stage;
    TRY(stage_find(context, change->text, &stage));
    change->options->disabled |= 1u << stage;
    return STATUS_OK;
}

tenon_status tenon_options_disable_pass(tenon_options *options, const char *name, tenon_error **error) {
    if (!options || !name)
        return error_null_argument(error, __func__);
    return call_guarded(disable_pass, &(Change){.options = options, .text = name}, NULL, error);
}

void tenon_options_set_progress(tenon_options *options, tenon_progress progress, void *user) {
    options->build.progress = progress;
    options->build.progress_user = user;
}

void tenon_options_set_cancel(tenon_options *options, tenon_cancel cancel, void *user) {
    options->build.cancel = cancel;
    options->build.cancel_user = user;
}

void tenon_options_set_warning(tenon_options *options, tenon_warning warning, void *user) {
    options->warning = warning;
    options->warning_user = user;
}
