/* Which codecs are in use. The build defines TENON_HAVE_ZIP and TENON_HAVE_JANSSON for this file. */
#include "codecs/native.h"

#include <stdatomic.h>

static const tenon_codecs native = {
#ifdef TENON_HAVE_JANSSON
    .parse_json = jansson_parse,
#endif
#ifdef TENON_HAVE_ZIP
    .open_zip = libzip_open,
    .read_zip = libzip_read,
    .write_zip = libzip_write,
#endif
    .decode_image = NULL,
};

/* Global because it takes the place of linking: a language binding sets it once, when it loads the library. */
static _Atomic(const tenon_codecs *) current = &native;

const tenon_codecs *tenon_get_codecs(void) {
    return current;
}

void tenon_set_codecs(const tenon_codecs *codecs) {
    current = codecs ? codecs : &native;
}
