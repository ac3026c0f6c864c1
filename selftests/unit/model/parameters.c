// SPDX-License-Identifier: GPL-2.0
/* The model's parameters and the module's sysctls, as NAME=VALUE sets them. */

#include <stdio.h>
#include <stdlib.h>

#include "model/model.h"
#include "object/tunables.h"

struct setting {
	const char *name;
	unsigned int *value;
	unsigned int initial, least, most;
	const char *meaning;		/* NULL for a sysctl */
};

struct model_parameters model;
static struct rdsib_net_tunables sysctls;

#define PARAMETER(name, ...)	{ #name, &model.name, __VA_ARGS__ },
#define SYSCTL(name, ...)	{ #name, &sysctls.name, __VA_ARGS__ },

static const struct setting settings[] = {
	/* cppcheck-suppress unknownMacro */
	MODEL_PARAMETERS(PARAMETER)
	RDSIB_NET_TUNABLES(SYSCTL)
};

void model_set_defaults(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		*settings[i].value = settings[i].initial;
}

static bool parse_setting(const struct setting *setting, const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value < setting->least || value > setting->most)
		return false;
	*setting->value = value;
	return rdsib_packet_size_valid(sysctls.packet_size);
}

/* Returns false if the name is unknown, or the value is not one that it can have. */
bool model_set(const char *assignment)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		size_t len = strlen(settings[i].name);

		if (!strncmp(assignment, settings[i].name, len) && assignment[len] == '=')
			return parse_setting(&settings[i], assignment + len + 1);
	}
	return false;
}

void model_apply_sysctls(struct rdsib_net_tunables *tunables)
{
	*tunables = sysctls;
}

void model_print_help(void)
{
	printf("%-22s %7s  %s\n", "NAME", "default", "range");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		printf("%-22s %7u  %u to %u: %s\n", settings[i].name, settings[i].initial,
		       settings[i].least, settings[i].most, settings[i].meaning ?: "the sysctl");
}

/* The line of JSON has every parameter, and the sysctls that were changed. */
void model_print_settings(void)
{
	printf("{\"model\":{");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (settings[i].meaning || *settings[i].value != settings[i].initial)
			printf("%s\"%s\":%u", i ? "," : "", settings[i].name, *settings[i].value);
	printf("}}\n");
}
