/* Loading, saving and freeing models. A file passes every check before the dynamic loader sees it. */
#include "runtime/cpu.h"
#include "runtime/download.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/model.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct Loader {
    const char *path;  /* for messages, and the file to map unless there are bytes */
    const void *bytes; /* or NULL */
    size_t size;
    bool is_inspecting; /* so no code is loaded */
    tenon_error **error;
    tenon_model *model;
    Image image;
    Elf64_Shdr header, weights;
} Loader;

static tenon_status refuse_damaged(const Loader *loader, const char *how) {
    return error_format(loader->error, "damaged-artifact", "copy or compile it again", "'%s' is %s", loader->path, how);
}

static tenon_status refuse_too_new(const Loader *loader) {
    return error_format(loader->error, "newer-artifact", "update Tenon, or compile the model again with this version",
                        "'%s' was compiled by a newer version of Tenon than this one, %s", loader->path, TENON_VERSION);
}

/* O_NONBLOCK keeps a named pipe from hanging the caller. */
static int open_for_reading(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Returns why the file could not be mapped, or NULL. */
static const char *map_descriptor(tenon_model *model, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status))
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
    if (!status.st_size)
        return "it is empty";
    void *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file == MAP_FAILED)
        return strerror(errno);
    model->file = file;
    model->file_bytes = (size_t)status.st_size;
    return NULL;
}

static tenon_status map_file(Loader *loader) {
    int descriptor = open_for_reading(loader->path);
    const char *problem = descriptor < 0 ? strerror(errno) : map_descriptor(loader->model, descriptor);
    if (descriptor >= 0)
        close(descriptor);
    if (problem)
        return error_format(loader->error, "unreadable-file", NULL, "cannot read '%s': %s", loader->path, problem);
    return TENON_OK;
}

static tenon_status copy_bytes(Loader *loader) {
    tenon_model *model = loader->model;
    size_t room = loader->size ? loader->size : 1;
    void *file = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (file == MAP_FAILED)
        return error_out_of_memory(loader->error);
    madvise(file, room, MADV_HUGEPAGE);
    model->file = memcpy(file, loader->bytes, loader->size);
    model->file_bytes = room;
    mprotect(file, room, PROT_READ);
    return TENON_OK;
}

static tenon_status take_contents(Loader *loader) {
    return loader->bytes ? copy_bytes(loader) : map_file(loader);
}

static tenon_status refuse_foreign(const Loader *loader) {
    const ForeignFormat *download = failed_download(loader->model->file, loader->model->file_bytes);
    if (download)
        return error_format(loader->error, "not-an-artifact", download->help, "'%s' is not a compiled model: it is %s",
                            loader->path, download->name);
    return error_format(loader->error, "not-an-artifact", "compile it first: tenon compile MODEL -o model.so",
                        "'%s' is not a compiled model", loader->path);
}

static tenon_status find_sections(Loader *loader) {
    switch (image_open(&loader->image, loader->model->file, loader->model->file_bytes)) {
    case IMAGE_FOREIGN:
        return refuse_foreign(loader);
    case IMAGE_TRUNCATED:
        return refuse_damaged(loader, "truncated");
    case IMAGE_DAMAGED:
        return refuse_damaged(loader, "damaged: its ELF tables are inconsistent");
    case IMAGE_OK:
        break;
    }
    if (!image_find_section(&loader->image, HEADER_SECTION, &loader->header))
        return error_format(loader->error, "not-an-artifact",
                            "if llvm-strip removed the section, run it with --strip-all-gnu",
                            "'%s' is not a compiled model: it has no " HEADER_SECTION " section", loader->path);
    if (!image_find_section(&loader->image, WEIGHTS_SECTION, &loader->weights))
        return refuse_damaged(loader, "damaged: it has no " WEIGHTS_SECTION " section");
    return TENON_OK;
}

static tenon_status check_integrity(Loader *loader) {
    const char *header = loader->image.data + loader->header.sh_offset;
    HeaderStart start;
    if (loader->header.sh_size < sizeof start || memcmp(header, HEADER_MAGIC, sizeof start.magic))
        return refuse_damaged(loader, "damaged: its header is not Tenon's");
    memcpy(&start, header, sizeof start);
    if (start.version > HEADER_VERSION)
        return refuse_too_new(loader);
    if (start.version != HEADER_VERSION || start.reserved ||
        start.checksum != image_checksum(&loader->image, header, loader->header.sh_size))
        return refuse_damaged(loader, "damaged: its checksum is wrong");
    return TENON_OK;
}

static tenon_status read_manifest(Loader *loader) {
    Manifest *manifest = &loader->model->manifest;
    ManifestStatus status =
        manifest_read(manifest, loader->image.data + loader->header.sh_offset, loader->header.sh_size);
    if (status == MANIFEST_OUT_OF_MEMORY)
        return error_out_of_memory(loader->error);
    if (status == MANIFEST_TOO_NEW)
        return refuse_too_new(loader);
    if (status == MANIFEST_DAMAGED || manifest->weight_bytes != loader->weights.sh_size)
        return refuse_damaged(loader, "damaged: its header is inconsistent");
    return TENON_OK;
}

