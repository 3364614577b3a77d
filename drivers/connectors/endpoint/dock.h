// Where the tasks of WEIR_PROGRAM stages leave their endpoints for the program's threads to pick
// up. Any thread may call it.
#pragma once

#include <weir.h>

struct dock;

struct dock *dock_new(struct weir_error *error);
// Also frees the endpoints that the program has had.
void dock_free(struct dock *dock);
// Readable while an endpoint waits to be claimed, and once the dock is shut.
int dock_fd(const struct dock *dock);

int dock_offer(struct dock *dock, struct weir_endpoint *endpoint, struct weir_error *error);
// The endpoint's task is closing. Returns whether the program has had the endpoint, in which case
// the dock sees to it from here on.
bool dock_withdraw(struct dock *dock, struct weir_endpoint *endpoint);

// As weir_endpoint_open.
int dock_claim(
	struct dock *dock, const struct weir_stage *stage, uint32_t task, int64_t timeout,
	struct weir_endpoint **endpoint, struct weir_error *error);
// The job is over: closes every endpoint.
void dock_shut(struct dock *dock);
bool dock_has_open(struct dock *dock);
// Waits until the program has none open.
void dock_await_return(struct dock *dock);
// Returns the open ones on the program's behalf.
void dock_recall(struct dock *dock);
// Waits until the dock is shut. False if `timeout` (-1 for ever) passed first.
bool dock_await_shut(struct dock *dock, int64_t timeout);
