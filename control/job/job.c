#include "control/job/loader.h"
#include "drivers/connectors/bad_records/bad_records.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Finds the folder that relative paths start from. Links are resolved only in the folder's path, so
// a job file that is itself a link, as in a Kubernetes ConfigMap, keeps its own name and folder. A
// job from a pipe or from memory uses the current folder.
static int locate(struct loader *loader, const char *path) {
	char *copy = loader_print(loader, "%s", path);
	if (copy == NULL)
		return -1;
	struct stat status;
	bool piped = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
	char folder[PATH_MAX];
	if ((piped || realpath(dirname(copy), folder) == NULL) && realpath(".", folder) == NULL)
		return weir_reject(
			loader->error, "cannot find the folder of %s: %s", path, strerror(errno));
	loader->folder = loader_print(loader, "%s", strcmp(folder, "/") == 0 ? "" : folder);
	if (loader->folder == NULL)
		return -1;
	const char *slash = strrchr(path, '/');
	loader->job->path = loader_print(loader, "%s/%s", loader->folder, slash ? slash + 1 : path);
	return loader->job->path == NULL ? -1 : 0;
}

static int gather_settings(struct loader *loader) {
	struct doc_node *written = doc_get(loader->root, "settings");
	loader->settings = loader_alloc(loader, 1, sizeof(struct doc_node));
	if (loader->settings == NULL)
		return -1;
	if (written == NULL || written->kind == DOC_EMPTY)
		return 0;
	if (written->kind != DOC_MAP)
		return weir_reject(
			loader->error, "%s: settings must be lines of \"key: value\"",
			written->origin);
	if (doc_flatten(written, &loader->job->memory, loader->error) < 0)
		return -1;
	for (struct doc_node *doc = written->first, *next = NULL; doc != NULL; doc = next) {
		next = doc->next;
		const struct doc_node *earlier = doc_get(loader->settings, doc->key);
		if (earlier != NULL)
			return weir_reject(
				loader->error, "%s: duplicate setting \"%s\", first at %s",
				doc->origin, doc->key, earlier->origin);
		if (setting_find(doc->key, loader->error) == NULL)
			return error_prefix(loader->error, "%s", doc->origin);
		if (loader->source->stages == NULL || strstr(doc->key, "checkpoint.") != doc->key)
			doc_put(loader->settings, doc);
	}
	return 0;
}

static int replace_stages(struct loader *loader) {
	if (loader->source->stages == NULL)
		return 0;
	struct document_source source = {
		"the command line", loader->source->stages, .one_line = true};
	struct doc_node *stages = document_read(&source, &loader->job->memory, loader->error);
	if (stages == NULL)
		return -1;
	stages->key = "stages";
	doc_put(loader->root, stages);
	return 0;
}

static int read_outline(struct loader *loader, const char *path) {
	static const struct weir_option keys[] = {
		{"name"}, {"nodes"}, {"stages"}, {"settings"}, {0}};
	struct document_source source = {path, loader->source->text};
	struct doc_node *root = loader->root =
		document_read(&source, &loader->job->memory, loader->error);
	if (root == NULL)
		return -1;
	loader->origin = root->origin;
	if (root->kind != DOC_MAP)
		return weir_reject(
			loader->error, "%s: %s; a job file is YAML with a list of \"stages\"",
			root->origin,
			root->kind == DOC_EMPTY ? "the file is empty" : "this is not a job");
	if (loader_check_keys(loader, root, keys, NULL) < 0 || replace_stages(loader) < 0 ||
	    loader_check_entries(loader, doc_get(root, "nodes"), "node", NODES_MAX) < 0 ||
	    loader_check_entries(loader, doc_get(root, "stages"), "stage", STAGES_MAX) < 0)
		return -1;
	return gather_settings(loader);
}

