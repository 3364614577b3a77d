// Puts each stage after its inputs, otherwise keeping the written order, and runs `prepare`.
#include "control/job/loader.h"

#include <stdio.h>
#include <string.h>

struct sorter {
	struct loader *loader;
	const struct stage_spec *written;
	struct stage_spec *sorted;
	uint32_t sorted_count;
	struct weir_stage *placed[STAGES_MAX]; // by written position; NULL until sorted
	uint32_t path[STAGES_MAX];             // the stages being visited, each reading the next
};

static int reject_cycle(const struct sorter *sorter, uint32_t start, uint32_t depth) {
	char text[768];
	const struct stage_spec *first = &sorter->written[sorter->path[start]];
	size_t used = snprintf(text, sizeof(text), "%s", first->stage.info.name);
	for (uint32_t i = depth; i-- > start && used < sizeof(text);)
		used += snprintf(
			text + used, sizeof(text) - used, " -> %s",
			sorter->written[sorter->path[i]].stage.info.name);
	return weir_reject(
		sorter->loader->error, "%s: the stages form a cycle: %s", first->from->origin,
		text);
}

static int visit(struct sorter *sorter, uint32_t position, uint32_t depth) {
	if (sorter->placed[position] != NULL)
		return 0;
	for (uint32_t i = 0; i < depth; i++)
		if (sorter->path[i] == position)
			return reject_cycle(sorter, i, depth);
	sorter->path[depth] = position;
	struct stage_spec spec = sorter->written[position];
	uint32_t count = doc_count(&(struct doc_node){.first = (struct doc_node *)spec.from});
	struct weir_input *inputs = loader_alloc(sorter->loader, count, sizeof(*inputs));
	if (inputs == NULL)
		return -1;
	for (const struct doc_node *name = spec.from; name != NULL; name = name->next) {
		uint32_t input = 0;
		if (loader_find_entry(sorter->loader, "stage", name->text, name->origin, &input) ==
		            NULL ||
		    visit(sorter, input, depth + 1) < 0)
			return -1;
		inputs[spec.stage.info.input_count++].stage = sorter->placed[input];
	}
	spec.stage.info.inputs = inputs;
	spec.stage.info.index = sorter->sorted_count;
	sorter->placed[position] = &sorter->loader->job->stages[sorter->sorted_count];
	sorter->sorted[sorter->sorted_count++] = spec;
	return 0;
}

// Comes before `prepare`, so that an operator can count on the inputs that its traits promise.
static int check_inputs(const struct stage_spec *spec, struct weir_error *error) {
	const struct weir_stage *stage = &spec->stage;
	const struct weir_stage_info *info = &stage->info;
	bool source = stage->traits & WEIR_SOURCE;
	if (source && (spec->from != NULL || spec->keys[KEY_EXCHANGE].origin != NULL))
		return weir_reject(
			error, "%s: stage %s: %s is a source and takes no \"%s\"",
			spec->from != NULL ? spec->from->origin : spec->keys[KEY_EXCHANGE].origin,
			info->name, info->op->name, spec->from != NULL ? "from" : "exchange");
	if (!source && spec->from == NULL)
		return weir_reject_option(
			stage, NULL, error, "%s needs \"from\", the stage to read", info->op->name);
	for (uint32_t i = 0; i < info->input_count; i++) {
		const struct weir_stage *input = info->inputs[i].stage;
		if (input->traits & WEIR_SINK)
			return weir_reject_option(
				stage, NULL, error,
				"cannot read from %s: %s is a sink and has no output",
				input->info.name, input->info.op->name);
	}
	return 0;
}

int graph_sort(struct loader *loader, struct stage_spec *specs, uint32_t count) {
	struct job *job = loader->job;
	struct sorter sorter = {loader, specs, loader_alloc(loader, count, sizeof(*specs))};
	job->stages = loader_alloc(loader, count, sizeof(*job->stages));
	if (sorter.sorted == NULL || job->stages == NULL)
		return -1;
	for (uint32_t i = 0; i < count; i++)
		if (visit(&sorter, i, 0) < 0)
			return -1;
	memcpy(specs, sorter.sorted, count * sizeof(*specs));
	for (uint32_t i = 0; i < count; i++) {
		if (check_inputs(&specs[i], loader->error) < 0)
			return -1;
		// Only counted stages are released, so `release` never comes without `prepare`.
		struct weir_stage *stage = &job->stages[job->stage_count++];
		*stage = specs[i].stage;
		for (uint32_t input = 0; input < stage->info.input_count; input++)
			stage_widen_records(
				stage, stage->info.inputs[input].stage->info.record_max);
		if (STAGE_CALL(stage, prepare, loader->error) < 0)
			return -1;
	}
	return 0;
}
