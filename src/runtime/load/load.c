/* Loading, saving and freeing models. A file passes every check before the dynamic loader sees it. */
#include "platform/cpu.h"
#include "platform/replacement.h"
#include "platform/system.h"
#include "runtime/download.h"
#include "runtime/error.h"
#include "runtime/load/code.h"
#include "runtime/load/container.h"
#include "runtime/load/packing.h"
#include "runtime/model.h"
#include "runtime/read_files.h"
#include "runtime/routines/routine.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct Loader {
    const char *path;  /* for messages, and the file to read unless there are bytes */
    const void *bytes; /* or NULL */
    size_t size;
    bool is_inspecting; /* only read the description: load no code */
    bool maps;
    tenon_error **error;
    tenon_model *model;
    Container parts; /* filled in for an ELF file too, which has no range for its library */
    ElfImage image;  /* its data is NULL for a container */
} Loader;

static tenon_status refuse_damaged(const Loader *loader, const char *how) {
    return error_format(loader->error, "damaged-artifact", "copy or compile it again", "'%s' is %s", loader->path, how);
}

static tenon_status refuse_too_new(const Loader *loader) {
    return error_format(loader->error, "newer-artifact", "update Tenon, or compile the model again with this version",
                        "'%s' was compiled by a newer version of Tenon than this one, %s", loader->path, TENON_VERSION);
}

static tenon_status refuse_unreadable(const Loader *loader, const char *why) {
    return error_format(loader->error, "unreadable-file", NULL, "cannot read '%s': %s", loader->path, why);
}

/* `problem` is from one of the functions on a snapshot. */
static tenon_status check_reading(const Loader *loader, int problem) {
    if (problem == EBADMSG)
        return refuse_damaged(loader, "damaged: the checksum of its weights is wrong");
    if (problem == ENOMEM)
        return error_out_of_memory(loader->error);
    return problem ? refuse_unreadable(loader, strerror(problem)) : TENON_OK;
}

static tenon_status take_contents(Loader *loader) {
    Snapshot *snapshot = &loader->model->snapshot;
    if (loader->bytes)
        return check_reading(loader, snapshot_copy(snapshot, loader->bytes, loader->size));
    FileHandle file;
    int problem = file_open(loader->path, &file, &loader->size);
    if (problem)
        return refuse_unreadable(loader, file_problem_text(problem));
    if (!loader->size) {
        file_close(file);
        return refuse_unreadable(loader, "it is empty");
    }
    return check_reading(loader, (loader->maps ? snapshot_map : snapshot_read)(snapshot, file, loader->size));
}

static tenon_status refuse_foreign(const Loader *loader) {
    const ForeignFormat *download = failed_download(loader->model->snapshot.data, loader->model->snapshot.size);
    if (download)
        return error_format(loader->error, "not-an-artifact", download->help, "'%s' is not a compiled model: it is %s",
                            loader->path, download->name);
    return error_format(loader->error, "not-an-artifact", "compile it first: tenon compile MODEL -o model.so",
                        "'%s' is not a compiled model", loader->path);
}

static tenon_status refuse_system(const Loader *loader, int system) {
    return error_format(loader->error, "unsupported-system", "compile it again on this system, or for it with -mtriple",
                        "'%s' was compiled for %s, and this is %s", loader->path, system_name(system),
                        system_name(THIS_SYSTEM));
}

static tenon_status find_sections(Loader *loader) {
    Elf64_Shdr header, weights;
    switch (elf_image_open(&loader->image, loader->model->snapshot.data, loader->model->snapshot.size)) {
    case ELF_IMAGE_FOREIGN:
        return refuse_foreign(loader);
    case ELF_IMAGE_TRUNCATED:
        return refuse_damaged(loader, "truncated");
    case ELF_IMAGE_DAMAGED:
        return refuse_damaged(loader, "damaged: its ELF tables are inconsistent");
    case ELF_IMAGE_OK:
        break;
    }
    if (!elf_image_find_section(&loader->image, HEADER_SECTION, &header))
        return error_format(loader->error, "not-an-artifact",
                            "if llvm-strip removed the section, run it with --strip-all-gnu",
                            "'%s' is not a compiled model: it has no " HEADER_SECTION " section", loader->path);
    if (!elf_image_find_section(&loader->image, WEIGHTS_SECTION, &weights))
        return refuse_damaged(loader, "damaged: it has no " WEIGHTS_SECTION " section");
    loader->parts = (Container){.system = SYSTEM_LINUX,
                                .machine = loader->image.header.e_machine,
                                .header = {header.sh_offset, header.sh_size},
                                .weights = {weights.sh_offset, weights.sh_size}};
    return TENON_OK;
}

