// Converts structs to and from JSON objects. One table of fields drives both directions, and
// decoding checks that each key is there and that its value has the member's type and range.
#pragma once

#include "control/job/job.h"

enum json_field_type {
	AS_BOOL,
	AS_U32, // or an enum
	AS_U64,
	AS_U64_ARRAY,
	AS_CHAR_ARRAY,
	AS_STRING,
	AS_STAGE, // by its name
	AS_JSON,  // a subtree that is left as it is
	AS_STRUCT,
};

// A member is empty if it is zero, NULL, "" or a time of NEVER, and a struct if its first field is.
// Unless the field is required, an absent key and a null both decode as empty.
enum json_presence { FIELD_REQUIRED, OMITTED_IF_EMPTY, NULL_IF_EMPTY };

// A table of fields ends with a NULL key.
struct json_field {
	const char *key; // "" puts a struct's fields directly into the enclosing object
	size_t offset;
	size_t size;
	enum json_field_type type;
	enum json_presence presence;
	const struct json_field *fields; // of a struct
	const char *const *names;        // of an enum's values, ending with NULL
	bool is_time;                    // nanoseconds in the struct, milliseconds in JSON
	json_type subtree;               // what an AS_JSON must be; an object by default
	// If not 0, the table's first field is an enum that tells variants of the struct apart, and
	// this has a bit for each of its values that uses this field.
	uint32_t variants;
};

// The offset, size and type of a member of `struct tag`.
#define MEMBER(tag, member) \
	offsetof(struct tag, member), sizeof(typeof(((struct tag *)0)->member)), \
		_Generic(((struct tag *)0)->member, bool: AS_BOOL, uint32_t: AS_U32, \
		         uint64_t: AS_U64, uint64_t *: AS_U64_ARRAY, char *: AS_CHAR_ARRAY, \
		         const char *: AS_STRING, const struct weir_stage *: AS_STAGE, \
		         json_t *: AS_JSON, default: AS_STRUCT)

// The object shares the struct's subtrees. NULL when out of memory.
json_t *json_encode(const struct json_field *fields, const void *from);
// Fills a zeroed struct, whose strings and subtrees then point into `object`. Keys that the table
// lacks are ignored. `job` may be NULL if no field is a stage.
int json_decode(
	const struct json_field *fields, json_t *object, const struct job *job, void *into,
	struct weir_error *error);
