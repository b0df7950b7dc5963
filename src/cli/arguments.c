/* The table of options, and the parser that comes from it. */
#include "cli/arguments.h"

#include "cli/option.h"
#include "cli/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_SIDE = 1 << 15 };

#define AT(field) offsetof(Arguments, field)

static const Option options[] = {
    {"--output", "-o", "FILE", FOR_COMPILE, TEXT, AT(output), 0, 0, "the library to write (required)"},
    {"--emit", NULL, "library|c", FOR_COMPILE, CHOICE, AT(emit), 0, 0,
     "with c, write source that builds without Tenon to the folder -o"},
    {"--name", NULL, "NAME", FOR_COMPILE, TEXT, AT(name), 0, 0,
     "what its files and functions start with (default model)"},
    {"--output", "-o", "FILE", FOR_RUN, TEXT, AT(output), 0, 0, "write the outputs as .npz, or the only one as .npy"},
    {"--output", "-o", "FILE", FOR_TUNE, TEXT, AT(output), 0, 0, "the records to write, or to go on from (required)"},
    {"--output", "-o", "FILE", FOR_EXPLAIN, TEXT, AT(output), 0, 0, "the page to write (required)"},
    {"--reference", "-r", "[NAME=]FILE", FOR_COMPARE, WORDS, AT(references), 0, 0,
     "what outputs or other values should be (default: as at -O0)"},
    {"--reproducer", NULL, "FOLDER", FOR_COMPARE, TEXT, AT(reproducer), 0, 0,
     "create it, with the fewest layers that show the fault, and their inputs"},
    {"--output", "-o", "FILE", FOR_QUANTIZE, TEXT, AT(output), 0, 0, "the ONNX model to write (required)"},
    {"--data", NULL, "PATH", FOR_QUANTIZE, WORDS, AT(data), 0, 0,
     "a sample (.npz, .npy, .pb, PNG or JPEG), or a folder of them"},
    {"--mode", NULL, "static|dynamic|weights8|weights4", FOR_QUANTIZE, CHOICE, AT(mode), 0, 0,
     "what is rounded, and when (default static, which needs --data)"},
    {"--calibration", NULL, "minmax|percentile|least-error", FOR_QUANTIZE, CHOICE, AT(calibration), 0, 0,
     "how static ranges are chosen (default least-error)"},
    {"--max-error", NULL, "X", FOR_QUANTIZE, LIMIT, AT(max_error), 0, 0,
     "leave layers in float until the worst sample's relative error is this small"},
    {"--budget", NULL, "SECONDS", FOR_TUNE, REAL, AT(budget), 0, 0, "how long to go on for (default 60)"},
    {"--after", NULL, "PASS", FOR_IR, TEXT, AT(after), 0, 0, "stop after this pass; 'import' runs none"},
    {"--weights", NULL, NULL, FOR_IR, FLAG, AT(weights), 0, 0,
     "print large constants too, so the text can be compiled"},
    {"--input", "-i", "[NAME=]FILE", FOR_INPUTS, WORDS, AT(inputs), 0, 0,
     ".npy, .npz, .pb, PNG or JPEG; unnamed files bind in order"},
    {"--top", NULL, "N", FOR_RUN, INTEGER, AT(top), 1, INT_MAX, "print the N best classes"},
    {"--labels", NULL, "FILE", FOR_RUN, TEXT, AT(labels), 0, 0, "the classes' names, one a line"},
    {"--labels-encoding", NULL, "NAME", FOR_RUN, TEXT, AT(labels_encoding), 0, 0,
     "that file's encoding, such as windows-1252 (default UTF-8)"},
    {"--threads", NULL, "N", FOR_THREADS, INTEGER, AT(threads), 0, 1024,
     "threads to run on (default, or 0: all cores)"},
    {"--rtol", NULL, "X", FOR_TEST | FOR_COMPARE, REAL, AT(rtol), 0, 0,
     "relative tolerance (default 1e-3; 16-bit floats 1e-2)"},
    {"--atol", NULL, "X", FOR_TEST | FOR_COMPARE, REAL, AT(atol), 0, 0,
     "absolute tolerance (default 1e-4; 16-bit floats 1e-2)"},
    {"--int-atol", NULL, "N", FOR_TEST | FOR_COMPARE, INTEGER, AT(integer_tolerance), 0, INT_MAX,
     "how far an integer may be off (default 0)"},
    {"--runs", NULL, "N", FOR_BENCH, INTEGER, AT(runs), 1, 1000000, "time exactly N runs"},
    {"--seconds", NULL, "X", FOR_BENCH, REAL, AT(seconds), 0, 0,
     "or time for this long, and 5 runs at least (default 1)"},
    {"--warmup", NULL, "N", FOR_BENCH, INTEGER, AT(warmup), 0, INT_MAX, "untimed runs before those (default 3)"},
    {"--seed", NULL, "N", FOR_RUN | FOR_BENCH | FOR_COMPARE, INTEGER, AT(seed), 0, INT_MAX,
     "for run's random layers, or the inputs that are made up"},
    {"--device", NULL, "N", FOR_RUN | FOR_TEST | FOR_BENCH, INTEGER, AT(device), 0, INT_MAX,
     "which GPU a GPU's model runs on (default 0)"},
    {"--profile", NULL, NULL, FOR_BENCH | FOR_EXPLAIN, FLAG, AT(profile), 0, 0, "time each step too"},
    {"--json", NULL, NULL, FOR_JSON | FOR_BENCH, FLAG, AT(json), 0, 0, "print JSON, for errors too"},
    {"--library", NULL, NULL, FOR_CHECK | FOR_RUN | FOR_BENCH, FLAG, AT(library), 0, 0,
     "MODEL is a compiled library that you trust, though not named *.so"},
    {"--shape", NULL, "NAME=SHAPE", FOR_SOURCE, WORDS, AT(shapes), 0, 0,
     "an input's shape: 1x3x224x224 or batch,3,h,w"},
    {"--const", NULL, "NAME=VALUE", FOR_SOURCE, WORDS, AT(constants), 0, 0,
     "fix an input to a number, a list (1,2,3) or an array file"},
    {"--params", NULL, "FILE", FOR_SOURCE, TEXT, AT(params), 0, 0,
     "an MXNet graph's weights (default: the last epoch's beside it)"},
    {"--operator", NULL, "DECL=FILE", FOR_SOURCE, WORDS, AT(operators), 0, 0,
     "supply an operator in C: 'my.Op(T[n]) -> T[2*n]=op.c'"},
    {"--output-value", NULL, "NAME", FOR_SOURCE, WORDS, AT(output_values), 0, 0,
     "make this value, or this layer's, an output too"},
    {"--disable-pass", NULL, "PASS", FOR_TARGET, WORDS, AT(disabled_passes), 0, 0,
     "switch off a pass, or the schedules"},
    {"--opt-level", "-O", "LEVEL", FOR_TARGET, INTEGER, AT(level), 0, 3, "-O0 to -O3 (default -O3)"},
    {"--target", NULL, "TARGET", FOR_TARGET, TEXT, AT(target), 0, 0,
     "native (default), \"llvm -mcpu=NAME\", cuda or opencl"},
    {"--precision", NULL, "float32|bfloat16|float16|tf32", FOR_TARGET, CHOICE, AT(precision), 0, 0,
     "what products may round their operands to (default float32)"},
    {"--prepack", NULL, NULL, FOR_BUILD, FLAG, AT(prepack), 0, 0,
     "store weights as the kernels read them: a larger file that loads sooner"},
    {"--tuning", NULL, "FILE", FOR_RECORDS, TEXT, AT(tuning), 0, 0, "follow these records from 'tenon tune'"},
    {"--cc", NULL, "PROGRAM", FOR_BUILD | FOR_DOCTOR, TEXT, AT(cc), 0, 0,
     "the C compiler (default $TENON_CC, cc, gcc or clang)"},
    {"--keep-c", NULL, "FOLDER", FOR_BUILD, TEXT, AT(keep_c), 0, 0, "keep the generated C there"},
    {"--preset", NULL, "imagenet", FOR_INPUTS | FOR_QUANTIZE, CHOICE, AT(image.preset), 0, 0,
     "images: resize, crop and normalise as ImageNet models expect"},
    {"--resize", NULL, "N|HxW", FOR_INPUTS | FOR_QUANTIZE, EXTENT, AT(image.resize), 0, 0,
     "images: resize the shorter side to N, or to HxW"},
    {"--crop", NULL, "N|HxW", FOR_INPUTS | FOR_QUANTIZE, EXTENT, AT(image.crop), 0, 0,
     "images: then keep the centre (default: the input's size)"},
    {"--filter", NULL, "bilinear|bicubic", FOR_INPUTS | FOR_QUANTIZE, CHOICE, AT(image.filter), 0, 0,
     "images: how to resize (default bilinear)"},
    {"--scale", NULL, "X", FOR_INPUTS | FOR_QUANTIZE, NUMBERS, AT(image.scale), 0, 0,
     "images: multiply by X (default 1/255 or 1/65535; integer inputs 1)"},
    {"--mean", NULL, "X[,X,X]", FOR_INPUTS | FOR_QUANTIZE, NUMBERS, AT(image.mean), 0, 0, "images: then subtract this"},
    {"--std", NULL, "X[,X,X]", FOR_INPUTS | FOR_QUANTIZE, NUMBERS, AT(image.std), 0, 0, "images: then divide by this"},
    {"--bgr", NULL, NULL, FOR_INPUTS | FOR_QUANTIZE, FLAG, AT(image.bgr), 0, 0, "images: the model takes blue first"},
    {"--eight-bit", NULL, NULL, FOR_INPUTS | FOR_QUANTIZE, FLAG, AT(image.eight_bits), 0, 0,
     "images: keep only the high 8 bits of a 16-bit PNG"},
    {"--layout", NULL, "nchw|nhwc", FOR_INPUTS | FOR_QUANTIZE, CHOICE, AT(image.layout), 0, 0,
     "images: where channels go (default: from the input's shape)"},
    {"--help", "-h", NULL, ~0u, FLAG, AT(help), 0, 0, "print this help"},
};

