#include "drivers/connectors/files/read/catalog.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/files/read/facts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

// Leaves room in a split's 32-bit id for `files: local`, and bounds a checkpoint's entries.
#define SPLITS_MAX (1U << 20)

static bool drop_suffix(struct weir_bytes *name, const char *suffix) {
	size_t size = strlen(suffix);
	if (name->size < size ||
	    strncasecmp((const char *)name->data + name->size - size, suffix, size) != 0)
		return false;
	name->size -= size;
	return true;
}

static const struct filter_kind *drop_compression(struct weir_bytes *name) {
	if (drop_suffix(name, ".gz"))
		return &gzip_filter;
	return drop_suffix(name, ".zst") ? &zstd_filter : NULL;
}

static enum format format_of(const char *path) {
	struct weir_bytes name = text_of(path);
	drop_compression(&name);
	if (drop_suffix(&name, ".csv") || drop_suffix(&name, ".tsv"))
		return FORMAT_CSV;
	if (drop_suffix(&name, ".jsonl") || drop_suffix(&name, ".ndjson") ||
	    drop_suffix(&name, ".json"))
		return FORMAT_JSONL;
	return FORMAT_LINES;
}

static int
choose_format(struct catalog *catalog, struct weir_stage *stage, struct weir_error *error) {
	const struct listed *files = catalog->listing.files;
	if (weir_option_given(stage, "format") || catalog->listing.count == 0)
		return 0;
	catalog->request.format = format_of(files[0].path);
	for (size_t i = 1; i < catalog->listing.count; i++) {
		if (format_of(files[i].path) != catalog->request.format)
			return weir_reject_option(
				stage, "path", error,
				"%s and %s have different formats; narrow 'path' or set 'format'",
				files[0].path, files[i].path);
	}
	return 0;
}

static int
complete_request(struct catalog *catalog, struct weir_stage *stage, struct weir_error *error) {
	if (request_choose_value_use(&catalog->request, stage, error) < 0 ||
	    choose_format(catalog, stage, error) < 0)
		return -1;
	return catalog->listing.count == 0 ? 0
					   : request_number_fields(&catalog->request, stage, error);
}

const char *input_label(const struct input *input) {
	return strcmp(input->origin.path, "-") == 0 ? "stdin" : input->origin.path;
}

// Makes the error a rejection of the option.
static int blame(const struct weir_stage *stage, const char *option, struct weir_error *error) {
	const struct weir_error cause = *error;
	return weir_reject_option(stage, option, error, "%s", cause.text);
}

int input_read_header(
	const struct input *input, const struct weir_stage *stage, const struct request *request,
	struct window *window, struct csv_header *header) {
	const char *option = "path";
	int result = csv_header_read(header, window, request, &option);
	if (result == -1) {
		error_prefix(window->error, "%s:%" PRIu64, input_label(input), header->line);
		return window->error->fault == WEIR_REJECTED ? blame(stage, option, window->error)
							     : -1;
	}
	if (result == 0 && header->count == 0)
		log_line(LOG_WARNING, "%s is empty: it has not even a header", input_label(input));
	if (result == 0 && header->title_rows > 0) {
		log_line(
			LOG_NOTE,
			"%s: the header is on line %" PRIu64 "; skipping the text above it",
			input_label(input), header->line);
	}
	return result;
}

static int probe_header(
	struct catalog *catalog, struct input *input, const struct weir_stage *stage,
	struct weir_error *error) {
	struct window window;
	int result = window_open(&window, &input->origin, NULL, error) < 0
		? error_prefix(error, "%s", input_label(input))
		: input_read_header(input, stage, &catalog->request, &window, &input->header);
	window_close(&window);
	if (result < 0 || input->header.count == 0)
		return result;
	if (catalog->first_header == NULL)
		catalog->first_header = &input->header;
	if (catalog->request.value_use != VALUE_ROW ||
	    csv_header_align(&input->header, catalog->first_header, error) == 0)
		return 0;
	error_prefix(
		error, "%s:%" PRIu64 ": whole rows need the same columns in every file",
		input_label(input), input->header.line);
	return blame(stage, "path", error);
}

static int add_input(
	struct catalog *catalog, size_t index, struct weir_stage *stage, struct weir_error *error) {
	const struct listed *file = &catalog->listing.files[index];
	struct input *input = &catalog->inputs[index];
	struct weir_bytes name = {file->path, strlen(file->path)};
	bool is_text = catalog->request.format != FORMAT_BYTES;
	const char *encoding = weir_option_text(stage, "encoding");
	input->origin = (struct origin){
		file->path, file->streamed, file->size, is_text ? drop_compression(&name) : NULL,
		encoding != NULL && strcasecmp(encoding, "utf-8") != 0 ? encoding : NULL};
	uint64_t splits = is_text && origin_is_plain(&input->origin) && file->size > 0
		? (file->size - 1) / catalog->split_size + 1
		: 1;
	if (splits > SPLITS_MAX - catalog->split_count) {
		return weir_reject_option(
			stage, "split-size", error,
			"more than the limit of %u splits; raise 'split-size' or read fewer files",
			SPLITS_MAX);
	}
	input->split_count = splits;
	catalog->split_count += splits;
	if (file->streamed && weir_stage_info(stage)->checkpoints) {
		return weir_reject_option(
			stage, "path", error,
			"%s cannot be read twice, so the job cannot have checkpoints",
			input_label(input));
	}
	if (file->streamed)
		return 0;
	if (facts_add_file(stage, file, error) < 0)
		return blame(stage, "path", error);
	return catalog->request.format == FORMAT_CSV ? probe_header(catalog, input, stage, error)
						     : 0;
}

int catalog_build(struct catalog *catalog, struct weir_stage *stage, struct weir_error *error) {
	if (listing_make(&catalog->listing, weir_option_text(stage, "path"), error) < 0)
		return blame(stage, "path", error);
	if (complete_request(catalog, stage, error) < 0 || facts_add_placement(stage, error) < 0)
		return -1;
	catalog->split_size = weir_option_integer(stage, "split-size");
	catalog->inputs = calloc(catalog->listing.count + 1, sizeof(*catalog->inputs));
	if (catalog->inputs == NULL)
		return error_no_memory(error);
	for (size_t i = 0; i < catalog->listing.count; i++) {
		if (add_input(catalog, i, stage, error) < 0)
			return -1;
	}
	return 0;
}

void catalog_free(struct catalog *catalog) {
	for (size_t i = 0; catalog->inputs != NULL && i < catalog->listing.count; i++)
		csv_header_free(&catalog->inputs[i].header);
	free(catalog->inputs);
	listing_free(&catalog->listing);
}
