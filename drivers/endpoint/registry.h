// Where the tasks of WEIR_PROGRAM stages leave their endpoints for the program's threads to pick
// up. Any thread may call it.
#pragma once

#include <weir.h>

struct endpoint_registry;

struct endpoint_registry *registry_new(struct weir_error *error);
// Also frees the endpoints that the program has had.
void registry_free(struct endpoint_registry *registry);
// Readable while an endpoint waits to be claimed, and once the registry is shut.
int registry_fd(const struct endpoint_registry *registry);

int registry_offer(
	struct endpoint_registry *registry, struct weir_endpoint *endpoint,
	struct weir_error *error);
// Call this when the endpoint's task closes. Returns whether the program has claimed the endpoint,
// in which case the registry will free it.
bool registry_withdraw(struct endpoint_registry *registry, struct weir_endpoint *endpoint);

// As weir_endpoint_open.
int registry_claim(
	struct endpoint_registry *registry, const struct weir_stage *stage, uint32_t task,
	int64_t timeout, struct weir_endpoint **endpoint, struct weir_error *error);
// The job is over: closes every endpoint.
void registry_shut(struct endpoint_registry *registry);
bool registry_has_open(struct endpoint_registry *registry);
// Waits until the program has closed all its endpoints.
void registry_await_return(struct endpoint_registry *registry);
// Closes the open endpoints on the program's behalf.
void registry_recall(struct endpoint_registry *registry);
// Waits until the registry is shut. False if `timeout` (-1 for ever) passed first.
bool registry_await_shut(struct endpoint_registry *registry, int64_t timeout);
