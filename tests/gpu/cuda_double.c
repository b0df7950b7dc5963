/* A stand-in for libcuda.so.1, built against the toolkit's cuda.h. It is stricter than the real one.
 *
 * Device pointers cannot be read by the host, each allocation ends at a page that cannot be touched, and nothing that
 * is put on a stream happens before something waits for it. Kernels come from a library that the test has built from
 * the model's CUDA C or its PTX. A misuse aborts. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "libcuda: not %s\n", #condition), abort()))

/* The test sets the first and reads the second. */
struct {
    const char *kernels; /* with none, launches are only counted */
    long devices, architecture, version, memory, busy_device;
} double_settings = {NULL, 2, 90, 13000, 1L << 30, -1};
struct {
    long launches, graphs, replays, uploaded, downloaded, held, waits, ptx_loads, device, stream;
    long allocations, device_waits, updates;
} double_counts;

#define DEVICE_BIT (1ULL << 60)
enum { PAGE = 4096, MOST_THREADS = 1024, MOST_PARAMETERS = 64, STACK_BYTES = 64 << 10, MOST_ALLOCATIONS = 1024 };
enum { STATIC_SHARED_BYTES = 48 << 10, MOST_SHARED_BYTES = 99 << 10, MOST_COPIES = 64 };

static struct Allocation {
    char *start;
    size_t bytes;
} allocations[MOST_ALLOCATIONS], pinned[MOST_ALLOCATIONS];

struct CUmod_st {
    void *library;
    const char *ptx;
    struct CUfunc_st {
        void *code;
        long threads, parameters; /* as its PTX has them; 0 if it came from machine code */
        long shared_bytes;        /* that a launch may ask for */
    } functions[256];
    int count;
};

typedef struct Operation {
    CUfunction function; /* NULL for a copy */
    unsigned blocks, threads, shared_bytes;
    uint64_t parameters[MOST_PARAMETERS];
    void *to;
    const void *from;
    size_t bytes;
} Operation;

typedef struct Operations {
    Operation *at;
    int count;
} Operations;

static Operations pending; /* of all streams */
static _Thread_local int contexts;

/* Threads. */

struct {
    unsigned x;
} blockIdx, threadIdx;

static ucontext_t scheduler, fibers[MOST_THREADS];
static const char *waiting_at[MOST_THREADS]; /* NULL once it has ended */
static char contributions[2][MOST_THREADS][32];
static unsigned round_number;
static const Operation *running;

const void *double_meet(const char *instruction, const void *own, size_t bytes);
const void *double_meet(const char *instruction, const void *own, size_t bytes) {
    unsigned thread = threadIdx.x, half = round_number % 2;
    memcpy(contributions[half][thread], own, bytes);
    waiting_at[thread] = instruction;
    swapcontext(&fibers[thread], &scheduler);
    return contributions[half][thread / 32 * 32];
}

/* A cp.async spoils its destination at once, and delivers only when it is waited for. */
static struct Copies {
    struct Copy {
        void *to;
        const void *from;
        size_t bytes;
        long group;
    } at[MOST_COPIES];
    long count, groups;
} copies[MOST_THREADS];

void double_copy_async(void *to, const void *from, size_t bytes);
void double_copy_async(void *to, const void *from, size_t bytes) {
    struct Copies *own = &copies[threadIdx.x];
    REQUIRE(own->count < MOST_COPIES && ((uintptr_t)to | (uintptr_t)from) % bytes == 0);
    own->at[own->count++] = (struct Copy){memset(to, 0xff, bytes), from, bytes, own->groups};
}

void double_commit(void);
void double_commit(void) {
    copies[threadIdx.x].groups++;
}

void double_wait(long pending_groups);
void double_wait(long pending_groups) {
    struct Copies *own = &copies[threadIdx.x];
    long left = 0;
    for (const struct Copy *copy = own->at; copy < own->at + own->count; copy++) {
        if (copy->group < own->groups - pending_groups)
            memcpy(copy->to, copy->from, copy->bytes);
        else
            own->at[left++] = *copy;
    }
    own->count = left;
}

/* Dynamic shared memory, for kernels from PTX. */
static _Alignas(16) char shared_memory[MOST_SHARED_BYTES];

