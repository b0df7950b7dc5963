/* A model's own copy of its file. Nothing that happens to the file afterwards can change the model. */
#ifndef TENON_RUNTIME_LOAD_SNAPSHOT_H
#define TENON_RUNTIME_LOAD_SNAPSHOT_H

#include "platform/file.h"
#include "platform/thread.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A part of the weights' section. The extents cover that section, in order. */
typedef struct ModelExtent {
    uint64_t offset, bytes, checksum;
    bool is_source;  /* a "source": only weight packing reads it */
    bool is_present; /* it is in memory, and has been checked */
} ModelExtent;

typedef struct Snapshot {
    char *data; /* a mapping as long as the file */
    size_t size;
    FileHandle file;           /* while part of it is unread; otherwise NO_FILE */
    size_t unread, unread_end; /* that part, until the extents are known */
    bool is_mapped;            /* `data` is the file itself, not a copy */
    size_t weights;            /* the offset of their section */
    ModelExtent *extents;      /* borrowed */
    int extent_count;
    Mutex lock; /* over the extents, once the model is shared */
} Snapshot;

/* The functions that can fail return 0 or an errno value. EBADMSG is a wrong checksum. */

void snapshot_init(Snapshot *snapshot);
void snapshot_free(Snapshot *snapshot);

/* The first two take ownership of an open file. snapshot_read leaves the weights unread until they are taken. */
int snapshot_read(Snapshot *snapshot, FileHandle file, size_t size);
int snapshot_map(Snapshot *snapshot, FileHandle file, size_t size);
int snapshot_copy(Snapshot *snapshot, const void *bytes, size_t size);

/* Reads and checks the weights. If the sources are large, they are skipped here, and are instead fetched and released
 * one packing at a time. A version 1 artifact has no extents, and its weights are only read. Mapped weights are left
 * alone. */
int snapshot_take_weights(Snapshot *snapshot, size_t offset, size_t bytes, ModelExtent *extents, int count);
/* These take a range of the weights' section. Only sources are ever released. */
int snapshot_fetch(Snapshot *snapshot, uint64_t offset, uint64_t bytes);
void snapshot_release(Snapshot *snapshot, uint64_t offset, uint64_t bytes);
/* Fetches every missing extent and keeps it in memory. Any thread may call it. */
int snapshot_make_whole(Snapshot *snapshot);

#endif
