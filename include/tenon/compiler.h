/* Tenon's compiler: checks a source model and compiles it to an artifact. Link with -ltenon.
 *
 * Errors follow the conventions of runtime.h. Nothing here prints or exits. Strings that are passed in are copied.
 * Unless stated, any number of threads may share an object that they only pass as const. */
#ifndef TENON_COMPILER_H
#define TENON_COMPILER_H

#include "tenon/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The entry of `names` that `word` is most likely a misspelling of, or NULL if none is close. Entries may be NULL. */
TENON_API const char *tenon_nearest_name(const char *word, const char *const *names, int count);

/* ---- Tensors ---- */

/* An element type, a shape and dense row-major elements. Immutable. */
typedef struct tenon_tensor tenon_tensor;

/* Borrows `data`, which is aligned to the element size, until the tensor is freed. `dims` is copied. */
TENON_API tenon_status tenon_tensor_wrap(tenon_dtype dtype, int rank, const int64_t *dims, const void *data,
                                         tenon_tensor **tensor, tenon_error **error);
/* Copies `data`, which need not be aligned unless it is strings, whose texts are copied too. */
TENON_API tenon_status tenon_tensor_copy(tenon_dtype dtype, int rank, const int64_t *dims, const void *data,
                                         tenon_tensor **tensor, tenon_error **error);
/* Decodes a serialised ONNX TensorProto, such as a test's input_0.pb. `bytes` is not borrowed. */
TENON_API tenon_status tenon_tensor_from_onnx(const void *bytes, size_t size, tenon_tensor **tensor,
                                              tenon_error **error);
/* Makes a copy with another element type. Floats may round. A value that would change in any other way (a fraction
 * made an integer, a number out of range) is an error with the code "lossy-conversion". */
TENON_API tenon_status tenon_tensor_convert(const tenon_tensor *tensor, tenon_dtype dtype, tenon_tensor **converted,
                                            tenon_error **error);
/* The same, but an integer, which may be a count or an identifier, may not round either. */
TENON_API tenon_status tenon_tensor_convert_input(const tenon_tensor *tensor, tenon_dtype dtype,
                                                  tenon_tensor **converted, tenon_error **error);
/* Makes an input for timing or comparing a model. Floats are uniform in [0, 1) before they round to `dtype`. Integers,
 * booleans and strings are 0 or 1, which is a valid index into nearly any table. `*seed` is advanced, so passing it
 * again gives other values. */
TENON_API tenon_status tenon_tensor_random(tenon_dtype dtype, int rank, const int64_t *dims, uint64_t *seed,
                                           tenon_tensor **tensor, tenon_error **error);
TENON_API void tenon_tensor_free(tenon_tensor *tensor);

/* Fails with the code "wrong-output", saying how they differ, unless the types and shapes are equal, each float is
 * within absolute + relative * |expected|, and each integer within `integer`. NaN equals NaN. A negative tolerance
 * means the default: 1e-3 relative and 1e-4 absolute, both 1e-2 for floats of 16 bits or fewer, and 0 for integers. */
TENON_API tenon_status tenon_tensor_compare(const tenon_tensor *actual, const tenon_tensor *expected, double relative,
                                            double absolute, int64_t integer, tenon_error **error);

TENON_API const char *tenon_tensor_name(const tenon_tensor *tensor); /* of its TensorProto or weight, or empty */
TENON_API tenon_dtype tenon_tensor_dtype(const tenon_tensor *tensor);
TENON_API int tenon_tensor_rank(const tenon_tensor *tensor);
TENON_API const int64_t *tenon_tensor_dims(const tenon_tensor *tensor);
TENON_API int64_t tenon_tensor_count(const tenon_tensor *tensor); /* of elements */
TENON_API const void *tenon_tensor_data(const tenon_tensor *tensor);
TENON_API const char *tenon_tensor_type_text(const tenon_tensor *tensor); /* such as "float32[1x3]" */

/* Fails if an array of this shape cannot be bound to the input `port`. Where it could once its channel axis was moved
 * or a batch axis added, the error's help says so. */
TENON_API tenon_status tenon_port_check_shape(const tenon_port *port, int rank, const int64_t *dims,
                                              tenon_error **error);

/* ---- Sequences and optionals ---- */

/* The tensors that a sequence or an optional holds. Immutable. */
typedef struct tenon_sequence tenon_sequence;

