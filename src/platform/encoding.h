/* Converting text between character encodings. */
#ifndef TENON_PLATFORM_ENCODING_H
#define TENON_PLATFORM_ENCODING_H

#include <stddef.h>

typedef enum {
    CONVERTED_ALL,
    CONVERTED_PART, /* it stopped at an invalid sequence, or the output is full */
    CONVERSION_UNKNOWN,
} ConversionResult;

/* Encodings have their IANA names, such as "UTF-16" or "windows-1252". `*output_bytes` is the room in `output`, and is
 * set to the number of bytes written. */
ConversionResult encoding_convert(const char *from, const char *to, const void *input, size_t input_bytes, void *output,
                                  size_t *output_bytes);

#endif
