/* Subcommands and options as data, from which the parser, the help, the man page and completion are made. */
#ifndef TENON_CLI_OPTIONS_TABLE_H
#define TENON_CLI_OPTIONS_TABLE_H

#include "cli/options/arguments.h"

/* Groups of options. An option belongs to some groups, and a subcommand accepts some. */
enum {
    FOR_SOURCE = 1 << 0,
    FOR_TARGET = 1 << 1,
    FOR_BUILD = 1 << 2,
    FOR_RECORDS = 1 << 3,
    FOR_THREADS = 1 << 4,
    FOR_INPUTS = 1 << 5,
    FOR_EXAMPLES = 1 << 6,
    FOR_TRUST = 1 << 7,
    FOR_JSON = 1 << 8,
    FOR_CHECK = 1 << 9,
    FOR_IR = 1 << 10,
    FOR_COMPILE = 1 << 11,
    FOR_RUN = 1 << 12,
    FOR_TEST = 1 << 13,
    FOR_BENCH = 1 << 14,
    FOR_TUNE = 1 << 15,
    FOR_EXPLAIN = 1 << 16,
    FOR_COMPARE = 1 << 17,
    FOR_QUANTIZE = 1 << 18,
    FOR_DOCTOR = 1 << 19,
    FOR_GENERATE = 1 << 20,
    FOR_COMPILING = FOR_SOURCE | FOR_TARGET | FOR_BUILD | FOR_RECORDS,
    FOR_MODEL = FOR_COMPILING | FOR_TRUST, /* a subcommand whose operand is MODEL */
};

typedef struct Subcommand {
    const char *name, *operand, *summary; /* `operand` is NULL if it takes none */
    const char *more;                     /* any further operands, as its usage shows them after the first */
    unsigned options;
    /* A subcommand that has printed its own failures returns TENON_FAILED with none recorded. */
    tenon_status (*perform)(Job *job, const Arguments *arguments);
    const char *examples; /* commands, one a line */
} Subcommand;

typedef struct Subcommands {
    const Subcommand *at;
    int count;
} Subcommands;

/* A LIMIT is a REAL that may be "inf". */
typedef enum { FLAG, TEXT, WORDS, INTEGER, REAL, LIMIT, NUMBERS, EXTENT, CHOICE } OptionKind;

typedef struct Option {
    const char *name, *letter;
    const char *value; /* its placeholder in the help; for a CHOICE, the choices separated by | */
    unsigned groups;
    OptionKind kind;
    size_t offset;
    int low, high; /* of an INTEGER */
    const char *help;
} Option;

#define EVERY_GROUP (~0u)

/* The next option that is in one of the groups, or the first if `previous` is NULL. NULL after the last. */
const Option *next_option(unsigned groups, const Option *previous);

#define FOR_EACH_OPTION(option, groups) for (const Option *option = NULL; (option = next_option(groups, option));)

#endif
