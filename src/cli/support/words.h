/* Lists of strings, and splitting text into them. */
#ifndef TENON_CLI_SUPPORT_WORDS_H
#define TENON_CLI_SUPPORT_WORDS_H

#include "cli/support/job.h"

typedef struct Words {
    const char **at;
    int count;
} Words;

/* Whether all of `text` is a decimal integer that fits. */
bool parse_integer(const char *text, int64_t *value);
/* Splits at each `separator`, and trims spaces from the parts. */
Words split_words(Job *job, const char *text, char separator);

#endif
