/* Reads a text file of labels. */
#include "cli/formats/labels.h"

#include "cli/formats/file.h"

#include <iconv.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* once decoded */

enum { MOST_GROWTH = 12 }; /* the bytes of UTF-8 that one byte of any encoding becomes */

static tenon_status decode_text(Job *job, const Contents *file, const char *encoding, char **text) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        (void)job_misuse(job, "--labels-encoding takes the name of an encoding, not '%s'", encoding);
        return job_help(job, "`iconv --list` prints the names, such as windows-1252, shift_jis and gb18030");
    }
    size_t left = file->size, room = MOST_GROWTH * file->size;
    char *from = (char *)file->data, *to = *text = job_alloc(job, room + 1, 1);
    bool converted = iconv(converter, &from, &left, &to, &room) != (size_t)-1 &&
                     iconv(converter, NULL, NULL, &to, &room) != (size_t)-1;
    iconv_close(converter);
    if (converted && *text + strlen(*text) == to)
        return TENON_OK;
    int line = 1;
    for (const char *at = *text; *at; at++)
        line += *at == '\n';
    (void)job_fail(job, "bad-labels", "'%s' is not a text file in %s: see line %d", file->path, encoding, line);
    return job_help(job, "save it as UTF-8, or name its encoding, as in --labels-encoding windows-1252");
}

static void unify_line_ends(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    *to = 0;
}

tenon_status read_labels(Job *job, const char *path, const char *encoding, Words *labels) {
    Contents file;
    TRY(read_file(job, path, &file));
    if (!encoding)
        encoding =
            contents_start_with(&file, "\xff\xfe") || contents_start_with(&file, "\xfe\xff") ? "UTF-16" : "UTF-8";
    char *text;
    TRY(decode_text(job, &file, encoding, &text));
    if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    unify_line_ends(text);
    *labels = split_words(job, text, '\n');
    while (labels->count && !*labels->at[labels->count - 1])
        labels->count--;
    return labels->count ? TENON_OK : job_fail(job, "bad-labels", "'%s' holds no labels", path);
}
