#include "builders/owner.h"

json_t *vercd_owner_of(VercdGit *git)
{
    json_t *owner = json_object();
    if (git == NULL)
        return owner;
    g_autofree char *first = vercd_git_first_commit(git), *origin = vercd_git_origin(git);
    vercd_json_set_string(owner, "first_commit", first);
    vercd_json_set_string(owner, "origin", origin);
    vercd_json_set_string(owner, "host", g_get_host_name());
    vercd_json_set_string(owner, "path", vercd_git_top(git));
    return owner;
}

bool vercd_owner_is(const json_t *owner, VercdGit *git)
{
    if (git == NULL || json_object_size(owner) == 0)
        return git == NULL && json_object_size(owner) == 0;
    const char *first = vercd_json_string(owner, "first_commit");
    if (first != NULL && vercd_git_has_commit(git, first))
        return true;
    g_autofree char *origin = vercd_git_origin(git);
    if (vercd_json_is(owner, "origin", origin))
        return true;
    return vercd_json_is(owner, "host", g_get_host_name()) &&
           (vercd_json_is(owner, "path", vercd_git_top(git)) ||
            vercd_json_is(owner, "path", origin));
}

char *vercd_owner_describe(const json_t *owner)
{
    if (json_object_size(owner) == 0)
        return g_strdup("made with 'vercd add'");
    if (vercd_json_string(owner, "origin") != NULL)
        return g_strdup_printf("registered from the repository %s",
                               vercd_json_text(owner, "origin"));
    return g_strdup_printf("registered from the repository at %s on %s",
                           vercd_json_text(owner, "path"), vercd_json_text(owner, "host"));
}