void *double_shared(uint64_t offset, size_t bytes);
void *double_shared(uint64_t offset, size_t bytes) {
    REQUIRE(offset % bytes == 0 && offset < running->shared_bytes && bytes <= running->shared_bytes - offset);
    return shared_memory + offset;
}

static void run_thread(void) {
#define EIGHT(X, first) \
    X(first), X(first + 1), X(first + 2), X(first + 3), X(first + 4), X(first + 5), X(first + 6), X(first + 7)
#define ALL(X) \
    EIGHT(X, 0), EIGHT(X, 8), EIGHT(X, 16), EIGHT(X, 24), EIGHT(X, 32), EIGHT(X, 40), EIGHT(X, 48), EIGHT(X, 56)
#define TYPE(i) uint64_t
#define VALUE(i) running->parameters[i]
    void (*kernel)(ALL(TYPE));
    memcpy((void *)&kernel, (const void *)&running->function->code, sizeof kernel);
    kernel(ALL(VALUE));
    REQUIRE(!copies[threadIdx.x].count);
    waiting_at[threadIdx.x] = NULL;
}

/* The order of the threads is reversed in each round, so that a missing barrier shows. */
static void run_block(void) {
    static char stacks[MOST_THREADS][STACK_BYTES];
    unsigned count = running->threads;
    memset(shared_memory, 0xff, running->shared_bytes);
    for (unsigned i = 0; i < count; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_BYTES};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], run_thread, 0);
    }
    do {
        round_number++;
        for (unsigned i = 0; i < count; i++) {
            threadIdx.x = round_number % 2 ? i : count - 1 - i;
            swapcontext(&scheduler, &fibers[threadIdx.x]);
        }
        for (unsigned i = 0; i < count; i++)
            REQUIRE(waiting_at[i] == waiting_at[0]);
    } while (waiting_at[0]);
}

/* Streams. */

static char *resolve(CUdeviceptr pointer, size_t bytes) {
    for (const struct Allocation *block = allocations; block < allocations + MOST_ALLOCATIONS; block++) {
        size_t offset = (pointer ^ DEVICE_BIT) - (uintptr_t)block->start;
        if (block->start && offset <= block->bytes && bytes <= block->bytes - offset)
            return block->start + offset;
    }
    REQUIRE(!"within an allocation");
    return NULL;
}

static void append(Operations *list, Operation operation) {
    Operation *grown = realloc(list->at, (size_t)(list->count + 1) * sizeof operation);
    REQUIRE(contexts && grown);
    list->at = grown;
    list->at[list->count++] = operation;
}

static CUresult enqueue(CUstream stream, Operation operation) {
    REQUIRE(stream);
    double_counts.stream = (long)stream;
    append(&pending, operation);
    return CUDA_SUCCESS;
}

static CUresult run_pending(void) {
    REQUIRE(contexts);
    for (Operation *operation = pending.at; operation < pending.at + pending.count; operation++) {
        for (int i = 0; i < MOST_PARAMETERS; i++)
            if (operation->parameters[i] >> 60 == 1)
                operation->parameters[i] = (uintptr_t)resolve(operation->parameters[i], 0);
        running = operation;
        for (blockIdx.x = 0; blockIdx.x < operation->blocks && operation->function->code; blockIdx.x++)
            run_block();
        if (operation->bytes)
            memcpy(operation->to, operation->from, operation->bytes);
    }
    pending.count = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    double_counts.device_waits++;
    return run_pending();
}

CUresult cuStreamSynchronize(CUstream hStream) {
    REQUIRE(hStream);
    double_counts.waits++;
    return run_pending();
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    REQUIRE(contexts && Flags == CU_STREAM_DEFAULT);
    *phStream = malloc(1);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    free(hStream);
    return CUDA_SUCCESS;
}