/* Decodes a serialised ONNX SequenceProto, or an OptionalProto if `kind` is optional. `bytes` is not borrowed. */
TENON_API tenon_status tenon_sequence_from_onnx(const void *bytes, size_t size, tenon_kind kind,
                                                tenon_sequence **sequence, tenon_error **error);
TENON_API void tenon_sequence_free(tenon_sequence *sequence);

TENON_API const char *tenon_sequence_name(const tenon_sequence *sequence); /* that its message had, or empty */
TENON_API int64_t tenon_sequence_count(const tenon_sequence *sequence);    /* or TENON_ABSENT */
/* The sequence owns it. NULL if `index` is out of range. */
TENON_API const tenon_tensor *tenon_sequence_tensor(const tenon_sequence *sequence, int64_t index);

/* ---- Options ---- */

/* How to compile. Wherever options are taken, NULL means the defaults: level 3, for this CPU. */
typedef struct tenon_options tenon_options;

TENON_API tenon_status tenon_options_create(tenon_options **options, tenon_error **error);
TENON_API void tenon_options_free(tenon_options *options);

/* "native", "llvm", "llvm -mcpu=NAME", "cuda", "cuda -arch=sm_90" or "opencl". */
TENON_API tenon_status tenon_options_set_target(tenon_options *options, const char *target, tenon_error **error);
/* 0 to 3. */
TENON_API tenon_status tenon_options_set_opt_level(tenon_options *options, int level, tenon_error **error);
/* "float32", or "bfloat16" to let convolutions and matmuls round their operands to it where that is faster.
 * A GPU also takes "float16" and "tf32". A target without such instructions, or level 0, stays float32, with the
 * warning "precision-unused". */
TENON_API tenon_status tenon_options_set_precision(tenon_options *options, const char *precision, tenon_error **error);
/* "int4" or "int8" rounds the weights of matmuls and embeddings to that type, by blocks, and lets those matmuls round
 * their activations to int8. NULL does not. A model with no such layer gives the warning "quantization-unused". */
TENON_API tenon_status tenon_options_set_quantization(tenon_options *options, const char *type, tenon_error **error);
/* Stores all weights as the kernels read them, so that loading packs nothing. The file may be several times as large.
 * Emitted C always stores them that way, and uses Winograd convolution only if this is set. */
TENON_API void tenon_options_set_prepack(tenon_options *options, bool prepack);
/* Replaces the shape that the model declares for an input. Axis i is the symbol `symbols[i]` if `symbols` and that
 * entry are not NULL, and otherwise has the size `dims[i]`, where -1 is a symbol of its own. Axes with the same symbol
 * have the same size. A later call for the same input wins, here and for constants. */
TENON_API tenon_status tenon_options_set_shape(tenon_options *options, const char *input, int rank, const int64_t *dims,
                                               const char *const *symbols, tenon_error **error);
/* Says what size a dynamic axis usually has, so that kernels are chosen for it. Other sizes still give right results.
 * If no input has an axis of that name, compiling gives the warning "typical-unused". */
TENON_API tenon_status tenon_options_set_typical_size(tenon_options *options, const char *symbol, int64_t size,
                                                      tenon_error **error);
/* Fixes an input to a copy of `value`, converted to the input's type. The compiled model no longer has that input. */
TENON_API tenon_status tenon_options_set_constant(tenon_options *options, const char *input, const tenon_tensor *value,
                                                  tenon_error **error);
/* Supplies an operator that Tenon lacks, or replaces one that it has. `declaration` gives its name and its shape rule,
 * as in "com.example.Scale(float32[..., n]; float by = 2) -> float32[..., n]". `source` is the text of a C file that
 * defines a tenon_operator of that name (here Scale; see operator.h), which is compiled into the artifact. */
TENON_API tenon_status tenon_options_add_operator(tenon_options *options, const char *declaration, const char *source,
                                                  tenon_error **error);
/* A file of records from a tuner, or NULL. Each compilation reads it, and fails if it cannot. Records that are damaged,
 * or were measured on another CPU or with other options, are ignored, with the warning "tuning-ignored". */
TENON_API tenon_status tenon_options_set_tuning(tenon_options *options, const char *path, tenon_error **error);
/* Which signature of a TFLite model to compile, or NULL if it has no more than one. Its inputs and outputs then have
 * the signature's names for them, not the tensors'. */
