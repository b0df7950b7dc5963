/* A model's own copy of its file. */
#include "runtime/load/snapshot.h"

#include "platform/memory.h"
#include "runtime/header.h"
#include "runtime/load/container.h"
#include "runtime/load/elf_image.h"

#include <errno.h>
#include <string.h>

enum {
    FIRST_BYTES = 4096, /* enough to tell what a foreign file is */
    /* Releasing sources saves memory, but saving the model then needs its file. That is not worth it for less. */
    MIN_RELEASED_BYTES = 8 << 20,
};

void snapshot_init(Snapshot *snapshot) {
    *snapshot = (Snapshot){.file = NO_FILE};
}

static void close_file(Snapshot *snapshot) {
    if (snapshot->file != NO_FILE)
        file_close(snapshot->file);
    snapshot->file = NO_FILE;
}

void snapshot_free(Snapshot *snapshot) {
    close_file(snapshot);
    if (snapshot->data)
        memory_unmap(snapshot->data, snapshot->size);
}

static int allocate(Snapshot *snapshot, size_t size) {
    snapshot->size = size;
    return memory_map(size, &snapshot->data);
}

static int read_range(const Snapshot *snapshot, size_t begin, size_t end) {
    return file_read_at(snapshot->file, snapshot->data + begin, end - begin, (int64_t)begin);
}

/* Guesses which section holds the weights. The file is not validated yet, but a wrong guess costs only time. */
static int find_weights(Snapshot *snapshot, const Elf64_Ehdr *header) {
    size_t table_bytes = header->e_shnum * sizeof(Elf64_Shdr), size = snapshot->size;
    if (header->e_shoff > size || table_bytes > size - header->e_shoff)
        return 0;
    int problem = read_range(snapshot, header->e_shoff, header->e_shoff + table_bytes);
    for (int i = 0; i < header->e_shnum && !problem; i++) {
        Elf64_Shdr section = elf_image_section(&(ElfImage){snapshot->data, size, *header}, i);
        if (section.sh_type != SHT_PROGBITS || section.sh_flags || section.sh_addralign != WEIGHTS_ALIGNMENT ||
            section.sh_offset % WEIGHTS_ALIGNMENT || section.sh_offset > size ||
            section.sh_size > size - section.sh_offset)
            continue;
        snapshot->unread = section.sh_offset;
        snapshot->unread_end = section.sh_offset + section.sh_size;
    }
    return problem;
}

int snapshot_read(Snapshot *snapshot, FileHandle file, size_t size) {
    snapshot->file = file;
    int problem = allocate(snapshot, size);
    problem = problem ? problem : read_range(snapshot, 0, size < FIRST_BYTES ? size : FIRST_BYTES);
    Elf64_Ehdr header;
    Container container;
    if (!problem && size >= sizeof header && HAS_MAGIC(snapshot->data, size, ELFMAG)) {
        memcpy(&header, snapshot->data, sizeof header);
        problem = find_weights(snapshot, &header);
    } else if (!problem && size >= sizeof container && HAS_MAGIC(snapshot->data, size, CONTAINER_MAGIC)) {
        memcpy(&container, snapshot->data, sizeof container);
        if (range_is_within(container.weights, size)) {
            snapshot->unread = container.weights.offset;
            snapshot->unread_end = container.weights.offset + container.weights.bytes;
        }
    } else {
        return problem;
    }
    problem = problem ? problem : read_range(snapshot, 0, snapshot->unread);
    return problem ? problem : read_range(snapshot, snapshot->unread_end, size);
}

int snapshot_map(Snapshot *snapshot, FileHandle file, size_t size) {
    int problem = memory_map_file(file, size, &snapshot->data);
    file_close(file);
    snapshot->size = size;
    snapshot->is_mapped = true;
    return problem;
}

int snapshot_copy(Snapshot *snapshot, const void *bytes, size_t size) {
    int problem = allocate(snapshot, size ? size : 1);
    if (problem)
        return problem;
    memory_prefer_huge_pages(snapshot->data, snapshot->size);
    memcpy(snapshot->data, bytes, size);
    return 0;
}

static int fetch(const Snapshot *snapshot, ModelExtent *extent) {
    if (extent->is_present)
        return 0;
    size_t begin = snapshot->weights + extent->offset;
    int problem = snapshot->file == NO_FILE ? 0 : read_range(snapshot, begin, begin + extent->bytes);
    if (problem)
        return problem;
    extent->is_present = weights_checksum(snapshot->data + begin, extent->bytes) == extent->checksum;
    return extent->is_present ? 0 : EBADMSG;
}

int snapshot_take_weights(Snapshot *snapshot, size_t offset, size_t bytes, ModelExtent *extents, int count) {
    snapshot->weights = offset;
    snapshot->extents = extents;
    snapshot->extent_count = snapshot->is_mapped ? 0 : count;
    uint64_t source_bytes = 0;
    for (int i = 0; i < snapshot->extent_count; i++)
        source_bytes += extents[i].is_source ? extents[i].bytes : 0;
    bool is_unread = count && snapshot->unread == offset && snapshot->unread_end == offset + bytes;
    bool releases = is_unread && source_bytes >= MIN_RELEASED_BYTES;
    /* A huge page could not be released in part. */
    if (!releases)
        memory_prefer_huge_pages(snapshot->data, snapshot->size);
    int problem = 0;
    if (!is_unread) {
        problem = read_range(snapshot, snapshot->unread, snapshot->unread_end);
        close_file(snapshot);
    }
    for (int i = 0; i < snapshot->extent_count && !problem; i++)
        problem = releases && extents[i].is_source ? 0 : fetch(snapshot, &extents[i]);
    if (!releases)
        close_file(snapshot);
    return problem;
}

/* The first extent that ends after `offset`. */
static int find_extent(const Snapshot *snapshot, uint64_t offset) {
    int low = 0;
    for (int high = snapshot->extent_count; low < high;) {
        int middle = low + (high - low) / 2;
        if (snapshot->extents[middle].offset + snapshot->extents[middle].bytes <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool starts_before(const Snapshot *snapshot, int index, uint64_t end) {
    return index < snapshot->extent_count && snapshot->extents[index].offset < end;
}

int snapshot_fetch(Snapshot *snapshot, uint64_t offset, uint64_t bytes) {
    int problem = 0;
    for (int i = find_extent(snapshot, offset); starts_before(snapshot, i, offset + bytes) && !problem; i++)
        problem = fetch(snapshot, &snapshot->extents[i]);
    return problem;
}

void snapshot_release(Snapshot *snapshot, uint64_t offset, uint64_t bytes) {
    for (int i = find_extent(snapshot, offset); starts_before(snapshot, i, offset + bytes); i++) {
        ModelExtent *extent = &snapshot->extents[i];
        if (snapshot->file != NO_FILE && extent->is_source &&
            memory_discard(snapshot->data + snapshot->weights + extent->offset, extent->bytes))
            extent->is_present = false;
    }
}

int snapshot_make_whole(Snapshot *snapshot) {
    mutex_lock(&snapshot->lock);
    int problem = snapshot_fetch(snapshot, 0, snapshot->size);
    if (!problem)
        close_file(snapshot);
    mutex_unlock(&snapshot->lock);
    return problem;
}
