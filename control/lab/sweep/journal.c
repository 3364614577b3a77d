#include "control/lab/sweep/journal.h"

#include "control/base/json.h"
#include "drivers/os/files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDERS_MAX 10000

enum contents {
	CONTENTS_NONE,
	CONTENTS_UNFINISHED,
	CONTENTS_FINISHED,
	CONTENTS_OTHER,
	CONTENTS_IN_USE
};

static struct text_line path_of(const struct journal *journal, const char *name) {
	return line_format("%s/%s", journal->folder.text, name);
}

static int cannot_write(const struct journal *journal, struct weir_error *error) {
	return file_fail(error, "write", path_of(journal, "runs.jsonl").text);
}

// Takes ownership of the line.
static int append(struct journal *journal, json_t *line, struct weir_error *error) {
	const bool written = json_print(journal->file, line, JSON_COMPACT) == 0 &&
		fdatasync(fileno(journal->file)) == 0;
	json_decref(line);
	return written ? 0 : cannot_write(journal, error);
}

static void keep_run(struct journal *journal, json_t *run) {
	const uint64_t cell = integer_at(run, "cell"), round = integer_at(run, "round");
	if (cell >= journal->sweep->cell_count || round >= journal->sweep->repeats ||
	    !json_is_number(json_object_get(run, "value")))
		return;
	json_t **place = &journal->sweep->cells[cell].runs[round];
	journal->count += *place == NULL;
	json_replace(place, json_incref(run));
}

// Adds the length of each complete line to `whole`: a crash may have cut the last line short.
static enum contents load(struct journal *journal, off_t *whole) {
	if (flock(fileno(journal->file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return CONTENTS_IN_USE;
	enum contents contents = CONTENTS_NONE;
	json_t *identity = sweep_identity(journal->sweep);
	char *text = NULL;
	size_t capacity = 0;
	for (ssize_t size = 0; contents <= CONTENTS_UNFINISHED &&
	     (size = getline(&text, &capacity, journal->file)) > 0 && text[size - 1] == '\n';
	     *whole += size) {
		json_t *line = json_loadb(text, size, 0, NULL);
		if (contents == CONTENTS_NONE)
			contents = json_equal(json_object_get(line, "sweep"), identity)
				? CONTENTS_UNFINISHED
				: CONTENTS_OTHER;
		else if (true_at(line, "finished"))
			contents = CONTENTS_FINISHED;
		else
			keep_run(journal, line);
		json_decref(line);
	}
	free(text);
	json_decref(identity);
	return contents;
}

// Rejects, and leaves `file` NULL, if the folder holds something that must be kept.
static int open_folder(struct journal *journal, bool named, bool fresh, struct weir_error *error) {
	const char *folder = journal->folder.text;
	if ((mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST) ||
	    (journal->file = fopen(path_of(journal, "runs.jsonl").text, "a+e")) == NULL)
		return cannot_write(journal, error);
	off_t whole = 0;
	const enum contents contents = load(journal, &whole);
	const bool resumes = contents == CONTENTS_UNFINISHED && !fresh;
	if (!resumes) {
		sweep_forget_runs(journal->sweep);
		whole = journal->count = 0;
	}
	if (!resumes && contents != CONTENTS_NONE &&
	    (!named || !fresh || contents == CONTENTS_IN_USE)) {
		fclose(journal->file);
		journal->file = NULL;
		if (contents == CONTENTS_IN_USE)
			return weir_reject(error, "another sweep is writing to %s", folder);
		return weir_reject(
			error, "%s holds %s sweep; pass --fresh to replace it, or another --out",
			folder, contents == CONTENTS_FINISHED ? "a finished" : "a different");
	}
	if (ftruncate(fileno(journal->file), whole) != 0 || fseek(journal->file, 0, SEEK_END) != 0)
		return cannot_write(journal, error);
	return resumes ? 0
		       : append(journal, json_pack("{so}", "sweep", sweep_identity(journal->sweep)),
	                        error);
}

int journal_open(
	struct journal *journal, const char *folder, bool fresh, struct weir_error *error) {
	if (folder != NULL) {
		journal->folder = line_format("%s", folder);
		return open_folder(journal, true, fresh, error);
	}
	const char *name = basename(journal->sweep->path), *dot = strrchr(name, '.');
	const int size = (int)min_u64(dot != NULL ? (size_t)(dot - name) : strlen(name), 200);
	for (uint32_t number = 1;; number++) {
		journal->folder = line_format(
			number == 1 ? "%.*s.results" : "%.*s.results-%u", size, name, number);
		const int result = open_folder(journal, false, fresh, error);
		if (result == 0 || error->fault != WEIR_REJECTED || number == FOLDERS_MAX)
			return result;
	}
}

int journal_add(
	struct journal *journal, uint32_t cell, uint32_t round, json_t *result,
	struct weir_error *error) {
	JSON_EACH (level, json_object_get(result, "levels"))
		json_object_del(level, "histogram");
	json_t *run = json_pack(
		"{si si sO sf so}", "cell", cell, "round", round, "settings",
		journal->sweep->cells[cell].settings, "value",
		number_at(result, journal->sweep->metric), "result", result);
	keep_run(journal, run);
	return append(journal, run, error);
}

int journal_finish(struct journal *journal, struct weir_error *error) {
	return append(journal, json_pack("{sb}", "finished", true), error);
}

int journal_write_report(
	const struct journal *journal, const struct report *report, struct weir_error *error) {
	static const char *const names[] = {"results.json", "results.csv", "report.html"};
	static report_writer *const writers[] = {
		report_write_json, report_write_csv, report_write_html};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const struct text_line path = path_of(journal, names[i]);
		FILE *file = fopen(path.text, "we");
		if (file == NULL)
			return file_fail(error, "write", path.text);
		writers[i](file, report);
		const bool failed = ferror(file);
		if (fclose(file) != 0 || failed)
			return file_fail(error, "write", path.text);
	}
	return 0;
}
