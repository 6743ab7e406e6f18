/* meta/rules.h: what each operation in the log means, and when it is allowed. The same rules check
 * an entry before it is written and whenever it is replayed, so they depend on nothing but the
 * catalog and the entry. docs/format.md lists the operations. */
#pragma once
#include "meta/catalog.h"

#define VERCD_GRAPH_DEPTH_LIMIT 1000
#define VERCD_SERIAL_LIMIT ((1 << 28) - 1)

/* Applies the body of an entry to changes. VERCD_ERROR_CONFLICT or VERCD_ERROR_COLLECTED if it
 * breaks a rule, after which changes must be dropped; VERCD_ERROR_UNSUPPORTED for an operation from
 * a newer vercd. */
bool vercd_rules_apply(VercdChanges *changes, const json_t *entry, GError **error);

/* The one rule that only a writer can check: that no operation refers to a condemned object, in a
 * blob or through the ids in its "uses". Returns the operations to write, which lack "uses". */
json_t *vercd_rules_vet(VercdChanges *changes, const json_t *ops, GError **error);

/* Whether a version is neither retired nor deleted. */
bool vercd_rules_keep_files(const json_t *version);
