/* builders/spec_field.h: reading the keys of an item in vercd.yaml, by a table of those it may
 * have. */
#pragma once
#include "builders/spec_private.h"

#define VERCD_WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* One key and its value, on their way into an item's fields. */
typedef struct {
    const VercdSpec *spec;
    VercdSpecItem *item;
    const char *folder;
    json_t *into;
    const char *key;
    const VercdYaml *value;
    unsigned line;
} VercdField;

/* A table of these ends with a NULL name. */
typedef struct {
    const char *name;
    bool (*read)(const VercdField *field, GError **error);
    bool is_text;
    bool reads_empty_list; /* otherwise [] counts as left out */
} VercdFieldKey;

/* These name the file, the line and the item, and return false. */
bool vercd_field_fail(const VercdField *field, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
bool vercd_field_fail_with(const VercdField *field, GError **error, const GError *cause);

/* Takes value as the field's, and returns true. */
bool vercd_field_put(const VercdField *field, json_t *value);
/* The pair at index in the mapping that is field's value. */
VercdField vercd_field_pair(const VercdField *field, guint index, json_t *into);

/* Blank text, and a flag's usual value, are not kept. */
bool vercd_field_read_text(const VercdField *field, GError **error);
bool vercd_field_read_flag(const VercdField *field, bool usual, GError **error);
/* Reads field as its entry in keys says, and refuses it if it has none. */
bool vercd_field_read_key(const VercdField *field, const VercdFieldKey *keys, GError **error);
/* A mapping whose keys are vercd's. parent is the item's key that holds it, if any. */
bool vercd_field_read_keys(const VercdField *field, const char *parent, const VercdFieldKey *keys,
                           json_t *into, GError **error);

/* Reads a source, whose whole definition is the field's value. */
bool vercd_spec_read_source(const VercdField *field, GError **error);
