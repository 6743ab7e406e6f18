#include "base/error.h"

#include <errno.h>

G_DEFINE_QUARK(vercd_error, vercd_error)

static const char *const NAMES[] = {
    [VERCD_ERROR_FAILED] = "failed",           [VERCD_ERROR_USAGE] = "usage",
    [VERCD_ERROR_INVALID] = "invalid",         [VERCD_ERROR_NOT_FOUND] = "not_found",
    [VERCD_ERROR_EXISTS] = "exists",           [VERCD_ERROR_CONFLICT] = "conflict",
    [VERCD_ERROR_DENIED] = "denied",           [VERCD_ERROR_UNAVAILABLE] = "unavailable",
    [VERCD_ERROR_DAMAGED] = "damaged",         [VERCD_ERROR_CHANGED] = "changed",
    [VERCD_ERROR_DIVERGED] = "diverged",       [VERCD_ERROR_UNSUPPORTED] = "unsupported",
    [VERCD_ERROR_NO_SPACE] = "no_space",       [VERCD_ERROR_BUILD_FAILED] = "build_failed",
    [VERCD_ERROR_REFUSED] = "refused",         [VERCD_ERROR_NOT_YET] = "not_yet",
    [VERCD_ERROR_UNTRUSTED] = "untrusted",     [VERCD_ERROR_CANCELLED] = "cancelled",
    [VERCD_ERROR_WOULD_FETCH] = "would_fetch", [VERCD_ERROR_GONE] = "gone",
    [VERCD_ERROR_COLLECTED] = "collected",
};

void vercd_error_set(GError **error, VercdError code, const char *format, ...)
{
    if (error == NULL)
        return;
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(VERCD_ERROR, (int)code, format, args));
    va_end(args);
}

static VercdError code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return VERCD_ERROR_NOT_FOUND;
    case EEXIST:
        return VERCD_ERROR_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return VERCD_ERROR_DENIED;
    case ENAMETOOLONG:
        return VERCD_ERROR_INVALID;
    case ENOSPC:
    case EDQUOT:
        return VERCD_ERROR_NO_SPACE;
    default:
        return VERCD_ERROR_FAILED;
    }
}

void vercd_error_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    vercd_error_set(error, code_of_errno(number), "%s: %s", what, g_strerror(number));
}

bool vercd_error_is(const GError *error, VercdError code)
{
    return g_error_matches(error, VERCD_ERROR, (int)code);
}

const char *vercd_error_name(const GError *error)
{
    return NAMES[error->domain == VERCD_ERROR ? error->code : VERCD_ERROR_FAILED];
}

VercdError vercd_error_from_name(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        if (g_strcmp0(NAMES[i], name) == 0)
            return (VercdError)i;
    return VERCD_ERROR_FAILED;
}
