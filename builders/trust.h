/* builders/trust.h: the recipes that this home's user agreed to run, and what to run them with.
 * An environment here is a JSON object of strings. Thread-safe. */
#pragma once
#include "base/json.h"

typedef struct VercdTrust VercdTrust;

VercdTrust *vercd_trust_new(const char *config_folder);
void vercd_trust_free(VercdTrust *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdTrust, vercd_trust_free)

/* The SHA-256 of a version's recipe, by which it is trusted. */
const char *vercd_trust_key(const json_t *version);

/* Accepts a recipe. The tool variables of env go to disk, and the values for its pass_env stay in
 * memory. A NULL checkout keeps the one on record. */
bool vercd_trust_grant(VercdTrust *self, const char *key, const json_t *recipe, const json_t *env,
                       const char *checkout, GError **error);
/* Accepts a recipe on the terms of another, if that one is accepted. */
bool vercd_trust_inherit(VercdTrust *self, const char *key, const char *from, GError **error);
bool vercd_trust_has(VercdTrust *self, const char *key);

/* What to run a recipe with: {"tools": {...}, "secrets": {...}, "checkout": PATH}. Each comes from
 * env (which may be NULL), or else from the grant, or else from the daemon's own environment. Fails
 * if a variable of pass_env has no value. */
json_t *vercd_trust_terms(VercdTrust *self, const char *key, const json_t *recipe,
                          const json_t *env, GError **error);

/* The variables of env that say where a user's tools are. One that the recipe lists in pass_env is
 * a secret, and so is left out. */
json_t *vercd_environment_tools(const json_t *recipe, const json_t *env);
/* Whether env, which may be NULL, is a user's whole environment, as a command sends it, and not
 * just values for pass_env. If not, the tools on record stay, or else the daemon's own serve. */
bool vercd_environment_names_tools(const json_t *env);
/* This process's variables, but for those that are not UTF-8. */
json_t *vercd_environment_own(void);
char **vercd_environment_list(const json_t *env);
