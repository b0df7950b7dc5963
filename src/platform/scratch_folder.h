/* Private temporary folders, which are removed even if the process is interrupted. */
#ifndef TENON_PLATFORM_SCRATCH_FOLDER_H
#define TENON_PLATFORM_SCRATCH_FOLDER_H

#include "platform/file.h"

enum { SCRATCH_NAME_BYTES = 128 };

/* A folder's location, in a form that stays valid if the process changes its working folder. */
typedef struct ScratchPlace {
    FileHandle parent;
    char name[SCRATCH_NAME_BYTES];
} ScratchPlace;

/* Callers use only `path`. A zeroed one can be removed. */
typedef struct ScratchFolder {
    char path[PATH_BYTES];
    ScratchPlace place;
    FileHandle lock;
    int owner;                /* the id of the process that created it; 0 once it is removed */
    struct ScratchSlot *slot; /* NULL if all were taken, in which case only a sweep cleans up after an interrupt */
} ScratchFolder;

/* Fills a zeroed `scratch` with a new folder in `parent`. Returns 0 or an errno value. Call scratch_folder_remove even
 * after a failure. */
int scratch_folder_create(ScratchFolder *scratch, const char *parent);
/* Removes the folder and all that it holds. It may be called twice. */
void scratch_folder_remove(ScratchFolder *scratch);
/* Removes the folders that this user's killed processes left in file_temporary_folder(). */
void scratch_folder_sweep(void);

#endif
