/* The routines that make strings or read numbers from them. Each is one task, since the table of strings has no lock.
 */
#include "platform/text_locale.h"
#include "runtime/routines/routine.h"
#include "runtime/strings.h"
#include "runtime/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\n\v\f\r"

static const char *text_at(const AbiOperand *tensor, int64_t index) {
    return string_text(((const char *const *)tensor->data)[index]);
}

static void store_text(RoutineJob *job, const AbiOperand *tensor, int64_t index, const char *text, size_t length) {
    ((const char **)tensor->data)[index] = strings_intern(job->strings, text, length);
}

static int64_t longest_text(const AbiOperand *tensor) {
    size_t longest = 0;
    for (int64_t i = 0; i < tensor->dims[0]; i++) {
        size_t length = strlen(text_at(tensor, i));
        longest = length > longest ? length : longest;
    }
    return (int64_t)longest;
}

static RoutinePlan one_task(int64_t items, int64_t scratch_bytes) {
    return (RoutinePlan){items, items + 1, scratch_bytes};
}

static RoutinePlan plan_each(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    return one_task(tensors[0].dims[0], 0);
}

static RoutinePlan plan_strings(const AbiOperand *tensors, const int64_t *parameters) {
    (void)tensors;
    return one_task(parameters[0], 0);
}

static void run_strings(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const char *bytes = job->tensors[0].data;
    size_t at = 0, size = (size_t)job->tensors[0].dims[0];
    for (int64_t i = begin; i < end; i++) {
        size_t length = strnlen(bytes + at, size - at);
        store_text(job, &job->tensors[1], i, bytes + at, length);
        at += length + (at + length < size);
    }
}

static RoutinePlan plan_join(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    return one_task(tensors[0].dims[0], longest_text(&tensors[0]) + longest_text(&tensors[1]) + 1);
}

static void run_join(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    const AbiOperand *tensors = job->tensors;
    for (int64_t i = begin; i < end; i++) {
        char *last = stpcpy(stpcpy(scratch, text_at(&tensors[0], i)), text_at(&tensors[1], i));
        store_text(job, &tensors[2], i, scratch, (size_t)(last - (char *)scratch));
    }
}

/* Splitting. */

typedef struct Splitter {
    const char *rest; /* NULL after the last part */
    const char *delimiter;
    int64_t cuts; /* that may still be made; negative for any number */
} Splitter;

static Splitter start_splitting(const RoutineJob *job, int64_t index) {
    return (Splitter){text_at(&job->tensors[0], index), text_at(&job->tensors[1], 0), job->parameters[0]};
}

static const char *next_word(Splitter *splitter, size_t *length) {
    const char *word = splitter->rest + strspn(splitter->rest, SPACES);
    *length = splitter->cuts ? strcspn(word, SPACES) : strlen(word);
    splitter->rest = word + *length;
    while (*length && strchr(SPACES, word[*length - 1]))
        --*length;
    return *length ? word : NULL;
}

static const char *next_field(Splitter *splitter, size_t *length) {
    const char *field = splitter->rest, *cut = splitter->cuts ? strstr(field, splitter->delimiter) : NULL;
    *length = cut ? (size_t)(cut - field) : strlen(field);
    splitter->rest = cut ? cut + strlen(splitter->delimiter) : NULL;
    return field;
}

/* NULL if there is none. */
static const char *next_part(Splitter *splitter, size_t *length) {
    *length = 0;
    if (!splitter->rest)
        return NULL;
    const char *part = (*splitter->delimiter ? next_field : next_word)(splitter, length);
    splitter->cuts -= splitter->cuts > 0;
    return part;
}

static void run_count_parts(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    for (int64_t i = begin; i < end; i++) {
        Splitter splitter = start_splitting(job, i);
        int64_t count = 0;
        for (size_t length; next_part(&splitter, &length);)
            count++;
        ((int64_t *)job->tensors[2].data)[i] = count;
        job->count = count > job->count ? count : job->count;
    }
}

static void run_split(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    int64_t width = job->parameters[1];
    for (int64_t i = begin; i < end; i++) {
        Splitter splitter = start_splitting(job, i);
        for (int64_t column = 0; column < width; column++) {
            size_t length;
            const char *part = next_part(&splitter, &length);
            store_text(job, &job->tensors[2], i * width + column, part, length);
        }
    }
}