static int name_job(struct loader *loader) {
	const struct doc_node *given = doc_get(loader->root, "name");
	if (given != NULL) {
		loader->job->name = given->text;
		loader->job->is_named = true;
		return loader_check_name(loader, given, JOB_NAME_MAX);
	}
	const char *stem = strrchr(loader->job->path, '/') + 1;
	const char *end = strrchr(stem, '.') != NULL ? strrchr(stem, '.') : strchr(stem, '\0');
	while (stem < end && !isalnum((uint8_t)*stem))
		stem++;
	char *name = loader_print(loader, "%.*s", (int)min_u64(end - stem, JOB_NAME_MAX), stem);
	if (name == NULL)
		return -1;
	for (char *at = name; *at != '\0'; at++)
		if (strchr(NAME_CHARACTERS, *at) == NULL)
			*at = '-';
	loader->job->name = name[0] != '\0' ? name : "job";
	return 0;
}

static void count_connector_threads(struct job *job) {
	uint32_t total = 0;
	EACH_STAGE (stage, job)
		for (uint32_t i = 0; stage->info.op->run != NULL && i < stage->info.parallelism;
		     i++, total++)
			job->nodes[stage->places[i].node].connector_threads++;
	for (uint32_t i = 0; i < job->node_count; i++)
		job->nodes[i].job_connector_threads = total;
}

static struct job *load(const struct job_source *source, bool whole, struct weir_error *error) {
	struct job *job = calloc_or_fail(sizeof(*job), error);
	if (job == NULL)
		return NULL;
	struct loader loader = {source, job, error};
	const char *path = source->path != NULL ? source->path : "job";
	if (read_outline(&loader, path) < 0 || locate(&loader, path) < 0 ||
	    flink_apply(&loader) < 0 || overrides_apply(&loader) < 0 || name_job(&loader) < 0 ||
	    (whole &&
	     (settings_read(&loader) < 0 || flink_check_s3(&loader) < 0 ||
	      nodes_read(&loader) < 0 || stages_read(&loader) < 0 ||
	      settings_fit_nodes(&loader) < 0))) {
		job_free(job);
		return NULL;
	}
	if (whole)
		count_connector_threads(job);
	return job;
}

struct job *job_load(const struct job_source *source, struct weir_error *error) {
	return load(source, true, error);
}

struct job *job_load_name(const struct job_source *source, struct weir_error *error) {
	return load(source, false, error);
}

int job_require_runnable(const struct job *job, struct weir_error *error) {
	if (job->settings.checkpoint.interval == 0 || job->settings.checkpoint.dir != NULL)
		return 0;
	return weir_reject(
		error,
		"%s: checkpoint.interval needs checkpoint.dir, a folder that every node sees",
		job->interval_origin);
}

int job_inspect(struct job *job, uint32_t node, struct weir_error *error) {
	for (uint32_t i = 0; i < job->stage_count; i++) {
		job->stages[i].here = node;
		job->stages[i].flags.has_first_rules = job->input_rules == INPUT_RULES_FIRST;
	}
	if (job->never_emits.text[0] != '\0')
		return weir_reject(error, "%s", job->never_emits.text);
	if (bad_records_check_job(job->stages, job->stage_count, error) < 0)
		return -1;
	for (uint32_t i = 0; i < job->stage_count; i++) {
		struct weir_stage *stage = &job->stages[i];
		bool here = node == EVERY_NODE || stage_runs_on(stage, node);
		if (here && STAGE_CALL(stage, inspect, error) < 0)
			return -1;
	}
	return 0;
}

bool job_is_abandoned(const struct job *job) {
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (job->stages[i].abandoned)
			return true;
	return false;
}

void job_free(struct job *job) {
	if (job == NULL || job_is_abandoned(job))
		return;
	for (uint32_t i = job->stage_count; i-- > 0;)
		stage_release(&job->stages[i]);
	memory_free(job->memory);
	free(job);
}

const struct weir_stage *job_stage(const struct job *job, const char *name) {
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (strcmp(job->stages[i].info.name, name) == 0)
			return &job->stages[i];
	return NULL;
}
