// The calls of weir-transport.h on a node.
#include "control/streams/node.h"

#include "control/streams/biased_lock.h"
#include "drivers/os/fence.h"

#include "dataplane/base/error.h"
#include "drivers/os/system_env.h"
#include "drivers/os/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// How long a node that shuts down waits for its peers to acknowledge that.
#define LEAVE_TIME SECOND
#define LEAVE_CHECK_INTERVAL (100 * MICROSECOND)

static int copy_texts(struct weir_node *node, const char *const *texts, struct weir_error *error) {
	size_t count = 0;
	while (texts != NULL && texts[count] != NULL)
		count++;
	if ((node->setting_texts = calloc(count + 1, sizeof(char *))) == NULL)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++)
		if ((node->setting_texts[i] = strdup(texts[i])) == NULL)
			return error_no_memory(error);
	return 0;
}

static const char *link_problem(struct stream_node *core, uint32_t slot) {
	struct device *device = ((struct weir_node *)core)->device.device;
	return device->ops->link_problem(device, slot);
}

static int start_core(struct weir_node *node, struct weir_error *error) {
	const struct settings *settings = &node->settings.shared;
	node->can_fence = fence_prepare();
	const struct stream_node_config config = {
		.env = &node->env,
		.port = node->device.device->queues[0],
		.pool = node->device.pool,
		.run_pool = node->device.run_pool,
		.address = node->device.address,
		.key = node->settings.keyed ? node->settings.key : NULL,
		.datagram_max = settings->network.mtu - port_overhead(node->device.address.ip),
		.follows_path_mtu = settings->network.mtu_derived,
		.source_ports = settings->network.source_ports,
		.frames = node->device.frames,
		.frame_cost = node->device.frame_cost,
		.stream_frames = settings->buffers.floating,
		.follows_path = node->settings.follows_path,
		.rate_limit = settings->network.rate_limit,
		.wall_offset = env_wall_offset(&node->env),
		.streams_max = node->settings.streams_max,
		.message_max = settings->record_max,
		.failure_timeout = settings->network.failure_timeout,
		.connect_timeout = settings->network.connect_timeout,
		.flush_timeout = settings->buffers.flush_timeout,
		.debloat_target = settings->debloat.enabled ? settings->debloat.target : 0,
		.debloat_period = settings_debloat_period(settings),
		.wake = node_wake,
		.revoke_bias = bias_revoke,
		.link_problem = link_problem,
	};
	snprintf(
		node->address, sizeof(node->address), "%s",
		ip_port_text(config.address.ip, config.address.udp).text);
	return stream_node_init(&node->core, &config, error);
}

static int start_worker(struct weir_node *node, struct weir_error *error) {
	node->has_worker = true;
	if (thread_start_without_signals(
		    &node->worker, "weir-worker", node_run_worker, node, error) < 0) {
		node->has_worker = false;
		return -1;
	}
	if (node->device.cpu < 0)
		return 0;
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(node->device.cpu, &cpus);
	if (pthread_setaffinity_np(node->worker, sizeof(cpus), &cpus) != 0)
		return weir_reject(error, "cpus: this process cannot use CPU %d", node->device.cpu);
	return 0;
}

static void stop(struct weir_node *node) {
	node_stop_sleepers(node);
	if (node->core.self != NULL)
		stream_node_disconnect(&node->core);
	node_device_close(&node->device);
}

static void free_node(struct weir_node *node) {
	if (node->has_worker)
		pthread_join(node->worker, NULL);
	stream_node_free(&node->core);
	node_device_free(&node->device);
	waiter_free(&node->waiter);
	if (node->epoll_fd >= 0) {
		close(node->epoll_fd);
		close(node->ready_fd);
		close(node->timer_fd);
	}
	for (char **text = node->setting_texts; text != NULL && *text != NULL; text++) {
		explicit_bzero(*text, strlen(*text));
		free(*text);
	}
	free(node->setting_texts);
	pthread_mutex_destroy(&node->lock);
	explicit_bzero(node->settings.key, sizeof(node->settings.key));
	free(node);
}

int weir_node_open(const char *address, const char *const *settings, struct weir_node **opened) {
	struct weir_node *node = aligned_alloc(_Alignof(struct weir_node), sizeof(*node));
	*opened = NULL;
	if (node == NULL)
		return report_text(WEIR_IO_SYSTEM, "out of memory");
	*node = (struct weir_node){
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.epoll_fd = -1,
		.ready_fd = -1,
		.timer_fd = -1,
		.env = system_env};
	list_init(&node->sleepers);
	struct weir_error error;
	if (copy_texts(node, settings, &error) == 0 &&
	    node_settings_read(
		    &node->settings, address, (const char *const *)node->setting_texts, &error) ==
	            0 &&
	    waiter_init(&node->waiter, &error) == 0 &&
	    node_device_open(&node->device, &node->settings, &error) == 0 &&
	    start_core(node, &error) == 0 &&
	    (node->settings.caller_polls || start_worker(node, &error) == 0)) {
		*opened = node;
		return WEIR_IO_OK;
	}
	node_enter(node);
	stop(node);
	pthread_mutex_unlock(&node->lock);
	free_node(node);
	return report_error(&error);
}

