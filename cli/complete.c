#include "cli/complete.h"

#include "api/daemon.h"
#include "base/io.h"
#include "cli/menu.h"
#include "cli/parse.h"

#include <signal.h>
#include <unistd.h>

/* For a daemon that is stopped or still joining its store, and for a folder that hangs. */
#define PATIENCE_SECONDS 2

typedef struct {
    const char *typed; /* the unfinished word, or the value in an unfinished --option=value */
    GPtrArray *endings;
} Choices;

/* Offers the first `start` bytes of what was typed, and then name. */
static void offer(Choices *self, size_t start, const char *name)
{
    g_autofree char *printable = vercd_printable(name);
    if (g_str_has_prefix(name, self->typed + start) && strcmp(printable, name) == 0 &&
        !strpbrk(name, "\n\t"))
        g_ptr_array_add(self->endings, g_strdup(name + strlen(self->typed + start)));
}

/* The length of what was typed, up to and with its last slash. */
static size_t folder_length(const Choices *self)
{
    const char *slash = strrchr(self->typed, '/');
    return slash ? slash + 1 - self->typed : 0;
}

static void offer_names(Choices *self, const char *under)
{
    vercd_libraries_init();
    g_autoptr(VercdSettings) settings = vercd_settings_defaults();
    g_autoptr(json_t) query = json_pack("{so}", "under", vercd_json_message(under));
    g_autoptr(json_t) result =
        vercd_client_call(settings, "GET", "/v1/names", query, NULL, NULL, NULL);
    g_autofree const char **names = vercd_json_strings(json_object_get(result, "names"));
    for (const char **name = names; *name; name++)
        offer(self, folder_length(self), *name);
}

/* Not left to the shell, which would list an unbuilt version, and so build it. */
static void offer_paths(Choices *self)
{
    size_t start = folder_length(self);
    g_autofree char *typed = g_strndup(self->typed, start), *given = vercd_path_expand_home(typed),
                    *folder = g_canonicalize_filename(given, NULL), *ref = cli_ref(folder, NULL);
    if (ref[0] != '/') {
        g_autofree char *under = g_strconcat(ref, *ref ? "/" : "", NULL);
        offer_names(self, under);
        return;
    }
    g_autoptr(DIR) listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        g_autofree char *name =
            g_strconcat(entry->d_name, entry->d_type == DT_DIR ? "/" : "", NULL);
        if (name[0] != '.' || self->typed[start] == '.')
            offer(self, start, name);
    }
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* shape is how --help writes the operand or the option's argument. */
static void offer_value(Choices *self, const char *shape)
{
    bool is_ref = matches("\\b(REF|KIND)\\b", shape);
    g_autofree char *under = g_strndup(self->typed, folder_length(self));
    if (matches("\\b(DIR|FILE|PATH|URL)\\b", shape) || (is_ref && matches("^[./~]", self->typed)))
        offer_paths(self);
    else if (is_ref)
        offer_names(self, under);
    else if (matches("^[a-z|]+$", shape)) {
        g_auto(GStrv) words = g_strsplit(shape, "|", -1);
        for (char **word = words; *word; word++)
            offer(self, 0, *word);
    }
}

/* given holds the operands so far. A command may have several forms, which its first one picks. */
static void offer_operand(Choices *self, const Command *command, const GPtrArray *given)
{
    g_auto(GStrv) forms = g_strsplit(command->operands, " | ", -1);
    for (char **form = forms; *form; form++) {
        g_auto(GStrv) shapes = g_strsplit(*form, " ", -1);
        if (forms[1] != NULL && given->len > 0 && strcmp(shapes[0], given->pdata[0]) != 0)
            continue;
        for (guint i = 0; shapes[i] != NULL && i <= given->len; i++)
            if (i == given->len || strstr(shapes[i], "..."))
                offer_value(self, shapes[i]);
    }
}

/* The option that word names, with or without its value. */
static const Option *find_option(const Option *options, const char *word)
{
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));
    for (; options->name != NULL; options++)
        if (g_str_has_prefix(flag, "--") ? strcmp(flag + 2, options->name) == 0
                                         : strcmp(flag, (char[]){'-', options->letter, 0}) == 0)
            return options;
    return NULL;
}

