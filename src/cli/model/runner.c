/* Compiles a model for its inputs, binds them, and reads the outputs. */
#include "cli/model/runner.h"

#include "cli/support/console.h"

static void release_context(void *context) {
    tenon_context_free(context);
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
    Datum *fitted = runner->inputs = JOB_ARRAY(job, Datum, model->inputs.count);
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
