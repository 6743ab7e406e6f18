#include "store/aws_keys.h"

#include "base/json.h"
#include "base/spawn.h"
#include "base/sync.h"
#include "store/aws_profile.h"
#include "store/backend.h"
#include "store/http.h"

/* In seconds. */
#define RENEW_AHEAD 600.0
#define REST 3.0 /* after asking in vain, so that a program is not run for every request */
#define LONGEST_EARLY_WAIT 5.0 /* leaves a request the time to go ahead with the old keys */

struct VercdKeyring {
    char *profile;
    pthread_mutex_t asking; /* held while the source is asked; taken before lock */
    pthread_mutex_t lock;
    VercdKeys *keys;   /* lock */
    double renew_at;   /* lock; seconds since 1970 */
    double rest_until; /* asking; on the clock of vercd_now() */
    GError *failure;   /* asking; of the last time */
};

void vercd_keys_unref(VercdKeys *self)
{
    if (--self->references > 0)
        return;
    g_free(self->id);
    g_free(self->secret);
    g_free(self->token);
    g_free(self->origin);
    g_free(self);
}

static VercdKeys *keys_new(const char *id, const char *secret, const char *token,
                           const char *origin, GError **error)
{
    if (id == NULL || secret == NULL || !vercd_http_is_token(id) ||
        (token != NULL && !vercd_http_is_token(token)))
        return vercd_fail_null(error, VERCD_ERROR_DENIED,
                               "the AWS keys from %s are incomplete or malformed; both an access "
                               "key id and a secret access key are needed",
                               origin);
    VercdKeys *self = g_new(VercdKeys, 1);
    *self = (VercdKeys){g_strdup(id), g_strdup(secret), token && *token ? g_strdup(token) : NULL,
                        g_strdup(origin), .references = 1};
    return self;
}

static VercdKeys *run_program(const char *const *argv, const char *origin, double timeout,
                              GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) output = vercd_spawn_output(argv, NULL, NULL, timeout, &problem);
    if (output == NULL)
        return vercd_fail_null(error, VERCD_ERROR_DENIED, "%s gave none: %s", origin,
                               problem->message);
    /* The parser's complaint is dropped, since it quotes the text. */
    g_autoptr(json_t) json = vercd_json_decode(output, origin, NULL);
    g_autoptr(VercdKeys) keys =
        keys_new(vercd_json_string(json, "AccessKeyId"), vercd_json_string(json, "SecretAccessKey"),
                 vercd_json_string(json, "SessionToken"), origin, error);
    const char *expiration = vercd_json_string(json, "Expiration");
    if (keys != NULL && expiration != NULL) {
        keys->expires = (double)vercd_seconds_of_iso_time(expiration);
        if (keys->expires <= vercd_wall_time())
            return vercd_fail_null(error, VERCD_ERROR_DENIED,
                                   "the AWS keys from %s have expired; log in again", origin);
    }
    return g_steal_pointer(&keys);
}

static VercdKeys *ask_process(const char *command, const char *profile, double timeout,
                              GError **error)
{
    g_autofree char *origin = g_strdup_printf("the credential_process of profile '%s'", profile);
    g_auto(GStrv) argv = NULL;
    if (!g_shell_parse_argv(command, NULL, &argv, NULL))
        return vercd_fail_null(error, VERCD_ERROR_DENIED, "%s is badly quoted", origin);
    return run_program((const char *const *)argv, origin, timeout, error);
}

/* Roles, single sign-on, web identity, and container or instance metadata. */
static VercdKeys *ask_cli(const char *profile, double timeout, GError **error)
{
    const char *argv[] = {"aws",      "configure", "export-credentials",
                          "--format", "process",   profile ? "--profile" : NULL,
                          profile,    NULL};
    VercdKeys *keys = run_program(argv, "the AWS CLI", timeout, error);
    if (keys == NULL)
        g_prefix_error(error,
                       "no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
                       "AWS_PROFILE, log in with version 2 of the AWS CLI, or for a public bucket "
                       "end the URL with '?unsigned'; ");
    return keys;
}

