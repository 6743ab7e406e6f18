#include "builders/slots.h"

#include "base/io.h"
#include "base/sync.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

/* Smaller builds may pass one that waits for room, but only this often, or it might wait for ever.
 */
#define PASSES 16
#define LOOK_SECONDS 0.05

struct VercdSlots {
    pthread_mutex_t lock; /* guards all, and each slot */
    unsigned jobs, running;
    int64_t millicpus, memory; /* still free */
    int64_t all_millicpus, all_memory;
    GHashTable *busy_gpus;
    GQueue waiting;
};

struct VercdSlot {
    VercdSlots *slots;
    GList link;
    int64_t millicpus, memory, gpu_count;
    GPtrArray *gpus; /* those to choose from; once granted, those that it has */
    void (*granted)(void *);
    void *data;
    unsigned passed;
    bool is_granted;
};

VercdSlots *vercd_slots_new(unsigned jobs)
{
    int64_t millicpus = (int64_t)g_get_num_processors() * 1000,
            memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    VercdSlots *self = g_new(VercdSlots, 1);
    *self = (VercdSlots){PTHREAD_MUTEX_INITIALIZER,
                         jobs,
                         0,
                         millicpus,
                         memory,
                         millicpus,
                         memory,
                         g_hash_table_new(g_str_hash, g_str_equal)};
    return self;
}

void vercd_slots_free(VercdSlots *self)
{
    g_hash_table_unref(self->busy_gpus);
    g_free(self);
}

static bool try_grant(VercdSlots *self, VercdSlot *slot)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    for (guint i = 0; i < slot->gpus->len && chosen->len < slot->gpu_count; i++)
        if (!g_hash_table_contains(self->busy_gpus, slot->gpus->pdata[i]))
            g_ptr_array_add(chosen, g_strdup(slot->gpus->pdata[i]));
    if (slot->millicpus > self->millicpus || slot->memory > self->memory ||
        chosen->len < slot->gpu_count)
        return false;
    for (guint i = 0; i < chosen->len; i++)
        g_hash_table_add(self->busy_gpus, chosen->pdata[i]);
    g_ptr_array_unref(slot->gpus);
    slot->gpus = g_steal_pointer(&chosen);
    self->running++;
    self->millicpus -= slot->millicpus;
    self->memory -= slot->memory;
    g_queue_unlink(&self->waiting, &slot->link);
    slot->is_granted = true;
    if (slot->granted != NULL)
        slot->granted(slot->data);
    return true;
}

static void grant_waiting(VercdSlots *self)
{
    VercdSlot *oldest = NULL;
    for (GList *link = self->waiting.head; link != NULL && self->running < self->jobs &&
                                           (oldest == NULL || oldest->passed < PASSES);) {
        VercdSlot *slot = link->data;
        link = link->next;
        bool granted = try_grant(self, slot);
        if (granted && oldest != NULL)
            oldest->passed++;
        else if (!granted && oldest == NULL)
            oldest = slot;
    }
}

void vercd_slots_set_jobs(VercdSlots *self, unsigned jobs)
{
    VERCD_LOCK(&self->lock);
    self->jobs = jobs;
    grant_waiting(self);
}

unsigned vercd_slots_jobs(VercdSlots *self)
{
    VERCD_LOCK(&self->lock);
    return self->jobs;
}

static GPtrArray *list_gpus(const json_t *tools)
{
    GPtrArray *gpus = g_ptr_array_new_with_free_func(g_free);
    const char *visible = vercd_json_string(tools, "CUDA_VISIBLE_DEVICES");
    g_auto(GStrv) names = g_strsplit(visible ? visible : "", ",", -1);
    /* CUDA reads the list up to the first name that is not valid, such as -1. */
    for (char **name = names; *name && *g_strstrip(*name) != '\0' && **name != '-'; name++)
        if (!g_ptr_array_find_with_equal_func(gpus, *name, g_str_equal, NULL))
            g_ptr_array_add(gpus, g_strdup(*name));
    g_autoptr(GPtrArray) devices = visible ? NULL : vercd_list_folder("/dev", NULL);
    for (guint i = 0; devices != NULL && i < devices->len; i++)
        if (g_regex_match_simple("^nvidia[0-9]+$", devices->pdata[i], G_REGEX_RAW, 0))
            g_ptr_array_add(gpus, g_strdup_printf("%u", gpus->len));
    return gpus;
}

