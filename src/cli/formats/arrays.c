/* Chooses among the formats of arrays. */
#include "cli/formats/arrays.h"

#include <string.h>

bool is_npz(const Contents *file) {
    return contents_start_with(file, "PK\3\4") || contents_start_with(file, "PK\5\6");
}

static tenon_status decode_member(Job *job, const Contents *file, const char *name, const tenon_tensor **tensor) {
    NamedArrays members;
    TRY(decode_npz(job, file, &members));
    for (int i = 0; i < members.count; i++) {
        *tensor = members.at[i].tensor;
        if (members.count == 1 || !strcmp(members.at[i].name, name))
            return TENON_OK;
    }
    return job_fail(job, "bad-array", "'%s' holds %d arrays, and none is called '%s'", file->path, members.count, name);
}

static tenon_status decode_proto(Job *job, const Contents *file, const tenon_tensor **tensor) {
    tenon_tensor *decoded;
    TRY(tenon_tensor_from_onnx(file->data, file->size, &decoded, &job->error));
    job_own_tensor(job, decoded);
    *tensor = decoded;
    return TENON_OK;
}

tenon_status decode_array(Job *job, const Contents *file, const char *name, const tenon_tensor **tensor) {
    if (!file->size)
        return job_fail(job, "bad-array", "'%s' is empty", file->path);
    if (is_npy(file))
        return decode_npy(job, file, tensor);
    if (is_npz(file))
        return decode_member(job, file, name, tensor);
    if (contents_start_with(file, "version https://git-lfs")) {
        (void)job_fail(job, "foreign-file", "'%s' is not an array: it is a Git LFS pointer", file->path);
        return job_help(job, "fetch the file itself with `git lfs pull`");
    }
    /* A protobuf has no magic number, so only the extension tells a damaged one from a file of another format. */
    if (decode_proto(job, file, tensor) == TENON_OK)
        return TENON_OK;
    if (has_extension(file->path, ".pb"))
        return job_blame(job, "'%s'", file->path);
    tenon_error_free(job->error);
    job->error = NULL;
    (void)job_fail(job, "unknown-format", "'%s' is not in a format that can be read here", file->path);
    return job_help(job, "arrays are .npy, .npz or ONNX .pb files; --input also takes PNG and JPEG images");
}

tenon_status write_arrays(Job *job, const char *path, NamedArrays arrays) {
    if (!has_extension(path, ".npy"))
        return write_npz(job, path, arrays);
    if (arrays.count != 1) {
        (void)job_fail(job, "unwritable-file", "'%s' can hold one array, but the model has %d outputs", path,
                       arrays.count);
        return job_help(job, "write a .npz file");
    }
    Contents parts[2];
    TRY(encode_npy(job, arrays.at[0].tensor, parts));
    return write_file(job, path, parts, COUNT_OF(parts));
}