/* Follows the order of the AWS CLI. */
static VercdKeys *ask_source(const char *chosen, double timeout, GError **error)
{
    const char *id = vercd_variable("AWS_ACCESS_KEY_ID");
    if (chosen == NULL && id != NULL)
        return keys_new(id, vercd_variable("AWS_SECRET_ACCESS_KEY"),
                        vercd_variable("AWS_SESSION_TOKEN"), "the environment", error);

    g_autoptr(VercdProfile) profile = vercd_profile_load(chosen, error);
    if (profile == NULL)
        return NULL;
    if (vercd_profile_get(profile, "role_arn") || vercd_profile_get(profile, "sso_account_id") ||
        (chosen == NULL && vercd_variable("AWS_WEB_IDENTITY_TOKEN_FILE")))
        return ask_cli(chosen, timeout, error);

    g_autofree char *origin = g_strdup_printf("profile '%s'", vercd_profile_name(profile));
    id = vercd_profile_get(profile, "aws_access_key_id");
    if (id != NULL)
        return keys_new(id, vercd_profile_get(profile, "aws_secret_access_key"),
                        vercd_profile_get(profile, "aws_session_token"), origin, error);
    const char *command = vercd_profile_get(profile, "credential_process");
    return command ? ask_process(command, vercd_profile_name(profile), timeout, error)
                   : ask_cli(chosen, timeout, error);
}

VercdKeyring *vercd_keyring_new(const char *profile)
{
    VercdKeyring *self = g_new(VercdKeyring, 1);
    *self = (VercdKeyring){g_strdup(profile), PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void vercd_keyring_free(VercdKeyring *self)
{
    g_clear_pointer(&self->keys, vercd_keys_unref);
    g_clear_error(&self->failure);
    g_free(self->profile);
    g_free(self);
}

/* The present keys, unless they have expired. */
static VercdKeys *peek(VercdKeyring *self, bool *is_due)
{
    VERCD_LOCK(&self->lock);
    double now = vercd_wall_time();
    bool expires = self->keys != NULL && self->keys->expires != 0;
    *is_due = expires && now >= self->renew_at;
    if (self->keys == NULL || (expires && now >= self->keys->expires))
        return NULL;
    self->keys->references++;
    return self->keys;
}

static bool are_same(const VercdKeys *a, const VercdKeys *b)
{
    return b != NULL && g_str_equal(a->id, b->id) && g_str_equal(a->secret, b->secret) &&
           g_strcmp0(a->token, b->token) == 0 && a->expires == b->expires;
}

/* Call with asking held. */
static void renew(VercdKeyring *self, double timeout)
{
    g_clear_error(&self->failure);
    g_autoptr(VercdKeys) keys = ask_source(self->profile, timeout, &self->failure);
    VERCD_LOCK(&self->lock);
    double now = vercd_wall_time();
    if (keys == NULL || are_same(keys, self->keys)) {
        self->rest_until = vercd_now() + REST;
    } else {
        g_clear_pointer(&self->keys, vercd_keys_unref);
        self->keys = g_steal_pointer(&keys);
    }
    if (self->keys != NULL)
        self->renew_at = self->keys->expires - MIN(RENEW_AHEAD, (self->keys->expires - now) / 2);
}

VercdKeys *vercd_keyring_get(VercdKeyring *self, const VercdKeys *refused, double timeout,
                             GError **error)
{
    bool is_due;
    g_autoptr(VercdKeys) keys = peek(self, &is_due);
    if (keys != NULL && keys != refused) {
        /* One caller renews early, while the others carry on. */
        if (is_due && pthread_mutex_trylock(&self->asking) == 0) {
            renew(self, MIN(timeout, LONGEST_EARLY_WAIT));
            pthread_mutex_unlock(&self->asking);
            VercdKeys *renewed = peek(self, &is_due);
            if (renewed != NULL)
                return renewed;
        }
        return g_steal_pointer(&keys);
    }

    VERCD_LOCK(&self->asking);
    g_autoptr(VercdKeys) meanwhile = peek(self, &is_due);
    bool is_resting =
        vercd_now() < self->rest_until && (meanwhile != NULL || self->failure != NULL);
    if ((meanwhile == NULL || meanwhile == refused) && !is_resting)
        renew(self, timeout);
    VercdKeys *fresh = peek(self, &is_due);
    if (fresh == NULL)
        vercd_error_set(error, VERCD_ERROR_DENIED, "%s",
                        self->failure ? self->failure->message : "the AWS keys have expired");
    return fresh;
}
