/* The parts of a scatter that are the same on every processor. */
#ifndef TENON_SCHEDULE_SCATTER_H
#define TENON_SCHEDULE_SCATTER_H

#include "loop/lower.h"
#include "schedule/schedule.h"

/* Adds the stage that copies the input, and returns whether any updates may follow. */
bool scatter_copy(Kernel *kernel, const Schedules *schedules);
/* For a sum whose rounding errors could accumulate, adds a stage that zeroes a tensor to hold each element's error, and
 * returns it. Otherwise returns NULL. */
const Buffer *scatter_clear_rests(Kernel *kernel, const Schedules *schedules);

/* What an index names on an axis of `size`. A negative one counts from the end. */
typedef struct ScatterPlace {
    Expr position, is_inside;
    Sym size;
} ScatterPlace;

ScatterPlace scatter_place(Kernel *kernel, Sym step);
/* Opens a branch that is taken if index number `step` is in range, and returns the place that it names. */
Sym scatter_open_place(Kernel *kernel, Function *function, const Scope *outer, Sym step);
/* Applies the update at `from` to the output at `to`. */
void scatter_update(Kernel *kernel, Scope *scope, const Buffer *rests, const Index *from, Sym to);
/* Ends that branch. The other fails the run. */
void scatter_close_place(Kernel *kernel, Function *function);

#endif
