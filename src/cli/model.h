/* A MODEL operand, source or compiled, opened with the command line's options. */
#ifndef TENON_CLI_MODEL_H
#define TENON_CLI_MODEL_H

#include "cli/arguments.h"
#include "cli/datum.h"

typedef struct Ports {
    const tenon_port **at;
    int count;
} Ports;

/* Everything in it lasts as long as the job that opened it. */
typedef struct Model {
    tenon_model *artifact; /* or else the rest */
    tenon_source *source;
    tenon_options *options;
    tenon_specializer *specializer; /* made on first use */
    Ports declared;                 /* the inputs before --shape and --const */
    Ports inputs;                   /* those that a run must supply */
} Model;

typedef enum { ACCEPT_SOURCE, ACCEPT_ARTIFACT, ACCEPT_ARTIFACT_WITH_SHAPES, ACCEPT_ARTIFACT_UNLOADED } Accept;

tenon_status model_open(Job *job, const Arguments *arguments, const char *path, Accept accept, Model **model);

/* Checks an input's shape, and converts it to the port's type. */
tenon_status fit_input(Job *job, const tenon_port *port, Datum given, Datum *fitted);

/* A compiled model with its inputs bound. */
typedef struct Runner {
    const tenon_model *model;
    tenon_context *context;
} Runner;

/* `inputs` has one for each of model->inputs; they are converted to the inputs' types. Compiles if need be. */
tenon_status runner_create(Job *job, Model *model, const Datum *inputs, const Arguments *arguments, Runner *runner);
/* Runs once. The outputs are valid until the next run. */
tenon_status runner_run(Job *job, const Runner *runner, Datum **outputs);
Ports runner_outputs(Job *job, const Runner *runner);

Ports signature_inputs(Job *job, const tenon_signature *signature);
void job_own_signature(Job *job, tenon_signature *signature);

#endif
