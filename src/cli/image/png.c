/* PNG, through libpng. */
#include "cli/image/image.h"

#include <png.h>
#include <string.h>

typedef struct Decoder {
    Job *job;
    Contents rest;
    png_structp png;
    png_infop info;
} Decoder;

static void on_error(png_structp png, png_const_charp message) {
    Decoder *decoder = png_get_error_ptr(png);
    (void)job_fail(decoder->job, "bad-picture", "the PNG file is damaged: %s", message);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that do not affect the pixels. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t count) {
    Contents *rest = png_get_io_ptr(png);
    if (count > rest->size)
        png_error(png, "it is truncated");
    memcpy(bytes, rest->data, count);
    rest->data += count;
    rest->size -= count;
}

static void release_decoder(void *data) {
    Decoder *decoder = data;
    png_destroy_read_struct(&decoder->png, &decoder->info, NULL);
}

static tenon_status read_pixels(Decoder *decoder, Image *image, Contents *exif) {
    png_structp png = decoder->png;
    png_infop info = decoder->info;
    png_set_read_fn(png, &decoder->rest, read_bytes);
    png_read_info(png, info);
    bool has_16_bits = png_get_bit_depth(png, info) == 16;
    png_set_expand_16(png); /* a byte is repeated, so the high byte gives it back */
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    TRY(image_create(decoder->job, png_get_image_height(png, info), png_get_image_width(png, info),
                     png_get_channels(png, info), 16, image));
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++)
            png_read_row(png, (png_bytep)pixel_at(image, y, 0), NULL);
    if (!has_16_bits)
        image_keep_high_bytes(image);
    png_read_end(png, info);
    png_uint_32 size;
    png_bytep data;
    if (png_get_eXIf_1(png, info, &size, &data))
        *exif = (Contents){.data = data, .size = size};
    return TENON_OK;
}

tenon_status decode_png(Job *job, const Contents *file, Image *image, Contents *exif) {
    Decoder *decoder = JOB_ARRAY(job, Decoder, 1);
    *decoder = (Decoder){.job = job, .rest = *file};
    job_defer(job, release_decoder, decoder);
    decoder->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, decoder, on_error, on_warning);
    decoder->info = png_create_info_struct(decoder->png);
    if (!decoder->info)
        return job_fail(job, "out-of-memory", "libpng could not start");
    if (setjmp(png_jmpbuf(decoder->png)))
        return TENON_FAILED;
    return read_pixels(decoder, image, exif);
}
