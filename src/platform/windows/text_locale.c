/* Case mapping in the invariant locale, and number formats in the C library's plain one. */
#include "platform/text_locale.h"

#include "platform/windows/win32.h"

#include <locale.h>
#include <stdlib.h>

enum { FIRST_PAIRED = 0x10000, HIGH_HALF = 0xd800, LOW_HALF = 0xdc00, HALF_MASK = 0x3ff };

int32_t case_mapping_apply(CaseMapping *mapping, int32_t character, bool upper) {
    (void)mapping;
    int32_t above = character - FIRST_PAIRED;
    wchar_t from[2] = {above < 0 ? character : HIGH_HALF + (above >> 10), LOW_HALF + (above & HALF_MASK)}, to[2];
    int count = LCMapStringEx(LOCALE_NAME_INVARIANT, upper ? LCMAP_UPPERCASE : LCMAP_LOWERCASE, from, above < 0 ? 1 : 2,
                              to, 2, NULL, NULL, 0);
    return count == 1 ? to[0] : count == 2 ? FIRST_PAIRED + ((to[0] & HALF_MASK) << 10) + (to[1] & HALF_MASK) : -1;
}

void case_mapping_close(CaseMapping *mapping) {
    (void)mapping;
}

/* `previous` is the name of the locale, and `plain` whether it was the thread's own. */
bool plain_locale_enter(PlainLocale *locale) {
    locale->previous = _strdup(setlocale(LC_NUMERIC, NULL));
    if (!locale->previous)
        return false;
    locale->plain = (void *)(intptr_t)_configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    setlocale(LC_NUMERIC, "C");
    return true;
}

void plain_locale_leave(PlainLocale *locale) {
    setlocale(LC_NUMERIC, locale->previous);
    _configthreadlocale((int)(intptr_t)locale->plain);
    free(locale->previous);
}
