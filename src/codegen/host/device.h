/* The statements that drive a GPU. On a CPU, the transfers write nothing. */
#ifndef TENON_CODEGEN_HOST_DEVICE_H
#define TENON_CODEGEN_HOST_DEVICE_H

#include "codegen/host/host.h"

/* An initialiser of a Place on a GPU. `offset` is NULL for the storage's own. */
const char *host_place(const Host *host, const Storage *storage, const char *offset);

/* On a GPU, a tensor is in device memory. The host fetches one before it reads it, and sends one that it has made. */
void host_fetch(Host *host, const Value *value);
void host_send(Host *host, const Value *value);
/* Brings an output to where the caller wants it. */
void host_deliver(Host *host, int number);
void host_reserve_on_device(Host *host, const Storage *storage, const char *bytes, bool keep);
/* Copies `from` to `skipped` bytes into `to`, on any target. */
void host_copy_bytes(Host *host, const Storage *to, const char *skipped, const Value *from, const char *bytes);

#endif
