/* fs/walkers.h: telling a program that walks the mount from one that wants a version. A walker has
 * a known name, and has listed the version's parent. Thread-safe. */
#pragma once
#include "fs/internal.h"
#include "fs/reader.h"

VercdWalkers *vercd_walkers_new(void);
void vercd_walkers_free(VercdWalkers *self);

void vercd_walkers_note_listing(VercdWalkers *self, pid_t thread, const char *artifact);
/* Whether reader came to the version from above. */
bool vercd_walkers_catch(VercdWalkers *self, const VercdReader *reader, const char *mount,
                         const json_t *version);
/* Whether looking name up in a version is only a search for a git repository. */
bool vercd_walkers_is_probe(const VercdReader *reader, const char *name);
