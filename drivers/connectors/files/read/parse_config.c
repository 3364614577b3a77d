#include "dataplane/base/error.h"
#include "dataplane/format/csv.h"
#include "dataplane/format/input_schema.h"
#include "dataplane/graph/stage.h"
#include "drivers/connectors/files/read/csv_header.h"

#include <stdlib.h>

const char *const format_names[] = {"lines", "csv", "jsonl", "bytes", NULL};
const char *const decimal_mark_names[] = {"auto", "point", "comma", NULL};

void config_start(struct parse_config *config, struct weir_stage *stage) {
	*config = (struct parse_config){
		.format = weir_option_integer(stage, "format"),
		.key = weir_option_text(stage, "key"),
		.value = weir_option_text(stage, "value"),
		.mark = weir_option_integer(stage, "decimal"),
		.quoting = QUOTES_BY_ROW,
		.record_max = weir_stage_info(stage)->record_max,
	};
	stage->flags.parses_text = true;
	if (config->key != NULL)
		weir_stage_add_traits(stage, WEIR_SETS_KEYS);
	// A record may hold a row and its key, and quoting can make `";` into `"""",`.
	if (config->format != FORMAT_BYTES)
		stage_widen_records(stage, (uint64_t)config->record_max * 7 / 2 + 4);
}

int config_read_delimiter(
	struct parse_config *config, const struct weir_stage *stage, struct weir_error *error) {
	const char *text = weir_option_text(stage, "delimiter");
	if (text == NULL)
		return 0;
	if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
		text = "\t";
	config->delimiter = text[0];
	if (can_delimit(config->delimiter) && text[1] == '\0')
		return 0;
	return weir_reject_option(
		stage, "delimiter", error,
		"'delimiter' is 'tab' or one ASCII character other than a quote, not '%s'", text);
}

int config_choose_value_use(
	struct parse_config *config, const struct weir_stage *stage, struct weir_error *error) {
	const struct weir_stage_info *info = weir_stage_info(stage);
	if (info->values_summed && config->value == NULL) {
		return weir_reject_option(
			stage, NULL, error,
			"it feeds a sum, so it needs a 'value': the column to add up");
	}
	config->has_first_rules = stage->flags.has_first_rules;
	if (stage->flags.has_first_rules && config->quoting == QUOTES_BY_ROW)
		config->quoting = QUOTES_ALWAYS;
	if (config->mark != MARK_AUTO && info->values_used && !info->values_summed &&
	    !stage->flags.has_first_rules) {
		return weir_reject_option(
			stage, "decimal", error,
			"'decimal' is for values that are summed; these are passed on as they are "
			"written, so remove it");
	}
	config->value_use = !info->values_used ? VALUE_UNUSED
		: config->value == NULL        ? VALUE_ROW
		: info->values_summed          ? VALUE_NUMBER
					       : VALUE_TEXT;
	config->marks_nulls =
		config->value_use == VALUE_TEXT && !stage->flags.feeds_reader_without_nulls;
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

int config_number_fields(
	struct parse_config *config, const struct weir_stage *stage, struct weir_error *error) {
	if (config->format != FORMAT_LINES)
		return 0;
	if (read_field_number(stage, "key", &config->key_field, error) < 0)
		return -1;
	return read_field_number(stage, "value", &config->value_field, error);
}

static enum content content_of(const struct parse_config *config) {
	static const enum content whole_rows[] = {
		[FORMAT_LINES] = CONTENT_LINES,
		[FORMAT_CSV] = CONTENT_ROWS,
		[FORMAT_JSONL] = CONTENT_JSON_LINES,
		[FORMAT_BYTES] = CONTENT_BYTES,
	};
	if (line_is_key_only(config))
		return CONTENT_KEY_LINES;
	return config->value != NULL ? CONTENT_PAIRS : whole_rows[config->format];
}

int config_encode_schema(
	const struct parse_config *config, const struct csv_header *header, struct buffer *bytes,
	struct weir_error *error) {
	bool lines = config->format == FORMAT_LINES;
	struct schema schema = {
		content_of(config),
		lines || config->key != NULL ? KEY_TEXT : KEY_NONE,
		text_of(lines ? "key" : config->key),
		text_of(lines && config->value != NULL ? "value" : config->value),
	};
	struct buffer names = {0};
	if (schema.content == CONTENT_ROWS) {
		if (header == NULL)
			return 0;
		for (uint32_t i = 0; i < header->count; i++) {
			buffer_append(&names, ",", i > 0);
			csv_append_field(&names, text_of(header->names[i]));
		}
		csv_keep_row(&names, 0);
		schema.value_name = buffer_bytes(&names);
	}
	schema_encode(&schema, bytes);
	int result = names.failed || bytes->failed ? error_no_memory(error) : 0;
	buffer_free(&names);
	return result;
}
