#include "builders/spec.h"
#include "tests/unit/support.h"

/* The start of a file whose line 4 is a further key of models/m. */
#define MODEL "models:\n  m:\n    run: x\n    "

static VercdSpec *try_parse(const char *text, size_t size, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, size);
    return vercd_spec_parse(bytes, "vercd.yaml", "app", error);
}

static VercdSpec *parse(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    VercdSpec *spec = try_parse(text, size, &error);
    g_assert_no_error(error);
    return spec;
}

/* expected is JSON with sorted keys and single quotes. */
static void assert_fields(const VercdSpec *spec, const char *artifact, const char *expected)
{
    const VercdSpecItem *item = vercd_spec_find(spec, artifact);
    g_assert_nonnull(item);
    g_autofree char *json = json_dumps(item->fields, JSON_COMPACT | JSON_SORT_KEYS);
    g_assert_cmpstr(g_strdelimit(json, "\"", '\''), ==, expected);
}

static void assert_refused(const char *text, size_t size, unsigned line, const char *cause)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(try_parse(text, size, &error));
    g_assert_nonnull(error);
    g_autofree char *place = g_strdup_printf("vercd.yaml:%u: ", line);
    assert_contains(error->message, place);
    assert_failure(error, VERCD_ERROR_INVALID, cause);
}

typedef struct {
    const char *name, *text, *artifact, *fields;
} Reading;

static const Reading READINGS[] = {
    {"every-key-is-read",
     MODEL "code: [train.py]\n    config: c.yaml\n    params: {lr: 0.1}\n    outputs: w.npz\n"
           "    inputs: {d: datasets/a/v2}\n    validate: v\n    description: d\n    env: {A: b}\n"
           "    pass_env: T\n    fingerprint: f\n    lazy: no\n    timeout: 1m30s\n    retries: 2\n"
           "    resources: {cpus: 0.5, memory: 1K, gpus: 2}\n",
     "models/m",
     "{'code':['app/train.py'],'config':'app/c.yaml','description':'d','env':{'A':'b'},"
     "'fingerprint':'f','inputs':{'d':'datasets/a/v2'},'lazy':false,'outputs':['w.npz'],"
     "'params':{'lr':'0.1'},'pass_env':['T'],'resources':{'cpus':0.5,'gpus':2,'memory':1024},"
     "'retries':2,'run':'x','timeout':90.0,'validate':'v'}"},
    {"scalars-stay-as-written", MODEL "params: {a: 1.10, b: no, c: 1e-3, d: 007, e: '', f: 'null'}",
     "models/m",
     "{'params':{'a':'1.10','b':'no','c':'1e-3','d':'007','e':'','f':'null'},'run':'x'}"},
    {"empty-keys-and-defaults-are-absent",
     MODEL "code:\n    params: {}\n    outputs: []\n    config: ''\n    lazy: true\n"
           "    retries: 0\n    image:\n    resources: {gpus: 0}\nsources:\nmetrics: []\nbranch:\n",
     "models/m", "{'run':'x'}"},
    {"empty-code-list-is-kept", MODEL "code: []", "models/m", "{'code':[],'run':'x'}"},
    {"code-is-cleaned-sorted-and-distinct", MODEL "code: [lib/, ./lib, ../common//a.py, .., .]",
     "models/m", "{'code':['','app','app/lib','common/a.py'],'run':'x'}"},
    {"outputs-are-cleaned", MODEL "outputs: [./b/, a..b, b]", "models/m",
     "{'outputs':['a..b','b'],'run':'x'}"},
    {"own-keys-beat-merged-ones-and-earlier-merges-beat-later",
     "x-a: &a {run: a, validate: a}\n.b: &b {run: b, validate: b, description: b}\n"
     "models:\n  m:\n    <<: [*a, *b]\n    run: own\n",
     "models/m", "{'description':'b','run':'own','validate':'a'}"},
    {"aliases-and-nested-merges-apply",
     "x-a: [&code [a], &p {lr: 1}, &q {<<: *p, n: 2}]\n" MODEL "code: *code\n    params: {<<: *q}",
     "models/m", "{'code':['app/a'],'params':{'lr':'1','n':'2'},'run':'x'}"},
    {"bom-crlf-comments-and-markers-change-nothing",
     "\xef\xbb\xbf# hello\r\n---\r\nmodels:\r\n  m: # one\r\n    run: |\r\n      a\r\n      b\r\n"
     "---\r\n",
     "models/m", "{'run':'a\\nb\\n'}"},
    {"names-of-any-script-are-composed",
     "models:\n  cafe\u0301: {run: 训练, inputs: {d: datasets/donne\u0301es/}}", "models/caf\u00e9",
     "{'inputs':{'d':'datasets/donn\u00e9es'},'run':'训练'}"},
    {"source-path-stays-as-written", "sources: {s: ./my data/}", "sources/s",
     "{'path':'./my data/'}"},
    {"source-url-is-canonical", "sources:\n  s: s3://fleet/raw/", "sources/s",
     "{'url':'s3://fleet/raw'}"},
    {"source-url-can-be-copied", "sources: {s: {url: 's3://fleet/a', copy: yes, description: d}}",
     "sources/s", "{'copy':true,'description':'d','url':'s3://fleet/a'}"},
    {"source-copy-is-kept-only-where-it-matters",
     "sources: {s: {url: 's3://fleet/a', copy: false}}", "sources/s", "{'url':'s3://fleet/a'}"},
    {"file-url-is-a-path", "sources:\n  s: file:///vercd-test/raw", "sources/s",
     "{'url':'/vercd-test/raw'}"},
};

