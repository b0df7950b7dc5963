/* Images: decoding them, and turning them into a model's input. */
#ifndef TENON_CLI_IMAGE_IMAGE_H
#define TENON_CLI_IMAGE_IMAGE_H

#include "cli/formats/file.h"
#include "cli/options/arguments.h"
#include "cli/support/tensors.h"

/* Rows of pixels: grey, RGB, or RGB and alpha. */
typedef struct Image {
    int height, width, channels;
    int bits; /* of each sample: 8 or 16 */
    uint16_t *pixels;
} Image;

static inline int image_white(const Image *image) {
    return (1 << image->bits) - 1;
}

static inline uint16_t *pixel_at(const Image *image, int y, int x) {
    return image->pixels + ((size_t)y * (size_t)image->width + (size_t)x) * (size_t)image->channels;
}

/* Fails if the size is implausibly large, as in a damaged header. */
tenon_status image_create(Job *job, int64_t height, int64_t width, int channels, int bits, Image *image);
/* Turns 16-bit samples into their high 8 bits. */
void image_keep_high_bytes(Image *image);

bool is_image(const Contents *file);
/* Gives RGB and alpha, turned upright as its EXIF data says. */
tenon_status decode_image(Job *job, const Contents *file, Image *image);
/* These give RGB and alpha as stored, and the EXIF data from its TIFF header on, if there is any. */
tenon_status decode_png(Job *job, const Contents *file, Image *image, Contents *exif);
tenon_status decode_jpeg(Job *job, const Contents *file, Image *image, Contents *exif);

/* With antialiasing; an 8-bit image gets the same bytes as Pillow's Image.resize. */
tenon_status image_resize(Job *job, Image *image, Extent size, int filter);

/* Resizes, crops, normalises and lays out a decoded image for the input `port`. */
tenon_status image_to_tensor(Job *job, Image image, const ImageOptions *options, const tenon_port *port,
                             const tenon_tensor **tensor);

#endif
