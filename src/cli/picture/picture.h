/* Pictures: decoding them, and turning them into a model's input. */
#ifndef TENON_CLI_PICTURE_PICTURE_H
#define TENON_CLI_PICTURE_PICTURE_H

#include "cli/arguments.h"
#include "cli/formats/file.h"

/* Rows of pixels: grey, RGB, or RGB and alpha. */
typedef struct Picture {
    int height, width, channels;
    int bits; /* of each sample: 8 or 16 */
    uint16_t *pixels;
} Picture;

static inline int picture_white(const Picture *picture) {
    return (1 << picture->bits) - 1;
}

static inline uint16_t *pixel_at(const Picture *picture, int y, int x) {
    return picture->pixels + ((size_t)y * (size_t)picture->width + (size_t)x) * (size_t)picture->channels;
}

/* Fails if the size is beyond reason, as that in a damaged header may be. */
tenon_status picture_create(Job *job, int64_t height, int64_t width, int channels, int bits, Picture *picture);
/* Turns 16-bit samples into their high 8 bits. */
void picture_keep_high_bytes(Picture *picture);

bool is_picture(const Contents *file);
/* Gives RGB and alpha, turned upright as its EXIF data says. */
tenon_status decode_picture(Job *job, const Contents *file, Picture *picture);
/* These give RGB and alpha as stored, and the EXIF data from its TIFF header on, if there is any. */
tenon_status decode_png(Job *job, const Contents *file, Picture *picture, Contents *exif);
tenon_status decode_jpeg(Job *job, const Contents *file, Picture *picture, Contents *exif);

/* With antialiasing; an 8-bit picture gets the same bytes as Pillow's Image.resize. */
tenon_status picture_resize(Job *job, Picture *picture, Extent size, int filter);

/* Resizes, crops, normalises and lays out a decoded picture for the input `port`. */
tenon_status picture_to_tensor(Job *job, Picture picture, const PictureOptions *options, const tenon_port *port,
                               const tenon_tensor **tensor);

#endif
