/* Makes one call on a remote store whose server is the fuzzer. The input's first part names the
 * call, and each later part is one HTTP reply. libcurl's transfers are replaced, so no socket is
 * ever opened, whatever a reply points to. */
#pragma once
#include "tests/fuzz/support.h"

/* Must be in no message. */
#define SECRET "dummy-secret"

void fuzz_store(const char *url, const uint8_t *data, size_t size);
