/* A context, as the runtime's own files see it. */
#ifndef TENON_RUNTIME_CONTEXT_CONTEXT_H
#define TENON_RUNTIME_CONTEXT_CONTEXT_H

#include "runtime/context/lines.h"
#include "runtime/context/team.h"
#include "runtime/model.h"
#include "runtime/strings.h"
#include "runtime/tensor_bytes.h"

typedef struct Output {
    int64_t *dims;
    bool has_dims;
    char *data; /* where the last run put it */
    size_t bytes;
    char *given; /* the caller's buffer, or NULL */
    size_t given_bytes;
    bool is_offered; /* `own` is used if `given` is too small */
    Block own;
    struct State *state; /* that it becomes, or NULL */
    bool is_on_device;
    int64_t count; /* of a sequence or an optional, whose data is an array of tenon_element */
} Output;

/* The state of an input that an output is tied to, such as a KV cache. */
typedef struct State {
    Output *source; /* NULL for a plain input */
    Block held;     /* its value; a run that does not append in place swaps it with the output's own block */
    Lines lines;    /* how `held` is laid out, if it has room to grow; otherwise its data is NULL */
    Lines next;     /* the same for what this run has written */
    bool is_blank;  /* the next run starts anew */
} State;

/* The first axis that has a symbol, and so decides its size. */
typedef struct SymbolSource {
    int input, axis;
} SymbolSource;

typedef AbiStepTotal StepTotal;

/* The part of a context that only a GPU model has. */
typedef struct ContextDevice {
    AbiDeviceRun run;
    AbiBuffer *inputs, *outputs;
    Block *mirrors; /* host mirrors; input i is on the device if it is bound to mirrors[i] */
} ContextDevice;

/* Whether the artifact has a pool of outputs, and keeps states on its device. */
static inline bool device_keeps_memory(const AbiDevice *device) {
    return device->size > offsetof(AbiDevice, gather_state);
}

struct tenon_context {
    AbiRun run; /* first, so that a service finds the context from it */
    tenon_model *model;
    const Manifest *manifest;
    int threads;
    int64_t *dims;     /* of every port, placed as in the manifest */
    AbiTensor *inputs; /* one with no data is unbound */
    Output *outputs;
    State *states; /* one for each input */
    Block *tables; /* one for each input; holds the AbiTable of a sequence or an optional */
    SymbolSource *sources;
    Block *slots;
    int slot_count;
    Block scratch;
    size_t scratch_stride;
    StringTable strings;
    ContextDevice *device; /* NULL until it is needed */
    StepTotal *totals;
    int64_t *tasks; /* of each step, while profiling */
    bool is_profiling;
    uint64_t seed;
    uint64_t *turns; /* how often each step has called its routine since the seed was set */
    /* Only during a run. */
    Team *team;
    tenon_error **error;
    bool has_failed;
};

extern const AbiServices context_services;

/* Checks what cannot be checked one binding at a time: that every input is bound, that symbols agree, and that no
 * buffers overlap. */
tenon_status context_check_bindings(const tenon_context *context, tenon_error **error);

/* Before a run, moves the inputs' strings into the context's table. After one, replaces NULL in the outputs with "". */
tenon_status context_admit_strings(tenon_context *context, tenon_error **error);
tenon_status context_release_strings(tenon_context *context, tenon_error **error);
/* Fails unless a tensor of this type and shape can be bound to input `index`. */
tenon_status context_check_input(const tenon_context *context, int index, tenon_dtype dtype, int rank,
                                 const int64_t *dims, tenon_error **error);

/* Before a run: opens the device, if the model needs one, and tells it where the ports are. */
tenon_status context_start_device(tenon_context *context, tenon_error **error);
/* After a run that failed: raises the device's reason, and returns whether it had one. */
bool context_report_device(const tenon_context *context, tenon_error **error);
void context_free_device(tenon_context *context);
tenon_status device_raise(const AbiProblem *problem, tenon_error **error);

/* The state of an input if its value is on the device, and the host's copy is stale; else NULL. */
AbiState *device_state(const tenon_context *context, int input);
/* After a run, leaves a state on the device, if the model can. */
void device_advance_state(const tenon_context *context, int input);
/* Brings the host's copy of a state up to date, and makes it dense. */
tenon_status device_fetch_state(const tenon_context *context, int input, tenon_error **error);
/* The same, and the state then leaves the device. A blank one is only dropped, which cannot fail. */
tenon_status device_evict_state(const tenon_context *context, int input, tenon_error **error);
/* Reorders the first axis of a state that is on the device, and has no room along that axis. */
tenon_status device_reorder_state(tenon_context *context, int input, int64_t count, const int64_t *indices,
                                  tenon_error **error);

/* Binds the states that the model has of its own. */
tenon_status context_bind_own_states(tenon_context *context, tenon_error **error);
/* Where an output that continues an input goes, if it is that input's state: in place if there is room, and otherwise
 * in a new block with room. `past` is the input. Returns NULL if memory has run out. */
const Lines *state_extend(State *state, const Lines *past, int64_t rows);
/* Makes the state dense. */
void state_compact(State *state);
/* The same, in host memory, for the user to read. Returns false if its device has failed. */
bool state_expose(const tenon_context *context, State *state);
/* Before a run: fills the states that are blank. */
tenon_status context_prepare_states(tenon_context *context, tenon_error **error);
/* After one: makes the outputs that are states the next inputs, all or none. */
tenon_status context_advance_states(tenon_context *context, tenon_error **error);

/* The input as lines along `axis`, which is the one that it has room on, if it has any. */
Lines context_input_lines(const tenon_context *context, int index, int axis);
int64_t *context_input_dims(const tenon_context *context, int index);

/* Checks a tensor for input `index`. `*data` is not NULL afterwards, even if there are no elements. */
tenon_status context_check_tensor(const tenon_context *context, int index, tenon_dtype dtype, int rank,
                                  const int64_t *dims, const void **data, const char *caller, tenon_error **error);
/* Unbinds input `index`, and fails unless it exists and is a tensor or, with `is_table`, a sequence or an optional. */
tenon_status context_unbind(tenon_context *context, int index, bool is_table, tenon_error **error);
/* Copies a sequence or an optional into the output's own memory. Returns false if memory has run out. */
bool output_take_table(Output *output, tenon_dtype dtype, const AbiTable *table);

typedef struct TypeText {
    char text[320];
} TypeText;

/* Such as "float32[1, 3]", cut short if it is very long. */
TypeText tensor_type_text(tenon_dtype dtype, int rank, const int64_t *dims);

#endif
