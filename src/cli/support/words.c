/* Splits text into words, and parses integers. */
#include "cli/support/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

Words split_words(Job *job, const char *text, char separator) {
    size_t count = 1;
    for (const char *c = text; *c; c++)
        count += *c == separator;
    Words words = {JOB_ARRAY(job, const char *, count), 0};
    char *rest = job_string(job, text, strlen(text));
    while (rest) {
        char *word = strsep(&rest, (char[]){separator, 0});
        word += strspn(word, " \t");
        for (char *end = word + strlen(word); end > word && isblank((unsigned char)end[-1]);)
            *--end = 0;
        words.at[words.count++] = word;
    }
    return words;
}
