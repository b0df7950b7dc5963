/* One level of Strassen's algorithm, for large products with constant weights. */
#ifndef TENON_SCHEDULE_CPU_STRASSEN_H
#define TENON_SCHEDULE_CPU_STRASSEN_H

#include "schedule/cpu/product.h"

/* Cycles on one core; infinite if it does not apply. */
double strassen_cycles(const Target *target, const ProductSizes *sizes, TileShape tile);
void schedule_strassen(Kernel *kernel, Product *product, TileShape tile);

#endif
