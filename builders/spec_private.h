/* builders/spec_private.h: what the parts of the vercd.yaml reader share. */
#pragma once
#include "builders/spec.h"
#include "builders/yaml.h"

/* Fills the fields and lines of item from its definition. */
bool vercd_spec_read_item(const VercdSpec *spec, VercdSpecItem *item, const VercdYaml *definition,
                          const char *folder, GError **error);

/* Sets the item's "checks". */
bool vercd_spec_read_checks(const VercdSpec *spec, VercdSpecItem *item, const VercdYaml *value,
                            GError **error);

/* Puts each item after its bound inputs, and otherwise keeps their order. Refuses a cycle. */
bool vercd_spec_order(VercdSpec *self, GError **error);

/* "unknown key 'KEY'; " and then the closest of known, or all of them. */
char *vercd_spec_unknown_key(const char *key, const char *const *known);

/* Whether value was left out in effect: null, "" or {}. */
bool vercd_spec_is_empty(const VercdYaml *value);
/* "a list", "a mapping", and so on. */
const char *vercd_spec_describe(const VercdYaml *value);

/* Notes a line for vercd_spec_blame, unless one is known. key and member may be NULL. */
void vercd_spec_note_line(VercdSpecItem *item, const char *key, const char *member, unsigned line);
/* The line that vercd_spec_blame names. */
unsigned vercd_spec_line(const VercdSpecItem *item, const char *key, const char *member);
