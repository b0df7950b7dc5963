/* Converting text between character encodings, by way of UTF-16. Text that is not valid gives no output. */
#include "platform/encoding.h"

#include "platform/windows/win32.h"

#include <limits.h>
#include <stdlib.h>

/* Windows's numbers. It converts to and from none of these four itself. */
enum { UTF16_LE = 1200, UTF16_BE = 1201, UTF32_LE = 12000, UTF32_BE = 12001 };
enum { FIRST_PAIRED = 0x10000, LAST_CHARACTER = 0x10ffff, HALF_MASK = 0x3ff, ISO_8859 = 28590 };

/* 0 if it is unknown. `first` is the text's first byte, which in a byte order mark tells the order. */
static unsigned code_page(const char *name, int first) {
    static const struct {
        const char *name;
        unsigned page;
    } known[] = {{"UTF-8", CP_UTF8},     {"UTF-16LE", UTF16_LE}, {"UTF-16BE", UTF16_BE}, {"UTF-32LE", UTF32_LE},
                 {"UTF-32BE", UTF32_BE}, {"Shift_JIS", 932},     {"GBK", 936},           {"Big5", 950}};
    unsigned number;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (!_stricmp(name, known[i].name))
            return known[i].page;
    if (!_stricmp(name, "UTF-16") || !_stricmp(name, "UTF-32"))
        return (name[4] == '1' ? UTF16_LE : UTF32_LE) + (first != 0xff);
    if (sscanf(name, "%*[Ii]%*[Ss]%*[Oo]-8859-%u", &number) == 1)
        return IsValidCodePage(ISO_8859 + number) ? ISO_8859 + number : 0;
    bool is_numbered = !_strnicmp(name, "windows-", 8) || !_strnicmp(name, "cp", 2);
    return is_numbered && sscanf(name, "%*[^0-9]%u", &number) == 1 && IsValidCodePage(number) ? number : 0;
}

static int unit_bytes(unsigned page) {
    return page == UTF16_LE || page == UTF16_BE ? 2 : page == UTF32_LE || page == UTF32_BE ? 4 : 0;
}

static int shift_of(unsigned page, int byte) {
    return 8 * (page % 2 ? unit_bytes(page) - 1 - byte : byte);
}

/* Each returns how much it wrote, or 0. `wide` has room for as many units as there are bytes. */
static int decode(unsigned page, const uint8_t *bytes, int size, wchar_t *wide) {
    int unit = unit_bytes(page), count = 0;
    if (!unit)
        return MultiByteToWideChar(page, MB_ERR_INVALID_CHARS, (const char *)bytes, size, wide, size);
    for (; size >= unit; size -= unit, bytes += unit) {
        uint32_t value = 0;
        for (int i = 0; i < unit; i++)
            value |= (uint32_t)bytes[i] << shift_of(page, i);
        if (value > LAST_CHARACTER)
            return 0;
        if (value >= FIRST_PAIRED)
            wide[count++] = (wchar_t)(HIGH_SURROGATE_START + ((value - FIRST_PAIRED) >> 10));
        wide[count++] = (wchar_t)(value >= FIRST_PAIRED ? LOW_SURROGATE_START + (value & HALF_MASK) : value);
    }
    return size ? 0 : count;
}

static int encode(unsigned page, const wchar_t *wide, int count, uint8_t *bytes, int room) {
    int unit = unit_bytes(page), size = 0;
    if (!unit)
        return room ? WideCharToMultiByte(page, WC_ERR_INVALID_CHARS, wide, count, (char *)bytes, room, NULL, NULL) : 0;
    for (int at = 0; at < count; at++) {
        uint32_t value = wide[at];
        if (unit == 4 && at + 1 < count && IS_SURROGATE_PAIR(wide[at], wide[at + 1]))
            value = FIRST_PAIRED + ((value & HALF_MASK) << 10) + (wide[++at] & HALF_MASK);
        if (size + unit > room)
            return 0;
        for (int i = 0; i < unit; i++)
            bytes[size++] = (uint8_t)(value >> shift_of(page, i));
    }
    return size;
}

ConversionResult encoding_convert(const char *from, const char *to, const void *input, size_t input_bytes, void *output,
                                  size_t *output_bytes) {
    unsigned source = code_page(from, input_bytes ? *(const uint8_t *)input : 0), target = code_page(to, 0xff);
    int room = *output_bytes < INT_MAX ? (int)*output_bytes : INT_MAX;
    *output_bytes = 0;
    if (!source || !target)
        return CONVERSION_UNKNOWN;
    wchar_t *wide = input_bytes < INT_MAX ? calloc(input_bytes + 1, sizeof *wide) : NULL;
    int count = wide ? decode(source, input, (int)input_bytes, wide) : 0;
    *output_bytes = count ? (size_t)encode(target, wide, count, output, room) : 0;
    free(wide);
    return *output_bytes || !input_bytes ? CONVERTED_ALL : CONVERTED_PART;
}
