#include "dataplane/record/payload.h"

void payload_begin(
	struct buffer *saved, struct channel_address to, struct payload_format format,
	size_t size) {
	struct saved_payload header = {to, format, size};
	buffer_append(saved, &header, sizeof(header));
}

void payload_save(struct buffer *saved, struct channel_address to, struct payload payload) {
	payload_begin(saved, to, payload.format, payload.bytes.size);
	buffer_append(saved, payload.bytes.data, payload.bytes.size);
}

bool payload_load(struct weir_bytes *saved, struct channel_address *to, struct payload *payload) {
	struct saved_payload header;
	if (!bytes_read(saved, &header, sizeof(header)))
		return false;
	*to = header.to;
	*payload = (struct payload){header.format, {bytes_take(saved, header.size), header.size}};
	return payload->bytes.data != NULL;
}

static uint32_t list_records(struct weir_bytes bytes, struct weir_record *records) {
	const uint8_t *at = bytes.data;
	const uint8_t *end = at + bytes.size;
	uint32_t count = 0;
	for (; count < PAYLOAD_BATCH && at < end; count++) {
		const uint8_t *key = at + sizeof(struct record_sizes);
		if (key > end)
			return 0;
		// Read once, since another process can change a frame in shared memory.
		const struct record_sizes sizes = *(const volatile struct record_sizes *)at;
		if (end - key < sizes.key + sizes.value)
			return 0;
		records[count] = (struct weir_record){key, key + sizes.key, sizes.key, sizes.value};
		at = key + sizes.key + sizes.value;
	}
	return count;
}

static uint32_t long_record(struct weir_bytes bytes, struct weir_record *record) {
	struct long_record_sizes sizes;
	if (!bytes_read(&bytes, &sizes, sizeof(sizes)) ||
	    bytes.size != (uint64_t)sizes.key + sizes.value)
		return 0;
	const uint8_t *key = bytes.data;
	*record = (struct weir_record){key, key + sizes.key, sizes.key, sizes.value};
	return 1;
}

uint32_t
payload_list(uint16_t layout, struct weir_bytes bytes, struct weir_record records[PAYLOAD_BATCH]) {
	if (layout == LAYOUT_LISTED || layout == LAYOUT_PARTIALS)
		return list_records(bytes, records);
	if (layout == LAYOUT_FIRST || layout == LAYOUT_DESCRIPTION)
		return long_record(bytes, records);
	return 0;
}
