/* A growing string in an arena. */
#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void make_room(Text *text, size_t more) {
    if (text->length + more < text->capacity)
        return;
    text->capacity = 2 * (text->length + more) + 32;
    char *grown = arena_alloc(text->arena, text->capacity);
    text->data = text->length ? memcpy(grown, text->data, text->length) : grown;
}

void text_append(Text *text, const char *bytes, size_t length) {
    make_room(text, length);
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_put(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    make_room(text, length);
    va_start(arguments, format);
    vsnprintf(text->data + text->length, length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

void text_quote(Text *text, const char *string) {
    text_put(text, "\"");
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        if (byte < ' ' || byte > '~' || strchr("\"\\?", byte)) /* '?' could start a trigraph */
            text_format(text, "\\%03o", byte);
        else
            text_append(text, string, 1);
    }
    text_put(text, "\"");
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}