static void test_reading(const void *data)
{
    const Reading *reading = data;
    g_autoptr(VercdSpec) spec = parse(reading->text, strlen(reading->text));
    assert_fields(spec, reading->artifact, reading->fields);
}

typedef struct {
    const char *name, *text;
    unsigned line;
    const char *cause;
} Mistake;

static const Mistake MISTAKES[] = {
    {"empty-file", "", 1, "defines no artifact; add one"},
    {"only-empty-sections", "models:\nbranch: main\n", 1, "defines no artifact"},
    {"list-at-the-top", "# a\n- a\n", 2, "the file is a list"},
    {"list-of-models", "models:\n  - name: m\n", 1, "models is a list"},
    {"several-branches", "branch: [a, b]\n", 1, "one branch"},
    {"pattern-of-branches", "branch: release/*\n", 1, "one branch"},
    {"markdown-fence", "```yaml\nsources: {a: b}\n```\n", 1, "Markdown"},
    {"no-break-space", "branch:\u00a0main # a\nsources: {a: b}\n", 1, "no-break space"},
    {"no-break-indentation", "models:\n\u00a0\u00a0m: {run: x}\n", 2, "no-break"},
    {"duplicate-key", MODEL "run: y", 4, "'run' is already on line 3"},
    {"duplicate-composed-name", "sources:\n  \u00e9: a\n  e\u0301: b", 3, "defined on line 2"},
    {"second-document", "sources: {a: b}\n---\nsources: {c: d}", 2, "second document"},
    {"cyclic-alias", "x-a: &a\n  - *a\n", 2, "inside its own anchor"},
    {"unknown-alias", MODEL "code: *lib", 4, "no anchor &lib"},
    {"merge-of-text", MODEL "<<: base", 4, "merges mappings"},
    {"tab", "models:\n  m:\n\trun: x\n", 3, "tab"},
    {"tab-after-text", MODEL "code: a\n\tlazy: no\n", 5, "tab"},
    {"invalid-utf8", MODEL "description: caf\xe9 noir\n", 4, "save the file as UTF-8"},
    {"escaped-nul", MODEL "description: \"a\\0b\"", 4, "NUL"},
    {"open-quote", MODEL "description: 'a\n\n\n", 4, "close the quotation marks"},
    {"colon-in-command", MODEL "validate: echo a: b", 4, "quote any text that holds ': '"},
    {"missing-space", MODEL "lazy:no\n    code: a\n", 4, "space after the colon"},
    {"template", MODEL "params: {a: {{x}}}", 4, "quote text that starts with '{'"},
    {"tag", MODEL "validate: ! grep nan log", 4, "quote text that starts with '!'"},
    {"misspelt-section", "model:\n  m: {run: x}", 1, "did you mean 'models'?"},
    {"misspelt-key", MODEL "ouptuts: a", 4,
     "models/m: unknown key 'ouptuts'; did you mean 'outputs'?"},
    {"key-of-another-tool", MODEL "cmd: a", 4, "did you mean 'run'?"},
    {"unknown-key", MODEL "x-colour: a", 4, "use one of run, code,"},
    {"recipe-key-in-source", "sources:\n  s:\n    run: x", 3, "use one of path, url"},
    {"each", MODEL "each: a", 4, "each: 'a' is not one of its inputs"},
    {"checks", MODEL "checks: [a]", 4, "a check is text"},
    {"checks-mapping", MODEL "checks: {a: {min: 1}}", 4, "write a list"},
    {"check-without-key", MODEL "checks: [{min: 1}]", 4, "names no number"},
    {"check-without-bound", MODEL "checks: [{key: a}]", 4, "has no bound"},
    {"check-empty-bound", MODEL "checks: [{key: a, min: , max: 1}]", 4, "min is empty"},
    {"check-typo", MODEL "checks: [{key: a, max-drop: 1}]", 4, "did you mean 'max_drop'"},
    {"check-decimal-comma", MODEL "checks: [{key: a, min: 0,9}]", 4, "holds a comma"},
    {"check-nan", MODEL "checks: [{key: a, min: nan}]", 4, "a plain number"},
    {"check-percent-min", MODEL "checks: [{key: a, min: 90%}]", 4, "a plain number"},
    {"check-negative-drop", MODEL "checks: [{key: a, max_drop: -1}]", 4, "no minus sign"},
    {"check-crossed", MODEL "checks: [{key: a, min: 2, max: 1}]", 4, "min is above max"},
    {"check-idle-baseline", MODEL "checks: [{key: a, min: 1, baseline: models/b}]", 4,
     "a baseline needs"},
    {"check-in-version", MODEL "checks: [{key: a, min: 1, in: metrics/b/v1}]", 4, "no version"},
    {"executor", MODEL "executor: my cluster", 4, "executor: "},
    {"image", MODEL "image: [a]", 4, "image is a list"},
    {"nodes", MODEL "resources:\n      nodes: 0", 5, "nodes is '0'"},
    {"each-with-nodes", MODEL "each: a\n    inputs: {a: sources/a}\n    resources: {nodes: 2}", 4,
     "remove 'nodes'"},
    {"bad-name", "models:\n  my model: {run: x}", 2, "not a valid name"},
    {"no-command", "models:\n  m:\n    run: ' '\n", 2, "it has no command"},
    {"list-of-commands", "models:\n  m:\n    run: [a, b]\n", 3, "run is a list"},
    {"null-param", MODEL "params:\n      lr:", 5, "lr has no value"},
    {"list-param", MODEL "params: {layers: [1, 2]}", 4, "'config'"},
    {"bad-param-name", MODEL "params: {\u03b1: 1}", 4, "use ASCII letters"},
    {"clashing-params", MODEL "params:\n      a-b: 1\n      A.b: 2", 6, "both be VERCD_PARAM_A_B"},
    {"clashing-aliases", MODEL "inputs: {a: models/a, A: models/b}", 4, "both be VERCD_IN_A"},
    {"list-of-inputs", MODEL "inputs: [datasets/a]", 4, "data: datasets/images"},
    {"bad-input", MODEL "inputs: {d: images}", 4, "does not name an artifact"},
    {"absolute-code", MODEL "code:\n      - a\n      - /b", 6, "absolute path"},
    {"code-outside", MODEL "code: ../../a", 4, "leaves the repository"},
    {"empty-code-entry", MODEL "code: [a, '']", 4, "an entry of code is empty"},
    {"config-of-everything", MODEL "config: ..", 4, "name a file"},
    {"climbing-output", MODEL "outputs: a/../b", 4, "without '..'"},
    {"absolute-output", MODEL "outputs: /a", 4, "relative path"},
    {"bad-variable", MODEL "env: {1A: b}", 4, "not a variable's name"},
    {"null-variable", MODEL "env:\n      TOKEN:", 5, "pass_env"},
    {"passed-value-without-showing-it", MODEL "pass_env: T=secret", 4, "'T=...' is not"},
    {"reserved-variable", MODEL "pass_env: VERCD_OUT", 4, "vercd's own"},
    {"variable-set-and-passed", MODEL "env: {A: b}\n    pass_env: [A]", 5, "both env and pass_env"},
    {"zero-cpus", MODEL "resources: {cpus: 0}", 4, "above 0"},
    {"nan-cpus", MODEL "resources: {cpus: nan}", 4, "above 0"},
    {"half-a-gpu", MODEL "resources: {gpus: 0.5}", 4, "whole number"},
    {"bad-memory", MODEL "resources: {memory: lots}", 4, "not a size"},
    {"zero-timeout", MODEL "timeout: 0s", 4, "above 0"},
    {"too-many-retries", MODEL "retries: 101", 4, "from 0 to 100"},
    {"bad-flag", MODEL "lazy: maybe", 4, "neither true nor false"},
    {"empty-source", "sources:\n  s:\n", 2, "one path or one URL"},
    {"path-and-url", "sources:\n  s: {path: a, url: 's3://fleet/c'}", 2, "one path or one URL"},
    {"uncopied-path", "sources:\n  s:\n    path: a\n    copy: false", 4, "always copied"},
    {"url-as-path", "sources:\n  s: {path: 's3://fleet/c'}", 2, "write 'url:'"},
    {"path-as-url", "sources:\n  s: {url: /data}", 2, "write 'path:'"},
    {"web-source", "sources:\n  s: https://example.com/a.zip", 2, "download it"},
    {"unknown-scheme", "sources:\n  s: gs://b/c", 2, "s3://"},
    {"own-input", MODEL "inputs: {old: models/m}", 4, "write models/m/latest or models/m/vN"},
    {"cycle",
     MODEL "inputs: {a: models/a}\n  a: {run: x, inputs: {b: models/b}}\n"
           "  b: {run: x, inputs: {a: models/a}}",
     6, "cycle: models/a -> models/b -> models/a;"},
};

