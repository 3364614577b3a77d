// A job that has already finished. The others are gone by then, so a node that is restarted late,
// or that missed the last farewell, has only the log to learn it from.
#include "control/base/json.h"
#include "control/checkpoint/ledger.h"
#include "control/checkpoint/match.h"
#include "control/cluster/internal.h"

#include <stdlib.h>

void finished_leave(struct member *member, const json_t *record) {
	if (member->phase >= MEMBER_LEAVING)
		return;
	member_recall(member, record);
	member_leave(
		member, CLOSE_FINISHED, "%s",
		member->run.epoch != 0 ? ""
				       : "the job has already finished; --fresh runs it again");
}

struct look_chore {
	struct chore chore;
	char run[17];
	struct ledger ledger;
};

static void look_work(struct chore *chore) {
	struct look_chore *look = (struct look_chore *)chore;
	const struct member *member = chore->member;
	// A log that cannot be read is the coordinator's to report.
	if (ledger_load(&look->ledger, &chore->error) < 0 ||
	    !true_at(look->ledger.record, "finished"))
		return;
	bool starts_anew = member->options.fresh || member->options.from != NULL;
	if (starts_anew &&
	    !text_at_is(json_object_get(look->ledger.record, "run"), "id", look->run))
		return;
	chore->result =
		match_checkpoint(
			member_job(member), member->node, look->ledger.storage,
			json_object_get(look->ledger.record, "checkpoint"), &chore->error) < 0
		? -1
		: 1;
}

static void look_done(struct chore *chore) {
	struct look_chore *look = (struct look_chore *)chore;
	if (chore->result < 0)
		member_fail(chore->member, &chore->error);
	else if (chore->result > 0)
		finished_leave(chore->member, look->ledger.record);
	json_decref(look->ledger.record);
	free(look);
}

void finished_look(struct member *member) {
	struct look_chore *look = NULL;
	if (member->platform->storage == NULL || member->chores > 0 ||
	    (look = member_new_chore(member, sizeof(*look), look_work, look_done)) == NULL)
		return;
	look->ledger.storage = member->platform->storage;
	memcpy(look->run, member->run.id, sizeof(look->run));
	member_submit(&look->chore);
}
