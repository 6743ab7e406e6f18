/* base/error.h: the one error domain. Callers branch on codes, never on text. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define VERCD_ERROR (vercd_error_quark())

typedef enum {
    VERCD_ERROR_FAILED,       /* anything without a code of its own */
    VERCD_ERROR_USAGE,        /* the command line or request is malformed */
    VERCD_ERROR_INVALID,      /* a user's file or value is wrong */
    VERCD_ERROR_NOT_FOUND,    /* whoever holds the truth said that it does not exist */
    VERCD_ERROR_EXISTS,       /* it is already there */
    VERCD_ERROR_CONFLICT,     /* a rule of the log forbids it */
    VERCD_ERROR_DENIED,       /* credentials are missing, wrong or too weak */
    VERCD_ERROR_UNAVAILABLE,  /* a retry may help */
    VERCD_ERROR_DAMAGED,      /* stored bytes are not what was written */
    VERCD_ERROR_CHANGED,      /* a source is no longer what was pinned or scanned */
    VERCD_ERROR_DIVERGED,     /* the store is not the one that this machine followed */
    VERCD_ERROR_UNSUPPORTED,  /* this program or this store cannot do it */
    VERCD_ERROR_NO_SPACE,     /* a disk or quota is full */
    VERCD_ERROR_BUILD_FAILED, /* the recipe failed or was aborted */
    VERCD_ERROR_REFUSED,      /* a read may not start this build */
    VERCD_ERROR_NOT_YET,      /* it is not built, and the asker needs no telling why */
    VERCD_ERROR_UNTRUSTED,    /* this machine's user has not accepted the recipe */
    VERCD_ERROR_CANCELLED,    /* the caller left, or the daemon is stopping */
    VERCD_ERROR_WOULD_FETCH,  /* it needs the network, and the caller would not wait */
    VERCD_ERROR_GONE,         /* the version was retired or deleted */
    VERCD_ERROR_COLLECTED,    /* gc took what a commit refers to; upload it again */
} VercdError;

GQuark vercd_error_quark(void);

/* Sets *error. Use it through vercd_fail and vercd_fail_null. */
void vercd_error_set(GError **error, VercdError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Sets *error to "<message>: <strerror(errno)>", with the code that suits errno. */
void vercd_error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For `return vercd_fail(error, CODE, "...")` in functions that return bool or a pointer. */
#define vercd_fail(...) (vercd_error_set(__VA_ARGS__), false)
#define vercd_fail_null(...) (vercd_error_set(__VA_ARGS__), NULL)
#define vercd_fail_errno(...) (vercd_error_set_errno(__VA_ARGS__), false)
#define vercd_fail_errno_null(...) (vercd_error_set_errno(__VA_ARGS__), NULL)

/* Moves *cause into *error and returns false. */
static inline bool vercd_propagate(GError **error, GError **cause)
{
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}

/* For an error that is kept for more than one caller: true if it is NULL; otherwise sets *error to
 * a copy. */
static inline bool vercd_check_kept(const GError *kept, GError **error)
{
    if (kept != NULL)
        g_propagate_error(error, g_error_copy(kept));
    return kept == NULL;
}

/* False for a NULL error. */
bool vercd_error_is(const GError *error, VercdError code);

/* After a look-up of what may be absent: true if *cause is NULL or VERCD_ERROR_NOT_FOUND, and then
 * left as it is. Otherwise as vercd_propagate. */
static inline bool vercd_allow_absent(GError **error, GError **cause)
{
    return *cause == NULL || vercd_error_is(*cause, VERCD_ERROR_NOT_FOUND) ||
           vercd_propagate(error, cause);
}

/* The code's name in JSON replies, and back. An unknown name is VERCD_ERROR_FAILED. */
const char *vercd_error_name(const GError *error);
VercdError vercd_error_from_name(const char *name);
