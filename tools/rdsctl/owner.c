// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "file.h"
#include "output.h"
#include "owner.h"

#define LINK_SIZE sizeof("socket:[18446744073709551615]")

static json_object *describe_process(int pid)
{
	json_object *process = json_object_new_object();

	set_number(process, "pid", pid);
	set_text(process, "name", escaped(read_line("/proc/%d/comm", pid).text));
	return process;
}

/* A process that has gone, or that we may not inspect, is passed over. */
static void scan_process(int pid, json_object *owners_by_link)
{
	json_object *process = NULL;
	const struct dirent *entry;
	char path[32];
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (!fds)
		return;
	while ((entry = readdir(fds))) {
		char link[LINK_SIZE] = "";
		json_object *owners;
		size_t count;

		if (readlinkat(dirfd(fds), entry->d_name, link, sizeof(link) - 1) < 0)
			continue;
		owners = get(owners_by_link, link);
		if (!owners)
			continue;
		process = process ?: describe_process(pid);
		count = json_object_array_length(owners);
		if (!count || json_object_array_get_idx(owners, count - 1) != process)
			json_object_array_add(owners, json_object_get(process));
	}
	json_object_put(process);
	closedir(fds);
}

static void scan_processes(json_object *owners_by_link)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;

	if (!proc)
		return;
	while ((entry = readdir(proc))) {
		int pid = atoi(entry->d_name);

		if (pid)
			scan_process(pid, owners_by_link);
	}
	closedir(proc);
}

void add_owners(json_object *sockets)
{
	json_object *owners_by_link = json_object_new_object(), *socket;

	for_each_item(socket, sockets) {
		json_object *owners = json_object_new_array_ext(1);
		char link[LINK_SIZE];

		snprintf(link, sizeof(link), "socket:[%s]", get_text(socket, "inode"));
		json_object_object_add(socket, "process", owners);
		json_object_object_add(owners_by_link, link, json_object_get(owners));
	}
	scan_processes(owners_by_link);
	json_object_put(owners_by_link);
}

struct owner_text owner_text(json_object *socket)
{
	json_object *process = json_object_array_get_idx(get(socket, "process"), 0);
	struct owner_text result;

	if (process)
		snprintf(result.text, sizeof(result.text), "%s[%s]", get_text(process, "name"),
			 get_text(process, "pid"));
	else
		snprintf(result.text, sizeof(result.text), "a process of user %s",
			 get_text(socket, "uid"));
	return result;
}
