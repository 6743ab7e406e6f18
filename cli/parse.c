#include "cli/parse.h"

#include "base/suggest.h"
#include "store/store.h"

#define MOST_OPTIONS 16

/* Where GOption leaves what it reads. Text is taken as file names are: as the bytes that were
 * given. */
typedef struct {
    gboolean given;
    char *text, **list;
} Slot;

typedef struct {
    Slot options[MOST_OPTIONS], settings[VERCD_SETTING_COUNT];
} Slots;

static void clear_slots(Slots *self)
{
    for (size_t i = 0; i < MOST_OPTIONS; i++) {
        g_free(self->options[i].text);
        g_strfreev(self->options[i].list);
    }
    for (size_t i = 0; i < VERCD_SETTING_COUNT; i++)
        g_free(self->settings[i].text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Slots, clear_slots)

static void add_option(GOptionContext *context, const Option *option, Slot *slot)
{
    GOptionEntry entries[2] = {{option->name, option->letter,
                                option->help ? 0 : G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE,
                                &slot->given, option->help, option->argument}};
    if (option->type != OPTION_SWITCH) {
        entries[0].arg =
            option->type == OPTION_TEXT ? G_OPTION_ARG_FILENAME : G_OPTION_ARG_FILENAME_ARRAY;
        entries[0].arg_data =
            option->type == OPTION_TEXT ? (void *)&slot->text : (void *)&slot->list;
    }
    g_option_context_add_main_entries(context, entries, NULL);
}

static bool takes_setting(const Command *command, VercdSetting setting)
{
    return command->takes_all_settings || setting == VERCD_SETTING_STORE ||
           setting == VERCD_SETTING_CACHE_SIZE || setting == VERCD_SETTING_JOBS ||
           setting == VERCD_SETTING_TRUST_STORE;
}

static const Option JSON_OPTION = {"json", 0, OPTION_SWITCH, NULL, "Print JSON"};

Option cli_setting_option(VercdSetting setting)
{
    const VercdSettingInfo *info = &VERCD_SETTINGS[setting];
    return (Option){info->name, 0, info->argument ? OPTION_TEXT : OPTION_SWITCH, info->argument,
                    info->help};
}

GArray *cli_list_options(const Command *command)
{
    GArray *options = g_array_new(TRUE, FALSE, sizeof(Option));
    for (const Option *option = command->options; option && option->name; option++)
        if (option->help != NULL)
            g_array_append_vals(options, option, 1);
    g_array_append_vals(options, &JSON_OPTION, 1);
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++)
        if (takes_setting(command, i))
            g_array_append_vals(options, (Option[]){cli_setting_option(i)}, 1);
    return options;
}

static GOptionContext *describe(const Command *command, Slots *slots, Slot *json)
{
    g_autofree char *name = g_strconcat("vercd ", command->name, NULL),
                    *example = g_strconcat("Example:\n  ", command->example, "\n", NULL);
    g_set_prgname(name);
    GOptionContext *context = g_option_context_new(command->operands);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, example);
    for (size_t i = 0; command->options && command->options[i].name; i++)
        add_option(context, &command->options[i], &slots->options[i]);
    add_option(context, &JSON_OPTION, json);
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++)
        if (takes_setting(command, i))
            add_option(context, (Option[]){cli_setting_option(i)}, &slots->settings[i]);
    return context;
}

static json_t *value_of(const Slot *slot)
{
    if (slot->list == NULL)
        return slot->text ? json_string(slot->text) : slot->given ? json_true() : NULL;
    json_t *list = json_array();
    for (char **text = slot->list; *text; text++)
        json_array_append_new(list, json_string(*text));
    return list;
}

static bool load_settings(Cli *cli, const Slots *slots, GError **error)
{
    if (cli->command->ignores_settings) {
        cli->settings = vercd_settings_defaults();
        return true;
    }
    char *flags[VERCD_SETTING_COUNT];
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++)
        flags[i] = slots->settings[i].given ? "true" : slots->settings[i].text;
    cli->settings = vercd_settings_load(flags, error);
    char *store = cli->settings ? vercd_store_canonical_url(cli->settings->store, error) : NULL;
    if (store == NULL)
        return false;
    g_free(cli->settings->store);
    cli->settings->store = store;
    return true;
}

/* The option that the first unknown one in argv is like, or NULL. */
static const char *guess_option(const Command *command, char **argv)
{
    g_autoptr(GArray) options = cli_list_options(command);
    g_autofree const char **names = g_new0(const char *, options->len + 1);
    for (guint i = 0; i < options->len; i++)
        names[i] = g_array_index(options, Option, i).name;
    for (char **word = argv; *word; word++) {
        if (!g_str_has_prefix(*word, "--"))
            continue;
        g_autofree char *name = g_strndup(*word + 2, strcspn(*word + 2, "="));
        if (!g_strv_contains(names, name))
            return vercd_closest(name, names);
    }
    return NULL;
}

static bool fail_to_parse(const Command *command, char **argv, const GError *problem,
                          GError **error)
{
    const char *meant =
        problem->code == G_OPTION_ERROR_UNKNOWN_OPTION ? guess_option(command, argv) : NULL;
    if (meant != NULL)
        return vercd_fail(error, VERCD_ERROR_USAGE, "%s; did you mean --%s? See 'vercd %s --help'",
                          problem->message, meant, command->name);
    return vercd_fail(error, VERCD_ERROR_USAGE, "%s; see 'vercd %s --help'", problem->message,
                      command->name);
}

bool cli_parse(Cli *cli, char **argv, GError **error)
{
    const Command *command = cli->command;
    for (char **word = argv; *word; word++)
        if (!g_utf8_validate(*word, -1, NULL))
            return vercd_fail(error, VERCD_ERROR_USAGE,
                              "'%s' is not UTF-8; reach it through a symlink whose name is", *word);
    g_auto(Slots) slots = {0};
    Slot json = {0};
    g_autoptr(GOptionContext) context = describe(command, &slots, &json);
    add_option(context, &(Option){G_OPTION_REMAINING, 0, OPTION_LIST},
               &slots.options[MOST_OPTIONS - 1]);
    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse_strv(context, &words, &problem))
        return fail_to_parse(command, argv, problem, error);
    char **operands = slots.options[MOST_OPTIONS - 1].list;
    cli->operands = operands ? g_strdupv(operands) : g_new0(char *, 1);
    int count = (int)g_strv_length(cli->operands);
    if (count < command->least || (command->most != MANY && count > command->most))
        return vercd_fail(error, VERCD_ERROR_USAGE, "write: vercd %s%s%s\n       as in: %s",
                          command->name, *command->operands ? " " : "", command->operands,
                          command->example);

    cli->json = json.given;
    cli->options = json_object();
    for (size_t i = 0; command->options && command->options[i].name; i++) {
        g_autofree char *key = g_strdelimit(g_strdup(command->options[i].name), "-", '_');
        json_object_set_new(cli->options, key, value_of(&slots.options[i]));
    }
    return load_settings(cli, &slots, error);
}

void cli_clear(Cli *cli)
{
    g_clear_pointer(&cli->settings, vercd_settings_free);
    json_decref(cli->options);
    json_decref(cli->daemon);
    g_strfreev(cli->operands);
}
