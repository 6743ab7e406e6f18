#include "fs/channel.h"

#include "base/sync.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MOST_THREADS 16
#define WATCH_SECONDS 150e-6

struct VercdChannel {
    struct fuse_session *session;
    int stop;   /* readable once the threads must end */
    int events; /* an epoll of that and the kernel's requests */
    VercdStalls *stalls;
    pthread_t threads[MOST_THREADS];
    unsigned thread_count;
    bool may_watch;
    _Atomic bool stopping, is_watched, is_busy;
    _Atomic double last_reply;
};

/* libfuse keeps a request's number to itself. */
static _Thread_local uint64_t current_request;

/* libfuse 3.14 drops PARALLEL_DIROPS from its answer to INIT, and without it one slow lookup holds
 * up its whole folder. That answer is the first thing written. */
static ssize_t write_reply(int fd, struct iovec *parts, int count, void *data)
{
    VercdFs *fs = data;
    if (!fs->is_initialised && count == 2 &&
        parts[1].iov_len >= offsetof(struct fuse_init_out, max_background)) {
        ((struct fuse_init_out *)parts[1].iov_base)->flags |= FUSE_PARALLEL_DIROPS;
        fs->is_initialised = true;
    }
    return writev(fd, parts, count);
}

static ssize_t read_request(int fd, void *buffer, size_t size, void *data)
{
    return read(fd, buffer, size);
}

static bool explain_failure(const char *folder, bool allow_other, GError **error)
{
    g_autofree char *helper = g_find_program_in_path("fusermount3");
    if (access("/dev/fuse", R_OK | W_OK) != 0)
        return vercd_fail(
            error, VERCD_ERROR_UNSUPPORTED,
            "cannot mount %s: /dev/fuse: %s; run 'modprobe fuse' and 'chmod 666 /dev/fuse' as "
            "root, or give a container '--device /dev/fuse --cap-add SYS_ADMIN'",
            folder, g_strerror(errno));
    if (geteuid() != 0 && helper == NULL)
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                          "cannot mount %s: fusermount3 is not installed; run 'apt install fuse3'",
                          folder);
    if (access(folder, W_OK) != 0)
        return vercd_fail(error, VERCD_ERROR_DENIED,
                          "cannot mount %s, which is not yours to write to; run 'sudo chown %s "
                          "%s', or choose another folder",
                          folder, g_get_user_name(), folder);
    if (geteuid() != 0 && allow_other)
        return vercd_fail(
            error, VERCD_ERROR_DENIED,
            "cannot mount %s for other users; add the line 'user_allow_other' to /etc/fuse.conf",
            folder);
    return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                      "cannot mount %s: the kernel or fusermount3 refused; in a container, add "
                      "'--cap-add SYS_ADMIN'",
                      folder);
}

VercdChannel *vercd_channel_open(const char *folder, const char *subtype, bool allow_other,
                                 void *data, GError **error)
{
    g_autofree char *options =
        g_strdup_printf("-oro,default_permissions,noatime,fsname=vercd,subtype=%s%s", subtype,
                        allow_other ? ",allow_other" : "");
    struct fuse_args arguments = FUSE_ARGS_INIT(2, ((char *[]){"vercd", options, NULL}));
    struct fuse_session *session =
        fuse_session_new(&arguments, &VERCD_FUSE_OPS, sizeof VERCD_FUSE_OPS, data);
    fuse_opt_free_args(&arguments);
    if (session == NULL || fuse_session_mount(session, folder) != 0) {
        g_clear_pointer(&session, fuse_session_destroy);
        explain_failure(folder, allow_other, error);
        return NULL;
    }
    int fd = fuse_session_fd(session);
    fuse_session_custom_io(
        session, &(struct fuse_custom_io){.writev = write_reply, .read = read_request}, fd);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return g_memdup2(&(VercdChannel){session, eventfd(0, EFD_CLOEXEC), epoll_create1(EPOLL_CLOEXEC),
                                     vercd_stalls_new(session)},
                     sizeof(VercdChannel));
}