TENON_API tenon_status tenon_options_set_signature(tenon_options *options, const char *name, tenon_error **error);
/* Adds an output after the model's own: the value with this name, or else the first output of the layer that has it. A
 * name that the model lacks is an error, with the code "unknown-value", when the options are used. */
TENON_API tenon_status tenon_options_add_output_value(tenon_options *options, const char *name, tenon_error **error);
/* Switches off a pass, such as "layout", or with "schedules" the fast kernels. The passes may change with the version.
 */
TENON_API tenon_status tenon_options_disable_pass(tenon_options *options, const char *name, tenon_error **error);
/* Stores text of the caller's in the artifact, for tenon_model_metadata. A later call for the same key wins. */
TENON_API tenon_status tenon_options_set_metadata(tenon_options *options, const char *key, const char *value,
                                                  tenon_error **error);
/* The C compiler: one program, by name or path. NULL means $TENON_CC, or else the first of cc, gcc and clang. */
TENON_API tenon_status tenon_options_set_cc(tenon_options *options, const char *program, tenon_error **error);
/* A folder in which to keep the generated C, or NULL. */
TENON_API tenon_status tenon_options_set_keep_c(tenon_options *options, const char *folder, tenon_error **error);

/* Names a file that the caller has read, such as one that a constant or an input came from. No call with these options
 * replaces it, by any name, just as none replaces a file of its source or its tuning records: that is an error with the
 * code "output-is-input". */
TENON_API tenon_status tenon_options_protect_file(tenon_options *options, const char *path, tenon_error **error);

/* Called on the compiling thread as the work goes on. `total` is 0 for a stage that cannot be counted. */
typedef void (*tenon_progress)(void *user, const char *stage, int64_t done, int64_t total);
TENON_API void tenon_options_set_progress(tenon_options *options, tenon_progress progress, void *user);

/* Asked on the compiling thread whether to stop: after each report of progress, and about ten times a second while C
 * compilers run. Once it has returned true, it must go on doing so until the call returns. The call then stops its C
 * compilers, removes its temporary files, leaves its output file as it was, and fails with the code "cancelled". */
typedef bool (*tenon_cancel)(void *user);
TENON_API void tenon_options_set_cancel(tenon_options *options, tenon_cancel cancel, void *user);

/* Called on the compiling thread when an option has no effect, and the model is still correct. Codes are
 * stable, as those of errors are. The strings last until it returns. Without a callback, warnings are dropped. */
typedef void (*tenon_warning)(void *user, const char *code, const char *message);
TENON_API void tenon_options_set_warning(tenon_options *options, tenon_warning warning, void *user);

/* The file in which the cache keeps a compiled model, for the caller to load, or else to compile to. `key` must tell
 * the model and its options from all others; only the target and Tenon's version are added to it. The path is empty if
 * there is no cache. Any call may remove other models, those that were asked for longest ago. Free it with
 * tenon_text_free. */
TENON_API tenon_status tenon_cache_path(const tenon_options *options, const char *key, char **path,
                                        tenon_error **error);

/* ---- Signatures ---- */

/* The inputs and outputs of a model that has not been compiled. It owns its ports. */
typedef struct tenon_signature tenon_signature;

TENON_API int tenon_signature_input_count(const tenon_signature *signature);
TENON_API int tenon_signature_output_count(const tenon_signature *signature);
/* NULL if `index` is out of range. */
TENON_API const tenon_port *tenon_signature_input(const tenon_signature *signature, int index);
TENON_API const tenon_port *tenon_signature_output(const tenon_signature *signature, int index);
/* What a PyTorch model's export assumed of sizes, such as "x.shape[1] >= 2". The compiled model refuses inputs that
 * fail one. The text belongs to the signature, and is NULL if `index` is out of range. */
TENON_API int tenon_signature_requirement_count(const tenon_signature *signature);
TENON_API const char *tenon_signature_requirement(const tenon_signature *signature, int index);
TENON_API void tenon_signature_free(tenon_signature *signature);

/* ---- Source models ---- */

/* An ONNX or MXNet model, or Tenon's IR as text. Immutable. Its contents are first examined when it is used. */
typedef struct tenon_source tenon_source;

/* Maps the file, which must not be overwritten in place until the source is freed or has had its last use. External
 * data is found beside it. */
