#include "base/spawn.h"
#include "base/text.h"
#include "builders/git.h"
#include "tests/unit/support.h"

/* Each test gets a scratch folder that holds the repository "work", with one commit on main. */
typedef struct {
    Scratch *scratch;
    char *work;
    VercdGit *git;
    GError *error;
    GPtrArray *texts; /* what the helpers return, freed with the test */
} Fixture;

static const char FUNCTIONS[] =
    "commit() { git add -A && git commit -qm \"${1:-change}\"; }\n"
    "repository() { git init -q -b main \"$1\" && (cd \"$1\" && eval \"$2\" && commit); }\n"
    /* What git-lfs would leave, made without it. */
    "lfs() {\n"
    "  id=$(printf %s \"$2\" | sha256sum | cut -c1-64)\n"
    "  object=.git/lfs/objects/${id:0:2}/${id:2:2}/$id\n"
    "  mkdir -p \"${object%/*}\" && printf %s \"$2\" >\"$object\"\n"
    "  printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize %s\\n' \\\n"
    "    \"$id\" \"${3:-${#2}}\" >\"$1\"\n"
    "}\n";

static const char *keep(Fixture *f, char *text)
{
    g_ptr_array_add(f->texts, text);
    return text;
}

/* Runs script in the repository, and returns what it prints. */
static const char *shell(Fixture *f, const char *script)
{
    g_autofree char *whole = g_strconcat(FUNCTIONS, script, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) output = vercd_spawn_output((const char *[]){"bash", "-ec", whole, NULL},
                                                  NULL, f->work, 120, &error);
    g_assert_no_error(error);
    return keep(f, g_strchomp(vercd_text_of(output)));
}

static void set_up(Fixture *f, const void *unused)
{
    f->scratch = scratch_new();
    f->work = g_build_filename(f->scratch, "work", NULL);
    f->texts = g_ptr_array_new_with_free_func(g_free);
    write_text(f->work, "a.py", "a");
    write_text(f->work, "lib/b.py", "b");
    write_text(f->work, "lib.txt", "t");
    shell(f, "chmod 644 a.py; git init -q -b main; commit");
}

static void tear_down(Fixture *f, const void *unused)
{
    g_assert_no_error(f->error);
    g_clear_pointer(&f->git, vercd_git_free);
    g_ptr_array_unref(f->texts);
    g_free(f->work);
    scratch_free(f->scratch);
}

static bool try_open(Fixture *f, const char *folder, const char *revision)
{
    g_autofree char *path = g_build_filename(f->scratch, folder, NULL);
    g_clear_pointer(&f->git, vercd_git_free);
    f->git = vercd_git_open(path, revision, NULL, &f->error);
    return f->git != NULL;
}

static void open_at(Fixture *f, const char *folder, const char *revision)
{
    try_open(f, folder, revision);
    g_assert_no_error(f->error);
}

/* Runs script, and opens the repository afresh. */
static void after(Fixture *f, const char *script)
{
    shell(f, script);
    open_at(f, "work", NULL);
}

typedef GPtrArray *(*Query)(VercdGit *self, const char *path, GError **error);

/* "file=content executable*=content symlink@=target", or the error's message. */
static const char *files(Fixture *f, Query query, const char *path)
{
    g_autoptr(GPtrArray) found = query(f->git, path, &f->error);
    if (found == NULL)
        return f->error->message;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < found->len; i++) {
        const VercdCodeFile *file = found->pdata[i];
        g_autofree char *content = vercd_text_of(file->data);
        g_string_append_printf(text, "%s%s%s=%s", i ? " " : "", file->path,
                               (const char *[]){"", "*", "@"}[file->type], content);
    }
    return keep(f, g_string_free(text, FALSE));
}

static const char *paths(Fixture *f, Query query, const char *path)
{
    g_autoptr(GPtrArray) found = query(f->git, path, &f->error);
    g_assert_no_error(f->error);
    g_ptr_array_add(found, NULL);
    return keep(f, g_strjoinv(" ", (char **)found->pdata));
}

#define assert_committed(f, path, all) g_assert_cmpstr(files(f, vercd_git_committed, path), ==, all)
#define assert_working(f, path, all) g_assert_cmpstr(files(f, vercd_git_working, path), ==, all)
#define assert_changed(f, path, all) g_assert_cmpstr(paths(f, vercd_git_changed, path), ==, all)
#define assert_untracked(f, path, all) g_assert_cmpstr(paths(f, vercd_git_untracked, path), ==, all)
#define assert_refused(f, query, path, code, part) \
    do { \
        g_assert_null(query((f)->git, path, &(f)->error)); \
        assert_failure((f)->error, code, part); \
    } while (0)

