#include "meta/numbers.h"

#include "base/text.h"
#include "meta/content.h"

#include <math.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define WORD_LETTERS "+-." G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z

static const char *const SPECIALS[] = {"NaN", "Infinity", "-Infinity", NULL};

bool vercd_number_get(const json_t *value, double *number)
{
    const char *text = json_string_value(value);
    bool is_special = text != NULL && g_strv_contains(SPECIALS, text);
    *number = is_special ? g_ascii_strtod(text, NULL) : json_number_value(value);
    return is_special || json_is_number(value);
}

json_t *vercd_number_new(double number)
{
    if (!isfinite(number))
        return json_string(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    return number == trunc(number) && fabs(number) < 0x1p53 ? json_integer((json_int_t)number)
                                                            : json_real(number);
}

static void append_word(GString *out, const char *start, size_t length)
{
    g_autofree char *word = g_strndup(start, length);
    const char *digits = word + (*word == '-');
    if (g_strv_contains(SPECIALS, word))
        g_string_append_printf(out, "\"%s\"", word);
    else if (g_ascii_isdigit(*digits) && digits[strspn(digits, G_CSET_DIGITS)] == '\0' &&
             !g_ascii_string_to_signed(word, 10, G_MININT64, G_MAXINT64, NULL, NULL))
        g_string_append_printf(out, "%s.0", word);
    else
        g_string_append(out, word);
}

/* Rewrites what Python writes and Jansson refuses. Lines stay where they are. */
static char *standardize(const char *text)
{
    GString *out = g_string_new(NULL);
    while (*text != '\0') {
        size_t length = strspn(text, WORD_LETTERS);
        if (length > 0) {
            append_word(out, text, length);
        } else {
            for (length = 1; *text == '"' && text[length] != '\0' && text[length++] != '"';)
                length += text[length - 1] == '\\' && text[length] != '\0';
            g_string_append_len(out, text, (gssize)length);
        }
        text += length;
    }
    return g_string_free(out, FALSE);
}

/* json.dump(..., default=str) writes numpy's numbers as text. */
static json_t *unquote(json_t *value)
{
    const char *text = json_string_value(value);
    if (text != NULL && g_strv_contains(VERCD_KEYS("nan", "inf", "-inf"), text))
        return vercd_number_new(g_ascii_strtod(text, NULL));
    g_autoptr(json_t) inside = text && g_ascii_isdigit(text[*text == '-'])
                                   ? json_loads(text, JSON_DECODE_ANY, NULL)
                                   : NULL;
    return json_incref(inside ? inside : value);
}

static bool add_value(json_t *numbers, const char *path, json_t *value, GError **error)
{
    g_autofree char *key = g_utf8_normalize(path, -1, G_NORMALIZE_NFC);
    if (json_object_get(numbers, key) != NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "two values would both be named '%s', since nested names are joined "
                          "with dots; rename one",
                          key);
    if (json_object_size(numbers) == VERCD_NUMBERS_COUNT_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "it has over %d values; put long series in a file of their own",
                          VERCD_NUMBERS_COUNT_LIMIT);
    json_object_set_new(
        numbers, key, json_is_boolean(value) ? json_integer(json_is_true(value)) : unquote(value));
    return true;
}

/* path is empty, or ends with a dot. */
static bool flatten(json_t *numbers, GString *path, json_t *holder, GError **error)
{
    gsize length = path->len;
    void *member = json_object_iter(holder);
    for (size_t index = 0; member != NULL || index < json_array_size(holder); index++) {
        json_t *value = member ? json_object_iter_value(member) : json_array_get(holder, index);
        g_string_truncate(path, length);
        if (member != NULL)
            g_string_append(path, json_object_iter_key(member));
        else
            g_string_append_printf(path, "%zu", index);
        if (path->len > VERCD_NUMBERS_KEY_LIMIT)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "the name '%.40s...' takes over %d bytes; shorten it", path->str,
                              VERCD_NUMBERS_KEY_LIMIT);
        if (json_is_object(value) || json_is_array(value)
                ? !flatten(numbers, g_string_append_c(path, '.'), value, error)
                : !add_value(numbers, path->str, value, error))
            return false;
        member = json_object_iter_next(holder, member);
    }
    return true;
}

static const char *advise(const json_error_t *problem)
{
    switch (json_error_code(problem)) {
    case json_error_duplicate_key:
        return "give each name once";
    case json_error_numeric_overflow:
        return "write Infinity for a number past 1.8e308";
    default:
        return "write one JSON object, as json.dump does";
    }
}

json_t *vercd_numbers_parse(GBytes *data, GError **error)
{
    g_autofree char *text = vercd_text_of(data);
    if (strlen(text) != g_bytes_get_size(data) || !g_utf8_validate(text, -1, NULL))
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "it is not UTF-8 text; save it as that");
    g_autofree char *standard =
        standardize(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    json_error_t problem;
    g_autoptr(json_t) top = json_loads(standard, JSON_REJECT_DUPLICATES, &problem);
    if (top == NULL)
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "line %d: %s; %s", problem.line,
                               problem.text, advise(&problem));
    g_autoptr(json_t) numbers = json_object();
    g_autoptr(GString) path = g_string_new(NULL);
    return flatten(numbers, path, top, error) ? g_steal_pointer(&numbers) : NULL;
}

static const char *file_name(const char *ref)
{
    return g_str_has_prefix(ref, "datasets/") ? "stats.json" : "metrics.json";
}

json_t *vercd_numbers_read(VercdMeta *meta, const json_t *version, GError **error)
{
    const char *ref = vercd_json_text(version, "ref"), *name = file_name(ref);
    g_autoptr(VercdTree) tree = vercd_version_tree(meta, version, VERCD_FETCH, error);
    if (tree == NULL)
        return NULL;
    g_autoptr(GError) problem = NULL;
    g_auto(VercdEntry) entry = {0};
    if (vercd_tree_resolve(tree, 0, name, &entry, &problem)
            ? !vercd_is_file(entry.type)
            : vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "%s has no %s", ref, name);
    if (problem == NULL && entry.size > VERCD_NUMBERS_SIZE_LIMIT)
        vercd_error_set(&problem, VERCD_ERROR_INVALID,
                        "it is larger than %s; put long series in a file of their own",
                        vercd_format_size(VERCD_NUMBERS_SIZE_LIMIT).text);
    g_autoptr(GBytes) data = problem ? NULL : vercd_content_load(tree, &entry, &problem);
    json_t *numbers = data ? vercd_numbers_parse(data, &problem) : NULL;
    if (numbers == NULL)
        g_propagate_prefixed_error(error, g_steal_pointer(&problem), "cannot read %s/%s: ", ref,
                                   name);
    return numbers;
}
