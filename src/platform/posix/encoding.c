/* Converting text between character encodings, with iconv. */
#include "platform/encoding.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>

ConversionResult encoding_convert(const char *from, const char *to, const void *input, size_t input_bytes, void *output,
                                  size_t *output_bytes) {
    char *source = (char *)input, *target = output;
    size_t room = *output_bytes;
    *output_bytes = 0;
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        return CONVERSION_UNKNOWN;
    /* The second call flushes whatever a stateful encoding has held back. */
    bool is_whole = iconv(converter, &source, &input_bytes, &target, &room) != (size_t)-1 &&
                    iconv(converter, NULL, NULL, &target, &room) != (size_t)-1;
    iconv_close(converter);
    *output_bytes = (size_t)(target - (char *)output);
    return is_whole ? CONVERTED_ALL : CONVERTED_PART;
}
