/* The schedules of a core with no vectors, no cache and little memory. */
#ifndef TENON_SCHEDULE_MICROCONTROLLER_SCHEDULE_H
#define TENON_SCHEDULE_MICROCONTROLLER_SCHEDULE_H

#include "schedule/schedule.h"

extern const Schedules microcontroller_schedules;

#endif
