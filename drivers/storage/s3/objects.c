// storage_ops in terms of S3's requests.
#include "dataplane/base/error.h"
#include "drivers/storage/s3/client.h"
#include "drivers/storage/s3/s3.h"
#include "drivers/storage/s3/upload.h"
#include "drivers/storage/s3/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct s3_client *client_of(struct storage *storage) {
	return (struct s3_client *)storage;
}

static int
claim(struct storage *storage, const char *name, struct weir_bytes bytes,
      struct weir_error *error) {
	struct s3_reply reply;
	const struct s3_request request = {
		"create", "PUT", name, .body = bytes, .mark = s3_new_mark(), .if_absent = true};
	if (s3_send(client_of(storage), &request, &reply, error) == 0)
		return 0;
	if (reply.status != 412)
		return -1;
	// What stands in the way may be an earlier try whose reply was lost.
	int own = s3_has_mark(client_of(storage), name, request.mark, error);
	return own < 0 ? -1 : own > 0 ? 0 : STORAGE_TAKEN;
}

static int read_object(
	struct storage *storage, const char *name, struct buffer *into, struct weir_error *error) {
	struct s3_reply reply;
	if (s3_send(client_of(storage), &(struct s3_request){"read", "GET", name, .into = into},
	            &reply, error) == 0)
		return 0;
	// Not just any 404: a missing bucket or a wrong endpoint must not pass for an empty log.
	return strcmp(reply.code, "NoSuchKey") == 0 ? STORAGE_MISSING : -1;
}

struct listing {
	const char *prefix;
	const char *after;
	storage_visitor *visit;
	void *context;
	bool truncated;
	char next[S3_KEY_MAX + 1];
};

static void read_listed(void *context, const char *path, const char *text) {
	struct listing *listing = context;
	size_t skipped = strlen(listing->prefix);
	size_t size = strlen(text);
	if (strcmp(path, "ListBucketResult/IsTruncated") == 0)
		listing->truncated = strcmp(text, "true") == 0;
	else if (strcmp(path, "ListBucketResult/NextContinuationToken") == 0 && size <= S3_KEY_MAX)
		memcpy(listing->next, text, size + 1);
	else if (
		strcmp(path, "ListBucketResult/Contents/Key") == 0 && size > skipped &&
		size - skipped < STORAGE_NAME_MAX && text[size - 1] != '/')
		listing->visit(listing->context, text + skipped);
}

static int list_page(
	struct s3_client *client, const char *folder, struct listing *listing,
	struct weir_error *error) {
	char prefix[S3_KEY_MAX + 1];
	char query[2 * sizeof(struct s3_escaped) + 64];
	int size = 0;
	snprintf(prefix, sizeof(prefix), "%s%s/", listing->prefix, folder);
	if (listing->truncated)
		size = sprintf(query, "continuation-token=%s&", s3_escape(listing->next, "").text);
	size += sprintf(
		query + size, "delimiter=%%2F&list-type=2&prefix=%s", s3_escape(prefix, "").text);
	// A versioned bucket would otherwise step through a delete marker for every pruned object.
	if (listing->after != NULL && !listing->truncated) {
		snprintf(prefix, sizeof(prefix), "%s%s", listing->prefix, listing->after);
		sprintf(query + size, "&start-after=%s", s3_escape(prefix, "").text);
	}

	struct buffer body = {0};
	struct s3_reply reply;
	const struct s3_request request = {"list",         "GET",
	                                   folder,         .of_bucket = true,
	                                   .query = query, .root = "ListBucketResult/IsTruncated",
	                                   .into = &body};
	int result = s3_send(client, &request, &reply, error);
	listing->next[0] = '\0';
	if (result == 0 && !xml_walk(buffer_bytes(&body), read_listed, listing))
		result = error_no_memory(error);
	if (result == 0 && listing->truncated && listing->next[0] == '\0')
		result = weir_fail(
			error,
			"cannot list %s/%s: the server cut the list short and gave no way to go on",
			client->storage.location, folder);
	buffer_free(&body);
	return result;
}

static int
list(struct storage *storage, const char *folder, const char *after, storage_visitor *visit,
     void *context, struct weir_error *error) {
	struct listing listing = {client_of(storage)->location.prefix, after, visit, context};
	do {
		if (list_page(client_of(storage), folder, &listing, error) < 0)
			return -1;
	} while (listing.truncated);
	return 0;
}

// Tried once, as the next pruning finds the object again.
static void remove_object(struct storage *storage, const char *name) {
	struct s3_reply reply;
	struct weir_error ignored;
	s3_send(client_of(storage), &(struct s3_request){"remove", "DELETE", name, .once = true},
	        &reply, &ignored);
}

static void free_storage(struct storage *storage) {
	s3_client_free(client_of(storage));
	free(storage);
}

static const struct storage_ops s3_ops = {
	.create = s3_upload_create,
	.append = s3_upload_append,
	.finish = s3_upload_finish,
	.abandon = s3_upload_abandon,
	.claim = claim,
	.read = read_object,
	.list = list,
	.remove = remove_object,
	.free = free_storage,
};

struct storage *s3_storage_new(const char *location, struct weir_error *error) {
	struct s3_client *client = malloc(sizeof(*client) + strlen(location) + 1);
	if (client == NULL) {
		error_no_memory(error);
		return NULL;
	}
	if (s3_client_init(client, location, error) < 0) {
		free(client);
		return NULL;
	}
	char *text = (char *)(client + 1);
	const char *prefix = client->location.prefix;
	// Without the prefix's last slash, as messages add one.
	sprintf(text, "s3://%s%s%.*s", client->location.bucket, *prefix ? "/" : "",
	        (int)strlen(prefix) - (*prefix != '\0'), prefix);
	client->storage = (struct storage){&s3_ops, text};
	return &client->storage;
}
