#include "base/db.h"

#include "base/io.h"
#include "base/sync.h"

#include <rocksdb/c.h>

/* RocksDB's defaults suit a server: they reserve 75 MB of disk and much memory per database. Its
 * own log is silenced, since a build with assertions aborts when that cannot be written. */
static const char TUNING[] = "create_if_missing=true;allow_fallocate=false;write_buffer_size=8M;"
                             "max_open_files=128;keep_log_file_num=2;info_log_level=HEADER_LEVEL;"
                             "stats_dump_period_sec=0;stats_persist_period_sec=0;"
                             "max_file_opening_threads=1;max_bgerror_resume_count=0";

/* Tables are checked only as they are read. So much is read at the start, which for most indexes is
 * all. Damage that shows later leaves a mark for the next start. */
#define CHECKED_BYTES (16 * VERCD_MIB)
#define DAMAGE_MARK "DAMAGED"

struct VercdDb {
    char *path;
    rocksdb_options_t *options;
    rocksdb_readoptions_t *reading;
    rocksdb_writeoptions_t *writing;
    pthread_rwlock_t lock; /* held for writing only to open the database again */
    rocksdb_t *db;
};

static bool fail_damaged(VercdDb *self, const char *problem, GError **error)
{
    g_autofree char *mark = g_build_filename(self->path, DAMAGE_MARK, NULL);
    vercd_replace_file(mark, "", 0, NULL);
    return vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "the index in %s is damaged: %s; run 'vercd stop', and the next command "
                      "makes it anew, which loses nothing",
                      self->path, problem);
}

static bool check(VercdDb *self, char *problem, GError **error)
{
    if (problem == NULL)
        return true;
    /* The C API has no status codes, only this text. */
    if (strstr(problem, "No space left") || strstr(problem, "quota exceeded"))
        vercd_error_set(
            error, VERCD_ERROR_NO_SPACE,
            "cannot write the index in %s: the disk is full; free some space and try again",
            self->path);
    else if (g_str_has_prefix(problem, "Corruption") || strstr(problem, "No such file"))
        fail_damaged(self, problem, error);
    else
        vercd_error_set(error, VERCD_ERROR_FAILED,
                        "the index in %s cannot be used: %s; run 'vercd stop' and delete that "
                        "folder, which loses nothing",
                        self->path, problem);
    rocksdb_free(problem);
    return false;
}

static bool open_for_writing(VercdDb *self, GError **error)
{
    char *problem = NULL;
    self->db = rocksdb_open(self->options, self->path, &problem);
    return check(self, problem, error);
}

/* While the disk is full. Each write then tries to open it for writing. */
static bool open_for_reading(VercdDb *self)
{
    char *problem = NULL;
    self->db = rocksdb_open_for_read_only(self->options, self->path, 0, &problem);
    rocksdb_free(problem);
    return self->db != NULL;
}

static bool count_bytes(VercdSlice key, VercdSlice value, void *count)
{
    return (*(size_t *)count += key.size + value.size) < CHECKED_BYTES;
}

static bool open_checked(VercdDb *self, GError **error)
{
    g_autofree char *mark = g_build_filename(self->path, DAMAGE_MARK, NULL);
    if (g_file_test(mark, G_FILE_TEST_EXISTS))
        return fail_damaged(self, "it was found so earlier", error);
    g_autoptr(GError) problem = NULL;
    if (!open_for_writing(self, &problem) &&
        !(vercd_error_is(problem, VERCD_ERROR_NO_SPACE) && open_for_reading(self)))
        return vercd_propagate(error, &problem);
    return vercd_db_scan(self, vercd_slice(""), vercd_slice(""), count_bytes, &(size_t){0}, error);
}

VercdDb *vercd_db_open(const char *path, GError **error)
{
    g_autoptr(VercdDb) self = g_new(VercdDb, 1);
    *self = (VercdDb){g_strdup(path), rocksdb_options_create(), rocksdb_readoptions_create(),
                      rocksdb_writeoptions_create(), PTHREAD_RWLOCK_INITIALIZER};
    char *problem = NULL;
    rocksdb_get_options_from_string(self->options, TUNING, self->options, &problem);
    if (!check(self, problem, error) || !vercd_make_folder(path, 0700, error))
        return NULL;
    g_autoptr(GError) first = NULL;
    if (open_checked(self, &first))
        return g_steal_pointer(&self);
    if (!vercd_error_is(first, VERCD_ERROR_DAMAGED)) {
        vercd_propagate(error, &first);
        return NULL;
    }
    g_message("starting the damaged index in %s anew", path);
    g_clear_pointer(&self->db, rocksdb_close);
    return vercd_remove_tree(path, error) && open_for_writing(self, error) ? g_steal_pointer(&self)
                                                                           : NULL;
}

