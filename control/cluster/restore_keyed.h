// Gives each entry of a stage's saved keyed state to the task that will get its records, whatever
// the parallelism and the state backend were when it was saved.
#pragma once

#include "control/checkpoint/manifest.h"
#include "control/cluster/execution.h"

// Fills the stage's tasks on this node. Blocks.
int restore_keyed_state(
	struct execution *execution, struct storage *storage, const struct weir_stage *stage,
	const struct manifest *manifest, struct weir_error *error);
// Rejects a checkpoint whose keyed state cannot move to the job's parallelism, as
// restore_keyed_state would on some node. It reads the state, and changes neither the tasks nor
// storage. Blocks.
int restore_check_rescaling(
	struct execution *execution, struct storage *storage, const struct manifest *manifest,
	struct weir_error *error);
// The saved files that the task's store starts from, or NULL if its state is loaded entry by entry.
json_t *restore_own_files(const struct manifest *manifest, const struct task *task);
// Notes in a task's entry for the manifest what a restore must know of its owner tags.
int restore_note_owners(json_t *saved, const struct snapshot *snapshot);
