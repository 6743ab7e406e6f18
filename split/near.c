/* Tracks are cut into legs, and the legs sorted into a tree whose every node lies within some reach
 * of one arc, its axis. Two nodes are compared only if their axes are near enough, and only until
 * all their logs are in one set: the first saves time where tracks are sparse, the second where
 * they are dense. An axis fits a bundle of long legs along a road, which a box or grid does not. */
#include "split/near.h"

#include <math.h>
#include <string.h>

#define LEAF_LEGS 8
#define DIMENSIONS 6   /* of a leg: both its ends */
#define ROUNDING 1e-11 /* added to each reach, so that no rounding hides a leg */

typedef struct {
    VercdVector ends[2];
    VercdLog *log;
} Leg;

typedef struct Node Node;
struct Node {
    Leg *legs;
    size_t count;
    size_t agreed; /* this many of the first legs are known to be in one set */
    VercdArc axis;
    double reach;
    int widest; /* the dimension to halve it in, at middle */
    double middle;
    Node *halves; /* two, made when they are first needed */
};

typedef struct {
    double gap;
    VercdPart part; /* whose ties to note, or VERCD_UNPLACED */
} Search;

static double coordinate(const Leg *leg, int dimension)
{
    return leg->ends[dimension / 3].x[dimension % 3];
}

/* The ends that lie furthest apart along one of the three axes of space. */
static void choose_axis(Node *node, const Leg *const *lowest, const Leg *const *highest)
{
    const VercdVector *from = NULL, *to = NULL;
    double widest = -1;
    for (int i = 0; i < 3; i++) {
        int low =
            coordinate(lowest[i + 3],
                       i + 3)<coordinate(lowest[i], i), high = coordinate(highest[i + 3], i + 3)>
                coordinate(highest[i], i);
        const VercdVector *a = &lowest[i + 3 * low]->ends[low],
                          *b = &highest[i + 3 * high]->ends[high];
        if (from == NULL || b->x[i] - a->x[i] > widest) {
            widest = b->x[i] - a->x[i];
            from = a;
            to = b;
        }
    }
    node->axis = vercd_arc_between(from, vercd_vector_dot(from, to) > 0 ? to : from);
}

/* A leg whose ends are within some gap of the axis bulges from it by at most the factor
 * 1 / cos(half its length). */
static void measure_reach(Node *node)
{
    double squared = 0, least_cosine = 1;
    for (const Leg *leg = node->legs; leg < node->legs + node->count; leg++) {
        double a = vercd_arc_squared_gap_to_point(&node->axis, &leg->ends[0]),
               b = vercd_arc_squared_gap_to_point(&node->axis, &leg->ends[1]),
               cosine = vercd_vector_dot(&leg->ends[0], &leg->ends[1]);
        squared = MAX(squared, MAX(a, b));
        least_cosine = MIN(least_cosine, cosine);
    }
    node->reach = sqrt(squared * 2 / (1 + least_cosine)) + ROUNDING;
}

static Node make_node(Leg *legs, size_t count)
{
    Node node = {legs, count, 1};
    const Leg *lowest[DIMENSIONS], *highest[DIMENSIONS];
    double widest = -1;
    for (int i = 0; i < DIMENSIONS; i++)
        lowest[i] = highest[i] = legs;
    for (const Leg *leg = legs; leg < legs + count; leg++)
        for (int i = 0; i < DIMENSIONS; i++) {
            lowest[i] = coordinate(leg, i) < coordinate(lowest[i], i) ? leg : lowest[i];
            highest[i] = coordinate(leg, i) > coordinate(highest[i], i) ? leg : highest[i];
        }
    for (int i = 0; i < DIMENSIONS; i++) {
        double low = coordinate(lowest[i], i), high = coordinate(highest[i], i);
        if (high - low > widest) {
            widest = high - low;
            node.widest = i;
            node.middle = (low + high) / 2;
        }
    }
    choose_axis(&node, lowest, highest);
    measure_reach(&node);
    return node;
}

static Node *halves_of(Node *node)
{
    if (node->halves != NULL)
        return node->halves;
    size_t lower = 0;
    for (size_t i = 0; i < node->count; i++)
        if (coordinate(&node->legs[i], node->widest) < node->middle) {
            Leg leg = node->legs[i];
            node->legs[i] = node->legs[lower];
            node->legs[lower++] = leg;
        }
    if (lower == 0 || lower == node->count)
        lower = node->count / 2;
    node->halves = g_new(Node, 2);
    node->halves[0] = make_node(node->legs, lower);
    node->halves[1] = make_node(node->legs + lower, node->count - lower);
    return node->halves;
}

static void clear_node(Node *node)
{
    if (node->halves == NULL)
        return;
    clear_node(&node->halves[0]);
    clear_node(&node->halves[1]);
    g_free(node->halves);
}

static bool are_united(const Leg *a, const Leg *b)
{
    return vercd_log_leader(a->log) == vercd_log_leader(b->log);
}

