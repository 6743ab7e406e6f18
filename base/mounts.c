#include "base/mounts.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

GPtrArray *vercd_mounts_list(const char *subtype, bool usable_only)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (table == NULL)
        return folders;
    g_autofree char *type = g_strconcat("fuse.", subtype, NULL);
    g_autofree char *owner = g_strdup_printf("user_id=%u", geteuid());
    struct mntent entry;
    char line[3 * 4096];
    while (getmntent_r(table, &entry, line, sizeof line) != NULL)
        if (strcmp(entry.mnt_type, type) == 0 &&
            (!usable_only || hasmntopt(&entry, owner) || hasmntopt(&entry, "allow_other")))
            g_ptr_array_add(folders, g_strdup(entry.mnt_dir));
    endmntent(table);
    return folders;
}

bool vercd_mounts_has(const char *subtype, const char *folder)
{
    g_autoptr(GPtrArray) folders = vercd_mounts_list(subtype, false);
    return g_ptr_array_find_with_equal_func(folders, folder, g_str_equal, NULL);
}
