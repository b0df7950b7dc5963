/* NumPy's .npz, a zip archive of .npy files. */
#include "cli/formats/arrays.h"

#include "cli/formats/codec.h"

#include <string.h>

enum { BEST_DEFLATE_RATIO = 1032, MOST_MEMBERS = 1 << 20 };

static const char *damage(Job *job, const Contents *file) {
    return job_format(job, "'%s' is a truncated or damaged .npz file", file->path);
}

static tenon_status decode_member(Job *job, const Contents *file, const tenon_reply *directory, size_t index,
                                  NamedArray *array) {
    const tenon_zip_member *entry = (const tenon_zip_member *)directory->items + index;
    if (entry->size / BEST_DEFLATE_RATIO > file->size)
        return job_fail(job, "bad-array", "%s: a member claims an impossible size", damage(job, file));
    uint8_t *data = job_alloc(job, entry->size + 1, 1);
    tenon_reply reply = {0};
    tenon_get_codecs()->read_zip(directory->owner, index, data, &reply);
    TRY(take_reply(job, &reply, "bad-array",
                   job_format(job, "%s: '%s' cannot be read", damage(job, file), entry->name)));
    Contents member = {job_format(job, "%s: %s", file->path, entry->name), data, entry->size};
    if (!is_npy(&member))
        return job_fail(job, "bad-array", "'%s' is a zip archive but no .npz file: '%s' in it is not a NumPy array",
                        file->path, entry->name);
    size_t extension = has_extension(entry->name, ".npy") ? strlen(".npy") : 0;
    array->name = job_string(job, entry->name, strlen(entry->name) - extension);
    return decode_npy(job, &member, &array->tensor);
}

tenon_status decode_npz(Job *job, const Contents *file, NamedArrays *arrays) {
    if (!tenon_get_codecs()->open_zip)
        return refuse_absent(job, "reading .npz", "libzip", "libzip-dev");
    tenon_reply directory = {0};
    tenon_get_codecs()->open_zip(file->data, file->size, &directory);
    TRY(take_reply(job, &directory, "bad-array", damage(job, file)));
    if (directory.count < 1 || directory.count > MOST_MEMBERS)
        return job_fail(job, "bad-array", "'%s' holds %s arrays", file->path, directory.count ? "too many" : "no");
    *arrays = (NamedArrays){JOB_ARRAY(job, NamedArray, directory.count), (int)directory.count};
    for (size_t i = 0; i < directory.count; i++)
        TRY(decode_member(job, file, &directory, i, &arrays->at[i]));
    return TENON_OK;
}

/* A model may list one output twice. */
static bool is_repeated(NamedArrays arrays, int index) {
    for (int i = 0; i < index; i++)
        if (!strcmp(arrays.at[i].name, arrays.at[index].name))
            return true;
    return false;
}

/* The archive is made in memory, so that it is written as every other file is. */
tenon_status write_npz(Job *job, const char *path, NamedArrays arrays) {
    if (!tenon_get_codecs()->write_zip)
        return refuse_absent(job, "writing .npz", "libzip", "libzip-dev");
    tenon_zip_part *parts = JOB_ARRAY(job, tenon_zip_part, 2 * (size_t)arrays.count);
    size_t count = 0;
    for (int i = 0; i < arrays.count; i++) {
        if (is_repeated(arrays, i))
            continue;
        Contents npy[2];
        TRY(encode_npy(job, arrays.at[i].tensor, npy));
        parts[count++] = (tenon_zip_part){job_format(job, "%s.npy", arrays.at[i].name), npy[0].data, npy[0].size};
        parts[count++] = (tenon_zip_part){NULL, npy[1].data, npy[1].size};
    }
    tenon_reply archive = {0};
    tenon_get_codecs()->write_zip(parts, count, &archive);
    TRY(take_reply(job, &archive, "unwritable-file", job_format(job, "cannot write '%s'", path)));
    return write_file(job, path, &(Contents){.data = archive.items, .size = archive.count}, 1);
}
