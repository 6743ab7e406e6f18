#include "split/result.h"

#include "base/io.h"
#include "split/csv.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATS "stats.json"

static char *list_path(const char *folder, VercdPart part)
{
    return g_strdup_printf("%s/%s.txt", folder, VERCD_PART_NAMES[part]);
}

static bool check_absent(const char *path, GError **error)
{
    struct stat status;
    return lstat(path, &status) != 0 ||
           vercd_fail(error, VERCD_ERROR_EXISTS,
                      "%s exists already; remove it, or write elsewhere with --out", path);
}

bool vercd_result_check_room(const char *folder, GError **error)
{
    for (VercdPart part = 0; part <= VERCD_LEFT_OUT; part++) {
        g_autofree char *list = list_path(folder, part),
                        *other = g_build_filename(
                            folder, part < VERCD_PARTS ? VERCD_PART_NAMES[part] : STATS, NULL);
        if (!check_absent(list, error) || !check_absent(other, error))
            return false;
    }
    return true;
}

static bool write_text(const char *path, const char *text, GError **error)
{
    vercd_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return (fd >= 0 && vercd_write_all(fd, text, strlen(text))) ||
           vercd_fail_errno(error, "cannot write %s", path);
}

static bool link_files(const VercdLog *log, const char *from, const char *to, GError **error)
{
    for (guint i = 0; i < log->files->len; i++) {
        const char *file = log->files->pdata[i];
        g_autofree char *path = g_build_filename(from, file, NULL),
                        *target = g_build_filename(to, file, NULL),
                        *parent = g_path_get_dirname(path);
        if (strchr(file, '/') != NULL && !vercd_make_folder(parent, 0777, error))
            return false;
        if (symlink(target, path) != 0)
            return vercd_fail_errno(error, "cannot create %s", path);
    }
    return true;
}

static bool write_part(const char *folder, const GPtrArray *logs, VercdPart part,
                       const char *logs_folder, GError **error)
{
    g_autofree char *list = list_path(folder, part),
                    *links = g_build_filename(folder, VERCD_PART_NAMES[part], NULL);
    g_autoptr(GString) ids = g_string_new(NULL);
    if (logs_folder != NULL && !vercd_make_folder(links, 0777, error))
        return false;
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        if (log->part != part)
            continue;
        g_string_append_c(g_string_append(ids, log->id), '\n');
        if (logs_folder != NULL && !link_files(log, links, logs_folder, error))
            return false;
    }
    return write_text(list, ids->str, error);
}

bool vercd_result_write(const char *folder, const GPtrArray *logs, const char *logs_folder,
                        const json_t *stats, GError **error)
{
    g_autofree char *absolute = logs_folder ? vercd_path_real(logs_folder) : NULL,
                    *path = g_build_filename(folder, STATS, NULL), *text = vercd_json_pretty(stats);
    if (!vercd_make_folder(folder, 0777, error))
        return false;
    for (VercdPart part = 0; part <= VERCD_LEFT_OUT; part++)
        if (!write_part(folder, logs, part, part < VERCD_PARTS ? absolute : NULL, error))
            return false;
    return write_text(path, text, error);
}

/* gone gets the ids that no log has now, by their loose forms. */
static bool recall_part(const char *folder, VercdPart part, GHashTable *by_id, GHashTable *gone,
                        GError **error)
{
    g_autofree char *path = list_path(folder, part);
    g_autoptr(GBytes) text = vercd_csv_load(path, error);
    if (text == NULL) {
        g_prefix_error(error, "--previous needs train.txt, test.txt and validation.txt: ");
        return false;
    }
    for (VercdCsv lines = vercd_csv_start(path, text); lines.next < lines.end;) {
        const char *start = lines.next;
        vercd_csv_skip_line(&lines);
        g_autofree char *id = g_strstrip(g_strndup(start, lines.next - start));
        VercdLog *log = g_hash_table_lookup(by_id, id);
        if (log == NULL) {
            if (*id != '\0')
                g_hash_table_insert(gone, vercd_id_loosen(id), g_strdup(id));
            continue;
        }
        if (log->is_old && log->part != part)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s has '%s' in both %s and %s; remove it from one", folder, id,
                              VERCD_PART_NAMES[log->part], VERCD_PART_NAMES[part]);
        log->is_old = true;
        log->part = part;
    }
    return true;
}

bool vercd_result_recall(const char *folder, const GPtrArray *logs, GError **error)
{
    g_autoptr(GHashTable) by_id = vercd_logs_by_id(logs),
                          gone = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (VercdPart part = 0; part < VERCD_PARTS; part++)
        if (!recall_part(folder, part, by_id, gone, error))
            return false;
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        g_autofree char *loose = log->is_old ? NULL : vercd_id_loosen(log->id);
        const char *earlier = loose ? g_hash_table_lookup(gone, loose) : NULL;
        if (earlier != NULL)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "'%s' may be the log that the previous split calls '%s', and would "
                              "lose its place; restore the id's letter case and leading zeros",
                              log->id, earlier);
    }
    return true;
}