VercdSlot *vercd_slots_ask(VercdSlots *self, const json_t *recipe, const json_t *tools,
                           void (*granted)(void *), void *data, GError **error)
{
    const json_t *resources = json_object_get(recipe, "resources");
    double cpus = CLAMP(vercd_json_number(resources, "cpus"), 0, 1e9);
    VercdSlot wanted = {self,
                        {0},
                        (int64_t)(cpus * 1000),
                        MAX(vercd_json_int(resources, "memory"), 0),
                        vercd_json_int(resources, "gpus"),
                        NULL,
                        granted,
                        data};
    g_autoptr(GPtrArray) gpus = wanted.gpu_count > 0 ? list_gpus(tools) : g_ptr_array_new();
    g_autofree char *lack = NULL;
    if (wanted.millicpus > self->all_millicpus)
        lack = g_strdup_printf("%g CPUs, and this machine has %d", cpus,
                               (int)(self->all_millicpus / 1000));
    else if (wanted.memory > self->all_memory)
        lack = g_strdup_printf("%s of memory, and this machine has %s",
                               vercd_format_size(wanted.memory).text,
                               vercd_format_size(self->all_memory).text);
    else if (wanted.gpu_count > gpus->len)
        lack = g_strdup_printf("%s, and this machine offers %u",
                               vercd_format_count(wanted.gpu_count, "GPU").text, gpus->len);
    if (lack != NULL)
        return vercd_fail_null(
            error, VERCD_ERROR_FAILED,
            "it needs %s; build it on a larger machine, or lower its 'resources'", lack);

    VercdSlot *slot = g_memdup2(&wanted, sizeof wanted);
    slot->gpus = g_steal_pointer(&gpus);
    slot->link.data = slot;
    VERCD_LOCK(&self->lock);
    g_queue_push_tail_link(&self->waiting, &slot->link);
    grant_waiting(self);
    return slot;
}

VercdSlot *vercd_slots_await(VercdSlots *self, const json_t *recipe, json_t *terms,
                             VercdProgress *progress, GError **error)
{
    g_autoptr(VercdSlot) slot =
        vercd_slots_ask(self, recipe, json_object_get(terms, "tools"), NULL, NULL, error);
    if (slot == NULL)
        return NULL;
    for (; !vercd_slot_is_granted(slot); vercd_sleep(LOOK_SECONDS)) {
        vercd_progress_detail(progress, "waiting for other builds to make room");
        if (!vercd_progress_add(progress, 0, error))
            return NULL;
    }
    vercd_progress_detail(progress, NULL);
    vercd_slot_grant(slot, terms);
    return g_steal_pointer(&slot);
}

bool vercd_slot_is_granted(VercdSlot *slot)
{
    VERCD_LOCK(&slot->slots->lock);
    return slot->is_granted;
}

char *vercd_slot_gpus(VercdSlot *slot)
{
    VERCD_LOCK(&slot->slots->lock);
    return slot->gpus->len > 0 ? g_strjoinv(",", (char **)slot->gpus->pdata) : NULL;
}

void vercd_slot_grant(VercdSlot *slot, json_t *terms)
{
    g_autofree char *gpus = vercd_slot_gpus(slot);
    json_object_set_new(terms, "grants", json_pack("{ss*}", "CUDA_VISIBLE_DEVICES", gpus));
}

void vercd_slot_free(VercdSlot *slot)
{
    VercdSlots *self = slot->slots;
    VERCD_LOCK(&self->lock);
    if (slot->is_granted) {
        self->running--;
        self->millicpus += slot->millicpus;
        self->memory += slot->memory;
        for (guint i = 0; i < slot->gpus->len; i++)
            g_hash_table_remove(self->busy_gpus, slot->gpus->pdata[i]);
    } else {
        g_queue_unlink(&self->waiting, &slot->link);
    }
    g_ptr_array_unref(slot->gpus);
    g_free(slot);
    grant_waiting(self);
}
