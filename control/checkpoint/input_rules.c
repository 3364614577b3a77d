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
	// The coordinator reads the same record later. It reports any error, and refuses a
	// checkpoint with other rules than those chosen here.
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
