/* Recognises a web page or a Git LFS pointer that a failed download or clone left in place of a model. */
#ifndef TENON_RUNTIME_DOWNLOAD_H
#define TENON_RUNTIME_DOWNLOAD_H

#include <stddef.h>
#include <string.h>

typedef struct ForeignFormat {
    const char *name; /* completes "it is ..." */
    const char *help;
} ForeignFormat;

static const ForeignFormat lfs_pointer = {"a Git LFS pointer", "fetch the model itself with `git lfs pull`"};
static const ForeignFormat web_page = {
    "an HTML or XML page", "the download gave a web page in place of the model; use the link to the raw file"};

/* NULL for any other file. Each mark is long enough that raw weights will not start with it by chance. */
static inline const ForeignFormat *failed_download(const void *bytes, size_t size) {
    static const char *const marks[] = {"version https://git-lfs", "<!doctype html", "<html>",         "<html ",
                                        "<?xml version",           "<!-- saved",     "From: <Saved by"};
    const char *text = bytes;
    size_t at = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (at < size && text[at] && strchr(" \t\r\n", text[at]))
        at++;
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (size - at >= strlen(marks[i]) && !strncasecmp(text + at, marks[i], strlen(marks[i])))
            return i ? &web_page : &lfs_pointer;
    return NULL;
}

#endif
