/* Parses the values of --shape and --const. */
#include "cli/model/assignment.h"

#include "cli/formats/arrays.h"
#include "cli/support/spelling.h"
#include "cli/support/words.h"
#include "platform/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LISTED = 12 };

int match_assignment(Ports inputs, const char *text, const char **value) {
    int found = -1;
    *value = text;
    for (int i = 0; i < inputs.count; i++) {
        const char *name = tenon_port_name(inputs.at[i]);
        size_t length = strlen(name);
        if (!strncmp(text, name, length) && text[length] == '=' && text + length >= *value) {
            found = i;
            *value = text + length + 1;
        }
    }
    return found;
}

static const char *describe_inputs(Job *job, Ports inputs) {
    const char *text = inputs.count ? "its inputs are" : "it takes no inputs";
    for (int i = 0; i < inputs.count && i < MOST_LISTED; i++)
        text = job_format(job, "%s%s '%s'", text, i ? "," : "", tenon_port_name(inputs.at[i]));
    return inputs.count > MOST_LISTED ? job_format(job, "%s and %d more", text, inputs.count - MOST_LISTED) : text;
}

tenon_status refuse_input_name(Job *job, Ports inputs, const char *name) {
    Guess guess = {.word = name};
    for (int i = 0; i < inputs.count; i++)
        guess_consider(&guess, tenon_port_name(inputs.at[i]));
    (void)job_fail(job, "unknown-input", "the model has no input '%s'; %s", name, describe_inputs(job, inputs));
    return guess.best ? job_help(job, "did you mean '%s'?", guess.best) : TENON_FAILED;
}

static tenon_status split_assignment(Job *job, Ports inputs, const char *option, const char *text, int *input,
                                     const char **value) {
    *input = match_assignment(inputs, text, value);
    if (*input >= 0)
        return TENON_OK;
    const char *sign = strrchr(text, '=');
    if (sign)
        return refuse_input_name(job, inputs, job_string(job, text, (size_t)(sign - text)));
    *input = 0;
    if (inputs.count == 1 && find_port(inputs, text) < 0)
        return TENON_OK;
    (void)job_misuse(job, "%s takes NAME=VALUE, not '%s'", option, text);
    return job_help(job, "NAME is an input of the model; %s", describe_inputs(job, inputs));
}

/* What is inside "[1, 2]", "(1,)", "{1, 2}" or "torch.Size([1, 2])". */
static const char *strip_brackets(Job *job, const char *text) {
    static const char *const pairs[][2] = {{"[", "]"}, {"(", ")"}, {"{", "}"}, {"torch.Size([", "])"}};
    text = split_words(job, text, '\0').at[0];
    size_t length = strlen(text);
    for (int i = 0; i < COUNT_OF(pairs); i++) {
        size_t open = strlen(pairs[i][0]), close = strlen(pairs[i][1]);
        if (length >= open + close && !strncmp(text, pairs[i][0], open) && !strcmp(text + length - close, pairs[i][1]))
            return job_string(job, text + open, length - open - close);
    }
    return text;
}

static Words split_list(Job *job, const char *text) {
    Words words = split_words(job, strip_brackets(job, text), ',');
    words.count -= !*words.at[words.count - 1];
    return words;
}

static bool is_symbol(const char *text) {
    if (!isalpha((unsigned char)*text) && *text != '_')
        return false;
    while (isalnum((unsigned char)*text) || *text == '_' || *text == '.')
        text++;
    return !*text;
}

/* Splits at each `separator`, of which several in a row count as one if it is a space. */
static Words split_at(Job *job, const char *text, const char *separator) {
    char *copy = job_string(job, text, strlen(text));
    for (char *at = copy; (at = strstr(at, separator));) {
        size_t length = *separator == ' ' ? strspn(at, " ") : strlen(separator);
        *at++ = ',';
        memmove(at, at + length - 1, strlen(at + length - 1) + 1);
    }
    return split_words(job, copy, ',');
}

/* Axes are separated by commas, or else by x or spaces. An x counts only if some part is then a number, so that
 * "max_length" stays one symbol. */
static Words split_axes(Job *job, const char *text) {
    Words listed = split_list(job, text);
    if (listed.count != 1 || strchr(text, ','))
        return listed;
    static const char *const separators[] = {"\u00d7", "x", "X", " "};
    for (int i = 0; i < COUNT_OF(separators); i++) {
        if (*separators[i] == 'X' && is_symbol(listed.at[0])) /* such as MAX2 */
            continue;
        Words parts = split_at(job, listed.at[0], separators[i]);
        int64_t size;
        for (int j = 0; j < parts.count; j++)
            if (parse_integer(parts.at[j], &size))
                return parts;
    }
    return listed;
}

