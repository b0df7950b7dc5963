/* Case mapping and number formats, through POSIX's locale objects. */
#include "platform/text_locale.h"

#include <locale.h>
#include <wctype.h>

#ifdef __APPLE__
#include <xlocale.h>
#define UNICODE_LOCALE "UTF-8"
#else
#define UNICODE_LOCALE "C.UTF-8"
#endif

int32_t case_mapping_apply(CaseMapping *mapping, int32_t character, bool upper) {
    if (!mapping->handle)
        mapping->handle = newlocale(LC_CTYPE_MASK, UNICODE_LOCALE, (locale_t)0);
    return mapping->handle ? (int32_t)(upper ? towupper_l : towlower_l)((wint_t)character, mapping->handle) : -1;
}

void case_mapping_close(CaseMapping *mapping) {
    if (mapping->handle)
        freelocale(mapping->handle);
}

bool plain_locale_enter(PlainLocale *locale) {
    locale->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (locale->plain)
        locale->previous = uselocale(locale->plain);
    return locale->plain;
}

void plain_locale_leave(PlainLocale *locale) {
    uselocale(locale->previous);
    freelocale(locale->plain);
}
