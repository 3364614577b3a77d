#include "drivers/connectors/files/read/catalog.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/graph/stage.h"
#include "drivers/connectors/files/read/facts.h"
#include "drivers/connectors/files/read/signature.h"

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

const char *input_label(const struct input *input) {
	return strcmp(input->origin.path, "-") == 0 ? "stdin" : input->origin.path;
}

int input_read_header(
	const struct input *input, const struct weir_stage *stage, const struct request *request,
	struct window *window, struct csv_header *header) {
	const char *option = "path";
	int result = csv_header_read(header, window, request, &option);
	if (result == -1) {
		error_prefix(window->error, "%s:%" PRIu64, input_label(input), header->line);
		return window->error->fault == WEIR_REJECTED
			? stage_blame_option(stage, option, window->error)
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

static int align_header(
	struct catalog *catalog, struct input *input, const struct weir_stage *stage,
	struct weir_error *error) {
	if (input->header.count == 0)
		return 0;
	if (catalog->first_header == NULL)
		catalog->first_header = &input->header;
	if (catalog->request.value_use != VALUE_ROW ||
	    csv_header_align(&input->header, catalog->first_header, error) == 0)
		return 0;
	error_prefix(
		error, "%s:%" PRIu64 ": whole rows need the same columns in every file",
		input_label(input), input->header.line);
	return stage_blame_option(stage, "path", error);
}

// Reads the header, and what the first rows say of the decimal mark.
static int probe_input(
	struct catalog *catalog, struct input *input, const struct weir_stage *stage,
	struct weir_error *error) {
	const struct request *request = &catalog->request;
	if (request->format != FORMAT_CSV && !evidence_is_needed(request))
		return 0;
	struct window window;
	int result = window_open(&window, &input->origin, NULL, error);
	if (result < 0 || (request->format != FORMAT_CSV && signature_check(&window) < 0))
		result = error_prefix(error, "%s", input_label(input));
	else if (request->format == FORMAT_CSV)
		result = input_read_header(input, stage, request, &window, &input->header);
	if (result == 0 && evidence_is_needed(request))
		result = evidence_gather(
			&input->evidence, request, &input->header, window.text, error);
	window_close(&window);
	return result < 0 ? -1 : align_header(catalog, input, stage, error);
}

static void choose_marks(struct catalog *catalog, const struct weir_stage *stage) {
	const struct request *request = &catalog->request;
	struct mark_evidence all = {0};
	for (size_t i = 0; i < catalog->listing.count; i++)
		evidence_merge(&all, &catalog->inputs[i].evidence);
	// A node that reads its own files cannot know what those of the others would prove.
	bool complete = true;
	for (uint32_t task = 0; task < weir_stage_info(stage)->parallelism; task++)
		complete &= !files_are_local(stage) ||
			weir_stage_node(stage, task) == weir_stage_node(stage, 0);
	for (size_t i = 0; i < catalog->listing.count; i++) {
		struct input *input = &catalog->inputs[i];
		if (!evidence_is_needed(request))
			input->mark = request->mark;
		else if (!request->has_first_rules)
			input->mark = evidence_mark(&input->evidence, &all, complete);
		else // each CSV file follows its own first unambiguous value
			input->mark =
				request->format == FORMAT_CSV ? input->evidence.first : MARK_AUTO;
	}
}

static int add_input(
	struct catalog *catalog, size_t index, struct weir_stage *stage, struct weir_error *error) {
	const struct listed *file = &catalog->listing.files[index];
	struct input *input = &catalog->inputs[index];
	struct weir_bytes name = {file->path, strlen(file->path)};
	bool is_text = catalog->request.format != FORMAT_BYTES;
	const char *encoding = weir_option_text(stage, "encoding");
	input->origin = (struct origin){
		file->path, file->streamed, file->version, is_text ? drop_compression(&name) : NULL,
		encoding != NULL && strcasecmp(encoding, "utf-8") != 0 ? encoding : NULL};
	uint64_t splits = is_text && origin_is_plain(&input->origin) && file->version.size > 0
		? (file->version.size - 1) / catalog->split_size + 1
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
		return stage_blame_option(stage, "path", error);
	return probe_input(catalog, input, stage, error);
}

int catalog_build(struct catalog *catalog, struct weir_stage *stage, struct weir_error *error) {
	if (bad_records_inspect(stage, error) < 0)
		return -1;
	if (listing_make(
		    &catalog->listing, weir_option_text(stage, "path"),
		    stage->flags.has_first_rules, error) < 0)
		return stage_blame_option(stage, "path", error);
	if (request_choose_value_use(&catalog->request, stage, error) < 0 ||
	    choose_format(catalog, stage, error) < 0 ||
	    (catalog->listing.count > 0 &&
	     request_number_fields(&catalog->request, stage, error) < 0) ||
	    facts_add_placement(stage, error) < 0)
		return -1;
	catalog->split_size = weir_option_integer(stage, "split-size");
	catalog->inputs = calloc(catalog->listing.count + 1, sizeof(*catalog->inputs));
	if (catalog->inputs == NULL)
		return error_no_memory(error);
	for (size_t i = 0; i < catalog->listing.count; i++) {
		if (add_input(catalog, i, stage, error) < 0)
			return -1;
	}
	choose_marks(catalog, stage);
	return catalog_check_members(catalog, stage, error);
}

void catalog_free(struct catalog *catalog) {
	for (size_t i = 0; catalog->inputs != NULL && i < catalog->listing.count; i++)
		csv_header_free(&catalog->inputs[i].header);
	free(catalog->inputs);
	listing_free(&catalog->listing);
	bad_records_release(&catalog->bad_records);
}
