# SPDX-License-Identifier: GPL-2.0
# Checks the layering of the module's sources, given by their paths from the top
# of the checkout. The files directly in net/rdsib count as the layer "shared".

function complain(text) {
	printf "%s:%d: %s\n", FILENAME, FNR, text
	failed = 1
}

function layer_of(path) {
	return sub(/\/.*/, "", path) ? path : "shared"
}

function check_our_header(header,	target) {
	target = layer_of(header)
	if (!index(" " may_include[layer] " ", " " target " "))
		complain(layer " may not include " header)
	else if (header ~ /\.\./)
		complain("name " header " from net/rdsib")
	else if (header ~ /\/private\.h$/ && target != layer)
		complain(header " is private to " target)
	else if (header == "peer/socket.h" && layer == "channel")
		complain("a channel reaches its peer through peer/channel.h alone")
}

function check_kernel_header(header) {
	if (header ~ /^rdma\// && layer != "rdma" && FILENAME != "net/rdsib/compat.h")
		complain("only rdma may include <" header ">")
	else if (layer == "proto" && header !~ pure)
		complain("proto must also compile in user space, so not with <" header ">")
	else if (layer_of(header) in may_include && header !~ /^rdma\/|^[^\/]*$/)
		complain("write \"" header "\" in quotes")
}

BEGIN {
	may_include["entry"] = "entry presence session remote channel peer rdma object proto shared"
	may_include["presence"] = "presence session remote channel peer rdma object proto shared"
	may_include["session"] = "session legacy remote channel peer rdma object proto shared"
	may_include["legacy"] = "legacy remote channel peer rdma object proto shared"
	may_include["remote"] = "remote channel peer rdma object proto shared"
	may_include["channel"] = "channel peer rdma object proto shared"
	may_include["peer"] = "peer object proto shared"
	may_include["rdma"] = "rdma object proto shared"
	may_include["object"] = "object proto shared"
	may_include["shared"] = "object proto shared"
	may_include["proto"] = "proto"

	pure = "^linux/(bitmap|bitops|bits|errno|kernel|math64|minmax|slab|string|types|rdsib.*)\\.h$"
	user_memory = "__user[^_a-z]|sockptr|iov_iter|uaccess\\.h|(get|put|pin|clear)_user"
	user_memory = "[^_a-z]_*(" user_memory "|copy_[a-z_]*(to|from)_(user|iter)|put_cmsg)"
}

FNR == 1 {
	layer = layer_of(substr(FILENAME, length("net/rdsib/") + 1))
	if (!(layer in may_include))
		complain(layer " is not a layer")
}

/^[ \t]*#[ \t]*include/ {
	split($0, part, /["<>]/)
	if (/include[ \t]*"/)
		check_our_header(part[2])
	else
		check_kernel_header(part[2])
}

# compat.h may wrap such calls for entry.
layer != "entry" && FILENAME !~ /\/compat\.h$/ && !/^[ \t]*\/?\*[ *]/ && " " $0 ~ user_memory {
	complain("only entry may touch user memory")
}

END {
	exit failed
}
