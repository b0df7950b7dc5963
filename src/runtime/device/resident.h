/* The model on one device, which all its sessions there share. */
#ifndef TENON_RUNTIME_DEVICE_RESIDENT_H
#define TENON_RUNTIME_DEVICE_RESIDENT_H

#include "runtime/device/driver.h"

#include <pthread.h>

typedef struct Resident {
    Driver *driver;
    pthread_mutex_t lock; /* over the queue */
    Queue *queue;         /* for what no session does */
    struct Resident *next;
    void *weights[]; /* each segment */
} Resident;

/* Loads the kernels and the weights, unless that device has them. */
Resident *resident_find(const char *weights, int number, void *stream, AbiProblem *problem);
void residents_unload(void);
Address resident_weight(const Resident *resident, int64_t offset);
/* It may be of no bytes. */
void *resident_allocate(const Resident *resident, int64_t bytes, AbiProblem *problem);

#endif