#define ALL "a.py=a lib.txt=t lib/b.py=b"

static void test_repository_is_found_from_a_folder_inside(Fixture *f, const void *unused)
{
    shell(f, "ln -s work/lib ../link; git tag main");
    open_at(f, "link", NULL);
    g_assert_cmpstr(vercd_git_top(f->git), ==, f->work);
    g_assert_cmpstr(vercd_git_commit(f->git), ==, shell(f, "git rev-parse HEAD"));
    g_assert_cmpstr(vercd_git_branch(f->git), ==, "main");
    assert_committed(f, "", ALL);
}

static void test_variables_of_a_hook_do_not_mislead(Fixture *f, const void *unused)
{
    g_auto(GStrv) env = g_environ_setenv(g_get_environ(), "GIT_DIR", "elsewhere", TRUE);
    env = g_environ_setenv(env, "GIT_INDEX_FILE", "other-index", TRUE);
    f->git = vercd_git_open(f->work, NULL, (const char *const *)env, &f->error);
    g_assert_no_error(f->error);
    assert_changed(f, "", "");
}

static void test_unusable_repository_gets_a_next_step(Fixture *f, const void *unused)
{
    static const struct {
        const char *folder, *revision;
        VercdError code;
        const char *advice;
    } CASES[] = {
        {"plain", NULL, VERCD_ERROR_INVALID, "run 'git init'"},
        {"new", NULL, VERCD_ERROR_INVALID, "no commit yet; run 'git add'"},
        {"bare", NULL, VERCD_ERROR_INVALID, "in a checkout"},
        {"sha256", NULL, VERCD_ERROR_UNSUPPORTED, "SHA-256"},
        {"work", "nothing", VERCD_ERROR_INVALID, "'nothing' does not name one commit"},
        {"work", "--all", VERCD_ERROR_INVALID, "'--all' does not name one commit"},
        {"work", "^HEAD", VERCD_ERROR_INVALID, "does not name one commit"},
        {"work", "HEAD:lib", VERCD_ERROR_INVALID, "does not name one commit"},
    };
    shell(f, "cd ..; mkdir plain; git init -q new; git clone -q --bare work bare\n"
             "git init -q --object-format=sha256 sha256");
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_assert_false(try_open(f, CASES[i].folder, CASES[i].revision));
        assert_failure(f->error, (int)CASES[i].code, CASES[i].advice);
    }
}

static void test_missing_git_gets_a_next_step(Fixture *f, const void *unused)
{
    const char *path = keep(f, g_strdup(g_getenv("PATH")));
    g_setenv("PATH", f->scratch, TRUE);
    try_open(f, "work", NULL);
    g_setenv("PATH", path, TRUE);
    assert_failure(f->error, VERCD_ERROR_UNSUPPORTED, "install it");
}

static void test_repository_of_another_user_gets_a_next_step(Fixture *f, const void *unused)
{
    g_auto(GStrv) env =
        g_environ_setenv(g_get_environ(), "GIT_TEST_ASSUME_DIFFERENT_OWNER", "1", TRUE);
    g_assert_null(vercd_git_open(f->work, NULL, (const char *const *)env, &f->error));
    assert_failure(f->error, VERCD_ERROR_DENIED, "--add safe.directory");
}

static void test_revision_gives_its_own_files_and_branch(Fixture *f, const void *unused)
{
    shell(f,
          "git tag -am one one; git switch -qc idea; printf 2 >a.py; commit; git switch -q main");
    open_at(f, "work", "idea");
    assert_committed(f, "a.py", "a.py=2");
    g_assert_cmpstr(vercd_git_branch(f->git), ==, "idea");
    g_assert_false(vercd_git_is_on_branch(f->git, "main"));
    open_at(f, "work", "one");
    assert_committed(f, "a.py", "a.py=a");
    g_assert_null(vercd_git_branch(f->git));
    g_assert_true(vercd_git_is_on_branch(f->git, "main"));
}

