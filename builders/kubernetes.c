/* Kubernetes, through kubectl. A job is a Job, and a Secret that holds its ticket and goes with it.
 * Both carry the label of their one submission, so that a later one of that name is left alone. */
#include "base/text.h"
#include "builders/executor.h"

#define NAME_LABEL "vercd/job"
#define SUBMISSION_LABEL "vercd/submission"
#define CONTAINER "vercd"
#define TICKET_FOLDER "/vercd-ticket"
#define WORK_FOLDER "/vercd-work"
#define LOST_PODS 3
#define KEPT_SECONDS 600

static GBytes *kubectl(const VercdExecutor *self, const char *const *words, const json_t *input,
                       GError **error)
{
    g_autoptr(GPtrArray) argv = vercd_argv_new(VERCD_KEYS("kubectl"), self->options);
    for (; *words; words++)
        vercd_argv_add(argv, "%s", *words);
    return vercd_executor_call(argv, NULL, input, error);
}

static json_t *ask(const VercdExecutor *self, const char *const *words, const json_t *input,
                   GError **error)
{
    g_autoptr(GBytes) output = kubectl(self, words, input, error);
    return output ? vercd_json_decode(output, "kubectl's answer", error) : NULL;
}

static json_t *dig(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        object = json_object_get(object, *keys);
    return (json_t *)object;
}

static const char *label_of(const json_t *object, const char *label)
{
    return vercd_json_text(dig(object, VERCD_KEYS("metadata", "labels")), label);
}

static const json_t *find_condition(const json_t *object, const char *type, const char *status)
{
    size_t index = 0;
    json_t *condition = NULL;
    json_array_foreach (dig(object, VERCD_KEYS("status", "conditions")), index, condition)
        if (vercd_json_is(condition, "type", type) && vercd_json_is(condition, "status", status))
            return condition;
    return NULL;
}

static void set_state(json_t *job, const char *state, const json_t *cause)
{
    const char *message = vercd_json_string(cause, "message");
    vercd_json_set_string(job, "state", state);
    if (cause != NULL)
        json_object_set_new(job, "reason",
                            json_sprintf("%s%s%s", vercd_json_text(cause, "reason"),
                                         message ? ": " : "", message ? message : ""));
}

static json_t *describe_job(const json_t *object)
{
    json_t *job = json_pack("{ss ss ss ss}", "id", label_of(object, NAME_LABEL), "submission",
                            label_of(object, SUBMISSION_LABEL), "state", "pending", "reason",
                            "it has no pod yet; 'kubectl describe job' says why");
    if (find_condition(object, "Complete", "True") != NULL)
        set_state(job, "done", NULL);
    else if (find_condition(object, "Failed", "True") != NULL)
        set_state(job, "failed", find_condition(object, "Failed", "True"));
    return job;
}

/* A Job counts as active while its pod waits, so only the pod can tell. */
static void add_pod(json_t *job, const json_t *pod)
{
    if (!vercd_json_is(job, "submission", label_of(pod, SUBMISSION_LABEL)) ||
        vercd_json_is(job, "state", "done") || vercd_json_is(job, "state", "failed") ||
        vercd_json_bool(job, "is_waiting"))
        return;
    const json_t *status = json_object_get(pod, "status");
    if (!vercd_json_is(status, "phase", "Pending")) {
        set_state(job, "running", NULL);
        vercd_json_set_string(job, "reason",
                              vercd_json_text(json_object_get(pod, "spec"), "nodeName"));
        return;
    }
    const json_t *unplaced = find_condition(pod, "PodScheduled", "False");
    const json_t *container = json_array_get(json_object_get(status, "containerStatuses"), 0);
    json_object_set_new(job, "is_waiting", json_true());
    vercd_json_set_string(job, "reason", "its pod is starting");
    set_state(job, "pending", unplaced ? unplaced : dig(container, VERCD_KEYS("state", "waiting")));
}

static json_t *look(const VercdExecutor *self, const char *const *names, GError **error)
{
    g_autofree char *list = g_strjoinv(",", (char **)names),
                    *selector = g_strdup_printf(NAME_LABEL " in (%s)", list);
    g_autoptr(json_t) found = ask(
        self, VERCD_KEYS("get", "jobs,pods", "--output=json", "--selector", selector), NULL, error);
    json_t *jobs = found ? json_object() : NULL, *object = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(found, "items"), index, object)
        if (vercd_json_is(object, "kind", "Job"))
            json_object_set_new(jobs, label_of(object, NAME_LABEL), describe_job(object));
    json_array_foreach (json_object_get(found, "items"), index, object)
        if (vercd_json_is(object, "kind", "Pod"))
            add_pod(json_object_get(jobs, label_of(object, NAME_LABEL)), object);
    return jobs;
}

