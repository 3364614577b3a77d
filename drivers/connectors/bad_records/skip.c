// Counts a bad record, samples it in the log, and adds it to its split's journal as one line of
// JSON: "origin", "reason", and either "record" or "record_base64". Base64 is for bytes that are
// not text, and for a record that comes in pieces.
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/bad_records/task.h"

#include <inttypes.h>
#include <jansson.h>
#include <openssl/evp.h>

// The most that one journal holds in memory.
#define TAIL_MAX (256 * KIB)

enum { FIRST_SAMPLES = 5 };

static int append_dumped(const char *text, size_t size, void *out) {
	buffer_append(out, text, size);
	return 0;
}

static void append_string(struct buffer *out, struct weir_bytes text) {
	json_t *string = json_stringn_nocheck(text.size > 0 ? text.data : "", text.size);
	out->failed |= json_dump_callback(string, append_dumped, out, JSON_ENCODE_ANY) < 0;
	json_decref(string);
}

// A file's name need not be UTF-8, but a JSON string must be.
static void append_message(struct buffer *out, const char *message) {
	struct buffer valid = {0};
	for (struct weir_bytes rest = text_of(message); rest.size > 0;) {
		size_t size = text_utf8_size(rest);
		buffer_append(&valid, bytes_take(&rest, size), size);
		if (bytes_take(&rest, 1) != NULL)
			text_append(&valid, "\ufffd");
	}
	append_string(out, buffer_bytes(&valid));
	out->failed |= valid.failed;
	buffer_free(&valid);
}

static void append_base64(struct buffer *out, const uint8_t *bytes, size_t size) {
	// OpenSSL ends the text with a NUL.
	uint8_t *to = buffer_extend(out, (size + 2) / 3 * 4 + 1);
	if (to != NULL) {
		EVP_EncodeBlock(to, bytes, (int)size);
		out->size--;
	}
}

// The first few, and then the 10th, the 100th and so on.
static bool is_sampled(uint64_t number) {
	if (number <= FIRST_SAMPLES)
		return true;
	while (number % 10 == 0)
		number /= 10;
	return number == 1;
}

static int count_record(struct bad_records *bad, uint32_t split, const char *origin) {
	struct weir_error *error = weir_task_error(bad->task);
	if (!bad->skips) {
		const struct weir_error cause = *error;
		return weir_fail(
			error, "%s: %s; to go on past bad records, set 'on-error: skip'", origin,
			cause.text);
	}
	bad->current = need_journal(bad, bad->checkpoints ? split : bad->folder.writer.task);
	if (bad->current == NULL)
		return -1;
	bad->current->count++;
	weir_set_gauge(bad->task, bad->gauge, ++bad->count);
	if (is_sampled(bad->count - bad->count_at_open))
		log_line(
			LOG_WARNING, "stage %s, task %u: skipping bad record %" PRIu64 ": %s: %s",
			bad_records_stage_info(bad)->name, bad->folder.writer.task, bad->count,
			origin, error->text);
	// The reason must not be taken for the cause of a later failure.
	error->fault = 0;
	return 0;
}

// Appends the line's first members to `bad->line`, up to the name of the member for the record.
static void start_line(struct bad_records *bad, const char *origin, const char *member) {
	text_append(&bad->line, "{\"origin\":");
	append_message(&bad->line, origin);
	text_append(&bad->line, ",\"reason\":");
	append_message(&bad->line, weir_task_error(bad->task)->text);
	text_append(&bad->line, member);
}

// Moves `bad->line` to the current journal's tail, and that to the draft if it is too long.
static int add_to_journal(struct bad_records *bad) {
	struct buffer *tail = &bad->current->tail;
	buffer_append(tail, bad->line.data, bad->line.size);
	if (tail->failed || bad->line.failed)
		return error_no_memory(weir_task_error(bad->task));
	bad->tails_size += bad->line.size;
	bad->line.size = 0;
	if (tail->size <= TAIL_MAX)
		return 0;
	bad->tails_size -= tail->size;
	return journal_spill(bad->current, &bad->folder);
}

int bad_records_begin(struct bad_records *bad, uint32_t split, const char *origin) {
	int result = count_record(bad, split, origin);
	if (result == 0 && bad->folder.path != NULL)
		start_line(bad, origin, ",\"record_base64\":\"");
	return result;
}

int bad_records_continue(struct bad_records *bad, struct weir_bytes piece) {
	struct base64_carry *carry = &bad->carry;
	const size_t group = sizeof(carry->bytes);
	if (bad->folder.path == NULL)
		return 0;
	while (piece.size > 0) {
		if (carry->size == 0 && piece.size >= group) {
			size_t size = min_u64(piece.size, MIB) / group * group;
			append_base64(&bad->line, bytes_take(&piece, size), size);
			continue;
		}
		carry->bytes[carry->size++] = *bytes_take(&piece, 1);
		if (carry->size == group) {
			append_base64(&bad->line, carry->bytes, group);
			carry->size = 0;
		}
	}
	return add_to_journal(bad);
}

int bad_records_end(struct bad_records *bad) {
	if (bad->folder.path == NULL)
		return 0;
	append_base64(&bad->line, bad->carry.bytes, bad->carry.size);
	bad->carry.size = 0;
	text_append(&bad->line, "\"}\n");
	return add_to_journal(bad);
}

int bad_records_skip(
	struct bad_records *bad, uint32_t split, const char *origin, struct weir_bytes record) {
	if (bad->folder.path == NULL || text_utf8_size(record) < record.size)
		return bad_records_begin(bad, split, origin) < 0 ||
				bad_records_continue(bad, record) < 0
			? -1
			: bad_records_end(bad);
	if (count_record(bad, split, origin) < 0)
		return -1;
	start_line(bad, origin, ",\"record\":");
	append_string(&bad->line, record);
	text_append(&bad->line, "}\n");
	return add_to_journal(bad);
}
