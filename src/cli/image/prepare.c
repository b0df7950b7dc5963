/* Turns an image into a model's input: channels, resizing, cropping, normalising and layout. */
#include "cli/image/image.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Which axes of the input hold what. An input without a channel axis (-1) is grey. */
typedef struct Layout {
    int rank, channel_axis, height_axis;
    int channels;
    Extent size; /* 0 where the input takes any */
} Layout;

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

static int64_t declared_size(const tenon_port *port, int axis) {
    return tenon_port_rank(port) < 0 ? -1 : tenon_port_dim(port, axis);
}

static int fixed_size(const tenon_port *port, int axis) {
    int64_t size = declared_size(port, axis);
    return size > 0 && size <= INT_MAX ? (int)size : 0;
}

/* Returns 0 if the shape does not say. */
static int guess_order(int64_t first, int64_t last) {
    if (is_channel_count(first) == is_channel_count(last))
        return 0;
    return is_channel_count(first) ? LAYOUT_NCHW : LAYOUT_NHWC;
}

static tenon_status refuse_layout(Job *job, const tenon_port *port, bool is_ambiguous) {
    const char *name = tenon_port_name(port), *type = tenon_port_type_text(port);
    if (!is_ambiguous)
        return job_fail(job, "shape-mismatch", "input '%s' is %s, which is not an image with 1, 3 or 4 channels", name,
                        type);
    (void)job_fail(job, "ambiguous-layout", "input '%s' is %s, which does not say where an image's channels go", name,
                   type);
    return job_help(job, "add --layout nchw or --layout nhwc");
}

static tenon_status find_layout(Job *job, const tenon_port *port, int order, Layout *layout) {
    int rank = tenon_port_rank(port) < 0 ? 4 : tenon_port_rank(port);
    if (rank < 2 || rank > 4)
        return refuse_layout(job, port, false);
    *layout = (Layout){.rank = rank, .channel_axis = -1, .height_axis = rank - 2, .channels = 1};
    if (rank > 2) {
        int64_t first = declared_size(port, rank - 3), last = declared_size(port, rank - 1);
        order = order ? order : guess_order(first, last);
        if (!order)
            return refuse_layout(job, port, first < 0 || last < 0 || is_channel_count(first));
        int64_t channels = order == LAYOUT_NCHW ? first : last;
        if (channels >= 0 && !is_channel_count(channels))
            return refuse_layout(job, port, false);
        layout->channels = channels < 0 ? 3 : (int)channels;
        layout->channel_axis = order == LAYOUT_NCHW ? rank - 3 : rank - 1;
        layout->height_axis -= order == LAYOUT_NHWC;
    }
    layout->size = (Extent){fixed_size(port, layout->height_axis), fixed_size(port, layout->height_axis + 1)};
    return TENON_OK;
}

static Extent square_if_single(Extent extent) {
    return (Extent){extent.height, extent.width ? extent.width : extent.height};
}

/* `wanted`, with the image's own size where it has none. */
static Extent completed(Extent wanted, const Image *image) {
    return (Extent){wanted.height ? wanted.height : image->height, wanted.width ? wanted.width : image->width};
}

/* Fills in what was not given. The preset crops 224 of every 256 pixels. */
static void apply_imagenet(ImageOptions *options, const Layout *layout) {
    if (!options->crop.height)
        options->crop = layout->size.height && layout->size.width ? layout->size : (Extent){224, 224};
    if (!options->resize.height)
        options->resize.height = (int)fmin(fmax(options->crop.height, options->crop.width) / 0.875, INT_MAX);
    if (!options->mean.count)
        options->mean = options->bgr ? (Numbers){{0.406, 0.456, 0.485}, 3} : (Numbers){{0.485, 0.456, 0.406}, 3};
    if (!options->std.count)
        options->std = options->bgr ? (Numbers){{0.225, 0.224, 0.229}, 3} : (Numbers){{0.229, 0.224, 0.225}, 3};
}

/* Alpha is dropped, and grey is ITU-R 601 luma, both as in Pillow's Image.convert. */
static tenon_status keep_channels(Job *job, Image *image, int channels) {
    const Image from = *image;
    TRY(image_create(job, from.height, from.width, channels, from.bits, image));
    for (int y = 0; y < from.height; y++) {
        for (int x = 0; x < from.width; x++) {
            const uint16_t *colour = pixel_at(&from, y, x);
            uint16_t grey = (uint16_t)((colour[0] * 19595u + colour[1] * 38470u + colour[2] * 7471u + 0x8000) >> 16);
            memcpy(pixel_at(image, y, x), channels == 1 ? &grey : colour, (size_t)channels * sizeof grey);
        }
    }
    return TENON_OK;
}

static Extent with_shorter_side(const Image *image, int side) {
    bool is_wide = image->width >= image->height;
    int64_t longer =
        is_wide ? (int64_t)side * image->width / image->height : (int64_t)side * image->height / image->width;
    int limited = longer < INT_MAX ? (int)longer : INT_MAX;
    return is_wide ? (Extent){side, limited} : (Extent){limited, side};
}

