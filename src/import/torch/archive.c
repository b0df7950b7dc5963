/* Finds and reads the members of a zip archive. */
#include "import/torch/archive.h"

#include "base/map.h"
#include "tenon/codecs.h"

#include <string.h>

struct Archive {
    Context *context;
    const char *name, *folder;
    Span file;
    const tenon_codecs *codecs;
    tenon_reply directory;
    Map members;  /* name within the folder -> tenon_zip_member */
    Map borrowed; /* name within the folder -> Span */
};

static Status refuse_damage(Archive *archive, tenon_reply_status status, const char *what) {
    Diagnostic *diagnostic = &archive->context->diagnostic;
    if (status == TENON_REPLY_OUT_OF_MEMORY)
        return diagnose(diagnostic, "out-of-memory", "there is not enough memory to read '%s'", archive->name);
    if (status == TENON_REPLY_TRUNCATED)
        diagnose(diagnostic, "truncated-file", "'%s' is truncated: it starts as PyTorch's archives do, but has no end",
                 archive->name);
    else
        diagnose(diagnostic, "invalid-model", "'%s' is damaged: %s cannot be read", archive->name, what);
    return diagnose_help(diagnostic, "download or export it again");
}

/* NULL for a member outside the folder. */
static const char *name_at(const Archive *archive, size_t index) {
    const char *path = ((const tenon_zip_member *)archive->directory.items)[index].name;
    size_t skipped = strlen(archive->folder);
    return strncmp(path, archive->folder, skipped) ? NULL : path + skipped;
}

Status archive_open(Context *context, Span file, const char *name, Archive **result) {
    Arena *arena = context->arena;
    Archive *archive = *result = ARENA_NEW(arena, Archive);
    *archive = (Archive){context, name, "", file, tenon_get_codecs(), .members.arena = arena, .borrowed.arena = arena};
    tenon_reply *directory = &archive->directory;
    archive->codecs->open_zip(file.data, file.size, directory);
    if (directory->release)
        arena_defer(arena, directory->release, directory->owner);
    if (directory->status != TENON_REPLY_OK)
        return refuse_damage(archive, directory->status, "its directory");
    const tenon_zip_member *members = directory->items;
    const char *slash = directory->count ? strchr(members->name, '/') : NULL;
    if (slash)
        archive->folder = arena_string(arena, members->name, (size_t)(slash + 1 - members->name));
    for (size_t i = 0; i < directory->count; i++) {
        const char *member = name_at(archive, i);
        if (member && !archive_has(archive, member))
            map_put_string(&archive->members, member, &members[i]);
    }
    return STATUS_OK;
}

const char *archive_name(const Archive *archive) {
    return archive->name;
}

bool archive_has(const Archive *archive, const char *member) {
    return map_get_string(&archive->members, member);
}

const char *archive_find(const Archive *archive, const char *prefix, const char *suffix) {
    size_t ending = strlen(suffix);
    for (size_t i = 0; i < archive->directory.count; i++) {
        const char *member = name_at(archive, i);
        size_t length = member ? strlen(member) : 0;
        if (member && length >= strlen(prefix) + ending && !strncmp(member, prefix, strlen(prefix)) &&
            !strcmp(member + length - ending, suffix))
            return member;
    }
    return NULL;
}

static Status extract(Archive *archive, const char *name, bool may_borrow, Span *contents) {
    enum { BEST_DEFLATION = 1032 };
    const tenon_zip_member *members = archive->directory.items, *member = map_get_string(&archive->members, name);
    if (!member || member->size / BEST_DEFLATION > archive->file.size)
        return refuse_damage(archive, TENON_REPLY_FAILED, name);
    bool borrows = may_borrow && member->is_stored && member->size;
    void *copy = borrows ? NULL : arena_alloc(archive->context->arena, member->size + 1);
    tenon_reply reply = {0};
    archive->codecs->read_zip(archive->directory.owner, (size_t)(member - members), copy, &reply);
    if (reply.status != TENON_REPLY_OK)
        return refuse_damage(archive, reply.status, member->name);
    *contents = (Span){reply.items, member->size};
    return STATUS_OK;
}

Status archive_read(Archive *archive, const char *member, Span *contents) {
    return extract(archive, member, false, contents);
}

Status archive_borrow(Archive *archive, const char *member, Span *contents) {
    const Span *known = map_get_string(&archive->borrowed, member);
    if (known) {
        *contents = *known;
        return STATUS_OK;
    }
    TRY(extract(archive, member, true, contents));
    map_put_string(&archive->borrowed, member, arena_copy(archive->context->arena, contents, sizeof *contents));
    return STATUS_OK;
}
