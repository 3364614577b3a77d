#include "drivers/connectors/committer/marker_rules.h"

#include "dataplane/base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const on_missing_marker_choices[] = {"fail", "resend", "skip", NULL};
const char *const on_missing_output_choices[] = {"fail", "continue", NULL};

struct marker_phrase {
	char text[512];
};

static bool has_moved(const struct committer *committer, const struct write_ahead_log *log) {
	return strcmp(log->target, weir_option_text(committer->stage, committer->target->kind)) !=
		0;
}

static bool is_usable(struct commit_marker marker) {
	return marker.exists && marker.epoch != 0;
}

static bool same_place(struct commit_marker a, struct commit_marker b) {
	return a.checkpoint == b.checkpoint && a.offset == b.offset;
}

void marker_adopt(struct commit_writer *writer, struct commit_marker marker) {
	while (wal_has_due(&writer->log, marker.checkpoint))
		wal_retire_first(&writer->log);
	writer->log.committed = marker.checkpoint;
	writer->marker = marker;
	writer->in_doubt.exists = false;
}

// The new marker gets the log's epoch and not the current one. A later restore would take a higher
// epoch as a sign of output from after the checkpoint.
static enum marker_action rewrite_at(struct commit_writer *writer, uint64_t checkpoint) {
	marker_adopt(writer, (struct commit_marker){true, writer->log.epoch, checkpoint});
	return MARKER_WRITE;
}

// Returns a phrase such as "1200 rows that task 0 committed to table t at checkpoints 5 to 7".
static struct marker_phrase output_after(
	const struct committer *committer, const struct write_ahead_log *log, uint64_t checkpoint) {
	struct commit_span span = wal_committed_after(log, checkpoint);
	char count[48] = "the";
	if (span.exact || span.records > 0)
		snprintf(
			count, sizeof(count), "%s%" PRIu64, span.exact ? "" : "more than ",
			span.records);
	char range[32] = " ";
	if (span.first_checkpoint < log->committed)
		snprintf(range, sizeof(range), "s %" PRIu64 " to ", span.first_checkpoint);
	struct marker_phrase phrase;
	snprintf(
		phrase.text, sizeof(phrase.text),
		"%s %s that task %u committed to %s %.256s at checkpoint%s%" PRIu64, count,
		committer->target->unit, log->writer, committer->target->kind, log->target, range,
		log->committed);
	return phrase;
}

static enum marker_action report_loss(
	const struct committer *committer, const struct write_ahead_log *log,
	struct commit_marker found) {
	weir_fail(
		committer->error,
		"output is missing: %s; its commit marker is back at checkpoint %" PRIu64
		". Bring back a server that has them, or go on without them: "
		"-D stages.%s.on-missing-output=continue",
		output_after(committer, log, found.checkpoint).text, found.checkpoint,
		committer->stage->info.name);
	return MARKER_OUTPUT_LOST;
}

static uint64_t pending_records(const struct write_ahead_log *log) {
	uint64_t records = 0;
	for (const struct transaction *each = log->first; each != NULL; each = each->next)
		records += each->records;
	return records;
}

static uint64_t last_checkpoint(const struct write_ahead_log *log) {
	uint64_t checkpoint = log->committed;
	for (const struct transaction *each = log->first; each != NULL; each = each->next)
		checkpoint = each->checkpoint;
	return checkpoint;
}

// `problem` follows the target's name.
static enum marker_action ask_for_choice(
	const struct committer *committer, const struct write_ahead_log *log, const char *problem) {
	const struct commit_target *target = committer->target;
	if (log->first == NULL)
		weir_reject(
			committer->error,
			"%s %.256s %s, so output may be missing: %s. To go on from here: "
			"-D stages.%s.on-missing-marker=skip",
			target->kind, log->target, problem, output_after(committer, log, 0).text,
			committer->stage->info.name);
	else
		weir_reject(
			committer->error,
			"%s %.256s %s, so weir cannot tell whether it got the %" PRIu64
			" %s of task %u that checkpoint %" PRIu64
			" holds%s. Pass -D stages.%s.on-missing-marker=resend to write them, or "
			"=skip if they are there",
			target->kind, log->target, problem, pending_records(log), target->unit,
			log->writer, committer->run->restored,
			log->committed != 0 ? ", and earlier output may be missing too" : "",
			committer->stage->info.name);
	return MARKER_REFUSE;
}

