#include "base/text.h"
#include "builders/journal.h"
#include "tests/unit/support.h"

typedef struct {
    Scratch *folder;
    VercdJournal *journal;
} Fixture;

/* Takes secrets. */
static Fixture start(json_t *secrets)
{
    Scratch *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "log", NULL);
    VercdJournal *journal = vercd_journal_new(path);
    vercd_journal_hide(journal, secrets);
    json_decref(secrets);
    return (Fixture){folder, journal};
}

static void finish(Fixture *self)
{
    vercd_journal_free(self->journal);
    scratch_free(self->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, finish)

static void assert_log(Fixture *self, const char *expected)
{
    g_autoptr(GBytes) log = vercd_journal_digest(self->journal);
    g_autofree char *text = vercd_text_of(log);
    g_assert_cmpstr(text, ==, expected);
}

/* The result must be the same for every size of chunk. */
static void assert_masked(const char *one, const char *other, const char *text,
                          const char *expected)
{
    size_t size = strlen(text);
    for (size_t chunk = 1; chunk <= size; chunk++) {
        g_auto(Fixture) self = start(json_pack("{ss ss}", "A", one, "B", other));
        for (size_t at = 0; at < size; at += chunk)
            vercd_journal_write(self.journal, text + at, MIN(chunk, size - at));
        vercd_journal_flush(self.journal);
        assert_log(&self, expected);
        g_autofree char *whole = vercd_journal_mask(self.journal, text);
        g_assert_cmpstr(whole, ==, expected);
    }
}

static void test_chunk_edges(void)
{
    assert_masked("secret", "", "a secret, sesecret, secretsecret, sec",
                  "a ***, se***, ******, sec");
}

static void test_overlapping(void)
{
    assert_masked("abcdef", "defghi", "<abcdefghi> <abcdefgh>", "<***> <***gh>");
    assert_masked("abab", "", "<abababab>", "<***>");
}

static void test_nested(void)
{
    assert_masked("key", "keychain", "keychain keych key", "*** ***ch ***");
    assert_masked("cha", "keychain", "keychain keycha", "*** key***");
}

static void test_lines(void)
{
    assert_masked("first line\r\nsecond line\n", "", "[second line] [first line]", "[***] [***]");
}

static void test_holding_back(void)
{
    g_auto(Fixture) self = start(json_pack("{ss}", "A", "secret"));
    vercd_journal_write(self.journal, "step 1: sec", 11);
    assert_log(&self, "step 1: ");
    vercd_journal_say(self.journal, "no %s", "secret");
    assert_log(&self, "step 1: sec\nvercd: no ***\n");
}

static void test_long_log(void)
{
    g_auto(Fixture) self = start(json_object());
    g_autofree char *filler = g_strnfill(20 * VERCD_MIB, '.');
    vercd_journal_say(self.journal, "start%send", filler);
    g_autoptr(GBytes) log = vercd_journal_digest(self.journal);
    g_autofree char *text = vercd_text_of(log);
    g_assert_cmpuint(strlen(text), <, 17 * VERCD_MIB);
    g_assert_true(g_str_has_prefix(text, "vercd: start") && g_str_has_suffix(text, "end\n"));
    g_assert_nonnull(strstr(text, "of output is left out"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/journal/secret-is-masked-across-chunk-edges", test_chunk_edges);
    g_test_add_func("/journal/overlapping-secrets-are-masked-as-one", test_overlapping);
    g_test_add_func("/journal/secret-inside-another-is-masked", test_nested);
    g_test_add_func("/journal/each-line-of-a-secret-is-masked", test_lines);
    g_test_add_func("/journal/only-a-possible-secret-is-held-back", test_holding_back);
    g_test_add_func("/journal/long-log-keeps-its-start-and-end", test_long_log);
    return g_test_run();
}
