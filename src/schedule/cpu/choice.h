/* The ways to compute a product, ranked by the cost model. */
#ifndef TENON_SCHEDULE_CPU_CHOICE_H
#define TENON_SCHEDULE_CPU_CHOICE_H

#include "schedule/cpu/product.h"

typedef enum {
    METHOD_DIRECT,
    METHOD_BFLOAT16,
    METHOD_STRASSEN,
    METHOD_WINOGRAD_2,
    METHOD_WINOGRAD_4,
    METHOD_INT8,
    METHOD_NARROW,
    METHOD_COUNT
} Method;

typedef struct Choice {
    Method method;
    TileShape tile;
    double cycles;
} Choice;

typedef LIST(Choice) Choices;

/* All that apply at the kernel's level, best first. There is always one. */
Choices choices_rank(const Kernel *kernel, const Product *product);
void schedule_choice(Kernel *kernel, Product *product, const Choice *choice);

#endif