/* Whether all its legs are in one set. Sets only grow, so what was found once stays true. */
static bool is_united(Node *node)
{
    Node *halves = node->halves;
    if (node->agreed < node->count && halves != NULL) {
        if (halves[0].agreed == halves[0].count && halves[1].agreed == halves[1].count &&
            are_united(halves[0].legs, halves[1].legs))
            node->agreed = node->count;
        return node->agreed == node->count;
    }
    while (node->agreed < node->count && are_united(node->legs, &node->legs[node->agreed]))
        node->agreed++;
    return node->agreed == node->count;
}

static bool is_settled(Node *a, Node *b)
{
    bool a_united = is_united(a), b_united = is_united(b);
    return a_united && b_united && are_united(a->legs, b->legs);
}

static bool is_leaf(const Node *node)
{
    return node->count <= LEAF_LEGS;
}

/* Picks the legs of leaf that may be near other's. */
static size_t pick_legs(const Search *search, const Node *leaf, const Node *other, const Leg **legs,
                        VercdArc *arcs)
{
    size_t count = 0;
    for (const Leg *leg = leaf->legs; leg < leaf->legs + leaf->count; leg++) {
        legs[count] = leg;
        arcs[count] = vercd_arc_between(&leg->ends[0], &leg->ends[1]);
        count += vercd_arc_gap(&arcs[count], &other->axis) <= search->gap + other->reach;
    }
    return count;
}

static void compare_leaves(const Search *search, const Node *a, const Node *b)
{
    const Leg *a_legs[LEAF_LEGS], *b_legs[LEAF_LEGS];
    VercdArc a_arcs[LEAF_LEGS], b_arcs[LEAF_LEGS];
    size_t a_count = pick_legs(search, a, b, a_legs, a_arcs),
           b_count = a_count ? pick_legs(search, b, a, b_legs, b_arcs) : 0;
    for (size_t i = 0; i < a_count; i++)
        for (size_t j = 0; j < b_count; j++) {
            if (are_united(a_legs[i], b_legs[j]) ||
                vercd_arc_gap(&a_arcs[i], &b_arcs[j]) > search->gap)
                continue;
            vercd_log_unite(a_legs[i]->log, b_legs[j]->log);
            if (search->part != VERCD_UNPLACED)
                a_legs[i]->log->tied[search->part] = b_legs[j]->log;
        }
}

static void compare_nodes(const Search *search, Node *a, Node *b)
{
    if (is_settled(a, b) || vercd_arc_gap(&a->axis, &b->axis) > search->gap + a->reach + b->reach)
        return;
    if (is_leaf(a) && is_leaf(b)) {
        compare_leaves(search, a, b);
    } else if (is_leaf(b) || (!is_leaf(a) && a->reach > b->reach)) {
        compare_nodes(search, &halves_of(a)[0], b);
        compare_nodes(search, &halves_of(a)[1], b);
    } else {
        compare_nodes(search, a, &halves_of(b)[0]);
        compare_nodes(search, a, &halves_of(b)[1]);
    }
    is_settled(a, b);
}

static void search_within(const Search *search, Node *node)
{
    if (is_united(node))
        return;
    if (is_leaf(node)) {
        compare_leaves(search, node, node);
    } else {
        Node *halves = halves_of(node);
        search_within(search, &halves[0]);
        search_within(search, &halves[1]);
        compare_nodes(search, &halves[0], &halves[1]);
    }
    is_united(node);
}

/* A track of one point is one leg. Ends are ordered, so that both ways along a road look alike. */
static Node plant_tree(const GPtrArray *logs)
{
    size_t count = 0;
    for (guint i = 0; i < logs->len; i++)
        count += MAX(((VercdLog *)logs->pdata[i])->track->len - 1, 1);
    Leg *legs = g_new(Leg, count), *next = legs;
    for (guint i = 0; i < logs->len; i++) {
        VercdLog *log = logs->pdata[i];
        const VercdFix *fixes = &g_array_index(log->track, VercdFix, 0);
        for (guint j = log->track->len > 1; j < log->track->len; j++) {
            const VercdVector *a = &fixes[j - (j > 0)].at, *b = &fixes[j].at;
            *next++ = a->x[0] <= b->x[0] ? (Leg){{*a, *b}, log} : (Leg){{*b, *a}, log};
        }
    }
    return make_node(legs, count);
}

static void clear_tree(Node *root)
{
    clear_node(root);
    g_free(root->legs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Node, clear_tree)

void vercd_near_unite(const GPtrArray *logs, double gap)
{
    if (logs->len < 2)
        return;
    g_auto(Node) tree = plant_tree(logs);
    search_within(&(Search){gap, VERCD_UNPLACED}, &tree);
}

void vercd_near_tie(const GPtrArray *logs, const GPtrArray *others, VercdPart part, double gap)
{
    if (logs->len == 0 || others->len == 0)
        return;
    /* With the others as one set, a log is done with as soon as it is near any of them. */
    for (guint i = 0; i < others->len; i++)
        ((VercdLog *)others->pdata[i])->leader = others->pdata[0];
    for (guint i = 0; i < logs->len; i++) {
        VercdLog *log = logs->pdata[i];
        log->leader = log->tied[part] ? others->pdata[0] : log;
    }
    g_auto(Node) tree = plant_tree(logs);
    g_auto(Node) other_tree = plant_tree(others);
    compare_nodes(&(Search){gap, part}, &tree, &other_tree);
}
