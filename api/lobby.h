/* api/lobby.h: the connections of a door that are not being served. Each has a deadline, however
 * slowly it keeps sending, and in a crowd the one that has waited longest without showing a token
 * makes way. Thread-safe. */
#pragma once

/* Half of them may be waiting without a token. */
#define VERCD_CONNECTION_LIMIT 512

typedef struct VercdLobby VercdLobby;
typedef struct VercdGuest VercdGuest;

typedef enum {
    VERCD_GUEST_UNKNOWN, /* the head of a request with a token is awaited */
    VERCD_GUEST_SENDING, /* its body is */
    VERCD_GUEST_SERVED,  /* the daemon is at work */
} VercdGuestState;

VercdLobby *vercd_lobby_new(void);
/* Every guest must have left. */
void vercd_lobby_free(VercdLobby *self);

/* A guest is sent away by shutting its socket down, which must stay open until it leaves. */
VercdGuest *vercd_lobby_enter(VercdLobby *self, int socket);
/* guest may be NULL. */
void vercd_guest_set_state(VercdGuest *guest, VercdGuestState state);
void vercd_guest_leave(VercdGuest *guest);
