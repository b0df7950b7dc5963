/* Strings as NumPy stores them: UTF-32, each padded with zeros to one width. */
#ifndef TENON_CLI_FORMATS_UNICODE_H
#define TENON_CLI_FORMATS_UNICODE_H

#include "cli/support/job.h"

/* `count` strings of `width` characters, in this machine's byte order. NULL if one is not Unicode, or has a NUL
 * inside it. */
const char **strings_from_unicode(Job *job, const uint8_t *elements, size_t count, size_t width);
/* The other way, with the least `*width` that will do. NULL if a string is not UTF-8. */
const uint8_t *strings_to_unicode(Job *job, const char *const *strings, size_t count, size_t *width);

#endif
