/* What describes the command, all made from its tables of verbs and options. */
#ifndef TENON_CLI_USAGE_USAGE_H
#define TENON_CLI_USAGE_USAGE_H

#include "cli/option.h"

#include <stdio.h>

#define SUMMARY "compiles a trained neural network into one native library"
#define ABOUT_MODELS "MODEL is an ONNX file or IR text; check, run and bench also take a compiled library."

void print_overview(Job *job, Verbs verbs, FILE *stream);
void print_verb_help(Job *job, const Verb *verb);
void print_man_page(Verbs verbs);
/* `shell` is "bash" or "zsh". */
tenon_status print_completion(Job *job, Verbs verbs, const char *shell);

#endif
