#include "split/assign.h"

#include "base/hash.h"
#include "split/balance.h"
#include "split/near.h"

#include <string.h>

static GPtrArray *logs_in(const GPtrArray *logs, VercdPart part)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < logs->len; i++)
        if (((VercdLog *)logs->pdata[i])->part == part)
            g_ptr_array_add(chosen, logs->pdata[i]);
    return chosen;
}

static guint count_groups(const VercdLog *log)
{
    return log->groups ? log->groups->len : 0;
}

static void *group_key(const VercdLog *log, guint index)
{
    return GUINT_TO_POINTER(g_array_index(log->groups, guint, index));
}

/* One of the logs in each group. */
static GHashTable *members_of(const GPtrArray *logs)
{
    GHashTable *members = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < logs->len; i++)
        for (guint j = 0; j < count_groups(logs->pdata[i]); j++)
            g_hash_table_insert(members, group_key(logs->pdata[i], j), logs->pdata[i]);
    return members;
}

/* Sorts logs into the sets that their ties to each other make. */
static void unite(const GPtrArray *logs, const VercdRules *rules)
{
    g_autoptr(GHashTable) members = members_of(logs);
    for (guint i = 0; i < logs->len; i++)
        ((VercdLog *)logs->pdata[i])->leader = logs->pdata[i];
    for (guint i = 0; i < logs->len; i++)
        for (guint j = 0; j < count_groups(logs->pdata[i]); j++)
            vercd_log_unite(logs->pdata[i],
                            g_hash_table_lookup(members, group_key(logs->pdata[i], j)));
    if (rules->by_place)
        vercd_near_unite(logs, rules->gap);
}

/* Notes the ties of logs to others, which are in part. */
static void tie(const GPtrArray *logs, const GPtrArray *others, VercdPart part,
                const VercdRules *rules)
{
    g_autoptr(GHashTable) members = members_of(others);
    for (guint i = 0; i < logs->len; i++) {
        VercdLog *log = logs->pdata[i];
        for (guint j = 0; j < count_groups(log) && log->tied[part] == NULL; j++)
            log->tied[part] = g_hash_table_lookup(members, group_key(log, j));
    }
    if (rules->by_place)
        vercd_near_tie(logs, others, part, rules->gap);
}

static bool check_old_logs(const GPtrArray *logs, VercdPart other, GError **error)
{
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        if (log->is_old && log->tied[other] != NULL)
            return vercd_fail(error, VERCD_ERROR_CONFLICT,
                              "the previous split has '%s' in %s and '%s' in %s, but now they may "
                              "not be parted: the distance, a track or a group has changed. Undo "
                              "that, select only one of them, or start afresh without --previous",
                              log->id, VERCD_PART_NAMES[log->part], log->tied[other]->id,
                              VERCD_PART_NAMES[other]);
    }
    return true;
}

static bool tie_to_old_logs(const GPtrArray *logs, const VercdRules *rules, GError **error)
{
    for (VercdPart part = 0; part < VERCD_PARTS; part++) {
        g_autoptr(GPtrArray) old = logs_in(logs, part), rest = g_ptr_array_new();
        for (guint i = 0; i < logs->len; i++)
            if (((VercdLog *)logs->pdata[i])->part > part)
                g_ptr_array_add(rest, logs->pdata[i]);
        tie(rest, old, part, rules);
        if (!check_old_logs(rest, part, error))
            return false;
    }
    return true;
}

/* Whether it is tied to any part but this one. */
static bool is_tied_beyond(const VercdLog *log, VercdPart part)
{
    for (VercdPart other = 0; other < VERCD_PARTS; other++)
        if (other != part && log->tied[other] != NULL)
            return true;
    return false;
}

/* Adds to part the new logs that are tied to it, directly or through each other, and to no other
 * part. What they are tied to in turn can then go nowhere else. */
static void grow_part(const GPtrArray *logs, VercdPart part, const VercdRules *rules)
{
    g_autoptr(GPtrArray) unplaced = logs_in(logs, VERCD_UNPLACED), able = g_ptr_array_new(),
                         added = g_ptr_array_new(), barred = g_ptr_array_new();
    bool grows = false;
    for (guint i = 0; i < unplaced->len; i++) {
        VercdLog *log = unplaced->pdata[i];
        g_ptr_array_add(is_tied_beyond(log, part) ? barred : able, log);
        grows |= !is_tied_beyond(log, part) && log->tied[part] != NULL;
    }
    if (!grows)
        return;
    unite(able, rules);
    for (guint i = 0; i < able->len; i++)
        if (((VercdLog *)able->pdata[i])->tied[part] != NULL)
            vercd_log_leader(able->pdata[i])->part = part;
    for (guint i = 0; i < able->len; i++) {
        VercdLog *log = able->pdata[i];
        log->part = vercd_log_leader(log)->part;
        if (log->part == part)
            g_ptr_array_add(added, log);
    }
    tie(barred, added, part, rules);
}

/* A group's lot comes from its first id, so it owes nothing to the order of rows. */
static GArray *list_groups(const GPtrArray *logs, const char *seed)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(VercdGroup));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    uint64_t salt = vercd_checksum(seed, strlen(seed), 0);
    for (guint i = 0; i < logs->len; i++) {
        VercdLog *log = logs->pdata[i], *leader = vercd_log_leader(log);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, leader));
        if (place == 0) {
            VercdGroup group = {0, vercd_checksum(log->id, strlen(log->id), salt), leader};
            place = g_array_append_val(groups, group)->len;
            g_hash_table_insert(places, leader, GUINT_TO_POINTER(place));
        }
        g_array_index(groups, VercdGroup, place - 1).size++;
    }
    return groups;
}

bool vercd_assign(const GPtrArray *logs, const VercdRules *rules, size_t *largest_group,
                  GError **error)
{
    if (!tie_to_old_logs(logs, rules, error))
        return false;
    for (VercdPart part = 0; part < VERCD_PARTS; part++)
        grow_part(logs, part, rules);
    size_t placed[VERCD_UNPLACED + 1] = {0};
    for (guint i = 0; i < logs->len; i++) {
        VercdLog *log = logs->pdata[i];
        if (log->part == VERCD_UNPLACED && is_tied_beyond(log, VERCD_UNPLACED))
            log->part = VERCD_LEFT_OUT;
        placed[log->part]++;
    }

    g_autoptr(GPtrArray) loose = logs_in(logs, VERCD_UNPLACED);
    unite(loose, rules);
    g_autoptr(GArray) groups = list_groups(loose, rules->seed);
    VercdGroup *first = (void *)groups->data;
    vercd_balance(first, groups->len, rules->shares, placed);
    *largest_group = groups->len ? first->size : 0;
    for (guint i = 0; i < groups->len; i++)
        first[i].leader->part = first[i].part;
    for (guint i = 0; i < loose->len; i++)
        ((VercdLog *)loose->pdata[i])->part = vercd_log_leader(loose->pdata[i])->part;
    return true;
}
