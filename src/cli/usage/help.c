/* What --help prints. */
#include "cli/support/console.h"
#include "cli/usage/usage.h"

#include <string.h>

enum { LINE_WIDTH = 100, SUMMARY_COLUMN = 12, OPTION_HELP_COLUMN = 32, GAP = 2 };

/* Prints `term`, and then `text` from `column` on, wrapped. A term that reaches the column gets a line of its own. */
static void print_entry(Job *job, FILE *stream, const char *term, int column, const char *text) {
    fputs(term, stream);
    int at = (int)strlen(term);
    bool is_full = at && at + GAP > column;
    Words words = split_words(job, text, ' ');
    for (int i = 0; i < words.count; i++) {
        int length = (int)strlen(words.at[i]);
        if (i ? at + 1 + length > LINE_WIDTH : is_full) {
            fputc('\n', stream);
            at = 0;
        }
        int spaces = at > column ? 1 : column - at;
        fprintf(stream, "%*s%s", spaces, "", words.at[i]);
        at += spaces + length;
    }
    fputc('\n', stream);
}

static void print_paragraph(Job *job, FILE *stream, const char *text) {
    fputc('\n', stream);
    print_entry(job, stream, "", 0, text);
}

void print_overview(Job *job, Subcommands subcommands, FILE *stream) {
    fprintf(stream, "Tenon " SUMMARY ".\n\n%s tenon SUBCOMMAND ...\n\n", styled(job, stream, STYLE_BOLD, "usage:"));
    for (int i = 0; i < subcommands.count; i++)
        print_entry(job, stream, job_format(job, "  %s", subcommands.at[i].name), SUMMARY_COLUMN,
                    subcommands.at[i].summary);
    print_paragraph(job, stream, ABOUT_MODELS);
    fputs("\n'tenon SUBCOMMAND --help' lists a subcommand's options, with examples.\n"
          "'tenon --version' prints the version, and 'tenon --man' a man page.\n"
          "'tenon --completion bash|zsh' prints a shell completion script.\n",
          stream);
}

void print_subcommand_help(Job *job, const Subcommand *subcommand) {
    const char *operand = subcommand->operand ? job_format(job, "%s%s ", subcommand->operand, subcommand->more) : "";
    printf("%s tenon %s %s[OPTION]...\n", styled(job, stdout, STYLE_BOLD, "usage:"), subcommand->name, operand);
    print_paragraph(job, stdout, job_format(job, "%s.", subcommand->summary));
    putchar('\n');
    FOR_EACH_OPTION (option, subcommand->options) {
        const char *term = job_format(job, "  %-4s%s%s%s", option->letter ? job_format(job, "%s,", option->letter) : "",
                                      option->name, option->value ? " " : "", option->value ? option->value : "");
        print_entry(job, stdout, term, OPTION_HELP_COLUMN, option->help);
    }
    printf("\n%s\n", styled(job, stdout, STYLE_BOLD, "examples:"));
    Words examples = split_words(job, subcommand->examples, '\n');
    for (int i = 0; i < examples.count; i++)
        printf("  %s\n", examples.at[i]);
}