static tenon_status find_parts(Loader *loader) {
    const char *data = loader->model->snapshot.data;
    size_t size = loader->model->snapshot.size;
    Container *parts = &loader->parts;
    if (HAS_MAGIC(data, size, WASM_MAGIC))
        return refuse_system(loader, SYSTEM_WASM);
    if (!HAS_MAGIC(data, size, CONTAINER_MAGIC))
        return find_sections(loader);
    if (size < sizeof *parts)
        return refuse_damaged(loader, "truncated");
    memcpy(parts, data, sizeof *parts);
    if (parts->version > CONTAINER_VERSION)
        return refuse_too_new(loader);
    bool is_whole = range_is_within(parts->library, size) && range_is_within(parts->header, size) &&
                    range_is_within(parts->weights, size);
    return is_whole ? TENON_OK : refuse_damaged(loader, "truncated");
}

static tenon_status check_integrity(Loader *loader) {
    const char *header = loader->model->snapshot.data + loader->parts.header.offset;
    HeaderStart start;
    if (loader->parts.header.bytes < sizeof start || memcmp(header, HEADER_MAGIC, sizeof start.magic))
        return refuse_damaged(loader, "damaged: its header is not Tenon's");
    memcpy(&start, header, sizeof start);
    if (start.version > HEADER_VERSION)
        return refuse_too_new(loader);
    uint64_t checksum = loader->image.data ? elf_image_checksum(&loader->image, header, loader->parts.header.bytes)
                                           : container_checksum(&loader->parts, loader->model->snapshot.data);
    if (!start.version || start.reserved || start.checksum != checksum)
        return refuse_damaged(loader, "damaged: its checksum is wrong");
    return TENON_OK;
}

static tenon_status read_manifest(Loader *loader) {
    Manifest *manifest = &loader->model->manifest;
    ManifestStatus status =
        manifest_read(manifest, loader->model->snapshot.data + loader->parts.header.offset, loader->parts.header.bytes);
    if (status == MANIFEST_OUT_OF_MEMORY)
        return error_out_of_memory(loader->error);
    if (status == MANIFEST_TOO_NEW)
        return refuse_too_new(loader);
    if (status == MANIFEST_DAMAGED || manifest->weight_bytes != loader->parts.weights.bytes)
        return refuse_damaged(loader, "damaged: its header is inconsistent");
    return TENON_OK;
}

