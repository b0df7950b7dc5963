/* Decodes an image of either format and turns it upright. The build defines TENON_HAVE_PNG and TENON_HAVE_JPEG here.
 */
#include "cli/image/image.h"

#include "cli/formats/codec.h"

#include <inttypes.h>
#include <string.h>

#define PNG_MAGIC "\x89PNG"
#define JPEG_MAGIC "\xff\xd8\xff"

enum { MOST_PIXELS = 1 << 28 };
enum { TIFF_HEADER_BYTES = 8, TIFF_ENTRY_BYTES = 12, TIFF_VALUE_AT = 8, ORIENTATION_TAG = 0x112 };

tenon_status image_create(Job *job, int64_t height, int64_t width, int channels, int bits, Image *image) {
    if (height < 1 || width < 1 || height > MOST_PIXELS / width)
        return job_fail(job, "bad-picture", "an image of %" PRId64 "x%" PRId64 " pixels cannot be handled", height,
                        width);
    *image = (Image){(int)height, (int)width, channels, bits, JOB_ARRAY(job, uint16_t, height * width * channels)};
    return TENON_OK;
}

void image_keep_high_bytes(Image *image) {
    for (uint16_t *sample = image->pixels; sample < pixel_at(image, image->height, 0); sample++)
        *sample >>= 8;
    image->bits = 8;
}

bool is_image(const Contents *file) {
    return contents_start_with(file, PNG_MAGIC) || contents_start_with(file, JPEG_MAGIC);
}

/* Reads 0 past the end. */
static size_t tiff_number(const Contents *exif, size_t offset, size_t bytes) {
    size_t number = 0;
    for (size_t i = 0; i < bytes && offset + bytes <= exif->size; i++)
        number = number << 8 | exif->data[offset + (exif->data[0] == 'M' ? i : bytes - 1 - i)];
    return number;
}

/* 1 to 8. Damaged data counts as none, as it does in viewers. */
static size_t exif_orientation(const Contents *exif) {
    if (exif->size < TIFF_HEADER_BYTES)
        return 1;
    size_t directory = tiff_number(exif, 4, 4), count = tiff_number(exif, directory, 2);
    for (size_t i = 0; i < count; i++) {
        size_t entry = directory + 2 + i * TIFF_ENTRY_BYTES, value = tiff_number(exif, entry + TIFF_VALUE_AT, 2);
        if (tiff_number(exif, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return value;
    }
    return 1;
}

static tenon_status turn_upright(Job *job, Image *image, size_t orientation) {
    /* How to find an upright pixel in the stored image: swap its coordinates, then mirror them. */
    static const struct {
        bool swap, mirror_x, mirror_y;
    } turns[] = {
        [2] = {false, true, false}, [3] = {false, true, true}, [4] = {false, false, true}, [5] = {true, false, false},
        [6] = {true, false, true},  [7] = {true, true, true},  [8] = {true, true, false}};
    const Image stored = *image;
    bool swap = turns[orientation].swap;
    TRY(image_create(job, swap ? stored.width : stored.height, swap ? stored.height : stored.width, stored.channels,
                     stored.bits, image));
    for (int y = 0; y < stored.height; y++) {
        for (int x = 0; x < stored.width; x++) {
            const uint16_t *from = pixel_at(&stored, turns[orientation].mirror_y ? stored.height - 1 - y : y,
                                            turns[orientation].mirror_x ? stored.width - 1 - x : x);
            memcpy(pixel_at(image, swap ? x : y, swap ? y : x), from, (size_t)stored.channels * sizeof *from);
        }
    }
    return TENON_OK;
}

static tenon_status decode_with_codec(Job *job, const Contents *file, const char *format, Image *image,
                                      Contents *exif) {
    tenon_reply reply = {0};
    tenon_get_codecs()->decode_image(file->data, file->size, &reply);
    TRY(take_reply(job, &reply, "bad-picture", job_format(job, "the %s file is truncated or damaged", format)));
    const tenon_image *decoded = reply.items;
    TRY(image_create(job, decoded->height, decoded->width, 4, decoded->bits, image));
    memcpy(image->pixels, decoded->pixels, (size_t)(decoded->height * decoded->width) * 4 * sizeof *decoded->pixels);
    *exif = (Contents){.data = decoded->exif, .size = decoded->exif_size};
    return TENON_OK;
}

static tenon_status decode_as_stored(Job *job, const Contents *file, Image *image, Contents *exif) {
    bool is_png = contents_start_with(file, PNG_MAGIC);
    if (tenon_get_codecs()->decode_image)
        return decode_with_codec(job, file, is_png ? "PNG" : "JPEG", image, exif);
#ifdef TENON_HAVE_PNG
    if (is_png)
        return decode_png(job, file, image, exif);
#endif
#ifdef TENON_HAVE_JPEG
    if (!is_png)
        return decode_jpeg(job, file, image, exif);
#endif
    return is_png ? refuse_absent(job, "reading PNG", "libpng", "libpng-dev")
                  : refuse_absent(job, "reading JPEG", "libjpeg", "libjpeg-dev");
}

tenon_status decode_image(Job *job, const Contents *file, Image *image) {
    Contents exif = {0};
    if (decode_as_stored(job, file, image, &exif) != TENON_OK)
        return job_blame(job, "'%s'", file->path);
    size_t orientation = exif_orientation(&exif);
    return orientation == 1 ? TENON_OK : turn_upright(job, image, orientation);
}