TENON_API tenon_status tenon_source_open(const char *path, tenon_source **source, tenon_error **error);
/* Borrows `bytes` until the source is freed. `name` is for messages, and `folder` holds any external data; both may be
 * NULL. */
TENON_API tenon_status tenon_source_from_memory(const void *bytes, size_t size, const char *name, const char *folder,
                                                tenon_source **source, tenon_error **error);
TENON_API void tenon_source_free(tenon_source *source);

/* An MXNet graph keeps its weights in a .params file. tenon_source_open takes the last epoch's from beside the graph;
 * these give another, and may be called only before the source is used. The first maps the file, and the second borrows
 * `bytes`, until the source is freed. */
TENON_API tenon_status tenon_source_set_params(tenon_source *source, const char *path, tenon_error **error);
TENON_API tenon_status tenon_source_set_params_from_memory(tenon_source *source, const void *bytes, size_t size,
                                                           tenon_error **error);
/* Gives the external data that an ONNX model has at `location`, in place of that file. It too borrows `bytes`, and may
 * be called only before the source is used. */
TENON_API tenon_status tenon_source_add_external_data(tenon_source *source, const char *location, const void *bytes,
                                                      size_t size, tenon_error **error);
/* The file of weights that was found or given, or NULL. The source owns the string. */
TENON_API const char *tenon_source_params_path(const tenon_source *source);
/* Whether the source is an MXNet graph, which takes such a file. */
TENON_API bool tenon_source_takes_params(const tenon_source *source);

/* A model's named weights: ONNX's initializers, PyTorch's parameters and buffers, or MXNet's arrays. IR text has none.
 * Strings are left out, and a complex weight has a last axis of 2. Immutable. */
typedef struct tenon_weights tenon_weights;

/* Lists them in the file's order, with replacements applied. A weight that the options give a shape or a value is an
 * input, and is left out. No node is checked. The list borrows from `source`, which must outlive it. */
TENON_API tenon_status tenon_source_weights(const tenon_source *source, const tenon_options *options,
                                            tenon_weights **weights, tenon_error **error);
TENON_API void tenon_weights_free(tenon_weights *weights);
TENON_API int tenon_weights_count(const tenon_weights *weights);
/* The tensor has the weight's name, and the list owns it. NULL if `index` is out of range. */
TENON_API const tenon_tensor *tenon_weights_tensor(const tenon_weights *weights, int index);
/* Replaces a weight, and any that are tied to it, by `value`, whose elements are borrowed until the source is freed.
 * It may be called only before the source is used. That use fails if the name is unknown ("unknown-weight"), or if the
 * type or the shape differs. A later call for the same name wins. */
TENON_API tenon_status tenon_source_set_weight(tenon_source *source, const char *name, const tenon_tensor *value,
                                               tenon_error **error);

/* Lists the inputs as declared, with the options' shapes applied and its constants left out, and no outputs. No node is
 * checked. A port's rank is -1 where the model does not declare one. */
TENON_API tenon_status tenon_source_inputs(const tenon_source *source, const tenon_options *options,
                                           tenon_signature **signature, tenon_error **error);

/* The next five fail with the code "needs-shape" if an input has no rank, and with "needs-constant" if an input's value
 * decides the model's structure. Give it in the options, or use a specializer. */

/* Imports and type-checks the model. `signature` may be NULL. */
TENON_API tenon_status tenon_source_check(const tenon_source *source, const tenon_options *options,
                                          tenon_signature **signature, tenon_error **error);
/* The IR after the pass `after`: "import" for no pass, NULL for all. Large constants are left out unless `weights` is
 * set; with them, the text is itself a source model. Free it with tenon_text_free. */
TENON_API tenon_status tenon_source_ir(const tenon_source *source, const tenon_options *options, const char *after,
                                       bool weights, char **text, tenon_error **error);
/* Writes an artifact to `path`, as tenon_write_file would. */
TENON_API tenon_status tenon_source_compile_to_file(const tenon_source *source, const tenon_options *options,
                                                    const char *path, tenon_error **error);
/* Writes the model, its weights and the runtime to `folder` as C source that builds without Tenon. Its files and
 * identifiers start with `name`, or with "model" if that is NULL. A folder can hold several models. */
TENON_API tenon_status tenon_source_emit_c(const tenon_source *source, const tenon_options *options, const char *folder,
                                           const char *name, tenon_error **error);

