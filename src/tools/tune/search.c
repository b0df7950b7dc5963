/* Finds faster choices. Each round builds the whole model with every kernel's next candidate, and times it against the
 * untuned build, so a kernel is measured with the caches as its neighbours leave them. A check ends the search. */
#include "tools/tune/search.h"

#include "driver/call.h"
#include "driver/pipeline.h"
#include "platform/clock.h"

enum { MOST_CANDIDATES = 12, MOST_CHECKS = 2 };

/* Fractions of a kernel's time that a candidate must save to be kept, and must still save in the check. */
static const double winning_margin = 0.03, confirming_margin = 0.01;
static const double float32_tolerance = 1e-4, bfloat16_tolerance = 3e-2;
static const double check_rounds = 2; /* the check times for as long as this many rounds do */

int group_untried(const KernelGroup *group) {
    int untried = group->candidates.count - group->record->tried;
    return group->is_idle || untried < 0 ? 0 : untried;
}

int search_rounds_left(const tenon_tuner *tuner) {
    int most = 0;
    for (int i = 0; i < tuner->groups.count; i++)
        if (group_untried(&tuner->groups.at[i]) > most)
            most = group_untried(&tuner->groups.at[i]);
    return most;
}

static void release_model(void *model) {
    tenon_model_free(model);
}

/* The build lasts as long as `arena`. Its groups are the sites of `tuning`, which every build lists in one order. */
static Status make_build(Context *context, const tenon_tuner *tuner, Tuning *tuning, Arena *arena, Build *build) {
    Program program = {0};
    tenon_model *model;
    TRY(pipeline_generate(context, tuner->source, &tuner->options, tuning, &(ImportNeeds){0}, &program));
    TRY(pipeline_load_program(context, &tuner->options, &program, &model));
    arena_defer(arena, release_model, model);
    int *groups = ARENA_ARRAY(arena, int, program.steps.count);
    for (int step = 0; step < program.steps.count; step++) {
        groups[step] = tuning->sites.count - 1;
        while (groups[step] >= 0 && tuning->sites.at[groups[step]].key != program.steps.at[step].key)
            groups[step]--;
    }
    *build = (Build){model, groups};
    return STATUS_OK;
}

static Status survey(Context *context, tenon_tuner *tuner) {
    Arena *arena = &tuner->options.arena;
    Tuning *tuning = tuning_create(context->arena);
    TRY(make_build(context, tuner, tuning, arena, &tuner->untuned));
    records_review(context->arena, &tuner->options, tuner->records, tuning);
    for (int i = 0; i < tuning->sites.count; i++) {
        const Site *site = &tuning->sites.at[i];
        Record *record = records_entry(tuner->records, site->key);
        if (!record->comment)
            record->comment = site->layer ? records_comment(arena, site->layer) : NULL;
        LIST_PUSH(arena, tuner->groups,
                  (KernelGroup){record, choices_candidates(arena, &site->choices, MOST_CANDIDATES), false});
    }
    tuner->phase = search_rounds_left(tuner) ? PHASE_ROUNDS : PHASE_CHECK;
    return STATUS_OK;
}

/* Half the budget is for timing, and the rest for compiling. */
static double round_seconds(const tenon_tuner *tuner) {
    return tuner->budget / 2 / (MOST_CANDIDATES + check_rounds);
}

static Status time_against_untuned(Context *context, const tenon_tuner *tuner, Tuning *tuning, double seconds,
                                   Outcome *outcome) {
    BuildPair pair = {.untuned = tuner->untuned,
                      .inputs = tuner->inputs,
                      .threads = tuner->threads,
                      .group_count = tuner->groups.count,
                      .seconds = seconds,
                      .tolerance = tuner->rounds_operands ? bfloat16_tolerance : float32_tolerance};
    tenon_tuner quiet = *tuner;
    quiet.options.warning = NULL; /* the survey has given them all */
    TRY(make_build(context, &quiet, tuning, context->arena, &pair.candidate));
    TRY(options_announce(context, &tuner->options, "timing"));
    TRY(time_pair(context, &pair, outcome));
    if (!outcome->agrees)
        options_warn(&tuner->options, "tuning-discarded",
                     "a set of choices changed the model's outputs by more than rounding should, and is discarded");
    return STATUS_OK;
}

