#include "split/balance.h"

#include <math.h>

#define SEARCHED_GROUPS 12 /* at each end */

typedef struct {
    VercdGroup *groups;
    size_t count;
    double wanted[VERCD_PARTS], has[VERCD_PARTS];
    /* The search among the groups from first to before end */
    size_t first, end;
    VercdPart trial[SEARCHED_GROUPS];
    double best;
} Deal;

static int compare_groups(const void *first, const void *second)
{
    const VercdGroup *a = first, *b = second;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size)
                              : (a->lot > b->lot) - (a->lot < b->lot);
}

/* A miss counts for more in a small part. With only_excess, it is a floor for what may follow. */
static double cost_of(const Deal *deal, bool only_excess)
{
    double cost = 0;
    for (int part = 0; part < VERCD_PARTS; part++) {
        double miss = deal->has[part] - deal->wanted[part];
        if (deal->wanted[part] > 0 && (miss > 0 || !only_excess))
            cost += miss * miss / deal->wanted[part];
    }
    return cost;
}

static double final_cost(const Deal *deal)
{
    double cost = cost_of(deal, false);
    /* More than any miss can cost, and not so much that misses are lost in rounding. */
    double all = deal->has[VERCD_TRAIN] + deal->has[VERCD_TEST] + deal->has[VERCD_VALIDATION];
    for (int part = 0; part < VERCD_PARTS; part++)
        for (int other = 0; deal->wanted[part] > 0 && deal->has[part] == 0 && other < VERCD_PARTS;
             other++)
            cost += deal->wanted[other] > 0 ? all * all / deal->wanted[other] : 0;
    return cost;
}

/* The least full part, counting half of the group; of those that have room for it, if any has. */
static VercdPart emptiest_part(const Deal *deal, size_t size)
{
    VercdPart best = VERCD_TRAIN;
    double least = INFINITY;
    bool best_fits = false;
    for (int part = 0; part < VERCD_PARTS; part++) {
        if (deal->wanted[part] == 0)
            continue;
        double fill = (deal->has[part] + (double)size / 2) / deal->wanted[part];
        bool fits = deal->has[part] + (double)size <= deal->wanted[part] + 0.5;
        if (fits == best_fits ? fill < least : fits) {
            least = fill;
            best = part;
            best_fits = fits;
        }
    }
    return best;
}

static void search(Deal *deal, size_t next)
{
    if (next == deal->end) {
        double cost = next == deal->count ? final_cost(deal) : cost_of(deal, true);
        if (cost >= deal->best * (1 - 1e-12))
            return;
        deal->best = cost;
        for (size_t i = deal->first; i < deal->end; i++)
            deal->groups[i].part = deal->trial[i - deal->first];
        return;
    }
    size_t size = deal->groups[next].size;
    VercdPart likeliest = emptiest_part(deal, size);
    for (int turn = 0; turn < VERCD_PARTS; turn++) {
        int part = ((int)likeliest + turn) % VERCD_PARTS;
        deal->trial[next - deal->first] = part;
        deal->has[part] += (double)size;
        if (deal->wanted[part] > 0 && cost_of(deal, true) < deal->best)
            search(deal, next + 1);
        deal->has[part] -= (double)size;
    }
}

/* Deals the next few groups in the best of all ways. */
static void deal_until(Deal *deal, size_t end)
{
    deal->end = end;
    deal->best = INFINITY;
    search(deal, deal->first);
    for (; deal->first < end; deal->first++)
        deal->has[deal->groups[deal->first].part] += (double)deal->groups[deal->first].size;
}

/* Among groups of one size, each part gets a run of lots, so that one more group moves few. */
static void gather_runs(VercdGroup *groups, size_t count)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t dealt[VERCD_PARTS] = {0};
        for (; end < count && groups[end].size == groups[start].size; end++)
            dealt[groups[end].part]++;
        for (int part = 0; part < VERCD_PARTS; part++)
            while (dealt[part]-- > 0)
                groups[start++].part = part;
    }
}

void vercd_balance(VercdGroup *groups, size_t count, const double *shares, const size_t *placed)
{
    if (count == 0)
        return;
    qsort(groups, count, sizeof *groups, compare_groups);
    Deal deal = {groups, count};
    size_t all = placed[VERCD_TRAIN] + placed[VERCD_TEST] + placed[VERCD_VALIDATION];
    for (size_t i = 0; i < count; i++)
        all += groups[i].size;
    for (int part = 0; part < VERCD_PARTS; part++) {
        deal.wanted[part] = shares[part] * (double)all;
        deal.has[part] = (double)placed[part];
    }
    /* The largest groups are the hardest to fit, and the smallest make up the difference. Those
     * between go in proportion, so that every part gets groups of all sizes. */
    size_t last_few = count - MIN(count, SEARCHED_GROUPS);
    deal_until(&deal, MIN(last_few, SEARCHED_GROUPS));
    for (; deal.first < last_few; deal.first++) {
        VercdGroup *group = &groups[deal.first];
        group->part = emptiest_part(&deal, group->size);
        deal.has[group->part] += (double)group->size;
    }
    deal_until(&deal, count);
    gather_runs(groups, count);
}