static void test_mistake(const void *data)
{
    const Mistake *mistake = data;
    assert_refused(mistake->text, strlen(mistake->text), mistake->line, mistake->cause);
}

static void test_utf16_is_read_and_blamed_by_line(void)
{
    for (const char *const *form = VERCD_KEYS("UTF-16LE", "UTF-16BE"); *form; form++) {
        gsize size = 0;
        g_autofree char *good =
            g_convert("\ufeff" MODEL "description: \u4e0a", -1, *form, "UTF-8", NULL, &size, NULL);
        g_autoptr(VercdSpec) spec = parse(good, size);
        assert_fields(spec, "models/m", "{'description':'\u4e0a','run':'x'}");
        g_autofree char *bad = g_convert("\ufeff" MODEL "description: \u4e0a\x01", -1, *form,
                                         "UTF-8", NULL, &size, NULL);
        assert_refused(bad, size, 4, "U+0001");
    }
}

static void test_nul_byte_does_not_end_the_file(void)
{
    static const char TEXT[] = MODEL "\0lazy: no\n";
    assert_refused(TEXT, sizeof TEXT - 1, 4, "a NUL");
}

static void test_alias_bomb_is_refused(void)
{
    g_autoptr(GString) text = g_string_new("x-0: &a0 [a, a, a]\n");
    for (int i = 0; i < 20; i++)
        g_string_append_printf(text, "x-%d: &a%d [*a%d, *a%d, *a%d]\n", i + 1, i + 1, i, i, i);
    assert_refused(text->str, text->len, 12, "more than 1000000 values");
}

