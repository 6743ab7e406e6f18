/* S3's replies; see replies.h. */
#include "store/store.h"
#include "tests/fuzz/replies.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    g_setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1", TRUE);
    g_setenv("AWS_ACCESS_KEY_ID", "dummy-key-id", TRUE);
    g_setenv("AWS_SECRET_ACCESS_KEY", SECRET, TRUE);
    g_setenv("AWS_CONFIG_FILE", "/dev/null", TRUE);
    g_setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", TRUE);
    g_setenv("AWS_PROFILE", "default", TRUE);
    vercd_store_init();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Signing an upload's parts would take most of the time. */
    g_setenv("VERCD_S3_UNSIGNED", size > 0 && data[0] == 'u' ? "yes" : "no", TRUE);
    fuzz_store("s3://bucket/store", data, size);
    return 0;
}
