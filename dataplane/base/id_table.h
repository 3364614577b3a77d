// An intrusive hash table whose keys are 64-bit ids.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_entry {
	uint64_t id;
	struct id_entry *next;
};

// A zeroed table is empty.
struct id_table {
	struct id_entry **buckets; // 2^bits of them; NULL while `only` is the one bucket
	struct id_entry *only;
	uint32_t bits;
	uint32_t count;
};

static inline size_t id_table_index(const struct id_table *table, uint64_t id) {
	return (id * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - table->bits);
}

// NULL if no entry has this id.
static inline struct id_entry *id_table_find(const struct id_table *table, uint64_t id) {
	struct id_entry *entry =
		table->buckets != NULL ? table->buckets[id_table_index(table, id)] : table->only;
	while (entry != NULL && entry->id != id)
		entry = entry->next;
	return entry;
}

// Neither can fail. Without memory to resize the table, its chains only get longer.
void id_table_add(struct id_table *table, struct id_entry *entry);
void id_table_remove(struct id_table *table, struct id_entry *entry);
// Empties the table and frees its buckets. Returns the entries, chained by `next`.
struct id_entry *id_table_take_all(struct id_table *table);
