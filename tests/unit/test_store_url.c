#include "tests/unit/support.h"

#include "store/store.h"

static void spellings_have_one_canonical_form(void)
{
    const char *cases[][2] = {
        {"/data//store/./x/../", "/data/store"},
        {"//data", "/data"},
        {"file:///data/a%20b?", "/data/a%20b?"},
        {"S3://bucket/", "s3://bucket"},
        {"s3://bucket/a b/%41/?", "s3://bucket/a b/%41"},
        {"s3://bucket/a/?unsigned&profile=p", "s3://bucket/a?profile=p&unsigned"},
        {"s3://bucket/why??", "s3://bucket/why??"},
        {"webhdfs://me@NN1,nn2:50070/a/", "webhdfs://me@nn1:9870,nn2:50070/a"},
        {"swebhdfs://[::1]/", "swebhdfs://[::1]:9871"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *once = vercd_store_canonical_url(cases[i][0], NULL);
        g_assert_cmpstr(once, ==, cases[i][1]);
        g_autofree char *twice = vercd_store_canonical_url(once, NULL);
        g_assert_cmpstr(twice, ==, once);
    }
}

static void relative_path_becomes_absolute(void)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *expected = g_build_filename(here, "~", "store", NULL);
    g_autofree char *url = vercd_store_canonical_url("~/store", NULL);
    g_assert_cmpstr(url, ==, expected);
}

static void bad_urls_are_refused_without_their_secrets(void)
{
    const char *cases[][2] = {
        {"", "empty"},
        {"hdfs://nn/a", "webhdfs://HOST"},
        {"file://host/a", "three slashes"},
        {"s3://", "BUCKET"},
        {"s3://key:hush@bucket", "BUCKET"},
        {"s3://bucket/a/../b", "'..'"},
        {"s3://bucket?secret=hush", "profile=NAME"},
        {"webhdfs:///a", "no NameNode"},
        {"webhdfs://nn1,/a", "HOST:PORT"},
        {"webhdfs://nn:99999/a", "HOST:PORT"},
        {"webhdfs://me:hush@nn/a", "no password"},
        {"webhdfs://nn/a?delegation=hush", "no options"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(vercd_store_open(cases[i][0], &error));
        g_assert_null(strstr(error->message, "hush"));
        assert_failure(error, VERCD_ERROR_INVALID, cases[i][1]);
    }
}

static void join_undoes_split(void)
{
    const char *cases[][3] = {
        {"/", "/", ""},
        {"/a/b?c", "/", "a/b?c"},
        {"s3://bucket", "s3://bucket", ""},
        {"s3://bucket/a/b?profile=p", "s3://bucket?profile=p", "a/b"},
        {"s3://bucket/a?unsigned?", "s3://bucket", "a?unsigned"},
        {"webhdfs://me@a:1,b:2/c d", "webhdfs://me@a:1,b:2", "c d"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *key = NULL;
        g_autofree char *root = vercd_store_split_url(cases[i][0], &key);
        g_assert_cmpstr(root, ==, cases[i][1]);
        g_assert_cmpstr(key, ==, cases[i][2]);
        g_autofree char *joined = vercd_store_join_url(root, key);
        g_assert_cmpstr(joined, ==, cases[i][0]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/store/url/spellings-have-one-canonical-form",
                    spellings_have_one_canonical_form);
    g_test_add_func("/store/url/relative-path-becomes-absolute", relative_path_becomes_absolute);
    g_test_add_func("/store/url/bad-urls-are-refused-without-their-secrets",
                    bad_urls_are_refused_without_their_secrets);
    g_test_add_func("/store/url/join-undoes-split", join_undoes_split);
    return g_test_run();
}
