/* SPDX-License-Identifier: GPL-2.0 */
/* Monotonic time, in microseconds. */
#ifndef RDSCTL_CLOCK_H
#define RDSCTL_CLOCK_H

#include <poll.h>
#include <stdint.h>
#include <time.h>

#define US_PER_MS 1000
#define US_PER_S 1000000

static inline int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * US_PER_S + now.tv_nsec / 1000;
}

/* Gives 1 when @fd is readable or in error, 0 at the deadline, -1 on a signal. */
static inline int poll_until(int fd, int64_t deadline_us)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	int64_t left = deadline_us - now_us();
	struct timespec timeout = {};

	if (left > 0)
		timeout = (struct timespec){ left / US_PER_S, left % US_PER_S * 1000 };
	return ppoll(&watched, 1, &timeout, NULL);
}

static inline void sleep_until(int64_t deadline_us)
{
	poll_until(-1, deadline_us);
}

#endif
