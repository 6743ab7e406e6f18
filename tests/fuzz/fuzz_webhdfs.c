/* The replies of NameNodes and DataNodes; see replies.h. */
#include "store/store.h"
#include "tests/fuzz/replies.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    vercd_store_init();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_setenv("VERCD_HDFS_TOKEN", size > 1 && data[1] == 't' ? SECRET : "", TRUE);
    fuzz_store("webhdfs://127.0.0.1:1,127.0.0.1:2/store", data, size);
    return 0;
}
