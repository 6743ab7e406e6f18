/* api/home.h: how a command and the daemon of its home find each other. */
#pragma once
#include "base/json.h"
#include "base/settings.h"

/* Takes the home's lock, which lasts as long as the descriptor; -1 if it is held. It is on the
 * config folder, since the index may be deleted under a running daemon. */
int vercd_home_lock(const VercdSettings *settings);
/* A descriptor N such that /proc/self/fd/N is the socket; -1 if no daemon listens there. */
int vercd_home_find_socket(const VercdSettings *settings);
/* A listening socket that only this user can reach; -1 on failure. */
int vercd_home_listen(const VercdSettings *settings, GError **error);
char *vercd_home_socket_path(const VercdSettings *settings);
char *vercd_home_log_path(const VercdSettings *settings);
/* The folder of the catalog for the settings' store, whose URL is canonical. */
char *vercd_home_catalog_folder(const VercdSettings *settings);
/* The same for its builds. */
char *vercd_home_work_folder(const VercdSettings *settings);
/* Where the private mount for builds goes. */
char *vercd_home_inputs_folder(const VercdSettings *settings);

void vercd_home_note_mount(const VercdSettings *settings, const char *folder);
/* Removes the mounts that a daemon left when it died. Returns the user's, if there was one. */
char *vercd_home_clear_dead_mount(const VercdSettings *settings);

/* What a daemon cannot change while it runs, as this process would have it. */
json_t *vercd_home_identity(const VercdSettings *settings);
/* Fails, with the way out, if this command asks for something else than the daemon has. */
bool vercd_home_check_identity(const VercdSettings *settings, const json_t *daemon, GError **error);
/* Adds the way out to *error if the daemon was turned away by a store, and has other credentials.
 */
void vercd_home_explain(const VercdSettings *settings, const json_t *daemon, GError **error);
