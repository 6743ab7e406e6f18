/* What the libFuzzer targets share. tests/fuzz/seeds.py has the inputs that each starts from. */
#pragma once
#include "base/error.h"

#include <stdint.h>
#include <string.h>

#define SEPARATOR "\n--\n"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The parts of an input between lines of "--", as GBytes. There is at least one. Each is a copy of
 * just its size, so that ASan sees a read past its end. */
GPtrArray *split_input(const uint8_t *data, size_t size);
/* A call must set its error exactly when it fails. Clears the error, and returns succeeded. */
static inline bool check_outcome(bool succeeded, GError **error)
{
    if (succeeded)
        g_assert_no_error(*error);
    else
        g_assert_true(*error != NULL && (*error)->domain == VERCD_ERROR && *(*error)->message);
    g_clear_error(error);
    return succeeded;
}
