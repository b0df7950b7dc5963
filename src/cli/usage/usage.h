/* The help, the man page and shell completion, all generated from the tables of subcommands and options. */
#ifndef TENON_CLI_USAGE_USAGE_H
#define TENON_CLI_USAGE_USAGE_H

#include "cli/options/table.h"

#include <stdio.h>

#define SUMMARY "compiles a trained neural network into one native library"
#define ABOUT_MODELS                                                                                     \
    "MODEL is an ONNX file, a PyTorch .pt2 archive, an MXNet -symbol.json graph or Tenon's IR text. "    \
    "The command that pip installs also takes Keras (.keras, .h5) and TorchScript files, with --trust. " \
    "check, run and bench also take a compiled library (.so)."

void print_overview(Job *job, Subcommands subcommands, FILE *stream);
void print_subcommand_help(Job *job, const Subcommand *subcommand);
void print_man_page(Subcommands subcommands);
/* `shell` is "bash" or "zsh". */
tenon_status print_completion(Job *job, Subcommands subcommands, const char *shell);

#endif
