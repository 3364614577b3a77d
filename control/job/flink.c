// Turns a flink-conf.yaml or config.yaml into settings. Each key that is used is taken out of the
// tree, so what remains has no meaning here.
#include "control/job/flink_file.h"
#include "control/job/quantity.h"
#include "dataplane/base/log.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECKPOINTING "execution.checkpointing."
#define NETWORK "taskmanager.network.memory."
#define MEMORY "taskmanager.memory."
// The current spelling comes first, and wins.
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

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

static struct doc_node *take(struct loader *loader, const char *const *keys) {
	struct doc_node *found = NULL;
	for (; *keys != NULL; keys++) {
		// A key may be there both dotted and nested, and then the last one wins.
		struct doc_node *last = NULL;
		for (struct doc_node *doc; (doc = doc_remove(loader->flink_keys, *keys)) != NULL;)
			last = doc;
		// A key without a value is unset, but one on a malformed line goes on to be
		// refused.
		if (found == NULL && last != NULL &&
		    (last->kind != DOC_EMPTY || last->text == NULL))
			found = last;
	}
	return found;
}

// Reads ISO 8601's days, hours, minutes and seconds, such as P1D or PT1M30.5S, from after the P.
static bool read_iso_duration(const char *text, long double *nanoseconds) {
	const char *units = "D";
	bool any = false;
	bool in_time = false;
	while (*text != '\0') {
		if (toupper((uint8_t)*text) == 'T' && !in_time) {
			units = "HMS";
			in_time = true;
			text++;
		}
		char part[64];
		long double amount = 0;
		size_t size = strspn(text, "0123456789.");
		if (text[size] == '\0' || size + 2 > sizeof(part) ||
		    (units = strchr(units, toupper((uint8_t)text[size]))) == NULL)
			return false;
		snprintf(part, sizeof(part), "%.*s", (int)size + 1, text);
		if (quantity_parse(WEIR_DURATION, part, &amount, &(struct weir_error){0}) < 0)
			return false;
		*nanoseconds += amount;
		text += size + 1;
		units++;
		any = true;
	}
	return any;
}

// Rewrites what Flink spells differently: bare milliseconds, -1 for never, PT30S, URL schemes.
static int respell(struct loader *loader, struct doc_node *doc, enum weir_option_type type) {
	if (doc_require_text(doc, loader->error) < 0)
		return -1;
	const char *text = doc->text;
	long double nanoseconds = 0;
	if (type == WEIR_DURATION && strcmp(text, "-1") == 0)
		doc->text = "off";
	else if (type == WEIR_DURATION && *text != '\0' && text[strspn(text, "0123456789")] == '\0')
		doc->text = loader_print(loader, "%sms", text);
	else if (
		type == WEIR_DURATION && toupper((uint8_t)*text) == 'P' &&
		read_iso_duration(text + 1, &nanoseconds))
		doc->text = loader_print(loader, "%.0Lf ns", nanoseconds);
	else if (type == WEIR_PATH && strncmp(text, "file:///", 8) == 0)
		doc->text += strlen("file://");
	else if (type == WEIR_PATH && strncmp(text, "file:/", 6) == 0 && text[6] != '/')
		doc->text += strlen("file:");
	else if (
		type == WEIR_PATH &&
		(strncmp(text, "s3a:", 4) == 0 || strncmp(text, "s3p:", 4) == 0))
		doc->text = loader_print(loader, "s3%s", text + strlen("s3a"));
	return doc->text == NULL ? -1 : 0;
}

static int read_key(
	struct loader *loader, const char *const *keys, struct weir_option option,
	struct option_value *value) {
	struct doc_node *doc = take(loader, keys);
	option.name = doc != NULL ? doc->key : keys[0];
	if (doc != NULL && respell(loader, doc, option.type) < 0)
		return -1;
	return loader_value(loader, &option, doc, value);
}

