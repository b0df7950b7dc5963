/* Reads a text file of labels. */
#include "cli/formats/labels.h"

#include "cli/formats/file.h"
#include "tenon/codecs.h"

#include <string.h>

static tenon_status decode_labels(Job *job, const Contents *file, const char *encoding, char **text) {
    if (tenon_text_decode(file->data, file->size, encoding, text, &job->error) == TENON_OK) {
        job_own_text(job, *text);
        return TENON_OK;
    }
    if (!strcmp(tenon_error_code(job->error), "invalid-argument")) {
        (void)job_misuse(job, "--labels-encoding takes the name of an encoding, not '%s'", encoding);
        return job_help(job, "`iconv --list` prints the names, such as windows-1252, shift_jis and gb18030");
    }
    if (strcmp(tenon_error_code(job->error), "unreadable-file") != 0)
        return TENON_FAILED;
    (void)job_fail(job, "bad-labels", "'%s' is %s", file->path, tenon_error_message(job->error));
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
    char *text;
    TRY(decode_labels(job, &file, encoding, &text));
    unify_line_ends(text);
    *labels = split_words(job, text, '\n');
    while (labels->count && !*labels->at[labels->count - 1])
        labels->count--;
    return labels->count ? TENON_OK : job_fail(job, "bad-labels", "'%s' holds no labels", path);
}
