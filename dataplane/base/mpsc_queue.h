// A lock-free queue of intrusive nodes, which many threads may push to and one thread pops from. It
// has no size limit, so use it for things that are rare or limited elsewhere.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct mpsc_node {
	struct mpsc_node *next;
};

struct mpsc_queue {
	struct mpsc_node *_Atomic pushed; // newest first
	struct mpsc_node *sorted;         // oldest first; only the consumer uses it
};

static inline void mpsc_push(struct mpsc_queue *queue, struct mpsc_node *node) {
	node->next = atomic_load_explicit(&queue->pushed, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&queue->pushed, &node->next, node))
		;
}

// Returns the oldest node without removing it, or NULL if the queue is empty.
static inline struct mpsc_node *mpsc_peek(struct mpsc_queue *queue) {
	if (queue->sorted != NULL || atomic_load(&queue->pushed) == NULL)
		return queue->sorted;
	struct mpsc_node *node = atomic_exchange(&queue->pushed, NULL);
	while (node != NULL) {
		struct mpsc_node *older = node->next;
		node->next = queue->sorted;
		queue->sorted = node;
		node = older;
	}
	return queue->sorted;
}

static inline struct mpsc_node *mpsc_pop(struct mpsc_queue *queue) {
	struct mpsc_node *node = mpsc_peek(queue);
	if (node != NULL)
		queue->sorted = node->next;
	return node;
}
