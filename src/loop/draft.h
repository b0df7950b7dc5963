/* A kernel's loops take a hundred times the memory of its nodes, and are needed only until they are printed. So they
 * are a draft: the Syms, Exprs and statements that are made while it is open live in an arena that is then freed. */
#ifndef TENON_LOOP_DRAFT_H
#define TENON_LOOP_DRAFT_H

#include "loop/evaluate.h"

typedef struct Draft {
    Pool *pool;
    int first_id; /* of what was made in it */
    Map exprs;    /* the pool's own, meanwhile */
    Map kept;     /* the copies made so far */
} Draft;

/* Drafts do not nest. */
Draft draft_open(Pool *pool, Arena *scratch);
/* What is made from here on lasts again. The draft's own can be read and kept until its arena is freed. */
void draft_close(Draft *draft);

/* Lasting copies from a closed draft; NULL gives NULL. They are not interned, so a later Sym of the same value may be
 * another pointer. */
Sym draft_keep_sym(Draft *draft, Sym sym);
void draft_keep_table(Draft *draft, Tabulation *table);

#endif