void vercd_db_free(VercdDb *self)
{
    g_clear_pointer(&self->db, rocksdb_close);
    rocksdb_writeoptions_destroy(self->writing);
    rocksdb_readoptions_destroy(self->reading);
    rocksdb_options_destroy(self->options);
    g_free(self->path);
    g_free(self);
}

static void release(VercdDb **held)
{
    pthread_rwlock_unlock(&(*held)->lock);
}

#define HOLD(self, take) \
    VercdDb *held __attribute__((cleanup(release), unused)) = (take(&(self)->lock), (self))

static bool is_open(VercdDb *self, GError **error)
{
    return self->db != NULL ||
           vercd_fail(error, VERCD_ERROR_FAILED,
                      "the index in %s is closed after a failed write; see that its disk has room",
                      self->path);
}

bool vercd_db_get(VercdDb *self, VercdSlice key, GBytes **value, GError **error)
{
    HOLD(self, pthread_rwlock_rdlock);
    *value = NULL;
    if (!is_open(self, error))
        return false;
    char *problem = NULL;
    size_t size = 0;
    char *data = rocksdb_get(self->db, self->reading, key.data, key.size, &size, &problem);
    if (data != NULL)
        *value = g_bytes_new_with_free_func(data, size, rocksdb_free, data);
    return check(self, problem, error);
}

/* The first key after all that start with prefix; empty if there is none. */
static GString *after_prefix(VercdSlice prefix)
{
    GString *bound = g_string_new_len(prefix.data, (gssize)prefix.size);
    while (bound->len > 0 && ++((guchar *)bound->str)[bound->len - 1] == 0)
        g_string_truncate(bound, bound->len - 1);
    return bound;
}

bool vercd_db_scan(VercdDb *self, VercdSlice prefix, VercdSlice from, VercdDbVisit visit,
                   void *data, GError **error)
{
    HOLD(self, pthread_rwlock_rdlock);
    if (!is_open(self, error))
        return false;
    g_autoptr(GString) bound = after_prefix(prefix);
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    if (bound->len > 0)
        rocksdb_readoptions_set_iterate_upper_bound(options, bound->str, bound->len);
    rocksdb_iterator_t *cursor = rocksdb_create_iterator(self->db, options);
    for (rocksdb_iter_seek(cursor, from.data, from.size); rocksdb_iter_valid(cursor);
         rocksdb_iter_next(cursor)) {
        VercdSlice key, value;
        key.data = rocksdb_iter_key(cursor, &key.size);
        value.data = rocksdb_iter_value(cursor, &value.size);
        if (!visit(key, value, data))
            break;
    }
    char *problem = NULL;
    rocksdb_iter_get_error(cursor, &problem);
    rocksdb_iter_destroy(cursor);
    rocksdb_readoptions_destroy(options);
    return check(self, problem, error);
}

static bool try_write(VercdDb *self, VercdBatch *batch, GError **error)
{
    HOLD(self, pthread_rwlock_rdlock);
    if (!is_open(self, error))
        return false;
    char *problem = NULL;
    rocksdb_write(self->db, self->writing, (rocksdb_writebatch_t *)batch, &problem);
    return check(self, problem, error);
}

/* After one failed write RocksDB refuses all others, and its C API cannot resume. */
static bool reopen(VercdDb *self, GError **error)
{
    HOLD(self, pthread_rwlock_wrlock);
    g_clear_pointer(&self->db, rocksdb_close);
    if (open_for_writing(self, error))
        return true;
    open_for_reading(self);
    return false;
}

bool vercd_db_write(VercdDb *self, VercdBatch *batch, GError **error)
{
    return try_write(self, batch, NULL) || (reopen(self, error) && try_write(self, batch, error));
}

bool vercd_db_put(VercdDb *self, VercdSlice key, VercdSlice value, GError **error)
{
    g_autoptr(VercdBatch) batch = vercd_batch_new();
    vercd_batch_put(batch, key, value);
    return vercd_db_write(self, batch, error);
}

VercdBatch *vercd_batch_new(void)
{
    return (VercdBatch *)rocksdb_writebatch_create();
}

void vercd_batch_put(VercdBatch *self, VercdSlice key, VercdSlice value)
{
    rocksdb_writebatch_put((rocksdb_writebatch_t *)self, key.data, key.size, value.data,
                           value.size);
}

void vercd_batch_delete(VercdBatch *self, VercdSlice key)
{
    rocksdb_writebatch_delete((rocksdb_writebatch_t *)self, key.data, key.size);
}

void vercd_batch_free(VercdBatch *self)
{
    rocksdb_writebatch_destroy((rocksdb_writebatch_t *)self);
}