static enum marker_action restore_without_marker(
	const struct committer *committer, struct commit_writer *writer, bool was_lost) {
	const struct write_ahead_log *log = &writer->log;
	if (log->committed == 0 && log->first == NULL)
		return rewrite_at(writer, 0);
	enum on_missing_marker choice = weir_option_integer(committer->stage, "on-missing-marker");
	if (!was_lost && committer->run->committed)
		choice = MISSING_MARKER_SKIP;
	else if (choice == MISSING_MARKER_FAIL && !was_lost) {
		// Writers of format 1 stored no marker before their first commit, so here a missing
		// marker is no loss.
		if (log->format == WAL_FORMAT_FIRST && log->committed == 0)
			choice = MISSING_MARKER_RESEND;
		else if (log->first == NULL && committer->target->markers_expire)
			choice = MISSING_MARKER_SKIP;
	}
	if (choice == MISSING_MARKER_FAIL)
		return ask_for_choice(committer, log, "has lost this job's commit marker");
	uint64_t checkpoint = choice == MISSING_MARKER_SKIP ? last_checkpoint(log) : log->committed;
	log_line(
		checkpoint != 0 ? LOG_WARNING : LOG_DETAIL,
		"stage %s: %s %s has no commit marker for task %u; its %s up to checkpoint %" PRIu64
		" are not written again, and all later ones are",
		committer->stage->info.name, committer->target->kind, log->target, log->writer,
		committer->target->unit, checkpoint);
	return rewrite_at(writer, checkpoint);
}

// Whether the marker shows output from after the restored checkpoint. A higher epoch shows that
// too, even with a lower checkpoint: some job has continued from an earlier savepoint.
static bool is_after_restore(
	const struct committer *committer, const struct write_ahead_log *log,
	struct commit_marker marker) {
	if (marker.checkpoint == 0 && marker.offset == 0)
		return false;
	return marker.checkpoint > committer->run->restored || marker.epoch > log->epoch ||
		(marker.offset > 0 && last_checkpoint(log) <= marker.checkpoint);
}

int committer_reject_repeat(
	const struct commit_target *target, const char *name, const struct weir_run *run,
	struct weir_error *error) {
	return weir_reject(
		error,
		"%s %.256s has %s that run %s wrote after checkpoint %" PRIu64
		" was taken, which a restore would repeat; restore a later one, or set '%s' to "
		"another %s",
		target->kind, name, target->unit, run->id, run->restored, target->kind,
		target->kind);
}

static enum marker_action
refuse_repeat(const struct committer *committer, const struct write_ahead_log *log) {
	committer_reject_repeat(committer->target, log->target, committer->run, committer->error);
	return MARKER_REFUSE;
}

enum marker_action marker_at_restore(
	const struct committer *committer, struct commit_writer *writer, struct commit_marker found,
	struct commit_marker newest) {
	const struct write_ahead_log *log = &writer->log;
	// If the target has later output, it has this checkpoint's as well.
	if (is_after_restore(committer, log, found) || is_after_restore(committer, log, newest))
		return has_moved(committer, log) ? MARKER_DROP_WRITER
						 : refuse_repeat(committer, log);
	if (!is_usable(found))
		return restore_without_marker(committer, writer, found.exists);
	if (found.checkpoint >= log->committed) {
		marker_adopt(writer, found);
		return MARKER_ACCEPT;
	}
	if (weir_option_integer(committer->stage, "on-missing-output") == MISSING_OUTPUT_FAIL)
		return report_loss(committer, log, found);
	log_line(
		LOG_WARNING, "stage %s: going on without %s", committer->stage->info.name,
		output_after(committer, log, found.checkpoint).text);
	return rewrite_at(writer, log->committed);
}

