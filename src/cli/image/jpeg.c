/* JPEG, through libjpeg. */
#include "cli/image/image.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

/* These need stdio.h first. */
#include <jerror.h>
#include <jpeglib.h>

static const char exif_mark[] = "Exif\0";

typedef struct Decoder {
    Job *job;
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf failed;
} Decoder;

static void on_error(j_common_ptr jpeg) {
    Decoder *decoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    (void)job_fail(decoder->job, "bad-picture", "the JPEG file is truncated or damaged: %s", message);
    longjmp(decoder->failed, 1);
}

/* libjpeg only warns of lost data, and makes up grey pixels for it. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 &&
        (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        on_error(jpeg);
}

static void release_decoder(void *data) {
    jpeg_destroy_decompress(&((Decoder *)data)->jpeg);
}

static void find_exif(Decoder *decoder, Contents *exif) {
    for (jpeg_saved_marker_ptr marker = decoder->jpeg.marker_list; marker && !exif->data; marker = marker->next) {
        if (marker->data_length < sizeof exif_mark || memcmp(marker->data, exif_mark, sizeof exif_mark) != 0)
            continue;
        exif->size = marker->data_length - sizeof exif_mark;
        exif->data = memcpy(job_alloc(decoder->job, exif->size, 1), marker->data + sizeof exif_mark, exif->size);
    }
}

/* CMYK is stored inverted, so a colour is the product of its ink and the black. */
static void store_row(const uint8_t *row, int components, int width, uint16_t *to) {
    for (int x = 0; x < width; x++, row += components) {
        for (int channel = 0; channel < 3; channel++) {
            int value = row[components == 1 ? 0 : channel];
            *to++ = (uint16_t)(components == 4 ? (value * row[3] + 127) / 255 : value);
        }
        *to++ = 0xff;
    }
}

static tenon_status read_pixels(Decoder *decoder, const Contents *file, Image *image, Contents *exif) {
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg_create_decompress(jpeg);
    job_defer(decoder->job, release_decoder, decoder);
    jpeg_mem_src(jpeg, file->data, file->size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    find_exif(decoder, exif);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return job_fail(decoder->job, "bad-picture", "the JPEG file is not grey, RGB or CMYK");
    TRY(image_create(decoder->job, jpeg->image_height, jpeg->image_width, 4, 8, image));
    jpeg_start_decompress(jpeg);
    JSAMPROW row = job_alloc(decoder->job, jpeg->output_width, (size_t)jpeg->output_components);
    for (int y = 0; y < image->height; y++) {
        jpeg_read_scanlines(jpeg, &row, 1);
        store_row(row, jpeg->output_components, image->width, pixel_at(image, y, 0));
    }
    return TENON_OK;
}

tenon_status decode_jpeg(Job *job, const Contents *file, Image *image, Contents *exif) {
    Decoder *decoder = JOB_ARRAY(job, Decoder, 1);
    decoder->job = job;
    decoder->jpeg.err = jpeg_std_error(&decoder->errors);
    decoder->jpeg.client_data = decoder;
    decoder->errors.error_exit = on_error;
    decoder->errors.emit_message = on_message;
    if (setjmp(decoder->failed))
        return TENON_FAILED;
    return read_pixels(decoder, file, image, exif);
}
