/* cli/commands.h: every command, as `vercd --help` lists them. */
#pragma once
#include "cli/cli.h"

/* clang-format off */
#define COMMANDS(GROUP, COMMAND) \
    GROUP("Set up") \
    COMMAND(INIT) COMMAND(MOUNT) COMMAND(UNMOUNT) COMMAND(SERVE) COMMAND(STOP) COMMAND(DOCTOR) \
    GROUP("Record") \
    COMMAND(REGISTER) COMMAND(ADD) \
    GROUP("Build") \
    COMMAND(BUILD) COMMAND(PATH) COMMAND(SHELL) COMMAND(ABORT) COMMAND(LOG) COMMAND(STATUS) \
    GROUP("Understand") \
    COMMAND(LS) COMMAND(SHOW) \
    GROUP("Bytes") \
    COMMAND(PREFETCH) COMMAND(PIN) COMMAND(UNPIN) COMMAND(EVICT) COMMAND(EXPORT) COMMAND(REPLICATE)
/* clang-format on */

#define DECLARE_NOTHING(title)
#define DECLARE_COMMAND(name) extern const Command COMMAND_##name;
COMMANDS(DECLARE_NOTHING, DECLARE_COMMAND)
