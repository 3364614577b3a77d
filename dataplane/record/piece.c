#include "dataplane/record/piece.h"

void piece_begin(
	struct buffer *saved, struct channel_address to, struct wire_shape shape, size_t size) {
	struct saved_piece header = {to, shape, size};
	buffer_append(saved, &header, sizeof(header));
}

void piece_save(struct buffer *saved, struct channel_address to, struct piece piece) {
	piece_begin(saved, to, piece.shape, piece.bytes.size);
	buffer_append(saved, piece.bytes.data, piece.bytes.size);
}

bool piece_load(struct weir_bytes *saved, struct channel_address *to, struct piece *piece) {
	struct saved_piece header;
	if (!bytes_read(saved, &header, sizeof(header)))
		return false;
	*to = header.to;
	*piece = (struct piece){header.shape, {bytes_take(saved, header.size), header.size}};
	return piece->bytes.data != NULL;
}

static uint32_t list_records(struct weir_bytes bytes, struct weir_record *records) {
	const uint8_t *at = bytes.data;
	const uint8_t *end = at + bytes.size;
	uint32_t count = 0;
	for (; count < PIECE_BATCH && at < end; count++) {
		const struct wire_sizes *sizes = (const struct wire_sizes *)at;
		const uint8_t *key = at + sizeof(*sizes);
		if (key > end || end - key < sizes->key + sizes->value)
			return 0;
		records[count] =
			(struct weir_record){key, key + sizes->key, sizes->key, sizes->value};
		at = key + sizes->key + sizes->value;
	}
	return count;
}

static uint32_t long_record(struct weir_bytes bytes, struct weir_record *record) {
	struct wire_long_sizes sizes;
	if (!bytes_read(&bytes, &sizes, sizeof(sizes)) ||
	    bytes.size != (uint64_t)sizes.key + sizes.value)
		return 0;
	const uint8_t *key = bytes.data;
	*record = (struct weir_record){key, key + sizes.key, sizes.key, sizes.value};
	return 1;
}

uint32_t
piece_list(uint16_t layout, struct weir_bytes bytes, struct weir_record records[PIECE_BATCH]) {
	if (layout == LAYOUT_LISTED || layout == LAYOUT_PARTIALS)
		return list_records(bytes, records);
	if (layout == LAYOUT_FIRST || layout == LAYOUT_DESCRIPTION)
		return long_record(bytes, records);
	return 0;
}
