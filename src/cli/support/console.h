/* What the command shows: errors, colour, progress, and untrusted text made safe for a terminal. */
#ifndef TENON_CLI_SUPPORT_CONSOLE_H
#define TENON_CLI_SUPPORT_CONSOLE_H

#include "cli/support/job.h"

#include <stdio.h>

typedef enum { STYLE_BOLD, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN } Style;

/* `text` with control characters and bytes that are not UTF-8 written as \xNN. */
const char *printable(Job *job, const char *text);
/* `text` in a style if `stream` is a terminal that wants colour, and otherwise as it is. */
const char *styled(Job *job, FILE *stream, Style style, const char *text);

void print_failure(Job *job, FILE *stream, const char *indent);
/* A tenon_warning that prints to standard error. */
void print_warning(void *user, const char *code, const char *message);

/* Shows the progress of long compilations with these options, if standard error is a terminal. */
void progress_attach(Job *job, tenon_options *options);
/* Draws a bar that is `done` full, from 0 to 1, if standard error is a terminal. */
void progress_bar(double done, const char *stage);
/* Erases the progress line; call it before printing anything that follows a compilation. */
void progress_erase(void);

#endif
