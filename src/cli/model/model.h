/* A MODEL operand, source or compiled, opened with the command line's options. */
#ifndef TENON_CLI_MODEL_MODEL_H
#define TENON_CLI_MODEL_MODEL_H

#include "cli/model/ports.h"
#include "cli/options/arguments.h"

/* Everything in it lasts as long as the job that opened it. */
typedef struct Model {
    tenon_model *artifact; /* a compiled library, or NULL for a source model, which uses the next three */
    tenon_source *source;
    tenon_options *options;
    tenon_specializer *specializer; /* made on first use */
    Ports declared;                 /* the inputs before --shape and --const */
    Ports inputs;                   /* those that a run must supply */
    bool took_examples;             /* it was exported by running it on --input or --shape */
} Model;

/* What a subcommand takes besides a source model. */
typedef enum {
    ACCEPT_SOURCE,               /* nothing else */
    ACCEPT_ARTIFACT,             /* a compiled library, which is loaded */
    ACCEPT_ARTIFACT_WITH_SHAPES, /* the same, where --shape sizes the random inputs */
    ACCEPT_ARTIFACT_UNLOADED,    /* a compiled library, of which only the header is read */
} Accept;

tenon_status model_open(Job *job, const Arguments *arguments, const char *path, Accept accept, Model **model);
/* For a subcommand that runs nothing: fails if --input was given, unless the export took it as an example. */
tenon_status refuse_unused_inputs(Job *job, const Arguments *arguments, const Model *model, const char *help);

#endif