static int set(struct loader *loader, const char *setting, const char *text, origin where) {
	return loader_put(loader, loader->settings, setting, text, where);
}

// Whether the value turns off something that weir needs: a buffer for each channel, or any timer
// other than the checkpoint interval.
static bool is_impossible(const struct setting *setting, const char *text) {
	if (strcmp(setting->option.name, "buffers.exclusive") == 0)
		return strcmp(text, "0") == 0;
	return setting->option.type == WEIR_DURATION && strcmp(text, "off") == 0 &&
		strcmp(setting->option.fallback, "off") != 0;
}

static int map_plain_keys(struct loader *loader) {
	for (size_t i = 0; i < COUNT_OF(plain_keys); i++) {
		const struct setting *setting = setting_find(plain_keys[i].setting, loader->error);
		struct doc_node *doc = take(loader, plain_keys[i].keys);
		if (doc == NULL)
			continue;
		if (respell(loader, doc, setting->option.type) < 0)
			return -1;
		if (is_impossible(setting, doc->text))
			log_line(
				LOG_NOTE, "%s: ignored, as weir cannot turn %s off: %s",
				doc->origin, setting->option.name, doc->key);
		else if (set(loader, setting->option.name, doc->text, doc->origin) < 0)
			return -1;
	}
	return 0;
}

