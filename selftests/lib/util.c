// SPDX-License-Identifier: GPL-2.0
#include "util.h"

#include <endian.h>
#include <err.h>
#include <netdb.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

bool address_parse(const char *text, union address *addr)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;

	if (getaddrinfo(text, NULL, &hints, &found))
		return false;
	memset(addr, 0, sizeof(*addr));
	memcpy(addr, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return true;
}

socklen_t address_length(union address addr)
{
	return addr.sa.sa_family == AF_INET ? sizeof(addr.in) : sizeof(addr.in6);
}

/* Both families keep the port at the same offset. */
unsigned int address_port(union address addr)
{
	return ntohs(addr.in.sin_port);
}

union address with_port(union address addr, unsigned int port)
{
	addr.in.sin_port = htons(port);
	return addr;
}

union address as_ipv6(union address addr)
{
	union address mapped = { .in6 = { .sin6_family = AF_INET6 } };

	if (addr.sa.sa_family == AF_INET6)
		return addr;
	mapped.in6.sin6_port = addr.in.sin_port;
	mapped.in6.sin6_addr.s6_addr32[2] = htonl(0xffff);
	mapped.in6.sin6_addr.s6_addr32[3] = addr.in.sin_addr.s_addr;
	return mapped;
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(int64_t ms)
{
	const struct timespec pause = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };

	nanosleep(&pause, NULL);
}

void *map_shared(size_t len)
{
	/* cppcheck-suppress invalidFunctionArg */
	void *pages = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	return pages;
}

/* A counter with a scrambled output, so that any seed is good. */
uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

void random_fill(void *data, size_t len, uint64_t seed)
{
	char *next = data;
	uint64_t word;

	for (; len >= sizeof(word); len -= sizeof(word), next += sizeof(word)) {
		word = htole64(random_next(&seed));
		memcpy(next, &word, sizeof(word));
	}
	word = htole64(random_next(&seed));
	memcpy(next, &word, len);
}

/* Two additions a word suit an emulated CPU; the second notices moved words. */
uint32_t checksum(const void *data, size_t len, uint64_t seed)
{
	uint64_t sum = seed, weighted = len, word;
	const char *next = data;

	for (; len >= sizeof(word); len -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		sum += le64toh(word);
		weighted += sum;
	}
	word = 0;
	memcpy(&word, next, len);
	sum += le64toh(word);
	weighted += random_next(&sum);
	return random_next(&weighted);
}
