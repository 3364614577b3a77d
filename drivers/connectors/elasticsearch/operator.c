#include "drivers/connectors/elasticsearch/operator.h"

#include "drivers/connectors/elasticsearch/commit_marker.h"
#include "drivers/connectors/elasticsearch/index.h"
#include "drivers/connectors/elasticsearch/writer.h"
#include "drivers/connectors/rows/earlier_output.h"
#include "drivers/connectors/rows/row_sink.h"

#include <ctype.h>
#include <string.h>

// The server's own rules. A name that breaks them could be taken for a list, a pattern or an API.
static bool is_index_name(const char *name) {
	for (const char *at = name; *at != '\0'; at++)
		if ((uint8_t)*at <= ' ' || isupper((uint8_t)*at) ||
		    strchr("\\/*?\"<>|,#:", *at) != NULL)
			return false;
	return name[strspn(name, ".")] != '\0' && strchr("_-+", *name) == NULL &&
		strlen(name) <= 255;
}

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	if (!is_index_name(weir_option_text(stage, "index")))
		return weir_reject_option(
			stage, "index", error,
			"'index' must have 1 to 255 bytes, none of them a capital, a space or one "
			"of "
			"\\/*?\"<>|,#: and the first not one of _-+");
	return row_sink_prepare(stage, es_url_check(weir_option_text(stage, "url")).fault, error);
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	return row_sink_inspect(
		stage, es_url_check(weir_option_text(stage, "url")).has_password, error);
}

// Only a refresh lets a count see the latest documents.
static int find_documents(struct es_client *client, const char *index, bool *found) {
	const struct weir_bytes none = {0};
	int result = es_send(client, "POST", none, "%s/_refresh", http_escape(index, "").text);
	if (result == 0)
		result =
			es_send(client, "GET", none, "%s/_count?terminate_after=1",
		                http_escape(index, "").text);
	*found = client->status == 403 ||
		json_integer_value(json_object_get(client->reply, "count")) > 0;
	return client->status == 403 ? es_forgive(client) : result;
}

static int find_output(struct earlier_output *output, struct weir_error *error) {
	struct es_client client;
	es_client_init(&client, output->stage, NULL, error);
	const struct es_markers markers = {
		&client, output->run, weir_option_text(output->stage, "index")};
	enum es_index_kind kind = ES_INDEX_ABSENT;
	int result = es_check_index(&client, markers.index, &kind);
	if (result == 0)
		result = es_markers_read_newest(&markers, &output->newest);
	if (result == 0 && kind != ES_INDEX_ABSENT && output->wants_rows && output->newest.exists)
		result = find_documents(&client, markers.index, &output->has_rows);
	// The server creates it when it is needed.
	output->has_target = true;
	output->may_pass = client.transient;
	es_client_close(&client);
	return result;
}

static int
admit(const struct weir_stage *stage, const struct weir_run *run, bool resumes,
      struct weir_error *error) {
	return earlier_output_admit(&es_target, find_output, stage, run, resumes, error);
}

static int
measure(const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
        struct weir_error *error) {
	return earlier_output_measure(find_output, stage, run, amount, error);
}

static const struct weir_option options[] = {
	{"url", WEIR_TEXT, .required = true, .secret = true,
         .help = "http://HOST:PORT or https://USER@HOST:PORT"},
	{"index", WEIR_TEXT, .required = true, .tuning = true,
         .help = "An index, an alias or a data stream"},
	{"ca-file", WEIR_PATH, .secret = true,
         .help = "The certificate authorities to trust, as PEM"},
	{"require-durable", WEIR_BOOLEAN, "true", .tuning = true,
         .help = "Refuse an index whose translog is written asynchronously"},
	{"check-replays", WEIR_BOOLEAN, "true", .tuning = true,
         .help = "Search an alias or a data stream for documents before sending them again"},
	ROW_SINK_OPTIONS("request"),
	{NULL},
};

const struct weir_operator write_elasticsearch_operator = {
	.name = "write-elasticsearch",
	.help = "Adds documents to an Elasticsearch or OpenSearch index, exactly once",
	.options = options,
	.traits = WEIR_SINK | WEIR_COMMITS,
	.prepare = prepare,
	.inspect = inspect,
	.release = stage_free_data,
	.run = es_writer_run,
	.admit = admit,
	.measure = measure,
};
