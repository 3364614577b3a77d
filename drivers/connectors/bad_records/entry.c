#include "drivers/connectors/bad_records/entry.h"

#include "dataplane/base/units.h"
#include "dataplane/format/text.h"

#include <jansson.h>
#include <openssl/evp.h>

static void append_text(struct buffer *out, const char *text) {
	buffer_append(out, text, strlen(text));
}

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
			append_text(&valid, "\ufffd");
	}
	append_string(out, buffer_bytes(&valid));
	out->failed |= valid.failed;
	buffer_free(&valid);
}

static void append_head(struct buffer *out, const char *origin, const char *reason) {
	append_text(out, "{\"origin\":");
	append_message(out, origin);
	append_text(out, ",\"reason\":");
	append_message(out, reason);
}

static void append_base64(struct buffer *out, const uint8_t *bytes, size_t size) {
	// OpenSSL ends the text with a NUL.
	uint8_t *to = buffer_extend(out, (size + 2) / 3 * 4 + 1);
	if (to != NULL) {
		EVP_EncodeBlock(to, bytes, (int)size);
		out->size--;
	}
}

void bad_entry_begin(struct buffer *out, const char *origin, const char *reason) {
	append_head(out, origin, reason);
	append_text(out, ",\"record_base64\":\"");
}

void bad_entry_continue(struct buffer *out, struct base64_carry *carry, struct weir_bytes piece) {
	const size_t group = sizeof(carry->bytes);
	while (piece.size > 0) {
		if (carry->size == 0 && piece.size >= group) {
			size_t size = min_u64(piece.size, MIB) / group * group;
			append_base64(out, bytes_take(&piece, size), size);
			continue;
		}
		carry->bytes[carry->size++] = *bytes_take(&piece, 1);
		if (carry->size == group) {
			append_base64(out, carry->bytes, group);
			carry->size = 0;
		}
	}
}

void bad_entry_end(struct buffer *out, struct base64_carry *carry) {
	append_base64(out, carry->bytes, carry->size);
	carry->size = 0;
	append_text(out, "\"}\n");
}

void bad_entry_write(
	struct buffer *out, const char *origin, const char *reason, struct weir_bytes record) {
	if (text_utf8_size(record) == record.size) {
		append_head(out, origin, reason);
		append_text(out, ",\"record\":");
		append_string(out, record);
		append_text(out, "}\n");
		return;
	}
	struct base64_carry carry = {0};
	bad_entry_begin(out, origin, reason);
	bad_entry_continue(out, &carry, record);
	bad_entry_end(out, &carry);
}
