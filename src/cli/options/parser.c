/* Parses a command line against the table of options. */
#include "cli/options/parser.h"

#include "cli/support/spelling.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_SIDE = 1 << 15 };

/* A finite number, or a fraction such as 1/255. */
static bool parse_real(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    if (end != text && *end == '/')
        *value /= strtod(end + 1, &end);
    return end != text && !*end && isfinite(*value);
}

static bool parse_bounded(const char *text, int low, int high, int *value) {
    int64_t wide;
    if (!parse_integer(text, &wide) || wide < low || wide > high)
        return false;
    *value = (int)wide;
    return true;
}

static bool parse_numbers(Job *job, const char *text, Numbers *numbers) {
    Words parts = split_words(job, text, ',');
    numbers->count = parts.count;
    for (int i = 0; i < parts.count; i++)
        if (i == COUNT_OF(numbers->at) || !parse_real(parts.at[i], &numbers->at[i]))
            return false;
    return true;
}

static bool parse_extent(Job *job, const char *text, Extent *extent) {
    Words parts = split_words(job, text, strchr(text, ',') ? ',' : 'x');
    extent->width = 0;
    return parts.count <= 2 && parse_bounded(parts.at[0], 1, LARGEST_SIDE, &extent->height) &&
           (parts.count == 1 || parse_bounded(parts.at[1], 1, LARGEST_SIDE, &extent->width));
}

static bool parse_choice(Job *job, const char *text, const char *choices, int *choice) {
    Words words = split_words(job, choices, '|');
    for (*choice = words.count; *choice > 0; --*choice)
        if (!strcasecmp(text, words.at[*choice - 1]))
            return true;
    return false;
}

/* Returns NULL, or for an invalid `text` a description of what the option takes. */
static const char *store_value(Job *job, const Option *option, const char *text, void *field) {
    Words *words = field;
    switch (option->kind) {
    case FLAG:
        *(bool *)field = true;
        return NULL;
    case TEXT:
        *(const char **)field = text;
        return *text ? NULL : option->value;
    case WORDS:
        words->at[words->count++] = text;
        return NULL;
    case INTEGER:
        if (parse_bounded(text, option->low, option->high, field))
            return NULL;
        if (option->high == INT_MAX)
            return job_format(job, "a whole number from %d up", option->low);
        return job_format(job, "a whole number from %d to %d", option->low, option->high);
    case LIMIT:
        *(double *)field = INFINITY;
        return !strcmp(text, "inf") || (parse_real(text, field) && *(double *)field >= 0)
                   ? NULL
                   : "a number that is not negative, or inf";
    case REAL:
        return parse_real(text, field) && *(double *)field >= 0 ? NULL : "a number that is not negative";
    case NUMBERS:
        return parse_numbers(job, text, field) ? NULL : "a number, or one for each channel, separated by commas";
    case EXTENT:
        return parse_extent(job, text, field) ? NULL : "a size in pixels, such as 224 or 480x640";
    case CHOICE:
        if (option->offset == offsetof(Arguments, calibration) && !strcasecmp(text, "least-error"))
            text = "mse"; /* its name in release 0.1.0 */
        return parse_choice(job, text, option->value, field) ? NULL : option->value;
    }
    return NULL;
}

static const Option *find_option(unsigned groups, const char *name) {
    FOR_EACH_OPTION (option, groups)
        if (!strcmp(name, option->name) || (option->letter && !strcmp(name, option->letter)))
            return option;
    return NULL;
}

static tenon_status refuse_option(Job *job, const Subcommand *subcommand, const char *name) {
    Guess guess = {.word = name[1] == '-' ? name : job_format(job, "-%s", name)};
    FOR_EACH_OPTION (option, subcommand->options)
        guess_consider(&guess, option->name);
    (void)job_misuse(job, "'tenon %s' has no option '%s'", subcommand->name, name);
    if (guess.best && !find_option(EVERY_GROUP, name))
        return job_help(job, "did you mean '%s'?", guess.best);
    return job_help(job, "'tenon %s --help' lists the options", subcommand->name);
}

/* Parses the option at words[*index], and moves past it and its value. */
static tenon_status parse_option(Job *job, const Subcommand *subcommand, Words words, int *index,
                                 Arguments *arguments) {
    const char *word = words.at[(*index)++];
    const char *name = job_string(job, word, strcspn(word, "="));
    const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
    const Option *option = find_option(subcommand->options, name);
    if (!option && word[1] == 'O') { /* only -O may be joined to its value, or -output would mean -o utput */
        option = find_option(subcommand->options, "-O");
        name = "-O";
        value = word + 2;
    }
    if (!option)
        return refuse_option(job, subcommand, name);
    if (option->kind == FLAG && value)
        return job_misuse(job, "%s takes no value", name);
    if (option->kind != FLAG && !value) {
        if (*index == words.count || !strncmp(words.at[*index], "--", 2))
            return job_misuse(job, "%s needs a value: %s %s", name, name, option->value);
        value = words.at[(*index)++];
    }
    const char *expected = store_value(job, option, value ? value : "", (char *)arguments + option->offset);
    return expected ? job_misuse(job, "%s takes %s, not '%s'", name, expected, value) : TENON_OK;
}

static void clear_arguments(Job *job, int capacity, Arguments *arguments) {
    *arguments = (Arguments){.operands.at = JOB_ARRAY(job, const char *, capacity)};
    FOR_EACH_OPTION (option, EVERY_GROUP) {
        void *field = (char *)arguments + option->offset;
        if (option->kind == WORDS)
            ((Words *)field)->at = JOB_ARRAY(job, const char *, capacity);
        else if (option->kind == INTEGER)
            *(int *)field = -1;
        else if (option->kind == REAL || option->kind == LIMIT)
            *(double *)field = -1;
    }
}

static tenon_status check_operands(Job *job, const Subcommand *subcommand, const Words *operands) {
    if (!subcommand->operand)
        return operands->count ? job_misuse(job, "'tenon %s' takes no '%s'", subcommand->name, operands->at[0])
                               : TENON_OK;
    if (!operands->count) {
        (void)job_misuse(job, "'tenon %s' needs %s", subcommand->name, subcommand->operand);
        return job_help(job, "see 'tenon %s --help'", subcommand->name);
    }
    if (operands->count == 1 || *subcommand->more)
        return TENON_OK;
    (void)job_misuse(job, "'tenon %s' takes one %s, but '%s' follows it", subcommand->name, subcommand->operand,
                     operands->at[1]);
    if (subcommand->options & FOR_INPUTS)
        return job_help(job, "put --input before each input file");
    return TENON_FAILED;
}

tenon_status arguments_parse(Job *job, const Subcommand *subcommand, int count, char **words, Arguments *arguments) {
    clear_arguments(job, count, arguments);
    bool options_ended = false;
    for (int index = 0; index < count;) {
        const char *word = words[index];
        if (options_ended || word[0] != '-' || !word[1]) {
            arguments->operands.at[arguments->operands.count++] = words[index++];
        } else if (!strcmp(word, "--")) {
            options_ended = true;
            index++;
        } else {
            TRY(parse_option(job, subcommand, (Words){(const char **)words, count}, &index, arguments));
        }
    }
    return arguments->help ? TENON_OK : check_operands(job, subcommand, &arguments->operands);
}
