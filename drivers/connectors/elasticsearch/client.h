// Requests to Elasticsearch or OpenSearch, which end when the job does.
#pragma once

#include "drivers/http/http.h"

#include <jansson.h>

#define ES_TAG_HEADER "X-Opaque-Id"

struct es_client {
	// Its options say where to connect, and its data is the text of `password-file`.
	const struct weir_stage *stage;
	struct weir_endpoint *endpoint; // NULL in a stage callback, which may block
	struct weir_error *error;
	struct http_client http;
	char tag[64]; // names the sender of bulk requests in the server's list of tasks
	// The next request is good if its reply is exactly this, which is then not parsed.
	struct weir_bytes expected;

	// Of the last request:
	long status;    // 0 if it got no reply
	json_t *reply;  // NULL unless that is JSON
	bool transient; // its failure may pass
};

struct es_url {
	const char *fault; // why it cannot be used, in words that quote none of it; or NULL
	bool has_password;
};

struct es_url es_url_check(const char *url);

void es_client_init(
	struct es_client *client, const struct weir_stage *stage, struct weir_endpoint *endpoint,
	struct weir_error *error);
// Closes the connection. The client can be used again.
void es_client_close(struct es_client *client);

// `path` is a format, and gives escaped text. Returns 0 for JSON under a status of 2xx,
// WEIR_CLOSED, or -1 with the error and `transient` set.
int es_send(
	struct es_client *client, const char *method, struct weir_bytes body, const char *path, ...)
	WEIR_PRINTF(4, 5);
// The same. Takes over `body`, which is NULL if there was no memory for it.
int es_send_json(struct es_client *client, const char *method, json_t *body, const char *path);
// For a failure that the caller expects: clears the error. Returns 0.
int es_forgive(struct es_client *client);

// For the member "error" of a reply, or of one of its items.
const char *es_error_type(const json_t *error);
// Sets the client's error and `transient`. Returns -1.
int es_fail(struct es_client *client, long status, const json_t *error);
