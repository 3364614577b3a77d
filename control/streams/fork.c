#include "control/streams/fork.h"

#include "dataplane/base/buffer.h"
#include "drivers/host/pages.h"

#include <pthread.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list remembered = {&remembered, &remembered};
static struct buffer copies; // during a fork: the messages, in the list's order

static void copy_messages(void) {
	pthread_mutex_lock(&lock);
	LIST_EACH (node, &remembered) {
		const struct weir_bytes message = OWNER(node, struct weir_kept, node)->message;
		buffer_append(&copies, message.data, message.size);
	}
}

static void end_fork(void) {
	buffer_free(&copies);
	pthread_mutex_unlock(&lock);
}

static void restore_messages(void) {
	struct weir_bytes rest = buffer_bytes(&copies);
	for (struct list *node; !copies.failed && (node = list_pop(&remembered)) != NULL;) {
		const struct weir_bytes message = OWNER(node, struct weir_kept, node)->message;
		uint8_t *start = (uint8_t *)message.data;
		// A page that has been inherited, or mapped for another message, stays as it is.
		for (uint8_t *page = start - (uintptr_t)start % PAGE_SMALL;
		     page < start + message.size; page += PAGE_SMALL)
			(void)mmap(
				page, PAGE_SMALL, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
		bytes_read(&rest, start, message.size);
	}
	end_fork();
}

static void register_handlers(void) {
	pthread_atfork(copy_messages, end_fork, restore_messages);
}

void fork_remember(struct weir_kept *kept, struct weir_message message) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (kept->frame == NULL)
		return;
	pthread_once(&once, register_handlers);
	kept->message = (struct weir_bytes){message.data, message.size};
	pthread_mutex_lock(&lock);
	list_append(&remembered, &kept->node);
	pthread_mutex_unlock(&lock);
}

void fork_forget(struct weir_kept *kept) {
	if (kept == NULL || kept->frame == NULL)
		return;
	pthread_mutex_lock(&lock);
	list_remove(&kept->node);
	pthread_mutex_unlock(&lock);
}
