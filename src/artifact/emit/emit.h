/* Writes a program as a folder of C that builds with no Tenon installed. docs/reference/deployment.md describes the
 * folder. */
#ifndef TENON_ARTIFACT_EMIT_EMIT_H
#define TENON_ARTIFACT_EMIT_EMIT_H

#include "codegen/program.h"

/* Fails unless `name` can start the model's identifiers and file names. */
MUST_CHECK Status emit_check_name(Diagnostic *diagnostic, const char *name);
/* Replaces the model of this name in `folder`, and the runtime. It touches no file that it did not write. */
MUST_CHECK Status emit_folder(Context *context, const Program *program, const char *folder, const char *name);

#endif
