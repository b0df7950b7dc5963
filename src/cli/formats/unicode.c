/* Converts between UTF-8 and NumPy's padded UTF-32. */
#include "cli/formats/unicode.h"

#include "platform/encoding.h"

#include <string.h>

#define UTF32 (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "UCS-4BE" : "UCS-4LE")

enum { UNIT = 4 }; /* bytes in a character of UTF-32, and the most in one of UTF-8 */

static bool recode(const char *to, const char *from, const void *text, size_t size, void *out, size_t room) {
    return encoding_convert(from, to, text, size, out, &room) == CONVERTED_ALL;
}

const char **strings_from_unicode(Job *job, const uint8_t *elements, size_t count, size_t width) {
    size_t size = width * UNIT;
    const char **strings = JOB_ARRAY(job, const char *, count);
    char *text = job_alloc(job, count, size + 1);
    for (size_t i = 0; i < count; i++, text += size + 1) {
        if (!recode("UTF-8", UTF32, elements + i * size, size, text, size))
            return NULL;
        for (size_t at = strlen(text); at < size; at++)
            if (text[at])
                return NULL;
        strings[i] = text;
    }
    return strings;
}

const uint8_t *strings_to_unicode(Job *job, const char *const *strings, size_t count, size_t *width) {
    *width = 1;
    for (size_t i = 0; i < count; i++) {
        size_t characters = 0;
        for (const char *byte = strings[i]; *byte; byte++)
            characters += (*byte & 0xc0) != 0x80;
        *width = characters > *width ? characters : *width;
    }
    size_t size = *width * UNIT;
    uint8_t *elements = job_alloc(job, count, size);
    for (size_t i = 0; i < count; i++)
        if (!recode(UTF32, "UTF-8", strings[i], strlen(strings[i]), elements + i * size, size))
            return NULL;
    return elements;
}
