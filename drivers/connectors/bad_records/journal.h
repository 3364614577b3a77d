// The bad records of one split, as one run of bytes that is committed range by range.
//
// A checkpoint never waits for a source's thread, so whatever a position counts must be durable
// before it is marked. To spare most marks a sync, the journal's last bytes travel in the position
// itself, and only longer runs go to a draft. A commit copies a range into a part:
//
//   part-RUN-0-STAGE-SPLIT-OFFSET.jsonl
//
// The parts' names and sizes tell a restore how much has been committed since its position.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/files/write/folder.h"

// Where a task's journals are kept.
struct journal_folder {
	struct folder folder;
	struct author author;
	uint64_t sequence; // of the next draft
};

// Bytes [0, committed) are in parts, [committed, tail_start) are in the draft at those same
// offsets, and the rest are in `tail`.
struct bad_journal {
	uint32_t split;
	uint64_t count; // of records, including those skipped without a folder
	uint64_t committed;
	uint64_t tail_start;
	struct buffer tail;
	struct file_name draft; // empty if there is none
	bool unsynced;
	struct buffer position; // the source's own, as last marked
	bool stale;             // a commit has changed the journal since that mark
};

static inline uint64_t journal_length(const struct bad_journal *journal) {
	return journal->tail_start + journal->tail.size;
}

// Appends the source's position and, if the split has skipped anything, the journal's state.
// `path` is the folder's, or NULL.
void journal_save(const struct bad_journal *journal, const char *path, struct buffer *entry);

// What journal_save wrote. It points into the entry.
struct saved_journal {
	struct weir_bytes position;
	const char *path;
	struct weir_bytes tail;
	uint64_t count; // 0 if the entry is only a position
	uint64_t committed;
	uint64_t tail_start;
	struct file_name draft;
};

struct saved_journal journal_load(struct weir_bytes entry);

// False if the draft no longer has the bytes that are still to be committed.
bool journal_is_whole(const struct bad_journal *journal, const struct journal_folder *in);

// These return 0 or -1.

// Moves the tail to the draft.
int journal_spill(struct bad_journal *journal, struct journal_folder *in, struct weir_error *error);
// Makes the draft durable.
int journal_sync(struct bad_journal *journal, struct journal_folder *in, struct weir_error *error);
// Makes the bytes before `end` visible.
int journal_commit(
	struct bad_journal *journal, uint64_t end, struct journal_folder *in,
	struct weir_error *error);
// The same for all of a journal whose draft no checkpoint names, which saves the copy.
int journal_commit_whole(
	struct bad_journal *journal, struct journal_folder *in, struct weir_error *error);

// Takes the bytes before `end` for committed, and frees what held them.
void journal_advance(struct bad_journal *journal, uint64_t end);
void journal_remove_draft(struct bad_journal *journal, const struct journal_folder *in);
void journal_free(struct bad_journal *journal);

// Calls `visit` with the end of each part that this run and stage have in the folder.
typedef int journal_part_visitor(void *context, uint32_t split, uint64_t end, const char *name);
int journal_each_part(
	const struct journal_folder *in, journal_part_visitor *visit, void *context,
	struct weir_error *error);
