/* NumPy's .npy: a magic number, a version, a Python dictionary with 'descr', 'fortran_order' and 'shape', and the
 * elements. */
#include "cli/formats/arrays.h"

#include "cli/formats/unicode.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_ALIGNMENT = 64, CHARACTER_BYTES = 4 };

static const struct {
    const char *code;
    tenon_dtype dtype;
} types[] = {
    {"f2", TENON_FLOAT16}, {"f4", TENON_FLOAT32}, {"f8", TENON_FLOAT64}, {"i1", TENON_INT8},
    {"i2", TENON_INT16},   {"i4", TENON_INT32},   {"i8", TENON_INT64},   {"u1", TENON_UINT8},
    {"u2", TENON_UINT16},  {"u4", TENON_UINT32},  {"u8", TENON_UINT64},  {"b1", TENON_BOOL},
};

typedef struct Header {
    tenon_dtype dtype;
    bool swapped, fortran;
    int rank;
    int64_t dims[MAX_AXES];
    size_t size, element_size;
    size_t word_size; /* what byte order applies to: an element, or a character of one */
} Header;

bool is_npy(const Contents *file) {
    return contents_start_with(file, MAGIC);
}

/* Where the value of `key` starts, or "" if there is none. */
static const char *find_value(const char *dictionary, const char *key) {
    const char *at = strstr(dictionary, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_type(const char *text, Header *header) {
    char quote = *text++;
    if (quote != '\'' && quote != '"')
        return false;
    header->swapped = (*text == '<' || *text == '>') && *text != NATIVE_ORDER;
    text += strspn(text, "<>=|");
    for (int i = 0; i < COUNT_OF(types); i++)
        if (!strncmp(text, types[i].code, 2) && text[2] == quote)
            header->dtype = types[i].dtype;
    header->element_size = header->word_size = (size_t)tenon_dtype_bits(header->dtype) / 8;
    if (*text == 'U') {
        char *end;
        unsigned long width = strtoul(text + 1, &end, 10);
        header->dtype = TENON_STRING;
        header->word_size = CHARACTER_BYTES;
        header->element_size = *end == quote && width <= INT32_MAX ? width * CHARACTER_BYTES : 0;
    }
    return header->element_size;
}

static bool parse_dims(const char *text, Header *header) {
    if (*text++ != '(')
        return false;
    for (text += strspn(text, " "); isdigit((unsigned char)*text) && header->rank < MAX_AXES;) {
        char *end;
        header->dims[header->rank++] = strtoll(text, &end, 10);
        text = end + strspn(end, "L, "); /* Python 2 wrote 3L */
    }
    return *text == ')';
}

static tenon_status refuse_truncated(Job *job, const Contents *file) {
    return job_fail(job, "bad-array", "'%s' is truncated: its header describes more than its %zu bytes", file->path,
                    file->size);
}

static tenon_status parse_header(Job *job, const Contents *file, Header *header) {
    if (file->size < LENGTH_AT + 4)
        return refuse_truncated(job, file);
    int version = file->data[VERSION_AT];
    if (version < 1 || version > 3)
        return job_fail(job, "bad-array", "'%s' has version %d of the .npy format; 1 to 3 are known", file->path,
                        version);
    size_t start = LENGTH_AT + (version == 1 ? 2 : 4), length = 0;
    for (size_t i = start; i-- > LENGTH_AT;)
        length = length << 8 | file->data[i];
    if (length > file->size - start)
        return refuse_truncated(job, file);
    header->size = start + length;
    const char *dictionary = job_string(job, (const char *)file->data + start, length);
    const char *type = find_value(dictionary, "descr"), *order = find_value(dictionary, "fortran_order");
    header->fortran = !strncmp(order, "True", 4);
    if (!*type || (!header->fortran && strncmp(order, "False", 5) != 0))
        return job_fail(job, "bad-array", "'%s' has a damaged .npy header", file->path);
    if (!parse_type(type, header)) {
        (void)job_fail(job, "bad-array", "'%s' has the element type %.*s, which cannot be converted", file->path,
                       (int)strcspn(type, ",}"), type);
        return job_help(job, "save an array of real numbers, booleans or Unicode strings");
    }
    if (!parse_dims(find_value(dictionary, "shape"), header))
        return job_fail(job, "bad-array", "'%s' has a damaged shape in its .npy header", file->path);
    return TENON_OK;
}

/* The number of elements, or SIZE_MAX if that overflows. */
static size_t count_elements(const Header *header) {
    size_t count = 1;
    for (int axis = 0; axis < header->rank; axis++)
        if (__builtin_mul_overflow(count, (size_t)header->dims[axis], &count))
            count = SIZE_MAX;
    return count;
}

/* Where the element with this row-major index is in column-major order. */
static size_t fortran_index(const Header *header, size_t index) {
    size_t position = 0;
    for (int axis = header->rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)header->dims[axis];
        position = position * size + index % size;
        index /= size;
    }
    return position;
}

static void reorder(const Header *header, size_t count, const uint8_t *from, uint8_t *to) {
    size_t size = header->element_size;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *element = from + size * (header->fortran ? fortran_index(header, i) : i);
        for (size_t byte = 0; byte < size; byte++)
            *to++ = element[header->swapped ? byte ^ (header->word_size - 1) : byte];
    }
}