/* Case. */

/* Changing case lengthens only two-byte UTF-8 characters, and by one byte. */
static RoutinePlan plan_change_case(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    return one_task(tensors[0].dims[0], 2 * longest_text(&tensors[0]) + UTF8_MAX_BYTES);
}

/* Negative if it cannot be done. `*unicode` is opened at the first character beyond ASCII. */
static int32_t change_case(int32_t character, bool upper, CaseMapping *unicode) {
    if (character < 0x80) {
        int first = upper ? 'a' : 'A';
        return character >= first && character < first + 26 ? character ^ 0x20 : character;
    }
    return case_mapping_apply(unicode, character, upper);
}

static void run_change_case(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    CaseMapping unicode = {0};
    for (int64_t i = begin; i < end; i++) {
        char *out = scratch;
        for (const char *text = text_at(&job->tensors[0], i); *text;) {
            int32_t character = change_case(utf8_take(&text), job->parameters[0], &unicode);
            if (character < 0) {
                routine_fail(job);
                break;
            }
            out = utf8_put(out, character);
        }
        store_text(job, &job->tensors[1], i, scratch, (size_t)(out - (char *)scratch));
    }
    case_mapping_close(&unicode);
}

/* Numbers. */

/* Converts each element with '.' as the decimal point, whatever the caller's locale is. */
static void convert_each(RoutineJob *job, int64_t begin, int64_t end, bool (*convert)(RoutineJob *, int64_t)) {
    PlainLocale plain;
    if (!plain_locale_enter(&plain)) {
        routine_fail(job);
        return;
    }
    for (int64_t i = begin; i < end; i++)
        if (!convert(job, i))
            routine_fail(job);
    plain_locale_leave(&plain);
}

static bool format_number(RoutineJob *job, int64_t index) {
    const AbiOperand *numbers = &job->tensors[0];
    char text[32];
    if (numbers->dtype == TENON_INT64)
        snprintf(text, sizeof text, "%" PRId64, ((const int64_t *)numbers->data)[index]);
    else if (numbers->dtype == TENON_UINT64)
        snprintf(text, sizeof text, "%" PRIu64, ((const uint64_t *)numbers->data)[index]);
    else if (isnan(real_load(numbers, index)))
        snprintf(text, sizeof text, "NaN");
    else
        snprintf(text, sizeof text, isinf(real_load(numbers, index)) ? "%G" : "%.8g", real_load(numbers, index));
    store_text(job, &job->tensors[1], index, text, strlen(text));
    return true;
}

static bool is_all_read(const char *text, const char *end) {
    return end != text && !end[strspn(end, SPACES)];
}

/* A fraction is truncated. */
static bool parse_integer(const char *text, bool is_signed, uint64_t *result) {
    char *end;
    errno = 0;
    *result = is_signed ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
    if (is_all_read(text, end) && (is_signed || !strchr(text, '-')))
        return !errno;
    double value = trunc(strtod(text, &end));
    if (!is_all_read(text, end) || !(is_signed ? value >= -0x1p63 && value < 0x1p63 : value >= 0 && value < 0x1p64))
        return false;
    *result = is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
    return true;
}

static bool parse_number(RoutineJob *job, int64_t index) {
    const char *text = text_at(&job->tensors[0], index);
    const AbiOperand *numbers = &job->tensors[1];
    if (numbers->dtype == TENON_INT64 || numbers->dtype == TENON_UINT64)
        return parse_integer(text, numbers->dtype == TENON_INT64, (uint64_t *)numbers->data + index);
    char *end;
    real_store(numbers, index, strtod(text, &end));
    return is_all_read(text, end);
}

static void run_format(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    convert_each(job, begin, end, format_number);
}

static void run_parse(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    convert_each(job, begin, end, parse_number);
}

const Routine routine_strings = {plan_strings, run_strings};
const Routine routine_join = {plan_join, run_join};
const Routine routine_count_parts = {plan_each, run_count_parts};
const Routine routine_split = {plan_each, run_split};
const Routine routine_change_case = {plan_change_case, run_change_case};
const Routine routine_format = {plan_each, run_format};
const Routine routine_parse = {plan_each, run_parse};
