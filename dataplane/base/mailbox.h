// A lock-free queue of intrusive nodes between threads: many post, one takes. It cannot fill up,
// so it suits things that are rare or already counted.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct letter {
	struct letter *next;
};

struct mailbox {
	struct letter *_Atomic posted; // newest first
	struct letter *sorted;         // oldest first; the taker's own
};

static inline void mailbox_post(struct mailbox *box, struct letter *letter) {
	letter->next = atomic_load_explicit(&box->posted, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&box->posted, &letter->next, letter))
		;
}

// The oldest letter, left in place; NULL if there is none.
static inline struct letter *mailbox_peek(struct mailbox *box) {
	if (box->sorted != NULL || atomic_load(&box->posted) == NULL)
		return box->sorted;
	struct letter *letter = atomic_exchange(&box->posted, NULL);
	while (letter != NULL) {
		struct letter *older = letter->next;
		letter->next = box->sorted;
		box->sorted = letter;
		letter = older;
	}
	return box->sorted;
}

static inline struct letter *mailbox_take(struct mailbox *box) {
	struct letter *letter = mailbox_peek(box);
	if (letter != NULL)
		box->sorted = letter->next;
	return letter;
}
