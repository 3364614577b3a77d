#include "drivers/storage/hdfs/client.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// SYNC_BLOCK has the DataNodes write each block to disk before they acknowledge it.
#define CREATE "CREATE&overwrite=false&permission=600&createflag=CREATE,SYNC_BLOCK"

struct hdfs_call {
	struct hdfs_client *client;
	struct hdfs_request *request;
};

static int find_user(struct hdfs_client *client, struct weir_error *error) {
	const char *name = getenv("HADOOP_USER_NAME");
	struct passwd entry;
	struct passwd *found = NULL;
	char text[4096];
	if (name == NULL || *name == '\0') {
		getpwuid_r(geteuid(), &entry, text, sizeof(text), &found);
		if (found == NULL)
			return weir_reject(error, "this user has no name; set HADOOP_USER_NAME");
		name = found->pw_name;
	}
	client->user = http_escape(name, "");
	return 0;
}

int hdfs_client_init(struct hdfs_client *client, const char *url, struct weir_error *error) {
	return hdfs_location_parse(url, &client->location, error) < 0 ||
			find_user(client, error) < 0
		? -1
		: http_client_init_from(&client->http, "WEBHDFS_CA_BUNDLE", error);
}

void hdfs_client_free(struct storage *storage) {
	http_client_free(&((struct hdfs_client *)storage)->http);
	free(storage);
}

struct http_escaped hdfs_path(const struct hdfs_client *client, const char *name) {
	char path[HTTP_TEXT_MAX + 1];
	snprintf(path, sizeof(path), "/%s%s", client->location.prefix, name);
	return http_escape(path, "/");
}

// A NameNode must not redirect from HTTPS to HTTP.
static const char *protocols_of(const struct hdfs_client *client) {
	return client->location.secure ? "https" : "http,https";
}

static json_t *parse_reply(const struct http_exchange *exchange) {
	struct weir_bytes body = http_reply(exchange);
	return json_loadb(body.data, body.size, 0, NULL);
}

// Status 403 stands for any IOException. Most of those pass, such as safe mode, a standby NameNode
// or a DataNode that is away.
static bool is_transient(long status, const char *exception) {
	static const char *const lasting[] = {"AccessControl", "Authorization", "Security",
	                                      "Quota",         "NotDirectory",  "InvalidPath",
	                                      "FSLimit",       "TooLong"};
	for (size_t i = 0; i < COUNT_OF(lasting); i++)
		if (strstr(exception, lasting[i]) != NULL)
			return false;
	return (status == 403 && *exception != '\0') || status == 408 || status == 429 ||
		status >= 500;
}

static enum try_result
classify_reply(const struct http_exchange *exchange, bool *missing, struct weir_error *error) {
	json_t *reply = parse_reply(exchange);
	const char *exception = "";
	const char *message = "";
	json_unpack(
		reply, "{s:{s:s,s?s}}", "RemoteException", "exception", &exception, "message",
		&message);
	if (exchange->status == 401)
		weir_fail(error, "HTTP 401; weir logs in by user name only, and not with Kerberos");
	else if (*exception == '\0')
		weir_fail(
			error,
			"HTTP %ld without a WebHDFS reply; is that the NameNode's HTTP port?",
			exchange->status);
	else
		weir_fail(
			error, "HTTP %ld %.80s: %.*s", exchange->status, exception,
			(int)min_u64(strcspn(message, "\n"), 400), message);
	// Not just any 404: a wrong address must not pass for an empty log.
	*missing = strcmp(exception, "FileNotFoundException") == 0;
	bool transient = !*missing && is_transient(exchange->status, exception);
	json_decref(reply);
	return transient ? TRY_RETRY : TRY_FAILED;
}

