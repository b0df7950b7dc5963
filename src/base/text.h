/* A growing, NUL-terminated string in an arena. */
#ifndef TENON_BASE_TEXT_H
#define TENON_BASE_TEXT_H

#include "base/arena.h"

/* Start one as `Text text = {.arena = arena}`. */
typedef struct Text {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_put(Text *text, const char *string);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends a C string literal in which every byte but plain printable ASCII is a three-digit octal escape. */
void text_quote(Text *text, const char *string);
const char *text_string(const Text *text);

#endif
