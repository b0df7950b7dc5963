/* The names of a classifier's classes. */
#ifndef TENON_CLI_FORMATS_LABELS_H
#define TENON_CLI_FORMATS_LABELS_H

#include "cli/support/words.h"

/* Reads one name a line. A NULL `encoding` is UTF-8, or UTF-16 after its byte order mark. Blank lines at the end do not
 * count; any other is a class with no name. */
tenon_status read_labels(Job *job, const char *path, const char *encoding, Words *labels);

#endif
