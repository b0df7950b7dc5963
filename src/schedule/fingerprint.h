/* A hash of all that decides a kernel's speed: its ops, attributes, types and shapes, and which operands are
 * constant. */
#ifndef TENON_SCHEDULE_FINGERPRINT_H
#define TENON_SCHEDULE_FINGERPRINT_H

#include "schedule/kernel.h"

/* No name or weight affects it. Users' tuning records are keyed on it, so changing how it is made orphans them. */
uint64_t kernel_fingerprint(const Kernel *kernel);

#endif
