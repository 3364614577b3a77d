// How tcp.c moves bytes over its socket. plain.c sends them as they are, and tls.c encrypts them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A process has one connection.
void connection_start(int fd, bool accepted);
// False once the other end has hung up.
bool connection_send(const void *data, size_t size);
// Does not wait, so it may return 0. Ends the program if the other end has gone.
size_t connection_receive(void *buffer, size_t capacity);
