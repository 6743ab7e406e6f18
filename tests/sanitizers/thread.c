/* Linked into every program that is built with TSan.
 *
 * TSan cannot see the atomic counts inside GLib and Jansson, so it would take the freeing of a
 * shared object for a race with its earlier users. The linker sends our calls through the wrappers
 * here, which tell it of that one ordering and hide nothing else. */
#include "tests/sanitizers/options.h"

#include <glib.h>
#include <jansson.h>

const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);
void __tsan_acquire(void *address);
void __tsan_release(void *address);
void __real_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear);
void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear);
void __real_g_bytes_unref(GBytes *bytes);
void __wrap_g_bytes_unref(GBytes *bytes);
void __real_json_delete(json_t *value);
void __wrap_json_delete(json_t *value);

const char *__tsan_default_options(void)
{
    return COMMON_OPTIONS ":atexit_sleep_ms=0:second_deadlock_stack=1";
}

const char *__tsan_default_suppressions(void)
{
    /* RocksDB, the only user of libstdc++, orders its threads with atomics that TSan cannot see. */
    return "called_from_lib:librocksdb.so\n"
           "called_from_lib:libstdc++.so\n"
           /* Before its atomic step, each reads the count plainly, to tell true, false and null. */
           "race_top:json_incref\n"
           "race_top:json_decref\n";
}

static _Thread_local GDestroyNotify pending_clear;

static void clear_after_other_users(void *box)
{
    __tsan_acquire(box);
    if (pending_clear != NULL)
        pending_clear(box);
}

void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
    pending_clear = clear;
    __tsan_release(box);
    __real_g_atomic_rc_box_release_full(box, clear_after_other_users);
}

/* Nothing can be called between the last release and the freeing, so releases take turns. */
void __wrap_g_bytes_unref(GBytes *bytes)
{
    static GMutex turn; /* unseen by TSan, so it orders no other object's users */
    if (bytes == NULL)
        return;
    g_mutex_lock(&turn);
    __tsan_release(bytes);
    __tsan_acquire(bytes);
    __real_g_bytes_unref(bytes);
    g_mutex_unlock(&turn);
}

void __wrap_json_delete(json_t *value)
{
    __tsan_acquire((void *)&value->refcount);
    __real_json_delete(value);
}
