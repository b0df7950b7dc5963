/* Runs a model on inputs. */
#ifndef TENON_CLI_MODEL_RUNNER_H
#define TENON_CLI_MODEL_RUNNER_H

#include "cli/model/datum.h"
#include "cli/model/model.h"

/* Checks an input's shape, and converts it to the port's type. */
tenon_status fit_input(Job *job, const tenon_port *port, Datum given, Datum *fitted);

/* A compiled model with its inputs bound. */
typedef struct Runner {
    const tenon_model *model;
    tenon_context *context;
    Datum *inputs; /* as bound: converted to the types that the model takes */
} Runner;

/* `inputs` has one for each of model->inputs; they are converted to the inputs' types. Compiles if need be. */
tenon_status runner_create(Job *job, Model *model, const Datum *inputs, const Arguments *arguments, Runner *runner);
/* Runs once. The outputs are valid until the next run. */
tenon_status runner_run(Job *job, const Runner *runner, Datum **outputs);
Ports runner_outputs(Job *job, const Runner *runner);

#endif
