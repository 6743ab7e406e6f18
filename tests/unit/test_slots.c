#include "builders/slots.h"
#include "tests/unit/support.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdSlots, vercd_slots_free)

static void count_grant(void *count)
{
    if (count != NULL)
        ++*(int *)count;
}

static VercdSlot *ask_for(VercdSlots *slots, const char *resource, int64_t amount, const char *gpus,
                          GError **error)
{
    g_autoptr(json_t) recipe = json_pack("{s{sI}}", "resources", resource, (json_int_t)amount);
    g_autoptr(json_t) tools = json_pack("{ss}", "CUDA_VISIBLE_DEVICES", gpus);
    return vercd_slots_ask(slots, recipe, tools, count_grant, NULL, error);
}

static VercdSlot *ask_gpus(VercdSlots *slots, int count)
{
    return ask_for(slots, "gpus", count, "3, 5,3,GPU-a", NULL);
}

static void assert_gpus(VercdSlot *slot, const char *expected)
{
    g_assert_true(vercd_slot_is_granted(slot));
    g_autofree char *gpus = vercd_slot_gpus(slot);
    g_assert_cmpstr(gpus, ==, expected);
}

static void test_order(void)
{
    g_autoptr(VercdSlots) slots = vercd_slots_new(1);
    int grants[4] = {0};
    VercdSlot *asked[4];
    for (int i = 0; i < 4; i++)
        asked[i] = vercd_slots_ask(slots, NULL, NULL, count_grant, &grants[i], NULL);
    vercd_slot_free(asked[1]);
    g_assert_cmpmem(grants, sizeof grants, ((int[]){1, 0, 0, 0}), sizeof grants);
    vercd_slot_free(asked[0]);
    g_assert_cmpmem(grants, sizeof grants, ((int[]){1, 0, 1, 0}), sizeof grants);
    vercd_slots_set_jobs(slots, 2);
    g_assert_cmpmem(grants, sizeof grants, ((int[]){1, 0, 1, 1}), sizeof grants);
    vercd_slot_free(asked[2]);
    vercd_slot_free(asked[3]);
}

static void test_cpus(void)
{
    g_autoptr(VercdSlots) slots = vercd_slots_new(8);
    VercdSlot *all = ask_for(slots, "cpus", g_get_num_processors(), "", NULL);
    g_autoptr(VercdSlot) one = ask_for(slots, "cpus", 1, "", NULL);
    g_assert_true(vercd_slot_is_granted(all));
    g_assert_false(vercd_slot_is_granted(one));
    vercd_slot_free(all);
    assert_gpus(one, NULL);
}

static void test_gpus(void)
{
    g_autoptr(VercdSlots) slots = vercd_slots_new(8);
    VercdSlot *first = ask_gpus(slots, 1);
    g_autoptr(VercdSlot) second = ask_gpus(slots, 1), pair = ask_gpus(slots, 2);
    assert_gpus(first, "3");
    assert_gpus(second, "5");
    g_assert_false(vercd_slot_is_granted(pair));
    vercd_slot_free(first);
    assert_gpus(pair, "3,GPU-a");
}

static void test_starvation(void)
{
    g_autoptr(VercdSlots) slots = vercd_slots_new(8);
    VercdSlot *running = ask_gpus(slots, 1);
    g_autoptr(VercdSlot) large = ask_gpus(slots, 3), small = NULL;
    int passes = 0;
    for (; passes < 100 && vercd_slot_is_granted(small = ask_gpus(slots, 1)); passes++) {
        vercd_slot_free(running);
        running = g_steal_pointer(&small);
    }
    g_assert_true(passes > 0 && passes < 100);
    vercd_slot_free(running);
    assert_gpus(large, "3,5,GPU-a");
}

static void test_too_large(void)
{
    g_autoptr(VercdSlots) slots = vercd_slots_new(1);
    g_autoptr(GError) error = NULL;
    g_assert_null(ask_for(slots, "cpus", 100000, "", &error));
    assert_failure(error, VERCD_ERROR_FAILED, "100000 CPUs");
    g_assert_null(ask_for(slots, "memory", INT64_MAX, "", &error));
    assert_failure(error, VERCD_ERROR_FAILED, "of memory");
    g_assert_null(ask_for(slots, "gpus", 2, "0,-1,1", &error));
    assert_failure(error, VERCD_ERROR_FAILED, "2 GPUs, and this machine offers 1");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/slots/jobs-are-granted-in-order-of-asking", test_order);
    g_test_add_func("/slots/build-waits-for-its-cpus", test_cpus);
    g_test_add_func("/slots/no-gpu-is-given-out-twice", test_gpus);
    g_test_add_func("/slots/small-builds-cannot-pass-a-large-one-for-ever", test_starvation);
    g_test_add_func("/slots/what-can-never-fit-is-refused", test_too_large);
    return g_test_run();
}