static Operation read_launch(const CUDA_KERNEL_NODE_PARAMS_v1 *node) {
    void **extra = node->extra;
    REQUIRE(node->gridDimX && node->gridDimY * node->gridDimZ * node->blockDimY * node->blockDimZ == 1);
    REQUIRE(node->sharedMemBytes <= node->func->shared_bytes);
    REQUIRE(!node->kernelParams && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER);
    REQUIRE(extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END);
    Operation launch = {.function = node->func,
                        .blocks = node->gridDimX,
                        .threads = node->blockDimX,
                        .shared_bytes = node->sharedMemBytes};
    size_t bytes = *(size_t *)extra[3];
    REQUIRE(bytes <= sizeof launch.parameters && launch.threads <= MOST_THREADS);
    REQUIRE(!node->func->threads ||
            (node->func->threads == launch.threads && (size_t)node->func->parameters * 8 == bytes));
    memcpy(launch.parameters, extra[1], bytes);
    return launch;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
    double_counts.launches++;
    return enqueue(hStream,
                   read_launch(&(CUDA_KERNEL_NODE_PARAMS_v1){f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
                                                             blockDimZ, sharedMemBytes, kernelParams, extra}));
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags) {
    Operations *nodes = calloc(1, sizeof *nodes);
    *phGraph = (CUgraph)nodes;
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/* A node's handle is its place in the chain. */
static CUgraphNode node_handle(int number) {
    static char handles[1 << 16];
    return (CUgraphNode)&handles[number];
}

/* Each node must follow the last. */
#undef cuGraphAddKernelNode /* the form that every driver has */
CUresult cuGraphAddKernelNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                              size_t numDependencies, const CUDA_KERNEL_NODE_PARAMS_v1 *nodeParams) {
    Operations *nodes = (Operations *)hGraph;
    REQUIRE(numDependencies == (nodes->count > 0) && (!nodes->count || *dependencies == node_handle(nodes->count - 1)));
    append(nodes, read_launch(nodeParams));
    *phGraphNode = node_handle(nodes->count - 1);
    return CUDA_SUCCESS;
}

static void append_all(Operations *to, const Operations *from) {
    for (int i = 0; i < from->count; i++)
        append(to, from->at[i]);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    Operations *copy = calloc(1, sizeof *copy);
    REQUIRE(!flags && copy);
    append_all(copy, (Operations *)hGraph);
    *phGraphExec = (CUgraphExec)copy;
    double_counts.graphs++;
    return CUDA_SUCCESS;
}

#undef cuGraphExecKernelNodeSetParams
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS_v1 *nodeParams) {
    Operations *nodes = (Operations *)hGraphExec;
    long number = (char *)hNode - (char *)node_handle(0);
    REQUIRE(contexts && number < nodes->count && nodes->at[number].function == nodeParams->func);
    nodes->at[number] = read_launch(nodeParams);
    double_counts.updates++;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    double_counts.stream = (long)hStream;
    double_counts.replays++;
    append_all(&pending, (Operations *)hGraphExec);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    free(((Operations *)hGraph)->at);
    free(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    double_counts.graphs--;
    return cuGraphDestroy((CUgraph)hGraphExec);
}

/* Each kernel takes a millisecond. */
CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    long *launches = calloc(1, sizeof *launches);
    *phEvent = (CUevent)launches;
    return Flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    *(long *)hEvent = double_counts.launches;
    return hStream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#undef cuEventElapsedTime /* the name that every driver has */
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    *pMilliseconds = (float)(*(long *)hEnd - *(long *)hStart);
    return pending.count ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return CUDA_SUCCESS;
}

/* Memory. */

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    REQUIRE(contexts && bytesize);
    if (bytesize > (size_t)(double_settings.memory - double_counts.held))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct Allocation *block = allocations;
    while (block->start)
        REQUIRE(++block < allocations + MOST_ALLOCATIONS);
    size_t room = round_up(bytesize, PAGE);
    char *pages = mmap(NULL, room + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && !mprotect(pages + room, PAGE, PROT_NONE));
    memset(pages, 0xff, room);
    *block = (struct Allocation){pages + room - round_up(bytesize, 16), bytesize};
    *dptr = (uintptr_t)block->start | DEVICE_BIT;
    double_counts.held += (long)bytesize;
    double_counts.allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    struct Allocation *block = allocations;
    while (((uintptr_t)block->start | DEVICE_BIT) != dptr)
        REQUIRE(++block < allocations + MOST_ALLOCATIONS);
    REQUIRE(contexts && !pending.count);
    munmap(block->start - (uintptr_t)block->start % PAGE, round_up(block->bytes, PAGE) + PAGE);
    double_counts.held -= (long)block->bytes;
    block->start = NULL;
    return CUDA_SUCCESS;
}

