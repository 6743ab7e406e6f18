/* Tracks are cut into legs, and the legs sorted into a tree whose every node lies within some reach
 * of one arc, its axis. Two nodes are compared only if their axes are near enough, and only until
 * all their logs are in one set: the first saves time where tracks are sparse, the second where
 * they are dense. An axis fits a bundle of long legs along a road, which a box or grid does not. */
#include "split/near.h"

#include <math.h>
#include <string.h>

#define LEAF_LEGS 8
#define DIVIDING_STEPS 12
#define DIMENSIONS 6      /* of a leg: both its ends */
#define ACROSS DIMENSIONS /* one more to halve a node in: away from its axis */
#define ROUNDING 1e-11    /* added to each reach, so that no rounding hides a leg */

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

static double position(const Node *node, const Leg *leg, int dimension)
{
    if (dimension != ACROSS)
        return coordinate(leg, dimension);
    return (vercd_vector_dot(&leg->ends[0], &node->axis.normal) +
            vercd_vector_dot(&leg->ends[1], &node->axis.normal)) /
           2;
}

/* Long legs that run side by side overlap however they are cut lengthwise, so they are first parted
 * into lanes. */
static void consider_lanes(Node *node, double gap)
{
    double low = INFINITY, high = -INFINITY, squared_lengths = 0;
    for (const Leg *leg = node->legs; leg < node->legs + node->count; leg++) {
        double across = position(node, leg, ACROSS);
        low = MIN(low, across);
        high = MAX(high, across);
        squared_lengths += 2 - 2 * vercd_vector_dot(&leg->ends[0], &leg->ends[1]);
    }
    double width = high - low;
    if (width > MAX(gap, node->reach) / 2 &&
        squared_lengths > (double)node->count * width * width) {
        node->widest = ACROSS;
        node->middle = (low + high) / 2;
    }
}

static Node *halves_of(Node *node, double gap)
{
    if (node->halves != NULL)
        return node->halves;
    consider_lanes(node, gap);
    size_t lower = 0;
    for (size_t i = 0; i < node->count; i++)
        if (position(node, &node->legs[i], node->widest) < node->middle) {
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
        if (vercd_arc_gap(&arcs[count], &other->axis) <= search->gap + other->reach)
            count++;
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

/* The end that lies least far towards side * normal, and how far that is. */
static const VercdVector *hindmost(const Node *node, const VercdVector *normal, double side,
                                   double *least)
{
    const VercdVector *found = &node->legs->ends[0];
    *least = INFINITY;
    for (const Leg *leg = node->legs; leg < node->legs + node->count; leg++)
        for (int i = 0; i < 2; i++) {
            double height = side * vercd_vector_dot(&leg->ends[i], normal);
            found = height < *least ? &leg->ends[i] : found;
            *least = MIN(*least, height);
        }
    return found;
}

/* Replaces two arcs by the nearest two sides of the triangles that they form with two points.
 * Returns their gap. */
static double draw_nearer(VercdArc *arcs, const VercdVector *const *points)
{
    VercdArc sides[2][3];
    for (int i = 0; i < 2; i++) {
        sides[i][0] = arcs[i];
        sides[i][1] = vercd_arc_between(&arcs[i].a, points[i]);
        sides[i][2] = vercd_arc_between(&arcs[i].b, points[i]);
    }
    double least = INFINITY;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            double gap = vercd_arc_gap(&sides[0][i], &sides[1][j]);
            if (gap > least)
                continue;
            least = gap;
            arcs[0] = sides[0][i];
            arcs[1] = sides[1][j];
        }
    return least;
}

/* Whether some great circle keeps the nodes more than the gap apart. Reach is too rough to tell for
 * two busy roads, or parked cars, that are only just so. This closes in on the nearest edges of
 * their convex hulls, with a pass over all their legs for each step. */
static bool are_divided(const Search *search, const Node *a, const Node *b)
{
    size_t fewer = MIN(a->count, b->count);
    if (fewer <= LEAF_LEGS || MAX(a->count, b->count) > fewer * fewer)
        return false;
    VercdArc arcs[] = {a->axis, b->axis};
    VercdVector normal;
    for (int step = 0; step < DIVIDING_STEPS && vercd_arc_divide(&arcs[0], &arcs[1], &normal);
         step++) {
        double a_clear = 0, b_clear = 0;
        const VercdVector *points[] = {hindmost(a, &normal, 1, &a_clear),
                                       hindmost(b, &normal, -1, &b_clear)};
        if (a_clear >= 0 && b_clear >= 0 && a_clear + b_clear > asin(search->gap) + ROUNDING)
            return true;
        if (draw_nearer(arcs, points) <= search->gap)
            break;
    }
    return false;
}

static void compare_nodes(const Search *search, Node *a, Node *b)
{
    if (is_settled(a, b))
        return;
    double excess = vercd_arc_gap(&a->axis, &b->axis) - search->gap;
    if (excess > a->reach + b->reach || (excess > 0 && are_divided(search, a, b)))
        return;
    if (is_leaf(a) && is_leaf(b)) {
        compare_leaves(search, a, b);
    } else if (is_leaf(b) || (!is_leaf(a) && a->reach > b->reach)) {
        compare_nodes(search, &halves_of(a, search->gap)[0], b);
        compare_nodes(search, &halves_of(a, search->gap)[1], b);
    } else {
        compare_nodes(search, a, &halves_of(b, search->gap)[0]);
        compare_nodes(search, a, &halves_of(b, search->gap)[1]);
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
        Node *halves = halves_of(node, search->gap);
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
