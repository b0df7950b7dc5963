/* A row of the table of options, for the parser and for what describes them. */
#ifndef TENON_CLI_OPTION_H
#define TENON_CLI_OPTION_H

#include "cli/arguments.h"

/* A LIMIT is a REAL that may be "inf". */
typedef enum { FLAG, TEXT, WORDS, INTEGER, REAL, LIMIT, NUMBERS, EXTENT, CHOICE } OptionKind;

typedef struct Option {
    const char *name, *letter;
    const char *value; /* its name in the help; of a CHOICE, the choices between bars */
    unsigned set;
    OptionKind kind;
    size_t offset;
    int low, high; /* of an INTEGER */
    const char *help;
} Option;

/* The subcommand's option after `previous`, or its first for NULL. NULL after the last. */
const Option *next_option(const Subcommand *subcommand, const Option *previous);

#define FOR_EACH_OPTION(option, subcommand) \
    for (const Option *option = NULL; (option = next_option(subcommand, option));)

#endif
