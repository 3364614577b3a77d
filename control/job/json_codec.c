#include "control/job/json_codec.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "dataplane/base/units.h"

#include <math.h>

static bool is_used(const struct json_field *field, const void *variant) {
	return field->variants == 0 || (field->variants >> *(const uint32_t *)variant & 1) != 0;
}

static bool is_empty(const struct json_field *field, const char *member) {
	if (field->type == AS_STRUCT)
		return is_empty(field->fields, member + field->fields->offset);
	const uint64_t empty = field->is_time ? NEVER : 0;
	return memcmp(member, &empty, field->type == AS_CHAR_ARRAY ? 1 : field->size) == 0;
}

static json_t *encode_array(const uint64_t *numbers, size_t count) {
	json_t *array = json_array();
	for (size_t i = 0; i < count; i++)
		if (json_array_append_new(array, json_integer((json_int_t)numbers[i])) < 0)
			json_replace(&array, NULL);
	return array;
}

static json_t *encode_member(const struct json_field *field, const void *member) {
	switch (field->type) {
	case AS_BOOL:
		return json_boolean(*(const bool *)member);
	case AS_U32:
		return field->names != NULL ? json_string(field->names[*(const uint32_t *)member])
					    : json_integer(*(const uint32_t *)member);
	case AS_U64:
		return field->is_time ? json_milliseconds(*(const uint64_t *)member)
				      : json_integer(*(const json_int_t *)member);
	case AS_U64_ARRAY:
		return encode_array(member, field->size / sizeof(uint64_t));
	case AS_CHAR_ARRAY:
		return json_from_text(member);
	case AS_STRING:
		return json_from_text(*(const char *const *)member);
	case AS_STAGE:
		return json_string((*(const struct weir_stage *const *)member)->info.name);
	case AS_JSON:
		return json_incref(*(json_t *const *)member);
	default:
		return json_encode(field->fields, member);
	}
}

json_t *json_encode(const struct json_field *fields, const void *from) {
	json_t *object = json_object();
	for (const struct json_field *field = fields; field->key != NULL; field++) {
		const char *member = (const char *)from + field->offset;
		if (!is_used(field, (const char *)from + fields->offset))
			continue;
		const bool empty = field->presence != FIELD_REQUIRED && is_empty(field, member);
		if (empty && field->presence == OMITTED_IF_EMPTY)
			continue;
		json_t *value = empty ? json_null() : encode_member(field, member);
		if ((*field->key == '\0' ? json_object_update_new(object, value)
		                         : json_object_set_new(object, field->key, value)) < 0)
			json_replace(&object, NULL);
	}
	return object;
}

static bool decode_number(const json_t *value, uint64_t *number) {
	*number = json_integer_value(value);
	return json_is_integer(value) && *number <= INT64_MAX;
}

static bool decode_time(const json_t *value, uint64_t *time) {
	const double microseconds = json_number_value(value) * 1000;
	*time = (uint64_t)llround(microseconds) * MICROSECOND;
	return json_is_number(value) && microseconds >= 0;
}

static bool decode_enum(const char *text, const char *const *names, uint32_t *index) {
	for (*index = 0; text != NULL && names[*index] != NULL; ++*index)
		if (strcmp(names[*index], text) == 0)
			return true;
	return false;
}

static bool
decode_member(const struct json_field *field, json_t *value, const struct job *job, void *member) {
	const char *text = json_string_value(value);
	uint64_t number = 0;
	switch (field->type) {
	case AS_BOOL:
		*(bool *)member = json_is_true(value);
		return json_is_boolean(value);
	case AS_U32:
		if (field->names != NULL)
			return decode_enum(text, field->names, member);
		return decode_number(value, &number) && (*(uint32_t *)member = number) == number;
	case AS_U64:
		return field->is_time ? decode_time(value, member) : decode_number(value, member);
	case AS_U64_ARRAY:
		// An operator may count below zero, so these keep all their 64 bits.
		for (size_t i = 0; i < field->size / sizeof(uint64_t); i++) {
			if (!json_is_integer(json_array_get(value, i)))
				return false;
			((uint64_t *)member)[i] = json_integer_value(json_array_get(value, i));
		}
		return true;
	case AS_CHAR_ARRAY:
		return text != NULL &&
			(size_t)snprintf(member, field->size, "%s", text) < field->size;
	case AS_STRING:
		return (*(const char **)member = text) != NULL;
	case AS_STAGE:
		return text != NULL &&
			(*(const struct weir_stage **)member = job_stage(job, text)) != NULL;
	default:
		return (*(json_t **)member = value) != NULL && json_typeof(value) == field->subtree;
	}
}

int json_decode(
	const struct json_field *fields, json_t *object, const struct job *job, void *into,
	struct weir_error *error) {
	for (const struct json_field *field = fields; field->key != NULL; field++) {
		void *member = (char *)into + field->offset;
		const bool flat = *field->key == '\0';
		json_t *value = json_object_get(object, flat ? field->fields->key : field->key);
		if (!is_used(field, (const char *)into + fields->offset))
			continue;
		if (field->presence != FIELD_REQUIRED && (value == NULL || json_is_null(value))) {
			if (field->is_time)
				*(uint64_t *)member = NEVER;
		} else if (field->type == AS_STRUCT) {
			if (json_decode(field->fields, flat ? object : value, job, member, error) <
			    0)
				return -1;
		} else if (!decode_member(field, value, job, member)) {
			return weir_fail(
				error, "its field `%s` is %s", field->key,
				value == NULL ? "missing" : "invalid");
		}
	}
	return 0;
}
