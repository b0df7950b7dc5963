/* A trial compiles one source model with various options, and runs each build on the same inputs. */
#ifndef TENON_TOOLS_TRIAL_H
#define TENON_TOOLS_TRIAL_H

#include "driver/pipeline.h"

/* Dense elements, with a name in `input`. */
typedef GivenConstant Array;

typedef struct Trial {
    const tenon_source *source;
    tenon_options options; /* the caller's, and whatever the model needs to know of the inputs to compile */
    Map arrays;            /* by name: what a model's inputs are bound to */
    int threads;
} Trial;

/* A compiled model with its inputs bound. */
typedef struct Runner {
    tenon_model *model;
    tenon_context *context;
} Runner;

/* `inputs` has a tensor for each port of tenon_source_inputs. The trial borrows all that it is given. */
MUST_CHECK Status trial_create(Context *context, const tenon_source *source, const tenon_options *options,
                               const tenon_tensor *const *inputs, int threads, Trial *trial);
/* Compiles with `options`. The runner lasts as long as the context. */
MUST_CHECK Status trial_load(Context *context, const Trial *trial, const tenon_options *options, Runner **runner);
/* The two halves of trial_load, for a caller that compiles the model itself: make an empty runner, then bind inputs. */
Runner *runner_reserve(Context *context);
MUST_CHECK Status trial_bind(Context *context, const Trial *trial, Runner *runner);
MUST_CHECK Status trial_run(Context *context, const Runner *runner);
/* An output of the last run, in the runner's memory; NULL if it is not a tensor. */
const Array *trial_output(Arena *arena, const Runner *runner, int index);

#endif
