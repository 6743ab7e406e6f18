/* Git LFS: pointers, and the local objects that they name. */
#include "builders/git_private.h"

#include "base/io.h"
#include "base/text.h"

#include <string.h>

bool vercd_git_lfs_parse(GBytes *data, VercdLfsPointer *pointer)
{
    static const char *const VERSIONS[] = {"version https://git-lfs.github.com/spec/v1",
                                           "version https://hawser.github.com/spec/v1",
                                           "version http://git-media.io/v/2", NULL};
    if (g_bytes_get_size(data) >= VERCD_LFS_POINTER_LIMIT)
        return false;
    g_autofree char *text = vercd_text_of(data);
    if (!g_str_has_prefix(g_strchug(text), "version "))
        return false;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    if (!g_strv_contains(VERSIONS, g_strchomp(lines[0])))
        return false;
    bool has_hash = false, has_size = false;
    *pointer = (VercdLfsPointer){0};
    for (char **line = lines + 1; *line; line++) {
        g_strchomp(*line);
        if (g_str_has_prefix(*line, "oid sha256:"))
            has_hash =
                vercd_unhex(*line + strlen("oid sha256:"), &pointer->hash, sizeof pointer->hash);
        else if (g_str_has_prefix(*line, "size "))
            has_size = g_ascii_string_to_unsigned(*line + strlen("size "), 10, 0, INT64_MAX,
                                                  &pointer->size, NULL);
        else if (g_str_has_prefix(*line, "ext-"))
            pointer->extended = true;
    }
    return has_hash && has_size;
}

static char *object_path(VercdGit *self, const VercdLfsPointer *pointer)
{
    const char *storage = vercd_git_setting(self, "lfs.storage");
    g_autofree char *folder =
        g_canonicalize_filename(storage && *storage ? storage : "lfs", self->common);
    VercdHex hex = vercd_hash_hex(pointer->hash);
    return g_strdup_printf("%s/objects/%.2s/%.2s/%s", folder, hex.text, hex.text + 2, hex.text);
}

GBytes *vercd_git_lfs_read(VercdGit *self, const char *path, const VercdLfsPointer *pointer,
                           GError **error)
{
    g_autofree char *shown = vercd_git_shown(self, path);
    if (pointer->extended)
        return vercd_fail_null(error, VERCD_ERROR_UNSUPPORTED,
                               "%s is stored through a Git LFS extension, which vercd cannot "
                               "undo; make it a source, or leave it out of the recipe's 'code'",
                               shown);
    g_autofree char *object = object_path(self, pointer);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) data =
        pointer->size == 0 ? g_bytes_new("", 0) : vercd_read_file(object, pointer->size, &cause);
    if (vercd_error_is(cause, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is a Git LFS pointer whose content is not here; run 'git lfs "
                               "fetch origin %.12s' in %s, or leave it out of the recipe's 'code'",
                               shown, self->commit, self->top);
    if (cause != NULL && !vercd_error_is(cause, VERCD_ERROR_INVALID))
        return vercd_fail_null(error, cause->code, "cannot read %s from Git LFS: %s", shown,
                               cause->message);
    if (data != NULL && g_bytes_get_size(data) == pointer->size) {
        VercdHash hash = vercd_hash_bytes(data);
        if (vercd_hash_equal(&hash, &pointer->hash))
            return g_steal_pointer(&data);
    }
    return vercd_fail_null(error, VERCD_ERROR_DAMAGED,
                           "the Git LFS object of %s does not match its pointer; remove %s and run "
                           "'git lfs fetch'",
                           shown, object);
}
