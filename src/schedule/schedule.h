/* Chooses the kind of schedule that a kernel needs, on any processor. */
#ifndef TENON_SCHEDULE_SCHEDULE_H
#define TENON_SCHEDULE_SCHEDULE_H

#include "schedule/kernel.h"

/* What a kind of processor supplies. Each adds stages to the kernel. */
typedef struct Schedules {
    /* destination[offset] = the table's element, for each of its indices */
    void (*map)(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset, const char *purpose);
    /* Returns false if the plain meaning of the kernel's contraction should be run instead. */
    bool (*contraction)(Kernel *kernel);
    /* The same, where the result pools the contraction's epilogue. It may be NULL. */
    bool (*pooled)(Kernel *kernel);
    void (*scan)(Kernel *kernel);
    void (*scatter)(Kernel *kernel);
    /* Copies the `count` whole elements of the kernel's output to `packed`, where several share a byte. */
    void (*pack)(Kernel *kernel, const Buffer *packed, Sym count);
    /* For Kernel.read_packed. */
    Expr (*read_packed)(Kernel *kernel, const Node *matmul, const Index *index);
    /* If it is NULL, the host calls the routine. */
    void (*top_k)(Kernel *kernel);
    /* Comes before all the others. It may be NULL. */
    void (*prepare)(Kernel *kernel);
} Schedules;

/* Fills in the kernel's stages. */
void schedule_kernel(Kernel *kernel, const Schedules *schedules);

#endif
