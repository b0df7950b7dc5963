/* NumPy's .npz, a zip archive of .npy files, through libzip. */
#include "cli/formats/arrays.h"

#include <string.h>
#include <zip.h>

enum { BEST_DEFLATE_RATIO = 1032, MOST_MEMBERS = 1 << 20 };

static void discard_archive(void *archive) {
    zip_discard(archive);
}

static tenon_status refuse_archive(Job *job, const Contents *file, const char *reason) {
    return job_fail(job, "bad-array", "'%s' is a truncated or damaged .npz file: %s", file->path, reason);
}

static tenon_status open_archive(Job *job, const Contents *file, zip_t **archive) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(file->data, file->size, 0, &error);
    *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    const char *reason = job_format(job, "%s", zip_error_strerror(&error));
    zip_error_fini(&error);
    if (!*archive) {
        zip_source_free(source);
        return refuse_archive(job, file, reason);
    }
    job_defer(job, discard_archive, *archive);
    return TENON_OK;
}

static tenon_status extract(Job *job, const Contents *file, zip_t *archive, const zip_stat_t *entry, Contents *member) {
    if (entry->size / BEST_DEFLATE_RATIO > file->size)
        return refuse_archive(job, file, "a member claims an impossible size");
    zip_file_t *stream = zip_fopen_index(archive, entry->index, 0);
    if (!stream)
        return refuse_archive(job, file, zip_strerror(archive));
    uint8_t *data = job_alloc(job, entry->size + 1, 1);
    /* The checksum is compared only by a read that finds the end. */
    bool whole = zip_fread(stream, data, entry->size) == (zip_int64_t)entry->size &&
                 zip_fread(stream, data + entry->size, 1) == 0;
    zip_fclose(stream);
    *member = (Contents){job_format(job, "%s: %s", file->path, entry->name), data, entry->size};
    return whole ? TENON_OK : refuse_archive(job, file, job_format(job, "'%s' cannot be read", entry->name));
}

tenon_status decode_npz(Job *job, const Contents *file, NamedArrays *arrays) {
    zip_t *archive;
    TRY(open_archive(job, file, &archive));
    zip_int64_t count = zip_get_num_entries(archive, 0);
    if (count < 1 || count > MOST_MEMBERS)
        return job_fail(job, "bad-array", "'%s' holds %s arrays", file->path, count < 1 ? "no" : "too many");
    *arrays = (NamedArrays){JOB_ARRAY(job, NamedArray, count), (int)count};
    for (int i = 0; i < arrays->count; i++) {
        zip_stat_t entry;
        Contents member;
        if (zip_stat_index(archive, (zip_uint64_t)i, 0, &entry))
            return refuse_archive(job, file, zip_strerror(archive));
        TRY(extract(job, file, archive, &entry, &member));
        if (!is_npy(&member))
            return job_fail(job, "bad-array", "'%s' is a zip archive but no .npz file: '%s' in it is not a NumPy array",
                            file->path, entry.name);
        size_t extension = has_extension(entry.name, ".npy") ? strlen(".npy") : 0;
        arrays->at[i].name = job_string(job, entry.name, strlen(entry.name) - extension);
        TRY(decode_npy(job, &member, &arrays->at[i].tensor));
    }
    return TENON_OK;
}

static bool add_member(zip_t *archive, const char *name, const Contents parts[2]) {
    if (zip_name_locate(archive, name, 0) >= 0) /* a model may list one output twice */
        return true;
    const zip_buffer_fragment_t fragments[] = {{(zip_uint8_t *)parts[0].data, parts[0].size},
                                               {(zip_uint8_t *)parts[1].data, parts[1].size}};
    zip_source_t *source = zip_source_buffer_fragment(archive, fragments, parts[1].size ? 2 : 1, 0);
    zip_int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    return !zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0);
}

static void release_source(void *source) {
    zip_source_free(source);
}

static bool read_back(Job *job, zip_source_t *source, Contents *file) {
    zip_stat_t status;
    if (zip_source_stat(source, &status) || zip_source_open(source))
        return false;
    uint8_t *data = job_alloc(job, status.size, 1);
    *file = (Contents){.data = data, .size = status.size};
    bool whole = zip_source_read(source, data, status.size) == (zip_int64_t)status.size;
    return !zip_source_close(source) && whole;
}

/* The archive is made in memory, so that it is written as every other file is. */
tenon_status write_npz(Job *job, const char *path, NamedArrays arrays) {
    if (!arrays.count) { /* libzip writes nothing for an empty archive */
        static const uint8_t empty[22] = "PK\5\6";
        return write_file(job, path, &(Contents){.data = empty, .size = sizeof empty}, 1);
    }
    Contents *parts = JOB_ARRAY(job, Contents, 2 * (size_t)arrays.count), file;
    for (size_t i = 0; i < (size_t)arrays.count; i++)
        TRY(encode_npy(job, arrays.at[i].tensor, &parts[2 * i]));
    zip_source_t *source = zip_source_buffer_create(NULL, 0, 0, NULL);
    job_defer(job, release_source, source);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    if (!archive)
        return job_fail(job, "out-of-memory", "there is not enough memory to write '%s'", path);
    zip_source_keep(source);
    bool added = true;
    for (size_t i = 0; i < (size_t)arrays.count && added; i++)
        added = add_member(archive, job_format(job, "%s.npy", arrays.at[i].name), &parts[2 * i]);
    if (!added || zip_close(archive)) {
        job_defer(job, discard_archive, archive);
        return job_fail(job, "unwritable-file", "cannot write '%s': %s", path, zip_strerror(archive));
    }
    if (!read_back(job, source, &file))
        return job_fail(job, "out-of-memory", "there is not enough memory to write '%s'", path);
    return write_file(job, path, &file, 1);
}
