/* Filling in diagnostics. */
#include "base/status.h"

#include <stdio.h>

Status diagnose(Diagnostic *diagnostic, const char *code, const char *format, ...) {
    Diagnostic fresh = {0}; /* the arguments may point into the old one */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    snprintf(fresh.code, sizeof fresh.code, "%s", code);
    *diagnostic = fresh;
    return STATUS_FAILED;
}

Status diagnose_help(Diagnostic *diagnostic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic->help, sizeof diagnostic->help, format, arguments);
    va_end(arguments);
    return STATUS_FAILED;
}
