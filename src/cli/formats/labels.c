/* Reads a text file of labels, in the encodings and line endings that editors save. */
#include "cli/formats/labels.h"

#include "cli/console.h"
#include "cli/formats/file.h"

#include <iconv.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* Returns NULL if the file is not text in that encoding. */
static char *convert_to_utf8(Job *job, const Contents *file, const char *encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return NULL;
    size_t left = file->size, room = 3 * file->size;
    char *text = job_alloc(job, room + 1, 1), *from = (char *)file->data, *to = text;
    bool converted = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    return converted && text + strlen(text) == to ? text : NULL;
}

static char *decode_text(Job *job, const Contents *file) {
    if (contents_start_with(file, "\xff\xfe") || contents_start_with(file, "\xfe\xff"))
        return convert_to_utf8(job, file, "UTF-16");
    char *text = job_string(job, (const char *)file->data, file->size);
    if (strlen(text) != file->size || !is_utf8(text))
        return convert_to_utf8(job, file, "WINDOWS-1252");
    return contents_start_with(file, UTF8_MARK) ? text + strlen(UTF8_MARK) : text;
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

tenon_status read_labels(Job *job, const char *path, Words *labels) {
    Contents file;
    TRY(read_file(job, path, &file));
    char *text = decode_text(job, &file);
    if (!text)
        return job_fail(job, "bad-labels", "'%s' is not a text file", path);
    unify_line_ends(text);
    *labels = split_words(job, text, '\n');
    while (labels->count && !*labels->at[labels->count - 1])
        labels->count--;
    return labels->count ? TENON_OK : job_fail(job, "bad-labels", "'%s' holds no labels", path);
}
