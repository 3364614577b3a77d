// Sends WebHDFS requests to whichever NameNode is active. It is thread-safe.
#pragma once

#include "drivers/storage/hdfs/location.h"

#include <jansson.h>

struct hdfs_client {
	struct storage storage;
	struct hdfs_location location;
	struct http_client http;
	struct http_escaped user;
	_Atomic uint32_t active; // the NameNode to ask next
};

struct hdfs_request {
	const char *verb; // for messages
	const char *method;
	const char *name;      // of the file, below the location
	const char *operation; // WebHDFS's `op`, and any further parameters
	struct buffer *into;   // where a reply that is not JSON is appended
	const char *member;    // what a good reply must have, if it is JSON
	bool once;

	json_t *answer; // that member's value, which the caller releases
	bool missing;   // the request failed because the file does not exist
};

int hdfs_client_init(struct hdfs_client *client, const char *url, struct weir_error *error);
// For storage_ops.free.
void hdfs_client_free(struct storage *storage);

// These return 0, STORAGE_MISSING or -1.
int hdfs_send(struct hdfs_client *client, struct hdfs_request *request, struct weir_error *error);
int hdfs_size(
	struct hdfs_client *client, const char *name, uint64_t *size, struct weir_error *error);

// The file's absolute path, escaped for a URL.
struct http_escaped hdfs_path(const struct hdfs_client *client, const char *name);

// Asks a NameNode where to create the file, and sets `exchange` up as the PUT of `content` to that
// DataNode.
enum try_result hdfs_try_create(
	struct hdfs_client *client, const char *name, struct weir_bytes content,
	struct http_exchange *exchange, struct weir_error *error);
// For the reply to that PUT.
enum try_result hdfs_check_created(const struct http_exchange *exchange, struct weir_error *error);
