/* Characters in UTF-8. */
#ifndef TENON_RUNTIME_UTF8_H
#define TENON_RUNTIME_UTF8_H

#include <stdint.h>

enum { UTF8_MAX_BYTES = 4, UTF8_LAST_CHARACTER = 0x10ffff };

/* Decodes one character of a NUL-terminated text, and advances. If it is invalid, returns -1 and does not advance. */
static inline int32_t utf8_take(const char **text) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    int more = (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t character = more ? bytes[0] & (0x3f >> more) : bytes[0];
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return -1;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if ((bytes[0] & 0xc0) == 0x80 || bytes[0] >= 0xf8 || character < least[more] || character > UTF8_LAST_CHARACTER)
        return -1;
    *text += more + 1;
    return character;
}

/* Returns the end of what it wrote. */
static inline char *utf8_put(char *out, int32_t character) {
    static const int marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(marks[more] | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

#endif
