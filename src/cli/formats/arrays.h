/* Arrays in files: NumPy's .npy and .npz, and ONNX's .pb. */
#ifndef TENON_CLI_FORMATS_ARRAYS_H
#define TENON_CLI_FORMATS_ARRAYS_H

#include "cli/formats/file.h"
#include "cli/support/tensors.h"

typedef struct NamedArray {
    const char *name;
    const tenon_tensor *tensor;
} NamedArray;

typedef struct NamedArrays {
    NamedArray *at;
    int count;
} NamedArrays;

/* Decodes a file of any of the formats. From a .npz it takes the only member, or else the one called `name`. */
tenon_status decode_array(Job *job, const Contents *file, const char *name, const tenon_tensor **tensor);
/* Writes a .npy if `path` ends so, and otherwise a .npz. */
tenon_status write_arrays(Job *job, const char *path, NamedArrays arrays);

bool is_npy(const Contents *file);
tenon_status decode_npy(Job *job, const Contents *file, const tenon_tensor **tensor);
/* Gives the header and the elements. A type that NumPy lacks becomes float32 or int8. */
tenon_status encode_npy(Job *job, const tenon_tensor *tensor, Contents parts[2]);

bool is_npz(const Contents *file);
tenon_status decode_npz(Job *job, const Contents *file, NamedArrays *arrays);
tenon_status write_npz(Job *job, const char *path, NamedArrays arrays);

#endif