static int map_mode(struct loader *loader) {
	struct option_value mode;
	struct option_value unaligned;
	struct option_value timeout;
	if (read_key(
		    loader, KEYS(CHECKPOINTING "mode"),
		    (struct weir_option){
			    .type = WEIR_CHOICE, .choices = KEYS("EXACTLY_ONCE", "AT_LEAST_ONCE")},
		    &mode) < 0 ||
	    read_key(
		    loader, KEYS(CHECKPOINTING "unaligned.enabled", CHECKPOINTING "unaligned"),
		    (struct weir_option){.type = WEIR_BOOLEAN}, &unaligned) < 0 ||
	    read_key(
		    loader,
		    KEYS(CHECKPOINTING "aligned-checkpoint-timeout",
	                 CHECKPOINTING "alignment-timeout"),
		    (struct weir_option){.type = WEIR_DURATION}, &timeout) < 0)
		return -1;
	if (timeout.origin != NULL &&
	    set(loader, "checkpoint.aligned-timeout", timeout.text, timeout.origin) < 0)
		return -1;
	if (mode.integer == 1)
		return set(loader, "checkpoint.mode", "at-least-once", mode.origin);
	if (unaligned.integer)
		return set(
			loader, "checkpoint.mode", timeout.integer > 0 ? "auto" : "unaligned",
			unaligned.origin);
	if (unaligned.origin != NULL)
		return set(loader, "checkpoint.mode", "aligned", unaligned.origin);
	// EXACTLY_ONCE by itself rules out one mode and leaves the choice among the others.
	const struct doc_node *own = doc_get(loader->settings, "checkpoint.mode");
	if (mode.origin != NULL && own != NULL && own->text != NULL &&
	    strcasecmp(own->text, "at-least-once") == 0)
		return set(loader, "checkpoint.mode", "auto", mode.origin);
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

// `share` points to three values: a fraction, a minimum and a maximum.
static double share_of(double whole, const struct option_value *share) {
	return fmin(fmax(whole * share[0].number, share[1].number), share[2].number);
}

// Follows Flink's formula: network memory is a share of the process's memory less the JVM's
// overheads.
static int map_memory(struct loader *loader) {
	// Without a total, a fraction or a minimum says nothing, and the maximum is the budget.
	if (doc_get(loader->flink_keys, parts[PROCESS].keys[0]) == NULL &&
	    doc_get(loader->flink_keys, parts[TOTAL].keys[0]) == NULL) {
		const struct doc_node *most = take(loader, parts[MEMORY_KEYS - 1].keys);
		if (most == NULL)
			return 0;
		return doc_require_text(most, loader->error) < 0
			? -1
			: set(loader, "buffers.memory", most->text, most->origin);
	}
	struct option_value values[MEMORY_KEYS];
	origin where = NULL;
	for (int i = 0; i < MEMORY_KEYS; i++) {
		bool fraction = i == OVERHEAD || i == NETWORK_SHARE;
		struct weir_option option = {
			NULL, fraction ? WEIR_NUMBER : WEIR_SIZE, parts[i].fallback,
			.max = fraction};
		if (read_key(loader, parts[i].keys, option, &values[i]) < 0)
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
		loader, "buffers.memory", loader_print(loader, "%" PRIu64, (uint64_t)bytes), where);
}

// Flink takes a short name, or the name of a factory class. Any other value is passed on, for the
// setting to refuse unless -D replaces it.
static int map_backend(struct loader *loader) {
	static const char *const backends[][2] = {
		{"hashmap", "memory"},
		{"filesystem", "memory"},
		{"jobmanager", "memory"},
		{"HashMapStateBackend", "memory"},
		{"FsStateBackend", "memory"},
		{"MemoryStateBackend", "memory"},
		{"RocksDBStateBackend", "rocksdb"},
		{"EmbeddedRocksDBStateBackend", "rocksdb"}};
	const struct doc_node *doc = take(loader, KEYS("state.backend.type", "state.backend"));
	if (doc == NULL)
		return 0;
	if (doc_require_text(doc, loader->error) < 0)
		return -1;
	const char *backend = doc->text;
	const char *name = strrchr(backend, '.') != NULL ? strrchr(backend, '.') + 1 : backend;
	for (size_t i = 0; i < COUNT_OF(backends); i++) {
		size_t size = strlen(backends[i][0]);
		if (strncasecmp(name, backends[i][0], size) == 0 &&
		    (name[size] == '\0' || strcmp(name + size, "Factory") == 0))
			backend = backends[i][1];
	}
	return set(loader, "state.backend", backend, doc->origin);
}

int flink_apply(struct loader *loader) {
	if (loader->source->flink_conf == NULL)
		return 0;
	loader->flink_keys = flink_file_read(loader, loader->source->flink_conf);
	if (loader->flink_keys == NULL || map_plain_keys(loader) < 0 || map_mode(loader) < 0 ||
	    map_memory(loader) < 0 || map_backend(loader) < 0)
		return -1;
	loader->flink_s3_endpoint =
		take(loader,
	             KEYS("s3.endpoint", "s3a.endpoint", "fs.s3a.endpoint", "presto.s3.endpoint"));
	for (const struct doc_node *doc = loader->flink_keys->first; doc != NULL; doc = doc->next)
		log_line(
			LOG_NOTE, "%s: ignored, as it has no meaning in weir: %s", doc->origin,
			doc->key);
	return 0;
}

static bool is_set(const char *variable) {
	const char *value = getenv(variable);
	return value != NULL && *value != '\0';
}

// weir ignores Flink's S3 endpoint. So unless AWS_ENDPOINT_URL is set, requests would go to a
// bucket of the same name at Amazon.
int flink_check_s3(struct loader *loader) {
	const struct doc_node *endpoint = loader->flink_s3_endpoint;
	const char *dir = loader->job->settings.checkpoint.dir;
	if (endpoint == NULL)
		return 0;
	if (dir != NULL && strncasecmp(dir, "s3:", 3) == 0 && !is_set("AWS_ENDPOINT_URL") &&
	    !is_set("AWS_ENDPOINT_URL_S3"))
		return weir_reject(
			loader->error,
			"%s: weir does not take its S3 server from %s; set AWS_ENDPOINT_URL to "
			"that server's URL",
			endpoint->origin, endpoint->key);
	log_line(
		LOG_NOTE, "%s: ignored, as weir takes its S3 server from AWS_ENDPOINT_URL: %s",
		endpoint->origin, endpoint->key);
	return 0;
}
