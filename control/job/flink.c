// Turns a flink-conf.yaml or config.yaml into settings. Each key that is used is taken out of the
// tree, so what remains has no meaning here.
#include "control/job/loader.h"
#include "dataplane/base/log.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define CHECKPOINTING "execution.checkpointing."
#define NETWORK "taskmanager.network.memory."
#define MEMORY "taskmanager.memory."
// The current spelling comes first, and wins.
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct flink {
	struct loader *loader;
	struct item *keys;
};

static const struct {
	const char *setting;
	const char *keys[4];
} plain_keys[] = {
	{"checkpoint.interval", {CHECKPOINTING "interval"}},
	{"checkpoint.timeout", {CHECKPOINTING "timeout"}},
	{"checkpoint.min-pause", {CHECKPOINTING "min-pause"}},
	{"checkpoint.tolerable-failures", {CHECKPOINTING "tolerable-failed-checkpoints"}},
	{"checkpoint.retained", {CHECKPOINTING "num-retained", "state.checkpoints.num-retained"}},
	{"checkpoint.incremental", {CHECKPOINTING "incremental", "state.backend.incremental"}},
	{"checkpoint.dir",
         {CHECKPOINTING "dir", "state.checkpoints.dir", "state.backend.fs.checkpointdir"}},
	{"debloat.enabled", {NETWORK "buffer-debloat.enabled"}},
	{"debloat.target", {NETWORK "buffer-debloat.target"}},
	{"debloat.period", {NETWORK "buffer-debloat.period"}},
	{"buffers.exclusive", {NETWORK "buffers-per-channel"}},
	{"buffers.floating", {NETWORK "floating-buffers-per-gate"}},
	{"buffers.flush-timeout",
         {"execution.buffer-timeout.interval", "execution.buffer-timeout"}},
	{"network.failure-timeout", {"heartbeat.timeout"}},
};

static struct item *take(struct flink *flink, const char *const *keys) {
	struct item *found = NULL;
	for (; *keys != NULL; keys++) {
		struct item *item = item_remove(flink->keys, *keys);
		if (found == NULL && item != NULL && item->kind != ITEM_EMPTY)
			found = item;
	}
	return found;
}

// Rewrites what Flink spells differently: bare milliseconds, -1 for never, PT30S, URL schemes.
static int respell(struct flink *flink, struct item *item, enum weir_option_type type) {
	if (item_require_text(item, flink->loader->error) < 0)
		return -1;
	const char *text = item->text;
	if (type == WEIR_DURATION && strcmp(text, "-1") == 0)
		item->text = "off";
	else if (type == WEIR_DURATION && text[strspn(text, "0123456789")] == '\0')
		item->text = loader_print(flink->loader, "%sms", text);
	else if (type == WEIR_DURATION && strncasecmp(text, "PT", 2) == 0)
		item->text += 2;
	else if (type == WEIR_PATH && strncmp(text, "file:///", 8) == 0)
		item->text += strlen("file://");
	else if (type == WEIR_PATH && strncmp(text, "file:/", 6) == 0 && text[6] != '/')
		item->text += strlen("file:");
	else if (
		type == WEIR_PATH &&
		(strncmp(text, "s3a:", 4) == 0 || strncmp(text, "s3p:", 4) == 0))
		item->text = loader_print(flink->loader, "s3%s", text + strlen("s3a"));
	return item->text == NULL ? -1 : 0;
}

static int read_key(
	struct flink *flink, const char *const *keys, struct weir_option option,
	struct option_value *value) {
	struct item *item = take(flink, keys);
	option.name = item != NULL ? item->key : keys[0];
	if (item != NULL && respell(flink, item, option.type) < 0)
		return -1;
	return loader_value(flink->loader, &option, item, value);
}

static int set(struct flink *flink, const char *setting, const char *text, origin where) {
	return loader_put(flink->loader, flink->loader->settings, setting, text, where);
}

// weir keeps a buffer for each channel, and checkpoints are the only timer that can be turned off.
static bool is_impossible(const struct setting *setting, const char *text) {
	if (strcmp(setting->option.name, "buffers.exclusive") == 0)
		return strcmp(text, "0") == 0;
	return setting->option.type == WEIR_DURATION && strcmp(text, "off") == 0 &&
		strcmp(setting->option.fallback, "off") != 0;
}

static int map_plain_keys(struct flink *flink) {
	for (size_t i = 0; i < COUNT_OF(plain_keys); i++) {
		const struct setting *setting =
			setting_find(plain_keys[i].setting, flink->loader->error);
		struct item *item = take(flink, plain_keys[i].keys);
		if (item == NULL)
			continue;
		if (respell(flink, item, setting->option.type) < 0)
			return -1;
		if (is_impossible(setting, item->text))
			item_put(flink->keys, item);
		else if (set(flink, setting->option.name, item->text, item->origin) < 0)
			return -1;
	}
	return 0;
}

