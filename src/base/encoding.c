/* Reads byte order marks, and converts text to UTF-8. */
#include "base/encoding.h"

#include <iconv.h>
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
    size_t left = file.size, room = MOST_GROWTH * file.size;
    char *from = (char *)file.data, *buffer = arena_array(arena, file.size + 1, MOST_GROWTH), *to = buffer;
    *text = (Span){(const uint8_t *)buffer, 0};
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return UNKNOWN_ENCODING;
    bool is_whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1 &&
                    iconv(converter, NULL, NULL, &to, &room) != (size_t)-1;
    iconv_close(converter);
    const char *start = skip_byte_order_mark(buffer, (size_t)(to - buffer));
    *text = (Span){(const uint8_t *)start, (size_t)(to - start)};
    return is_whole ? DECODED_ALL : DECODED_PART;
}
