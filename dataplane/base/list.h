// An intrusive doubly linked list. A node that is in no list points at itself.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
	struct list *next;
	struct list *previous;
};

#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

// The body may remove `node`, and no other.
#define LIST_EACH(node, head) \
	for (struct list * (node) = (head)->next, *after_ = (node)->next; (node) != (head); \
	     (node) = after_, after_ = (node)->next)

static inline void list_init(struct list *list) {
	list->next = list;
	list->previous = list;
}

static inline bool list_empty(const struct list *list) {
	return list->next == list;
}

static inline bool list_holds(const struct list *node) {
	return node->next != node;
}

// Walks the list.
static inline size_t list_length(const struct list *list) {
	size_t length = 0;
	LIST_EACH (node, list)
		length++;
	return length;
}

static inline void list_insert_after(struct list *place, struct list *node) {
	node->previous = place;
	node->next = place->next;
	place->next->previous = node;
	place->next = node;
}

static inline void list_append(struct list *list, struct list *node) {
	list_insert_after(list->previous, node);
}

static inline void list_remove(struct list *node) {
	node->previous->next = node->next;
	node->next->previous = node->previous;
	list_init(node);
}

// NULL if the list is empty.
static inline struct list *list_pop(struct list *list) {
	if (list_empty(list))
		return NULL;
	struct list *node = list->next;
	list->next = node->next;
	list->next->previous = list;
	list_init(node);
	return node;
}

// Leaves `from` empty and `to`, which need not be initialised, with its nodes.
static inline void list_move(struct list *to, struct list *from) {
	list_insert_after(from, to);
	list_remove(from);
}