static enum try_result ask_namenode(
	struct hdfs_client *client, uint32_t index, struct hdfs_request *request,
	struct http_exchange *exchange, struct weir_error *error) {
	char *url = NULL;
	if (asprintf(
		    &url, "%s://%s/webhdfs/v1%s?op=%s&user.name=%s",
		    client->location.secure ? "https" : "http", client->location.namenodes[index],
		    hdfs_path(client, request->name).text, request->operation,
		    client->user.text) < 0) {
		error_no_memory(error);
		return TRY_FAILED;
	}
	http_set_request(exchange, request->method, url, (struct weir_bytes){0});
	free(url);
	curl_easy_setopt(exchange->curl, CURLOPT_FOLLOWLOCATION, (long)(request->into != NULL));
	curl_easy_setopt(exchange->curl, CURLOPT_MAXREDIRS, 2L);
	curl_easy_setopt(exchange->curl, CURLOPT_REDIR_PROTOCOLS_STR, protocols_of(client));
	enum try_result tried = http_perform(exchange, error);
	if (tried != TRY_DONE)
		return tried;
	if (request->member != NULL && exchange->status == 200) {
		json_t *reply = parse_reply(exchange);
		request->answer = json_incref(json_object_get(reply, request->member));
		json_decref(reply);
	}
	// A request that has no reply of its own to read is answered by a redirection.
	bool good = request->member != NULL
		? request->answer != NULL
		: exchange->status == (request->into != NULL ? 200 : 307);
	return good ? TRY_DONE : classify_reply(exchange, &request->missing, error);
}

// Asks each NameNode in turn, until one gives an answer that is worth keeping.
static enum try_result ask_active(
	struct hdfs_client *client, struct hdfs_request *request, struct http_exchange *exchange,
	struct weir_error *error) {
	uint32_t first = client->active;
	uint32_t count = client->location.namenode_count;
	enum try_result tried = TRY_RETRY;
	http_add_header(exchange, "Content-Type", "application/octet-stream");
	for (uint32_t i = 0; i < count && tried == TRY_RETRY; i++) {
		uint32_t index = (first + i) % count;
		struct weir_error own = {0};
		tried = ask_namenode(client, index, request, exchange, &own);
		if (tried != TRY_RETRY)
			client->active = index;
		// What the last active NameNode says tells more than that another is a standby.
		if (tried == TRY_FAILED || (tried == TRY_RETRY && i == 0))
			*error = own;
	}
	return tried;
}

static enum try_result try_once(void *context, struct weir_error *error) {
	const struct hdfs_call *call = context;
	struct http_exchange exchange;
	http_begin(&exchange, &call->client->http, call->request->into);
	enum try_result tried = ask_active(call->client, call->request, &exchange, error);
	if (tried != TRY_DONE)
		exchange.into->size = exchange.start;
	http_end(&exchange);
	return tried;
}

int hdfs_send(struct hdfs_client *client, struct hdfs_request *request, struct weir_error *error) {
	struct hdfs_call call = {client, request};
	if (request->once
	            ? try_once(&call, error) == TRY_DONE
	            : http_keep_trying(try_once, &call, request->verb, request->name, error) == 0)
		return 0;
	error_prefix(
		error, "cannot %s %s/%s", request->verb, client->storage.location, request->name);
	return request->missing ? STORAGE_MISSING : -1;
}

int hdfs_size(
	struct hdfs_client *client, const char *name, uint64_t *size, struct weir_error *error) {
	struct hdfs_request request = {
		"read", "GET", name, "GETFILESTATUS", .member = "FileStatus"};
	int result = hdfs_send(client, &request, error);
	*size = json_integer_value(json_object_get(request.answer, "length"));
	json_decref(request.answer);
	return result;
}

enum try_result hdfs_try_create(
	struct hdfs_client *client, const char *name, struct weir_bytes content,
	struct http_exchange *exchange, struct weir_error *error) {
	struct hdfs_request request = {"write", "PUT", name, CREATE};
	enum try_result tried = ask_active(client, &request, exchange, error);
	if (tried != TRY_DONE)
		return tried;
	const char *datanode = http_reply_header(exchange, "Location");
	if (client->location.secure && strncasecmp(datanode, "https:", 6) != 0) {
		weir_fail(error, "the NameNode redirects to a DataNode without TLS");
		return TRY_FAILED;
	}
	http_set_request(exchange, "PUT", datanode, content);
	curl_easy_setopt(exchange->curl, CURLOPT_PROTOCOLS_STR, protocols_of(client));
	return TRY_DONE;
}

enum try_result hdfs_check_created(const struct http_exchange *exchange, struct weir_error *error) {
	bool missing = false;
	if (exchange->status == 201)
		return TRY_DONE;
	enum try_result tried = classify_reply(exchange, &missing, error);
	// A later start of the job has pruned the draft. Another try gets as far as seeing that.
	return missing ? TRY_RETRY : tried;
}
