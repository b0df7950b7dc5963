/* Matches whole strings against a compiled regular expression. */
#include "runtime/routines/pattern.h"
#include "runtime/routines/routine.h"
#include "runtime/strings.h"
#include "runtime/utf8.h"

#include <string.h>

typedef struct Matcher {
    const PatternState *states;
    int64_t count;    /* of states; also the index of the accepting state */
    int64_t *reached; /* for each state, the last turn that reached it */
    int64_t turn;
    int64_t *live, *earlier; /* the states of this turn and of the one before */
    int64_t live_count;
} Matcher;

static RoutinePlan plan_match(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    int64_t states = tensors[1].dims[0] + 1;
    return (RoutinePlan){tensors[0].dims[0], routine_grain(64 * states), 3 * states * (int64_t)sizeof(int64_t)};
}

static bool is_word(char byte) {
    return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* The bytes on either side are NUL at the ends of the text. */
static int places_between(char before, char after) {
    return (before ? 0 : PLACE_TEXT_START) | (after ? 0 : PLACE_TEXT_END) | (before == '\n' ? PLACE_AFTER_NEWLINE : 0) |
           (after == '\n' ? PLACE_BEFORE_NEWLINE : 0) |
           (is_word(before) != is_word(after) ? PLACE_WORD_EDGE : PLACE_NO_WORD_EDGE);
}

static void reach(Matcher *matcher, int64_t state) {
    if (state < 0 || state > matcher->count || matcher->reached[state] == matcher->turn)
        return;
    matcher->reached[state] = matcher->turn;
    if (state < matcher->count)
        matcher->live[matcher->live_count++] = state;
}

/* The epsilon closure: adds every state that the live ones reach without consuming a character. */
static void spread(Matcher *matcher, int places) {
    for (int64_t i = 0; i < matcher->live_count; i++) {
        int64_t at = matcher->live[i];
        PatternState state = matcher->states[at];
        if (state.kind == PATTERN_FORK) {
            reach(matcher, at + state.a);
            reach(matcher, at + state.b);
        } else if (state.kind == PATTERN_REQUIRE && state.a & places) {
            reach(matcher, at + 1);
        }
    }
}

static bool takes(const Matcher *matcher, int64_t at, int32_t character) {
    PatternState set = matcher->states[at];
    if (set.kind != PATTERN_SET || set.a >= matcher->count - at)
        return false;
    bool found = false;
    for (int64_t i = at + 1; i <= at + set.a && !found; i++)
        found = matcher->states[i].a <= character && character <= matcher->states[i].b;
    return found != (set.b != 0);
}

static void step(Matcher *matcher, int32_t character) {
    int64_t *earlier = matcher->live, count = matcher->live_count;
    matcher->live = matcher->earlier;
    matcher->earlier = earlier;
    matcher->live_count = 0;
    matcher->turn++;
    for (int64_t i = 0; i < count; i++)
        if (takes(matcher, earlier[i], character))
            reach(matcher, earlier[i] + matcher->states[earlier[i]].a + 1);
}

static bool matches(Matcher *matcher, const char *text) {
    matcher->live_count = 0;
    matcher->turn++;
    reach(matcher, 0);
    spread(matcher, places_between('\0', *text));
    while (*text && matcher->live_count) {
        int32_t character = utf8_take(&text);
        if (character < 0)
            return false;
        step(matcher, character);
        spread(matcher, places_between(text[-1], *text));
    }
    return !*text && matcher->reached[matcher->count] == matcher->turn;
}

static void run_match(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    const char *const *strings = (const char *const *)job->tensors[0].data;
    int64_t count = job->tensors[1].dims[0], *lists = memset(scratch, 0, (size_t)job->plan.scratch_bytes);
    Matcher matcher = {job->tensors[1].data, count, lists, 0, lists + count + 1, lists + 2 * (count + 1), 0};
    for (int64_t i = begin; i < end; i++)
        ((uint8_t *)job->tensors[2].data)[i] = matches(&matcher, string_text(strings[i]));
}

const Routine routine_match = {plan_match, run_match};
