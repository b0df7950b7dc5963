/* Opens models and binds their inputs. */
#include "cli/model.h"

#include "cli/assignment.h"
#include "cli/console.h"
#include "cli/formats/file.h"

#include <string.h>

static void release_signature(void *signature) {
    tenon_signature_free(signature);
}

static void release_context(void *context) {
    tenon_context_free(context);
}

static void release_model(void *data) {
    Model *model = data;
    tenon_specializer_free(model->specializer);
    tenon_source_free(model->source);
    tenon_model_free(model->artifact);
}

void job_own_signature(Job *job, tenon_signature *signature) {
    job_defer(job, release_signature, signature);
}

Ports signature_inputs(Job *job, const tenon_signature *signature) {
    int count = tenon_signature_input_count(signature);
    Ports ports = {JOB_ARRAY(job, const tenon_port *, count), count};
    for (int i = 0; i < count; i++)
        ports.at[i] = tenon_signature_input(signature, i);
    return ports;
}

static tenon_status list_inputs(Job *job, const Model *model, Ports *ports) {
    tenon_signature *signature;
    TRY(tenon_source_inputs(model->source, model->options, &signature, &job->error));
    job_own_signature(job, signature);
    *ports = signature_inputs(job, signature);
    return TENON_OK;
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
    tenon_options_set_prepack(model->options, arguments->prepack);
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
    TRY(tenon_source_open(path, &model->source, &job->error));
    if (arguments->params)
        TRY(tenon_source_set_params(model->source, arguments->params, &job->error));
    job->source = model->source;
    TRY(list_inputs(job, model, &model->declared));
    for (int i = 0; i < arguments->shapes.count; i++) {
        ShapeAssignment shape;
        TRY(parse_shape_assignment(job, model->declared, arguments->shapes.at[i], &shape));
        TRY(tenon_options_set_shape(model->options, tenon_port_name(model->declared.at[shape.input]), shape.rank,
                                    shape.dims, shape.symbols, &job->error));
    }
    TRY(list_inputs(job, model, &model->inputs));
    for (int i = 0; i < arguments->constants.count; i++) {
        int input;
        const tenon_tensor *value;
        TRY(parse_constant_assignment(job, model->inputs, arguments->constants.at[i], &input, &value));
        TRY(tenon_options_set_constant(model->options, tenon_port_name(model->inputs.at[input]), value, &job->error));
    }
    return list_inputs(job, model, &model->inputs);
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
        {"--operator", arguments->operators.count},
        {"-O", arguments->level >= 0},
        {"--target", arguments->target},
        {"--precision", arguments->precision},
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

/* As model.so and model.so.1.2 are. */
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

tenon_status fit_input(Job *job, const tenon_port *port, Datum given, Datum *fitted) {
    *fitted = datum_create(job, given.count);
    for (int64_t i = 0; i < given.count; i++) {
        TRY(tenon_port_check_shape(port, tenon_tensor_rank(given.at[i]), tenon_tensor_dims(given.at[i]), &job->error));
        if (job_convert(job, given.at[i], tenon_port_dtype(port), &fitted->at[i]) != TENON_OK)
            return job_blame(job, "input '%s'", tenon_port_name(port));
    }
    return TENON_OK;
}

static void release_selected(void *model) {
    tenon_model_free(model);
}

static tenon_status select_model(Job *job, Model *model, const tenon_tensor *const *tensors,
                                 const tenon_model **selected) {
    *selected = model->artifact;
    if (model->artifact)
        return TENON_OK;
    if (!model->specializer)
        TRY(tenon_specializer_create(model->source, model->options, &model->specializer, &job->error));
    tenon_model *acquired;
    TRY(tenon_specializer_acquire(model->specializer, tensors, &acquired, &job->error));
    job_defer(job, release_selected, acquired);
    *selected = acquired;
    progress_erase();
    return TENON_OK;
}

static tenon_status bind_input(Job *job, const Runner *runner, const tenon_port *port, Datum input) {
    int index = tenon_model_find_input(runner->model, tenon_port_name(port));
    if (index < 0) /* the model was specialised on it */
        return TENON_OK;
    tenon_dtype dtype = tenon_port_dtype(port);
    tenon_element *elements = JOB_ARRAY(job, tenon_element, input.count > 0 ? input.count : 1);
    for (int64_t i = 0; i < input.count; i++)
        elements[i] = (tenon_element){tenon_tensor_data(input.at[i]), tenon_tensor_dims(input.at[i]),
                                      tenon_tensor_rank(input.at[i])};
    if (port_is_tensor(port))
        return tenon_context_set_input(runner->context, index, dtype, elements->rank, elements->dims, elements->data,
                                       &job->error);
    return tenon_context_set_input_elements(runner->context, index, dtype, input.count, elements, &job->error);
}

tenon_status runner_create(Job *job, Model *model, const Datum *inputs, const Arguments *arguments, Runner *runner) {
    Datum *fitted = JOB_ARRAY(job, Datum, model->inputs.count);
    const tenon_tensor **examples = JOB_ARRAY(job, const tenon_tensor *, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        TRY(fit_input(job, model->inputs.at[i], inputs[i], &fitted[i]));
        examples[i] = datum_first(fitted[i]);
    }
    TRY(select_model(job, model, examples, &runner->model));
    TRY(tenon_context_create(runner->model, arguments->threads < 0 ? 0 : arguments->threads, &runner->context,
                             &job->error));
    job_defer(job, release_context, runner->context);
    if (arguments->device >= 0 || tenon_model_device(runner->model) != TENON_DEVICE_CPU)
        TRY(tenon_context_set_device(runner->context, arguments->device < 0 ? 0 : arguments->device, NULL,
                                     &job->error));
    for (int i = 0; i < model->inputs.count; i++)
        TRY(bind_input(job, runner, model->inputs.at[i], fitted[i]));
    return TENON_OK;
}

Ports runner_outputs(Job *job, const Runner *runner) {
    int count = tenon_model_output_count(runner->model);
    Ports ports = {JOB_ARRAY(job, const tenon_port *, count), count};
    for (int i = 0; i < count; i++)
        ports.at[i] = tenon_model_output(runner->model, i);
    return ports;
}

static tenon_status read_output(Job *job, const Runner *runner, int index, Datum *output) {
    const tenon_port *port = tenon_model_output(runner->model, index);
    tenon_element tensor = {tenon_context_output_data(runner->context, index),
                            tenon_context_output_dims(runner->context, index), tenon_port_rank(port)};
    int64_t count = 1;
    const tenon_element *elements =
        port_is_tensor(port) ? &tensor : tenon_context_output_elements(runner->context, index, &count);
    *output = datum_create(job, count);
    for (int64_t i = 0; i < count; i++)
        TRY(job_wrap(job, tenon_port_dtype(port), elements[i].rank, elements[i].dims, elements[i].data,
                     &output->at[i]));
    return TENON_OK;
}

tenon_status runner_run(Job *job, const Runner *runner, Datum **outputs) {
    TRY(tenon_context_run(runner->context, &job->error));
    int count = tenon_model_output_count(runner->model);
    *outputs = JOB_ARRAY(job, Datum, count);
    for (int i = 0; i < count; i++)
        TRY(read_output(job, runner, i, &(*outputs)[i]));
    return TENON_OK;
}