static void test_deep_nesting_is_refused(void)
{
    g_autofree char *brackets = g_strnfill(1 << 20, '[');
    assert_refused(brackets, strlen(brackets), 1, "more than 32 deep");
    g_autoptr(GString) text = g_string_new("x-0: &a0 []\n");
    for (int i = 0; i < 100; i++)
        g_string_append_printf(text, "x-%d: &a%d [*a%d]\n", i + 1, i + 1, i);
    assert_refused(text->str, text->len, 32, "more than 32 deep");
}

static void test_huge_file_is_refused(void)
{
    g_autofree char *text = g_strnfill(VERCD_SPEC_LIMIT + 1, '#');
    assert_refused(text, strlen(text), 1, "limit of 4.0 MiB");
}

static void test_items_follow_their_inputs_and_else_the_file(void)
{
    static const char TEXT[] = "branch: main\n"
                               "metrics:\n"
                               "  z: {run: x, inputs: {m: models/m, own: metrics/z/latest}}\n"
                               "  a: {run: x, inputs: {s: sources/s/v1, far: models/far}}\n"
                               "models: {m: {run: x}}\n"
                               "sources: {s: data}\n";
    g_autoptr(VercdSpec) spec = parse(TEXT, strlen(TEXT));
    g_autoptr(GString) order = g_string_new(NULL);
    for (guint i = 0; i < spec->items->len; i++)
        g_string_append_printf(order, "%s ", ((VercdSpecItem *)spec->items->pdata[i])->artifact);
    g_assert_cmpstr(order->str, ==, "models/m metrics/z metrics/a sources/s ");
    g_assert_cmpstr(spec->branch, ==, "main");
    g_assert_true(vercd_spec_bound_input(spec, "models/m") == spec->items->pdata[0]);
    g_assert_null(vercd_spec_bound_input(spec, "models/m/latest"));
    g_assert_null(vercd_spec_bound_input(spec, "models/far"));
}

