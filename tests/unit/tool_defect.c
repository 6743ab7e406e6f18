/* Commits the fault that its argument names, to show that the sanitizers' reports are noticed. */
#include "base/sync.h"

#include <limits.h>

static void *volatile kept;
static volatile int shared;

static void *count(void *unused)
{
    shared = shared + 1;
    return NULL;
}

int main(int argc, char **argv)
{
    const char *fault = argc == 2 ? argv[1] : "";
    kept = g_malloc0(1);
    if (g_str_equal(fault, "overrun"))
        shared = ((unsigned char *)kept)[1];
    if (g_str_equal(fault, "overflow"))
        shared = INT_MAX - 1 + argc;
    for (int i = 0; g_str_equal(fault, "leak") && i < 100; i++)
        kept = g_malloc0(1);
    if (g_str_equal(fault, "race")) {
        pthread_t thread = vercd_thread_start("count", count, NULL);
        while (shared == 0)
            vercd_sleep(0.01);
        count(NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
