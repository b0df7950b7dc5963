/* The check that a file is a regular one, which reading and replacing share. */
#ifndef TENON_PLATFORM_POSIX_REGULAR_H
#define TENON_PLATFORM_POSIX_REGULAR_H

#include "platform/file.h"

#include <sys/stat.h>

/* Returns 0 or an errno value. */
static inline int require_regular(const struct stat *status) {
    return S_ISREG(status->st_mode) ? 0 : S_ISDIR(status->st_mode) ? EISDIR : NOT_REGULAR;
}

#endif
