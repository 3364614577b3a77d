#include "drivers/storage/s3/client.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/os/backoff.h"
#include "drivers/storage/s3/keys.h"
#include "drivers/storage/s3/xml.h"

#include <curl/curl.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOKEN_HEADER "x-amz-meta-weir-mark"
#define TRIES 8

#define CONNECT_SECONDS 10L
#define STALL_SECONDS 30L

enum try_result { TRY_DONE, TRY_RETRY, TRY_FAILED };

// A request as libcurl takes it.
struct s3_exchange {
	const struct s3_request *request;
	CURL *curl;
	char *url;
	struct curl_slist *headers;
	struct buffer *body; // of the reply, from `start` on
	size_t start;
	char error_text[CURL_ERROR_SIZE];
	bool out_of_memory;
	struct s3_keys keys;
};

static void start_curl(void) {
	curl_global_init(CURL_GLOBAL_DEFAULT);
}

int s3_client_init(struct s3_client *client, const char *url, struct weir_error *error) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_curl);
	*client = (struct s3_client){.lock = PTHREAD_MUTEX_INITIALIZER};
	struct s3_keys keys;
	return s3_location_parse(url, &client->location, error) < 0 ||
			s3_keys_read(&keys, error) < 0
		? -1
		: s3_account_read(client->location.bucket, &client->account, error);
}

void s3_client_free(struct storage *storage) {
	struct s3_client *client = (struct s3_client *)storage;
	while (client->idle_count > 0)
		curl_easy_cleanup(client->idle[--client->idle_count]);
	free(client);
}

static CURL *take_handle(struct s3_client *client) {
	pthread_mutex_lock(&client->lock);
	CURL *curl = client->idle_count > 0 ? client->idle[--client->idle_count] : NULL;
	pthread_mutex_unlock(&client->lock);
	return curl != NULL ? curl : curl_easy_init();
}

static void give_handle(struct s3_client *client, CURL *curl) {
	curl_easy_reset(curl);
	pthread_mutex_lock(&client->lock);
	bool kept = client->idle_count < S3_IDLE_MAX;
	if (kept)
		client->idle[client->idle_count++] = curl;
	pthread_mutex_unlock(&client->lock);
	if (!kept)
		curl_easy_cleanup(curl);
}

static void write_hex(char *text, const uint8_t *bytes, size_t size) {
	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
}

// Does nothing without a value.
static void add_header(struct s3_exchange *exchange, const char *name, const char *value) {
	char *line = NULL;
	if (value == NULL || *value == '\0')
		return;
	if (asprintf(&line, "%s: %s", name, value) < 0)
		line = NULL;
	struct curl_slist *longer =
		line != NULL ? curl_slist_append(exchange->headers, line) : NULL;
	if (longer != NULL)
		exchange->headers = longer;
	exchange->out_of_memory |= longer == NULL;
	free(line);
}

static bool has_body(const struct s3_request *request) {
	return strcmp(request->method, "PUT") == 0 || strcmp(request->method, "POST") == 0;
}

static void write_head(const struct s3_client *client, struct s3_exchange *exchange) {
	const struct s3_request *request = exchange->request;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	char hex[2 * sizeof(digest) + 1];
	// The server checks the body against this, so it is the upload's checksum as well.
	write_hex(hex, SHA256(request->body.data, request->body.size, digest), sizeof(digest));
	add_header(exchange, "x-amz-content-sha256", hex);
	add_header(exchange, "x-amz-security-token", exchange->keys.session_token);
	add_header(exchange, TOKEN_HEADER, request->token.text);
	add_header(exchange, "If-None-Match", request->if_absent ? "*" : NULL);
	add_header(exchange, "Content-Type", has_body(request) ? "application/octet-stream" : NULL);

	char key[S3_KEY_MAX + 1] = "";
	if (!request->of_bucket)
		snprintf(key, sizeof(key), "%s%s", client->location.prefix, request->name);
	if (asprintf(
		    &exchange->url, "%s/%s%s%s", client->account.bucket_url,
		    s3_escape(key, "/").text, request->query != NULL ? "?" : "",
		    request->query != NULL ? request->query : "") < 0) {
		exchange->url = NULL;
		exchange->out_of_memory = true;
	}
}