static void test_long_chain_is_ordered(void)
{
    g_autoptr(GString) text = g_string_new("models:\n");
    for (int i = 0; i < 50000; i++)
        g_string_append_printf(text, "  m%d: {run: x, inputs: {a: models/m%d}}\n", i, i + 1);
    g_autoptr(VercdSpec) spec = parse(text->str, text->len);
    g_assert_true(vercd_spec_find(spec, "models/m49999") == spec->items->pdata[0]);
    g_assert_true(vercd_spec_find(spec, "models/m0") == spec->items->pdata[49999]);
    g_string_append(text, "  m50000: {run: x, inputs: {a: models/m0}}\n");
    assert_refused(text->str, text->len, 50002, "models/m9 -> ... -> models/m49991");
}

static void test_blame_names_the_closest_line(void)
{
    static const char TEXT[] = MODEL "code:\n      - b\n      - ./a/\n    inputs:\n"
                                     "      d: datasets/d/\n";
    static const char *const CASES[][3] = {
        {"code", "app/a", "vercd.yaml:6: models/m: bad"},
        {"code", "other", "vercd.yaml:4: models/m: bad"},
        {"code", NULL, "vercd.yaml:4: models/m: bad"},
        {"inputs", "d", "vercd.yaml:8: models/m: bad"},
        {"inputs", "datasets/d", "vercd.yaml:8: models/m: bad"},
        {"config", NULL, "vercd.yaml:2: models/m: bad"},
        {NULL, NULL, "vercd.yaml:2: models/m: bad"},
    };
    g_autoptr(VercdSpec) spec = parse(TEXT, strlen(TEXT));
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = g_error_new_literal(VERCD_ERROR, VERCD_ERROR_FAILED, "bad");
        vercd_spec_blame(spec, spec->items->pdata[0], CASES[i][0], CASES[i][1], &error);
        g_assert_cmpstr(error->message, ==, CASES[i][2]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(READINGS); i++) {
        g_autofree char *name = g_strconcat("/spec/", READINGS[i].name, NULL);
        g_test_add_data_func(name, &READINGS[i], test_reading);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(MISTAKES); i++) {
        g_autofree char *name = g_strconcat("/spec/gives-line-and-cause/", MISTAKES[i].name, NULL);
        g_test_add_data_func(name, &MISTAKES[i], test_mistake);
    }
    g_test_add_func("/spec/utf16-is-read-and-blamed-by-line",
                    test_utf16_is_read_and_blamed_by_line);
    g_test_add_func("/spec/nul-byte-does-not-end-the-file", test_nul_byte_does_not_end_the_file);
    g_test_add_func("/spec/alias-bomb-is-refused", test_alias_bomb_is_refused);
    g_test_add_func("/spec/deep-nesting-is-refused", test_deep_nesting_is_refused);
    g_test_add_func("/spec/huge-file-is-refused", test_huge_file_is_refused);
    g_test_add_func("/spec/items-follow-their-inputs-and-else-the-file",
                    test_items_follow_their_inputs_and_else_the_file);
    g_test_add_func("/spec/long-chain-is-ordered", test_long_chain_is_ordered);
    g_test_add_func("/spec/blame-names-the-closest-line", test_blame_names_the_closest_line);
    return g_test_run();
}
