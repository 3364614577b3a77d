#include "drivers/connectors/files/read/catalog.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "dataplane/graph/stage.h"
#include "drivers/connectors/files/read/magic_number.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <xxhash.h>

// Leaves room in a split's 32-bit id for `files: local`, and bounds a checkpoint's entries.
#define SPLITS_MAX (1U << 20)

#define SAMPLE_SIZE (32 * KIB)

bool files_are_local(const struct weir_stage *stage) {
	return strcmp(weir_option_text(stage, "files"), "local") == 0;
}

static int hash_ends(const struct listed_file *file, uint64_t *hash, struct weir_error *error) {
	uint8_t ends[2 * SAMPLE_SIZE] = {0};
	size_t size = min_u64(file->version.size, SAMPLE_SIZE);
	int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int result = 0;
	if (fd < 0 || pread(fd, ends, size, 0) < 0 ||
	    pread(fd, ends + size, size, file->version.size - size) < 0)
		result = weir_fail(error, "cannot read %s: %s", file->path, strerror(errno));
	if (fd >= 0)
		close(fd);
	*hash = XXH3_64bits(ends, 2 * size);
	return result;
}

// Checkpoints store these fingerprints. A restore is refused if they have changed, because the
// saved offsets would then refer to other rows.
static int fingerprint_file(
	struct weir_stage *stage, const struct listed_file *file, struct weir_error *error) {
	uint64_t hash = 0;
	if (hash_ends(file, &hash, error) < 0)
		return -1;
	char value[64];
	snprintf(
		value, sizeof(value), "%" PRIu64 " bytes, hash %016" PRIx64, file->version.size,
		hash);
	if (weir_stage_fact(stage, !files_are_local(stage), file->name, value, error) < 0)
		return -1;
	if (file->version.size <= 2 * SAMPLE_SIZE)
		return 0;
	// The hash covers only the two ends, so the modification time must reveal other edits. It
	// is not compared between nodes, whose copies have different times.
	char name[PATH_MAX + 32];
	snprintf(name, sizeof(name), "modification time of %s", file->name);
	snprintf(
		value, sizeof(value), "%ld.%09ld", file->version.modified.tv_sec,
		file->version.modified.tv_nsec);
	return weir_stage_fact(stage, false, name, value, error);
}

// With `files: local`, a split's id identifies its node only as long as no task moves.
static int fingerprint_placement(struct weir_stage *stage, struct weir_error *error) {
	if (!files_are_local(stage))
		return 0;
	uint32_t parallelism = weir_stage_info(stage)->parallelism;
	uint64_t hash = 0;
	for (uint32_t task = 0; task < parallelism; task++) {
		uint32_t node = weir_stage_node(stage, task);
		hash = XXH3_64bits_withSeed(&node, sizeof(node), hash);
	}
	char value[64];
	snprintf(value, sizeof(value), "%u tasks, hash %016" PRIx64, parallelism, hash);
	return weir_stage_fact(
		stage, false, "placement of the tasks that read local files", value, error);
}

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
	const struct listed_file *files = catalog->listing.files;
	if (weir_option_given(stage, "format") || catalog->listing.count == 0)
		return 0;
	catalog->config.format = format_of(files[0].path);
	for (size_t i = 1; i < catalog->listing.count; i++) {
		if (format_of(files[i].path) != catalog->config.format)
			return weir_reject_option(
				stage, "path", error,
				"%s and %s have different formats; narrow 'path' or set 'format'",
				files[0].path, files[i].path);
	}
	return 0;
}

const char *input_label(const struct catalog_input *input) {
	return strcmp(input->file.path, "-") == 0 ? "stdin" : input->file.path;
}