static size_t receive(char *bytes, size_t one, size_t size, void *body) {
	(void)one;
	buffer_append(body, bytes, size);
	return ((struct buffer *)body)->failed ? 0 : size;
}

static void set_options(const struct s3_account *account, struct s3_exchange *exchange) {
	const struct s3_request *request = exchange->request;
	CURL *curl = exchange->curl;
	char scope[96];
	snprintf(scope, sizeof(scope), "aws:amz:%s:s3", account->region);
	curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope);
	curl_easy_setopt(curl, CURLOPT_USERNAME, exchange->keys.access_key);
	curl_easy_setopt(curl, CURLOPT_PASSWORD, exchange->keys.secret_key);
	curl_easy_setopt(curl, CURLOPT_URL, exchange->url);
	if (account->authorities != NULL) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, account->authorities);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
	if (has_body(request)) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
		curl_easy_setopt(
			curl, CURLOPT_POSTFIELDS, request->body.size > 0 ? request->body.data : "");
	}
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange->body);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->error_text);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
}

static const char *header_of(CURL *curl, const char *name) {
	struct curl_header *header = NULL;
	return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
		? header->value
		: "";
}

static bool is_transient(const struct s3_reply *reply) {
	static const char *const codes[] = {"ConditionalRequestConflict",
	                                    "InternalError",
	                                    "OperationAborted",
	                                    "RequestTimeout",
	                                    "SlowDown",
	                                    "XAmzContentSHA256Mismatch"};
	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (strcmp(reply->code, codes[i]) == 0)
			return true;
	long status = reply->status;
	// A reply with status 200 gets here only if its body is an error or is cut short.
	return status == 200 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

static enum try_result classify_reply(
	const struct s3_account *account, const struct s3_exchange *exchange,
	struct weir_bytes body, struct s3_reply *reply, struct weir_error *error) {
	char *code = xml_text(body, "Error/Code");
	char *message = xml_text(body, "Error/Message");
	const char *region = header_of(exchange->curl, "x-amz-bucket-region");
	if (code != NULL && !s3_keys_show_in(&exchange->keys, code))
		snprintf(reply->code, sizeof(reply->code), "%s", code);
	if (*region != '\0' && strcmp(region, account->region) != 0 && reply->status != 404)
		weir_fail(error, "the bucket is in region %.64s; set AWS_REGION to that", region);
	else if (message != NULL && !s3_keys_show_in(&exchange->keys, message))
		weir_fail(error, "HTTP %ld %s: %.300s", reply->status, reply->code, message);
	else
		weir_fail(
			error, "HTTP %ld %s", reply->status,
			code != NULL ? reply->code : "without an S3 reply");
	free(code);
	free(message);
	return is_transient(reply) ? TRY_RETRY : TRY_FAILED;
}

// For a request that got no reply.
static enum try_result
classify_failure(const struct s3_exchange *exchange, CURLcode outcome, struct weir_error *error) {
	const char *cause =
		*exchange->error_text ? exchange->error_text : curl_easy_strerror(outcome);
	switch (outcome) {
	case CURLE_PEER_FAILED_VERIFICATION:
		weir_fail(
			error,
			"the server's certificate is not trusted (%s); it must name the endpoint's "
			"host, and come from an authority of the system's or in AWS_CA_BUNDLE",
			cause);
		return TRY_FAILED;
	case CURLE_SSL_CACERT_BADFILE:
		weir_fail(error, "%s; AWS_CA_BUNDLE must be a file of PEM certificates", cause);
		return TRY_FAILED;
	default:
		weir_fail(error, "%s", cause);
		return outcome == CURLE_URL_MALFORMAT ? TRY_FAILED : TRY_RETRY;
	}
}

static enum try_result try_once(
	const struct s3_account *account, struct s3_exchange *exchange, struct s3_reply *reply,
	struct weir_error *error) {
	CURL *curl = exchange->curl;
	exchange->body->size = exchange->start;
	CURLcode outcome = curl_easy_perform(curl);
	if (exchange->body->failed) {
		error_no_memory(error);
		return TRY_FAILED;
	}
	if (outcome != CURLE_OK)
		return classify_failure(exchange, outcome, error);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
	struct weir_bytes body = buffer_bytes(exchange->body);
	bytes_take(&body, exchange->start);
	const char *root = exchange->request->root;
	char *root_text = root != NULL ? xml_text(body, root) : NULL;
	bool is_whole = root == NULL || root_text != NULL;
	free(root_text);
	if (reply->status / 100 != 2 || !is_whole)
		return classify_reply(account, exchange, body, reply, error);
	snprintf(reply->etag, sizeof(reply->etag), "%s", header_of(curl, "ETag"));
	snprintf(reply->token.text, sizeof(reply->token.text), "%s", header_of(curl, TOKEN_HEADER));
	return TRY_DONE;
}

static int keep_trying(
	const struct s3_account *account, struct s3_exchange *exchange, struct s3_reply *reply,
	struct weir_error *error) {
	for (uint32_t tries = 1;; tries++) {
		*reply = (struct s3_reply){0};
		enum try_result tried = try_once(account, exchange, reply, error);
		if (tried == TRY_DONE)
			return 0;
		if (tried == TRY_FAILED || exchange->request->once)
			return -1;
		if (tries == TRIES)
			return error_prefix(error, "gave up after %d tries", TRIES);
		log_line(
			LOG_DETAIL, "trying again to %s %s: %s", exchange->request->verb,
			exchange->request->name, error->text);
		// A random share of the pause keeps the nodes from retrying all at once.
		usleep(arc4random_uniform(backoff_pause(tries - 1) / MICROSECOND));
	}
}

int s3_send(
	struct s3_client *client, const struct s3_request *request, struct s3_reply *reply,
	struct weir_error *error) {
	struct buffer unwanted = {0};
	struct s3_reply unread;
	reply = reply != NULL ? reply : &unread;
	struct s3_exchange exchange = {
		request, take_handle(client),
		.body = request->into != NULL ? request->into : &unwanted};
	exchange.start = exchange.body->size;
	*reply = (struct s3_reply){0};
	int result = s3_keys_read(&exchange.keys, error);
	if (result == 0)
		write_head(client, &exchange);
	if (exchange.curl == NULL || exchange.out_of_memory) {
		result = error_no_memory(error);
	} else if (result == 0) {
		set_options(&client->account, &exchange);
		result = keep_trying(&client->account, &exchange, reply, error);
	}
	if (exchange.curl != NULL)
		give_handle(client, exchange.curl);
	curl_slist_free_all(exchange.headers);
	free(exchange.url);
	if (result < 0) {
		exchange.body->size = exchange.start;
		error_prefix(
			error, "cannot %s %s/%s", request->verb, client->storage.location,
			request->name);
	}
	buffer_free(&unwanted);
	return result;
}

struct s3_token s3_new_token(void) {
	struct s3_token token;
	uint8_t bytes[sizeof(token.text) / 2];
	arc4random_buf(bytes, sizeof(bytes));
	write_hex(token.text, bytes, sizeof(bytes));
	return token;
}

int s3_has_token(
	struct s3_client *client, const char *name, struct s3_token token,
	struct weir_error *error) {
	struct s3_reply reply;
	struct weir_error own;
	if (s3_send(client, &(struct s3_request){"look at", "HEAD", name}, &reply, &own) == 0)
		return strcmp(reply.token.text, token.text) == 0;
	if (reply.status == 404)
		return 0;
	*error = own;
	return -1;
}
