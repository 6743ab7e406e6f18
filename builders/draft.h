/* builders/draft.h: one artifact on its way to being registered, with all that does not depend on
 * the catalog resolved. */
#pragma once
#include "builders/git.h"
#include "builders/spec.h"
#include "builders/workshop.h"
#include "meta/node.h"

typedef struct {
    char *artifact;
    json_t *recipe;  /* as it will be recorded, but for "ref" and "inputs" */
    json_t *inputs;  /* by alias: a REF, as it was written */
    json_t *stored;  /* with --downstream, the version whose recipe this is; it then has no tree */
    VercdNode *tree; /* its code or its files; borrowed from the project */
    const VercdSpecItem *item; /* NULL for `vercd add` and --downstream */
    bool fresh;
} VercdDraft;

/* All that one command registers. */
typedef struct {
    const VercdWorkshop *workshop;
    const json_t *request; /* see builders/register.h */
    VercdProgress *progress;
    VercdGit *git; /* NULL for `vercd add` and --downstream, as are the next three */
    VercdSpec *spec;
    char *folder;    /* of vercd.yaml, from the top of the repository */
    char *spec_path; /* the same for the file */
    bool is_experiment;
    GPtrArray *drafts; /* VercdDraft, each after its inputs */
    GHashTable *trees; /* by what they were made from */
    json_t *fingerprints;
    GPtrArray *spools;
    json_t *trials; /* by artifact: the experiment that --downstream tries in place of its latest */
} VercdProject;

/* Reads the vercd.yaml that governs the request's folder, and drafts what the request selects. */
VercdProject *vercd_project_read(const VercdWorkshop *workshop, const json_t *request,
                                 VercdProgress *progress, GError **error);
/* The same without the drafts: it only finds what is wrong with the file and the request. */
VercdProject *vercd_project_check(const VercdWorkshop *workshop, const json_t *request,
                                  VercdProgress *progress, GError **error);
/* Drafts the one artifact of `vercd add`. */
VercdProject *vercd_project_of_source(const VercdWorkshop *workshop, const json_t *request,
                                      VercdProgress *progress, GError **error);
/* One with no drafts yet, for builders/downstream.h. */
VercdProject *vercd_project_of_followers(const VercdWorkshop *workshop, const json_t *request,
                                         VercdProgress *progress, GError **error);
/* fields are as builders/spec.h gives them, or NULL. The draft is borrowed. */
VercdDraft *vercd_project_add_draft(VercdProject *self, const char *artifact, const json_t *fields);
/* Where the user keeps the repository; NULL if there is none. */
const char *vercd_project_checkout(const VercdProject *self);
void vercd_project_free(VercdProject *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdProject, vercd_project_free)

/* The repository that holds the request's folder, at its "rev". */
VercdGit *vercd_project_open_git(const json_t *request, const char *folder, GError **error);