/* The pinned block that holds these bytes. With none, it finds a free entry. */
static struct Allocation *find_pinned(const void *start, size_t bytes) {
    struct Allocation *block = pinned;
    while ((uintptr_t)start < (uintptr_t)block->start ||
           (uintptr_t)start + bytes > (uintptr_t)block->start + block->bytes)
        REQUIRE(++block < pinned + MOST_ALLOCATIONS);
    return block;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    REQUIRE(contexts && !Flags);
    *pp = malloc(bytesize);
    *find_pinned(NULL, 0) = (struct Allocation){*pp, bytesize};
    double_counts.allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
    REQUIRE(contexts && !pending.count);
    *find_pinned(p, 1) = (struct Allocation){0};
    free(p);
    return CUDA_SUCCESS;
}

/* Only pinned memory is taken, and it is read as late as can be. */
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {
    find_pinned(srcHost, ByteCount);
    double_counts.uploaded += (long)ByteCount;
    return enqueue(hStream, (Operation){.to = resolve(dstDevice, ByteCount), .from = srcHost, .bytes = ByteCount});
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    find_pinned(dstHost, ByteCount);
    double_counts.downloaded += (long)ByteCount;
    return enqueue(hStream, (Operation){.to = dstHost, .from = resolve(srcDevice, ByteCount), .bytes = ByteCount});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    REQUIRE(dstDevice + ByteCount <= srcDevice || srcDevice + ByteCount <= dstDevice);
    return enqueue(
        hStream,
        (Operation){.to = resolve(dstDevice, ByteCount), .from = resolve(srcDevice, ByteCount), .bytes = ByteCount});
}

/* Modules. */

static long number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    REQUIRE(at);
    return strtol(at + strlen(label), NULL, 10);
}

/* Machine code serves only the GPU of this test's default settings. */
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    bool is_binary = !memcmp(image, "\177ELF", 4);
    REQUIRE(contexts && (uintptr_t)image % (is_binary ? 8 : 1) == 0);
    if (is_binary && (double_settings.architecture != 90 || double_settings.version < CUDA_VERSION / 1000 * 1000))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (!is_binary && number_after(image, "release ") > double_settings.version / 1000)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    REQUIRE(is_binary || number_after(image, ".target sm_") <= double_settings.architecture);
    *module = calloc(1, sizeof **module);
    REQUIRE(*module);
    (*module)->library = double_settings.kernels ? dlopen(double_settings.kernels, RTLD_NOW) : NULL;
    (*module)->ptx = is_binary ? NULL : image;
    double_counts.ptx_loads += !is_binary;
    REQUIRE((*module)->library || !double_settings.kernels);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    CUfunction function = *hfunc = &hmod->functions[hmod->count++];
    function->shared_bytes = STATIC_SHARED_BYTES;
    function->code = hmod->library ? dlsym(hmod->library, name) : NULL;
    char heading[64];
    snprintf(heading, sizeof heading, ".entry %s(", name);
    const char *entry = hmod->ptx ? strstr(hmod->ptx, heading) : NULL;
    if ((hmod->library && !function->code) || (hmod->ptx && !entry))
        return CUDA_ERROR_NOT_FOUND;
    function->threads = entry ? number_after(entry, ".maxntid ") : 0;
    for (const char *at = entry; at && (at = strstr(at + 1, ".param .u64")) && at < strchr(entry, ')');)
        function->parameters++;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    REQUIRE(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= MOST_SHARED_BYTES);
    hfunc->shared_bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    run_pending();
    if (hmod->library)
        dlclose(hmod->library);
    free(hmod);
    return CUDA_SUCCESS;
}

/* Devices. */

CUresult cuInit(unsigned Flags) {
    return Flags ? CUDA_ERROR_INVALID_VALUE : double_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = error ? "the double refuses" : "no error";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = (int)double_settings.version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = (int)double_settings.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal < double_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, (size_t)len, "Double %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    if (attrib == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) {
        *pi = MOST_SHARED_BYTES;
        return CUDA_SUCCESS;
    }
    bool is_major = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    REQUIRE(dev < double_settings.devices && (is_major || attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    *pi = (int)(is_major ? double_settings.architecture / 10 : double_settings.architecture % 10);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    *bytes = (size_t)double_settings.memory;
    return dev < double_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static char primary_contexts[8];

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    if (dev == double_settings.busy_device)
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    *pctx = (CUcontext)&primary_contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    double_counts.device = (char *)ctx - primary_contexts;
    contexts++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    REQUIRE(contexts-- > 0);
    *pctx = NULL;
    return CUDA_SUCCESS;
}
