#include "dataplane/base/id_table.h"

#include <stdlib.h>

static struct id_entry **bucket_of(struct id_table *table, uint64_t id) {
	return table->buckets != NULL ? &table->buckets[id_table_index(table, id)] : &table->only;
}

static void insert(struct id_table *table, struct id_entry *entry) {
	struct id_entry **bucket = bucket_of(table, entry->id);
	entry->next = *bucket;
	*bucket = entry;
	table->count++;
}

struct id_entry *id_table_take_all(struct id_table *table) {
	struct id_entry *all = table->only;
	for (size_t i = 0; table->buckets != NULL && i < (size_t)1 << table->bits; i++) {
		for (struct id_entry *entry; (entry = table->buckets[i]) != NULL; all = entry) {
			table->buckets[i] = entry->next;
			entry->next = all;
		}
	}
	free(table->buckets);
	*table = (struct id_table){0};
	return all;
}

static void resize(struct id_table *table, uint32_t bits) {
	struct id_entry **buckets = calloc((size_t)1 << bits, sizeof(struct id_entry *));
	if (buckets == NULL)
		return;
	struct id_entry *entry = id_table_take_all(table);
	*table = (struct id_table){buckets, .bits = bits};
	for (struct id_entry *next; entry != NULL; entry = next) {
		next = entry->next;
		insert(table, entry);
	}
}

void id_table_add(struct id_table *table, struct id_entry *entry) {
	if (table->count >> table->bits > 0)
		resize(table, table->bits + 2);
	insert(table, entry);
}

void id_table_remove(struct id_table *table, struct id_entry *entry) {
	struct id_entry **place = bucket_of(table, entry->id);
	while (*place != entry)
		place = &(*place)->next;
	*place = entry->next;
	if (--table->count < (1U << table->bits) / 16 && table->bits > 6)
		resize(table, table->bits - 2);
}