static tenon_status crop_centre(Job *job, Image *image, Extent size) {
    const Image from = *image;
    if (size.height > from.height || size.width > from.width) {
        (void)job_fail(job, "shape-mismatch", "an image of %dx%d pixels is too small to crop %dx%d from", from.height,
                       from.width, size.height, size.width);
        return job_help(job, "enlarge it with --resize %d", size.height > size.width ? size.height : size.width);
    }
    /* Halves round to even, as in torchvision. */
    int top = (int)rint((from.height - size.height) / 2.0), left = (int)rint((from.width - size.width) / 2.0);
    TRY(image_create(job, size.height, size.width, from.channels, from.bits, image));
    for (int y = 0; y < size.height; y++)
        memcpy(pixel_at(image, y, 0), pixel_at(&from, top + y, left),
               (size_t)size.width * (size_t)from.channels * sizeof *from.pixels);
    return TENON_OK;
}

static tenon_status fit_size(Job *job, Image *image, const ImageOptions *options, const Layout *layout) {
    Extent resize = options->resize;
    if (!resize.height && !options->crop.height)
        return image_resize(job, image, completed(layout->size, image), options->filter);
    if (resize.height)
        TRY(image_resize(job, image, resize.width ? resize : with_shorter_side(image, resize.height), options->filter));
    return crop_centre(job, image,
                       options->crop.height ? square_if_single(options->crop) : completed(layout->size, image));
}

/* Gives `numbers` one entry for each channel. */
static tenon_status spread(Job *job, const char *option, Numbers *numbers, double otherwise, int channels) {
    if (numbers->count > 1 && numbers->count != channels)
        return job_fail(job, "shape-mismatch", "%s has %d numbers, but the input has %d channel%s", option,
                        numbers->count, channels, channels == 1 ? "" : "s");
    for (int i = 0; i < channels && numbers->count <= 1; i++)
        numbers->at[i] = numbers->count ? numbers->at[0] : otherwise;
    return TENON_OK;
}

static tenon_status complete_normalising(Job *job, ImageOptions *options, const tenon_port *port, int channels,
                                         int white) {
    TRY(spread(job, "--scale", &options->scale, is_float_type(tenon_port_dtype(port)) ? 1.0 / white : 1, channels));
    TRY(spread(job, "--mean", &options->mean, 0, channels));
    TRY(spread(job, "--std", &options->std, 1, channels));
    for (int i = 0; i < channels; i++)
        if (options->std.at[i] == 0)
            return job_misuse(job, "--std divides, so it cannot be 0");
    return TENON_OK;
}

static const double *normalise(Job *job, const Image *image, const ImageOptions *options, bool channels_last) {
    size_t pixels = (size_t)image->height * (size_t)image->width, channels = (size_t)image->channels;
    double *values = JOB_ARRAY(job, double, pixels *channels);
    for (size_t channel = 0; channel < channels; channel++) {
        size_t source = options->bgr && channels >= 3 && channel < 3 ? 2 - channel : channel;
        for (size_t i = 0; i < pixels; i++) {
            double scaled = image->pixels[i * channels + source] * options->scale.at[channel];
            values[channels_last ? i * channels + channel : channel * pixels + i] =
                (scaled - options->mean.at[channel]) / options->std.at[channel];
        }
    }
    return values;
}

tenon_status image_to_tensor(Job *job, Image image, const ImageOptions *options, const tenon_port *port,
                             const tenon_tensor **tensor) {
    Layout layout = {0};
    TRY(find_layout(job, port, options->layout, &layout));
    ImageOptions complete = *options;
    if (options->preset == PRESET_IMAGENET) {
        if (layout.channels != 3)
            return job_fail(job, "shape-mismatch", "--preset imagenet is for 3 channels, but input '%s' is %s",
                            tenon_port_name(port), tenon_port_type_text(port));
        apply_imagenet(&complete, &layout);
    }
    if (options->eight_bits && image.bits == 16)
        image_keep_high_bytes(&image);
    TRY(complete_normalising(job, &complete, port, layout.channels, image_white(&image)));
    TRY(keep_channels(job, &image, layout.channels));
    TRY(fit_size(job, &image, &complete, &layout));
    int64_t dims[] = {1, 1, 1, 1};
    dims[layout.height_axis] = image.height;
    dims[layout.height_axis + 1] = image.width;
    if (layout.channel_axis >= 0)
        dims[layout.channel_axis] = layout.channels;
    const double *values = normalise(job, &image, &complete, layout.channel_axis > layout.height_axis);
    TRY(job_wrap(job, TENON_FLOAT64, layout.rank, dims, values, tensor));
    if (image.bits == 8 || job_convert(job, *tensor, tenon_port_dtype(port), tensor) == TENON_OK)
        return TENON_OK;
    (void)job_fail(job, "lossy-conversion", "input '%s' is %s, which cannot hold the values of a 16-bit image",
                   tenon_port_name(port), tenon_port_type_text(port));
    return job_help(job, "add --eight-bit to keep only the high 8 bits of each sample");
}
