/* cache/remotes.h: the stores other than the main one: pinned sources, replicas and exports.
 * Their URLs may come from the log or a manifest, which anyone who can write to the store can
 * forge. So an HDFS cluster is contacted only if it is the main store's or this home's user named
 * it, and an s3:// URL says nothing of where requests go. Thread-safe. */
#pragma once
#include "store/store.h"

typedef struct VercdRemotes VercdRemotes;

VercdRemotes *vercd_remotes_new(const char *main_url, const char *config_folder);
void vercd_remotes_interrupt(VercdRemotes *self);
void vercd_remotes_free(VercdRemotes *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdRemotes, vercd_remotes_free)

/* Records for good that the user named url. */
bool vercd_remotes_allow(VercdRemotes *self, const char *url, GError **error);
/* The store at url, which lives as long as self. */
VercdStore *vercd_remotes_open(VercdRemotes *self, const char *url, GError **error);
/* The bucket or cluster that holds url, and in *key the rest of url. */
VercdStore *vercd_remotes_locate(VercdRemotes *self, const char *url, char **key, GError **error);
