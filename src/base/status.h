/* Status codes, and the diagnostic that says why something failed. */
#ifndef TENON_BASE_STATUS_H
#define TENON_BASE_STATUS_H

#include "base/arena.h"

typedef enum { STATUS_OK, STATUS_FAILED } Status;

#define MUST_CHECK __attribute__((warn_unused_result))
#define TRY(call)                 \
    do {                          \
        if ((call) != STATUS_OK)  \
            return STATUS_FAILED; \
    } while (0)

/* Fixed in size, so that it can report a lack of memory. It reads as
 *     error[CODE]: OP 'LAYER': MESSAGE
 *       help: HELP */
typedef struct Diagnostic {
    char code[32];   /* stable, such as "shape-mismatch" */
    char layer[256]; /* the node's name in the user's model, or empty */
    char op[64];     /* its operator there, or empty */
    char message[2048];
    char help[512];
    /* These live in the arena of the work that failed, and may be NULL. */
    const struct ErrorTrace *trace;
    struct Diagnostic *next; /* another error, independent of this one */
} Diagnostic;

/* Replaces what `diagnostic` held. Both return STATUS_FAILED. */
Status diagnose(Diagnostic *diagnostic, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Adds the fix to the failure just diagnosed. */
Status diagnose_help(Diagnostic *diagnostic, const char *format, ...) PRINTF_LIKE(2, 3);
/* Restates the failure just diagnosed as a bug in Tenon. `stage` is such as "the pass 'layout'". */
Status diagnose_internal(Diagnostic *diagnostic, const char *stage);

#endif
