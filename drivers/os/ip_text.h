#pragma once

#include <arpa/inet.h>

struct ip_text {
	char text[INET_ADDRSTRLEN];
};

// `ip` is in host byte order.
static inline struct ip_text ip_text(uint32_t ip) {
	struct ip_text text;
	inet_ntop(AF_INET, &(struct in_addr){htonl(ip)}, text.text, sizeof(text.text));
	return text;
}
