/* Detecting a terminal. */
#ifndef TENON_PLATFORM_TERMINAL_H
#define TENON_PLATFORM_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

/* Whether `stream` is a terminal that understands escape sequences. */
bool terminal_is_attached(FILE *stream);
/* Makes standard output and error take UTF-8, and write it unchanged. */
void terminal_prepare(void);

#endif
