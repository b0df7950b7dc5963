/* Reads byte order marks, and converts text to UTF-8. */
#include "base/encoding.h"

#include "platform/encoding.h"

#include <string.h>

static bool starts_with(const void *text, size_t length, const char *mark) {
    return length >= strlen(mark) && !memcmp(text, mark, strlen(mark));
}

const char *skip_byte_order_mark(const char *text, size_t length) {
    static const char mark[] = "\xef\xbb\xbf";
    return starts_with(text, length, mark) ? text + strlen(mark) : text;
}

const char *encoding_of(Span file) {
    bool is_utf16 = starts_with(file.data, file.size, "\xff\xfe") || starts_with(file.data, file.size, "\xfe\xff");
    return is_utf16 ? "UTF-16" : "UTF-8";
}

Decoded decode_text(Arena *arena, Span file, const char *encoding, Span *text) {
    enum { MOST_GROWTH = 12 }; /* the bytes of UTF-8 that one byte of any encoding becomes */
    size_t bytes = MOST_GROWTH * file.size;
    char *buffer = arena_array(arena, file.size + 1, MOST_GROWTH);
    ConversionResult result = encoding_convert(encoding, "UTF-8", file.data, file.size, buffer, &bytes);
    const char *start = skip_byte_order_mark(buffer, bytes);
    *text = (Span){(const uint8_t *)start, bytes - (size_t)(start - buffer)};
    return result == CONVERTED_ALL ? DECODED_ALL : result == CONVERTED_PART ? DECODED_PART : UNKNOWN_ENCODING;
}
