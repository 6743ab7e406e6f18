#include "cache/remotes.h"

#include "base/io.h"
#include "base/sync.h"

#include <string.h>

struct VercdRemotes {
    char *main_cluster; /* or NULL */
    char *list_path;
    pthread_mutex_t lock;
    GHashTable *stores; /* lock; by URL */
    bool interrupted;   /* lock */
};

/* SCHEME://HOSTS for an HDFS URL; otherwise NULL. */
static char *cluster_of(const char *url)
{
    const char *hosts = strstr(url, "://");
    if (hosts == NULL || g_str_has_prefix(url, "s3://") || url[0] == '/')
        return NULL;
    hosts += 3;
    int scheme = (int)(hosts - url);
    const char *end = hosts + strcspn(hosts, "/?"), *user_end = memrchr(hosts, '@', end - hosts);
    if (user_end != NULL)
        hosts = user_end + 1;
    return g_strdup_printf("%.*s%.*s", scheme, url, (int)(end - hosts), hosts);
}

VercdRemotes *vercd_remotes_new(const char *main_url, const char *config_folder)
{
    VercdRemotes *self = g_new(VercdRemotes, 1);
    *self = (VercdRemotes){
        cluster_of(main_url), g_build_filename(config_folder, "clusters", NULL),
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)vercd_store_free)};
    return self;
}

void vercd_remotes_interrupt(VercdRemotes *self)
{
    VERCD_LOCK(&self->lock);
    self->interrupted = true;
    void *store = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->stores);
    while (g_hash_table_iter_next(&iter, NULL, &store))
        vercd_store_interrupt(store);
}

void vercd_remotes_free(VercdRemotes *self)
{
    g_hash_table_unref(self->stores);
    g_free(self->list_path);
    g_free(self->main_cluster);
    g_free(self);
}

static bool is_allowed(VercdRemotes *self, const char *cluster)
{
    if (cluster == NULL || g_strcmp0(cluster, self->main_cluster) == 0)
        return true;
    g_autofree char *list = vercd_read_text(self->list_path);
    g_auto(GStrv) lines = g_strsplit_set(list ? list : "", "\r\n", -1);
    return g_strv_contains((const char *const *)lines, cluster);
}

bool vercd_remotes_allow(VercdRemotes *self, const char *url, GError **error)
{
    VERCD_LOCK(&self->lock);
    g_autofree char *cluster = cluster_of(url);
    if (is_allowed(self, cluster))
        return true;
    g_autofree char *list = vercd_read_text(self->list_path);
    g_autofree char *longer = g_strconcat(cluster, "\n", list, NULL);
    return vercd_replace_file(self->list_path, longer, strlen(longer), error);
}

VercdStore *vercd_remotes_open(VercdRemotes *self, const char *url, GError **error)
{
    VERCD_LOCK(&self->lock);
    VercdStore *store = g_hash_table_lookup(self->stores, url);
    if (store != NULL)
        return store;
    g_autoptr(VercdStore) opened = vercd_store_open(url, error);
    if (opened == NULL)
        return NULL;
    g_autofree char *cluster = cluster_of(opened->url);
    if (!is_allowed(self, cluster))
        return vercd_fail_null(error, VERCD_ERROR_DENIED,
                               "this machine has not been told to contact %s; if you trust it, run "
                               "'vercd init --allow %s'",
                               cluster, cluster);
    if (self->interrupted)
        vercd_store_interrupt(opened);
    g_hash_table_insert(self->stores, g_strdup(url), opened);
    return g_steal_pointer(&opened);
}

VercdStore *vercd_remotes_locate(VercdRemotes *self, const char *url, char **key, GError **error)
{
    g_autofree char *canonical = vercd_store_canonical_url(url, error);
    if (canonical == NULL)
        return NULL;
    g_autofree char *root = vercd_store_split_url(canonical, key);
    return vercd_remotes_open(self, root, error);
}
