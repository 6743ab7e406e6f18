/* The log's framing and its rules. Operations are written as JSON with ' for ". */
#include "tests/unit/support.h"

#include "meta/log.h"
#include "meta/rules.h"

#define HEX16 "0123456789abcdef"
#define CLAIM_A HEX16 "aaaaaaaaaaaaaaaa"
#define CLAIM_B HEX16 "bbbbbbbbbbbbbbbb"
#define HASH HEX16 HEX16 HEX16 HEX16
#define BLOB "{'object':'" HEX16 HEX16 "','sha256':'" HASH "','offset':0,'length':1}"
#define TREE "{'op':'tree','id':'" HASH "','manifest':" BLOB "}"
/* Later keys replace earlier ones. */
#define VERSION(more) \
    "{'op':'version','artifact':'models/m','owner':{},'recipe':" BLOB ",'identity':'" HASH \
    "','code':'" HASH "'," more "}"
#define OP(name, claim, more) \
    "{'op':'" name "','version':'models/m/v1','key':'" HASH "','claim':'" claim "'" more "}"
#define BUILT ",'tree':'" HASH "'"

typedef struct {
    Scratch *folder;
    VercdCatalog *catalog;
    json_int_t entries;
} Fixture;

static bool apply(Fixture *self, const char *ops, GError **error)
{
    g_autofree char *text = g_strdelimit(g_strconcat("[", ops, "]", NULL), "'", '"');
    g_autoptr(json_t) entry = json_pack("{ss si sI so}", "by", "a@b", "time", 100, "number",
                                        self->entries + 1, "ops", json_loads(text, 0, NULL));
    g_assert_nonnull(entry);
    g_autoptr(VercdChanges) changes = vercd_changes_new(self->catalog);
    if (!vercd_rules_apply(changes, entry, error))
        return false;
    self->entries++;
    return vercd_changes_write(changes, error);
}

static void allows(Fixture *self, const char *ops)
{
    g_autoptr(GError) error = NULL;
    apply(self, ops, &error);
    g_assert_no_error(error);
}

static void refuses(Fixture *self, const char *ops, const char *why)
{
    GError *error = NULL;
    g_assert_false(apply(self, ops, &error));
    assert_failure(error, VERCD_ERROR_CONFLICT, why);
}

static void assert_state(Fixture *self, const char *ref, const char *state)
{
    g_autoptr(json_t) version = vercd_catalog_get(self->catalog, VERCD_TABLE_VERSIONS, ref, NULL);
    g_assert_cmpstr(vercd_json_text(version, "state"), ==, state);
}

static int64_t artifact_field(Fixture *self, const char *key)
{
    g_autoptr(json_t) artifact =
        vercd_catalog_get(self->catalog, VERCD_TABLE_ARTIFACTS, "models/m", NULL);
    return vercd_json_int(artifact, key);
}

static void set_up(Fixture *self, gconstpointer unused)
{
    self->folder = scratch_new();
    self->catalog = vercd_catalog_open(self->folder, NULL);
    allows(self, TREE "," VERSION("'number':1"));
}

static void tear_down(Fixture *self, gconstpointer unused)
{
    vercd_catalog_free(self->catalog);
    scratch_free(self->folder);
}

static void test_numbers(Fixture *self, gconstpointer unused)
{
    refuses(self, VERSION("'number':1"), "is v2");
    refuses(self, VERSION("'number':3"), "is v2");
    allows(self, VERSION("'number':2"));
    g_assert_cmpint(artifact_field(self, "mtime"), ==, 101);
}

static void test_owner(Fixture *self, gconstpointer unused)
{
    refuses(self, VERSION("'number':2,'owner':{'id':'x'}"), "another repository");
    allows(self, "{'op':'take_over','artifact':'models/m','owner':{'id':'x'}}," VERSION(
                     "'number':2,'owner':{'id':'x'}"));
}

static void test_experiments(Fixture *self, gconstpointer unused)
{
    allows(self, VERSION("'number':2,'experiment':true" BUILT));
    g_assert_cmpint(artifact_field(self, "latest"), ==, 1);
    g_assert_cmpint(artifact_field(self, "ready"), ==, 0);
    refuses(self, VERSION("'number':3,'inputs':{'a':'models/m/v2'}"), "must be one");
}

static void test_malformed(Fixture *self, gconstpointer unused)
{
    refuses(self, VERSION("'number':1,'artifact':'models/../m'"), "malformed");
    refuses(self, VERSION("'number':2,'inputs':{'a':'models/m/v2'}"), "does not exist");
    refuses(self, VERSION("'number':2,'inputs':{'a':7}"), "does not exist");
    refuses(self, VERSION("'number':2,'recipe':{}"), "lacks");
    refuses(self, "{'op':'tree','id':'short'}", "malformed");
    refuses(self, OP("claim", "../../log", ""), "");
    refuses(self, OP("location", "", ",'type':'moon','url':'/x'"), "malformed");
    refuses(self, "7", "no name");
}

