/* Chooses shapes for the inputs that were not given, and fills them with random values. */
#include "cli/model/examples.h"

#include "cli/model/assignment.h"
#include "cli/model/inputs.h"

#include <string.h>

/* An input's shape as far as it is known. An unknown size or rank is -1. */
typedef struct Sizes {
    int rank;
    int64_t dims[MAX_AXES];
} Sizes;

static tenon_status gather_sizes(Job *job, const Arguments *arguments, const Model *model, const Datum *inputs,
                                 Sizes *sizes) {
    for (int i = 0; i < model->inputs.count; i++) {
        const tenon_port *port = model->inputs.at[i];
        const tenon_tensor *given = datum_first(inputs[i]);
        sizes[i].rank = given ? tenon_tensor_rank(given) : tenon_port_rank(port);
        for (int axis = 0; axis < sizes[i].rank; axis++)
            sizes[i].dims[axis] = given ? tenon_tensor_dims(given)[axis] : tenon_port_dim(port, axis);
    }
    /* A source model's ports have had the shapes applied already. */
    for (int i = 0; i < arguments->shapes.count && model->artifact; i++) {
        ShapeAssignment shape;
        TRY(parse_shape_assignment(job, model->inputs, arguments->shapes.at[i], &shape));
        sizes[shape.input].rank = shape.rank;
        memcpy(sizes[shape.input].dims, shape.dims, (size_t)shape.rank * sizeof *shape.dims);
    }
    return TENON_OK;
}

static const char *axis_symbol(const tenon_port *port, int axis) {
    return port_is_tensor(port) && axis < tenon_port_rank(port) ? tenon_port_dim_symbol(port, axis) : NULL;
}

static int64_t size_of_symbol(Ports ports, const Sizes *sizes, const char *symbol) {
    for (int i = 0; i < ports.count && symbol; i++) {
        for (int axis = 0; axis < sizes[i].rank; axis++) {
            const char *other = axis_symbol(ports.at[i], axis);
            if (other && sizes[i].dims[axis] >= 0 && !strcmp(other, symbol))
                return sizes[i].dims[axis];
        }
    }
    return 1;
}

static tenon_status make_tensor(Job *job, const tenon_port *port, const Sizes *sizes, uint64_t *state,
                                const tenon_tensor **tensor) {
    if (sizes->rank < 0) {
        (void)job_fail(job, "needs-shape", "the model does not say what shape input '%s' has", tenon_port_name(port));
        return job_help(job, "add --shape %s=SHAPE or --input %s=FILE", tenon_port_name(port), tenon_port_name(port));
    }
    tenon_tensor *made;
    if (tenon_tensor_random(tenon_port_dtype(port), sizes->rank, sizes->dims, state, &made, &job->error) != TENON_OK)
        return job_blame(job, "input '%s'", tenon_port_name(port));
    job_own_tensor(job, made);
    *tensor = made;
    return TENON_OK;
}

tenon_status fill_random_inputs(Job *job, const Arguments *arguments, const Model *model, Datum *inputs) {
    Ports ports = model->inputs;
    Sizes *sizes = JOB_ARRAY(job, Sizes, ports.count);
    TRY(gather_sizes(job, arguments, model, inputs, sizes));
    uint64_t state = arguments->seed < 0 ? 0 : (uint64_t)arguments->seed;
    for (int i = 0; i < ports.count; i++) {
        if (inputs[i].at)
            continue;
        for (int axis = 0; axis < sizes[i].rank; axis++)
            if (sizes[i].dims[axis] < 0)
                sizes[i].dims[axis] = size_of_symbol(ports, sizes, axis_symbol(ports.at[i], axis));
        inputs[i] = datum_create(job, 1);
        TRY(make_tensor(job, ports.at[i], &sizes[i], &state, inputs[i].at));
    }
    return TENON_OK;
}

tenon_status example_inputs(Job *job, const Arguments *arguments, const Model *model, const tenon_tensor ***examples) {
    Datum *given;
    TRY(read_inputs(job, arguments, model->inputs, &given));
    TRY(fill_random_inputs(job, arguments, model, given));
    *examples = JOB_ARRAY(job, const tenon_tensor *, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        Datum fitted;
        TRY(fit_input(job, model->inputs.at[i], given[i], &fitted));
        (*examples)[i] = datum_first(fitted);
    }
    return TENON_OK;
}
