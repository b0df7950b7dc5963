/* Tenon's runtime: loads a compiled model and runs it. Link with -ltenon_runtime, or with -ltenon, which contains it.
 *
 * A function that can fail returns a tenon_status. On failure it stores in `*error`, unless `error` is NULL, an error
 * that the caller frees; on success it leaves `*error` alone. Nothing here prints or exits.
 * Every tenon_*_free accepts NULL. */
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_API __attribute__((visibility("default")))

/* The library's version, such as "0.1.0". */
TENON_API const char *tenon_version(void);

/* ---- Errors ---- */

typedef enum tenon_status { TENON_OK = 0, TENON_FAILED = 1 } tenon_status;

/* Immutable. Its strings live as long as it does, and are empty, never NULL, where they do not apply. */
typedef struct tenon_error tenon_error;

TENON_API const char *tenon_error_code(const tenon_error *error);  /* stable, such as "shape-mismatch" */
TENON_API const char *tenon_error_layer(const tenon_error *error); /* the node's name in the source model */
TENON_API const char *tenon_error_op(const tenon_error *error);    /* its operator there */
TENON_API const char *tenon_error_message(const tenon_error *error);
TENON_API const char *tenon_error_help(const tenon_error *error); /* how to fix it */
/* Sentences that say where the conflicting sizes or types came from. NULL if `index` is out of range. */
TENON_API int tenon_error_note_count(const tenon_error *error);
TENON_API const char *tenon_error_note(const tenon_error *error, int index);

/* The layers through which data reaches the failing one: first an input, whose operator is "Input", and last the
 * failing layer. A type is that of the tensor that the layer passes on; the last is empty. There are none unless a
 * layer of a source model failed to type-check. NULL if `index` is out of range. */
TENON_API int tenon_error_path_count(const tenon_error *error);
TENON_API const char *tenon_error_path_layer(const tenon_error *error, int index);
TENON_API const char *tenon_error_path_op(const tenon_error *error, int index);
TENON_API const char *tenon_error_path_type(const tenon_error *error, int index);

/* Another error in the same model, independent of this one, or NULL. The first error owns it. */
TENON_API const tenon_error *tenon_error_next(const tenon_error *error);
/* "error[CODE]: OP 'LAYER': MESSAGE\n  note: NOTE\n  help: HELP", then the text of the next error on a new line, with
 * no final newline. Control characters are escaped, so it is safe to print. */
TENON_API const char *tenon_error_text(const tenon_error *error);
TENON_API void tenon_error_free(tenon_error *error);

/* ---- Element types ---- */

/* Numbered as in ONNX. A bool is one byte, 0 or 1. Elements of 4 or 2 bits are packed, the first of each byte in its
 * low bits, with no gap between rows. A string is a `const char *` to UTF-8 that ends with a NUL; the text is
 * borrowed, or valid, for as long as the array of pointers is. */
typedef enum tenon_dtype {
    TENON_UNDEFINED = 0,
    TENON_FLOAT32 = 1,
    TENON_UINT8 = 2,
    TENON_INT8 = 3,
    TENON_UINT16 = 4,
    TENON_INT16 = 5,
    TENON_INT32 = 6,
    TENON_INT64 = 7,
    TENON_STRING = 8,
    TENON_BOOL = 9,
    TENON_FLOAT16 = 10,
    TENON_FLOAT64 = 11,
    TENON_UINT32 = 12,
    TENON_UINT64 = 13,
    TENON_BFLOAT16 = 16,
    TENON_FLOAT8E4M3FN = 17,
    TENON_FLOAT8E4M3FNUZ = 18,
    TENON_FLOAT8E5M2 = 19,
    TENON_FLOAT8E5M2FNUZ = 20,
    TENON_UINT4 = 21,
    TENON_INT4 = 22,
    TENON_FLOAT4E2M1 = 23,
    TENON_FLOAT8E8M0 = 24,
    TENON_UINT2 = 25,
    TENON_INT2 = 26,
} tenon_dtype;

/* Such as "float32"; NULL for a type that this version lacks. */
TENON_API const char *tenon_dtype_name(tenon_dtype dtype);
/* The size of an element in bits; 0 for a type that this version lacks. */
TENON_API int tenon_dtype_bits(tenon_dtype dtype);

/* ---- Models ---- */

/* A loaded artifact. Immutable: any number of threads may use it at once. */
typedef struct tenon_model tenon_model;

/* Whether `path` starts as an artifact does, and so is for tenon_model_load and not for the compiler. It may still be
 * damaged, or for another system. */
TENON_API bool tenon_is_artifact(const char *path);
/* Reads the file, checks it and packs its weights. Nothing that then happens to the file changes the model. An artifact
 * is native code: load only those that you would trust as a library. */