static void test_detached_commit_is_on_the_branches_that_hold_it(Fixture *f, const void *unused)
{
    after(f, "git switch -q --detach; printf 2 >a.py; commit\n"
             "git update-ref refs/remotes/origin/team/main HEAD");
    g_assert_null(vercd_git_branch(f->git));
    g_assert_true(vercd_git_is_on_branch(f->git, "team/main"));
    g_assert_false(vercd_git_is_on_branch(f->git, "main"));
}

static void test_origin_is_the_same_in_each_form(Fixture *f, const void *unused)
{
    static const char *const CASES[][2] = {
        {"git@Example.com:team/app.git", "example.com/team/app"},
        {"ssh://git@example.com:2222/team/app.git/", "example.com/team/app"},
        {"https://me:s@cret@example.com/team/app?token=secret", "example.com/team/app"},
        {"git@[::1]:app", "[::1]/app"},
        {"file:///srv/my%20app.git", "/srv/my app"},
        {"/srv/a:b/.git", "/srv/a:b"},
    };
    open_at(f, "work", NULL);
    g_assert_null(vercd_git_origin(f->git));
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        after(f, keep(f, g_strdup_printf("git config remote.origin.url '%s'", CASES[i][0])));
        g_assert_cmpstr(keep(f, vercd_git_origin(f->git)), ==, CASES[i][1]);
    }
}

static void test_first_commit_is_known_unless_shallow(Fixture *f, const void *unused)
{
    const char *first = shell(f, "git rev-parse HEAD");
    after(f, "printf 2 >a.py; commit; git clone -q --depth 1 \"file://$PWD\" ../shallow");
    g_assert_cmpstr(keep(f, vercd_git_first_commit(f->git)), ==, first);
    g_assert_true(vercd_git_has_commit(f->git, first));
    g_assert_false(vercd_git_has_commit(f->git, shell(f, "git rev-parse HEAD:a.py")));
    g_assert_false(vercd_git_has_commit(f->git, "HEAD"));
    open_at(f, "shallow", NULL);
    g_assert_null(vercd_git_first_commit(f->git));
    g_assert_false(vercd_git_has_commit(f->git, first));
    assert_committed(f, "a.py", "a.py=2");
}

static void test_modes_and_odd_names_are_kept(Fixture *f, const void *unused)
{
    const char *all = "x/ \n\xff=1 x/*=2 x/-rf*=3 x/empty= x/link@=../lib";
    after(f, "mkdir x; cd x; printf 1 >$' \\n\\xff'; printf 2 >'*'; printf 3 >-rf; chmod +x ./-rf\n"
             ": >empty; ln -s ../lib link; commit");
    assert_committed(f, "x", all);
    assert_working(f, "x", all);
    assert_committed(f, "x/*", "x/*=2");
    assert_refused(f, vercd_git_committed, "x/link/b.py", VERCD_ERROR_NOT_FOUND, "is a symlink");
}

static void test_path_is_a_whole_name_and_no_pattern(Fixture *f, const void *unused)
{
    open_at(f, "work", NULL);
    assert_committed(f, "lib", "lib/b.py=b");
    assert_working(f, "lib", "lib/b.py=b");
    assert_refused(f, vercd_git_committed, "li", VERCD_ERROR_NOT_FOUND, "'li' is not in commit");
    assert_refused(f, vercd_git_committed, "a.py/b", VERCD_ERROR_NOT_FOUND, "a.py/b");
    assert_refused(f, vercd_git_working, "*.py", VERCD_ERROR_NOT_FOUND, "not patterns");
}

static void test_recipes_share_content_that_outlives_the_repository(Fixture *f, const void *unused)
{
    open_at(f, "work", NULL);
    g_autoptr(GPtrArray) one = vercd_git_committed(f->git, "a.py", NULL);
    g_autoptr(GPtrArray) all = vercd_git_committed(f->git, "", NULL);
    g_clear_pointer(&f->git, vercd_git_free);
    GBytes *data = ((VercdCodeFile *)one->pdata[0])->data;
    g_assert_true(data == ((VercdCodeFile *)all->pdata[0])->data);
    g_assert_cmpstr(keep(f, vercd_text_of(data)), ==, "a");
}

static void test_worktrees_alternates_and_split_indexes_are_read(Fixture *f, const void *unused)
{
    shell(f,
          "git gc -q; git clone -q --shared . ../borrowed; git update-index --split-index\n"
          "git config core.repositoryFormatVersion 1; git config extensions.worktreeConfig true\n"
          "git worktree add -q ../linked");
    for (const char *const *name = (const char *[]){"work", "borrowed", "linked", NULL}; *name;
         name++) {
        open_at(f, *name, NULL);
        assert_committed(f, "", ALL);
        assert_working(f, "", ALL);
        assert_changed(f, "", "");
    }
}