const Option *next_option(const Subcommand *subcommand, const Option *previous) {
    for (const Option *option = previous ? previous + 1 : options; option < options + COUNT_OF(options); option++)
        if (option->set & subcommand->options)
            return option;
    return NULL;
}

bool parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

Words split_words(Job *job, const char *text, char separator) {
    size_t count = 1;
    for (const char *c = text; *c; c++)
        count += *c == separator;
    Words words = {JOB_ARRAY(job, const char *, count), 0};
    char *rest = job_string(job, text, strlen(text));
    while (rest) {
        char *word = strsep(&rest, (char[]){separator, 0});
        word += strspn(word, " \t");
        for (char *end = word + strlen(word); end > word && isblank((unsigned char)end[-1]);)
            *--end = 0;
        words.at[words.count++] = word;
    }
    return words;
}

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

/* Returns what the option takes if `text` is not that, or else NULL. */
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
        return parse_numbers(job, text, field) ? NULL : "a number, or one for each channel between commas";
    case EXTENT:
        return parse_extent(job, text, field) ? NULL : "a size in pixels, such as 224 or 480x640";
    case CHOICE:
        return parse_choice(job, text, option->value, field) ? NULL : option->value;
    }
    return NULL;
}

static const Option *find_option(unsigned sets, const char *name) {
    for (const Option *option = options; option < options + COUNT_OF(options); option++)
        if ((option->set & sets) && (!strcmp(name, option->name) || (option->letter && !strcmp(name, option->letter))))
            return option;
    return NULL;
}

static tenon_status refuse_option(Job *job, const Subcommand *subcommand, const char *name) {
    Guess guess = {.word = name[1] == '-' ? name : job_format(job, "-%s", name)};
    for (int i = 0; i < COUNT_OF(options); i++)
        if (options[i].set & subcommand->options)
            guess_consider(&guess, options[i].name);
    (void)job_misuse(job, "'tenon %s' has no option '%s'", subcommand->name, name);
    if (guess.best && !find_option(~0u, name))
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
    if (!option && word[1] == 'O') { /* only a level may touch its letter, or -output would be a file "utput" */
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
    for (int i = 0; i < COUNT_OF(options); i++) {
        void *field = (char *)arguments + options[i].offset;
        if (options[i].kind == WORDS)
            ((Words *)field)->at = JOB_ARRAY(job, const char *, capacity);
        else if (options[i].kind == INTEGER)
            *(int *)field = -1;
        else if (options[i].kind == REAL || options[i].kind == LIMIT)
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
    if (operands->count == 1 || subcommand->many_operands)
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
