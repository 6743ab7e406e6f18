#include "cli/commands.h"
#include "cli/words.h"

/* What lies deeper starts a tree of its own, so that lines stay short. */
#define TREE_LEVELS 20

typedef struct {
    json_t *by_ref;
    json_t *tops; /* the refs that start a tree; it grows as they are printed */
    GString *indent;
} Tree;

static json_t *index_nodes(const json_t *graph)
{
    json_t *by_ref = json_object(), *node = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(graph, "nodes"), index, node) {
        vercd_json_set_int(node, "index", (int64_t)index);
        json_object_set(by_ref, vercd_json_text(node, "ref"), node);
    }
    return by_ref;
}

/* Gives each node the "parent" under which its inputs are listed: the nearest to a root. */
static void choose_parents(const Tree *tree)
{
    g_autoptr(json_t) queue = json_copy(tree->tops);
    size_t index = 0;
    json_t *ref = NULL, *input = NULL;
    const char *alias = NULL;
    json_array_foreach (queue, index, ref) {
        const json_t *node = json_object_get(tree->by_ref, json_string_value(ref));
        json_object_foreach (json_object_get(node, "inputs"), alias, input) {
            json_t *child = json_object_get(tree->by_ref, json_string_value(input));
            if (json_object_get(child, "parent") == NULL) {
                json_object_set(child, "parent", ref);
                json_array_append(queue, input);
            }
        }
    }
}

static void print_inputs(const Tree *tree, const json_t *node, int level)
{
    json_t *inputs = json_object_get(node, "inputs"), *input = NULL;
    size_t left = json_object_size(inputs), length = tree->indent->len;
    const char *alias = NULL;
    json_object_foreach (inputs, alias, input) {
        json_t *child = json_object_get(tree->by_ref, json_string_value(input));
        bool has_inputs = json_object_size(json_object_get(child, "inputs")) > 0,
             is_here = has_inputs && vercd_json_is(child, "parent", vercd_json_text(node, "ref"));
        const char *note = vercd_json_bool(child, "earlier")
                               ? "  (an earlier version; --all follows it)"
                           : !has_inputs || (is_here && level < TREE_LEVELS) ? ""
                           : vercd_json_bool(child, "shown")                 ? "  (see above)"
                                                                             : "  (see below)";
        g_autoptr(json_t) name = json_string(alias);
        g_autofree char *standing = cli_standing(child), *label = cli_one_line(name);
        cli_say("%s%s %s: %s  %s%s", tree->indent->str, --left > 0 ? "├─" : "└─", label,
                json_string_value(input), standing, note);
        if (!is_here)
            continue;
        json_object_del(child, "parent");
        if (level == TREE_LEVELS) {
            json_array_append(tree->tops, input);
            continue;
        }
        json_object_set_new(child, "shown", json_true());
        g_string_append(tree->indent, left > 0 ? "│  " : "   ");
        print_inputs(tree, child, level + 1);
        g_string_truncate(tree->indent, length);
    }
}

static void print_tree(const json_t *graph, json_t *by_ref)
{
    g_autoptr(GString) indent = g_string_new(NULL);
    const Tree tree = {by_ref, json_object_get(graph, "roots"), indent};
    choose_parents(&tree);
    size_t index = 0;
    json_t *ref = NULL;
    json_array_foreach (tree.tops, index, ref) {
        json_t *node = json_object_get(by_ref, json_string_value(ref));
        g_autofree char *standing = cli_standing(node);
        cli_say("%s%s  %s", index > 0 ? "\n" : "", json_string_value(ref), standing);
        json_object_set_new(node, "shown", json_true());
        print_inputs(&tree, node, 1);
    }
}

/* Writes all but plain characters as entities, which begin with `start`. */
static char *escape(const char *text, const char *start)
{
    GString *safe = g_string_new(NULL);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        if (g_unichar_isalnum(letter) || strchr(" ,./_-", *text))
            g_string_append_unichar(safe, letter);
        else /* Graphviz would still take a backslash as an escape. */
            g_string_append_printf(safe, "%s%u;", start, letter == '\\' ? 0xff3c : letter);
    }
    return g_string_free(safe, FALSE);
}

static const char *color_of(const json_t *node)
{
    return vercd_json_is(node, "state", "registered") ? "#eeeeee"
           : vercd_json_is(node, "state", "building") ? "#cfe2ff"
           : vercd_json_is(node, "state", "built") && !vercd_json_is(node, "validation", "failed")
               ? "#d3f0da"
               : "#fbd5d5";
}

/* Arrows run as the data does: from an input to what is made of it. */
static void print_diagram(const json_t *graph, const json_t *by_ref, bool dot)
{
    cli_say("%s",
            dot ? "digraph vercd {\n  rankdir=LR\n  node [shape=box, style=\"rounded,filled\"]"
                : "flowchart LR");
    size_t index = 0;
    json_t *node = NULL, *input = NULL;
    json_array_foreach (json_object_get(graph, "nodes"), index, node) {
        g_autofree char *standing = cli_standing(node);
        const char *ref = vercd_json_text(node, "ref"), *alias = NULL;
        if (dot)
            cli_say("  \"%s\" [label=\"%s\\n%s\", fillcolor=\"%s\"]", ref, ref, standing,
                    color_of(node));
        else
            cli_say("  n%zu[\"%s<br>%s\"]\n  style n%zu fill:%s,color:#000", index, ref, standing,
                    index, color_of(node));
        json_object_foreach (json_object_get(node, "inputs"), alias, input) {
            const char *from = json_string_value(input);
            g_autofree char *label = escape(alias, dot ? "&#" : "#");
            if (dot)
                cli_say("  \"%s\" -> \"%s\" [label=\"%s\"]", from, ref, label);
            else
                cli_say("  n%d -->|\"%s\"| n%zu",
                        (int)vercd_json_int(json_object_get(by_ref, from), "index"), label, index);
        }
    }
    if (dot)
        cli_say("}");
}

static bool run(Cli *cli, GError **error)
{
    if (!cli_check_format(cli, VERCD_KEYS("dot", "mermaid"), error))
        return false;
    g_autoptr(json_t) graph = cli_call(cli, "GET", "/v1/graph",
                                       json_pack("{so sb}", "refs", cli_refs(cli, MANY), "all",
                                                 vercd_json_bool(cli->options, "all")),
                                       error);
    if (graph == NULL || cli_print_json(cli, graph))
        return graph != NULL;
    g_autoptr(json_t) by_ref = index_nodes(graph);
    if (vercd_json_bool(cli->options, "dot") || vercd_json_bool(cli->options, "mermaid"))
        print_diagram(graph, by_ref, vercd_json_bool(cli->options, "dot"));
    else
        print_tree(graph, by_ref);
    if (json_object_size(by_ref) == 0)
        cli_warn("No name has a latest version; 'vercd register' or 'vercd add' makes some");
    size_t index = 0;
    json_t *warning = NULL;
    json_array_foreach (json_object_get(graph, "warnings"), index, warning)
        cli_warn("warning: %s", vercd_json_text(warning, "message"));
    return true;
}

const Command COMMAND_GRAPH = {
    "graph",
    "[REF...]",
    "Show what versions are made of; by default, every latest",
    "vercd graph metrics/accuracy",
    0,
    MANY,
    OPTIONS(
        {"dot", 0, OPTION_SWITCH, NULL, "Print DOT, for Graphviz"},
        {"mermaid", 0, OPTION_SWITCH, NULL, "Print a Mermaid flowchart"},
        {"all", 0, OPTION_SWITCH, NULL, "Also follow inputs that are a name's earlier versions"}),
    false,
    run};
