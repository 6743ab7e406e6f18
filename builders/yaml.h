/* builders/yaml.h: one YAML document as a tree with lines. Aliases and merge keys are applied, and
 * scalars stay the text that was written. */
#pragma once
#include "base/error.h"

/* Each counts an alias as all that it stands for. */
#define VERCD_YAML_DEPTH_LIMIT 32
#define VERCD_YAML_VALUE_LIMIT 1000000
#define VERCD_YAML_TEXT_LIMIT ((size_t)64 << 20)

typedef enum {
    VERCD_YAML_NULL,
    VERCD_YAML_TEXT,
    VERCD_YAML_LIST,
    VERCD_YAML_MAP,
} VercdYamlType;

typedef struct VercdYaml VercdYaml;

/* An anchored node is shared by its aliases, so none may be changed. */
struct VercdYaml {
    VercdYamlType type;
    unsigned line;     /* from 1 */
    char *text;        /* of a null or a text: UTF-8 without NUL */
    GPtrArray *values; /* VercdYaml, of a list or a map */
    GPtrArray *keys;   /* VercdYaml with distinct texts, one for each value of a map */
};

/* A file with no document gives a null. Every mistake is VERCD_ERROR_INVALID, as "FILE:LINE:
 * cause".
 */
VercdYaml *vercd_yaml_parse(GBytes *text, const char *file, GError **error);
void vercd_yaml_free(VercdYaml *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdYaml, vercd_yaml_free)

/* Sets *error to VERCD_ERROR_INVALID, as "FILE:LINE: message" made safe to show. Returns false. */
bool vercd_yaml_fail(const char *file, unsigned line, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
