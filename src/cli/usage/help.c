/* What --help prints. */
#include "cli/console.h"
#include "cli/usage/usage.h"

void print_overview(Job *job, Subcommands subcommands, FILE *stream) {
    fprintf(stream, "Tenon " SUMMARY ".\n\n%s tenon SUBCOMMAND ...\n\n", styled(job, stream, STYLE_BOLD, "usage:"));
    for (int i = 0; i < subcommands.count; i++)
        fprintf(stream, "  %-9s%s\n", subcommands.at[i].name, subcommands.at[i].summary);
    fputs(
        "\n" ABOUT_MODELS "\n"
        "'tenon SUBCOMMAND --help' lists a subcommand's options, with examples. 'tenon --version' prints the version,\n"
        "'tenon --man' a man page, and 'tenon --completion bash|zsh' a script for the shell.\n",
        stream);
}

void print_subcommand_help(Job *job, const Subcommand *subcommand) {
    const char *operand = subcommand->operand
                              ? job_format(job, "%s%s ", subcommand->operand, subcommand->many_operands ? "..." : "")
                              : "";
    printf("%s tenon %s %s[OPTION]...\n\n%s.\n\n", styled(job, stdout, STYLE_BOLD, "usage:"), subcommand->name, operand,
           subcommand->summary);
    FOR_EACH_OPTION (option, subcommand) {
        const char *spelling = job_format(job, "%s %s", option->name, option->value ? option->value : "");
        printf("  %-4s%-30s%s\n", option->letter ? job_format(job, "%s,", option->letter) : "", spelling, option->help);
    }
    printf("\n%s\n", styled(job, stdout, STYLE_BOLD, "examples:"));
    Words examples = split_words(job, subcommand->examples, '\n');
    for (int i = 0; i < examples.count; i++)
        printf("  %s\n", examples.at[i]);
}
