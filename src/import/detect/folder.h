/* Explains a folder that was given where a model's file is needed. */
#ifndef TENON_IMPORT_DETECT_FOLDER_H
#define TENON_IMPORT_DETECT_FOLDER_H

#include "base/status.h"

/* Fails if `path` is a folder. The error says which file inside to pass, or else what the folder holds and how to
 * convert that. */
MUST_CHECK Status refuse_model_folder(Arena *arena, Diagnostic *diagnostic, const char *path);

#endif
