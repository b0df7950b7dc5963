/* The libraries through which Tenon reads and writes zip archives, JSON and images. Link with -ltenon.
 *
 * A build with CMake uses libzip and Jansson. The binding of a language that has its own can supply those instead, as
 * the Python package does, and then needs no C library. Other programs have no use for this header, and its structures
 * may change with any release. */
#ifndef TENON_CODECS_H
#define TENON_CODECS_H

#include "tenon/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tenon_reply_status {
    TENON_REPLY_FAILED, /* mostly because the data is damaged */
    TENON_REPLY_OK,
    TENON_REPLY_TRUNCATED,
    TENON_REPLY_OUT_OF_MEMORY,
    TENON_REPLY_MISSING_LIBRARY, /* `reason` is the command that installs it */
} tenon_reply_status;

/* What a codec gives back. The caller zeroes it first. If `release` is set afterwards, even on failure, the caller
 * passes it `owner`, once; until then `items` and all that they point to stay valid. */
typedef struct tenon_reply {
    tenon_reply_status status;
    const void *items;
    size_t count;
    void *owner;
    void (*release)(void *owner);
    char reason[256]; /* of a failure */
} tenon_reply;

typedef enum tenon_json_kind {
    TENON_JSON_NULL,
    TENON_JSON_BOOLEAN,
    TENON_JSON_INTEGER,
    TENON_JSON_REAL,
    TENON_JSON_STRING,
    TENON_JSON_ARRAY,
    TENON_JSON_OBJECT,
    TENON_JSON_END,
} tenon_json_kind;

/* A document is a list of these in the order of its text: an array or an object is followed by its contents, and then
 * by TENON_JSON_END. Strings are UTF-8, and hold no NUL. */
typedef struct tenon_json_token {
    tenon_json_kind kind;
    const char *key; /* in an object; otherwise NULL */
    const char *string;
    int64_t integer; /* or a boolean */
    double real;
} tenon_json_token;

typedef struct tenon_zip_member {
    const char *name; /* as stored, in whatever encoding */
    uint64_t size;    /* that the archive claims it has once extracted */
    bool is_stored;   /* neither compressed nor encrypted */
} tenon_zip_member;

/* Bytes for a new archive. With a NULL name they continue the member before. */
typedef struct tenon_zip_part {
    const char *name;
    const void *data;
    size_t size;
} tenon_zip_part;

typedef struct tenon_image {
    int64_t height, width;
    int bits;               /* of each sample: 8 or 16 */
    const uint16_t *pixels; /* rows of red, green, blue and alpha, as stored */
    const void *exif;       /* from its TIFF header on */
    size_t exif_size;
} tenon_image;

/* Any thread may call these. A function is NULL if its library is absent. */
typedef struct tenon_codecs {
    /* Replies with tokens. */
    void (*parse_json)(const void *text, size_t size, tenon_reply *reply);
    /* Replies with members. It borrows `file` until the reply is released. */
    void (*open_zip)(const void *file, size_t size, tenon_reply *reply);
    /* Extracts a member to `to`, and verifies its checksum. `archive` is the owner in the reply of open_zip. A stored
     * member that is not empty may be read to NULL: then the reply's items are its bytes, where they lie in the file.
     * The reply needs no release. */
    void (*read_zip)(void *archive, size_t index, void *to, tenon_reply *reply);
    /* Replies with the bytes of an archive whose members are stored. Their names are distinct. */
    void (*write_zip)(const tenon_zip_part *parts, size_t count, tenon_reply *reply);
    /* Replies with one tenon_image, from PNG or JPEG. Only the command calls it, in place of libpng and libjpeg. */
    void (*decode_image)(const void *file, size_t size, tenon_reply *reply);
} tenon_codecs;

TENON_API const tenon_codecs *tenon_get_codecs(void);
/* For the whole process. `codecs` is borrowed until it ends. NULL stands for those of the build. */
TENON_API void tenon_set_codecs(const tenon_codecs *codecs);

/* The next two need no codec. Free their `text` with tenon_text_free. */

/* Writes a document as indented ASCII. NaN and infinities become null, and a byte that is not UTF-8 a visible \xNN. */
TENON_API tenon_status tenon_json_write(const tenon_json_token *tokens, size_t count, char **text, tenon_error **error);
/* Converts a text file to UTF-8 with no byte order mark. A NULL `encoding` is UTF-8, or UTF-16 after its mark. An
 * unknown encoding has the code "invalid-argument"; an invalid sequence or a NUL has "unreadable-file". */
TENON_API tenon_status tenon_text_decode(const void *bytes, size_t size, const char *encoding, char **text,
                                         tenon_error **error);

#ifdef __cplusplus
}
#endif

#endif
