#include "builders/journal.h"

#include "base/sync.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define KEPT_HEAD VERCD_MIB
#define KEPT_TAIL (15 * VERCD_MIB)
/* The file holds its head and the last one or two of these. A hole lies between. */
#define STRETCH (64 * VERCD_MIB)
#define PART (48 * VERCD_KIB)

struct VercdJournal {
    pthread_mutex_t lock; /* guards all */
    int fd;
    uint64_t size;
    bool mid_line;
    GPtrArray *secrets;
    bool starts[256]; /* the first bytes of the secrets */
    GString *held;
    size_t held_hidden; /* how much of held's start lies in a secret that is already masked */
};

char *vercd_journal_path(const VercdWorkshop *workshop, const json_t *version)
{
    return g_strdup_printf("%s/logs/%" PRId64 ".log", workshop->folder,
                           vercd_json_int(version, "serial"));
}

VercdJournal *vercd_journal_new(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    vercd_make_folder(folder, 0700, NULL);
    /* Replaced, not truncated: someone may still be reading the last one. */
    vercd_replace_file(path, "", 0, NULL);
    VercdJournal *self = g_new(VercdJournal, 1);
    *self = (VercdJournal){PTHREAD_MUTEX_INITIALIZER, open(path, O_RDWR | O_CLOEXEC),
                           .secrets = g_ptr_array_new_with_free_func(g_free),
                           .held = g_string_new(NULL)};
    return self;
}

void vercd_journal_free(VercdJournal *self)
{
    vercd_close(&self->fd);
    g_ptr_array_unref(self->secrets);
    g_string_free(self->held, TRUE);
    g_free(self);
}

static void add_secret(VercdJournal *self, const char *secret)
{
    if (*secret == '\0')
        return;
    g_ptr_array_add(self->secrets, g_strdup(secret));
    self->starts[(guchar)*secret] = true;
}

void vercd_journal_hide(VercdJournal *self, const json_t *secrets)
{
    VERCD_LOCK(&self->lock);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)secrets, name, value) {
        add_secret(self, json_string_value(value));
        /* A program may print a key without its last newline, or one line at a time. */
        g_auto(GStrv) lines = g_strsplit_set(json_string_value(value), "\r\n", -1);
        for (char **line = lines; *line; line++)
            if (strlen(g_strstrip(*line)) >= 8)
                add_secret(self, *line);
    }
}

/* The length of the longest secret at text; -1 if more text could complete a longer one. */
static ssize_t match_secret(const VercdJournal *self, const char *text, size_t size, bool is_last)
{
    ssize_t longest = 0;
    for (guint i = 0; i < self->secrets->len; i++) {
        size_t length = strlen(self->secrets->pdata[i]);
        if (memcmp(text, self->secrets->pdata[i], MIN(length, size)) != 0)
            continue;
        if (length > size && !is_last)
            return -1;
        if (length <= size)
            longest = MAX(longest, (ssize_t)length);
    }
    return longest;
}

/* Moves what is certain from the start of input to the result. Secrets that overlap are hidden as
 * one, for which *hidden carries over how much of input's start is hidden already. */
static GString *mask(const VercdJournal *self, GString *input, size_t *hidden, bool is_last)
{
    GString *output = g_string_sized_new(input->len);
    size_t at = 0, hidden_to = *hidden;
    for (; at < input->len; at++) {
        ssize_t length = self->starts[(guchar)input->str[at]]
                             ? match_secret(self, input->str + at, input->len - at, is_last)
                             : 0;
        if (length < 0)
            break;
        if (at >= hidden_to && length > 0)
            g_string_append(output, "***");
        else if (at >= hidden_to)
            g_string_append_c(output, input->str[at]);
        hidden_to = MAX(hidden_to, at + length);
    }
    g_string_erase(input, 0, (gssize)at);
    *hidden = hidden_to - MIN(at, hidden_to);
    return output;
}

