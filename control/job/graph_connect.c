// With every stage's traits known: places the tasks, picks the exchanges and checks the whole.
#include "control/job/loader.h"
#include "dataplane/operators/synthetic.h"

#include <inttypes.h>
#include <string.h>

// What a stage inherits from the stages upstream of it, or has itself.
struct lineage {
	const struct weir_stage *ordered;
	const struct weir_stage *endless;
	// A stage that would emit only at the end of an endless input.
	const struct weir_stage *blocked;
	bool is_read;
	bool has_keys;     // a stage set the keys, and later stages only passed them on
	bool has_trailers; // its output records have trailers
};

static int
list_nodes(struct loader *loader, const struct stage_spec *spec, uint32_t *nodes, uint32_t *count) {
	*count = 0;
	for (const struct doc_node *name = spec->nodes; name != NULL; name = name->next)
		if (loader_find_entry(
			    loader, "node", name->text, name->origin, &nodes[(*count)++]) == NULL)
			return -1;
	for (; spec->nodes == NULL && *count < loader->job->node_count; ++*count)
		nodes[*count] = *count;
	return 0;
}

static int choose_parallelism(
	struct weir_stage *stage, const struct option_value *given, uint32_t workers,
	const struct weir_stage *ordered, struct weir_error *error) {
	bool single = ordered != NULL || (stage->traits & WEIR_ONE_TASK);
	uint32_t fallback = single ? 1 : min_u64(workers, PARALLELISM_MAX);
	stage->info.parallelism = given->origin != NULL ? given->integer : fallback;
	if (stage->tasks_max != 0)
		stage->info.parallelism = min_u64(stage->info.parallelism, stage->tasks_max);
	if (!single || stage->info.parallelism == 1)
		return 0;
	if (ordered != NULL)
		return weir_reject(
			error,
			"%s: stage %s: parallelism must be 1 to keep the records of %s in order",
			given->origin, stage->info.name, ordered->info.name);
	return weir_reject(
		error, "%s: stage %s: parallelism must be 1, as this %s cannot run in parallel",
		given->origin, stage->info.name, stage->info.op->name);
}

// Assigns tasks round-robin: to every node's first worker, then to every second worker, and so on.
static int place_tasks(
	struct loader *loader, const struct stage_spec *spec, struct weir_stage *stage,
	const struct weir_stage *ordered) {
	const struct node *all = loader->job->nodes;
	uint32_t nodes[NODES_MAX];
	uint32_t count = 0;
	uint32_t workers = 0;
	if (list_nodes(loader, spec, nodes, &count) < 0)
		return -1;
	for (uint32_t i = 0; i < count; i++)
		workers += all[nodes[i]].worker_count;
	if (choose_parallelism(
		    stage, &spec->keys[KEY_PARALLELISM], workers, ordered, loader->error) < 0)
		return -1;
	uint32_t tasks = stage->info.parallelism;
	stage->places = loader_alloc(loader, tasks, sizeof(*stage->places));
	if (stage->places == NULL)
		return -1;
	uint32_t task = 0;
	for (uint32_t worker = 0; worker < NODE_WORKERS_MAX; worker++)
		for (uint32_t i = 0; i < count && task < tasks; i++)
			if (worker < all[nodes[i]].worker_count)
				stage->places[task++] = (struct task_place){nodes[i], worker};
	for (; task < tasks; task++)
		stage->places[task] = stage->places[task - workers];
	return 0;
}

static enum weir_exchange default_exchange(
	const struct weir_stage *from, const struct weir_stage *to,
	const struct lineage *lineages) {
	if ((to->traits & WEIR_KEYED) || (from->traits & WEIR_SETS_KEYS))
		return WEIR_HASH;
	uint32_t tasks = to->info.parallelism;
	bool alike = from->info.parallelism == tasks &&
		memcmp(from->places, to->places, tasks * sizeof(*to->places)) == 0;
	if (alike)
		return WEIR_FORWARD;
	// Rebalancing would let a key's later record overtake an earlier one in another task.
	return to->flags.reads_trailers && lineages[from->info.index].has_keys ? WEIR_HASH
									       : WEIR_REBALANCE;
}

static int choose_exchanges(
	const struct option_value *given, struct weir_stage *stage, const struct lineage *lineages,
	uint64_t *channels, struct weir_error *error) {
	const struct weir_stage_info *info = &stage->info;
	for (uint32_t i = 0; i < info->input_count; i++) {
		struct weir_input *input = (struct weir_input *)&info->inputs[i];
		const struct weir_stage_info *from = &input->stage->info;
		input->exchange = given->origin != NULL
			? (enum weir_exchange)given->integer
			: default_exchange(input->stage, stage, lineages);
		if ((stage->traits & WEIR_KEYED) && input->exchange != WEIR_HASH)
			return weir_reject(
				error,
				"%s: stage %s: %s needs all records of a key in one task, so its "
				"exchange must be hash",
				given->origin, info->name, info->op->name);
		if (input->exchange == WEIR_FORWARD && from->parallelism != info->parallelism)
			return weir_reject(
				error,
				"%s: stage %s: forward needs equal parallelism, but it has %u and "
				"%s has %u",
				given->origin, info->name, info->parallelism, from->name,
				from->parallelism);
		// A combiner runs in the sender, where the values still have their trailers.
		if (lineages[from->index].has_trailers && !(stage->traits & WEIR_KEYS_ONLY))
			stage->combining = WEIR_COMBINE_NEVER;
		*channels += (uint64_t)info->parallelism *
			(input->exchange == WEIR_FORWARD ? 1 : from->parallelism);
	}
	if (*channels > CHANNELS_MAX)
		return weir_reject_option(
			stage, NULL, error,
			"brings the job to %" PRIu64
			" channels, and the limit is %d; lower the parallelism",
			*channels, CHANNELS_MAX);
	return 0;
}

