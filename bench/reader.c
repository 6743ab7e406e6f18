/* bench/reader.c: reads pieces of files, checks their bytes, and prints the time taken as JSON.
 *
 * A list has a line "XXH3 OFFSET SIZE PATH" for each piece, which is a small file or up to 1 MiB of
 * a large one. The modes are:
 *   files  opens, reads to the end and closes each file, in a shuffled order that readers share
 *   read   reads the pieces of one file with pread, each reader its own contiguous part
 *   mmap   does the same through one mapping
 *   sums   prints the list again, with the sums of the bytes that are there now */
#define XXH_INLINE_ALL
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <fts.h>
#include <glib.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#define PIECE_LIMIT (1 << 20)
#define BUFFER_SIZE (2 * PIECE_LIMIT)
#define FILES_PER_TURN 8
#define fail(number, ...) (error(0, number, __VA_ARGS__), _exit(1))

typedef struct {
    uint64_t sum, offset, size;
    const char *path;
} Piece;

typedef struct {
    Piece *pieces;
    size_t count;
    int readers;
    double deadline;
    int fd;              /* of the one file, for read and mmap */
    const char *mapping; /* of all of it, for mmap */
    atomic_size_t next;
} Job;

typedef struct {
    Job *job;
    size_t index;
    pthread_t thread;
    char *buffer;
    uint64_t pieces, bytes;
} Reader;

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool has_time(const Job *job)
{
    return now(CLOCK_MONOTONIC_COARSE) < job->deadline;
}

static int open_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fail(errno, "cannot open %s", path);
    return fd;
}

static void read_piece(int fd, const Piece *piece, char *buffer)
{
    ssize_t size = pread(fd, buffer, piece->size, (off_t)piece->offset);
    if (size != (ssize_t)piece->size)
        fail(size < 0 ? errno : 0, "cannot read all of %s", piece->path);
}

static void check(Reader *self, const Piece *piece, const char *data, size_t size)
{
    if (size != piece->size || XXH3_64bits(data, size) != piece->sum)
        fail(0, "wrong bytes in %s from offset %" PRIu64, piece->path, piece->offset);
    self->pieces++;
    self->bytes += size;
}

static void read_file(Reader *self, const Piece *piece)
{
    int fd = open_file(piece->path);
    size_t size = 0;
    ssize_t got = 0;
    while ((got = read(fd, self->buffer + size, BUFFER_SIZE - size)) > 0)
        size += got;
    if (got < 0)
        fail(errno, "cannot read %s", piece->path);
    close(fd);
    check(self, piece, self->buffer, size);
}

static void *read_files(void *data)
{
    Reader *self = data;
    Job *job = self->job;
    size_t first = 0;
    while (has_time(job) && (first = atomic_fetch_add(&job->next, FILES_PER_TURN)) < job->count)
        for (size_t i = first; i < MIN(first + FILES_PER_TURN, job->count); i++)
            read_file(self, &job->pieces[i]);
    return NULL;
}

static void *read_part(void *data)
{
    Reader *self = data;
    const Job *job = self->job;
    size_t end = job->count * (self->index + 1) / job->readers;
    for (size_t i = job->count * self->index / job->readers; i < end && has_time(job); i++) {
        const Piece *piece = &job->pieces[i];
        if (job->mapping == NULL)
            read_piece(job->fd, piece, self->buffer);
        check(self, piece, job->mapping ? job->mapping + piece->offset : self->buffer, piece->size);
    }
    return NULL;
}

/* Lists every folder and stats no file, as Python's os.walk does. */
static void walk(char *root, size_t expected)
{
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    size_t files = 0;
    for (const FTSENT *entry = NULL; tree != NULL && (entry = fts_read(tree)) != NULL;)
        files += entry->fts_info == FTS_F || entry->fts_info == FTS_NSOK;
    if (files != expected)
        fail(0, "%s lists %zu files, not %zu", root, files, expected);
    fts_close(tree);
}

static void shuffle(Job *job, int seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    for (size_t i = job->count - 1; i > 0; i--) {
        size_t other = g_rand_int_range(random, 0, (gint32)i + 1);
        Piece piece = job->pieces[i];
        job->pieces[i] = job->pieces[other];
        job->pieces[other] = piece;
    }
}