static bool parse_axis(const char *text, int64_t *size, const char **symbol) {
    *size = -1;
    *symbol = NULL;
    if (!strcmp(text, "?") || !strcmp(text, "None"))
        return true;
    if (!is_symbol(text))
        return parse_integer(text, size) && *size >= -1;
    *symbol = text;
    return true;
}

tenon_status parse_shape_assignment(Job *job, Ports inputs, const char *text, ShapeAssignment *shape) {
    const char *value;
    TRY(split_assignment(job, inputs, "--shape", text, &shape->input, &value));
    Words axes = split_axes(job, value);
    if (axes.count > MAX_AXES)
        return job_fail(job, "bad-shape", "--shape %s has too many axes", text);
    shape->rank = axes.count;
    for (int i = 0; i < axes.count; i++) {
        if (!parse_axis(axes.at[i], &shape->dims[i], &shape->symbols[i])) {
            (void)job_misuse(job, "in --shape %s, '%s' is neither a size nor a symbol", text, axes.at[i]);
            return job_help(job, "write a shape as 1x3x224x224, or with symbols as batch,3,h,w");
        }
    }
    return TENON_OK;
}

static bool parse_whole(const char *text, int64_t *value) {
    *value = !strcasecmp(text, "true");
    return *value || !strcasecmp(text, "false") || parse_integer(text, value);
}

/* Integers are parsed as int64, since a double cannot hold them all. For a float input they are parsed as doubles, so
 * that 1000000000000 may round just as 1e12 does. Returns NULL if an item is not a number. */
static const void *parse_elements(Job *job, Words items, tenon_dtype wanted, tenon_dtype *dtype) {
    int64_t *integers = JOB_ARRAY(job, int64_t, items.count);
    double *reals = JOB_ARRAY(job, double, items.count);
    *dtype = is_float_type(wanted) ? TENON_FLOAT64 : TENON_INT64;
    for (int i = 0; i < items.count; i++) {
        if (parse_whole(items.at[i], &integers[i])) {
            reals[i] = (double)integers[i];
            continue;
        }
        char *end;
        errno = 0;
        reals[i] = strtod(items.at[i], &end);
        if (end == items.at[i] || *end || errno)
            return NULL;
        *dtype = TENON_FLOAT64;
    }
    return *dtype == TENON_INT64 ? (const void *)integers : reals;
}

/* A list takes the input's shape if it can. The size of one dynamic axis is inferred, as -1 is in a reshape. */
static int shape_for_list(const tenon_port *port, const char *text, int count, int64_t *dims) {
    int rank = tenon_port_rank(port), dynamic_axis = -1;
    int64_t rest = count;
    for (int axis = 0; axis < rank && rest >= 0; axis++) {
        dims[axis] = tenon_port_dim(port, axis);
        if (dims[axis] < 0 && dynamic_axis < 0)
            dynamic_axis = axis;
        else
            rest = dims[axis] > 0 && rest % dims[axis] == 0 ? rest / dims[axis] : -1;
    }
    if (dynamic_axis >= 0)
        dims[dynamic_axis] = rest;
    if (rank >= 0 && (dynamic_axis >= 0 ? rest >= 0 : rest == 1))
        return rank;
    dims[0] = count;
    return rank < 0 && count == 1 && !strpbrk(text, ",[(") ? 0 : 1;
}

static tenon_status parse_value(Job *job, const tenon_port *port, const char *text, const tenon_tensor **value) {
    Words items = split_list(job, text);
    tenon_dtype dtype;
    const void *elements = parse_elements(job, items, tenon_port_dtype(port), &dtype);
    if (elements) {
        int64_t dims[MAX_AXES];
        return job_wrap(job, dtype, shape_for_list(port, text, items.count, dims), dims, elements, value);
    }
    if (!file_exists(text))
        return job_fail(job, "bad-constant", "'%s' is neither a list of numbers nor a file", text);
    Contents contents;
    TRY(read_file(job, text, &contents));
    return decode_array(job, &contents, tenon_port_name(port), value);
}

tenon_status parse_constant_assignment(Job *job, Ports inputs, const char *text, int *input,
                                       const tenon_tensor **value) {
    const char *value_text;
    TRY(split_assignment(job, inputs, "--const", text, input, &value_text));
    const tenon_port *port = inputs.at[*input];
    TRY(parse_value(job, port, value_text, value));
    TRY(tenon_port_check_shape(port, tenon_tensor_rank(*value), tenon_tensor_dims(*value), &job->error));
    if (job_convert(job, *value, tenon_port_dtype(port), value) != TENON_OK)
        return job_blame(job, "--const %s", tenon_port_name(port));
    return TENON_OK;
}
