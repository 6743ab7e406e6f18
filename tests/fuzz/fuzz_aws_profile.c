/* AWS's config file, and then its credentials file. Nothing that they name is run or contacted. */
#include "base/io.h"
#include "base/spawn.h"
#include "store/aws_profile.h"
#include "tests/fuzz/support.h"

static int offer(const char *variable, GBytes *text)
{
    int fd = vercd_memory_file(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_setenv(variable, path, TRUE);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) files = split_input(data, size);
    G_GNUC_UNUSED vercd_autofd int config = offer("AWS_CONFIG_FILE", files->pdata[0]);
    G_GNUC_UNUSED vercd_autofd int keys =
        offer("AWS_SHARED_CREDENTIALS_FILE", files->pdata[files->len - 1]);
    for (const char *const *name = (const char *[]){"default", "my team", NULL}; *name; name++) {
        GError *error = NULL;
        g_autoptr(VercdProfile) profile = vercd_profile_load(*name, &error);
        const char *value = check_outcome(profile != NULL, &error)
                                ? vercd_profile_get(profile, "s3.endpoint_url")
                                : NULL;
        g_assert_true(value == NULL || (*value != '\0' && strchr(value, '\n') == NULL));
    }
    return 0;
}
