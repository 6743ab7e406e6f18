/* base/mounts.h: the vercd mounts that this process can see, found without touching any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* The subtypes of a mount for users, and of the private one through which builds read. */
#define VERCD_MOUNT_PUBLIC "vercd"
#define VERCD_MOUNT_PRIVATE "vercd-inputs"

/* The folders on which subtype is mounted. With usable_only, just those this user may enter. */
GPtrArray *vercd_mounts_list(const char *subtype, bool usable_only);
bool vercd_mounts_has(const char *subtype, const char *folder);