tenon_status decode_npy(Job *job, const Contents *file, const tenon_tensor **tensor) {
    Header header = {0};
    TRY(parse_header(job, file, &header));
    size_t count = count_elements(&header);
    if (count > (file->size - header.size) / header.element_size)
        return refuse_truncated(job, file);
    const uint8_t *elements = file->data + header.size;
    if (header.swapped || header.fortran || (uintptr_t)elements % header.word_size) {
        uint8_t *reordered = job_alloc(job, count, header.element_size);
        reorder(&header, count, elements, reordered);
        elements = reordered;
    }
    for (size_t i = 0; i < count && header.dtype == TENON_BOOL; i++)
        if (elements[i] > 1)
            return job_fail(job, "bad-array", "'%s' holds a boolean that is neither 0 nor 1", file->path);
    if (header.dtype == TENON_STRING)
        elements = (const void *)strings_from_unicode(job, elements, count, header.element_size / CHARACTER_BYTES);
    if (!elements)
        return job_fail(job, "bad-array", "'%s' holds a string that is not Unicode, or has a NUL in it", file->path);
    if (job_wrap(job, header.dtype, header.rank, header.dims, elements, tensor) != TENON_OK)
        return job_blame(job, "'%s'", file->path);
    return TENON_OK;
}

/* NULL for a type that NumPy lacks. */
static const char *type_code(tenon_dtype dtype) {
    for (int i = 0; i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return types[i].code;
    return NULL;
}

static const char *format_dictionary(Job *job, const tenon_tensor *tensor, const char *code) {
    const char *dims = "";
    for (int axis = 0; axis < tenon_tensor_rank(tensor); axis++)
        dims = job_format(job, "%s%" PRId64 ", ", dims, tenon_tensor_dims(tensor)[axis]);
    return job_format(job, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s), }", NATIVE_ORDER, code, dims);
}

static tenon_status encode_elements(Job *job, const tenon_tensor *tensor, Contents *elements, const char **code) {
    tenon_dtype dtype = tenon_tensor_dtype(tensor);
    if (dtype == TENON_STRING) {
        size_t count = (size_t)tenon_tensor_count(tensor), width;
        const uint8_t *data = strings_to_unicode(job, tensor_strings(tensor), count, &width);
        *elements = (Contents){.data = data, .size = count * width * CHARACTER_BYTES};
        *code = job_format(job, "U%zu", width);
        return data ? TENON_OK : job_fail(job, "unwritable-file", "an output holds a string that is not UTF-8");
    }
    if (!type_code(dtype))
        TRY(job_convert(job, tensor, is_float_type(dtype) ? TENON_FLOAT32 : TENON_INT8, &tensor));
    *elements = (Contents){.data = tenon_tensor_data(tensor), .size = tensor_size(tensor)};
    *code = type_code(tenon_tensor_dtype(tensor));
    return TENON_OK;
}

tenon_status encode_npy(Job *job, const tenon_tensor *tensor, Contents parts[2]) {
    const char *code;
    TRY(encode_elements(job, tensor, &parts[1], &code));
    const char *dictionary = format_dictionary(job, tensor, code);
    size_t start = LENGTH_AT + 2;
    size_t size = ((start + strlen(dictionary)) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT, length = size - start;
    const char *header = job_format(job, MAGIC "%c%c%c%c%-*s\n", 1, 0, (int)(length & 0xff), (int)(length >> 8),
                                    (int)length - 1, dictionary);
    parts[0] = (Contents){.data = (const uint8_t *)header, .size = size};
    return TENON_OK;
}
