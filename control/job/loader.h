// The steps of job_load, and what they share. Private to control/job.
#pragma once

#include "control/job/document.h"
#include "control/job/job.h"
#include "control/job/value.h"
#include "dataplane/base/error.h"

struct loader {
	const struct job_source *source;
	struct job *job;
	struct weir_error *error;
	const char *folder; // absolute, without a closing slash
	origin origin;      // of the file as a whole
	struct doc_node *root;
	// By dotted name. -D overrides --flink-conf, which overrides the job file.
	struct doc_node *settings;
	struct doc_node *flink_keys; // those that have not been turned into settings yet
	const struct doc_node *flink_s3_endpoint; // or NULL
};

// Indexes into stage_keys, and its length.
enum { KEY_EXCHANGE, KEY_PARALLELISM, STAGE_KEY_COUNT = 6 };

// A stage as written, between reading it and placing its tasks.
struct stage_spec {
	struct weir_stage stage;
	const struct doc_node *from;  // the first input's name; the others follow it
	const struct doc_node *nodes; // likewise
	struct option_value keys[STAGE_KEY_COUNT];
};

// In the order in which they run.
int flink_apply(struct loader *loader);
int overrides_apply(struct loader *loader);
int settings_read(struct loader *loader);
int flink_check_s3(struct loader *loader);
int nodes_read(struct loader *loader);
int settings_fit_nodes(struct loader *loader);
extern const struct weir_option stage_keys[]; // those of every stage
int stages_read(struct loader *loader);
// Sorts the specs into job->stages and leaves them in that same order.
int graph_sort(struct loader *loader, struct stage_spec *specs, uint32_t count);
int graph_connect(struct loader *loader, const struct stage_spec *specs);

void *loader_alloc(struct loader *loader, size_t count, size_t size);
#define loader_print(loader, ...) memory_print(&(loader)->job->memory, (loader)->error, __VA_ARGS__)
// Sets a key of a mapping to text. Fails if `text` is NULL, as after a failed loader_print.
int loader_put(
	struct loader *loader, struct doc_node *map, const char *key, const char *text,
	origin where);

// Parses `doc`, or the option's default if it is NULL, and resolves a path.
int loader_value(
	struct loader *loader, const struct weir_option *option, const struct doc_node *doc,
	struct option_value *value);
// Parses the keys of `map` that `options` names; `what` says whose they are, if one is missing.
int loader_values(
	struct loader *loader, const struct doc_node *map, const char *what,
	const struct weir_option *options, struct option_value *values);
// Rejects a key that is in neither list.
int loader_check_keys(
	struct loader *loader, const struct doc_node *map, const struct weir_option *options,
	const struct weir_option *more);
// Rejects `map` for lacking `key`, or for misspelling it.
int loader_reject_missing(
	struct loader *loader, const struct doc_node *map, const char *what, const char *key);
// Checks a list of at most `limit` mappings, each with a name of its own.
int loader_check_entries(
	struct loader *loader, const struct doc_node *list, const char *what, uint32_t limit);
// The entry of such a list with that name, and its position; or NULL and an error led by `where`.
struct doc_node *loader_find_entry(
	struct loader *loader, const char *what, const char *name, origin where,
	uint32_t *position);
// Checks a name that becomes part of file and socket names.
int loader_check_name(struct loader *loader, const struct doc_node *name, size_t limit);

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
