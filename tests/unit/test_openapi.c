/* The OpenAPI document and the routes say the same. */
#include "api/openapi.h"
#include "api/routes.h"

static json_t *load(void)
{
    g_autoptr(GError) problem = NULL;
    json_t *document = vercd_openapi_load(&problem);
    g_assert_no_error(problem);
    return document;
}

static void test_every_route_is_described(void)
{
    g_autoptr(json_t) document = load();
    for (size_t i = 0; i < G_N_ELEMENTS(VERCD_ROUTE_TABLES); i++)
        for (const VercdRoute *route = VERCD_ROUTE_TABLES[i]; route->path; route++) {
            const json_t *operation = vercd_openapi_operation(document, route->method, route->path);
            bool takes_query = g_strv_contains(VERCD_KEYS("GET", "DELETE"), route->method);
            if (operation == NULL || takes_query == !!json_object_get(operation, "requestBody"))
                g_test_fail_printf("api/openapi.yaml must describe %s %s, with %s", route->method,
                                   route->path, takes_query ? "no body" : "a body");
        }
}

static void test_all_that_is_described_has_a_route(void)
{
    g_autoptr(json_t) document = load();
    const char *path = NULL, *key = NULL;
    json_t *item = NULL, *operation = NULL;
    json_object_foreach (json_object_get(document, "paths"), path, item) {
        g_autoptr(GString) example = g_string_new(path);
        g_string_replace(example, "{kind}", "models", 1);
        g_autofree char *ref = NULL, *pattern = vercd_route_pattern(example->str, &ref);
        json_object_foreach (item, key, operation) {
            g_autofree char *method = g_ascii_strup(key, -1);
            if (json_is_object(operation) && vercd_route_find(method, pattern) == NULL)
                g_test_fail_printf("there is no route for %s %s", method, path);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/openapi/every-route-is-described", test_every_route_is_described);
    g_test_add_func("/openapi/all-that-is-described-has-a-route",
                    test_all_that_is_described_has_a_route);
    return g_test_run();
}
