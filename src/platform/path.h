/* The spelling of paths. They are UTF-8, and '/' separates their parts on every system. */
#ifndef TENON_PLATFORM_PATH_H
#define TENON_PLATFORM_PATH_H

#include "platform/system.h"

#include <stdbool.h>
#include <string.h>

static inline bool path_is_separator(char character) {
    return character && strchr(PATH_SEPARATORS, character);
}

/* What follows the last separator, or the whole path if it has none. */
static inline const char *path_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !path_is_separator(name[-1]))
        name--;
    return name;
}

static inline bool path_is_absolute(const char *path) {
    return path_is_separator(path[0]) || (THIS_SYSTEM == SYSTEM_WINDOWS && path[0] && path[1] == ':');
}

#endif
