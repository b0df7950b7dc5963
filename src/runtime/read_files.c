/* Finding a path among the files that a compilation has read. */
#include "runtime/read_files.h"

const char *read_files_find(const ReadFiles *files, const char *path) {
    FileInfo target, now;
    if (!files || file_info(path, &target))
        return NULL;
    for (int i = 0; i < files->count; i++) {
        const FileInfo *then = &files->at[i].info;
        /* It may have been renamed since. But it may have been removed too, and its number given to a new file. */
        bool is_moved = file_is_same(&target, then) && target.bytes == then->bytes &&
                        target.modified.tv_sec == then->modified.tv_sec &&
                        target.modified.tv_nsec == then->modified.tv_nsec;
        if (is_moved || (!file_info(files->at[i].path, &now) && file_is_same(&target, &now)))
            return files->at[i].path;
    }
    return NULL;
}