static int map_mode(struct flink *flink) {
	struct option_value mode;
	struct option_value unaligned;
	struct option_value timeout;
	if (read_key(
		    flink, KEYS(CHECKPOINTING "mode"),
		    (struct weir_option){
			    .type = WEIR_CHOICE, .choices = KEYS("EXACTLY_ONCE", "AT_LEAST_ONCE")},
		    &mode) < 0 ||
	    read_key(
		    flink, KEYS(CHECKPOINTING "unaligned.enabled", CHECKPOINTING "unaligned"),
		    (struct weir_option){.type = WEIR_BOOLEAN}, &unaligned) < 0 ||
	    read_key(
		    flink,
		    KEYS(CHECKPOINTING "aligned-checkpoint-timeout",
	                 CHECKPOINTING "alignment-timeout"),
		    (struct weir_option){.type = WEIR_DURATION}, &timeout) < 0)
		return -1;
	if (timeout.origin != NULL &&
	    set(flink, "checkpoint.aligned-timeout", timeout.text, timeout.origin) < 0)
		return -1;
	if (mode.integer == 1)
		return set(flink, "checkpoint.mode", "at-least-once", mode.origin);
	if (unaligned.integer)
		return set(
			flink, "checkpoint.mode", timeout.integer > 0 ? "auto" : "unaligned",
			unaligned.origin);
	if (unaligned.origin != NULL)
		return set(flink, "checkpoint.mode", "aligned", unaligned.origin);
	// EXACTLY_ONCE by itself rules out one mode and leaves the choice among the others.
	const struct item *own = item_get(flink->loader->settings, "checkpoint.mode");
	if (mode.origin != NULL && own != NULL && own->text != NULL &&
	    strcasecmp(own->text, "at-least-once") == 0)
		return set(flink, "checkpoint.mode", "auto", mode.origin);
	return 0;
}

enum {
	PROCESS,
	TOTAL,
	METASPACE,
	OVERHEAD,
	NETWORK_SHARE = OVERHEAD + 3,
	MEMORY_KEYS = NETWORK_SHARE + 3
};

static const struct {
	const char *fallback;
	const char *keys[3];
} parts[MEMORY_KEYS] = {
	{NULL, {MEMORY "process.size"}},
	{NULL, {MEMORY "flink.size"}},
	{"256m", {MEMORY "jvm-metaspace.size"}},
	{"0.1", {MEMORY "jvm-overhead.fraction"}},
	{"192m", {MEMORY "jvm-overhead.min"}},
	{"1g", {MEMORY "jvm-overhead.max"}},
	{"0.1", {MEMORY "network.fraction", NETWORK "fraction"}},
	{"64m", {MEMORY "network.min", NETWORK "min"}},
	{"1t", {MEMORY "network.max", NETWORK "max"}},
};

// `share` is a fraction, its least and its most.
static double share_of(double whole, const struct option_value *share) {
	return fmin(fmax(whole * share[0].number, share[1].number), share[2].number);
}

// Flink's own sum: network memory is a share of what the JVM's needs leave of the process.
static int map_memory(struct flink *flink) {
	// Without a total, a fraction or a minimum says nothing, and the maximum is the budget.
	if (item_get(flink->keys, parts[PROCESS].keys[0]) == NULL &&
	    item_get(flink->keys, parts[TOTAL].keys[0]) == NULL) {
		const struct item *most = take(flink, parts[MEMORY_KEYS - 1].keys);
		if (most == NULL)
			return 0;
		return item_require_text(most, flink->loader->error) < 0
			? -1
			: set(flink, "buffers.memory", most->text, most->origin);
	}
	struct option_value values[MEMORY_KEYS];
	origin where = NULL;
	for (int i = 0; i < MEMORY_KEYS; i++) {
		bool fraction = i == OVERHEAD || i == NETWORK_SHARE;
		struct weir_option option = {
			NULL, fraction ? WEIR_NUMBER : WEIR_SIZE, parts[i].fallback,
			.max = fraction};
		if (read_key(flink, parts[i].keys, option, &values[i]) < 0)
			return -1;
		where = values[i].origin != NULL ? values[i].origin : where;
	}
	if (where == NULL)
		return 0;
	double process = values[PROCESS].number;
	double total = values[TOTAL].origin != NULL
		? values[TOTAL].number
		: process - values[METASPACE].number - share_of(process, &values[OVERHEAD]);
	double bytes = share_of(total, &values[NETWORK_SHARE]);
	return set(
		flink, "buffers.memory", loader_print(flink->loader, "%" PRIu64, (uint64_t)bytes),
		where);
}

static int map_backend(struct flink *flink) {
	static const char *const backends[][2] = {
		{"hashmap", "memory"},
		{"filesystem", "memory"},
		{"jobmanager", "memory"},
		{"rocksdb", "rocksdb"}};
	for (const char *const *key = KEYS("state.backend.type", "state.backend"); *key != NULL;
	     key++) {
		const struct item *item = item_get(flink->keys, *key);
		for (size_t i = 0; i < COUNT_OF(backends); i++)
			if (item != NULL && item->text != NULL &&
			    strcasecmp(item->text, backends[i][0]) == 0)
				return set(
					flink, "state.backend", backends[i][1],
					item_remove(flink->keys, *key)->origin);
	}
	return 0;
}

int flink_apply(struct loader *loader) {
	struct document_source source = {loader->source->flink_conf, .last_key_wins = true};
	if (source.name == NULL)
		return 0;
	struct flink flink = {loader, document_read(&source, &loader->job->memory, loader->error)};
	if (flink.keys == NULL)
		return -1;
	if (flink.keys->kind != ITEM_MAP && flink.keys->kind != ITEM_EMPTY)
		return weir_reject(
			loader->error, "%s: a Flink configuration is lines of \"key: value\"",
			flink.keys->origin);
	if (item_flatten(flink.keys, &loader->job->memory, loader->error) < 0 ||
	    map_plain_keys(&flink) < 0 || map_mode(&flink) < 0 || map_memory(&flink) < 0 ||
	    map_backend(&flink) < 0)
		return -1;
	for (const struct item *item = flink.keys->first; item != NULL; item = item->next)
		log_line(
			LOG_NOTE, "%s: ignored, as it has no meaning in weir: %s", item->origin,
			item->key);
	return 0;
}
