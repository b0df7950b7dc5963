/* What a process is started with. The C library would give it in a legacy code page, which loses other scripts. */
#include "platform/environment.h"

#include "platform/thread.h"
#include "platform/windows/win32.h"

#include <shellapi.h>
#include <stdlib.h>

enum { NAME_LENGTH = 64, VALUE_LENGTH = 32768 };

typedef struct Kept {
    struct Kept *next;
    char text[];
} Kept;

/* Each distinct text is kept for as long as the process lives, as getenv's are. NULL if memory has run out. */
static char *keep(const wchar_t *wide) {
    static Kept *all;
    static Mutex lock;
    int bytes = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    Kept *made = calloc(1, sizeof *made + (size_t)bytes + 1), **link = &all;
    if (!made)
        return NULL;
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, made->text, bytes, NULL, NULL);
    mutex_lock(&lock);
    while (*link && strcmp((*link)->text, made->text) != 0)
        link = &(*link)->next;
    if (*link)
        free(made);
    else
        *link = made;
    char *text = (*link)->text;
    mutex_unlock(&lock);
    return text;
}

const char *environment_get(const char *name) {
    wchar_t wide[NAME_LENGTH], value[VALUE_LENGTH];
    DWORD length = MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, NAME_LENGTH)
                       ? GetEnvironmentVariableW(wide, value, VALUE_LENGTH)
                       : 0;
    return length && length < VALUE_LENGTH ? keep(value) : NULL;
}

char **environment_arguments(int *count, char **arguments) {
    int found = 0, done = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &found);
    char **words = wide ? (char **)calloc((size_t)found + 1, sizeof *words) : NULL;
    while (words && done < found && (words[done] = keep(wide[done])))
        done++;
    LocalFree((void *)wide);
    if (!words || done < found) {
        free((void *)words);
        return arguments;
    }
    *count = found;
    return words;
}
