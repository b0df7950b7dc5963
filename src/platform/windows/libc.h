/* The functions on strings that other C libraries have and Windows's lacks. Every file is compiled with this first. */
#ifndef TENON_PLATFORM_WINDOWS_LIBC_H
#define TENON_PLATFORM_WINDOWS_LIBC_H

/* Numbers are then printed and parsed as C11 says, as they are elsewhere. */
#ifndef __USE_MINGW_ANSI_STDIO
#define __USE_MINGW_ANSI_STDIO 1
#endif

#include <string.h>

#define stpcpy tenon_stpcpy
#define strsep tenon_strsep
#define memmem tenon_memmem
#define strcasestr tenon_strcasestr

static inline char *stpcpy(char *to, const char *from) {
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

static inline char *strsep(char **rest, const char *separators) {
    char *word = *rest, *end = word ? strpbrk(word, separators) : NULL;
    if (end)
        *end++ = '\0';
    *rest = end;
    return word;
}

static inline void *memmem(const void *bytes, size_t size, const void *wanted, size_t length) {
    for (const char *at = bytes; size >= length; size--, at++)
        if (!memcmp(at, wanted, length))
            return (void *)at;
    return NULL;
}

static inline char *strcasestr(const char *text, const char *wanted) {
    for (; _strnicmp(text, wanted, strlen(wanted)) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

#endif
