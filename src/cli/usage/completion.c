/* Completion scripts for bash and zsh. */
#include "cli/usage/usage.h"

#include <string.h>

/* The choices of an option with spaces between them. */
static const char *choices_of(Job *job, const Option *option) {
    char *choices = job_string(job, option->value, strlen(option->value));
    for (char *bar = choices; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return choices;
}

static void put_bash_subcommand(Job *job, const Subcommand *subcommand) {
    printf("    %s)\n        options='", subcommand->name);
    FOR_EACH_OPTION (option, subcommand->options)
        printf(" %s", option->name);
    puts("'");
    FOR_EACH_OPTION (option, subcommand->options)
        if (option->kind == CHOICE)
            printf("        [[ $previous == %s ]] && words='%s'\n", option->name, choices_of(job, option));
    puts("        ;;");
}

/* Where it offers nothing, bash falls back on file names. */
static void print_bash(Job *job, Subcommands subcommands) {
    puts("_tenon() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options= words=\n"
         "    case ${COMP_WORDS[1]} in");
    for (int i = 0; i < subcommands.count; i++)
        put_bash_subcommand(job, &subcommands.at[i]);
    fputs("    esac\n"
          "    [[ $current == -* ]] && words=$options\n"
          "    ((COMP_CWORD == 1)) && words='--help --version --man --completion",
          stdout);
    for (int i = 0; i < subcommands.count; i++)
        printf(" %s", subcommands.at[i].name);
    puts("'\n"
         "    COMPREPLY=($(compgen -W \"$words\" -- \"$current\"))\n"
         "}\n"
         "complete -o default -F _tenon tenon");
}

/* For use between single quotes, in a description for _arguments or _describe. */
static const char *zsh_text(Job *job, const char *text) {
    char *result = job_alloc(job, strlen(text) + 1, strlen("'\\''")), *end = result;
    for (; *text; text++) {
        if (*text == '\'')
            end = stpcpy(end, "'\\'");
        else if (strchr("[]:\\$", *text))
            *end++ = '\\';
        *end++ = *text;
    }
    return result;
}

static void put_zsh_subcommand(Job *job, const Subcommand *subcommand) {
    printf("%s) _arguments", subcommand->name);
    FOR_EACH_OPTION (option, subcommand->options) {
        const char *action = option->kind == CHOICE ? job_format(job, "(%s)", choices_of(job, option))
                             : option->kind == TEXT || option->kind == WORDS ? "_files"
                                                                             : " ";
        const char *value = option->value ? job_format(job, ":%s:%s", zsh_text(job, option->value), action) : "";
        const char *names[] = {option->name, option->letter};
        for (int i = 0; i < COUNT_OF(names) && names[i]; i++)
            printf(" \\\n    '%s%s[%s]%s'", option->kind == WORDS ? "*" : "", names[i], zsh_text(job, option->help),
                   value);
    }
    if (subcommand->operand)
        printf(" \\\n    '%s:%s:_files'", *subcommand->more ? "*" : "", subcommand->operand);
    puts(" ;;");
}

static void print_zsh(Job *job, Subcommands subcommands) {
    puts("#compdef tenon\nif ((CURRENT == 2)); then\n    local -a subcommands=(");
    for (int i = 0; i < subcommands.count; i++)
        printf("        '%s:%s'\n", subcommands.at[i].name, zsh_text(job, subcommands.at[i].summary));
    puts("    )\n    _describe subcommand subcommands\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (int i = 0; i < subcommands.count; i++)
        put_zsh_subcommand(job, &subcommands.at[i]);
    puts("esac");
}

tenon_status print_completion(Job *job, Subcommands subcommands, const char *shell) {
    if (!strcmp(shell, "bash"))
        print_bash(job, subcommands);
    else if (!strcmp(shell, "zsh"))
        print_zsh(job, subcommands);
    else
        return job_misuse(job, "--completion takes bash or zsh");
    return TENON_OK;
}
