/* What a process is started with, as UTF-8. */
#ifndef TENON_PLATFORM_ENVIRONMENT_H
#define TENON_PLATFORM_ENVIRONMENT_H

/* The value of a variable, or NULL. */
const char *environment_get(const char *name);
/* The arguments of the process, given those of main. */
char **environment_arguments(int *count, char **arguments);

#endif
