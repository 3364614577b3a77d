// Keeps bad records out of the folders that a job reads and writes.
#include "dataplane/graph/stage.h"
#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/files/files.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// As realpath, for a path whose end may not exist. NULL when out of memory.
static char *resolve(const char *path) {
	char *real = realpath(path, NULL);
	char *copy = real == NULL ? strdup(path) : NULL;
	char *above = copy != NULL ? dirname(copy) : NULL;
	if (above != NULL && strcmp(above, path) != 0 && (above = resolve(above)) != NULL) {
		memcpy(copy, path, strlen(path) + 1);
		if (asprintf(&real, "%s/%s", strcmp(above, "/") == 0 ? "" : above, basename(copy)) <
		    0)
			real = NULL;
		free(above);
	}
	free(copy);
	return real;
}

// Whether read-file's `path`, which may be a glob, would name the parts in `folder`.
static bool would_read(const char *path, const char *folder) {
	char *part = NULL;
	if (asprintf(&part, "%s/part-0.jsonl", folder) < 0)
		return false;
	size_t size = strlen(path);
	bool reads = (strncmp(part, path, size) == 0 && part[size] == '/') ||
		fnmatch(path, part, FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0;
	free(part);
	return reads;
}

static int check_pair(
	const struct weir_stage *source, const struct weir_stage *other, struct weir_error *error) {
	const bool reads = other->info.op == &read_file_operator;
	if ((!reads && other->info.op != &write_file_operator) ||
	    strcmp(weir_option_text(other, "path"), "-") == 0)
		return 0;
	char *folder = resolve(weir_option_text(source, "bad-records"));
	char *path = resolve(weir_option_text(other, "path"));
	int result = 0;
	if (folder != NULL && path != NULL &&
	    (reads ? would_read(path, folder) : strcmp(path, folder) == 0))
		result = weir_reject_option(
			source, "bad-records", error,
			"%s is %s of stage %s; 'bad-records' needs a folder of its own", folder,
			reads ? "inside the input" : "the output", other->info.name);
	free(folder);
	free(path);
	return result;
}

int bad_records_check_job(
	const struct weir_stage *stages, uint32_t count, struct weir_error *error) {
	for (uint32_t i = 0; i < count; i++) {
		bool keeps =
			stages[i].flags.parses_text && weir_option_given(&stages[i], "bad-records");
		for (uint32_t other = 0; keeps && other < count; other++) {
			if (check_pair(&stages[i], &stages[other], error) < 0)
				return -1;
		}
	}
	return 0;
}
