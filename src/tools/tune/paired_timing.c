/* Compares the outputs of two builds, and then their times, through the runtime's profile. */
#include "tools/tune/paired_timing.h"

#include "driver/call.h"
#include "platform/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_TURNS = 9, MOST_TURNS = 61 };
enum { EVERY_STEP = -2 }; /* in place of a group */

static const double turn_seconds = 0.002;           /* a small model runs many times in a turn */
static const double low_precision_tolerance = 1e-2; /* an output of 16 bits or fewer may round either way */

/* A figure for each turn. */
typedef struct Turns {
    double at[MOST_TURNS];
} Turns;

typedef struct Side {
    const Build *build;
    tenon_context *runner;
    int step_count;
    Turns *steps, *groups;
} Side;

static void release_runner(void *runner) {
    tenon_context_free(runner);
}

static Status run_once(Context *context, const Side *side) {
    tenon_error *error;
    return tenon_context_run(side->runner, &error) == TENON_OK ? STATUS_OK : diagnose_error(context, error);
}

static Status open_side(Context *context, const BuildPair *pair, const Build *build, Side *side) {
    tenon_error *error;
    *side = (Side){.build = build, .step_count = tenon_model_step_count(build->model)};
    side->steps = ARENA_ARRAY(context->arena, Turns, side->step_count);
    side->groups = ARENA_ARRAY(context->arena, Turns, pair->group_count);
    if (tenon_context_create(build->model, pair->threads, &side->runner, &error) != TENON_OK)
        return diagnose_error(context, error);
    arena_defer(context->arena, release_runner, side->runner);
    tenon_context_set_seed(side->runner, 0);
    for (int i = 0; i < tenon_model_input_count(build->model); i++) {
        const tenon_tensor *input = pair->inputs[i];
        if (tenon_context_set_input(side->runner, i, tenon_tensor_dtype(input), tenon_tensor_rank(input),
                                    tenon_tensor_dims(input), tenon_tensor_data(input), &error) != TENON_OK)
            return diagnose_error(context, error);
    }
    return run_once(context, side);
}

static void release_tensor(void *tensor) {
    tenon_tensor_free(tensor);
}

static Status read_output(Context *context, const Side *side, int index, tenon_tensor **numbers) {
    const tenon_port *port = tenon_model_output(side->build->model, index);
    tenon_tensor *output;
    tenon_error *error;
    if (tenon_tensor_wrap(tenon_port_dtype(port), tenon_port_rank(port), tenon_context_output_dims(side->runner, index),
                          tenon_context_output_data(side->runner, index), &output, &error) != TENON_OK)
        return diagnose_error(context, error);
    tenon_status status = tenon_tensor_convert(output, TENON_FLOAT64, numbers, &error);
    tenon_tensor_free(output);
    if (status != TENON_OK)
        return diagnose_error(context, error);
    arena_defer(context->arena, release_tensor, *numbers);
    return STATUS_OK;
}

/* Checks the relative L2 error, and each element too, since one wrong value in a million hardly moves the norm. */
static bool are_close(const tenon_tensor *expected, const tenon_tensor *actual, double tolerance) {
    enum { ELEMENT_SLACK = 100 };
    if (tenon_tensor_count(expected) != tenon_tensor_count(actual))
        return false;
    const double *a = tenon_tensor_data(expected), *b = tenon_tensor_data(actual);
    double error = 0, norm = 0;
    for (int64_t i = 0; i < tenon_tensor_count(expected); i++) {
        if (isfinite(a[i])) {
            error += (a[i] - b[i]) * (a[i] - b[i]);
            norm += a[i] * a[i];
        } else if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i]))) {
            return false;
        }
    }
    double typical = norm > 0 ? sqrt(norm / (double)tenon_tensor_count(expected)) : 0;
    for (int64_t i = 0; i < tenon_tensor_count(expected); i++)
        if (fabs(a[i] - b[i]) > ELEMENT_SLACK * tolerance * (fabs(a[i]) + typical))
            return false;
    return error <= tolerance * tolerance * norm;
}