static double recorded_ratio(const Record *record) {
    return record->is_tuned && record->untuned_ms > 0 && record->ms > 0 ? record->ms / record->untuned_ms : 1;
}

static void note_times(Record *record, const Score *score, double ratio) {
    record->untuned_ms = 1e3 * score->untuned_seconds;
    record->ms = ratio * record->untuned_ms;
}

static void judge_candidate(KernelGroup *group, const Score *score) {
    Record *record = group->record;
    group->is_idle = score->untuned_seconds == 0;
    if (group->is_idle)
        return;
    double ratio = recorded_ratio(record);
    if (score->ratio < 1 - winning_margin && score->upper_quartile < ratio) {
        record->is_tuned = true;
        record->choice = group->candidates.at[record->tried];
        ratio = score->ratio;
    }
    note_times(record, score, ratio);
    record->tried++;
}

static Status run_round(Context *context, tenon_tuner *tuner) {
    double start = clock_now();
    KernelGroup *groups = tuner->groups.at;
    Tuning *tuning = tuning_create(context->arena);
    for (int i = 0; i < tuner->groups.count; i++)
        if (group_untried(&groups[i]))
            tuning_impose(tuning, groups[i].record->key, &groups[i].candidates.at[groups[i].record->tried]);
    Outcome outcome;
    TRY(time_against_untuned(context, tuner, tuning, round_seconds(tuner), &outcome));
    for (int i = 0; i < tuner->groups.count; i++) {
        if (group_untried(&groups[i]) && outcome.agrees)
            judge_candidate(&groups[i], &outcome.groups[i]);
        else if (group_untried(&groups[i]))
            groups[i].record->tried++;
    }
    tuner->rounds++;
    double now = clock_now(), another_round_and_check = (1 + check_rounds) * (now - start);
    if (!search_rounds_left(tuner) || now - tuner->start + another_round_and_check > tuner->budget)
        tuner->phase = PHASE_CHECK;
    return STATUS_OK;
}

static void withdraw(Record *record) {
    record->is_tuned = false;
    record->ms = record->untuned_ms;
}

/* The best of many noisy measurements is biased low, so each winner must win again. Returns how many did not. */
static int confirm_winners(const tenon_tuner *tuner, const Outcome *outcome) {
    int withdrawn = 0;
    for (int i = 0; i < tuner->groups.count; i++) {
        Record *record = tuner->groups.at[i].record;
        const Score *score = &outcome->groups[i];
        if (!record->is_tuned || score->untuned_seconds == 0)
            continue;
        note_times(record, score, score->ratio);
        if (score->ratio > 1 - confirming_margin) {
            withdraw(record);
            withdrawn++;
        }
    }
    return withdrawn;
}

/* A kernel can get faster by slowing its neighbours, so the records are kept only if the whole model is faster. */
static Status check(Context *context, tenon_tuner *tuner) {
    Outcome outcome;
    TRY(time_against_untuned(context, tuner, records_tuning(context->arena, tuner->records),
                             check_rounds * round_seconds(tuner), &outcome));
    int withdrawn = outcome.agrees ? confirm_winners(tuner, &outcome) : 0;
    bool is_faster = outcome.agrees && outcome.candidate_seconds < outcome.untuned_seconds;
    if (!is_faster && withdrawn && ++tuner->checks < MOST_CHECKS)
        return STATUS_OK;
    for (int i = 0; !is_faster && i < tuner->groups.count; i++)
        withdraw(tuner->groups.at[i].record);
    tuner->untuned_seconds = outcome.untuned_seconds;
    tuner->tuned_seconds = tenon_tuner_improved_count(tuner) ? outcome.candidate_seconds : outcome.untuned_seconds;
    tuner->phase = PHASE_DONE;
    return STATUS_OK;
}

Status search_step(Context *context, tenon_tuner *tuner) {
    static Status (*const phases[])(Context *, tenon_tuner *) = {
        [PHASE_SURVEY] = survey, [PHASE_ROUNDS] = run_round, [PHASE_CHECK] = check};
    if (tuner->phase == PHASE_DONE)
        return STATUS_OK;
    TRY(phases[tuner->phase](context, tuner));
    return records_write(context, tuner->records);
}
