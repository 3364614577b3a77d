#include "control/lab/sweep/journal.h"

#include "control/base/json.h"
#include "dataplane/base/error.h"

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

static int cannot_write(const struct journal *journal, const char *name, struct weir_error *error) {
	return weir_fail(error, "cannot write %s/%s: %s", journal->folder, name, strerror(errno));
}

static FILE *open_file(const struct journal *journal, const char *name, const char *mode) {
	char path[PATH_MAX + 32];
	snprintf(path, sizeof(path), "%s/%s", journal->folder, name);
	return fopen(path, mode);
}

static int append(struct journal *journal, const json_t *line, struct weir_error *error) {
	if (json_dumpf(
		    line, journal->file,
		    JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)) < 0 ||
	    fputc('\n', journal->file) == EOF || fflush(journal->file) != 0 ||
	    fdatasync(fileno(journal->file)) != 0)
		return cannot_write(journal, "runs.jsonl", error);
	return 0;
}

static void keep(struct journal *journal, const struct sweep *sweep, json_t *run) {
	const uint64_t cell = integer_at(run, "cell"), round = integer_at(run, "round");
	if (cell >= sweep->cell_count || round >= sweep->repeats ||
	    !json_is_number(json_object_get(run, "value")))
		return;
	json_t **place = &journal->runs[cell * sweep->repeats + round];
	journal->count += *place == NULL;
	json_replace(place, json_incref(run));
}

static void forget(struct journal *journal) {
	for (uint32_t i = 0; i < journal->capacity; i++)
		json_replace(&journal->runs[i], NULL);
	journal->count = 0;
}

// `whole` gets the length of the lines that were written in full.
static enum contents
load(struct journal *journal, const struct sweep *sweep, const json_t *identity, off_t *whole) {
	enum contents contents = CONTENTS_NONE;
	char *text = NULL;
	size_t capacity = 0;
	*whole = 0;
	if (flock(fileno(journal->file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return CONTENTS_IN_USE;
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
			keep(journal, sweep, line);
		json_decref(line);
	}
	free(text);
	return contents;
}

static void name_folder(struct journal *journal, const struct sweep *sweep, uint32_t number) {
	const char *name = basename(sweep->path), *dot = strrchr(name, '.');
	const int size = snprintf(
		journal->folder, sizeof(journal->folder), "%.*s.results",
		(int)min_u64(dot != NULL ? (size_t)(dot - name) : strlen(name), 200), name);
	if (number > 1)
		snprintf(journal->folder + size, sizeof(journal->folder) - size, "-%u", number);
}

// Returns 1 if the folder is taken.
static int
claim(struct journal *journal, const struct sweep *sweep, json_t *identity, bool named, bool fresh,
      struct weir_error *error) {
	if ((mkdir(journal->folder, ACCESSPERMS) != 0 && errno != EEXIST) ||
	    (journal->file = open_file(journal, "runs.jsonl", "a+e")) == NULL)
		return cannot_write(journal, "runs.jsonl", error);
	off_t whole = 0;
	const enum contents contents = load(journal, sweep, identity, &whole);
	const bool resumes = contents == CONTENTS_UNFINISHED && !fresh;
	if (!resumes)
		forget(journal);
	if (!resumes && contents != CONTENTS_NONE &&
	    (!named || !fresh || contents == CONTENTS_IN_USE)) {
		fclose(journal->file);
		journal->file = NULL;
		if (contents == CONTENTS_IN_USE)
			weir_reject(error, "another sweep is writing to %s", journal->folder);
		else
			weir_reject(
				error,
				"%s holds %s sweep; pass --fresh to replace it, or another --out",
				journal->folder,
				contents == CONTENTS_FINISHED ? "a finished" : "a different");
		return 1;
	}
	if (ftruncate(fileno(journal->file), resumes ? whole : 0) != 0 ||
	    fseek(journal->file, 0, SEEK_END) != 0)
		return cannot_write(journal, "runs.jsonl", error);
	json_t *head = json_pack("{sO}", "sweep", identity);
	const int result = resumes ? 0 : append(journal, head, error);
	json_decref(head);
	return result;
}

int journal_open(
	struct journal *journal, const struct sweep *sweep, const char *folder, bool fresh,
	struct weir_error *error) {
	*journal = (struct journal){
		.runs = calloc((size_t)sweep->cell_count * sweep->repeats, sizeof(json_t *))};
	if (journal->runs == NULL)
		return error_no_memory(error);
	journal->capacity = sweep->cell_count * sweep->repeats;
	json_t *identity = sweep_identity(sweep);
	int result = 1;
	for (uint32_t number = 1; result == 1 && number <= (folder != NULL ? 1 : FOLDERS_MAX);
	     number++) {
		if (folder != NULL)
			snprintf(journal->folder, sizeof(journal->folder), "%s", folder);
		else
			name_folder(journal, sweep, number);
		result = claim(journal, sweep, identity, folder != NULL, fresh, error);
	}
	json_decref(identity);
	return result == 0 ? 0 : -1;
}

int journal_add(
	struct journal *journal, const struct sweep *sweep, uint32_t cell, uint32_t round,
	json_t *result, struct weir_error *error) {
	size_t index = 0;
	json_t *level = NULL;
	json_array_foreach (json_object_get(result, "levels"), index, level)
		json_object_del(level, "histogram");
	json_t *run = json_pack(
		"{si si so sf so}", "cell", cell, "round", round, "settings",
		sweep_settings(sweep, cell), "value", number_at(result, sweep->metric), "result",
		result);
	const int status = run != NULL ? append(journal, run, error) : error_no_memory(error);
	keep(journal, sweep, run);
	json_decref(run);
	return status;
}

int journal_finish(struct journal *journal, struct weir_error *error) {
	json_t *line = json_pack("{sb}", "finished", true);
	const int result = append(journal, line, error);
	json_decref(line);
	return result;
}

int journal_write_file(
	const struct journal *journal, const char *name, void (*write)(FILE *, const json_t *),
	const json_t *report, struct weir_error *error) {
	FILE *file = open_file(journal, name, "we");
	if (file == NULL)
		return cannot_write(journal, name, error);
	write(file, report);
	const bool failed = ferror(file);
	return fclose(file) != 0 || failed ? cannot_write(journal, name, error) : 0;
}

void journal_close(struct journal *journal) {
	forget(journal);
	free(journal->runs);
	if (journal->file != NULL)
		fclose(journal->file);
}