static void trace(const struct weir_stage *stage, struct lineage *lineages) {
	struct lineage *own = &lineages[stage->info.index];
	own->ordered = stage->traits & WEIR_ORDERED ? stage : NULL;
	own->endless = stage->traits & WEIR_ENDLESS ? stage : NULL;
	own->has_keys =
		stage->flags.adds_trailers || (stage->traits & (WEIR_SETS_KEYS | WEIR_KEYED));
	own->has_trailers = stage->flags.adds_trailers && stage->flags.feeds_trailer_reader;
	for (uint32_t i = 0; i < stage->info.input_count; i++) {
		struct lineage *input = &lineages[stage->info.inputs[i].stage->info.index];
		input->is_read = true;
		own->has_keys |= input->has_keys && (stage->traits & WEIR_PASSES);
		own->has_trailers |= input->has_trailers && stage->flags.reads_trailers;
		own->ordered = input->ordered != NULL ? input->ordered : own->ordered;
		own->endless = input->endless != NULL ? input->endless : own->endless;
		own->blocked = own->blocked != NULL ? own->blocked : input->blocked;
	}
	if (own->endless != NULL && own->blocked == NULL && (stage->traits & WEIR_EMITS_AT_END))
		own->blocked = stage;
}

static int check_stage(
	const struct weir_stage *stage, const struct lineage *lineage, struct weir_error *error) {
	if (!(stage->traits & WEIR_SINK) && !lineage->is_read)
		return weir_reject_option(
			stage, NULL, error,
			"nothing reads its output; name it in another stage's \"from\"");
	if ((stage->traits & WEIR_NO_REPLAY) && stage->info.checkpoints)
		return weir_reject_option(
			stage, NULL, error,
			"this %s cannot be rolled back, so the job cannot have checkpoints",
			stage->info.op->name);
	if ((stage->traits & WEIR_COMMITS) && lineage->endless != NULL && !stage->info.checkpoints)
		return weir_reject_option(
			stage, NULL, error,
			"its output would never appear, as %s is endless and there are no "
			"checkpoints; set checkpoint.interval and checkpoint.dir",
			lineage->endless->info.name);
	return 0;
}

// Tells a stage's inputs what it needs of their records. The stages after it have done so already.
static void tell_inputs(struct job *job, struct weir_stage *stage) {
	const bool passes = stage->traits & WEIR_PASSES;
	const bool keys_only = stage->traits & WEIR_KEYS_ONLY;
	if (passes && keys_only)
		stage->flags.reads_trailers = stage->flags.feeds_trailer_reader;
	const bool plain = !stage->flags.reads_trailers || stage->flags.feeds_plain_reader ||
		(stage->traits & WEIR_KEYED);
	const bool uses_values = !keys_only || (passes && stage->info.values_used);
	const bool sums = (stage->traits & WEIR_NUMBERS) || (passes && stage->info.values_summed);
	for (uint32_t i = 0; i < stage->info.input_count; i++) {
		struct weir_stage *from = &job->stages[stage->info.inputs[i].stage->info.index];
		from->flags.feeds_trailer_reader |= stage->flags.reads_trailers;
		from->flags.feeds_plain_reader |= plain;
		from->flags.feeds_reader_without_nulls |= !stage->flags.reads_null_marks;
		from->info.values_used |= uses_values;
		from->info.values_summed |= uses_values && sums;
	}
}

// Notes in the job if a sink waits for results that come only at the end of an endless input.
static void
check_ends(struct job *job, const struct weir_stage *stage, const struct lineage *lineages) {
	const struct weir_stage *blocked = lineages[stage->info.index].blocked;
	const struct weir_stage *source =
		blocked != NULL ? lineages[blocked->info.index].endless : NULL;
	if (source == NULL || !(stage->traits & WEIR_SINK) || stage->info.op == &discard_operator ||
	    job->never_emits.text[0] != '\0')
		return;
	bool has_window =
		option_find(blocked->info.op->options, &(struct nearest){.typed = "window"}) >= 0;
	weir_reject_option(
		blocked, NULL, &job->never_emits,
		"%s gives its results when its input ends, but %s is endless, so they would never "
		"reach %s; %smake the source end (`bounded: true` for read-kafka, `records` for "
		"generate)",
		blocked->info.op->name, source->info.name, stage->info.name,
		has_window ? "set `window`, such as `window: 1m`, for results at intervals, or "
			   : "");
}

int graph_connect(struct loader *loader, const struct stage_spec *specs) {
	struct job *job = loader->job;
	struct lineage lineages[STAGES_MAX] = {0};
	uint64_t channels = 0;
	for (uint32_t i = job->stage_count; i-- > 0;)
		tell_inputs(job, &job->stages[i]);
	for (uint32_t i = 0; i < job->stage_count; i++) {
		struct weir_stage *stage = &job->stages[i];
		trace(stage, lineages);
		check_ends(job, stage, lineages);
		if (place_tasks(loader, &specs[i], stage, lineages[i].ordered) < 0 ||
		    choose_exchanges(
			    &specs[i].keys[KEY_EXCHANGE], stage, lineages, &channels,
			    loader->error) < 0)
			return -1;
	}
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (check_stage(&job->stages[i], &lineages[i], loader->error) < 0)
			return -1;

	return 0;
}
