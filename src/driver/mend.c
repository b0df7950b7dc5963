/* Mends shapes, and checks an array's shape against a port with a mend as the advice. */
#include "driver/mend.h"

#include "driver/call.h"
#include "driver/options.h"
#include "import/inputs.h"

const Mend mends[MEND_COUNT] = {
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

bool mend_shape(const Mend *mend, const GivenShape *shape, GivenShape *mended) {
    int rank = shape->rank + mend->adds_batch;
    if (rank > MAX_RANK || (mend->move != CHANNELS_STAY && rank < 3))
        return false;
    /* With three axes the two moves are the same; channels are taken to be the shorter of the two. */
    if (rank == 3 && mend->move == CHANNELS_TO_LAST &&
        shape->dims[shape->rank - 2].size > shape->dims[shape->rank - 1].size)
        return false;
    *mended = (GivenShape){.input = shape->input, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        int from = source_axis(mend->move, rank, axis) - mend->adds_batch;
        mended->dims[axis] = from < 0 ? (GivenDim){NULL, 1} : shape->dims[from];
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

static const char *mending_action(Arena *arena, const Mend *mend, int rank) {
    if (mend->move == CHANNELS_STAY)
        return "reshape the array";
    Text axes = {.arena = arena};
    for (int axis = mend->adds_batch; axis < rank; axis++)
        text_format(&axes, "%s%d", axes.length ? ", " : "", source_axis(mend->move, rank, axis) - mend->adds_batch);
    return arena_format(arena, "transpose the array by (%s)%s", text_string(&axes),
                        mend->adds_batch ? " and reshape it" : "");
}

static Status explain_misfit(Context *context, void *data) {
    const Misfit *misfit = data;
    Arena *arena = context->arena;
    diagnose(&context->diagnostic, "shape-mismatch", "input '%s' must be %s, but has the shape %s",
             tenon_port_name(misfit->port), tenon_port_type_text(misfit->port),
             given_shape_text(arena, &misfit->shape));
    for (const Mend *mend = mends; mend < mends + MEND_COUNT; mend++) {
        GivenShape mended;
        if (mend_shape(mend, &misfit->shape, &mended) && fits_port(misfit->port, &mended))
            return diagnose_help(&context->diagnostic, "%s; %s to %s", mend->reason,
                                 mending_action(arena, mend, mended.rank), given_shape_text(arena, &mended));
    }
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
