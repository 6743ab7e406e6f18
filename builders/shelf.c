#include "builders/shelf.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static char *shelf_path(const VercdBench *bench, const char *key, const char *name)
{
    return g_build_filename(bench->workshop->folder, "shelf", key, name, NULL);
}

static bool write_bytes(const char *path, GBytes *data)
{
    return vercd_replace_file(path, g_bytes_get_data(data, NULL), g_bytes_get_size(data), NULL);
}

void vercd_shelf_put(VercdBench *bench, const char *key, const json_t *report,
                     VercdJournal *journal)
{
    g_autofree char *folder = shelf_path(bench, key, NULL), *out = shelf_path(bench, key, "out");
    g_autofree char *log_path = shelf_path(bench, key, "log"),
                    *record_path = shelf_path(bench, key, "record");
    g_autoptr(json_t) record = json_pack("{sO sO}", "report", report, "paths", bench->paths);
    g_autoptr(GBytes) encoded = vercd_json_encode(record), log = vercd_journal_digest(journal);
    if (!vercd_remove_tree(folder, NULL) || !vercd_make_folder(folder, 0700, NULL) ||
        rename(bench->out, out) != 0)
        return;
    write_bytes(log_path, log);
    /* The record vouches for the files, so they must be on disk before it. */
    vercd_autofd int fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (syncfs(fd) != 0 || !write_bytes(record_path, encoded))
        vercd_remove_tree(folder, NULL);
}

bool vercd_shelf_take(VercdBench *bench, const char *key, json_t *report, VercdJournal *journal)
{
    g_autofree char *folder = shelf_path(bench, key, NULL), *out = shelf_path(bench, key, "out");
    g_autofree char *log_path = shelf_path(bench, key, "log"),
                    *record_path = shelf_path(bench, key, "record");
    g_autoptr(GBytes) encoded = vercd_read_file(record_path, VERCD_MIB, NULL);
    g_autoptr(json_t) record = encoded ? vercd_json_decode(encoded, record_path, NULL) : NULL;
    bool taken = record != NULL && vercd_bench_clear(bench, NULL) && rename(out, bench->out) == 0;
    g_autoptr(GBytes) log = taken ? vercd_read_file(log_path, VERCD_BLOB_LIMIT, NULL) : NULL;
    vercd_remove_tree(folder, NULL);
    if (!taken)
        return false;
    if (log != NULL)
        vercd_journal_write(journal, g_bytes_get_data(log, NULL), g_bytes_get_size(log));
    vercd_journal_say(journal, "publishing the output of that run");
    json_object_update(report, json_object_get(record, "report"));
    json_decref(bench->paths);
    bench->paths = json_incref(json_object_get(record, "paths"));
    return true;
}
