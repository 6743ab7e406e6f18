#include "fs/notices.h"

#include "base/sync.h"
#include "base/text.h"

#define KEPT 20
#define QUIET_SECONDS 5

struct VercdNotices {
    pthread_mutex_t lock;
    json_t *list; /* lock */
};

VercdNotices *vercd_notices_new(void)
{
    return g_memdup2(&(VercdNotices){PTHREAD_MUTEX_INITIALIZER, json_array()},
                     sizeof(VercdNotices));
}

void vercd_notices_free(VercdNotices *self)
{
    json_decref(self->list);
    g_free(self);
}

bool vercd_notices_add(VercdNotices *self, const char *reader, const GError *error)
{
    double now = vercd_wall_time();
    json_t *notice = json_pack("{sf so ss so si}", "time", now, "reader",
                               vercd_json_message(reader), "code", vercd_error_name(error),
                               "message", vercd_json_message(error->message), "count", 1);
    bool is_news = true;
    VERCD_LOCK(&self->lock);
    for (size_t i = json_array_size(self->list); i-- > 0;) {
        const json_t *old = json_array_get(self->list, i);
        if (!vercd_json_is(old, "message", vercd_json_text(notice, "message")))
            continue;
        is_news = !vercd_json_is(old, "reader", vercd_json_text(notice, "reader")) ||
                  now - vercd_json_number(old, "time") > QUIET_SECONDS;
        vercd_json_set_int(notice, "count", vercd_json_int(old, "count") + 1);
        json_array_remove(self->list, i);
    }
    json_array_append_new(self->list, notice);
    if (json_array_size(self->list) > KEPT)
        json_array_remove(self->list, 0);
    return is_news;
}

json_t *vercd_notices_list(VercdNotices *self)
{
    VERCD_LOCK(&self->lock);
    json_t *list = json_deep_copy(self->list), *notice = NULL;
    size_t index = 0;
    json_array_foreach (list, index, notice)
        vercd_json_set_string(notice, "time",
                              vercd_format_time((int64_t)vercd_json_number(notice, "time")).text);
    return list;
}