TENON_API tenon_status tenon_model_load(const char *path, tenon_model **model, tenon_error **error);
/* The same for the contents of such a file, which are copied. */
TENON_API tenon_status tenon_model_load_bytes(const void *bytes, size_t size, tenon_model **model, tenon_error **error);
/* Checks the file as tenon_model_load does, but loads none of its code, so it need not be trusted. The model can be
 * asked for its ports, target and steps, but not for a context. */
TENON_API tenon_status tenon_model_inspect(const char *path, tenon_model **model, tenon_error **error);
/* Maps the file instead of reading it, so that processes share its weights, which are not checked. The file may be
 * removed or replaced, but overwriting it in place changes the model or crashes it. */
TENON_API tenon_status tenon_model_load_mapped(const char *path, tenon_model **model, tenon_error **error);
/* The contents of the model's file, which the model owns. It stores their number in `*size`. Large weights that were
 * only needed for packing are read from the file again; it returns NULL if they have been overwritten. */
TENON_API const void *tenon_model_bytes(const tenon_model *model, size_t *size);
/* Copies the artifact to `path`, which is replaced whole or not at all, and must not be a file that this process
 * compiled the model from. */
TENON_API tenon_status tenon_model_save(const tenon_model *model, const char *path, tenon_error **error);
/* The model's memory, and all that was borrowed from it, is released once its last context has been freed too. */
TENON_API void tenon_model_free(tenon_model *model);

/* The instruction set of the code that was loaded, such as "avx512", "cuda sm_90" or "opencl". */
TENON_API const char *tenon_model_target(const tenon_model *model);
TENON_API int64_t tenon_model_weight_bytes(const tenon_model *model);
/* The text that was stored under `key` when the model was compiled, or NULL. The model owns it. */
TENON_API const char *tenon_model_metadata(const tenon_model *model, const char *key);

/* An input or output of a model, which owns it and its strings. */
typedef struct tenon_port tenon_port;

/* Later versions may add kinds. For any but a tensor, a port's type and shape are those of the tensors that it holds:
 * its rank is -1 if theirs is not known, and a size in which they may differ has the symbol "?". */
typedef enum tenon_kind {
    TENON_KIND_TENSOR = 1,
    TENON_KIND_SEQUENCE = 2,
    TENON_KIND_OPTIONAL = 3, /* a tensor, or nothing */
    TENON_KIND_OPTIONAL_SEQUENCE = 4,
} tenon_kind;

TENON_API int tenon_model_input_count(const tenon_model *model);
TENON_API int tenon_model_output_count(const tenon_model *model);
/* The states that the model has of its own, such as the buffers that a PyTorch module changes. They are numbered as
 * further inputs, from tenon_model_input_count on, and every context has bound them: see State, below. */
TENON_API int tenon_model_state_count(const tenon_model *model);
/* NULL if `index` is out of range. */
TENON_API const tenon_port *tenon_model_input(const tenon_model *model, int index);
TENON_API const tenon_port *tenon_model_output(const tenon_model *model, int index);
/* The index of the port with this name, or -1. */
TENON_API int tenon_model_find_input(const tenon_model *model, const char *name);
TENON_API int tenon_model_find_output(const tenon_model *model, const char *name);

TENON_API const char *tenon_port_name(const tenon_port *port);
TENON_API tenon_kind tenon_port_kind(const tenon_port *port);
TENON_API tenon_dtype tenon_port_dtype(const tenon_port *port);
TENON_API int tenon_port_rank(const tenon_port *port);
/* The size of an axis, or -1 if it is known only at run time. */
TENON_API int64_t tenon_port_dim(const tenon_port *port, int axis);
/* The symbol ("batch") or expression ("2*n + 1") of an axis whose size is known only at run time, or else NULL. */
TENON_API const char *tenon_port_dim_symbol(const tenon_port *port, int axis);
/* Such as "float32[1x3x224x224]", or "float32[batch,3,224,224]" if there is a symbol. */
TENON_API const char *tenon_port_type_text(const tenon_port *port);

/* ---- Running ---- */

/* The bindings and working memory of one caller. Only one thread may use it at a time; different contexts may run at
 * once. Its memory grows to the largest run so far, so a warm run allocates nothing. */
typedef struct tenon_context tenon_context;

/* The cores that this process may use, given its affinity and cgroup limits. */
TENON_API int tenon_default_threads(void);

/* `threads` counts the caller's own; 0 means tenon_default_threads(). */
TENON_API tenon_status tenon_context_create(const tenon_model *model, int threads, tenon_context **context,
                                            tenon_error **error);