/* What a model takes of a microcontroller, beside its code and its stack. */
typedef struct tenon_footprint {
    int64_t weight_bytes; /* of flash */
    int64_t memory_bytes; /* of RAM, in its NAME_memory */
    int64_t port_bytes;   /* of RAM, for the caller's inputs and outputs */
} tenon_footprint;

/* The same, and gives the footprint. It is all zeros unless the target is a microcontroller. */
TENON_API tenon_status tenon_source_emit_c_measured(const tenon_source *source, const tenon_options *options,
                                                    const char *folder, const char *name, tenon_footprint *footprint,
                                                    tenon_error **error);
/* Compiles and loads the model, leaving no file behind. It does not depend on the source afterwards. */
TENON_API tenon_status tenon_source_compile(const tenon_source *source, const tenon_options *options,
                                            tenon_model **model, tenon_error **error);

TENON_API void tenon_text_free(char *text);

/* ---- Files ---- */

/* Replaces `path` whole or not at all, keeping its permissions. It refuses a file that the source or the options have
 * read; either may be NULL. */
TENON_API tenon_status tenon_write_file(const char *path, const void *bytes, size_t size, const tenon_source *source,
                                        const tenon_options *options, tenon_error **error);

/* A private folder in $TMPDIR, such as each compilation makes. It is removed when it is freed, or when SIGHUP, SIGINT,
 * SIGQUIT or SIGTERM ends the process: while it exists, those that have their default action have a handler. After any
 * other end, the next compilation removes it. */
typedef struct tenon_scratch tenon_scratch;

TENON_API tenon_status tenon_scratch_create(tenon_scratch **scratch, tenon_error **error);
TENON_API const char *tenon_scratch_path(const tenon_scratch *scratch);
TENON_API void tenon_scratch_free(tenon_scratch *scratch);

/* ---- Running a source model on any inputs ---- */

/* Compiles a source model as its inputs demand, and keeps the results. Most models need one compilation. An input
 * that lacks a declared rank is compiled for its first shape, and then with each axis that has varied as a symbol. A
 * model whose structure an input decides gets another for each of its values. Any number of threads may use a
 * specializer at once. */
typedef struct tenon_specializer tenon_specializer;

/* Copies `options`, and compiles at once if that needs no input. Otherwise it copies the source, its weights and the
 * tuning records. Either way `source` may then be freed, and its files changed. */
TENON_API tenon_status tenon_specializer_create(const tenon_source *source, const tenon_options *options,
                                                tenon_specializer **specializer, tenon_error **error);
/* Frees its models too, as tenon_model_free does. */
TENON_API void tenon_specializer_free(tenon_specializer *specializer);

/* What a caller supplies, as tenon_source_inputs lists it. The specializer owns it. */
TENON_API const tenon_signature *tenon_specializer_inputs(const tenon_specializer *specializer);
/* The one model that serves all inputs, or NULL if the choice depends on them. The specializer owns it. */
TENON_API const tenon_model *tenon_specializer_model(const tenon_specializer *specializer);
/* Finds or compiles the model for `inputs`: a tensor for each port of tenon_specializer_inputs, in order. The
 * caller frees the model, and the specializer keeps the eight that were used last. It lacks the inputs that became
 * constants, so bind the others by name. For a sequence or an optional give one of its tensors, whose rank is all that
 * matters, or NULL if it has none. */
TENON_API tenon_status tenon_specializer_acquire(tenon_specializer *specializer, const tenon_tensor *const *inputs,
                                                 tenon_model **model, tenon_error **error);
/* The same, but the specializer owns the model, and so keeps it until it is freed itself. */
TENON_API tenon_status tenon_specializer_select(tenon_specializer *specializer, const tenon_tensor *const *inputs,
                                                const tenon_model **model, tenon_error **error);

/* The specializer's copies of the source's files, from which another process can make the same source; NULL past the
 * last. The first is the model. It has no location, and nor do an MXNet graph's weights. The rest are external data. */
TENON_API const void *tenon_specializer_file(const tenon_specializer *specializer, int index, const char **location,
                                             size_t *size);

/* ---- Tuning ---- */

/* Measures other ways to compute a model's kernels, and keeps records of those that are faster, for
 * tenon_options_set_tuning. Only one thread may use it at a time. */
typedef struct tenon_tuner tenon_tuner;

