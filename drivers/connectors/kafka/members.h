// A JSON object may lack the member that `key` or `value` names, but a name that no object has is a
// mistake. A topic cannot be sampled ahead as files are, so a new job's tasks watch for it
// together.
#pragma once

#include "drivers/connectors/files/read/parser.h"

#include <stdatomic.h>

// Of a stage's tasks in this process.
struct member_watch {
	_Atomic bool met_object;
	_Atomic bool met_key;
	_Atomic bool met_value;
	_Atomic uint64_t rows;
	_Atomic uint32_t finished; // tasks
};

// Both return 0, or -1 with the parser's error set.

// Notes what the task's parser has met in `rows` more rows, and rejects a member that is overdue.
int members_note(
	struct member_watch *watch, const struct parser *parser, const struct weir_task *task,
	uint32_t rows);
// At the end of a task's bounded read.
int members_finish(
	struct member_watch *watch, const struct parser *parser, const struct weir_task *task);
