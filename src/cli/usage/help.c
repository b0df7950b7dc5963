/* What --help prints. */
#include "cli/console.h"
#include "cli/usage/usage.h"

void print_overview(Job *job, Verbs verbs, FILE *stream) {
    fprintf(stream, "Tenon " SUMMARY ".\n\n%s tenon VERB ...\n\n", styled(job, stream, STYLE_BOLD, "usage:"));
    for (int i = 0; i < verbs.count; i++)
        fprintf(stream, "  %-9s%s\n", verbs.at[i].name, verbs.at[i].summary);
    fputs("\n" ABOUT_MODELS "\n"
          "'tenon VERB --help' lists a verb's options, with examples. 'tenon --version' prints the version,\n"
          "'tenon --man' a man page, and 'tenon --completion bash|zsh' a script for the shell.\n",
          stream);
}

void print_verb_help(Job *job, const Verb *verb) {
    const char *operand =
        verb->operand ? job_format(job, "%s%s ", verb->operand, verb->many_operands ? "..." : "") : "";
    printf("%s tenon %s %s[OPTION]...\n\n%s.\n\n", styled(job, stdout, STYLE_BOLD, "usage:"), verb->name, operand,
           verb->summary);
    FOR_EACH_OPTION (option, verb) {
        const char *spelling = job_format(job, "%s %s", option->name, option->value ? option->value : "");
        printf("  %-4s%-30s%s\n", option->letter ? job_format(job, "%s,", option->letter) : "", spelling, option->help);
    }
    printf("\n%s\n", styled(job, stdout, STYLE_BOLD, "examples:"));
    Words examples = split_words(job, verb->examples, '\n');
    for (int i = 0; i < examples.count; i++)
        printf("  %s\n", examples.at[i]);
}
