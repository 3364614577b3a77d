#include "drivers/connectors/elasticsearch/client.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

// The server itself waits a minute for a shard that is away.
#define STALL_SECONDS 120L

// The caller frees it with curl_free. NULL if the URL lacks that part.
static char *part_of(CURLU *url, CURLUPart part) {
	char *text = NULL;
	curl_url_get(url, part, &text, 0);
	return text;
}

static bool has_part(CURLU *url, CURLUPart part) {
	char *text = part_of(url, part);
	bool found = text != NULL && *text != '\0';
	curl_free(text);
	return found;
}

struct es_url es_url_check(const char *url) {
	CURLU *parts = curl_url();
	struct es_url checked = {0};
	// An @ in the path shows that part of a password has ended up there.
	const char *host = strstr(url, "://");
	if ((strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0) ||
	    strpbrk(url, "?#") != NULL || strchr(strchrnul(host + 3, '/'), '@') != NULL ||
	    curl_url_set(parts, CURLUPART_URL, url, 0) != CURLUE_OK)
		checked.fault =
			"write http://HOST:PORT or https://USER@HOST:PORT, with one host; in a "
			"password, write @ as %40, / as %2F, ? as %3F and # as %23";
	checked.has_password = has_part(parts, CURLUPART_PASSWORD);
	curl_url_cleanup(parts);
	return checked;
}

void es_client_init(
	struct es_client *client, const struct weir_stage *stage, struct weir_endpoint *endpoint,
	struct weir_error *error) {
	*client = (struct es_client){stage, endpoint, error};
	http_client_init(&client->http, weir_option_text(stage, "ca-file"), "'ca-file'");
}

void es_client_close(struct es_client *client) {
	http_client_free(&client->http);
	json_decref(client->reply);
	client->reply = NULL;
}

int es_forgive(struct es_client *client) {
	*client->error = (struct weir_error){0};
	return 0;
}

static const char *text_in(const json_t *object, const char *key) {
	const char *text = json_string_value(json_object_get(object, key));
	return text != NULL ? text : "";
}

const char *es_error_type(const json_t *error) {
	return text_in(error, "type");
}

int es_fail(struct es_client *client, long status, const json_t *error) {
	const char *reason =
		json_is_string(error) ? json_string_value(error) : text_in(error, "reason");
	const char *cause = text_in(json_object_get(error, "caused_by"), "reason");
	client->transient = status == 408 || status == 429 || (status >= 500 && status != 501);
	if (status == 401)
		return weir_fail(
			client->error,
			"Elasticsearch: HTTP 401; check the user in 'url', and 'password-file'");
	if (error == NULL)
		return weir_fail(client->error, "HTTP %ld without an Elasticsearch reply", status);
	return weir_fail(
		client->error, "Elasticsearch: %.300s%s%.200s (%ld %.80s)", reason,
		*cause ? ": " : "", cause, status, es_error_type(error));
}

// libcurl calls this at least once a second.
static int check_endpoint(void *endpoint, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
	(void)a, (void)b, (void)c, (void)d;
	return endpoint != NULL && weir_wait(endpoint, -1, 0, 0) != 0;
}

// The file has the password of the URL's user, or without a user an API key.
static void set_request(
	const struct es_client *client, struct http_exchange *exchange, const char *method,
	const char *path, struct weir_bytes body) {
	const char *base = weir_option_text(client->stage, "url");
	const char *secret = weir_stage_data(client->stage);
	int size = (int)strlen(base);
	while (base[size - 1] == '/')
		size--;
	CURLU *parts = curl_url();
	char *text = NULL;
	if (asprintf(&text, "%.*s/%s", size, base, path) < 0)
		text = NULL;
	exchange->out_of_memory |=
		text == NULL || curl_url_set(parts, CURLUPART_URL, text, 0) != CURLUE_OK;
	free(text);
	if (secret != NULL && has_part(parts, CURLUPART_USER)) {
		curl_url_set(parts, CURLUPART_PASSWORD, secret, CURLU_URLENCODE);
	} else if (secret != NULL && asprintf(&text, "ApiKey %s", secret) >= 0) {
		http_add_header(exchange, "Authorization", text);
		free(text);
	}
	bool is_bulk = strstr(path, "/_bulk") != NULL;
	http_add_header(
		exchange, "Content-Type", is_bulk ? "application/x-ndjson" : "application/json");
	http_add_header(exchange, ES_TAG_HEADER, is_bulk ? client->tag : NULL);
	char *url = part_of(parts, CURLUPART_URL);
	http_set_request(exchange, method, url, body);
	curl_free(url);
	curl_url_cleanup(parts);
	curl_easy_setopt(exchange->curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(exchange->curl, CURLOPT_XFERINFOFUNCTION, check_endpoint);
	curl_easy_setopt(exchange->curl, CURLOPT_XFERINFODATA, client->endpoint);
	curl_easy_setopt(exchange->curl, CURLOPT_NOPROGRESS, 0L);
}

static int read_reply(struct es_client *client, const struct http_exchange *exchange) {
	struct weir_bytes body = http_reply(exchange);
	if (client->status == 200 && body.size > 0 && bytes_equal(body, client->expected))
		return 0;
	client->reply = json_loadb(body.data, body.size, JSON_ALLOW_NUL, NULL);
	return client->status / 100 == 2 && json_is_object(client->reply)
		? 0
		: es_fail(client, client->status, json_object_get(client->reply, "error"));
}

int es_send(
	struct es_client *client, const char *method, struct weir_bytes body, const char *path,
	...) {
	char text[4 * sizeof(struct http_escaped)];
	va_list arguments;
	va_start(arguments, path);
	vsnprintf(text, sizeof(text), path, arguments);
	va_end(arguments);
	json_decref(client->reply);
	client->reply = NULL;

	struct http_exchange exchange;
	http_begin(&exchange, &client->http, NULL);
	set_request(client, &exchange, method, text, body);
	enum try_result tried = http_perform(&exchange, client->error);
	client->status = exchange.status;
	client->transient = tried == TRY_RETRY;
	int result = tried == TRY_DONE ? read_reply(client, &exchange)
				       : error_prefix(client->error, "Elasticsearch");
	http_end(&exchange);
	client->expected = (struct weir_bytes){0};
	if (tried == TRY_DONE || check_endpoint(client->endpoint, 0, 0, 0, 0) == 0)
		return result;
	es_forgive(client);
	return WEIR_CLOSED;
}

int es_send_json(struct es_client *client, const char *method, json_t *body, const char *path) {
	char *text = json_dumps(body, JSON_COMPACT);
	json_decref(body);
	client->status = 0;
	client->transient = false;
	int result = text != NULL ? es_send(client, method, text_of(text), "%s", path)
				  : error_no_memory(client->error);
	free(text);
	return result;
}
