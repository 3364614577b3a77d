#include "dataplane/format/description.h"

#include "dataplane/base/error.h"
#include "dataplane/format/text.h"

#include <endian.h>

static const char magic[6] = "weir/1";

// The key's name follows, and the value's name takes the rest.
struct head {
	char magic[sizeof(magic)];
	uint8_t content;
	uint8_t key_kind;
	uint32_t key_name_size; // little-endian
};

void description_encode(const struct description *description, struct buffer *bytes) {
	struct head head = {
		.content = description->content,
		.key_kind = description->key_kind,
		.key_name_size = htole32(description->key_name.size),
	};
	memcpy(head.magic, magic, sizeof(magic));
	buffer_append(bytes, &head, sizeof(head));
	buffer_append(bytes, description->key_name.data, description->key_name.size);
	buffer_append(bytes, description->value_name.data, description->value_name.size);
}

struct description description_decode(struct weir_bytes bytes) {
	struct head head;
	if (!bytes_read(&bytes, &head, sizeof(head)) ||
	    memcmp(head.magic, magic, sizeof(magic)) != 0 || head.content >= CONTENT_COUNT ||
	    head.key_kind >= KEY_KIND_COUNT || le32toh(head.key_name_size) > bytes.size)
		return (struct description){
			CONTENT_OPAQUE, KEY_BINARY, text_of("key"), text_of("value")};
	size_t size = le32toh(head.key_name_size);
	struct weir_bytes key_name = {bytes_take(&bytes, size), size};
	return (struct description){head.content, head.key_kind, key_name, bytes};
}

int description_of_columns(
	const char *key, const char *value, struct buffer *bytes, struct weir_error *error) {
	if (value == NULL)
		return weir_fail(error, "the value's column needs a name");
	const struct description description = {
		CONTENT_PAIRS, key != NULL ? KEY_TEXT : KEY_NONE, text_of(key != NULL ? key : ""),
		text_of(value)};
	description_encode(&description, bytes);
	return bytes->failed ? error_no_memory(error) : 0;
}

int weir_describe_columns(struct weir_task *task, const char *key, const char *value) {
	struct buffer bytes = {0};
	int result = description_of_columns(key, value, &bytes, weir_task_error(task));
	if (result == 0)
		result = weir_describe(task, buffer_bytes(&bytes));
	buffer_free(&bytes);
	return result;
}
