#include "dataplane/base/error.h"
#include "dataplane/format/csv.h"
#include "dataplane/format/inputs.h"
#include "dataplane/graph/stage.h"
#include "drivers/connectors/files/read/csv_header.h"

#include <stdlib.h>

const char *const format_names[] = {"lines", "csv", "jsonl", "bytes", NULL};
const char *const decimal_mark_names[] = {"auto", "point", "comma", NULL};

void request_start(struct request *request, struct weir_stage *stage) {
	*request = (struct request){
		.format = weir_option_integer(stage, "format"),
		.key = weir_option_text(stage, "key"),
		.value = weir_option_text(stage, "value"),
		.mark = weir_option_integer(stage, "decimal"),
		.quoting = QUOTES_BY_ROW,
		.record_max = weir_stage_info(stage)->record_max,
	};
	stage->flags.parses_text = true;
	if (request->key != NULL)
		weir_stage_add_traits(stage, WEIR_SETS_KEYS);
	// A record may hold a row and its key, and quoting can make `";` into `"""",`.
	if (request->format != FORMAT_BYTES)
		stage_widen_records(stage, (uint64_t)request->record_max * 7 / 2 + 4);
}

int request_read_delimiter(
	struct request *request, const struct weir_stage *stage, struct weir_error *error) {
	const char *text = weir_option_text(stage, "delimiter");
	if (text == NULL)
		return 0;
	if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
		text = "\t";
	request->delimiter = text[0];
	if (can_delimit(request->delimiter) && text[1] == '\0')
		return 0;
	return weir_reject_option(
		stage, "delimiter", error,
		"'delimiter' is 'tab' or one ASCII character other than a quote, not '%s'", text);
}

int request_choose_value_use(
	struct request *request, const struct weir_stage *stage, struct weir_error *error) {
	const struct weir_stage_info *info = weir_stage_info(stage);
	if (info->values_summed && request->value == NULL) {
		return weir_reject_option(
			stage, NULL, error,
			"it feeds a sum, so it needs a 'value': the column to add up");
	}
	request->has_first_rules = stage->flags.has_first_rules;
	if (stage->flags.has_first_rules && request->quoting == QUOTES_BY_ROW)
		request->quoting = QUOTES_ALWAYS;
	if (request->mark != MARK_AUTO && info->values_used && !info->values_summed &&
	    !stage->flags.has_first_rules) {
		return weir_reject_option(
			stage, "decimal", error,
			"'decimal' is for values that are summed; these are passed on as they are "
			"written, so remove it");
	}
	request->value_use = !info->values_used ? VALUE_UNUSED
		: request->value == NULL        ? VALUE_ROW
		: info->values_summed           ? VALUE_NUMBER
						: VALUE_TEXT;
	request->marks_nulls =
		request->value_use == VALUE_TEXT && !stage->flags.feeds_reader_without_nulls;
	return 0;
}

static int read_field_number(
	const struct weir_stage *stage, const char *option, uint32_t *number,
	struct weir_error *error) {
	const char *text = weir_option_text(stage, option);
	if (text == NULL)
		return 0;
	char *end = NULL;
	long parsed = strtol(text, &end, 10);
	if (*end != '\0' || parsed < 1 || parsed > INT32_MAX) {
		return weir_reject_option(
			stage, option, error,
			"with format 'lines', '%s' is a field number from 1, not '%s'; for named "
			"columns set 'format' to csv or jsonl",
			option, text);
	}
	*number = parsed;
	return 0;
}

int request_number_fields(
	struct request *request, const struct weir_stage *stage, struct weir_error *error) {
	if (request->format != FORMAT_LINES)
		return 0;
	if (read_field_number(stage, "key", &request->key_field, error) < 0)
		return -1;
	return read_field_number(stage, "value", &request->value_field, error);
}

static enum content content_of(const struct request *request) {
	static const enum content whole_rows[] = {
		[FORMAT_LINES] = CONTENT_LINES,
		[FORMAT_CSV] = CONTENT_ROWS,
		[FORMAT_JSONL] = CONTENT_JSON_LINES,
		[FORMAT_BYTES] = CONTENT_BYTES,
	};
	if (line_is_key_only(request))
		return CONTENT_KEY_LINES;
	return request->value != NULL ? CONTENT_PAIRS : whole_rows[request->format];
}

int request_encode_description(
	const struct request *request, const struct csv_header *header, struct buffer *bytes,
	struct weir_error *error) {
	bool lines = request->format == FORMAT_LINES;
	struct description description = {
		content_of(request),
		lines || request->key != NULL ? KEY_TEXT : KEY_NONE,
		text_of(lines ? "key" : request->key),
		text_of(lines && request->value != NULL ? "value" : request->value),
	};
	struct buffer names = {0};
	if (description.content == CONTENT_ROWS) {
		if (header == NULL)
			return 0;
		for (uint32_t i = 0; i < header->count; i++) {
			buffer_append(&names, ",", i > 0);
			csv_append_field(&names, text_of(header->names[i]));
		}
		csv_keep_row(&names, 0);
		description.value_name = buffer_bytes(&names);
	}
	description_encode(&description, bytes);
	int result = names.failed || bytes->failed ? error_no_memory(error) : 0;
	buffer_free(&names);
	return result;
}

int request_describe(
	const struct request *request, const struct csv_header *header,
	struct weir_endpoint *endpoint, struct weir_error *error) {
	struct buffer bytes = {0};
	int result = request_encode_description(request, header, &bytes, error);
	if (result == 0 && bytes.size > 0)
		result = weir_send_description(endpoint, buffer_bytes(&bytes));
	buffer_free(&bytes);
	return result;
}
