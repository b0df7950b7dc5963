/* The process-wide thread pool. All models share it, and each run borrows a whole team from it. */
#ifndef TENON_RUNTIME_CONTEXT_POOL_H
#define TENON_RUNTIME_CONTEXT_POOL_H

#include "runtime/context/team.h"

/* Lends a team of `size` threads, counting the caller. Returns NULL, and the caller should work alone, if other teams
 * are at work and the cores would not hold this one too. */
Team *pool_borrow(int size);
void pool_return(Team *team);

#endif
