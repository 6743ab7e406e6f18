#include "split/log.h"

#include "split/value.h"

#include <string.h>

#define DIGITS "0123456789"

const char *const VERCD_PART_NAMES[] = {"train", "test", "validation", "left_out"};

VercdLog *vercd_log_new(const char *id)
{
    VercdLog *self = g_new(VercdLog, 1);
    *self = (VercdLog){g_strdup(id), .part = VERCD_UNPLACED, .leader = self};
    return self;
}

void vercd_log_free(VercdLog *self)
{
    if (self == NULL)
        return;
    g_clear_pointer(&self->track, g_array_unref);
    g_clear_pointer(&self->groups, g_array_unref);
    g_clear_pointer(&self->files, g_ptr_array_unref);
    g_free(self->id);
    g_free(self);
}

GPtrArray *vercd_logs_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)vercd_log_free);
}

GHashTable *vercd_logs_by_id(const GPtrArray *logs)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < logs->len; i++)
        g_hash_table_insert(table, ((VercdLog *)logs->pdata[i])->id, logs->pdata[i]);
    return table;
}

VercdLog *vercd_log_leader(VercdLog *self)
{
    for (; self->leader != self; self = self->leader)
        self->leader = self->leader->leader;
    return self;
}

void vercd_log_unite(VercdLog *self, VercdLog *other)
{
    vercd_log_leader(self)->leader = vercd_log_leader(other);
}

/* As in 1.23E+11, which is all that a spreadsheet keeps of a long number. */
static bool is_rounded(const char *id)
{
    if (!g_ascii_isdigit(id[0]) || (id[1] != '.' && id[1] != ','))
        return false;
    const char *rest = id + 2 + strspn(id + 2, DIGITS);
    return g_ascii_strncasecmp(rest, "E+", 2) == 0 && rest[2 + strspn(rest + 2, DIGITS)] == '\0';
}

bool vercd_id_check(const char *id, GError **error)
{
    if (*id == '\0')
        return vercd_fail(error, VERCD_ERROR_INVALID, "the log's id is empty; fill it in");
    if (!g_utf8_validate(id, -1, NULL))
        return vercd_fail(error, VERCD_ERROR_INVALID, "the id '%s' is not UTF-8; write it so", id);
    for (const char *cursor = id; *cursor; cursor++)
        if (g_ascii_iscntrl(*cursor))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "the id '%s' holds a tab, line break or control character; remove it",
                              id);
    if (g_ascii_isspace(id[0]) || g_ascii_isspace(id[strlen(id) - 1]))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the id '%s' starts or ends with a space; remove it", id);
    return !is_rounded(id) ||
           vercd_fail(error, VERCD_ERROR_INVALID,
                      "the id '%s' has been rounded, so different logs may now share it; export "
                      "the ids again, as text",
                      id);
}

char *vercd_id_loosen(const char *id)
{
    return vercd_value_fold(id + strspn(id, "0"));
}

char *vercd_id_remark(const char *id, GHashTable *others)
{
    g_autofree char *loose = vercd_id_loosen(id);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, others);
    for (void *other = NULL; g_hash_table_iter_next(&iterator, &other, NULL);) {
        g_autofree char *other_loose = vercd_id_loosen(other);
        if (strcmp(loose, other_loose) == 0)
            return g_strdup_printf("; it has '%s', but letter case and leading zeros count in ids",
                                   (char *)other);
    }
    return g_strdup("");
}
