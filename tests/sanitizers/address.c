/* Linked into every program that is built with ASan and UBSan. */
#include "tests/sanitizers/options.h"

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
    return COMMON_OPTIONS ":detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}