/* While the door is open, the next request wakes one sleeping listener, which closes it. */
static void set_door(VercdChannel *self, bool open)
{
    epoll_ctl(self->events, EPOLL_CTL_MOD, fuse_session_fd(self->session),
              &(struct epoll_event){.events = (open ? EPOLLIN : 0) | EPOLLONESHOT});
}

/* Call before anything that may take a while, so that another listener takes the next request. */
static void step_aside(VercdChannel *self, bool *is_watching)
{
    if (*is_watching)
        self->is_watched = *is_watching = false;
    if (!self->is_watched)
        set_door(self, true);
}

/* Waking a sleeping CPU takes several times as long as answering. So while requests come close
 * together, one listener keeps asking for the next, behind a closed door. */
static bool keep_watch(VercdChannel *self, bool *is_watching)
{
    if (!self->may_watch || !self->is_busy || vercd_now() - self->last_reply > WATCH_SECONDS)
        return false;
    if (!*is_watching && !atomic_exchange(&self->is_watched, true)) {
        *is_watching = true;
        set_door(self, false);
    }
    return *is_watching;
}

static void handle(VercdChannel *self, const struct fuse_buf *buffer, bool *is_watching)
{
    const struct fuse_in_header *header = buffer->mem;
    const struct fuse_read_in *read = (const void *)(header + 1);
    /* A stream has its next request out early, and needs the CPU for fetching. */
    bool is_stream = header->opcode == FUSE_READ && read->offset > 0;
    self->is_busy = !is_stream && vercd_now() - self->last_reply < WATCH_SECONDS;
    /* Python's open() sends an IOCTL for every file, which is refused at once. */
    if (header->opcode != FUSE_IOCTL)
        step_aside(self, is_watching);
    current_request = header->unique;
    fuse_session_process_buf(self->session, buffer);
    self->last_reply = vercd_now();
}

static void *listen_to_kernel(void *data)
{
    VercdChannel *self = data;
    struct fuse_buf buffer = {0};
    bool is_watching = false;
    while (!self->stopping && !fuse_session_exited(self->session)) {
        int size = fuse_session_receive_buf(self->session, &buffer);
        if (size > 0) {
            handle(self, &buffer, &is_watching);
        } else if (size != -EAGAIN && size != -EINTR) {
            break;
        } else if (!keep_watch(self, &is_watching)) {
            step_aside(self, &is_watching);
            epoll_wait(self->events, &(struct epoll_event){0}, 1, -1);
        }
    }
    free(buffer.mem);
    return NULL;
}

void vercd_channel_listen(VercdChannel *self)
{
    epoll_ctl(self->events, EPOLL_CTL_ADD, fuse_session_fd(self->session),
              &(struct epoll_event){.events = EPOLLONESHOT});
    epoll_ctl(self->events, EPOLL_CTL_ADD, self->stop, &(struct epoll_event){.events = EPOLLIN});
    self->may_watch = g_get_num_processors() > 1;
    self->thread_count = CLAMP(g_get_num_processors(), 4, MOST_THREADS);
    for (unsigned i = 0; i < self->thread_count; i++)
        self->threads[i] = vercd_thread_start("fuse", listen_to_kernel, self);
}

struct fuse_session *vercd_channel_session(VercdChannel *self)
{
    return self->session;
}

VercdStalls *vercd_channel_stalls(VercdChannel *self)
{
    return self->stalls;
}

uint64_t vercd_channel_current_request(void)
{
    return current_request;
}

void vercd_channel_stop(VercdChannel *self)
{
    self->stopping = true;
    eventfd_write(self->stop, 1);
    for (unsigned i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
}

void vercd_channel_close(VercdChannel *self)
{
    vercd_stalls_free(self->stalls);
    fuse_session_unmount(self->session);
    fuse_session_destroy(self->session);
    vercd_close(&self->stop);
    vercd_close(&self->events);
    g_free(self);
}
