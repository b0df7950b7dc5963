/* Opens the MODEL operand, and turns the command line into compile options. */
#include "cli/model/model.h"

#include "cli/formats/file.h"
#include "cli/model/assignment.h"
#include "cli/model/frameworks.h"
#include "cli/support/console.h"
#include "cli/support/words.h"

#include <string.h>

static void release_model(void *data) {
    Model *model = data;
    tenon_specializer_free(model->specializer);
    tenon_model_free(model->artifact);
}

static tenon_status set_typical_size(Job *job, const char *text, Model *model) {
    const char *equals = strrchr(text, '=');
    int64_t size;
    if (!equals || !parse_integer(equals + 1, &size))
        return job_misuse(job, "--typical takes the name of a dynamic axis and a size, as in batch=32, not '%s'", text);
    return tenon_options_set_typical_size(model->options, job_format(job, "%.*s", (int)(equals - text), text), size,
                                          &job->error);
}

static tenon_status create_options(Job *job, const Arguments *arguments, Model *model) {
    TRY(job_options(job, &model->options));
    if (arguments->target && tenon_options_set_target(model->options, arguments->target, &job->error) != TENON_OK) {
        job->misused = true;
        return TENON_FAILED;
    }
    if (arguments->level >= 0)
        TRY(tenon_options_set_opt_level(model->options, arguments->level, &job->error));
    static const char *const precisions[] = {"float32", "float32", "bfloat16", "float16", "tf32"};
    TRY(tenon_options_set_precision(model->options, precisions[arguments->precision], &job->error));
    TRY(tenon_options_set_quantization(model->options, quantization_name(arguments), &job->error));
    tenon_options_set_prepack(model->options, arguments->prepack);
    for (int i = 0; i < arguments->typical_sizes.count; i++)
        TRY(set_typical_size(job, arguments->typical_sizes.at[i], model));
    TRY(tenon_options_set_signature(model->options, arguments->signature, &job->error));
    TRY(tenon_options_set_tuning(model->options, arguments->tuning, &job->error));
    for (int i = 0; i < arguments->output_values.count; i++)
        TRY(tenon_options_add_output_value(model->options, arguments->output_values.at[i], &job->error));
    for (int i = 0; i < arguments->disabled_passes.count; i++) {
        if (tenon_options_disable_pass(model->options, arguments->disabled_passes.at[i], &job->error) != TENON_OK) {
            job->misused = true;
            return TENON_FAILED;
        }
    }
    TRY(tenon_options_set_cc(model->options, arguments->cc, &job->error));
    TRY(tenon_options_set_keep_c(model->options, arguments->keep_c, &job->error));
    progress_attach(job, model->options);
    tenon_options_set_warning(model->options, print_warning, NULL);
    return TENON_OK;
}

/* Both the defaults before the arrow and the name of the file may hold an equals sign. */
static tenon_status add_operator(Job *job, const char *text, Model *model) {
    const char *arrow = strstr(text, "->"), *equals = arrow ? strchr(arrow, '=') : NULL;
    if (!equals)
        return job_misuse(job, "--operator takes DECLARATION=FILE, as in 'my.Op(T[n]) -> T[n]=op.c', not '%s'", text);
    Contents source;
    TRY(read_file(job, equals + 1 + strspn(equals + 1, " "), &source));
    return tenon_options_add_operator(model->options, job_format(job, "%.*s", (int)(equals - text), text),
                                      job_format(job, "%.*s", (int)source.size, (const char *)source.data),
                                      &job->error);
}

