/* A parsed command line. */
#ifndef TENON_CLI_OPTIONS_ARGUMENTS_H
#define TENON_CLI_OPTIONS_ARGUMENTS_H

#include "cli/support/words.h"

/* One number, or one for each channel. */
typedef struct Numbers {
    double at[4];
    int count;
} Numbers;

/* `width` is 0 when one number was given, and both are when none was. */
typedef struct Extent {
    int height, width;
} Extent;

/* The choices of an option are numbered from 1, in the order in which its help lists them. */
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
    bool help, library, trust;
    const struct Frameworks *frameworks; /* NULL in the native command */
    const char *output;
    /* Compiling. */
    const char *target, *cc, *keep_c, *tuning, *params, *signature;
    int level, precision, quantize;
    bool prepack;
    Words output_values, disabled_passes;
    Words shapes, typical_sizes, constants, operators;
    /* Running. */
    Words inputs, data;
    int threads, device;
    ImageOptions image;
    /* Each of these belongs to one or two subcommands. */
    const char *after, *labels, *labels_encoding, *reproducer;
    const char *name;
    int emit;
    Words references;
    bool weights, profile, json;
    int top, runs, warmup, seed, integer_tolerance;
    double rtol, atol, seconds, budget, max_error;
    int mode, calibration;
    bool chat;
    const char *system;
    int max_tokens;
    double temperature;
} Arguments;

/* NULL without --quantize. */
static inline const char *quantization_name(const Arguments *arguments) {
    static const char *const names[] = {NULL, "int4", "int8"};
    return names[arguments->quantize];
}

#endif
