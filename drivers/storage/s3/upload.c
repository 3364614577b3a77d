#include "drivers/storage/s3/upload.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "drivers/storage/s3/client.h"
#include "drivers/storage/s3/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// S3 takes 10,000 parts, so they double in size after each thousand.
#define FIRST_PART_SIZE (8 * MIB)
#define PARTS_PER_SIZE 1000

struct s3_upload {
	struct s3_client *client;
	char name[STORAGE_NAME_MAX];
	struct s3_mark mark;
	struct buffer part;
	uint32_t parts_sent;
	char *id_query;        // "uploadId=..."; NULL until there is more than one part
	struct buffer listing; // the XML that completes the upload
};

struct upload *
s3_upload_create(struct storage *storage, const char *name, struct weir_error *error) {
	struct s3_upload *upload = malloc(sizeof(*upload));
	if (upload == NULL) {
		error_no_memory(error);
		return NULL;
	}
	*upload = (struct s3_upload){(struct s3_client *)storage, .mark = s3_new_mark()};
	snprintf(upload->name, sizeof(upload->name), "%s", name);
	return (struct upload *)upload;
}

static void list_text(struct s3_upload *upload, const char *text) {
	buffer_append(&upload->listing, text, strlen(text));
}

static int begin_parts(struct s3_upload *upload, struct weir_error *error) {
	struct buffer body = {0};
	struct s3_reply reply;
	const struct s3_request request = {
		"write",
		"POST",
		upload->name,
		.query = "uploads=",
		.mark = upload->mark,
		.root = "InitiateMultipartUploadResult/UploadId",
		.into = &body};
	int result = s3_send(upload->client, &request, &reply, error);
	char *id = result == 0 ? xml_text(buffer_bytes(&body), request.root) : NULL;
	if (result == 0 &&
	    (id == NULL ||
	     asprintf(&upload->id_query, "uploadId=%s", s3_escape(id, "").text) < 0)) {
		upload->id_query = NULL;
		result = error_no_memory(error);
	}
	list_text(upload, "<CompleteMultipartUpload>");
	free(id);
	buffer_free(&body);
	return result;
}

static int send_part(struct s3_upload *upload, struct weir_error *error) {
	if (upload->id_query == NULL && begin_parts(upload, error) < 0)
		return -1;
	char text[sizeof(struct s3_escaped) + 64];
	snprintf(text, sizeof(text), "partNumber=%u&%s", ++upload->parts_sent, upload->id_query);
	struct s3_reply reply;
	const struct s3_request request = {
		"write", "PUT", upload->name, .query = text, .body = buffer_bytes(&upload->part)};
	if (s3_send(upload->client, &request, &reply, error) < 0)
		return -1;
	snprintf(
		text, sizeof(text), "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>",
		upload->parts_sent, reply.etag);
	list_text(upload, text);
	upload->part.size = 0;
	return 0;
}

int s3_upload_append(struct upload *handle, struct weir_bytes bytes, struct weir_error *error) {
	struct s3_upload *upload = (struct s3_upload *)handle;
	while (bytes.size > 0) {
		size_t room = (FIRST_PART_SIZE << upload->parts_sent / PARTS_PER_SIZE) -
			upload->part.size;
		size_t size = min_u64(room, bytes.size);
		buffer_append(&upload->part, bytes_take(&bytes, size), size);
		if (upload->part.failed)
			return error_no_memory(error);
		if (bytes.size > 0 && send_part(upload, error) < 0)
			return -1;
	}
	return 0;
}

static int complete_parts(struct s3_upload *upload, struct weir_error *error) {
	if (send_part(upload, error) < 0)
		return -1;
	list_text(upload, "</CompleteMultipartUpload>");
	if (upload->listing.failed)
		return error_no_memory(error);
	struct s3_reply reply;
	const struct s3_request request = {
		"write",
		"POST",
		upload->name,
		.query = upload->id_query,
		.body = buffer_bytes(&upload->listing),
		.root = "CompleteMultipartUploadResult"};
	if (s3_send(upload->client, &request, &reply, error) == 0)
		return 0;
	// The upload is also gone if a try whose reply was lost has completed it.
	return reply.status == 404 &&
			s3_has_mark(upload->client, upload->name, upload->mark, error) > 0
		? 0
		: -1;
}

static void free_upload(struct s3_upload *upload) {
	buffer_free(&upload->part);
	buffer_free(&upload->listing);
	free(upload->id_query);
	free(upload);
}

void s3_upload_abandon(struct upload *handle) {
	struct s3_upload *upload = (struct s3_upload *)handle;
	struct s3_reply reply;
	struct weir_error ignored;
	const struct s3_request request = {
		"abort", "DELETE", upload->name, .query = upload->id_query};
	if (upload->id_query != NULL)
		s3_send(upload->client, &request, &reply, &ignored);
	free_upload(upload);
}

int s3_upload_finish(struct upload *handle, struct weir_error *error) {
	struct s3_upload *upload = (struct s3_upload *)handle;
	struct s3_reply reply;
	const struct s3_request whole = {
		"write", "PUT", upload->name, .body = buffer_bytes(&upload->part)};
	int result = upload->id_query != NULL ? complete_parts(upload, error)
					      : s3_send(upload->client, &whole, &reply, error);
	if (result < 0)
		s3_upload_abandon(handle);
	else
		free_upload(upload);
	return result;
}