int input_read_header(
	const struct catalog_input *input, const struct weir_stage *stage,
	const struct parse_config *config, struct read_buffer *buffer, struct csv_header *header) {
	const char *option = "path";
	int result = csv_header_read(header, buffer, config, &option);
	if (result == -1) {
		error_prefix(buffer->error, "%s:%" PRIu64, input_label(input), header->line);
		return buffer->error->fault == WEIR_REJECTED
			? stage_blame_option(stage, option, buffer->error)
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
	struct catalog *catalog, struct catalog_input *input, const struct weir_stage *stage,
	struct weir_error *error) {
	if (input->header.count == 0)
		return 0;
	if (catalog->first_header == NULL)
		catalog->first_header = &input->header;
	if (catalog->config.value_use != VALUE_ROW ||
	    csv_header_align(&input->header, catalog->first_header, error) == 0)
		return 0;
	error_prefix(
		error, "%s:%" PRIu64 ": whole rows need the same columns in every file",
		input_label(input), input->header.line);
	return stage_blame_option(stage, "path", error);
}

// Reads the header, and what the first rows say of the decimal mark.
static int probe_input(
	struct catalog *catalog, struct catalog_input *input, const struct weir_stage *stage,
	struct weir_error *error) {
	const struct parse_config *config = &catalog->config;
	if (config->format != FORMAT_CSV && !mark_needs_sample(config))
		return 0;
	struct read_buffer buffer;
	int result = read_buffer_open(&buffer, &input->file, NULL, error);
	if (result < 0 || (config->format != FORMAT_CSV && magic_number_check(&buffer) < 0))
		result = error_prefix(error, "%s", input_label(input));
	else if (config->format == FORMAT_CSV)
		result = input_read_header(input, stage, config, &buffer, &input->header);
	if (result == 0 && mark_needs_sample(config))
		result = mark_sample_take(
			&input->sample, config, &input->header, buffer.text, error);
	read_buffer_close(&buffer);
	return result < 0 ? -1 : align_header(catalog, input, stage, error);
}

static void choose_marks(struct catalog *catalog, const struct weir_stage *stage) {
	const struct parse_config *config = &catalog->config;
	struct mark_sample all = {0};
	for (size_t i = 0; i < catalog->listing.count; i++)
		mark_sample_merge(&all, &catalog->inputs[i].sample);
	// With `files: local` on several nodes, this node's samples do not cover all of the stage's
	// files.
	bool complete = true;
	for (uint32_t task = 0; task < weir_stage_info(stage)->parallelism; task++)
		complete &= !files_are_local(stage) ||
			weir_stage_node(stage, task) == weir_stage_node(stage, 0);
	for (size_t i = 0; i < catalog->listing.count; i++) {
		struct catalog_input *input = &catalog->inputs[i];
		if (!mark_needs_sample(config))
			input->mark = config->mark;
		else if (!config->has_first_rules)
			input->mark = mark_from_sample(&input->sample, &all, complete);
		else // each CSV file follows its own first unambiguous value
			input->mark =
				config->format == FORMAT_CSV ? input->sample.first : MARK_AUTO;
	}
}

static int add_input(
	struct catalog *catalog, size_t index, struct weir_stage *stage, struct weir_error *error) {
	const struct listed_file *file = &catalog->listing.files[index];
	struct catalog_input *input = &catalog->inputs[index];
	struct weir_bytes name = {file->path, strlen(file->path)};
	bool is_text = catalog->config.format != FORMAT_BYTES;
	const char *encoding = weir_option_text(stage, "encoding");
	input->file = (struct input_file){
		file->path, file->streamed, file->version, is_text ? drop_compression(&name) : NULL,
		encoding != NULL && strcasecmp(encoding, "utf-8") != 0 ? encoding : NULL};
	uint64_t splits = is_text && input_file_is_plain(&input->file) && file->version.size > 0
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
	if (fingerprint_file(stage, file, error) < 0)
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
	if (config_choose_value_use(&catalog->config, stage, error) < 0 ||
	    choose_format(catalog, stage, error) < 0 ||
	    (catalog->listing.count > 0 &&
	     config_number_fields(&catalog->config, stage, error) < 0) ||
	    fingerprint_placement(stage, error) < 0)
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
