/* Text files as editors save them: with a byte order mark (BOM), in UTF-16, or in a legacy encoding. */
#ifndef TENON_BASE_ENCODING_H
#define TENON_BASE_ENCODING_H

#include "base/file.h"

/* Where UTF-8 text starts, after any BOM. */
const char *skip_byte_order_mark(const char *text, size_t length);
/* "UTF-16" if the file starts with that encoding's BOM, and otherwise "UTF-8". */
const char *encoding_of(Span file);

typedef enum { DECODED_ALL, DECODED_PART, UNKNOWN_ENCODING } Decoded;

/* Converts `file` from `encoding` to UTF-8 with no BOM, up to the first invalid sequence. A NUL follows the result. */
Decoded decode_text(Arena *arena, Span file, const char *encoding, Span *text);

#endif
