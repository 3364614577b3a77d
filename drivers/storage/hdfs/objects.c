// storage_ops in terms of WebHDFS's requests.
#include "dataplane/base/error.h"
#include "drivers/storage/hdfs/draft.h"
#include "drivers/storage/hdfs/hdfs.h"

#include <stdlib.h>
#include <string.h>

static struct hdfs_client *client_of(struct storage *storage) {
	return (struct hdfs_client *)storage;
}

// For an operation that is answered with true or false. Returns 1, 0 or -1.
static int ask(struct storage *storage, struct hdfs_request request, struct weir_error *error) {
	request.member = "boolean";
	if (hdfs_send(client_of(storage), &request, error) != 0)
		return -1;
	bool answer = json_is_true(request.answer);
	json_decref(request.answer);
	return answer;
}

// Tried once, as the next pruning finds the file again.
static void remove_file(struct storage *storage, const char *name) {
	struct weir_error ignored;
	ask(storage, (struct hdfs_request){"remove", "DELETE", name, "DELETE", .once = true},
	    &ignored);
}

static int read_file(
	struct storage *storage, const char *name, struct buffer *into, struct weir_error *error) {
	return hdfs_send(
		client_of(storage), &(struct hdfs_request){"read", "GET", name, "OPEN", into},
		error);
}

static int
file_size(struct storage *storage, const char *name, uint64_t *size, struct weir_error *error) {
	return hdfs_size(client_of(storage), name, size, error);
}

enum rename_result { RENAME_FAILED = -1, RENAME_DONE, RENAME_TAKEN, RENAME_DRAFT_GONE };

// The NameNode renames atomically, and never over an existing file. It does not say why it refuses.
// If the draft is gone, either an earlier try has renamed it and its reply was lost, or a later
// start of the job has pruned it.
static enum rename_result rename_draft(const struct hdfs_draft *draft, struct weir_error *error) {
	struct storage *storage = &draft->client->storage;
	char operation[sizeof(struct http_escaped) + 32];
	snprintf(
		operation, sizeof(operation), "RENAME&destination=%s",
		hdfs_path(draft->client, draft->target).text);
	int renamed =
		ask(storage, (struct hdfs_request){"rename", "PUT", draft->name, operation}, error);
	if (renamed != 0)
		return renamed < 0 ? RENAME_FAILED : RENAME_DONE;
	int found = file_size(storage, draft->name, &(uint64_t){0}, error);
	if (found < 0)
		return RENAME_FAILED;
	weir_fail(error, "cannot create %s/%s: it exists", storage->location, draft->target);
	return found == 0 ? RENAME_TAKEN : RENAME_DRAFT_GONE;
}

static void end_draft(struct hdfs_draft *draft, bool renamed) {
	draft_free(draft);
	if (!renamed && draft->name[0] != '\0')
		remove_file(&draft->client->storage, draft->name);
	if (draft->part[0] != '\0')
		remove_file(&draft->client->storage, draft->part);
}

// Returns 0 if the file has this content, STORAGE_TAKEN if not, or -1.
static int check_own(
	struct storage *storage, const char *name, struct weir_bytes bytes,
	struct weir_error *error) {
	struct buffer content = {0};
	int result = read_file(storage, name, &content, error);
	if (result >= 0)
		result = result == 0 && bytes_equal(buffer_bytes(&content), bytes) ? 0
										   : STORAGE_TAKEN;
	buffer_free(&content);
	return result;
}

static int
claim(struct storage *storage, const char *name, struct weir_bytes bytes,
      struct weir_error *error) {
	struct hdfs_draft draft;
	draft_init(&draft, client_of(storage), name);
	enum rename_result renamed =
		draft_append(&draft, bytes, error) < 0 || draft_close(&draft, error) < 0
		? RENAME_FAILED
		: rename_draft(&draft, error);
	end_draft(&draft, renamed == RENAME_DONE);
	if (renamed == RENAME_DRAFT_GONE)
		return check_own(storage, name, bytes, error);
	return renamed == RENAME_TAKEN ? STORAGE_TAKEN : renamed == RENAME_DONE ? 0 : -1;
}

static struct upload *create(struct storage *storage, const char *name, struct weir_error *error) {
	struct hdfs_draft *draft = calloc_or_fail(sizeof(*draft), error);
	if (draft != NULL)
		draft_init(draft, client_of(storage), name);
	return (struct upload *)draft;
}

static int append(struct upload *upload, struct weir_bytes bytes, struct weir_error *error) {
	return draft_append((struct hdfs_draft *)upload, bytes, error);
}

static void abandon(struct upload *upload) {
	end_draft((struct hdfs_draft *)upload, false);
	free(upload);
}

static int finish(struct upload *upload, struct weir_error *error) {
	struct hdfs_draft *draft = (struct hdfs_draft *)upload;
	struct storage *storage = &draft->client->storage;
	enum rename_result renamed =
		draft_close(draft, error) < 0 ? RENAME_FAILED : rename_draft(draft, error);
	// The file is from an attempt at the same savepoint that failed.
	if (renamed == RENAME_TAKEN) {
		remove_file(storage, draft->target);
		renamed = rename_draft(draft, error);
	}
	if (renamed == RENAME_DRAFT_GONE &&
	    file_size(storage, draft->target, &(uint64_t){0}, error) == 0)
		renamed = RENAME_DONE;
	end_draft(draft, renamed == RENAME_DONE);
	free(draft);
	return renamed == RENAME_DONE ? 0 : -1;
}

static int
list(struct storage *storage, const char *folder, const char *after, storage_visitor *visit,
     void *context, struct weir_error *error) {
	(void)after;
	struct hdfs_request request = {
		"list", "GET", folder, "LISTSTATUS", .member = "FileStatuses"};
	int result = hdfs_send(client_of(storage), &request, error);
	const json_t *files = json_object_get(request.answer, "FileStatus");
	for (size_t i = 0; i < json_array_size(files); i++) {
		const char *file =
			json_string_value(json_object_get(json_array_get(files, i), "pathSuffix"));
		char name[STORAGE_NAME_MAX];
		if (file != NULL && *file != '\0' &&
		    snprintf(name, sizeof(name), "%s/%s", folder, file) < STORAGE_NAME_MAX)
			visit(context, name);
	}
	json_decref(request.answer);
	return result < 0 ? -1 : 0;
}

static int protect(struct storage *storage, struct weir_error *error) {
	const struct hdfs_request request = {"create", "PUT", "", "MKDIRS&permission=700"};
	return ask(storage, request, error) < 0 ? -1 : 0;
}

static const struct storage_ops hdfs_ops = {
	.create = create,
	.append = append,
	.finish = finish,
	.abandon = abandon,
	.claim = claim,
	.read = read_file,
	.list = list,
	.remove = remove_file,
	.free = hdfs_client_free,
	.size = file_size,
	.protect = protect,
};

struct storage *hdfs_storage_new(const char *location, struct weir_error *error) {
	size_t size = strlen(location);
	struct hdfs_client *client = calloc_or_fail(sizeof(*client) + size + 1, error);
	if (client == NULL)
		return NULL;
	if (hdfs_client_init(client, location, error) < 0) {
		free(client);
		return NULL;
	}
	// Without a last slash, as messages add one.
	while (location[size - 1] == '/')
		size--;
	client->storage = (struct storage){&hdfs_ops, memcpy(client + 1, location, size)};
	return &client->storage;
}
