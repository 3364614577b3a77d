// A lock-free queue of intrusive nodes between threads: many post, one takes. It cannot fill up,
// so it suits things that are rare or already counted.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct mpsc_node {
	struct mpsc_node *next;
};

struct mpsc_queue {
	struct mpsc_node *_Atomic posted; // newest first
	struct mpsc_node *sorted;         // oldest first; the taker's own
};

static inline void mpsc_push(struct mpsc_queue *box, struct mpsc_node *queue_node) {
	queue_node->next = atomic_load_explicit(&box->posted, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&box->posted, &queue_node->next, queue_node))
		;
}

// The oldest letter, left in place; NULL if there is none.
static inline struct mpsc_node *mpsc_peek(struct mpsc_queue *box) {
	if (box->sorted != NULL || atomic_load(&box->posted) == NULL)
		return box->sorted;
	struct mpsc_node *queue_node = atomic_exchange(&box->posted, NULL);
	while (queue_node != NULL) {
		struct mpsc_node *older = queue_node->next;
		queue_node->next = box->sorted;
		box->sorted = queue_node;
		queue_node = older;
	}
	return box->sorted;
}

static inline struct mpsc_node *mpsc_pop(struct mpsc_queue *box) {
	struct mpsc_node *queue_node = mpsc_peek(box);
	if (queue_node != NULL)
		box->sorted = queue_node->next;
	return queue_node;
}
