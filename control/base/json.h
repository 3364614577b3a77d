// Helpers for JSON that weir wrote itself. What is absent reads as 0, false or "".
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Loops over an array, which may be NULL. Declares `item`, and its position as `item_index`. The
// inner loop runs once, and passes a `break` on to the outer one.
#define JSON_EACH(item, array) \
	for (size_t item##_index = 0, item##_open = 0; \
	     !item##_open && item##_index < json_array_size(array); item##_index++) \
		for (json_t * (item) = json_array_get(array, item##_index); \
		     (item##_open ^= 1) != 0;)

// Loops over the keys of an object, which may be NULL. Declares `key`.
#define JSON_EACH_KEY(key, object) \
	for (const char *(key) = json_object_iter_key(json_object_iter((json_t *)(object))); \
	     (key) != NULL; (key) = json_object_iter_key(json_object_iter_next( \
				    (json_t *)(object), json_object_key_to_iter(key))))

static inline uint64_t integer_at(const json_t *object, const char *key) {
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

static inline double number_at(const json_t *object, const char *key) {
	return json_number_value(json_object_get(object, key));
}

static inline bool true_at(const json_t *object, const char *key) {
	return json_is_true(json_object_get(object, key));
}

static inline const char *text_at(const json_t *object, const char *key) {
	const char *text = json_string_value(json_object_get(object, key));
	return text != NULL ? text : "";
}

static inline bool text_at_is(const json_t *object, const char *key, const char *text) {
	return strcmp(text_at(object, key), text) == 0;
}

static inline void set_integer(json_t *object, const char *key, uint64_t value) {
	json_object_set_new(object, key, json_integer((json_int_t)value));
}

static inline json_t *json_null_if_negative(int64_t number) {
	return number >= 0 ? json_integer(number) : json_null();
}

static inline json_t *json_null_unless_positive(double number) {
	return number > 0 ? json_real(number) : json_null();
}

// Nanoseconds as milliseconds, to the microsecond.
static inline json_t *json_milliseconds(uint64_t nanoseconds) {
	uint64_t microseconds = nanoseconds / 1000;
	return json_real((double)microseconds / 1000);
}

// Releases what `*place` held.
static inline void json_replace(json_t **place, json_t *value) {
	json_decref(*place);
	*place = value;
}
