/* Zip archives, through libzip. libzip cannot report a member's offset, and copying members out would hold every weight
 * twice. So libzip reads the file through a callback, which notes where each member's first byte comes from. */
#include "codecs/native.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

typedef struct Reader {
    zip_t *zip;
    tenon_zip_member *members;
    /* libzip's view of the file. */
    const uint8_t *file;
    size_t size, position;
    zip_error_t error;
    uint8_t probe;
    const uint8_t *probed; /* what was last read into `probe` */
} Reader;

static void refuse(zip_error_t *error, tenon_reply *reply) {
    int code = zip_error_code_zip(error);
    reply->status = code == ZIP_ER_MEMORY  ? TENON_REPLY_OUT_OF_MEMORY
                    : code == ZIP_ER_NOZIP ? TENON_REPLY_TRUNCATED
                                           : TENON_REPLY_FAILED;
    snprintf(reply->reason, sizeof reply->reason, "%s", code ? zip_error_strerror(error) : "its size is wrong");
}

static zip_int64_t read_file(Reader *reader, void *data, zip_uint64_t length) {
    size_t left = reader->size - reader->position, count = length < left ? length : left;
    if (data == &reader->probe)
        reader->probed = reader->file + reader->position;
    memcpy(data, reader->file + reader->position, count);
    reader->position += count;
    return (zip_int64_t)count;
}

static zip_int64_t serve_file(void *user, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    Reader *reader = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return read_file(reader, data, length);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)reader->position;
    case ZIP_SOURCE_SEEK: {
        zip_int64_t position =
            zip_source_seek_compute_offset(reader->position, reader->size, data, length, &reader->error);
        reader->position = position < 0 ? reader->position : (size_t)position;
        return position < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->size = reader->size;
        ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&reader->error, data, length);
    default:
        return 0;
    }
}

static void close_reader(void *owner) {
    Reader *reader = owner;
    if (reader->zip)
        zip_discard(reader->zip);
    zip_error_fini(&reader->error);
    free(reader->members);
    free(reader);
}

static void list_members(Reader *reader, tenon_reply *reply) {
    reply->count = (size_t)zip_get_num_entries(reader->zip, 0);
    reply->items = reader->members = calloc(reply->count + 1, sizeof *reader->members);
    if (!reader->members)
        return;
    for (size_t i = 0; i < reply->count; i++) {
        zip_stat_t facts;
        if (zip_stat_index(reader->zip, i, ZIP_FL_ENC_RAW, &facts) != 0) {
            refuse(zip_get_error(reader->zip), reply);
            return;
        }
        bool is_stored = facts.comp_method == ZIP_CM_STORE && facts.encryption_method == ZIP_EM_NONE;
        reader->members[i] = (tenon_zip_member){facts.name, facts.size, is_stored};
    }
    reply->status = TENON_REPLY_OK;
}

void libzip_open(const void *file, size_t size, tenon_reply *reply) {
    reply->status = TENON_REPLY_OUT_OF_MEMORY;
    Reader *reader = reply->owner = malloc(sizeof *reader);
    if (!reader)
        return;
    *reader = (Reader){.file = file, .size = size};
    zip_error_init(&reader->error);
    reply->release = close_reader;
    zip_source_t *source = zip_source_function_create(serve_file, reader, &reader->error);
    reader->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &reader->error) : NULL;
    if (reader->zip) {
        list_members(reader, reply);
    } else {
        zip_source_free(source);
        refuse(&reader->error, reply);
    }
}

/* Reads a member only to find it in the file, and for libzip to check its CRC. */
static bool pass_over(Reader *reader, zip_file_t *stream, uint64_t size) {
    reader->probed = NULL;
    if (zip_fread(stream, &reader->probe, 1) != 1 || !reader->probed)
        return false;
    uint8_t chunk[1 << 14];
    for (uint64_t left = size - 1, count; left; left -= count) {
        count = left < sizeof chunk ? left : sizeof chunk;
        if (zip_fread(stream, chunk, count) != (zip_int64_t)count)
            return false;
    }
    return true;
}

void libzip_read(void *owner, size_t index, void *to, tenon_reply *reply) {
    Reader *reader = owner;
    uint64_t size = reader->members[index].size;
    zip_file_t *stream = zip_fopen_index(reader->zip, index, 0);
    if (!stream) {
        refuse(zip_get_error(reader->zip), reply);
        return;
    }
    bool is_read = to ? zip_fread(stream, to, size) == (zip_int64_t)size : pass_over(reader, stream, size);
    /* The checksum is compared only by a read that finds the end. */
    if (is_read && zip_fread(stream, &(char){0}, 1) == 0)
        *reply = (tenon_reply){.status = TENON_REPLY_OK, .items = to ? to : reader->probed, .count = size};
    else
        refuse(zip_file_get_error(stream), reply);
    zip_fclose(stream);
}

/* Adds the member that `parts` starts with, and returns how many parts it has, or 0. */
static size_t add_member(zip_t *zip, const tenon_zip_part *parts, size_t count) {
    zip_buffer_fragment_t *fragments = calloc(count, sizeof *fragments);
    if (!fragments)
        return 0;
    size_t taken = 0, filled = 0;
    for (; taken < count && !(taken && parts[taken].name); taken++)
        if (parts[taken].size)
            fragments[filled++] = (zip_buffer_fragment_t){(zip_uint8_t *)parts[taken].data, parts[taken].size};
    zip_source_t *source = zip_source_buffer_fragment(zip, fragments, filled, 0);
    free(fragments);
    zip_int64_t index = source ? zip_file_add(zip, parts->name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) {
        zip_source_free(source);
        return 0;
    }
    return zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 ? taken : 0;
}

static bool write_members(zip_source_t *buffer, const tenon_zip_part *parts, size_t count, tenon_reply *reply) {
    zip_t *zip = zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
    if (!zip)
        return false;
    zip_source_keep(buffer); /* or closing the archive would free it */
    size_t done = 0;
    for (size_t taken = 1; done < count && taken; done += taken)
        taken = add_member(zip, parts + done, count - done);
    if (done == count && zip_close(zip) == 0)
        return true;
    refuse(zip_get_error(zip), reply);
    zip_discard(zip);
    return false;
}

void libzip_write(const tenon_zip_part *parts, size_t count, tenon_reply *reply) {
    if (!count) { /* libzip writes nothing for an empty archive */
        static const uint8_t empty[22] = "PK\5\6";
        *reply = (tenon_reply){.status = TENON_REPLY_OK, .items = empty, .count = sizeof empty};
        return;
    }
    reply->status = TENON_REPLY_OUT_OF_MEMORY;
    zip_source_t *buffer = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_stat_t facts;
    if (buffer && write_members(buffer, parts, count, reply) && zip_source_stat(buffer, &facts) == 0 &&
        zip_source_open(buffer) == 0) {
        void *bytes = reply->owner = malloc(facts.size + 1);
        reply->release = free;
        if (bytes && zip_source_read(buffer, bytes, facts.size) == (zip_int64_t)facts.size)
            *reply = (tenon_reply){TENON_REPLY_OK, bytes, facts.size, bytes, free, ""};
        zip_source_close(buffer);
    }
    zip_source_free(buffer);
}
