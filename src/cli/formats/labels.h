/* The names of a classifier's classes. */
#ifndef TENON_CLI_FORMATS_LABELS_H
#define TENON_CLI_FORMATS_LABELS_H

#include "cli/arguments.h"

/* Reads one name a line, as UTF-8. Blank lines at the end do not count; any other is a class with no name. */
tenon_status read_labels(Job *job, const char *path, Words *labels);

#endif
