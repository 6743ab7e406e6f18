/* api/door.h: a TCP address that the daemon listens on, and who may come in by it. Thread-safe.
 *
 * The tokens of `serve --listen` are the files tokens/write and tokens/read in the config folder,
 * which builds cannot see. They are read for each request, so that a change holds at once. */
#pragma once
#include "base/hash.h"
#include "base/settings.h"

typedef struct {
    const char *address;           /* [HOST:]PORT; loopback without HOST */
    const char *certificate, *key; /* PEM files; both or neither */
    bool is_for_page;              /* the one token is read-only, and kept only in memory */
} VercdListen;

typedef struct {
    int socket;
    unsigned port;
    char *url;
    GBytes *certificate, *key; /* each followed by a NUL; or NULL */
    char *token_folder;        /* NULL at the page's door */
    VercdHex page_token;
} VercdDoor;

typedef enum {
    VERCD_RIGHTS_NONE,
    VERCD_RIGHTS_READ,
    VERCD_RIGHTS_WRITE,
} VercdRights;

/* Listens, and creates the tokens that are missing. Refuses any address but loopback without TLS.
 */
VercdDoor *vercd_door_open(const VercdSettings *settings, const VercdListen *wanted,
                           GError **error);
void vercd_door_free(VercdDoor *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdDoor, vercd_door_free)

/* These take a request's headers, each NULL if it is absent. */
VercdRights vercd_door_rights(const VercdDoor *self, const char *authorization);
/* Fails with VERCD_ERROR_DENIED for a request that another web site may have made a browser send.
 */
bool vercd_door_check_site(const VercdDoor *self, const char *host, const char *origin,
                           GError **error);