static void load_list(Job *job, const char *root, const char *list)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) problem = NULL;
    if (!g_file_get_contents(list, &text, NULL, &problem))
        fail(0, "%s", problem->message);
    GArray *pieces = g_array_new(false, false, sizeof(Piece));
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n")) != NULL && *line;) {
        Piece piece = {0};
        piece.sum = strtoull(line, &line, 16);
        piece.offset = strtoull(line, &line, 10);
        piece.size = strtoull(line, &line, 10);
        if (*line != ' ' || piece.size > PIECE_LIMIT)
            fail(0, "line %u of %s is malformed", pieces->len + 1, list);
        piece.path = g_strconcat(root, "/", line + 1, NULL);
        g_array_append_val(pieces, piece);
    }
    if (pieces->len == 0)
        fail(0, "%s is empty", list);
    job->count = pieces->len;
    job->pieces = (Piece *)g_array_free(pieces, false);
}

static void print_sums(const Job *job, const char *root)
{
    g_autofree char *buffer = g_malloc(PIECE_LIMIT);
    for (const Piece *piece = job->pieces; piece < job->pieces + job->count; piece++) {
        int fd = open_file(piece->path);
        read_piece(fd, piece, buffer);
        close(fd);
        printf("%016" PRIx64 " %" PRIu64 " %" PRIu64 " %s\n", XXH3_64bits(buffer, piece->size),
               piece->offset, piece->size, piece->path + strlen(root) + 1);
    }
}

static void open_large(Job *job, bool mapped)
{
    const Piece *last = &job->pieces[job->count - 1];
    job->fd = open_file(last->path);
    if (mapped)
        job->mapping = mmap(NULL, last->offset + last->size, PROT_READ, MAP_SHARED, job->fd, 0);
    if (job->mapping == MAP_FAILED)
        fail(errno, "cannot map %s", last->path);
}

static void run_readers(Job *job, void *(*work)(void *), uint64_t *pieces, uint64_t *bytes)
{
    g_autofree Reader **readers = g_new(Reader *, job->readers);
    for (int i = 0; i < job->readers; i++) {
        /* Apart in memory, so that their counters share no cache line. */
        readers[i] = g_aligned_alloc(1, sizeof(Reader), 128);
        *readers[i] = (Reader){job, i, .buffer = g_aligned_alloc(1, BUFFER_SIZE, 4096)};
        int problem = pthread_create(&readers[i]->thread, NULL, work, readers[i]);
        if (problem != 0)
            fail(problem, "cannot start a reader");
    }
    for (int i = 0; i < job->readers; i++) {
        pthread_join(readers[i]->thread, NULL);
        *pieces += readers[i]->pieces;
        *bytes += readers[i]->bytes;
    }
}

int main(int argc, char **argv)
{
    Job job = {.readers = 1};
    int seed = 0;
    gboolean walks = false;
    double seconds = 1e9;
    const GOptionEntry options[] = {
        {"readers", 0, 0, G_OPTION_ARG_INT, &job.readers, "Threads that read (1)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "Of the shuffled order (0)", "N"},
        {"walk", 0, 0, G_OPTION_ARG_NONE, &walks, "List the whole tree first"},
        {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "Stop reading after this long", "S"},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("files|read|mmap|sums ROOT LIST");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 4 || job.readers < 1 ||
        !g_strv_contains((const char *[]){"files", "read", "mmap", "sums", NULL}, argv[1]))
        fail(0, "%s", g_option_context_get_help(context, true, NULL));
    load_list(&job, argv[2], argv[3]);
    if (g_str_equal(argv[1], "sums")) {
        print_sums(&job, argv[2]);
        return 0;
    }
    bool is_large = !g_str_equal(argv[1], "files");
    if (!is_large)
        shuffle(&job, seed);

    double start = now(CLOCK_MONOTONIC);
    if (walks)
        walk(argv[2], job.count);
    double walked = now(CLOCK_MONOTONIC);
    job.deadline = walked + seconds;
    if (is_large)
        open_large(&job, g_str_equal(argv[1], "mmap"));
    uint64_t pieces = 0, bytes = 0;
    run_readers(&job, is_large ? read_part : read_files, &pieces, &bytes);
    printf("{\"walking\": %.9f, \"reading\": %.9f, \"pieces\": %" PRIu64 ", \"listed\": %zu, "
           "\"size\": %" PRIu64 "}\n",
           walked - start, now(CLOCK_MONOTONIC) - walked, pieces, job.count, bytes);
    return 0;
}
