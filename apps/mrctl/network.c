/* addr, route and neigh, whose words follow those of ip(8). */
#include <string.h>

#include "mrctl.h"

static void set_word(struct mr_ctl *ctl, const char *key, const char *word)
{
	if (json_object_get(ctl->options, key))
		mr_ctl_fail("%s: %s is given twice", ctl->command, key);
	if (json_object_set_new(ctl->options, key, json_string(word)))
		mr_ctl_fail("%s: expected text in UTF-8", ctl->command);
}

static void read_pair(struct mr_ctl *ctl, int at, const char *const *keywords)
{
	const char *word = ctl->words[at];

	while (*keywords && strcmp(*keywords, word) != 0)
		keywords++;
	if (!*keywords)
		mr_ctl_fail("%s: unexpected argument %s; see --help", ctl->command, word);
	if (at + 1 == ctl->word_count)
		mr_ctl_fail("%s: %s needs a value after it", ctl->command, word);
	set_word(ctl, word, ctl->words[at + 1]);
}

static int run(struct mr_ctl *ctl, const char *const *keywords, const struct mr_ctl_column *columns)
{
	bool shows =
		!ctl->word_count || (ctl->word_count == 1 && strcmp(ctl->words[0], "show") == 0);

	if (!shows)
		set_word(ctl, "action", ctl->words[0]);
	if (ctl->word_count > 1)
		set_word(ctl, "target", ctl->words[1]);
	for (int i = 2; i < ctl->word_count; i += 2)
		read_pair(ctl, i, keywords);

	json_t *rows = mr_ctl_ask(ctl, ctl->command, ctl->options);

	if (ctl->json)
		mr_ctl_print_json(rows);
	else if (shows)
		mr_ctl_print_table(columns, rows);
	json_decref(rows);
	return 0;
}

static const struct mr_ctl_column host_columns[] = {
	{ "address", "ADDRESS" }, { "dev", "DEV" },	{ "vlan", "VLAN" },
	{ "lladdr", "LLADDR" },	  { "state", "STATE" }, { 0 },
};

int mr_ctl_addr(struct mr_ctl *ctl)
{
	return run(ctl, (const char *const[]){ "dev", "vlan", NULL }, host_columns);
}

int mr_ctl_neigh(struct mr_ctl *ctl)
{
	return run(ctl, (const char *const[]){ "lladdr", "dev", "vlan", NULL }, host_columns);
}

int mr_ctl_route(struct mr_ctl *ctl)
{
	static const struct mr_ctl_column columns[] = { { "prefix", "PREFIX" },
							{ "via", "VIA" },
							{ "dev", "DEV" },
							{ "vlan", "VLAN" },
							{ 0 } };

	return run(ctl, (const char *const[]){ "via", NULL }, columns);
}
