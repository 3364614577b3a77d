#include "dataplane/record/assembly.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

// Records up to this size use a buffer that the channel keeps, and need no reservation.
#define SMALL_RECORD (32 * KIB)
#define DESCRIPTION_MAX (16 * MIB)

static void swap(struct buffer *a, struct buffer *b) {
	struct buffer was_a = *a;
	*a = *b;
	*b = was_a;
}

static enum assembly_step
start(struct assembly *assembly, struct assembly_budget *budget, struct payload payload,
      struct weir_error *error) {
	struct long_record_sizes sizes;
	bool description = format_is(payload.format, LAYOUT_DESCRIPTION);
	if (assembly->size != 0 || !bytes_read(&payload.bytes, &sizes, sizeof(sizes)) ||
	    (uint64_t)sizes.key + sizes.value >
	            (description ? DESCRIPTION_MAX : budget->record_max))
		return weir_fail(error, "a long record starts where it cannot, or is too long");
	size_t size = sizeof(sizes) + sizes.key + sizes.value;
	if (size > SMALL_RECORD) {
		if (budget->reserved > budget->record_max + sizeof(sizes))
			return ASSEMBLY_NO_ROOM;
		budget->reserved += size;
		if (budget->spare.capacity > assembly->bytes.capacity)
			swap(&budget->spare, &assembly->bytes);
	}
	if (buffer_extend(&assembly->bytes, size) == NULL)
		return error_no_memory(error);
	assembly->bytes.size = 0;
	assembly->size = size;
	assembly->layout = payload.format.key_size;
	return ASSEMBLY_TAKEN;
}

enum assembly_step assembly_add(
	struct assembly *assembly, struct assembly_budget *budget, struct payload payload,
	struct weir_error *error) {
	if (!format_is(payload.format, LAYOUT_MORE)) {
		enum assembly_step step = start(assembly, budget, payload, error);
		if (step != ASSEMBLY_TAKEN)
			return step;
	}
	if (payload.bytes.size > assembly->size - assembly->bytes.size)
		return weir_fail(error, "a fragment runs past the end of its record");
	buffer_append(&assembly->bytes, payload.bytes.data, payload.bytes.size);
	return ASSEMBLY_TAKEN;
}

void assembly_clear(struct assembly *assembly, struct assembly_budget *budget) {
	assembly->bytes.size = 0;
	if (assembly->size > SMALL_RECORD) {
		budget->reserved -= assembly->size;
		if (assembly->bytes.capacity > budget->spare.capacity)
			swap(&budget->spare, &assembly->bytes);
		if (assembly->bytes.capacity > 2 * SMALL_RECORD)
			buffer_free(&assembly->bytes);
	}
	assembly->size = 0;
}
