// A journal holds the bad records of one split, as a sequence of bytes that is committed range by
// range.
//
// A checkpoint can take any position that the source has reported with weir_mark, so the records
// skipped before a position must be durable by then. To avoid an fsync each time, the journal's
// last bytes (its tail) are saved along with the position, and only a long tail is moved to a
// draft. A commit copies a range of the journal into a part, named
// part-RUN-0-STAGE-SPLIT-OFFSET.jsonl. From the parts' names and sizes, a restore learns how much
// has been committed since its checkpoint.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/files/write/folder.h"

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
	struct buffer position;   // the source's own, as last marked
	struct bad_journal *next; // in the task's list
	bool stale;               // a commit has changed the journal since that mark
};

static inline uint64_t journal_length(const struct bad_journal *journal) {
	return journal->tail_start + journal->tail.size;
}

// Appends the source's position and, if the split has skipped anything, the journal's state.
// `path` is the folder's, or NULL.
void journal_save(const struct bad_journal *journal, const char *path, struct buffer *entry);

// Ends an entry, after the source's position, the folder's path with its NUL, and the tail.
struct journal_trailer {
	struct file_name draft;
	uint64_t count;
	uint64_t committed;
	uint64_t tail_start;
	uint32_t path_size;
	uint32_t tail_size;
	uint64_t magic;
};

// What journal_save wrote. It points into the entry.
struct saved_journal {
	struct weir_bytes position;
	const char *path;
	struct weir_bytes tail;
	struct journal_trailer trailer; // zeros if the entry is only a position
};

struct saved_journal journal_load(struct weir_bytes entry);

// False if the draft no longer has the bytes that are still to be committed.
bool journal_is_whole(const struct bad_journal *journal, const struct folder *folder);

// These return 0 or -1.

// Moves the tail to the draft.
int journal_spill(struct bad_journal *journal, struct folder *folder);
// Makes the draft durable.
int journal_sync(struct bad_journal *journal, struct folder *folder);
// Makes the bytes before `end` visible.
int journal_commit(struct bad_journal *journal, uint64_t end, struct folder *folder);

// Notes that the bytes before `end` have been committed, and drops them from the tail.
void journal_advance(struct bad_journal *journal, uint64_t end);
void journal_remove_draft(struct bad_journal *journal, const struct folder *folder);
void journal_free(struct bad_journal *journal);

// If `name` is a part of this run and stage, gives its split and the journal offset at which it
// ends, and returns 1. Otherwise returns 0, or -1.
int journal_read_part(
	const struct folder *folder, const char *name, uint32_t *split, uint64_t *end);