static Status compare_outputs(Context *context, const BuildPair *pair, const Side *sides, bool *agree) {
    const tenon_model *model = pair->untuned.model;
    *agree = true;
    for (int i = 0; *agree && i < tenon_model_output_count(model); i++) {
        const tenon_port *port = tenon_model_output(model, i);
        if (tenon_port_kind(port) != TENON_KIND_TENSOR || tenon_port_dtype(port) == TENON_STRING)
            continue;
        tenon_tensor *expected = NULL, *actual = NULL;
        TRY(read_output(context, &sides[0], i, &expected));
        TRY(read_output(context, &sides[1], i, &actual));
        bool is_low_precision = tenon_dtype_bits(tenon_port_dtype(port)) <= 16;
        *agree = are_close(expected, actual, fmax(pair->tolerance, is_low_precision ? low_precision_tolerance : 0));
    }
    return STATUS_OK;
}

/* The first run is not timed: it warms the caches again after the other build's turn. */
static Status take_turn(Context *context, const Side *side, int turn) {
    TRY(run_once(context, side));
    tenon_context_set_profiling(side->runner, true);
    double deadline = clock_now() + turn_seconds;
    int runs = 0;
    do {
        TRY(run_once(context, side));
        runs++;
    } while (clock_now() < deadline);
    for (int step = 0; step < side->step_count; step++) {
        side->steps[step].at[turn] = tenon_context_step_seconds(side->runner, step) / runs;
        if (side->build->groups[step] >= 0)
            side->groups[side->build->groups[step]].at[turn] += side->steps[step].at[turn];
    }
    return STATUS_OK;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(Turns figures, int turns, double share) {
    qsort(figures.at, (size_t)turns, sizeof *figures.at, compare_doubles);
    return figures.at[(int)(share * turns)];
}

/* Sums the steps' medians: on a busy machine most runs are interrupted somewhere, but any one step rarely is. */
static double typical_seconds(const Side *side, int group, int turns) {
    double seconds = 0;
    for (int step = 0; step < side->step_count; step++)
        if (group == EVERY_STEP || side->build->groups[step] == group)
            seconds += quantile(side->steps[step], turns, 0.5);
    return seconds;
}

static Score score(const Side *sides, int group, int turns) {
    const Turns *untuned = &sides[0].groups[group], *candidate = &sides[1].groups[group];
    Turns ratios = {0};
    for (int turn = 0; turn < turns; turn++)
        ratios.at[turn] = untuned->at[turn] > 0 ? candidate->at[turn] / untuned->at[turn] : 1;
    double seconds = typical_seconds(&sides[0], group, turns);
    return (Score){seconds, seconds > 0 ? typical_seconds(&sides[1], group, turns) / seconds : 1,
                   quantile(ratios, turns, 0.75)};
}

Status time_pair(Context *context, const BuildPair *pair, Outcome *outcome) {
    Side sides[2];
    *outcome = (Outcome){0};
    TRY(open_side(context, pair, &pair->untuned, &sides[0]));
    TRY(open_side(context, pair, &pair->candidate, &sides[1]));
    TRY(compare_outputs(context, pair, sides, &outcome->agrees));
    if (!outcome->agrees)
        return STATUS_OK;
    double deadline = clock_now() + pair->seconds;
    int turns = 0;
    for (; turns < FEWEST_TURNS || (turns < MOST_TURNS && clock_now() < deadline); turns++) {
        TRY(take_turn(context, &sides[turns % 2], turns));
        TRY(take_turn(context, &sides[1 - turns % 2], turns));
    }
    outcome->untuned_seconds = typical_seconds(&sides[0], EVERY_STEP, turns);
    outcome->candidate_seconds = typical_seconds(&sides[1], EVERY_STEP, turns);
    outcome->groups = ARENA_ARRAY(context->arena, Score, pair->group_count);
    for (int group = 0; group < pair->group_count; group++)
        outcome->groups[group] = score(sides, group, turns);
    return STATUS_OK;
}
