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

static void put_bash_verb(Job *job, const Verb *verb) {
    printf("    %s)\n        options='", verb->name);
    FOR_EACH_OPTION (option, verb)
        printf(" %s", option->name);
    puts("'");
    FOR_EACH_OPTION (option, verb)
        if (option->kind == CHOICE)
            printf("        [[ $previous == %s ]] && words='%s'\n", option->name, choices_of(job, option));
    puts("        ;;");
}

/* Where it offers nothing, bash falls back on file names. */
static void print_bash(Job *job, Verbs verbs) {
    puts("_tenon() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options= words=\n"
         "    case ${COMP_WORDS[1]} in");
    for (int i = 0; i < verbs.count; i++)
        put_bash_verb(job, &verbs.at[i]);
    fputs("    esac\n"
          "    [[ $current == -* ]] && words=$options\n"
          "    ((COMP_CWORD == 1)) && words='--help --version --man --completion",
          stdout);
    for (int i = 0; i < verbs.count; i++)
        printf(" %s", verbs.at[i].name);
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

static void put_zsh_verb(Job *job, const Verb *verb) {
    printf("%s) _arguments", verb->name);
    FOR_EACH_OPTION (option, verb) {
        const char *action = option->kind == CHOICE ? job_format(job, "(%s)", choices_of(job, option))
                             : option->kind == TEXT || option->kind == WORDS ? "_files"
                                                                             : " ";
        const char *value = option->value ? job_format(job, ":%s:%s", zsh_text(job, option->value), action) : "";
        const char *names[] = {option->name, option->letter};
        for (int i = 0; i < COUNT_OF(names) && names[i]; i++)
            printf(" \\\n    '%s%s[%s]%s'", option->kind == WORDS ? "*" : "", names[i], zsh_text(job, option->help),
                   value);
    }
    if (verb->operand)
        printf(" \\\n    '%s:%s:_files'", verb->many_operands ? "*" : "", verb->operand);
    puts(" ;;");
}

static void print_zsh(Job *job, Verbs verbs) {
    puts("#compdef tenon\nif ((CURRENT == 2)); then\n    local -a verbs=(");
    for (int i = 0; i < verbs.count; i++)
        printf("        '%s:%s'\n", verbs.at[i].name, zsh_text(job, verbs.at[i].summary));
    puts("    )\n    _describe verb verbs\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (int i = 0; i < verbs.count; i++)
        put_zsh_verb(job, &verbs.at[i]);
    puts("esac");
}

tenon_status print_completion(Job *job, Verbs verbs, const char *shell) {
    if (!strcmp(shell, "bash"))
        print_bash(job, verbs);
    else if (!strcmp(shell, "zsh"))
        print_zsh(job, verbs);
    else
        return job_misuse(job, "--completion takes bash or zsh");
    return TENON_OK;
}
