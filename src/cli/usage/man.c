/* The man page, in roff. */
#include "cli/usage/usage.h"

static void put_text(const char *text) {
    fputs("\\&", stdout); /* a line that starts with a dot or a quote would be a request */
    for (; *text; text++) {
        const char *escape = *text == '-' ? "\\-" : *text == '\\' ? "\\e" : *text == '\'' ? "\\(aq" : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
}

static void put_line(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    put_text(text);
    puts(after);
}

static void put_option(const Option *option) {
    puts(".TP");
    if (option->letter)
        put_line("\\fB", option->letter, "\\fR, \\c");
    put_line("\\fB", option->name, option->value ? "\\fR \\c" : "\\fR");
    if (option->value)
        put_line("\\fI", option->value, "\\fR");
    put_line("", option->help, "");
}

static void put_subcommand(const Subcommand *subcommand) {
    printf(".SS \"tenon %s %s%s\"\n", subcommand->name, subcommand->operand ? subcommand->operand : "",
           subcommand->more);
    put_line("", subcommand->summary, ".");
    FOR_EACH_OPTION (option, subcommand->options)
        put_option(option);
    put_line(".PP\nExamples:\n.RS\n.nf\n", subcommand->examples, "\n.fi\n.RE");
}

void print_man_page(Subcommands subcommands) {
    static const struct {
        const char *section, *term, *meaning;
    } entries[] = {
        {"ENVIRONMENT", "TENON_CC", "The C compiler. The default is the first of cc, gcc and clang."},
        {NULL, "TENON_CFLAGS", "Extra flags for the C compiler."},
        {NULL, "TENON_CACHE_DIR",
         "Where compiled code is cached. The default is tenon under $XDG_CACHE_HOME or ~/.cache."},
        {NULL, "TENON_CACHE_LIMIT", "The size limit of that cache, such as 500M. The default is 1G."},
        {NULL, "NO_COLOR", "If it is not empty, nothing is coloured."},
        {"EXIT STATUS", "0", "Success."},
        {NULL, "1",
         "An error in the model, an input, or a name or shape given for it; or a test or comparison failed."},
        {NULL, "2", "A usage error."},
    };
    printf(".TH TENON 1 \"\" \"Tenon %s\"\n.SH NAME\ntenon \\- " SUMMARY "\n", tenon_version());
    puts(".SH SYNOPSIS\n.B tenon\n.I SUBCOMMAND\n[\\fIMODEL\\fR] [\\fIOPTION\\fR]...\n.SH DESCRIPTION");
    put_line("", ABOUT_MODELS, "\n.SH SUBCOMMANDS");
    for (int i = 0; i < subcommands.count; i++)
        put_subcommand(&subcommands.at[i]);
    for (int i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i].section)
            printf(".SH \"%s\"\n", entries[i].section);
        put_line(".TP\n\\fB", entries[i].term, "\\fR");
        put_line("", entries[i].meaning, "");
    }
}