const char *weir_node_address(const struct weir_node *node) {
	return node->address;
}

int weir_node_drain(struct weir_node *node, int64_t timeout) {
	struct patience patience = {timeout};
	int result = 0;
	node_enter(node);
	while ((result = stream_node_drain(&node->core)) == WEIR_IO_AGAIN &&
	       node_wait(node, NULL, &patience))
		;
	if (result == WEIR_IO_CLOSED)
		report_node(node, result);
	else
		report_text(
			result, "a finished stream to %s has lost messages: %s",
			node->core.last_loss.address, node->core.last_loss.why);
	node_leave(node, false);
	return result;
}

void weir_node_shutdown(struct weir_node *node) {
	node_enter(node);
	if (!node->shutdown_called) {
		node->shutdown_called = true;
		stream_node_shut_down(&node->core);
		for (const uint64_t until = node->core.transport.now + LEAVE_TIME;
		     node->core.transport.now < until && !stream_node_has_left(&node->core);)
			node_wait(node, NULL, &(struct patience){LEAVE_CHECK_INTERVAL});
		stop(node);
	}
	pthread_mutex_unlock(&node->lock);
}

int weir_node_close(struct weir_node *node) {
	if (node == NULL)
		return WEIR_IO_OK;
	const int result = node->shutdown_called ? WEIR_IO_OK : weir_node_drain(node, WEIR_FOREVER);
	weir_node_shutdown(node);
	free_node(node);
	return result;
}

// A call that would not wait anyway leaves the interrupt for one that would.
static bool take_interrupt(struct weir_node *node, int64_t timeout) {
	if (!node->interrupted || timeout == 0)
		return false;
	node->interrupted = false;
	return true;
}

static int take_stream(
	struct weir_node *node, int (*take)(struct stream_node *core, struct weir_stream **stream),
	struct weir_stream **stream, int64_t timeout) {
	struct patience patience = {timeout};
	int result = 0;
	*stream = NULL;
	node_enter(node);
	while ((result = take(&node->core, stream)) == WEIR_IO_AGAIN &&
	       !(take == stream_node_next && take_interrupt(node, timeout)) &&
	       node_wait(node, NULL, &patience))
		;
	if (result == WEIR_IO_AGAIN && (take == stream_node_next || list_empty(&node->core.ready)))
		node_rearm(node);
	node_leave(node, false);
	return report_node(node, result);
}

int weir_node_accept(struct weir_node *node, struct weir_stream **stream, int64_t timeout) {
	return take_stream(node, stream_node_accept, stream, timeout);
}

int weir_node_next(struct weir_node *node, struct weir_stream **stream, int64_t timeout) {
	return take_stream(node, stream_node_next, stream, timeout);
}

int weir_node_fd(struct weir_node *node) {
	pthread_mutex_lock(&node->lock);
	const int result = node->epoll_fd >= 0 ? node->epoll_fd
		: node->core.shut_down         ? report_node(node, WEIR_IO_CLOSED)
					       : node_make_fd(node);
	pthread_mutex_unlock(&node->lock);
	return result;
}

int weir_node_poll(struct weir_node *node) {
	node_enter(node);
	node_step(node);
	const int result = node->core.shut_down ? WEIR_IO_CLOSED : WEIR_IO_OK;
	node_leave(node, false);
	return report_node(node, result);
}

void weir_node_interrupt(struct weir_node *node) {
	pthread_mutex_lock(&node->lock);
	node->interrupted = true;
	node_wake(&node->core, NULL);
	pthread_mutex_unlock(&node->lock);
}

void copy_counters(void *to, size_t size, const void *from, size_t own_size) {
	memset(to, 0, size);
	memcpy(to, from, min_u64(size, own_size));
}

size_t weir_peer_counters(
	struct weir_node *node, struct weir_peer_counters *peers, size_t capacity, size_t size) {
	pthread_mutex_lock(&node->lock);
	const size_t count = node->core.transport.link_count;
	for (size_t i = 0; i < min_u64(count, capacity); i++) {
		const struct link *link = node->core.transport.links[i];
		struct weir_peer_counters own = peer_counters(link);
		own.mtu = counter_get(&link->report.datagram_max) + port_overhead(link->route.ip);
		copy_counters((char *)peers + i * size, size, &own, sizeof(own));
	}
	pthread_mutex_unlock(&node->lock);
	return count;
}

void weir_node_counters(struct weir_node *node, struct weir_node_counters *counters, size_t size) {
	pthread_mutex_lock(&node->lock);
	struct weir_node_counters own = stream_node_counters(&node->core);
	pthread_mutex_unlock(&node->lock);
	own.memory_limit = node->settings.shared.buffers.memory;
	copy_counters(counters, size, &own, sizeof(own));
}