static void offer_arguments(Choices *self, const Command *command, char **words)
{
    g_autoptr(GArray) list = cli_list_options(command);
    const Option *options = &g_array_index(list, Option, 0), *open = NULL;
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    for (; words[1] != NULL; words++) {
        if (open == NULL && **words != '-')
            g_ptr_array_add(operands, *words);
        open = open || strchr(*words, '=') ? NULL : find_option(options, *words);
        open = open && open->argument ? open : NULL;
    }
    if (open == NULL && self->typed[0] == '-' && strchr(self->typed, '=')) {
        open = find_option(options, self->typed);
        self->typed = strchr(self->typed, '=') + 1;
        if (open == NULL || open->argument == NULL)
            return;
    }
    if (open != NULL) {
        offer_value(self, open->argument);
    } else if (self->typed[0] == '-') {
        offer(self, 0, "--help");
        for (; options->name != NULL; options++) {
            g_autofree char *flag = g_strconcat("--", options->name, NULL);
            offer(self, 0, flag);
        }
    } else {
        offer_operand(self, command, operands);
    }
}

static void give_up(int signal)
{
    _exit(EXIT_FAILURE);
}

/* The ways in which the last word can end. */
static GPtrArray *find_endings(char **words)
{
    (void)signal(SIGALRM, give_up);
    alarm(PATIENCE_SECONDS);
    guint count = g_strv_length(words);
    Choices self = {words[count - 1], g_ptr_array_new_with_free_func(g_free)};
    if (count == 1 && self.typed[0] == '-') {
        offer(&self, 0, "--help");
        offer(&self, 0, "--version");
    } else if (count == 1 || (count == 2 && strcmp(words[0], "help") == 0)) {
        for (size_t i = 0; i < MENU_LENGTH; i++)
            if (MENU[i].command != NULL)
                offer(&self, 0, MENU[i].command->name);
    } else if (menu_find(words[0]) != NULL) {
        offer_arguments(&self, menu_find(words[0]), words + 1);
    }
    alarm(0);
    return self.endings;
}

bool complete_words(char **words)
{
    g_autoptr(GPtrArray) endings = *words ? find_endings(words) : NULL;
    for (guint i = 0; endings != NULL && i < endings->len; i++)
        (void)printf("%s%s\n", words[g_strv_length(words) - 1], (char *)endings->pdata[i]);
    return endings != NULL;
}

/* quote is the one that is open, or "". */
static char *quote_ending(const char *ending, const char *quote)
{
    GString *quoted = g_string_new(NULL);
    for (const char *next = ending; *next; next++) {
        if (g_ascii_isalnum(*next) || strchr("/._-", *next) || (guchar)*next > 127)
            g_string_append_c(quoted, *next);
        else
            g_string_append_printf(quoted, "%s\\%c%s", quote, *next, quote);
    }
    /* readline closes an open quote, unless the word ends with that character. */
    if (*quote && g_str_has_suffix(quoted->str, quote))
        g_string_append(quoted, quote);
    return g_string_free(quoted, FALSE);
}

bool complete_line(const char *line)
{
    for (const char *const *quote = VERCD_KEYS("", "'", "\""); *quote; quote++) {
        /* The mark keeps an empty last word from vanishing. */
        g_autofree char *closed = g_strconcat(line, "_", *quote, NULL);
        g_auto(GStrv) words = NULL;
        int count = 0;
        if (!g_shell_parse_argv(closed, &count, &words, NULL))
            continue;
        if (count < 2 || !g_str_has_suffix(words[count - 1], "_"))
            return false;
        *strrchr(words[count - 1], '_') = '\0';
        /* The shell has typed what several choices start with, which may be half an escape. */
        bool is_escaping = matches("(?<!\\\\)(\\\\\\\\)*\\\\$", line);
        g_autoptr(GPtrArray) endings = find_endings(words + 1);
        for (guint i = 0; i < endings->len && !(is_escaping && **quote); i++) {
            g_autofree char *quoted = quote_ending(endings->pdata[i], *quote);
            (void)puts(quoted + (is_escaping && quoted[0] == '\\'));
        }
        return true;
    }
    return false;
}
