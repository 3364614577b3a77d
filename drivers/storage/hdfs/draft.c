#include "drivers/storage/hdfs/draft.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Each part ends a block of HDFS, so parts grow with the file.
#define PART_SIZE_MIN (8 * MIB)
#define PART_SIZE_MAX (64 * MIB)
// A DataNode answers only when the last block is on every replica's disk.
#define LARGE_STALL_SECONDS 120L

void draft_init(struct hdfs_draft *draft, struct hdfs_client *client, const char *target) {
	*draft = (struct hdfs_draft){client};
	snprintf(draft->target, sizeof(draft->target), "%s", target);
}

void draft_free(struct hdfs_draft *draft) {
	buffer_free(&draft->held);
}

// The file of a failed try is left to be pruned with the checkpoint's other files.
static enum try_result try_part(void *context, struct weir_error *error) {
	struct hdfs_draft *draft = context;
	uint64_t token = 0;
	char name[HDFS_NAME_MAX];
	arc4random_buf(&token, sizeof(token));
	snprintf(name, sizeof(name), "%s.%016" PRIx64, draft->target, token);
	struct http_exchange exchange;
	http_begin(&exchange, &draft->client->http, NULL);
	enum try_result tried =
		hdfs_try_create(draft->client, name, buffer_bytes(&draft->held), &exchange, error);
	if (tried == TRY_DONE) {
		memcpy(draft->size == 0 ? draft->name : draft->part, name, sizeof(name));
		if (draft->held.size > PART_SIZE_MIN)
			curl_easy_setopt(
				exchange.curl, CURLOPT_LOW_SPEED_TIME, LARGE_STALL_SECONDS);
		if ((tried = http_perform(&exchange, error)) == TRY_DONE)
			tried = hdfs_check_created(&exchange, error);
	}
	http_end(&exchange);
	return tried;
}

// The join is atomic and takes the part away. So after a try whose reply was lost, the next one
// fails, and the draft's size tells which happened.
static int join_part(struct hdfs_draft *draft, struct weir_error *error) {
	char operation[sizeof(struct http_escaped) + 32];
	snprintf(
		operation, sizeof(operation), "CONCAT&sources=%s",
		hdfs_path(draft->client, draft->part).text);
	struct buffer reply = {0};
	struct hdfs_request request = {"extend", "POST", draft->name, operation, &reply};
	int result = hdfs_send(draft->client, &request, error);
	buffer_free(&reply);
	uint64_t size = 0;
	if (result != 0 &&
	    (hdfs_size(draft->client, draft->name, &size, &(struct weir_error){0}) != 0 ||
	     size != draft->size + draft->held.size))
		return -1;
	draft->part[0] = '\0';
	return 0;
}

static int write_part(struct hdfs_draft *draft, struct weir_error *error) {
	if (http_keep_trying(try_part, draft, "write", draft->target, error) < 0)
		return error_prefix(
			error, "cannot write %s/%s", draft->client->storage.location,
			draft->target);
	if (draft->size > 0 && join_part(draft, error) < 0)
		return -1;
	draft->size += draft->held.size;
	draft->held.size = 0;
	return 0;
}

// A full part waits for more bytes, since HDFS cannot join an empty last one.
int draft_append(struct hdfs_draft *draft, struct weir_bytes bytes, struct weir_error *error) {
	for (;;) {
		size_t room =
			clamp_u64(draft->size, PART_SIZE_MIN, PART_SIZE_MAX) - draft->held.size;
		size_t size = min_u64(room, bytes.size);
		buffer_append(&draft->held, bytes_take(&bytes, size), size);
		if (draft->held.failed)
			return error_no_memory(error);
		if (bytes.size == 0)
			return 0;
		if (write_part(draft, error) < 0)
			return -1;
	}
}

int draft_close(struct hdfs_draft *draft, struct weir_error *error) {
	return write_part(draft, error);
}