static void test_files_outside_a_sparse_checkout_count_as_committed(Fixture *f, const void *unused)
{
    after(f, "git sparse-checkout set --cone --sparse-index other; test ! -e lib");
    assert_working(f, "", ALL);
    assert_changed(f, "", "");
}

static void test_partial_clone_names_the_absent_file_and_the_cure(Fixture *f, const void *unused)
{
    shell(f, "git config uploadpack.allowFilter true\n"
             "git clone -q --sparse --filter=blob:none \"file://$PWD\" ../partial");
    open_at(f, "partial", NULL);
    assert_committed(f, "a.py", "a.py=a");
    assert_changed(f, "", "");
    assert_refused(f, vercd_git_working, "", VERCD_ERROR_INVALID, "content of lib/b.py");
    assert_refused(f, vercd_git_committed, "", VERCD_ERROR_INVALID, "fetch --refetch --no-filter");
    shell(f, "cd ../partial; git fetch -q --refetch --no-filter");
    open_at(f, "partial", NULL);
    assert_committed(f, "", ALL);
}

static void test_unsafe_names_are_refused(Fixture *f, const void *unused)
{
    static const char *const CASES[][2] = {
        {"..", "an unsafe name: '..'"},
        {".GIT", "an unsafe name: '.GIT'"},
        {"same same", "one name twice: 'same'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *script = g_strdup_printf("git commit-tree -m odd $(for name in %s; do\n"
                                                  "printf '100644 blob %%s\\t%%s\\n' $(git "
                                                  "rev-parse HEAD:a.py) $name; done | git mktree)",
                                                  CASES[i][0]);
        open_at(f, "work", shell(f, script));
        assert_refused(f, vercd_git_committed, "", VERCD_ERROR_INVALID, CASES[i][1]);
    }
}

static void test_too_much_code_is_refused_by_its_largest_file(Fixture *f, const void *unused)
{
    after(f, "lfs lib/weights w 2000000000; commit; truncate -s 2G a.py");
    assert_refused(f, vercd_git_committed, "", VERCD_ERROR_INVALID, "largest file is lib/weights");
    assert_refused(f, vercd_git_working, "a.py", VERCD_ERROR_INVALID, "limit of 1.0 GiB");
}

static void add_submodules(Fixture *f)
{
    after(f, "repository ../deep 'printf d >d.py'\n"
             "repository ../sub 'printf s >s.py; git submodule -q add ../deep deep'\n"
             "git submodule -q add ../sub lib/sub; git submodule -q update --init --recursive\n"
             "commit");
}

static void test_submodule_gives_the_recorded_commit(Fixture *f, const void *unused)
{
    add_submodules(f);
    assert_changed(f, "", "");
    after(f, "cd lib/sub; printf 2 >s.py; commit");
    assert_contains(files(f, vercd_git_committed, ""), "lib/sub/deep/d.py=d lib/sub/s.py=s");
    assert_committed(f, "lib/sub/deep/d.py", "lib/sub/deep/d.py=d");
    assert_working(f, "lib/sub/s.py", "lib/sub/s.py=2");
    assert_changed(f, "lib/sub/s.py", "lib/sub");
    assert_refused(f, vercd_git_committed, "lib/sub/x", VERCD_ERROR_NOT_FOUND, "lib/sub/x");
}

static void test_absent_submodule_is_refused_by_name(Fixture *f, const void *unused)
{
    const char *cause = "submodule lib/sub/deep is not checked out; run 'git submodule update";
    add_submodules(f);
    after(f, "git -C lib/sub submodule -q deinit deep");
    assert_refused(f, vercd_git_committed, "lib", VERCD_ERROR_INVALID, cause);
    assert_refused(f, vercd_git_working, "lib/sub/deep/d.py", VERCD_ERROR_INVALID, cause);
    assert_committed(f, "lib/sub/s.py", "lib/sub/s.py=s");
    assert_changed(f, "", "");
    after(f, "git update-index --cacheinfo 160000,$(git rev-parse HEAD),lib/sub; git commit -qm x");
    assert_refused(f, vercd_git_committed, "", VERCD_ERROR_INVALID, "lib/sub lacks its commit");
}

static void test_settings_do_not_hide_changes_in_submodules(Fixture *f, const void *unused)
{
    add_submodules(f);
    after(f, "for at in . lib/sub; do\n"
             "  git -C $at config diff.ignoreSubmodules all\n"
             "  git -C $at config status.showUntrackedFiles no\n"
             "done\n"
             "git config submodule.lib/sub.ignore all\n"
             "printf 2 >lib/sub/deep/d.py; touch lib/sub/new");
    assert_changed(f, "", "lib/sub/deep/d.py");
    assert_untracked(f, "lib", "lib/sub/new");
    after(f, "cd lib/sub; git -C deep checkout -q .; commit");
    assert_changed(f, "", "lib/sub");
    after(f, "git update-index --assume-unchanged lib/sub");
    assert_changed(f, "", "lib/sub");
    after(f, "git update-index --no-assume-unchanged lib/sub; git update-index lib/sub");
    assert_changed(f, "", "lib/sub");
}

static void test_lfs_pointer_gives_its_content(Fixture *f, const void *unused)
{
    after(f, "lfs w.bin weights; commit; git worktree add -q ../linked");
    assert_committed(f, "w.bin", "w.bin=weights");
    assert_working(f, "w.bin", "w.bin=weights");
    open_at(f, "linked", NULL);
    assert_committed(f, "w.bin", "w.bin=weights");
    after(f, "mv .git/lfs ../moved; git config lfs.storage \"$PWD/../moved\"");
    assert_committed(f, "w.bin", "w.bin=weights");
}

static void test_lfs_pointer_without_its_content_is_refused(Fixture *f, const void *unused)
{
    after(f, "lfs w.bin weights; commit; printf WEIGHTS >$object");
    assert_refused(f, vercd_git_committed, "", VERCD_ERROR_DAMAGED, "w.bin does not match");
    after(f, "lfs w.bin weights; printf more >>$object");
    assert_refused(f, vercd_git_committed, "", VERCD_ERROR_DAMAGED, "w.bin does not match");
    after(f, "rm -r .git/lfs");
    assert_refused(f, vercd_git_committed, "", VERCD_ERROR_INVALID, "w.bin is a Git LFS pointer");
    assert_refused(f, vercd_git_working, "", VERCD_ERROR_INVALID, "run 'git lfs fetch");
}

static void test_working_files_are_the_tracked_ones_on_disk(Fixture *f, const void *unused)
{
    after(f, "printf 2 >a.py; chmod +x a.py; rm lib.txt; printf n >new; git add new\n"
             "echo secret >.git/info/exclude; touch secret lib/untracked");
    assert_working(f, "", "a.py*=2 lib/b.py=b new=n");
    assert_committed(f, "", ALL);
    after(f, "git config core.fileMode false");
    assert_working(f, "a.py", "a.py=2");
}

static void test_working_files_follow_no_symlink(Fixture *f, const void *unused)
{
    after(f, "mv lib ../outside; ln -s ../outside lib; ln -sf ../outside/b.py a.py");
    assert_working(f, "", "a.py@=../outside/b.py lib.txt=t");
}

static void test_merge_conflict_is_refused_by_name(Fixture *f, const void *unused)
{
    after(f, "git switch -qc idea; echo 1 >a.py; commit; git switch -q main; echo 2 >a.py; commit\n"
             "git merge idea || true");
    assert_refused(f, vercd_git_working, "", VERCD_ERROR_INVALID, "a.py has an unresolved merge");
    assert_working(f, "lib", "lib/b.py=b");
    assert_changed(f, "", "a.py");
}

static void test_changes_include_both_names_of_a_rename(Fixture *f, const void *unused)
{
    after(f, "git mv lib/b.py c.py; printf 2 >lib.txt; touch a.py new");
    assert_changed(f, "", "c.py lib.txt lib/b.py");
    assert_changed(f, "lib", "lib/b.py");
    assert_changed(f, "a.py", "");
}

static void test_index_flags_do_not_hide_changes(Fixture *f, const void *unused)
{
    after(f, "ln -s a.py link; echo 'dos eol=crlf' >.gitattributes; printf 'x\\r\\n' >dos; commit\n"
             "git update-index --assume-unchanged a.py lib.txt link dos\n"
             "git update-index --skip-worktree lib/b.py");
    assert_changed(f, "", "");
    after(f, "printf 2 >a.py; printf 2 >lib/b.py; rm lib.txt; ln -sf dos link");
    assert_changed(f, "", "a.py lib.txt lib/b.py link");
    assert_working(f, "lib", "lib/b.py=2");
}

static void test_untracked_paths_leave_out_ignored_ones(Fixture *f, const void *unused)
{
    after(f, "echo '*.pyc' >.git/info/exclude; mkdir -p new/in\n"
             "touch lib/c.py lib/c.pyc new/in/d.py new/e.pyc");
    assert_untracked(f, "", "lib/c.py new/");
    assert_untracked(f, "lib", "lib/c.py");
    assert_untracked(f, "new", "new/");
    assert_untracked(f, "new/in", "new/in/");
    assert_untracked(f, "new/in/d.py", "new/in/d.py");
    assert_untracked(f, "new/e.pyc", "");
    assert_untracked(f, "new/absent", "");
}

static void test_reading_leaves_the_index_alone(Fixture *f, const void *unused)
{
    const char *before = shell(f, "touch -d 2001-01-01 a.py; sha256sum .git/index");
    open_at(f, "work", NULL);
    assert_changed(f, "", "");
    g_assert_cmpstr(shell(f, "sha256sum .git/index"), ==, before);
}

static void isolate_git(void)
{
    static const char *const VARIABLES[][2] = {
        {"GIT_CONFIG_GLOBAL", "/dev/null"},
        {"GIT_CONFIG_NOSYSTEM", "1"},
        {"GIT_ALLOW_PROTOCOL", "file"},
        /* Git would otherwise repack in the background while a test removes its folder. */
        {"GIT_CONFIG_COUNT", "1"},
        {"GIT_CONFIG_KEY_0", "maintenance.auto"},
        {"GIT_CONFIG_VALUE_0", "false"},
        {"GIT_AUTHOR_NAME", "Test"},
        {"GIT_AUTHOR_EMAIL", "test@example.com"},
        {"GIT_COMMITTER_NAME", "Test"},
        {"GIT_COMMITTER_EMAIL", "test@example.com"},
    };
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "GIT_"))
            g_unsetenv(*name);
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++)
        g_setenv(VARIABLES[i][0], VARIABLES[i][1], TRUE);
    g_setenv("GIT_CEILING_DIRECTORIES", g_get_tmp_dir(), TRUE);
}

