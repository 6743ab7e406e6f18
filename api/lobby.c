#include "api/lobby.h"

#include "base/sync.h"

#include <sys/socket.h>

static const double PATIENCE_SECONDS[] = {[VERCD_GUEST_UNKNOWN] = 10, [VERCD_GUEST_SENDING] = 60};

struct VercdLobby {
    VercdTicker *ticker;
    pthread_mutex_t lock;
    GQueue guests[VERCD_GUEST_SERVED + 1]; /* lock; by state, the longest there first */
};

struct VercdGuest {
    VercdLobby *lobby;
    int socket;
    VercdGuestState state; /* the lobby's lock, as are the next two */
    double since;
    GList link;
};

/* Call these two with the lock held. */
static void move(VercdGuest *guest, VercdGuestState state)
{
    g_queue_unlink(&guest->lobby->guests[guest->state], &guest->link);
    g_queue_push_tail_link(&guest->lobby->guests[state], &guest->link);
    guest->state = state;
    guest->since = vercd_now();
}

static void send_away(VercdGuest *guest)
{
    shutdown(guest->socket, SHUT_RDWR);
    move(guest, VERCD_GUEST_SERVED);
}

static void send_away_the_late(void *data)
{
    VercdLobby *self = data;
    VERCD_LOCK(&self->lock);
    for (size_t state = 0; state < G_N_ELEMENTS(PATIENCE_SECONDS); state++)
        for (VercdGuest *first; (first = g_queue_peek_head(&self->guests[state])) &&
                                vercd_now() > first->since + PATIENCE_SECONDS[state];)
            send_away(first);
}

VercdLobby *vercd_lobby_new(void)
{
    VercdLobby *self = g_new(VercdLobby, 1);
    *self = (VercdLobby){.lock = PTHREAD_MUTEX_INITIALIZER};
    self->ticker = vercd_ticker_new("lobby", 1, send_away_the_late, self);
    return self;
}

void vercd_lobby_free(VercdLobby *self)
{
    vercd_ticker_free(self->ticker);
    g_free(self);
}

VercdGuest *vercd_lobby_enter(VercdLobby *self, int socket)
{
    VercdGuest *guest = g_new(VercdGuest, 1);
    *guest = (VercdGuest){self, socket, VERCD_GUEST_UNKNOWN, vercd_now(), {guest}};
    VERCD_LOCK(&self->lock);
    GQueue *unknown = &self->guests[VERCD_GUEST_UNKNOWN];
    g_queue_push_tail_link(unknown, &guest->link);
    while (unknown->length > VERCD_CONNECTION_LIMIT / 2)
        send_away(g_queue_peek_head(unknown));
    return guest;
}

void vercd_guest_set_state(VercdGuest *guest, VercdGuestState state)
{
    if (guest == NULL)
        return;
    VERCD_LOCK(&guest->lobby->lock);
    move(guest, state);
}

void vercd_guest_leave(VercdGuest *guest)
{
    {
        VERCD_LOCK(&guest->lobby->lock);
        g_queue_unlink(&guest->lobby->guests[guest->state], &guest->link);
    }
    g_free(guest);
}
