#include "tests/transport/heap_regions.h"

#include "dataplane/base/units.h"

#include <stdlib.h>
#include <sys/mman.h>

#define REGION_SIZE (256 * MIB)

struct heap_region {
	struct shared_region region;
	struct list node;
	uint32_t session;
	bool accepted;
	uint32_t ends; // that have it mapped, or may yet accept it
};

static void unmap(struct shared_region *region) {
	struct heap_region *own = (struct heap_region *)region;
	if (--own->ends > 0)
		return;
	munmap(region->base, region->size);
	list_remove(&own->node);
	free(own);
}

static struct shared_region *
offer_region(struct shared_memory *memory, const struct wire_token *token, uint32_t session) {
	const struct heap_access *access = (struct heap_access *)memory;
	if (token->bytes[1] != access->host)
		return NULL;
	struct heap_region *own = malloc(sizeof(*own));
	*own = (struct heap_region){
		{mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE,
	              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
	         REGION_SIZE, unmap},
		.session = session,
		.ends = 2};
	list_append(&access->regions->all, &own->node);
	access->regions->made++;
	return &own->region;
}

static struct shared_region *accept_region(struct shared_memory *memory, uint32_t session) {
	LIST_EACH (node, &((struct heap_access *)memory)->regions->all) {
		struct heap_region *own = OWNER(node, struct heap_region, node);
		if (own->session == session && !own->accepted) {
			own->accepted = true;
			return &own->region;
		}
	}
	return NULL;
}

void heap_regions_init(struct heap_regions *regions) {
	*regions = (struct heap_regions){0};
	list_init(&regions->all);
}

bool heap_regions_free(struct heap_regions *regions) {
	LIST_EACH (node, &regions->all) {
		struct heap_region *own = OWNER(node, struct heap_region, node);
		if (!own->accepted)
			unmap(&own->region);
	}
	return list_empty(&regions->all);
}

struct shared_memory *
heap_access_init(struct heap_access *access, struct heap_regions *regions, uint8_t host) {
	*access = (struct heap_access){{{{1, host}}, offer_region, accept_region}, regions, host};
	return &access->memory;
}

uint8_t *heap_region_at(const struct heap_regions *regions, size_t index) {
	const size_t count = list_length(&regions->all);
	if (count == 0)
		return NULL;
	const struct list *node = regions->all.next;
	for (index %= count; index > 0; index--)
		node = node->next;
	return OWNER(node, struct heap_region, node)->region.base;
}
