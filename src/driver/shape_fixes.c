/* Applies shape fixes, and checks an array's shape against a port, suggesting a fix if it does not match. */
#include "driver/shape_fixes.h"

#include "driver/call.h"
#include "driver/options.h"
#include "import/inputs.h"

const ShapeFix fixes[SHAPE_FIX_COUNT] = {
    {false, CHANNELS_TO_LAST, "this model takes channels last"},
    {false, CHANNELS_TO_FIRST, "this model takes channels first"},
    {true, CHANNELS_STAY, "this model takes a batch axis"},
    {true, CHANNELS_TO_LAST, "this model takes a batch axis, and channels last"},
    {true, CHANNELS_TO_FIRST, "this model takes a batch axis, and channels first"},
};

/* The axis that is moved to `axis`. */
static int source_axis(ChannelMove move, int rank, int axis) {
    if (move == CHANNELS_STAY || axis == 0)
        return axis;
    if (move == CHANNELS_TO_LAST)
        return axis == rank - 1 ? 1 : axis + 1;
    return axis == 1 ? rank - 1 : axis - 1;
}

bool fix_shape(const ShapeFix *fix, const GivenShape *shape, GivenShape *fixed) {
    int rank = shape->rank + fix->adds_batch;
    if (rank > MAX_RANK || (fix->move != CHANNELS_STAY && rank < 3))
        return false;
    /* With three axes the two moves are the same; channels are taken to be the shorter of the two. */
    if (rank == 3 && fix->move == CHANNELS_TO_LAST &&
        shape->dims[shape->rank - 2].size > shape->dims[shape->rank - 1].size)
        return false;
    *fixed = (GivenShape){.input = shape->input, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        int from = source_axis(fix->move, rank, axis) - fix->adds_batch;
        fixed->dims[axis] = from < 0 ? (GivenDim){NULL, 1} : shape->dims[from];
    }
    return true;
}

static bool fits_port(const tenon_port *port, const GivenShape *shape) {
    if (tenon_port_rank(port) < 0)
        return true;
    for (int axis = 0; axis < shape->rank; axis++)
        if (tenon_port_dim(port, axis) >= 0 && tenon_port_dim(port, axis) != shape->dims[axis].size)
            return false;
    return tenon_port_rank(port) == shape->rank;
}

typedef struct Misfit {
    const tenon_port *port;
    GivenShape shape;
} Misfit;

static const char *fixing_action(Arena *arena, const ShapeFix *fix, int rank) {
    if (fix->move == CHANNELS_STAY)
        return "reshape the array";
    Text axes = {.arena = arena};
    for (int axis = fix->adds_batch; axis < rank; axis++)
        text_format(&axes, "%s%d", axes.length ? ", " : "", source_axis(fix->move, rank, axis) - fix->adds_batch);
    return arena_format(arena, "transpose the array by (%s)%s", text_string(&axes),
                        fix->adds_batch ? " and reshape it" : "");
}

static Status explain_misfit(Context *context, void *data) {
    const Misfit *misfit = data;
    Arena *arena = context->arena;
    diagnose(&context->diagnostic, "shape-mismatch", "input '%s' must be %s, but has the shape %s",
             tenon_port_name(misfit->port), tenon_port_type_text(misfit->port),
             given_shape_text(arena, &misfit->shape));
    for (const ShapeFix *fix = fixes; fix < fixes + SHAPE_FIX_COUNT; fix++) {
        GivenShape fixed;
        if (fix_shape(fix, &misfit->shape, &fixed) && fits_port(misfit->port, &fixed))
            return diagnose_help(&context->diagnostic, "%s; %s to %s", fix->reason,
                                 fixing_action(arena, fix, fixed.rank), given_shape_text(arena, &fixed));
    }
    /* A model's layers rarely accept another rank, so compiling for this shape would only fail. */
    if (misfit->shape.rank != tenon_port_rank(misfit->port))
        return diagnose_help(&context->diagnostic, "resize or reshape the array to %s",
                             tenon_port_type_text(misfit->port));
    return diagnose_help(&context->diagnostic, "change the array, or compile the model with --shape %s=%s",
                         misfit->shape.input, given_shape_text(arena, &misfit->shape));
}

tenon_status tenon_port_check_shape(const tenon_port *port, int rank, const int64_t *dims, tenon_error **error) {
    if (!port || (rank > 0 && !dims))
        return error_null_argument(error, __func__);
    if (rank < 0 || rank > MAX_RANK)
        return error_format(error, "shape-mismatch", NULL, "input '%s' must be %s, but has %d axes",
                            tenon_port_name(port), tenon_port_type_text(port), rank);
    Misfit misfit = {port, shape_of_sizes(tenon_port_name(port), rank, dims)};
    return fits_port(port, &misfit.shape) ? TENON_OK : call_guarded(explain_misfit, &misfit, NULL, error);
}
