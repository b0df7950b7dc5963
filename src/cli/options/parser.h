/* Parses a command line against the table of options. */
#ifndef TENON_CLI_OPTIONS_PARSER_H
#define TENON_CLI_OPTIONS_PARSER_H

#include "cli/options/table.h"

/* `words` follow the subcommand. */
tenon_status arguments_parse(Job *job, const Subcommand *subcommand, int count, char **words, Arguments *arguments);

#endif
