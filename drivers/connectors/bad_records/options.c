#include "dataplane/base/error.h"
#include "drivers/connectors/bad_records/bad_records.h"
#include "drivers/connectors/files/write/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *const on_error_choices[] = {"fail", "skip", NULL};

bool bad_records_are_skipped(const struct weir_stage *stage) {
	return strcmp(weir_option_text(stage, "on-error"), "skip") == 0;
}

int bad_records_prepare(const struct weir_stage *stage, struct weir_error *error) {
	const char *path = weir_option_text(stage, "bad-records");
	if (path != NULL && !bad_records_are_skipped(stage))
		return weir_reject_option(
			stage, "bad-records", error,
			"'bad-records' keeps skipped records, so it needs 'on-error: skip'");
	if (path != NULL && strcmp(path, "-") == 0)
		return weir_reject_option(
			stage, "bad-records", error, "'bad-records' is a folder, not stdout");
	return 0;
}

int bad_records_inspect(const struct weir_stage *stage, struct weir_error *error) {
	const char *path = weir_option_text(stage, "bad-records");
	struct stat status;
	if (path != NULL &&
	    (stat(path, &status) == 0 ? !S_ISDIR(status.st_mode) : errno == ENOTDIR))
		return weir_reject_option(stage, "bad-records", error, "%s is not a folder", path);
	struct bad_records_stage *all = weir_stage_data(stage);
	all->tasks = calloc(weir_stage_info(stage)->parallelism, sizeof(struct bad_records *));
	return all->tasks == NULL ? error_no_memory(error) : 0;
}

int bad_records_admit(
	const struct weir_stage *stage, const struct weir_run *run, bool resumes,
	struct weir_error *error) {
	const char *path = weir_option_text(stage, "bad-records");
	return path != NULL && folder_admit(path, run, resumes, error) < 0
		? error_prefix(error, "bad-records")
		: 0;
}

void bad_records_release(struct bad_records_stage *all) {
	free(all->tasks);
}
