/* meta/rules.h: what each operation in the log means, and when it is allowed. The same rules check
 * an entry before it is written and whenever it is replayed, so they depend on nothing but the
 * catalog and the entry. docs/format.md lists the operations. */
#pragma once
#include "meta/catalog.h"

#define VERCD_GRAPH_DEPTH_LIMIT 1000
#define VERCD_SERIAL_LIMIT ((1 << 28) - 1)

/* Applies the body of an entry to changes. VERCD_ERROR_CONFLICT if it breaks a rule, after which
 * changes must be dropped; VERCD_ERROR_UNSUPPORTED for an operation from a newer vercd. */
bool vercd_rules_apply(VercdChanges *changes, const json_t *entry, GError **error);