TENON_API void tenon_context_free(tenon_context *context);
TENON_API int tenon_context_threads(const tenon_context *context);
/* Restarts the model's random numbers: the same seed, then the same runs, give the same outputs on any number of
 * threads. A new context has a seed of its own, from the system. A layer that states a seed restarts with that one. */
TENON_API void tenon_context_set_seed(tenon_context *context, uint64_t seed);

/* Binds an input to dense row-major elements, aligned to their size, for all later runs. `dims` is copied. `data` is
 * borrowed: it is read during each run and at no other time. After a failure the input is unbound. */
TENON_API tenon_status tenon_context_set_input(tenon_context *context, int index, tenon_dtype dtype, int rank,
                                               const int64_t *dims, const void *data, tenon_error **error);
/* Makes later runs write an output to `data`, which is aligned to the element size and overlaps no input or other
 * output. NULL goes back to the context's own memory. If `bytes` proves too few, the run fails with the code
 * "output-too-small", and tenon_context_output_dims gives the shape that did not fit. */
TENON_API tenon_status tenon_context_set_output(tenon_context *context, int index, void *data, size_t bytes,
                                                tenon_error **error);
/* The same, for an output whose size can only be guessed: if `bytes` proves too few, it goes to the context's own
 * memory. tenon_context_output_data says where it went. */
TENON_API tenon_status tenon_context_offer_output(tenon_context *context, int index, void *data, size_t bytes,
                                                  tenon_error **error);
/* Runs the model on the bound inputs. Floats round to nearest; the caller's floating-point mode is restored.
 * The context stays usable after a failure. */
TENON_API tenon_status tenon_context_run(tenon_context *context, tenon_error **error);

/* An output of the last run, valid until the context is run again or freed: its tenon_port_rank sizes (NULL if the run
 * did not get that far), its elements (NULL if the run failed) and their size. To feed an output in the context's own
 * memory back as an input, copy it first. */
TENON_API const int64_t *tenon_context_output_dims(const tenon_context *context, int index);
TENON_API const void *tenon_context_output_data(const tenon_context *context, int index);
TENON_API size_t tenon_context_output_bytes(const tenon_context *context, int index);
/* The working memory that the context holds, in bytes. */
TENON_API size_t tenon_context_memory_bytes(const tenon_context *context);

/* ---- State ---- */

/* Ties an output to an input of the same type and rank, as for a KV cache. After each run that succeeds, the output is
 * that input's next value; it stays in the context's memory and is not copied. Its sizes may change from run to run. If
 * the model only appends to it, a run writes only the new rows. It can be read like any output, but not given a buffer.
 * A run that fails leaves the state as it was.
 *
 * tenon_context_set_input gives the state a value for the next run. Without one it starts as zeros. An axis whose size
 * is a symbol then takes it from another input that has the symbol, or has the one size that the model accepts, or else
 * is empty. A model's own state starts as the value that it was compiled with. */
TENON_API tenon_status tenon_context_bind_state(tenon_context *context, int input, int output, tenon_error **error);
/* What a state holds for the next run, by the index of its input; valid until the context is run again or freed, or the
 * state is changed. NULL if it will start anew, or if the input is not a state. A GPU's state is copied to the
 * host for this, and its data is NULL if that fails. */
TENON_API const int64_t *tenon_context_state_dims(const tenon_context *context, int input);
TENON_API const void *tenon_context_state_data(const tenon_context *context, int input);
/* Makes every state start anew. The context keeps its memory. */
TENON_API void tenon_context_reset_state(tenon_context *context);
/* Keeps only the first `size` positions of a state along an axis, as when tokens are taken back. */
TENON_API tenon_status tenon_context_truncate_state(tenon_context *context, int input, int axis, int64_t size,
                                                    tenon_error **error);
/* Makes position i of a state along an axis what position indices[i] was, as beam search does with the batch. Indices
 * may repeat, and `count` becomes the size of the axis. Neither function changes a state that will start anew. */
TENON_API tenon_status tenon_context_reorder_state(tenon_context *context, int input, int axis, int64_t count,
                                                   const int64_t *indices, tenon_error **error);

/* ---- Sequences and optionals ---- */

/* A tensor in a sequence or an optional. */
typedef struct tenon_element {
    const void *data;
    const int64_t *dims;
    int rank;
} tenon_element;

/* The count of an optional that holds nothing. An optional tensor that is present has the count 1. */
enum { TENON_ABSENT = -1 };

/* tenon_context_set_input, for an input that is not a tensor. Only the elements' `data` is borrowed. */
TENON_API tenon_status tenon_context_set_input_elements(tenon_context *context, int index, tenon_dtype dtype,
                                                        int64_t count, const tenon_element *elements,
                                                        tenon_error **error);
/* The tensors of such an output, in the context's own memory and valid as any output is. It stores their number in
 * `*count`. NULL if the last run failed or the output is a tensor. */
