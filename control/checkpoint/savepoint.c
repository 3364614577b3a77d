#include "control/checkpoint/savepoint.h"

#include "control/base/json.h"

#include "control/checkpoint/manifest.h"
#include <limits.h>
#include <sys/stat.h>

#define SAVEPOINT_RECORD "savepoint"

static int export_to(
	const struct checkpoint_log *checkpoint_log, struct storage *target,
	struct weir_error *error) {
	struct buffer existing = {0};
	int found = target->ops->read(target, SAVEPOINT_RECORD, &existing, error);
	buffer_free(&existing);
	if (found != STORAGE_MISSING)
		return found < 0
			? -1
			: weir_reject(error, "%s already holds a savepoint", target->location);
	json_t *record = json_deep_copy(checkpoint_log->record);
	json_t *manifest = json_object_get(record, "checkpoint");
	json_object_del(record, "retained");
	struct blob_name name = {
		text_at(json_object_get(record, "run"), "id"), integer_at(record, "epoch"),
		integer_at(manifest, "id")};
	int result = manifest_copy(
		manifest, checkpoint_log->storage, target, name, checkpoint_log->token, error);
	if (result == 0)
		result = record_write(target, SAVEPOINT_RECORD, record, error);
	json_decref(record);
	return result == 0 ? 0 : -1;
}

int savepoint_export(
	const struct checkpoint_log *checkpoint_log, const char *path, struct weir_error *error) {
	struct storage *target = storage_open(path, error);
	if (target == NULL)
		return -1;
	int result = export_to(checkpoint_log, target, error);
	target->ops->free(target);
	return result;
}

// The size of the location whose log `path` is a record of, or -1.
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

json_t *savepoint_open(const char *path, struct storage **storage, struct weir_error *error) {
	char root[PATH_MAX];
	char name[STORAGE_NAME_MAX];
	json_t *record = NULL;
	locate(path, root, name);
	if ((*storage = storage_open(root, error)) == NULL)
		return NULL;
	int result = record_read(*storage, name, &record, error);
	if (result == STORAGE_MISSING ||
	    (result == 0 && !json_is_object(json_object_get(record, "checkpoint")))) {
		weir_reject(error, "there is no savepoint at %s", path);
		json_replace(&record, NULL);
	}
	// A savepoint is exported, and a job finishes, only after every sink has committed. That
	// also holds for format 1, which has no mark for it.
	bool committed = strcmp(name, SAVEPOINT_RECORD) == 0 || true_at(record, "finished");
	if (record != NULL && committed && manifest_mark_committed(record, error) < 0)
		json_replace(&record, NULL);
	return record;
}
