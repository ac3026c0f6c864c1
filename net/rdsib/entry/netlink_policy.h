/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit: "tools/rdsctl/check-spec --update" generates this from rdsib.yaml. */

static const struct nla_policy rdsib_session_get_nl_policy[RDSIB_A_SESSION_FORCE + 1] = {
	[RDSIB_A_SESSION_LOCAL] = NLA_POLICY_EXACT_LEN(16),
	[RDSIB_A_SESSION_PEER] = NLA_POLICY_EXACT_LEN(16),
	[RDSIB_A_SESSION_TOS] = { .type = NLA_U8, },
	[RDSIB_A_SESSION_WITH_COUNTERS] = { .type = NLA_FLAG, },
	[RDSIB_A_SESSION_FORCE] = { .type = NLA_FLAG, },
};

#define rdsib_session_reset_nl_policy rdsib_session_get_nl_policy
#define rdsib_session_close_nl_policy rdsib_session_get_nl_policy

static const struct nla_policy rdsib_allow_add_nl_policy[RDSIB_A_ALLOW_PREFIX_LEN + 1] = {
	[RDSIB_A_ALLOW_ADDRESS] = NLA_POLICY_EXACT_LEN(16),
	[RDSIB_A_ALLOW_PREFIX_LEN] = NLA_POLICY_MAX(NLA_U8, 128),
};

#define rdsib_allow_del_nl_policy rdsib_allow_add_nl_policy
