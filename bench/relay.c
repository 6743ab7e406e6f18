/* bench/relay.c: passes HTTP/1.1 to a port on loopback, delaying and counting each request.
 *
 * Usage: relay PORT MILLISECONDS. It prints its own port. For each line on stdin it then prints its
 * counts as JSON and zeroes them, and it ends when stdin does. Only the heads of requests are read;
 * all else is spliced. Requests for a store's log are counted apart from those for data. */
#include <arpa/inet.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define HEAD_LIMIT 16384
#define PIPE_SIZE (1 << 20)
#define fail(number, ...) (error(0, number, __VA_ARGS__), _exit(1))

/* A request is one step deeper than the deepest whose reply had begun when it was sent. So the
 * greatest depth is the longest chain of requests that could have waited for each other. */
typedef struct {
    uint64_t deepest, answered;
} Chain;

typedef struct {
    uint64_t requests, log_requests, fetched, log_fetched;
    Chain data, all;
} Counts;

typedef struct {
    int listener;
    uint16_t server_port;
    unsigned delay;
    pthread_mutex_t lock;
    Counts counts;   /* lock */
    unsigned period; /* lock; how often the counts were zeroed */
} Relay;

typedef struct {
    Relay *relay;
    int client, server;
    /* Of the latest request, under the relay's lock. */
    bool is_log;
    unsigned period;
    uint64_t data_depth, depth;
} Link;

static uint64_t extend(Chain *chain)
{
    chain->deepest = MAX(chain->deepest, chain->answered + 1);
    return chain->answered + 1;
}

static void count_request(Link *self, const char *head)
{
    g_autofree char *line = g_strndup(head, strcspn(head, "\r"));
    Counts *counts = &self->relay->counts;
    pthread_mutex_lock(&self->relay->lock);
    self->is_log = strstr(line, "/log/") || strstr(line, "%2Flog%2F");
    self->period = self->relay->period;
    self->depth = extend(&counts->all);
    self->data_depth = self->is_log ? 0 : extend(&counts->data);
    *(self->is_log ? &counts->log_requests : &counts->requests) += 1;
    pthread_mutex_unlock(&self->relay->lock);
}

static void count_reply(Link *self, size_t size)
{
    Counts *counts = &self->relay->counts;
    pthread_mutex_lock(&self->relay->lock);
    if (self->period == self->relay->period) {
        *(self->is_log ? &counts->log_fetched : &counts->fetched) += size;
        counts->all.answered = MAX(counts->all.answered, self->depth);
        counts->data.answered = MAX(counts->data.answered, self->data_depth);
    }
    pthread_mutex_unlock(&self->relay->lock);
}

/* Moves size bytes, and returns false if either side ends first. */
static bool pass(Link *self, int from, int to, uint64_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        fail(errno, "cannot make a pipe");
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    ssize_t held = 0, sent = 0;
    while (size > 0 && held == 0 &&
           (held = splice(from, NULL, ends[1], NULL, MIN(size, PIPE_SIZE), 0)) > 0) {
        if (from == self->server)
            count_reply(self, held);
        for (; held > 0 && (sent = splice(ends[0], NULL, to, NULL, held, 0)) > 0; held -= sent)
            size -= sent;
    }
    close(ends[0]);
    close(ends[1]);
    return size == 0;
}

/* Takes a request's head and none of its body. Returns its size, or 0 if the client has gone. */
static size_t read_head(int client, char head[HEAD_LIMIT])
{
    for (size_t size = 0;;) {
        ssize_t seen = recv(client, head + size, HEAD_LIMIT - 1 - size, MSG_PEEK);
        if (seen <= 0)
            return 0;
        const char *end = memmem(head, size + seen, "\r\n\r\n", 4);
        ssize_t wanted = end ? end + 4 - (head + size) : seen;
        if (recv(client, head + size, wanted, MSG_WAITALL) != wanted)
            return 0;
        size += wanted;
        head[size] = '\0';
        if (end != NULL)
            return size;
    }
}

static bool pass_request(Link *self)
{
    char head[HEAD_LIMIT];
    size_t size = read_head(self->client, head);
    if (size == 0)
        return false;
    if (strcasestr(head, "\r\ntransfer-encoding:"))
        fail(0, "cannot pass a request without a length");
    count_request(self, head);
    if (self->relay->delay > 0)
        g_usleep(self->relay->delay * 1000UL);
    const char *length = strcasestr(head, "\r\ncontent-length:");
    uint64_t body = length ? strtoull(strchr(length, ':') + 1, NULL, 10) : 0;
    return write(self->server, head, size) == (ssize_t)size &&
           (body == 0 || pass(self, self->client, self->server, body));
}

static void *pass_replies(void *data)
{
    Link *self = data;
    pass(self, self->server, self->client, UINT64_MAX);
    shutdown(self->client, SHUT_RDWR);
    return NULL;
}

static pthread_t start(void *(*work)(void *), void *data)
{
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, work, data);
    if (problem != 0)
        fail(problem, "cannot start a thread");
    return thread;
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

static void *serve_link(void *data)
{
    g_autofree Link *self = data;
    struct sockaddr_in address = loopback(self->relay->server_port);
    self->server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(self->server, (struct sockaddr *)&address, sizeof address) != 0)
        fail(errno, "cannot reach the server");
    setsockopt(self->client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(self->server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    pthread_t replies = start(pass_replies, self);
    while (pass_request(self))
        continue;
    shutdown(self->server, SHUT_RDWR);
    pthread_join(replies, NULL);
    close(self->server);
    close(self->client);
    return NULL;
}

static void *accept_links(void *data)
{
    Relay *self = data;
    for (;;) {
        Link link = {self, accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)};
        if (link.client < 0)
            fail(errno, "cannot accept a connection");
        pthread_detach(start(serve_link, g_memdup2(&link, sizeof link)));
    }
}

static void print_counts(Relay *self)
{
    pthread_mutex_lock(&self->lock);
    Counts counts = self->counts;
    self->counts = (Counts){0};
    self->period++;
    pthread_mutex_unlock(&self->lock);
    dprintf(STDOUT_FILENO,
            "{\"requests\": %" PRIu64 ", \"log_requests\": %" PRIu64 ", \"fetched\": %" PRIu64
            ", \"log_fetched\": %" PRIu64 ", \"trips\": %" PRIu64 ", \"trips_with_log\": %" PRIu64
            "}\n",
            counts.requests, counts.log_requests, counts.fetched, counts.log_fetched,
            counts.data.deepest, counts.all.deepest);
}

int main(int argc, char **argv)
{
    guint64 port = 0, delay = 0;
    if (argc != 3 || !g_ascii_string_to_unsigned(argv[1], 10, 1, UINT16_MAX, &port, NULL) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 0, 60000, &delay, NULL))
        fail(0, "usage: relay PORT MILLISECONDS");
    (void)signal(SIGPIPE, SIG_IGN);
    Relay self = {socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), port, delay,
                  PTHREAD_MUTEX_INITIALIZER};
    struct sockaddr_in address = loopback(0);
    if (bind(self.listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(self.listener, SOMAXCONN) != 0 ||
        getsockname(self.listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        fail(errno, "cannot listen on loopback");
    dprintf(STDOUT_FILENO, "%u\n", ntohs(address.sin_port));
    start(accept_links, &self);
    for (int letter = 0; (letter = getchar()) != EOF;)
        if (letter == '\n')
            print_counts(&self);
    _exit(0);
}
