/* Elements as text: decimal numbers, true and false, inf, nan, and nan_BITS for a NaN with a sign or a payload. */
#include "ir/text/element_text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORD = 96, DOUBLE_DIGITS = 17, MAX_EXPONENT = 100000 };

static const char digits[] = "0123456789";

static uint64_t bits_of(DType dtype, double value) {
    uint64_t stored = 0;
    scalar_store(dtype, &stored, 0, (Scalar){.f = value});
    return stored;
}

static bool parse_signed(const char *word, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(word, &end, 10);
    return end != word && !*end && !errno;
}

static bool parse_unsigned(const char *word, int base, uint64_t *value) {
    char *end;
    errno = 0;
    *value = strtoull(word, &end, base);
    return *word != '-' && end != word && !*end && !errno;
}

/* strtod expects the locale's decimal point, so it is given none: 1.25e3 is read as 125e1. */
static bool parse_decimal(const char *word, double *value) {
    if (strlen(word) > MAX_WORD)
        return false;
    int sign = *word == '-';
    int whole = sign + (int)strspn(word + sign, digits);
    const char *fraction = word + whole + (word[whole] == '.');
    int places = (int)strspn(fraction, digits);
    const char *rest = fraction + places;
    int64_t exponent = 0;
    if (whole == sign || (*rest && !(strchr("eE", *rest) && parse_signed(rest + 1, &exponent))))
        return false;
    if (exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT)
        return false;
    char plain[2 * MAX_WORD];
    snprintf(plain, sizeof plain, "%.*s%.*se%d", whole, word, places, fraction, (int)exponent - places);
    *value = strtod(plain, NULL);
    return true;
}

static bool parse_float(const char *word, DType dtype, void *data, int64_t index) {
    Scalar value;
    if (!strncmp(word, "nan_", 4)) {
        if (!parse_unsigned(word + 4, 16, &value.u) || value.u > UINT64_MAX >> (64 - dtype_bits(dtype)))
            return false;
        element_store_bits(dtype, data, index, value.u);
        return isnan(scalar_load(dtype, data, index).f);
    }
    if (!strcmp(word, "nan"))
        value.f = NAN;
    else if (!strcmp(word + (*word == '-'), "inf"))
        value.f = *word == '-' ? -INFINITY : INFINITY;
    else if (!parse_decimal(word, &value.f))
        return false;
    scalar_store(dtype, data, index, value);
    return true;
}

bool element_parse(const char *word, DType dtype, void *data, int64_t index) {
    if (dtype_is_float(dtype))
        return parse_float(word, dtype, data, index);
    Scalar value;
    bool valid;
    if (dtype == DTYPE_BOOL) {
        value.i = !strcmp(word, "true");
        valid = value.i || !strcmp(word, "false");
    } else if (dtype == DTYPE_STRING) {
        value.u = 0;
        valid = !strcmp(word, "0");
    } else if (dtype_is_signed(dtype)) {
        valid = parse_signed(word, &value.i) && dtype_lowest(dtype).i <= value.i && value.i <= dtype_highest(dtype).i;
    } else {
        valid = parse_unsigned(word, 10, &value.u) && value.u <= dtype_highest(dtype).u;
    }
    if (valid)
        scalar_store(dtype, data, index, value);
    return valid;
}

/* %g, with '.' in place of the locale's decimal point. */
static void format_decimal(char *word, double value, int precision) {
    char local[MAX_WORD];
    snprintf(local, sizeof local, "%.*g", precision, value);
    int whole = (int)strspn(local, "0123456789e+-");
    const char *fraction = local + whole + strcspn(local + whole, digits);
    snprintf(word, MAX_WORD, "%.*s%s%s", whole, local, *fraction ? "." : "", fraction);
}

static void print_float(Text *text, DType dtype, double value, uint64_t bits) {
    if (isnan(value) && bits != bits_of(dtype, NAN)) {
        text_format(text, "nan_%" PRIx64, bits);
    } else if (!isfinite(value)) {
        text_put(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    } else {
        char word[MAX_WORD];
        /* With fewer digits, %g would write 100 as 1e+02. */
        int precision = fabs(value) >= 1 && fabs(value) < 1e7 ? snprintf(NULL, 0, "%.0f", floor(fabs(value))) : 1;
        double read = 0;
        do
            format_decimal(word, value, precision);
        while (precision++ < DOUBLE_DIGITS && !(parse_decimal(word, &read) && bits_of(dtype, read) == bits));
        text_put(text, word);
    }
}

void element_print(Text *text, DType dtype, const void *data, int64_t index) {
    Scalar value = scalar_load(dtype, data, index);
    if (dtype_is_float(dtype))
        print_float(text, dtype, value.f, element_load_bits(dtype, data, index));
    else if (dtype == DTYPE_BOOL)
        text_put(text, value.i ? "true" : "false");
    else if (dtype_is_signed(dtype))
        text_format(text, "%" PRId64, value.i);
    else
        text_format(text, "%" PRIu64, value.u);
}
