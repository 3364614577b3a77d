// Tells new frames from repeated ones in one numbered stream, which may have gaps and be out of
// order. A zeroed one expects frame 0.
#pragma once

#include "dataplane/base/units.h"

#include <stdbool.h>

#define SEQUENCE_WINDOW 65536

enum sequence_verdict { SEQUENCE_IN_ORDER, SEQUENCE_LATE, SEQUENCE_REPEATED };

struct sequence {
	uint64_t next;
	uint64_t gaps_end; // none from here on is missing
	uint64_t missing[SEQUENCE_WINDOW / 64];
};

static inline void sequence_mark(struct sequence *sequence, uint64_t number, bool missing) {
	uint64_t *word = &sequence->missing[number % SEQUENCE_WINDOW / 64];
	*word = (*word & ~(UINT64_C(1) << number % 64)) | (uint64_t)missing << number % 64;
}

// Frames in order leave the bitmap alone, so a gap first catches up on them. What is later than the
// window reaches is taken to be new.
static inline enum sequence_verdict sequence_add(struct sequence *sequence, uint64_t number) {
	if (number > sequence->next) {
		uint64_t at =
			max_u64(sequence->gaps_end, number - min_u64(number, SEQUENCE_WINDOW));
		for (; at < number; at++)
			sequence_mark(sequence, at, at >= sequence->next);
		sequence->gaps_end = number;
	}
	if (number >= sequence->next) {
		sequence->next = number + 1;
		return SEQUENCE_IN_ORDER;
	}
	if (number >= sequence->gaps_end)
		return SEQUENCE_REPEATED;
	if (sequence->gaps_end - number > SEQUENCE_WINDOW)
		return SEQUENCE_LATE;
	if ((sequence->missing[number % SEQUENCE_WINDOW / 64] >> number % 64 & 1) == 0)
		return SEQUENCE_REPEATED;
	sequence_mark(sequence, number, false);
	return SEQUENCE_LATE;
}