static bool delete_submission(const VercdExecutor *self, const char *kind, const char *submission,
                              GError **error)
{
    g_autofree char *selector = g_strconcat(SUBMISSION_LABEL "=", submission, NULL);
    g_autoptr(GBytes) said = kubectl(
        self,
        VERCD_KEYS("delete", kind, "--ignore-not-found", "--wait=false", "--selector", selector),
        NULL, error);
    return said != NULL;
}

static bool remove_job(const VercdExecutor *self, const json_t *job, GError **error)
{
    return delete_submission(self, "jobs", vercd_json_text(job, "submission"), error);
}

static GBytes *output(const VercdExecutor *self, const json_t *job)
{
    g_autofree char *selector =
        g_strconcat(SUBMISSION_LABEL "=", vercd_json_text(job, "submission"), NULL);
    return kubectl(
        self, VERCD_KEYS("logs", "--container", CONTAINER, "--tail=20", "--selector", selector),
        NULL, NULL);
}

/* The member of that name, which is made as `empty`, and takes it, if there is none. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
    const json_t *there = json_object_get(object, key);
    if (there != NULL && json_typeof(there) == json_typeof(empty))
        json_decref(empty);
    else
        json_object_set_new(object, key, empty);
    return json_object_get(object, key);
}

static void add_resources(json_t *container, const json_t *recipe)
{
    const json_t *resources = json_object_get(recipe, "resources");
    json_t *own = member(container, "resources", json_object()),
           *requests = member(own, "requests", json_object()),
           *limits = member(own, "limits", json_object());
    double cpus = CLAMP(vercd_json_number(resources, "cpus"), 0, 1e6);
    if (cpus > 0)
        json_object_set_new(requests, "cpu", json_sprintf("%dm", MAX((int)(cpus * 1000), 1)));
    if (vercd_json_int(resources, "memory") > 0)
        vercd_json_copy(requests, resources, VERCD_KEYS("memory"));
    if (vercd_json_int(resources, "gpus") > 0)
        json_object_set(limits, "nvidia.com/gpu", json_object_get(resources, "gpus"));
}

static json_t *read_pod(const VercdExecutor *self, GError **error)
{
    const char *given = vercd_json_string(self->settings, "pod");
    if (given == NULL)
        return json_object();
    g_autofree char *expanded = vercd_path_expand_home(given),
                    *path =
                        g_canonicalize_filename(expanded, self->workshop->settings->config_folder);
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) data = vercd_read_file(path, VERCD_MIB, &problem);
    g_autoptr(json_t) pod = data ? vercd_json_decode(data, path, &problem) : NULL;
    if (pod == NULL)
        return vercd_fail_null(error, VERCD_ERROR_FAILED,
                               "its executor's 'pod' must be a file with a pod's spec in JSON: %s",
                               problem->message);
    return json_incref(json_object_get(pod, "spec") ? json_object_get(pod, "spec") : pod);
}

static json_t *compose_pod(const VercdExecutor *self, const json_t *recipe, const char *secret,
                           GError **error)
{
    g_autoptr(json_t) pod = read_pod(self, error);
    if (pod == NULL)
        return NULL;
    json_t *containers = member(pod, "containers", json_array());
    if (json_array_size(containers) == 0)
        json_array_append_new(containers, json_object());
    json_t *container = json_array_get(containers, 0);
    vercd_json_copy(container, self->settings, VERCD_KEYS("image"));
    vercd_json_copy(container, recipe, VERCD_KEYS("image"));
    if (vercd_json_string(container, "image") == NULL)
        return vercd_fail_null(error, VERCD_ERROR_FAILED,
                               "Kubernetes needs an image that holds vercd; set 'image' in the "
                               "recipe, or in its executor's settings");
    const char *given = vercd_json_string(self->settings, "program");
    g_autoptr(GString) program = g_string_new(given ? given : "vercd");
    g_string_replace(program, "$", "$$", 0);
    json_object_update_new(container,
                           json_pack("{ss s[sss] s[]}", "name", CONTAINER, "command", program->str,
                                     "work", TICKET_FOLDER "/ticket", "args"));
    json_array_append_new(member(container, "env", json_array()),
                          json_pack("{ss ss}", "name", "TMPDIR", "value", WORK_FOLDER));
    g_autoptr(json_t) mounts =
                          json_pack("[{ss ss} {ss ss}]", "name", "vercd-ticket", "mountPath",
                                    TICKET_FOLDER, "name", "vercd-work", "mountPath", WORK_FOLDER),
                      volumes = json_pack("[{ss s{ss}} {ss s{}}]", "name", "vercd-ticket", "secret",
                                          "secretName", secret, "name", "vercd-work", "emptyDir");
    json_array_extend(member(container, "volumeMounts", json_array()), mounts);
    json_array_extend(member(pod, "volumes", json_array()), volumes);
    add_resources(container, recipe);
    vercd_json_set_string(pod, "restartPolicy", "Never");
    json_object_update_missing_new(pod, json_pack("{sb}", "automountServiceAccountToken", false));
    return g_steal_pointer(&pod);
}

/* A pod that is lost is replaced. One in which vercd itself gave up would only do so again. */
static json_t *compose_job(const VercdOrder *order, json_t *labels, json_t *pod)
{
    return json_pack("{ss ss s{ss sO s{ss}} s{si si s{s[{ss s{ss ss s[i]}}]} s{s{sO} sO}}}",
                     "apiVersion", "batch/v1", "kind", "Job", "metadata", "name", order->name,
                     "labels", labels, "annotations", "vercd/version",
                     vercd_json_text(order->recipe, "ref"), "spec", "backoffLimit", LOST_PODS,
                     "ttlSecondsAfterFinished", KEPT_SECONDS, "podFailurePolicy", "rules", "action",
                     "FailJob", "onExitCodes", "containerName", CONTAINER, "operator", "In",
                     "values", 1, "template", "metadata", "labels", labels, "spec", pod);
}