static void add_test(const char *name, void (*test)(Fixture *, const void *))
{
    g_autofree char *path = g_strconcat("/git/", name, NULL);
    g_test_add(g_strdelimit(path, "_", '-'), Fixture, NULL, set_up, test, tear_down);
}

#define ADD(name) add_test(#name, test_##name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    isolate_git();
    vercd_git_init();
    ADD(repository_is_found_from_a_folder_inside);
    ADD(variables_of_a_hook_do_not_mislead);
    ADD(unusable_repository_gets_a_next_step);
    ADD(missing_git_gets_a_next_step);
    ADD(repository_of_another_user_gets_a_next_step);
    ADD(revision_gives_its_own_files_and_branch);
    ADD(detached_commit_is_on_the_branches_that_hold_it);
    ADD(origin_is_the_same_in_each_form);
    ADD(first_commit_is_known_unless_shallow);
    ADD(modes_and_odd_names_are_kept);
    ADD(path_is_a_whole_name_and_no_pattern);
    ADD(recipes_share_content_that_outlives_the_repository);
    ADD(worktrees_alternates_and_split_indexes_are_read);
    ADD(files_outside_a_sparse_checkout_count_as_committed);
    ADD(partial_clone_names_the_absent_file_and_the_cure);
    ADD(unsafe_names_are_refused);
    ADD(too_much_code_is_refused_by_its_largest_file);
    ADD(submodule_gives_the_recorded_commit);
    ADD(absent_submodule_is_refused_by_name);
    ADD(settings_do_not_hide_changes_in_submodules);
    ADD(lfs_pointer_gives_its_content);
    ADD(lfs_pointer_without_its_content_is_refused);
    ADD(working_files_are_the_tracked_ones_on_disk);
    ADD(working_files_follow_no_symlink);
    ADD(merge_conflict_is_refused_by_name);
    ADD(changes_include_both_names_of_a_rename);
    ADD(index_flags_do_not_hide_changes);
    ADD(untracked_paths_leave_out_ignored_ones);
    ADD(reading_leaves_the_index_alone);
    return g_test_run();
}
