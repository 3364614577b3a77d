#include "dataplane/graph/stage.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct weir_stage_info *weir_stage_info(const struct weir_stage *stage) {
	return &stage->info;
}

uint32_t weir_stage_node(const struct weir_stage *stage, uint32_t task) {
	return stage->places[task].node;
}

bool weir_stage_is_here(const struct weir_stage *stage, uint32_t task) {
	return stage->here == EVERY_NODE || stage->here == stage->places[task].node;
}

bool stage_runs_on(const struct weir_stage *stage, uint32_t node) {
	for (uint32_t task = 0; task < stage->info.parallelism; task++)
		if (stage->places[task].node == node)
			return true;
	return false;
}

void stage_widen_records(struct weir_stage *stage, uint64_t size) {
	// A record and its framing must fit in 32 bits.
	stage->info.record_max = clamp_u64(size, stage->info.record_max, UINT32_MAX - MIB);
}

void weir_stage_add_traits(struct weir_stage *stage, unsigned traits) {
	stage->traits |= traits;
}

void weir_stage_combine(struct weir_stage *stage, enum weir_combining when, uint64_t window) {
	stage->combining = when;
	stage->combining_window = window;
}

void weir_stage_limit_tasks(struct weir_stage *stage, uint32_t most) {
	stage->tasks_max = most;
}

void weir_stage_set_data(struct weir_stage *stage, void *data) {
	stage->data = data;
}

void *weir_stage_data(const struct weir_stage *stage) {
	return stage->data;
}

int weir_stage_fact(
	struct weir_stage *stage, bool shared, const char *name, const char *value,
	struct weir_error *error) {
	size_t name_size = strlen(name) + 1;
	size_t value_size = strlen(value) + 1;
	struct stage_fact *fact = malloc(sizeof(*fact) + name_size + value_size);
	if (fact == NULL)
		return error_no_memory(error);
	memcpy(fact->name, name, name_size);
	fact->value = memcpy(fact->name + name_size, value, value_size);
	fact->shared = shared;
	fact->next = stage->facts;
	stage->facts = fact;
	return 0;
}

void stage_abandon(const struct weir_stage *stage) {
	((struct weir_stage *)stage)->abandoned = true;
}

int stage_outcome(
	const struct weir_stage *stage, const char *callback, int result,
	struct weir_error *error) {
	if (result < 0 && error->text[0] == '\0')
		weir_fail(
			error, "`%s` of operator %s failed and gave no reason", callback,
			stage->info.op->name);
	return result < 0 ? -1 : 0;
}

void stage_release(struct weir_stage *stage) {
	if (stage->info.op != NULL && stage->info.op->release != NULL)
		stage->info.op->release(stage);
	buffer_free(&stage->expected_output);
	while (stage->facts != NULL) {
		struct stage_fact *fact = stage->facts;
		stage->facts = fact->next;
		free(fact);
	}
}

static const struct option_value *option_named(const struct weir_stage *stage, const char *name) {
	static const struct option_value absent;
	const struct weir_option *options = stage->info.op->options;
	for (size_t i = 0; name != NULL && options != NULL && options[i].name != NULL; i++)
		if (strcmp(options[i].name, name) == 0)
			return &stage->options[i];
	return &absent;
}

bool weir_option_given(const struct weir_stage *stage, const char *name) {
	return option_named(stage, name)->origin != NULL;
}

const char *weir_option_text(const struct weir_stage *stage, const char *name) {
	return option_named(stage, name)->text;
}

int64_t weir_option_integer(const struct weir_stage *stage, const char *name) {
	return option_named(stage, name)->integer;
}

double weir_option_number(const struct weir_stage *stage, const char *name) {
	return option_named(stage, name)->number;
}

const struct weir_pair *weir_option_pairs(const struct weir_stage *stage, const char *name) {
	static const struct weir_pair none;
	const struct weir_pair *pairs = option_named(stage, name)->pairs;
	return pairs != NULL ? pairs : &none;
}

int weir_reject_option(
	const struct weir_stage *stage, const char *name, struct weir_error *error,
	const char *format, ...) {
	char text[sizeof(error->text)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	origin where = option_named(stage, name)->origin;
	return weir_reject(
		error, "%s: stage %s: %s", where ? where : stage->origin, stage->info.name, text);
}

int stage_blame_option(const struct weir_stage *stage, const char *name, struct weir_error *error) {
	return weir_reject_option(stage, name, error, "%s", error->text);
}

void stage_free_data(struct weir_stage *stage) {
	free(stage->data);
}