static void append(VercdJournal *self, const char *text, size_t size, bool is_last)
{
    g_autoptr(GString) output = mask(self, g_string_append_len(self->held, text, (gssize)size),
                                     &self->held_hidden, is_last);
    if (output->len > 0 && vercd_pwrite_all(self->fd, output->str, output->len, self->size)) {
        uint64_t before = self->size / STRETCH, now = (self->size += output->len) / STRETCH;
        if (now > MAX(before, 1))
            (void)fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, KEPT_HEAD,
                            (off_t)((now - 1) * STRETCH - KEPT_HEAD));
        self->mid_line = output->str[output->len - 1] != '\n';
    }
}

void vercd_journal_write(VercdJournal *self, const char *text, size_t size)
{
    VERCD_LOCK(&self->lock);
    append(self, text, size, false);
}

void vercd_journal_flush(VercdJournal *self)
{
    VERCD_LOCK(&self->lock);
    append(self, "", 0, true);
}

void vercd_journal_say(VercdJournal *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    VERCD_LOCK(&self->lock);
    append(self, "", 0, true);
    g_autofree char *line = g_strdup_printf("%svercd: %s\n", self->mid_line ? "\n" : "", text);
    append(self, line, strlen(line), true);
}

char *vercd_journal_mask(VercdJournal *self, const char *text)
{
    VERCD_LOCK(&self->lock);
    g_autoptr(GString) input = g_string_new(text);
    return g_string_free(mask(self, input, &(size_t){0}, true), FALSE);
}

static void read_into(int fd, GString *out, uint64_t offset, size_t size)
{
    gsize before = out->len;
    ssize_t count =
        vercd_pread_all(fd, g_string_set_size(out, before + size)->str + before, size, offset);
    g_string_truncate(out, before + MAX(count, 0));
}

GBytes *vercd_journal_tail(VercdJournal *self, size_t limit, uint64_t *size)
{
    VERCD_LOCK(&self->lock);
    GString *tail = g_string_new(NULL);
    read_into(self->fd, tail, self->size - MIN(limit, self->size), MIN(limit, self->size));
    *size = self->size;
    return g_string_free_to_bytes(tail);
}

static void note_gap(GString *text, uint64_t size)
{
    g_string_append_printf(text, "\nvercd: %s of output is left out here\n",
                           vercd_format_size(size).text);
}

static GBytes *digest(int fd, uint64_t size)
{
    GString *text = g_string_new(NULL);
    bool is_long = size > KEPT_HEAD + KEPT_TAIL;
    read_into(fd, text, 0, is_long ? KEPT_HEAD : size);
    if (is_long) {
        note_gap(text, size - KEPT_HEAD - KEPT_TAIL);
        read_into(fd, text, size - KEPT_TAIL, KEPT_TAIL);
    }
    return g_string_free_to_bytes(text);
}

GBytes *vercd_journal_digest(VercdJournal *self)
{
    VERCD_LOCK(&self->lock);
    return digest(self->fd, self->size);
}

GBytes *vercd_journal_digest_file(const char *path)
{
    vercd_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    return size < 0 ? NULL : digest(fd, size);
}

bool vercd_journal_send(int fd, uint64_t *offset, VercdProgress *progress, GError **error)
{
    g_autoptr(GString) part = g_string_new(NULL);
    do {
        read_into(fd, g_string_truncate(part, 0), *offset,
                  *offset < KEPT_HEAD ? MIN(PART, KEPT_HEAD - *offset) : PART);
        /* Asked after the read, since the hole may have grown over the part meanwhile. */
        off_t kept = part->len > 0 ? lseek(fd, (off_t)*offset, SEEK_DATA) : -1;
        uint64_t gap = kept > (off_t)*offset ? kept - *offset : 0;
        *offset += gap > 0 ? gap : part->len;
        if (gap > 0)
            note_gap(g_string_truncate(part, 0), gap);
        vercd_progress_output(progress, part->str, part->len);
        if (!vercd_progress_add(progress, 0, error))
            return false;
    } while (part->len > 0);
    return true;
}
