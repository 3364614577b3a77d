#include "dataplane/format/schema.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"

#include <endian.h>

static const char magic[6] = "weir/1";

// The start of an encoded schema. After it come the key's name, and then the value's name up to the
// end.
struct head {
	char magic[sizeof(magic)];
	uint8_t content;
	uint8_t key_kind;
	uint32_t key_name_size; // little-endian
};

void schema_encode(const struct schema *schema, struct buffer *bytes) {
	struct head head = {
		.content = schema->content,
		.key_kind = schema->key_kind,
		.key_name_size = htole32(schema->key_name.size),
	};
	memcpy(head.magic, magic, sizeof(magic));
	buffer_append(bytes, &head, sizeof(head));
	buffer_append(bytes, schema->key_name.data, schema->key_name.size);
	buffer_append(bytes, schema->value_name.data, schema->value_name.size);
}

struct schema schema_decode(struct weir_bytes bytes) {
	struct head head;
	if (!bytes_read(&bytes, &head, sizeof(head)) ||
	    memcmp(head.magic, magic, sizeof(magic)) != 0 || head.content >= CONTENT_COUNT ||
	    head.key_kind >= KEY_KIND_COUNT || le32toh(head.key_name_size) > bytes.size)
		return (struct schema){
			CONTENT_OPAQUE, KEY_BINARY, text_of("key"), text_of("value")};
	size_t size = le32toh(head.key_name_size);
	struct weir_bytes key_name = {bytes_take(&bytes, size), size};
	return (struct schema){head.content, head.key_kind, key_name, bytes};
}

int schema_of_columns(
	const char *key, const char *value, struct buffer *bytes, struct weir_error *error) {
	if (value == NULL)
		return weir_fail(error, "the value's column needs a name");
	const struct schema schema = {
		CONTENT_PAIRS, key != NULL ? KEY_TEXT : KEY_NONE, text_of(key != NULL ? key : ""),
		text_of(value)};
	schema_encode(&schema, bytes);
	return bytes->failed ? error_no_memory(error) : 0;
}

int weir_describe_columns(struct weir_task *task, const char *key, const char *value) {
	struct buffer bytes = {0};
	int result = schema_of_columns(key, value, &bytes, weir_task_error(task));
	if (result == 0)
		result = weir_describe(task, buffer_bytes(&bytes));
	buffer_free(&bytes);
	return result;
}
