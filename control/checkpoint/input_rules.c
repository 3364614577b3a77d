#include "control/checkpoint/input_rules.h"

#include "control/checkpoint/savepoint.h"

enum input_rules input_rules_of(const struct manifest *manifest) {
	return manifest->id != 0 && manifest->input_rules <= INPUT_RULES_FIRST
		? INPUT_RULES_FIRST
		: INPUT_RULES_CURRENT;
}

void input_rules_choose(struct job *job, const char *from, bool fresh) {
	bool parses_text = false;
	for (uint32_t i = 0; i < job->stage_count; i++)
		parses_text |= job->stages[i].flags.parses_text;
	if (!parses_text)
		return;
	// The coordinator reads the same record later, and reports any error. If this node has
	// chosen wrongly, input_rules_check refuses the start.
	struct weir_error ignored;
	struct checkpoint_log log = {0};
	if (from != NULL)
		savepoint_open(from, &log.storage, &log.record, &ignored);
	else if (
		!fresh && job->settings.checkpoint.dir != NULL &&
		(log.storage = checkpoint_log_storage_open(job, &ignored)) != NULL)
		checkpoint_log_load(&log, &ignored);
	job->input_rules = input_rules_of(&log.record.checkpoint);
	json_decref(log.record.json);
	if (log.storage != NULL)
		log.storage->ops->free(log.storage);
}

int input_rules_check(
	const struct job *job, uint32_t node, const struct manifest *manifest,
	struct weir_error *error) {
	static const char *const names[] = {
		[INPUT_RULES_FIRST] = "version 0.1.0", [INPUT_RULES_CURRENT] = "this version"};
	const enum input_rules needed = input_rules_of(manifest);
	if (job->input_rules == INPUT_RULES_UNSET || job->input_rules == needed)
		return 0;
	// The first node writes its rules into the checkpoints, even if it reads no input itself.
	EACH_STAGE (stage, job)
		if (stage->flags.parses_text && (node == 0 || stage_runs_on(stage, node)))
			return weir_reject(
				error,
				"stage %s would follow the input rules of %s, but the run has "
			        "those of "
				"%s; give every node the same --fresh or --from, and let each read "
				"checkpoint.dir and the savepoint",
				stage->info.name, names[job->input_rules], names[needed]);
	return 0;
}
