/* What a process is started with. The system's bytes are taken as they are. */
#include "platform/environment.h"

#include <stdlib.h>

const char *environment_get(const char *name) {
    return getenv(name);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other systems change the count */
char **environment_arguments(int *count, char **arguments) {
    (void)count;
    return arguments;
}