enum marker_action marker_at_first_use(
	const struct committer *committer, struct commit_writer *writer, struct commit_marker found,
	struct commit_marker newest) {
	const struct write_ahead_log *log = &writer->log;
	if (is_after_restore(committer, log, found) || is_after_restore(committer, log, newest))
		return refuse_repeat(committer, log);
	if (!is_usable(found))
		return rewrite_at(writer, 0);
	marker_adopt(writer, found);
	return MARKER_ACCEPT;
}

static enum marker_action
report_vanished(const struct committer *committer, const struct write_ahead_log *log) {
	if (log->committed != 0)
		weir_fail(
			committer->error,
			"output is missing, unless only its commit marker was deleted: %s",
			output_after(committer, log, 0).text);
	else
		weir_fail(
			committer->error,
			"output is missing, unless only its commit marker was deleted: %" PRIu64
			" %s that task %u was committing to %s %.256s at checkpoint %" PRIu64,
			log->first->records, committer->target->unit, log->writer,
			committer->target->kind, log->target, log->first->checkpoint);
	return MARKER_VANISHED;
}

enum marker_action marker_while_running(
	const struct committer *committer, struct commit_writer *writer,
	struct commit_marker found) {
	struct write_ahead_log *log = &writer->log;
	if (!is_usable(found))
		return log->committed == 0 && writer->marker.offset == 0 && !writer->in_doubt.exists
			? rewrite_at(writer, 0)
			: report_vanished(committer, log);
	if (same_place(found, writer->marker))
		return MARKER_ACCEPT;
	if (writer->in_doubt.exists && same_place(found, writer->in_doubt) &&
	    found.epoch == writer->in_doubt.epoch) {
		marker_adopt(writer, found);
		return MARKER_ACCEPT;
	}
	if (found.checkpoint > log->committed ||
	    (found.checkpoint == log->committed && found.offset > writer->marker.offset)) {
		weir_fail(
			committer->error,
			"another job from the same savepoint is writing to %s %.256s",
			committer->target->kind, log->target);
		return MARKER_REFUSE;
	}
	if (found.checkpoint < log->committed && !wal_take_back(log, found.checkpoint))
		return report_loss(committer, log, found);
	log_line(
		LOG_WARNING,
		"stage %s: %s %s has lost the commit of task %u at checkpoint %" PRIu64
		"; writing its %s again",
		committer->stage->info.name, committer->target->kind, log->target, log->writer,
		log->first->checkpoint, committer->target->unit);
	marker_adopt(writer, found);
	return MARKER_ACCEPT;
}

int committer_reject_absent(
	const struct commit_target *target, const char *name, struct weir_error *error) {
	return weir_reject(
		error, "the server has no %s '%.256s'; create it first", target->kind, name);
}

enum marker_action
marker_without_target(const struct committer *committer, struct commit_writer *writer) {
	const struct write_ahead_log *log = &writer->log;
	const char *kind = committer->target->kind;
	if (writer->marker.exists && log->committed != 0) {
		weir_fail(
			committer->error, "output is missing: %s; the %s no longer exists",
			output_after(committer, log, 0).text, kind);
		return MARKER_OUTPUT_LOST;
	}
	if (!has_moved(committer, log)) {
		committer_reject_absent(committer->target, log->target, committer->error);
		return MARKER_REFUSE;
	}
	enum on_missing_marker choice = weir_option_integer(committer->stage, "on-missing-marker");
	if (log->first == NULL || committer->run->committed || choice == MISSING_MARKER_SKIP)
		return MARKER_DROP_WRITER;
	return choice == MISSING_MARKER_RESEND ? MARKER_USE_NEW_NAME
					       : ask_for_choice(committer, log, "no longer exists");
}
