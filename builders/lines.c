#include "builders/lines.h"

#include <git2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_patch, git_patch_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(git_buf, git_buf_dispose)

char *vercd_lines_compare(const char *before, const char *after, GError **error)
{
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT;
    g_autoptr(git_patch) patch = NULL;
    g_auto(git_buf) text = GIT_BUF_INIT;
    if (git_patch_from_buffers(&patch, before, strlen(before), "a", after, strlen(after), "a",
                               &options) != 0 ||
        git_patch_to_buf(&text, patch) != 0)
        return vercd_fail_null(error, VERCD_ERROR_FAILED, "cannot compare lines: %s",
                               git_error_last() ? git_error_last()->message : "libgit2 failed");
    const char *hunks = text.size > 0 ? strstr(text.ptr, "\n@@") : NULL;
    return g_strdup(hunks ? hunks + 1 : "");
}