static tenon_status choose_variant(Loader *loader) {
    const char *help = "compile it again on this machine, or with a --target that this CPU supports";
    int machine = loader->parts.machine;
    if (loader->parts.system != THIS_SYSTEM)
        return refuse_system(loader, loader->parts.system);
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

static tenon_status take_weights(Loader *loader) {
    tenon_model *model = loader->model;
    int problem = snapshot_take_weights(&model->snapshot, loader->parts.weights.offset, loader->parts.weights.bytes,
                                        model->manifest.extents, model->manifest.extent_count);
    if (!problem && loader->is_inspecting) /* packing will not run, so check the sources now */
        problem = snapshot_make_whole(&model->snapshot);
    return check_reading(loader, problem);
}

static tenon_status place_weights(Loader *loader) {
    tenon_model *model = loader->model;
    size_t offset = loader->parts.weights.offset, bytes = loader->parts.weights.bytes;
    model->weights = model->snapshot.data + offset;
    if (offset % WEIGHTS_ALIGNMENT == 0)
        return TENON_OK;
    if (!block_reserve(&model->weights_copy, (int64_t)bytes + WEIGHTS_ALIGNMENT, false))
        return error_out_of_memory(loader->error);
    char *copy = model->weights_copy.data + -(uintptr_t)model->weights_copy.data % WEIGHTS_ALIGNMENT;
    model->weights = memcpy(copy, model->weights, bytes);
    return TENON_OK;
}

static tenon_status load_code(Loader *loader) {
    tenon_model *model = loader->model;
    const Container *parts = &loader->parts;
    const char *problem =
        loader->image.data
            ? code_load_elf(&model->library, &loader->image, parts->weights.offset)
            : code_load_whole(&model->library, model->snapshot.data + parts->library.offset, parts->library.bytes);
    if (problem)
        return error_format(loader->error, "unloadable-artifact", NULL, "cannot load the code of '%s': %s",
                            loader->path, problem);
    library_function(&model->library, model->variant->entry, (void *)&model->entry);
    model->routines = runtime_routines;
    const char *table = model->manifest.device_table;
    model->device = table ? library_symbol(&model->library, table) : NULL;
    return model->entry && (model->device || !table) ? TENON_OK
                                                     : refuse_damaged(loader, "damaged: its entry point is missing");
}

/* Only the sources of one packing need be in memory at a time. */
static int run_packing(tenon_model *model, const AbiPacking *packing) {
    const AbiWeight *end = packing->buffers + packing->buffer_count;
    int problem = 0;
    for (const AbiWeight *weight = packing->buffers; weight < end && !problem; weight++)
        if (!weight->is_packed)
            problem = snapshot_fetch(&model->snapshot, (uint64_t)weight->offset, (uint64_t)weight->bytes);
    if (!problem && !packing_run(model, packing))
        problem = ENOMEM;
    for (const AbiWeight *weight = packing->buffers; weight < end; weight++)
        if (weight->is_last_use)
            snapshot_release(&model->snapshot, (uint64_t)weight->offset, (uint64_t)weight->bytes);
    return problem;
}

static tenon_status pack_weights(Loader *loader) {
    tenon_model *model = loader->model;
    if (!model->variant->packed_bytes)
        return TENON_OK;
    const AbiPacking *packing = library_symbol(&model->library, model->variant->packings);
    if (!packing)
        return refuse_damaged(loader, "damaged: the code that packs its weights is missing");
    int problem = 0;
    uint64_t mode = cpu_enter_kernel_mode();
    for (; packing->task && !problem; packing++)
        problem = run_packing(model, packing);
    cpu_restore_mode(mode);
    return check_reading(loader, problem);
}

static tenon_status load(Loader loader, tenon_model **model) {
    static tenon_status (*const stages[])(Loader *) = {take_contents, find_parts,     check_integrity,
                                                       read_manifest, choose_variant, take_weights,
                                                       place_weights, load_code,      pack_weights};
    *model = NULL;
    loader.model = calloc(1, sizeof(tenon_model));
    if (!loader.model)
        return error_out_of_memory(loader.error);
    atomic_init(&loader.model->references, 1);
    snapshot_init(&loader.model->snapshot);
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

tenon_status tenon_model_load_mapped(const char *path, tenon_model **model, tenon_error **error) {
    if (!path || !model)
        return error_null_argument(error, __func__);
    return load((Loader){.path = path, .maps = true, .error = error}, model);
}

tenon_status tenon_model_load_bytes(const void *bytes, size_t size, tenon_model **model, tenon_error **error) {
    if (!bytes || !model)
        return error_null_argument(error, __func__);
    return load((Loader){.path = "<memory>", .bytes = bytes, .size = size, .error = error}, model);
}

const void *tenon_model_bytes(const tenon_model *model, size_t *size) {
    bool is_whole = !snapshot_make_whole((Snapshot *)&model->snapshot);
    *size = is_whole ? model->snapshot.size : 0;
    return is_whole ? model->snapshot.data : NULL;
}

bool tenon_is_artifact(const char *path) {
    char start[sizeof CONTAINER_MAGIC];
    return path && starts_as_artifact(start, file_read_start(path, start, sizeof start));
}

tenon_status tenon_model_save(const tenon_model *model, const char *path, tenon_error **error) {
    if (!model || !path)
        return error_null_argument(error, __func__);
    const char *lost = read_files_find(model->read, path);
    if (lost)
        return error_format(error, "output-is-input", "write to another path, such as model.so",
                            "writing '%s' would destroy '%s', which the model was compiled from", path, lost);
    size_t size;
    const void *bytes = tenon_model_bytes(model, &size);
    if (!bytes)
        return error_format(error, "damaged-artifact", "compile it again; the loaded model still runs",
                            "the model cannot be saved, because the file that it was loaded from has been overwritten");
    int problem = file_replace(path, bytes, size);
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
    block_free(&model->packed);
    manifest_free(&model->manifest);
    free(model->read);
    snapshot_free(&model->snapshot);
    free(model);
}
