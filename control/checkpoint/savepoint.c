#include "control/checkpoint/savepoint.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define SAVEPOINT_RECORD "savepoint"

static int
export_to(const struct checkpoint_log *log, struct storage *target, struct weir_error *error) {
	struct buffer existing = {0};
	int found = target->ops->read(target, SAVEPOINT_RECORD, &existing, error);
	buffer_free(&existing);
	if (found != STORAGE_MISSING)
		return found < 0
			? -1
			: weir_reject(error, "%s already holds a savepoint", target->location);
	// Copying the files changes the references to them, so the export works on its own copy of
	// the record.
	struct log_record record = {0};
	const struct blob_name name = {
		log->record.run.id, log->record.epoch, log->record.checkpoint.id};
	int result = record_from_json(&record, json_deep_copy(log->record.json), error);
	json_object_del(record.json, "retained");
	if (result == 0)
		result = manifest_copy(
			&record.checkpoint, log->storage, target, name, log->token, error);
	if (result == 0)
		result = record_write(target, SAVEPOINT_RECORD, record.json, error);
	json_decref(record.json);
	return result == 0 ? 0 : -1;
}

int savepoint_export(const struct checkpoint_log *log, const char *path, struct weir_error *error) {
	struct storage *target = storage_open(path, error);
	if (target == NULL)
		return -1;
	int result = export_to(log, target, error);
	target->ops->free(target);
	return result;
}

// If `path` names a record in a checkpoint log, returns the length of the storage location with
// which it starts. Otherwise returns -1.
static int logged_location(const char *path) {
	const char *slash = strrchr(path, '/');
	size_t size = strlen("/log");
	bool logged = slash != NULL && (size_t)(slash - path) > size &&
		strncmp(slash - size, "/log", size) == 0 && slash[1] != '\0' &&
		slash[1 + strspn(slash + 1, "0123456789")] == '\0';
	return logged ? (int)(slash - size - path) : -1;
}

// Splits `path` into a storage location and the name of a record there.
static void locate(const char *path, char root[PATH_MAX], char name[STORAGE_NAME_MAX]) {
	const char *slash = strrchr(path, '/');
	const char *file = slash != NULL ? slash + 1 : path;
	struct stat status;
	bool is_file = !storage_is_url(path) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
	snprintf(root, PATH_MAX, "%s", path);
	snprintf(name, STORAGE_NAME_MAX, SAVEPOINT_RECORD);
	if (is_file && strcmp(file, SAVEPOINT_RECORD) == 0) {
		snprintf(root, PATH_MAX, "%.*s.", (int)(file - path), path);
	} else if (is_file) {
		snprintf(root, PATH_MAX, "%.*s../", (int)(file - path), path);
		snprintf(name, STORAGE_NAME_MAX, "log/%s", file);
	} else if (storage_is_url(path) && logged_location(path) >= 0) {
		snprintf(root, PATH_MAX, "%.*s", logged_location(path), path);
		snprintf(name, STORAGE_NAME_MAX, "log/%s", file);
	}
}

int savepoint_open(
	const char *path, struct storage **storage, struct log_record *record,
	struct weir_error *error) {
	char root[PATH_MAX];
	char name[STORAGE_NAME_MAX];
	locate(path, root, name);
	if ((*storage = storage_open(root, error)) == NULL)
		return -1;
	int result = record_read(*storage, name, record, error);
	if (result == STORAGE_MISSING || (result == 0 && record->checkpoint.id == 0))
		return weir_reject(error, "there is no savepoint at %s", path);
	// A savepoint is exported, and a job finishes, only after every sink has committed. That
	// also holds for format 1, which has no mark for it.
	record->checkpoint.committed |= strcmp(name, SAVEPOINT_RECORD) == 0 || record->finished;
	return result;
}
