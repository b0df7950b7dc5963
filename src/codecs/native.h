/* The codecs over C libraries. A file whose library is absent is left out of the build. */
#ifndef TENON_CODECS_NATIVE_H
#define TENON_CODECS_NATIVE_H

#include "tenon/codecs.h"

void jansson_parse(const void *text, size_t size, tenon_reply *reply);

void libzip_open(const void *file, size_t size, tenon_reply *reply);
void libzip_read(void *owner, size_t index, void *to, tenon_reply *reply);
void libzip_write(const tenon_zip_part *parts, size_t count, tenon_reply *reply);

#endif
