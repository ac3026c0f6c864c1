/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses, time and test data. Nothing here needs the harness. */
#ifndef SELFTESTS_UTIL_H
#define SELFTESTS_UTIL_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define KIB			1024
#define MIB			(1024 * KIB)

union address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* Takes a numeric address, IPv4 or IPv6 with an optional %interface. */
bool address_parse(const char *text, union address *addr);
socklen_t address_length(union address addr);
unsigned int address_port(union address addr);
union address with_port(union address addr, unsigned int port);
/* IPv4 becomes ::ffff:a.b.c.d. */
union address as_ipv6(union address addr);

int64_t now_ms(void);
void sleep_ms(int64_t ms);

/* Zeroed pages that a fork() does not copy. */
void *map_shared(size_t len);

uint64_t random_next(uint64_t *state);
void random_fill(void *data, size_t len, uint64_t seed);
uint32_t checksum(const void *data, size_t len, uint64_t seed);

#endif
