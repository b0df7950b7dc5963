/* Memory from the system. Huge pages need a privilege that users lack, so there are none. */
#include "platform/memory.h"

#include "platform/windows/win32.h"

#include <malloc.h>

/* A mapped file cannot be removed or replaced, so a small one is read instead. */
enum { PAGE_BYTES = 4096, MAPPED_FROM = 16 << 20 };

void *memory_allocate_aligned(size_t alignment, size_t bytes) {
    return _aligned_malloc(bytes, alignment);
}

void memory_free_aligned(void *data) {
    _aligned_free(data);
}

int memory_map(size_t bytes, char **data) {
    char *mapping = VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!mapping)
        return ENOMEM;
    *data = mapping;
    return 0;
}

int memory_map_huge(size_t bytes, char **data) {
    return memory_map(bytes, data);
}

static int read_whole(HANDLE file, DWORD bytes, char **data) {
    char *copy;
    DWORD count;
    if (memory_map(bytes, &copy))
        return ENOMEM;
    if (!ReadFile(file, copy, bytes, &count, &(OVERLAPPED){0}) || count != bytes) {
        memory_unmap(copy, bytes);
        return EIO;
    }
    *data = copy;
    return 0;
}

int memory_map_file(FileHandle file, size_t bytes, char **data) {
    if (bytes < MAPPED_FROM)
        return read_whole((HANDLE)file, (DWORD)bytes, data);
    HANDLE section = CreateFileMappingW((HANDLE)file, NULL, PAGE_READONLY, 0, 0, NULL);
    if (!section)
        return last_problem();
    char *view = MapViewOfFile(section, FILE_MAP_READ, 0, 0, bytes);
    int problem = view ? 0 : last_problem();
    CloseHandle(section);
    if (view)
        *data = view;
    return problem;
}

void memory_unmap(char *data, size_t bytes) {
    (void)bytes;
    if (!UnmapViewOfFile(data))
        VirtualFree(data, 0, MEM_RELEASE);
}

void memory_prefer_huge_pages(char *data, size_t bytes) {
    (void)data, (void)bytes;
}

bool memory_discard(char *data, size_t bytes) {
    size_t before = -(uintptr_t)data % PAGE_BYTES;
    if (bytes < before + PAGE_BYTES)
        return false;
    size_t whole = (bytes - before) / PAGE_BYTES * PAGE_BYTES;
    VirtualAlloc(data + before, whole, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(data + before, whole); /* which takes pages that are not locked out of the working set */
    return true;
}