TENON_API const tenon_element *tenon_context_output_elements(const tenon_context *context, int index, int64_t *count);

/* ---- GPUs ---- */

/* Numbered as in DLPack. */
typedef enum tenon_device { TENON_DEVICE_CPU = 1, TENON_DEVICE_CUDA = 2, TENON_DEVICE_OPENCL = 4 } tenon_device;

/* What the model was compiled for. A GPU's model loads without one, and takes and gives host memory like any other. */
TENON_API tenon_device tenon_model_device(const tenon_model *model);

/* Chooses the device, and loads the kernels and weights there unless another context has. Without this call, the first
 * run chooses device 0. `stream` is NULL, or a CUstream or an in-order cl_command_queue that outlives the context; a
 * queue brings its own device and cl_context. A run is then queued after the stream's earlier work, and one whose
 * inputs and outputs are all on the device may return before the stream has finished it. */
TENON_API tenon_status tenon_context_set_device(tenon_context *context, int number, void *stream, tenon_error **error);
/* NULL until a device has been chosen. The context owns a stream that it made itself. */
TENON_API const char *tenon_context_device_name(const tenon_context *context);
TENON_API void *tenon_context_stream(const tenon_context *context);
/* The working memory that the context holds on the device, in bytes. */
TENON_API size_t tenon_context_device_bytes(const tenon_context *context);

/* tenon_context_set_input and tenon_context_set_output, for tensors that start `offset` bytes into `memory`: a CUDA
 * pointer, or a cl_mem of the stream's cl_context. One that is not aligned to 16 bytes is copied on the device. With
 * no `memory`, an output stays in the context's device memory. Either way, tenon_context_output_data gives NULL. */
TENON_API tenon_status tenon_context_set_device_input(tenon_context *context, int index, tenon_dtype dtype, int rank,
                                                      const int64_t *dims, void *memory, size_t offset,
                                                      tenon_error **error);
TENON_API tenon_status tenon_context_set_device_output(tenon_context *context, int index, void *memory, size_t offset,
                                                       size_t bytes, tenon_error **error);

/* Device memory that holds an output. It may outlive its context and its model, and any thread may use it. */
typedef struct tenon_buffer tenon_buffer;

/* Hands over an output that the last run left in the context's device memory. The next run uses other memory. */
TENON_API tenon_status tenon_context_take_device_output(tenon_context *context, int index, tenon_buffer **buffer,
                                                        tenon_error **error);
TENON_API void *tenon_buffer_memory(const tenon_buffer *buffer);
/* Waits until a CUDA device has written the output, so that any stream may read it. On OpenCL it does nothing. */
TENON_API tenon_status tenon_buffer_wait(const tenon_buffer *buffer, tenon_error **error);
/* Copies all of the output to host memory. If the run was on an OpenCL queue of yours, wait for that first. */
TENON_API tenon_status tenon_buffer_read(const tenon_buffer *buffer, void *to, tenon_error **error);
/* On CUDA it waits for the device, so any stream may still be reading the memory. */
TENON_API void tenon_buffer_free(tenon_buffer *buffer);
/* In its place, gives the memory back to the context for a later run's output, and does not wait. All that still reads
 * it must have been put on the context's stream or, if the context made its own, on CUDA's default stream. */
TENON_API void tenon_buffer_recycle(tenon_buffer *buffer);

/* ---- Profiling ---- */

/* One kernel launch in a model's program. The model owns it and its strings. */
typedef struct tenon_step tenon_step;

TENON_API int tenon_model_step_count(const tenon_model *model);
/* NULL if `index` is out of range. */
TENON_API const tenon_step *tenon_model_step(const tenon_model *model, int index);
TENON_API const char *tenon_step_layers(const tenon_step *step);    /* their names in the source model */
TENON_API const char *tenon_step_algorithm(const tenon_step *step); /* such as "conv 3x3, tile 8x48" */
/* The arithmetic and memory traffic of one call; 0 where sizes are symbolic. */
TENON_API int64_t tenon_step_flops(const tenon_step *step);
TENON_API int64_t tenon_step_bytes(const tenon_step *step);

/* Starts timing every step, from zero, or stops and keeps the totals. */
TENON_API void tenon_context_set_profiling(tenon_context *context, bool enabled);
/* Totals over the runs that were profiled. */
TENON_API double tenon_context_step_seconds(const tenon_context *context, int index);
TENON_API int64_t tenon_context_step_calls(const tenon_context *context, int index);
/* The pieces that those calls were split into. No more threads than that can share a call. */
TENON_API int64_t tenon_context_step_tasks(const tenon_context *context, int index);

#ifdef __cplusplus
}
#endif

#endif
