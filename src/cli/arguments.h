/* The command line: the subcommands, their options, and how they are parsed. */
#ifndef TENON_CLI_ARGUMENTS_H
#define TENON_CLI_ARGUMENTS_H

#include "cli/job.h"

typedef struct Words {
    const char **at;
    int count;
} Words;

/* One number, or one for each channel. */
typedef struct Numbers {
    double at[4];
    int count;
} Numbers;

/* `width` is 0 when one number was given, and both are when none was. */
typedef struct Extent {
    int height, width;
} Extent;

/* The choices of an option are numbered from 1, in the order of its help. */
enum { FILTER_BILINEAR = 1, FILTER_BICUBIC };
enum { LAYOUT_NCHW = 1, LAYOUT_NHWC };
enum { EMIT_LIBRARY = 1, EMIT_C };
enum { PRESET_IMAGENET = 1 };

typedef struct ImageOptions {
    Extent resize, crop;
    int filter, layout, preset;
    Numbers scale, mean, std;
    bool bgr, eight_bits;
} ImageOptions;

/* An option that was not given is zero if it is a flag, text, list or choice, and -1 if it is a number. */
typedef struct Arguments {
    Words operands;
    bool help, library;
    const char *output;
    /* Compiling. */
    const char *target, *cc, *keep_c, *tuning, *params;
    int level, precision;
    bool prepack;
    Words output_values, disabled_passes;
    Words shapes, constants, operators;
    /* Running. */
    Words inputs, data;
    int threads, device;
    ImageOptions image;
    /* Of one subcommand each. */
    const char *after, *labels, *labels_encoding, *reproducer;
    const char *name;
    int emit;
    Words references;
    bool weights, profile, json;
    int top, runs, warmup, seed, integer_tolerance;
    double rtol, atol, seconds, budget, max_error;
    int mode, calibration;
} Arguments;

/* Sets of options. */
enum {
    FOR_SOURCE = 1 << 0,
    FOR_TARGET = 1 << 1,
    FOR_BUILD = 1 << 2,
    FOR_THREADS = 1 << 3,
    FOR_INPUTS = 1 << 4,
    FOR_IR = 1 << 5,
    FOR_COMPILE = 1 << 6,
    FOR_RUN = 1 << 7,
    FOR_TEST = 1 << 8,
    FOR_BENCH = 1 << 9,
    FOR_TUNE = 1 << 10,
    FOR_RECORDS = 1 << 11,
    FOR_EXPLAIN = 1 << 14,
    FOR_COMPARE = 1 << 15,
    FOR_JSON = 1 << 20,
    FOR_DOCTOR = 1 << 21,
    FOR_QUANTIZE = 1 << 22,
    FOR_CHECK = 1 << 23,
    FOR_COMPILING = FOR_SOURCE | FOR_TARGET | FOR_BUILD | FOR_RECORDS,
};

typedef struct Subcommand {
    const char *name, *operand, *summary; /* `operand` is NULL if it takes none */
    bool many_operands;
    unsigned options;
    /* A subcommand that has printed its own failures returns TENON_FAILED with none recorded. */
    tenon_status (*perform)(Job *job, const Arguments *arguments);
    const char *examples; /* commands, one a line */
} Subcommand;

typedef struct Subcommands {
    const Subcommand *at;
    int count;
} Subcommands;

/* `words` follow the subcommand. */
tenon_status arguments_parse(Job *job, const Subcommand *subcommand, int count, char **words, Arguments *arguments);

/* Whether all of `text` is a decimal integer that fits. */
bool parse_integer(const char *text, int64_t *value);
/* Splits at each `separator`, and trims spaces from the parts. */
Words split_words(Job *job, const char *text, char separator);

#endif
