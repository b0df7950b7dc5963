/* Handing an artifact's code to the dynamic loader.
 *
 * dlopen answers a name that it has seen with the code that it loaded then, whatever the file holds now. So it is
 * given a private copy, under a name that is not reused while the copy is loaded. */
#include "runtime/load/library.h"

#include "runtime/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int copy_range(int descriptor, const ElfImage *image, uint64_t offset, uint64_t bytes) {
    return file_write_at(descriptor, image->data + offset, bytes, (int64_t)offset);
}

/* Leaves a hole for the weights. Symbols come along, for debuggers and profilers. */
static int copy_code(int descriptor, const ElfImage *image, const Elf64_Shdr *weights) {
    const Elf64_Ehdr *header = &image->header;
    if (ftruncate(descriptor, (off_t)image->size))
        return errno;
    int problem = copy_range(descriptor, image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    for (int i = 0; i < header->e_phnum && !problem; i++) {
        Elf64_Phdr segment = elf_image_segment(image, i);
        if (segment.p_type == PT_LOAD)
            problem = copy_range(descriptor, image, segment.p_offset, segment.p_filesz);
    }
    for (int i = 0; i < header->e_shnum && !problem; i++) {
        Elf64_Shdr section = elf_image_section(image, i);
        if (!(section.sh_flags & SHF_ALLOC) && section.sh_type != SHT_NOBITS && section.sh_offset != weights->sh_offset)
            problem = copy_range(descriptor, image, section.sh_offset, section.sh_size);
    }
    return problem;
}

/* Takes over `descriptor`, which `path` names. */
static const char *load_copy(Library *library, int descriptor, const char *path, const ElfImage *image,
                             const Elf64_Shdr *weights) {
    int problem = copy_code(descriptor, image, weights);
    void *handle = problem ? NULL : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle) {
        *library = (Library){handle, descriptor};
        return NULL;
    }
    close(descriptor);
    return problem ? strerror(problem) : dlerror();
}

/* The name holds the descriptor's number, so the descriptor stays open. It holds the process's number too, since a
 * debugger would take /proc/self for its own. */
static bool load_from_memory(Library *library, const ElfImage *image, const Elf64_Shdr *weights) {
    char process[24] = {0}, path[64];
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        return false;
    int descriptor = memfd_create("tenon-model", MFD_CLOEXEC);
    if (descriptor < 0)
        return false;
    snprintf(path, sizeof path, "/proc/%s/fd/%d", process, descriptor);
    /* A program that closes descriptors that are not its own, as daemons do, frees a name that is still in use. */
    void *namesake = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!namesake)
        return !load_copy(library, descriptor, path, image, weights);
    dlclose(namesake);
    close(descriptor);
    return false;
}

static const char *load_from_temporary_file(Library *library, const ElfImage *image, const Elf64_Shdr *weights) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tenon-model-XXXXXX", file_temporary_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    const char *problem = load_copy(library, descriptor, path, image, weights);
    unlink(path);
    return problem;
}

const char *library_open(Library *library, const ElfImage *image, const Elf64_Shdr *weights) {
    return load_from_memory(library, image, weights) ? NULL : load_from_temporary_file(library, image, weights);
}

void *library_symbol(const Library *library, const char *name) {
    return dlsym(library->handle, name);
}

AbiEntry library_entry(const Library *library, const char *name) {
    void *symbol = library_symbol(library, name);
    AbiEntry entry;
    memcpy(&entry, &symbol, sizeof entry); /* ISO C has no cast from a data pointer to a function pointer */
    return entry;
}

void library_close(Library *library) {
    if (!library->handle)
        return;
    dlclose(library->handle);
    close(library->descriptor);
    library->handle = NULL;
}
