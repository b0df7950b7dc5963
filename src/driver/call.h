/* The wrapper around each public entry point: it provides an arena, catches out-of-memory, and makes the error. */
#ifndef TENON_DRIVER_CALL_H
#define TENON_DRIVER_CALL_H

#include "ir/graph.h"
#include "runtime/error.h"
#include "tenon/compiler.h"

typedef Status (*Work)(Context *context, void *data);

/* Runs `work` in a fresh context, which is freed afterwards, and turns its diagnostic into `*error`. The work may also
 * allocate from `kept`, unless that is NULL. */
tenon_status call_guarded(Work work, void *data, Arena *kept, tenon_error **error);

/* A second context, for an attempt that may be thrown away. It is freed with the first, or by attempt_end. */
Context *attempt_begin(Context *context);
void attempt_end(Context *attempt);

/* Makes a public function's error the context's, and frees it. Returns STATUS_FAILED. */
Status diagnose_error(Context *context, tenon_error *error);

/* Copies `text` for the caller, who frees it with tenon_text_free. */
MUST_CHECK Status hand_over_text(Context *context, const Text *text, char **copy);

/* NULL stays NULL. */
const char *copy_string(Arena *arena, const char *text);

#endif
