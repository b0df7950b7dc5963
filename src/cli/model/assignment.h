/* Arguments of the form NAME=VALUE, where NAME is an input's and may itself hold '='. */
#ifndef TENON_CLI_MODEL_ASSIGNMENT_H
#define TENON_CLI_MODEL_ASSIGNMENT_H

#include "cli/model/ports.h"

/* The input whose name and '=' begin `text` (the longest, if several do), or -1. `value` is the rest of `text`. */
int match_assignment(Ports inputs, const char *text, const char **value);
/* Fails with a message that lists the inputs. */
tenon_status refuse_input_name(Job *job, Ports inputs, const char *name);

typedef struct ShapeAssignment {
    int input, rank;
    int64_t dims[MAX_AXES];        /* -1 if not a size */
    const char *symbols[MAX_AXES]; /* NULL if not a symbol */
} ShapeAssignment;

/* For both, a model with one input needs no NAME. */
tenon_status parse_shape_assignment(Job *job, Ports inputs, const char *text, ShapeAssignment *shape);
tenon_status parse_constant_assignment(Job *job, Ports inputs, const char *text, int *input,
                                       const tenon_tensor **value);

#endif
