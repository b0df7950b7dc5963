/* A strip is a few elements that one thread computes together, so that each access to memory moves them all.
 *
 * A schedule binds a variable to `first + lane`. The meaning is then lowered once, in an unrolled loop over `lane`,
 * after what it loads from consecutive, aligned places has been moved to local arrays. */
#ifndef TENON_SCHEDULE_GPU_STRIP_H
#define TENON_SCHEDULE_GPU_STRIP_H

#include "loop/lower.h"

enum { MOVE_BYTES = 16 }; /* the widest access; every buffer is aligned to it */

typedef struct Strip {
    Function *function;
    Scope *scope;
    Sym lane; /* the constant 0 if there is one element */
    int width;
} Strip;

/* Its scope is a new one within `outer`. */
Strip strip_create(Function *function, const Scope *outer, int width);
/* The widest power of two, up to `most`, that is known to divide `extent`. */
int strip_width(Sym extent, int most);
/* The place of the strip's element, if this is strip number `number` of an axis. */
Sym strip_place(const Strip *strip, Sym number);
/* Opens the loop over the lanes, and returns the scope in which to lower `meaning` there. */
Scope *strip_open(const Strip *strip, Expr meaning);
/* In each lane: buffer[offset] = meaning. */
void strip_store(const Strip *strip, const Buffer *buffer, Sym offset, Expr meaning);
/* Whether `meaning` is a copy of global memory of this type, or else zeros, that asynchronous moves can make. */
bool strip_is_copy(const Strip *strip, DType dtype, Expr meaning);
/* As strip_store, to shared memory. It starts asynchronous moves where it can. */
void strip_store_async(const Strip *strip, const Buffer *buffer, Sym offset, Expr meaning);
/* In each lane, combines a term of `reduction` into totals[lane]. */
void strip_accumulate(const Strip *strip, const Buffer *totals, ExprOp combine, Expr term);

#endif