static tenon_status open_source(Job *job, const Arguments *arguments, const char *path, Model *model) {
    TRY(create_options(job, arguments, model));
    for (int i = 0; i < arguments->operators.count; i++)
        TRY(add_operator(job, arguments->operators.at[i], model));
    Export export;
    TRY(export_with_framework(job, arguments, path, &export));
    model->source = export.source;
    model->took_examples = export.took_examples;
    if (!model->source) {
        TRY(tenon_source_open(path, &model->source, &job->error));
        job_own_source(job, model->source);
    }
    if (arguments->params)
        TRY(tenon_source_set_params(model->source, arguments->params, &job->error));
    job->source = model->source;
    TRY(source_inputs(job, model->source, model->options, &model->declared));
    for (int i = 0; i < arguments->shapes.count; i++) {
        ShapeAssignment shape;
        TRY(parse_shape_assignment(job, model->declared, arguments->shapes.at[i], &shape));
        TRY(tenon_options_set_shape(model->options, tenon_port_name(model->declared.at[shape.input]), shape.rank,
                                    shape.dims, shape.symbols, &job->error));
    }
    TRY(source_inputs(job, model->source, model->options, &model->inputs));
    for (int i = 0; i < export.constants.count; i++) {
        int input;
        const tenon_tensor *value;
        TRY(parse_constant_assignment(job, model->inputs, export.constants.at[i], &input, &value));
        TRY(tenon_options_set_constant(model->options, tenon_port_name(model->inputs.at[input]), value, &job->error));
    }
    return source_inputs(job, model->source, model->options, &model->inputs);
}

/* The first option given that only means something to the compiler, or NULL. */
static const char *compiling_option(const Arguments *arguments, Accept accept) {
    const struct {
        const char *name;
        bool given;
    } options[] = {
        {"--shape", arguments->shapes.count && accept != ACCEPT_ARTIFACT_WITH_SHAPES},
        {"--const", arguments->constants.count},
        {"--params", arguments->params},
        {"--signature", arguments->signature},
        {"--operator", arguments->operators.count},
        {"-O", arguments->level >= 0},
        {"--target", arguments->target},
        {"--precision", arguments->precision},
        {"--quantize", arguments->quantize},
        {"--typical", arguments->typical_sizes.count},
        {"--prepack", arguments->prepack},
        {"--tuning", arguments->tuning},
        {"--output-value", arguments->output_values.count},
        {"--disable-pass", arguments->disabled_passes.count},
        {"--cc", arguments->cc},
        {"--keep-c", arguments->keep_c},
    };
    for (int i = 0; i < COUNT_OF(options); i++)
        if (options[i].given)
            return options[i].name;
    return NULL;
}

static tenon_status open_artifact(Job *job, const Arguments *arguments, const char *path, Accept accept, Model *model) {
    const char *option = compiling_option(arguments, accept);
    if (option) {
        (void)job_misuse(job, "%s cannot change '%s', which is compiled already", option, path);
        return job_help(job, "leave it out, or give the source model");
    }
    TRY(protect_file(job, path));
    TRY((accept == ACCEPT_ARTIFACT_UNLOADED ? tenon_model_inspect : tenon_model_load)(path, &model->artifact,
                                                                                      &job->error));
    int count = tenon_model_input_count(model->artifact);
    model->inputs = (Ports){JOB_ARRAY(job, const tenon_port *, count), count};
    for (int i = 0; i < count; i++)
        model->inputs.at[i] = tenon_model_input(model->artifact, i);
    model->declared = model->inputs;
    return TENON_OK;
}

/* Such as model.so or model.so.1.2. */
static bool is_named_as_library(Job *job, const char *path) {
    size_t length = strlen(path);
    while (length && strchr(".0123456789", path[length - 1]))
        length--;
    return (!path[length] || path[length] == '.') && has_extension(job_string(job, path, length), ".so");
}

tenon_status model_open(Job *job, const Arguments *arguments, const char *path, Accept accept, Model **model) {
    *model = JOB_ARRAY(job, Model, 1);
    job_defer(job, release_model, *model);
    if (accept == ACCEPT_SOURCE || !(arguments->library || tenon_is_artifact(path)))
        return open_source(job, arguments, path, *model);
    if (arguments->library || is_named_as_library(job, path))
        return open_artifact(job, arguments, path, accept, *model);
    /* Loading an artifact runs its code, which nobody expects of a file called pytorch_model.bin. */
    (void)job_fail(job, "not-a-source-model",
                   "'%s' is compiled code, not a source model, and is not named as a library", path);
    return job_help(job, "if you trust it as you would a program, name it *.so or add --library");
}

tenon_status refuse_unused_inputs(Job *job, const Arguments *arguments, const Model *model, const char *help) {
    if (!arguments->inputs.count || model->took_examples)
        return TENON_OK;
    (void)job_misuse(job, "--input would be unused: the model is not run, and only TorchScript needs example inputs");
    return job_help(job, "%s", help);
}