static tenon_status choose_variant(Loader *loader) {
    const char *help = "compile it again on this machine, or with a --target that this CPU supports";
    int machine = loader->image.header.e_machine;
    if (machine != THIS_ARCHITECTURE)
        return error_format(loader->error, "unsupported-cpu", help, "'%s' was compiled for %s, and this CPU is %s",
                            loader->path, architecture_name(machine), architecture_name(THIS_ARCHITECTURE));
    uint64_t missing;
    loader->model->variant = manifest_choose_variant(&loader->model->manifest, &missing);
    if (loader->model->variant)
        return TENON_OK;
    const char *feature = cpu_feature_name(missing & -missing);
    if (!feature)
        return refuse_too_new(loader);
    return error_format(loader->error, "unsupported-cpu", help, "'%s' needs %s, which this CPU lacks", loader->path,
                        feature);
}

static tenon_status place_weights(Loader *loader) {
    tenon_model *model = loader->model;
    size_t offset = loader->weights.sh_offset, bytes = loader->weights.sh_size;
    model->weights = model->file + offset;
    if (offset % WEIGHTS_ALIGNMENT == 0) {
        /* Where the file system can, this maps them on huge pages. */
        if (offset % HUGE_PAGE_BYTES == 0)
            madvise(model->file, model->file_bytes, MADV_HUGEPAGE);
        return TENON_OK;
    }
    if (!block_reserve(&model->weights_copy, (int64_t)bytes + WEIGHTS_ALIGNMENT, false))
        return error_out_of_memory(loader->error);
    char *copy = model->weights_copy.data + -(uintptr_t)model->weights_copy.data % WEIGHTS_ALIGNMENT;
    model->weights = memcpy(copy, model->weights, bytes);
    return TENON_OK;
}

static tenon_status load_code(Loader *loader) {
    tenon_model *model = loader->model;
    const char *problem = library_open(&model->library, &loader->image, &loader->weights);
    if (problem)
        return error_format(loader->error, "unloadable-artifact", NULL, "cannot load the code of '%s': %s",
                            loader->path, problem);
    model->entry = library_entry(&model->library, model->variant->entry);
    const char *table = model->manifest.device_table;
    model->device = table ? library_symbol(&model->library, table) : NULL;
    return model->entry && (model->device || !table) ? TENON_OK
                                                     : refuse_damaged(loader, "damaged: its entry point is missing");
}

static tenon_status load(Loader loader, tenon_model **model) {
    static tenon_status (*const stages[])(Loader *) = {take_contents,  find_sections, check_integrity, read_manifest,
                                                       choose_variant, place_weights, load_code};
    *model = NULL;
    loader.model = calloc(1, sizeof(tenon_model));
    if (!loader.model)
        return error_out_of_memory(loader.error);
    atomic_init(&loader.model->references, 1);
    for (size_t i = 0; i < sizeof stages / sizeof stages[0]; i++) {
        if (loader.is_inspecting && stages[i] == load_code)
            break;
        if (stages[i](&loader) != TENON_OK) {
            tenon_model_free(loader.model);
            return TENON_FAILED;
        }
    }
    *model = loader.model;
    return TENON_OK;
}

tenon_status tenon_model_load(const char *path, tenon_model **model, tenon_error **error) {
    if (!path || !model)
        return error_null_argument(error, __func__);
    return load((Loader){.path = path, .error = error}, model);
}

tenon_status tenon_model_inspect(const char *path, tenon_model **model, tenon_error **error) {
    if (!path || !model)
        return error_null_argument(error, __func__);
    return load((Loader){.path = path, .is_inspecting = true, .error = error}, model);
}

tenon_status tenon_model_load_bytes(const void *bytes, size_t size, tenon_model **model, tenon_error **error) {
    if (!bytes || !model)
        return error_null_argument(error, __func__);
    return load((Loader){.path = "<memory>", .bytes = bytes, .size = size, .error = error}, model);
}

const void *tenon_model_bytes(const tenon_model *model, size_t *size) {
    *size = model->file_bytes;
    return model->file;
}

bool tenon_is_artifact(const char *path) {
    struct stat status;
    int descriptor = path && !stat(path, &status) && S_ISREG(status.st_mode) ? open_for_reading(path) : -1;
    if (descriptor < 0)
        return false;
    char magic[SELFMAG];
    bool is_elf = !file_read_at(descriptor, magic, sizeof magic, 0) && !memcmp(magic, ELFMAG, sizeof magic);
    close(descriptor);
    return is_elf;
}

tenon_status tenon_model_save(const tenon_model *model, const char *path, tenon_error **error) {
    if (!model || !path)
        return error_null_argument(error, __func__);
    const char *lost = read_files_find(model->read, path);
    if (lost)
        return error_format(error, "output-is-input", "write to another path, such as model.so",
                            "writing '%s' would destroy '%s', which the model was compiled from", path, lost);
    int problem = file_replace(path, model->file, model->file_bytes);
    if (problem)
        return error_format(error, "unwritable-file", NULL, "cannot write '%s': %s", path, file_problem_text(problem));
    return TENON_OK;
}

void tenon_model_free(tenon_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    if (model->device)
        model->device->unload();
    library_close(&model->library);
    block_free(&model->weights_copy);
    manifest_free(&model->manifest);
    if (model->file)
        munmap(model->file, model->file_bytes);
    free(model->read);
    free(model);
}
