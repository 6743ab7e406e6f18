/* store/probe.c: finds out whether a store honours create-if-absent, on which the log rests. */
#include "store/store.h"

#include "base/hash.h"
#include "base/work.h"

#include <stdatomic.h>
#include <string.h>

#define RACERS 8

typedef struct {
    VercdStore *store;
    const char *key;
    atomic_uint winners;
} Contest;

static bool enter(size_t index, void *data, GError **error)
{
    Contest *contest = data;
    VercdHex mark = vercd_random_hex();
    g_autoptr(GBytes) mine = g_bytes_new(mark.text, strlen(mark.text));
    g_autoptr(GError) problem = NULL;
    if (vercd_store_create(contest->store, contest->key, mine, &problem)) {
        contest->winners++;
        return true;
    }
    if (!vercd_error_is(problem, VERCD_ERROR_EXISTS))
        return vercd_propagate(error, &problem);

    /* The winner too is told that the key exists, if its first reply was lost. */
    g_autoptr(GBytes) stored = vercd_store_get(contest->store, contest->key, sizeof mark, error);
    if (stored != NULL && g_bytes_equal(stored, mine))
        contest->winners++;
    return stored != NULL;
}

static bool hold_contest(VercdStore *store, unsigned writers, unsigned threads, GError **error)
{
    g_autofree char *key = g_strconcat("probes/", vercd_random_hex().text, NULL);
    Contest contest = {.store = store, .key = key};
    bool finished = vercd_parallel(writers, threads, enter, &contest, error);
    /* A probe that stays behind does no harm, and writers need not have the right to delete. */
    vercd_store_remove(store, key, NULL);
    if (finished && contest.winners != 1)
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                          "%s does not honour create-if-absent: %u of %u writers created the same "
                          "key, so machines would overwrite each other's commits; use a server "
                          "with conditional writes (If-None-Match)",
                          store->url, (unsigned)contest.winners, writers);
    return finished;
}

/* Only a key with no slash in it makes the top folder of a new local store. */
static bool make_top_folder(VercdStore *store, GError **error)
{
    g_autofree char *key = g_strconcat("probe-", vercd_random_hex().text, NULL);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    return vercd_store_create(store, key, nothing, error) && vercd_store_remove(store, key, error);
}

bool vercd_store_probe(VercdStore *self, GError **error)
{
    return (!self->is_local || make_top_folder(self, error)) && hold_contest(self, 2, 1, error) &&
           hold_contest(self, RACERS, RACERS, error);
}