/* Borrows `source`, which must outlive it, and copies `options`, whose own records it does not use. It will time the
 * model on copies of `inputs`, a tensor for each port of tenon_source_inputs, and on `threads` threads (0 for the
 * default), until about `seconds` from now. It resumes from the records at `path`, if there are any; a file there that
 * it cannot resume from is an error with the code "cannot-resume". */
TENON_API tenon_status tenon_tuner_create(const tenon_source *source, const tenon_options *options,
                                          const tenon_tensor *const *inputs, int threads, double seconds,
                                          const char *path, tenon_tuner **tuner, tenon_error **error);
TENON_API void tenon_tuner_free(tenon_tuner *tuner);

/* Compiles and measures once, then replaces the file of records, whole or not at all. Call it until the tuner is done,
 * which it also is after a failure. Stopping sooner loses no record, but skips the check of the whole model's time. */
TENON_API tenon_status tenon_tuner_step(tenon_tuner *tuner, tenon_error **error);
TENON_API bool tenon_tuner_is_done(const tenon_tuner *tuner);
/* From 0 to 1. The options' progress callback may call it. */
TENON_API double tenon_tuner_progress(const tenon_tuner *tuner);

/* The numbers of distinct kernels with several candidates, of those that the records speed up, and of candidates left.
 */
TENON_API int tenon_tuner_kernel_count(const tenon_tuner *tuner);
TENON_API int tenon_tuner_improved_count(const tenon_tuner *tuner);
TENON_API int tenon_tuner_untried_count(const tenon_tuner *tuner);
/* The time of one run without the records and with them, as the last step measured; 0 before that. */
TENON_API double tenon_tuner_untuned_seconds(const tenon_tuner *tuner);
TENON_API double tenon_tuner_tuned_seconds(const tenon_tuner *tuner);

/* ---- Explaining ---- */

/* Makes one self-contained HTML page that shows what the compiler does with the model. Free it with tenon_text_free.
 * If the model is refused, the call fails, but `*page` still shows the error and the path to it; it is NULL only if no
 * page could be made. */
TENON_API tenon_status tenon_source_explain(const tenon_source *source, const tenon_options *options, char **page,
                                            tenon_error **error);
/* The same, with each kernel timed on `inputs`, a tensor for each port of tenon_source_inputs. */
TENON_API tenon_status tenon_source_explain_profiled(const tenon_source *source, const tenon_options *options,
                                                     const tenon_tensor *const *inputs, int threads, char **page,
                                                     tenon_error **error);

/* Measures, in about a tenth of a second, the roofline: what this machine can do per second on the threads of a context
 * that has run: arithmetic in the model's instruction set, the same in bfloat16 (0 if no step uses it), and bytes read
 * from as much memory as a run goes through. For a GPU's model, all are 0. */
TENON_API tenon_status tenon_measure_limits(const tenon_model *model, const tenon_context *context, double *flops,
                                            double *bfloat16_flops, double *bytes, tenon_error **error);

/* ---- Finding a wrong number ---- */

/* Compares a model, compiled with some options, with level 0 and with any reference tensors, and finds where the
 * outputs diverge or where NaN starts. Only one thread may use it at a time. */
typedef struct tenon_comparison tenon_comparison;

/* Borrows `source`, which must outlive it, and copies `options`. */
TENON_API tenon_status tenon_comparison_create(const tenon_source *source, const tenon_options *options,
                                               tenon_comparison **comparison, tenon_error **error);
TENON_API void tenon_comparison_free(tenon_comparison *comparison);

/* What an output or an intermediate value should be; a NULL name means the first output. `tensor` is borrowed. */
TENON_API tenon_status tenon_comparison_add_reference(tenon_comparison *comparison, const char *name,
                                                      const tenon_tensor *tensor, tenon_error **error);
/* A float may be off by absolute + relative * (its magnitude + its tensor's mean magnitude), and an integer by
 * `integer`. A negative number keeps the default. */
TENON_API void tenon_comparison_set_tolerance(tenon_comparison *comparison, double relative, double absolute,
                                              int64_t integer);
/* `inputs` has a tensor for each port of tenon_source_inputs. It fails only if the comparison could not be made. What
 * the functions below return is the comparison's, until it is run again or freed. */
TENON_API tenon_status tenon_comparison_run(tenon_comparison *comparison, const tenon_tensor *const *inputs,
                                            int threads, tenon_error **error);

