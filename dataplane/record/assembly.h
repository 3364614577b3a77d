// Puts a record that spans frames back together. Its whole length is reserved at the first
// fragment, so that later ones can be copied out and their credit returned at once.
#pragma once

#include "dataplane/record/payload.h"

// Shared by a gate's channels. It always has room for two records of the largest size.
struct assembly_budget {
	uint32_t record_max;
	uint64_t reserved;
	struct buffer spare; // the last large buffer, reused to avoid page faults
};

struct assembly {
	struct buffer bytes; // a long_record_sizes, the key and the value
	size_t size;         // when complete; 0 if no record is under way
	enum payload_layout layout;
};

enum assembly_step { ASSEMBLY_FAILED = -1, ASSEMBLY_TAKEN, ASSEMBLY_NO_ROOM };

// For a payload of LAYOUT_FIRST, LAYOUT_DESCRIPTION or LAYOUT_MORE.
enum assembly_step assembly_add(
	struct assembly *assembly, struct assembly_budget *budget, struct payload payload,
	struct weir_error *error);

static inline bool assembly_complete(const struct assembly *assembly) {
	return assembly->size != 0 && assembly->bytes.size == assembly->size;
}

// Call this once the complete record has been processed.
void assembly_clear(struct assembly *assembly, struct assembly_budget *budget);

// What has arrived so far, as one payload.
static inline struct payload assembly_payload(const struct assembly *assembly) {
	return (struct payload){layout_format(assembly->layout), buffer_bytes(&assembly->bytes)};
}