static json_t *compose_secret(const VercdOrder *order, json_t *labels, const char *name)
{
    g_autoptr(GBytes) ticket = vercd_json_encode(order->ticket);
    g_autofree char *text =
        g_base64_encode(g_bytes_get_data(ticket, NULL), g_bytes_get_size(ticket));
    return json_pack("{ss ss s{ss sO} s{ss}}", "apiVersion", "v1", "kind", "Secret", "metadata",
                     "name", name, "labels", labels, "data", "ticket", text);
}

/* Takes object. */
static json_t *create(const VercdExecutor *self, json_t *object, GError **error)
{
    g_autoptr(json_t) taken = object;
    return ask(self, VERCD_KEYS("create", "--output=json", "--filename=-"), taken, error);
}

static bool tie_secret(const VercdExecutor *self, const char *secret, const json_t *job,
                       GError **error)
{
    g_autoptr(json_t) owner = json_pack("{ss ss}", "apiVersion", "batch/v1", "kind", "Job");
    vercd_json_copy(owner, json_object_get(job, "metadata"), VERCD_KEYS("name", "uid"));
    g_autoptr(json_t) patch = json_pack("{s{s[O]}}", "metadata", "ownerReferences", owner);
    g_autofree char *text = vercd_json_pretty(patch);
    g_autoptr(GBytes) said = kubectl(
        self, VERCD_KEYS("patch", "secret", secret, "--type=merge", "--patch", text), NULL, error);
    return said != NULL;
}

static bool submit(const VercdExecutor *self, const VercdOrder *order, GError **error)
{
    json_array_append_new(json_object_get(order->ticket, "hidden"), json_string(TICKET_FOLDER));
    VercdHex submission = vercd_random_hex();
    g_autofree char *secret = g_strdup_printf("%s-%.8s", order->name, submission.text);
    g_autoptr(json_t) labels =
        json_pack("{ss ss}", NAME_LABEL, order->name, SUBMISSION_LABEL, submission.text);
    g_autoptr(json_t) pod = compose_pod(self, order->recipe, secret, error);
    g_autoptr(json_t) made =
        pod ? create(self, compose_secret(order, labels, secret), error) : NULL;
    if (made == NULL)
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) job = create(self, compose_job(order, labels, pod), &problem);
    if (job != NULL)
        return tie_secret(self, secret, job, error);
    /* Someone else may have been first, or only the reply was lost. */
    g_autoptr(json_t) there =
        ask(self, VERCD_KEYS("get", "job", order->name, "--output=json"), NULL, NULL);
    if (strcmp(label_of(there, SUBMISSION_LABEL), submission.text) == 0)
        return tie_secret(self, secret, there, error);
    delete_submission(self, "secrets", submission.text, NULL);
    return there != NULL || vercd_propagate(error, &problem);
}

const VercdEngine VERCD_KUBERNETES = {
    "kubernetes",     "Kubernetes", VERCD_KEYS("image", "pod"), .needs_image = true,
    .submit = submit, .look = look, .remove = remove_job,       .output = output,
};