/* NULL if all is well. Otherwise it names the layer, with the code "wrong-number", "not-a-number" or "not-finite". */
TENON_API const tenon_error *tenon_comparison_finding(const tenon_comparison *comparison);
/* The name of the value that is wrong, and the stage to blame: a pass, "schedules", "codegen", "import" or "rounding".
 * Each is empty where there is none. */
TENON_API const char *tenon_comparison_value(const tenon_comparison *comparison);
TENON_API const char *tenon_comparison_stage(const tenon_comparison *comparison);
/* The fewest layers found that show the finding, as IR text with weights. Free it with tenon_text_free. */
TENON_API tenon_status tenon_comparison_reproducer(tenon_comparison *comparison, char **text, tenon_error **error);
/* The reproducer's inputs, which have names; NULL past the last. */
TENON_API const tenon_tensor *tenon_comparison_reproducer_input(const tenon_comparison *comparison, int index);
/* What the wrong value should be, or NULL. */
TENON_API const tenon_tensor *tenon_comparison_expected(const tenon_comparison *comparison);

/* ---- The machine ---- */

typedef enum tenon_health {
    TENON_HEALTH_GOOD = 0,
    TENON_HEALTH_LACKING = 1, /* models compile and run without it */
    TENON_HEALTH_BROKEN = 2,  /* no model can be compiled */
} tenon_health;

/* `help` says how to fix it, or is empty. The strings last until it returns. */
typedef void (*tenon_finding)(void *user, const char *topic, tenon_health health, const char *finding,
                              const char *help);
/* Reports on the C compiler (that of `options`, which it tries on a tiny model), the CPU, threads, the cache and GPU
 * toolkits. What it finds does not make it fail. */
TENON_API tenon_status tenon_examine_machine(const tenon_options *options, tenon_finding report, void *user,
                                             tenon_error **error);

/* ---- Quantizing ---- */

/* Writes an ONNX model whose matmuls and convolutions are quantized. Only one thread may use it at a time. */
typedef struct tenon_quantizer tenon_quantizer;

/* Borrows `source`, which must outlive it, and copies `options`, which apply while the samples run. `mode` is "static",
 * which needs samples, "dynamic", "weights8" or "weights4". */
TENON_API tenon_status tenon_quantizer_create(const tenon_source *source, const tenon_options *options,
                                              const char *mode, tenon_quantizer **quantizer, tenon_error **error);
TENON_API void tenon_quantizer_free(tenon_quantizer *quantizer);

/* How static ranges are chosen: "minmax", "percentile", or the default, "mse". */
TENON_API tenon_status tenon_quantizer_set_calibration(tenon_quantizer *quantizer, const char *method,
                                                       tenon_error **error);
/* Leaves the noisiest layers in float until the error on every sample is no more than this, which may be infinite.
 * Without it, a model whose error is over 0.5 is refused with the code "inaccurate-quantization". */
TENON_API tenon_status tenon_quantizer_set_max_error(tenon_quantizer *quantizer, double max_error, tenon_error **error);
/* Leaves the layer of that name in float, if it would have been quantized. */
TENON_API tenon_status tenon_quantizer_skip_layer(tenon_quantizer *quantizer, const char *name, tenon_error **error);
/* Copies `inputs`, a tensor for each port of tenon_source_inputs. `name` is for messages. */
TENON_API tenon_status tenon_quantizer_add_sample(tenon_quantizer *quantizer, const char *name,
                                                  const tenon_tensor *const *inputs, tenon_error **error);
/* Does the work. `path` is written as tenon_write_file would. */
TENON_API tenon_status tenon_quantizer_write(tenon_quantizer *quantizer, const char *path, tenon_error **error);

/* Of what was written: the largest relative L2 error of any output on any one sample, or NaN if there are none. */
TENON_API double tenon_quantizer_error(const tenon_quantizer *quantizer);
/* The name of that sample, or NULL if there is no error. */
TENON_API const char *tenon_quantizer_worst_sample(const tenon_quantizer *quantizer);
TENON_API int tenon_quantizer_layer_count(const tenon_quantizer *quantizer);
/* The name of a layer, noisiest first, or NULL if `index` is out of range. Its noise is the relative error that
 * rounding adds to its matmul or convolution. Either pointer may be NULL. */
TENON_API const char *tenon_quantizer_layer(const tenon_quantizer *quantizer, int index, double *noise,
                                            bool *stays_float);

#ifdef __cplusplus
}
#endif

#endif