static void test_one_claim(Fixture *self, gconstpointer unused)
{
    allows(self, VERSION("'number':2") "," OP("claim", CLAIM_A, ""));
    refuses(self, OP("claim", CLAIM_B, ""), "is building");
    refuses(self, OP("claim", CLAIM_B, ",'version':'models/m/v2'"), "under way");
    refuses(self, OP("reuse", "", ",'version':'models/m/v2'"), "no result");
    allows(self, OP("outcome", CLAIM_A, BUILT) "," OP("reuse", "", ",'version':'models/m/v2'"));
    assert_state(self, "models/m/v2", "built");
}

static void test_late_builder(Fixture *self, gconstpointer unused)
{
    allows(self, OP("claim", CLAIM_A, "") "," OP("release", CLAIM_A, ""));
    allows(self, OP("claim", CLAIM_B, ""));
    refuses(self, OP("outcome", CLAIM_A, BUILT), "took it over");
    refuses(self, OP("release", CLAIM_A, ""), "took it over");
    refuses(self, OP("report", CLAIM_A, ""), "not the aborted build");
    assert_state(self, "models/m/v1", "building");
}

static void test_built_is_final(Fixture *self, gconstpointer unused)
{
    allows(self, OP("claim", CLAIM_A, "") "," OP("outcome", CLAIM_A, BUILT));
    refuses(self, OP("outcome", CLAIM_A, ""), "took it over");
    refuses(self, OP("claim", CLAIM_B, ""), "is built");
    refuses(self, OP("abort", "", ""), "already built");
}

static void test_failure_stands(Fixture *self, gconstpointer unused)
{
    allows(self, OP("claim", CLAIM_A, "") "," OP("outcome", CLAIM_A, ""));
    refuses(self, OP("claim", CLAIM_B, ""), "is failed");
    refuses(self, OP("claim", CLAIM_B, ",'retry':1"), "is failed");
    allows(self, OP("claim", CLAIM_B, ",'retry':2"));
}

static void test_abort(Fixture *self, gconstpointer unused)
{
    allows(self, OP("claim", CLAIM_A, "") "," OP("abort", "", ""));
    refuses(self, OP("outcome", CLAIM_A, BUILT), "aborted");
    allows(self, OP("report", CLAIM_A, ",'log':" BLOB));
    assert_state(self, "models/m/v1", "aborted");
}

static void test_unknown_operation(Fixture *self, gconstpointer unused)
{
    GError *error = NULL;
    g_assert_false(apply(self, VERSION("'number':9") ",{'op':'teleport'}", &error));
    assert_failure(error, VERCD_ERROR_UNSUPPORTED, "upgrade");
}

static void test_damage(Fixture *self, gconstpointer unused)
{
    g_autoptr(json_t) ops = json_array();
    g_autoptr(VercdLogEntry) entry = vercd_log_entry_new(&(VercdTip){0}, ops, NULL);
    gsize size = 0;
    const char *whole = g_bytes_get_data(entry->stored, &size);
    for (gsize at = 0; at < size; at++) {
        char *copy = g_memdup2(whole, size);
        copy[at] ^= 1;
        g_autoptr(GBytes) flipped = g_bytes_new_take(copy, size), cut = g_bytes_new(whole, at);
        GError *error = NULL;
        g_assert_null(vercd_log_decode(flipped, 1, &error));
        assert_failure(error, VERCD_ERROR_DAMAGED, "000000000001.json");
        g_assert_null(vercd_log_decode(cut, 1, NULL));
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(Fixture *self, gconstpointer unused);
    } TESTS[] = {
        {"/meta/numbers-are-neither-reused-nor-skipped", test_numbers},
        {"/meta/name-changes-owner-only-by-take-over", test_owner},
        {"/meta/experiments-and-their-dependents-are-never-latest", test_experiments},
        {"/meta/malformed-operations-are-refused", test_malformed},
        {"/meta/one-key-has-one-claim-and-one-result", test_one_claim},
        {"/meta/late-builder-changes-nothing", test_late_builder},
        {"/meta/built-version-never-changes", test_built_is_final},
        {"/meta/failure-stands-until-someone-who-saw-it-retries", test_failure_stands},
        {"/meta/abort-admits-a-log-but-no-outcome", test_abort},
        {"/meta/unknown-operation-is-not-skipped", test_unknown_operation},
        {"/meta/any-flipped-or-missing-byte-of-an-entry-is-noticed", test_damage},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(TESTS); i++)
        g_test_add(TESTS[i].name, Fixture, NULL, set_up, TESTS[i].run, tear_down);
    return g_test_run();
}
