// SPDX-License-Identifier: GPL-2.0
/* Writes the golden vectors into the current folder, as the fuzzers' first inputs. */

#include <err.h>
#include <stdio.h>

#include "fuzz.h"

static void append(FILE *file, const char *vector)
{
	struct bytes bytes = from_hex(vector, 0);

	if (ftell(file))
		fputs(SEPARATOR, file);
	fwrite(bytes.data, 1, bytes.length, file);
}

static void write_input(const char *name, const char *const *vectors)
{
	FILE *file = fopen(name, "w");

	if (!file)
		err(1, "%s", name);
	while (*vectors)
		append(file, *vectors++);
	if (fclose(file))
		err(1, "%s", name);
}

#define INPUT(name, ...)	write_input(name, (const char *const[]) { __VA_ARGS__, NULL })
/* A header that suits a link which the golden HELLO has just opened. */
#define OPENING(code)		code " 00000000000000 0102030405060708 0000000000000000" \
				"00000104 00000008"

int main(void)
{
#define X(name, text) INPUT(#name, text);
	VECTORS(X)
#undef X
	INPUT("opening", golden_hello, OPENING("01") "0102", OPENING("08"));
	INPUT("controls", golden_stall, golden_grant_ask, golden_unstall, golden_close_session);
	INPUT("frames", golden_frame, golden_empty_frame, golden_frame);
	return 0;
}
