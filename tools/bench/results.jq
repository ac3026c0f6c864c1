# SPDX-License-Identifier: GPL-2.0
# From the array of samples to results.json.

def quantile($q):
	sort | ((length - 1) * $q) as $at
	| .[$at | floor] + (.[$at | ceil] - .[$at | floor]) * ($at - ($at | floor));

def summary:
	select(length > 0)
	| {median: quantile(0.5), q1: quantile(0.25), q3: quantile(0.75), min: min, max: max,
	   rounds: length};

# Like group_by, but the groups stay in the order in which they were measured.
def in_order(key):
	to_entries | group_by(.value | key) | sort_by(.[0].key) | map(map(.value));

# Ratios are taken within a round, so that a slow spell of the host falls on both sides.
def quotients($above; $below):
	[$above[] as $a | $below[] | select(.turn == $a.turn and .value > 0)
	 | {turn, value: ($a.value / .value)}];

def ratio($above; $below): quotients($above; $below) | map(.value) | summary;

def of($who): map(select(.who == $who));

def row:
	. as $all
	| (of("linux")[0].who // (map(.who) | min)) as $base
	| (.[0] | {part, work, unit}) + {base: $base, who: (in_order(.who) | map({
		key: .[0].who,
		value: ((map(.value) | summary) + {samples: map(.value)}
			+ {ratio: (ratio(.; $all | of($base)) // null)})
	}) | from_entries)};

def pick($part; $work; $who): map(select(.part == $part and .work == $work)) | of($who);

def against($who; $part; $work; $other):
	ratio(pick($part; $work; $who); pick($part; $work; $other));

def against($who; $work; $other): against($who; "speed"; $work; $other);

def within($who; $part; $work; $other):
	ratio(pick($part; $work; $who); pick($part; $other; $who));

# The two levels cannot take turns, so each is measured against one session at that time.
def across($who; $n):
	quotients(pick("scale"; "round trip across \($n)"; $who);
		pick("scale"; "round trip on one of \($n)"; $who));

def level($who; $part; $work): pick($part; $work; $who) | map(.value) | summary;

def goal($name; figure; $sense; $limit):
	figure | {goal: $name} + . + {
		sense: $sense, limit: $limit,
		met: (if $sense == ">=" then .median >= $limit else .median <= $limit end)
	};

def remote_goals($w):
	(["8 KiB read, 1", 0.9], ["8 KiB read, 32", 1.5], ["8 KiB write, 1", 0.9],
	 ["8 KiB write, 32", 1], ["64 KiB read, 8", 1], ["64 KiB write, 8", 1],
	 ["512 KiB write, 2", 0.9]) as [$work, $floor]
	| goal("\($work) at a time / Linux's";
		against($w; "remote"; "\($work) at a time"; "linux"); ">="; $floor);

def interop_goals($w):
	("to", "from") as $way
	| (["64 B stream", ">="], ["8 KiB stream", ">="], ["64 KiB stream", ">="],
	   ["64 B latency", "<="]) as [$work, $sense]
	| goal("\($work) \($way) Linux's / Linux's";
		against($w; "interop"; "\($work) \($way) Linux's"; "linux"); $sense; 1);

# One dropped link in any round misses the goal, which a median would hide.
def line_goals($w; $line; $floor):
	goal("\($line), % of the line";
		level($w; "paths"; "\($line), share of the line"); ">="; $floor),
	goal("\($line), most links dropped";
		level($w; "paths"; "\($line), dropped") | .median = .max; "<="; 0);

def path_goals($w):
	line_goals($w; "100 Mbit/s, 16 sessions"; 80),
	goal("100 Mbit/s, 16 sessions, % spread (aim)";
		level($w; "paths"; "100 Mbit/s, 16 sessions, spread"); "<="; 20),
	line_goals($w; "2 Mbit/s, 100 ms, 4 sessions"; 50),
	goal("40 ms, 64 KiB stream / verbs";
		against($w; "paths"; "40 ms, 64 KiB stream"; "verbs"); ">="; 0.8),
	goal("incast, 24 sessions / 3";
		within($w; "incast"; "24 sessions, total"; "3 sessions, total"); ">="; 0.8),
	goal("incast, 99 sessions / 3 (aim)";
		within($w; "incast"; "99 sessions, total"; "3 sessions, total"); ">="; 0.8);

# "Flat" is taken to mean within a quarter.
def goals($w):
	goal("64 B stream / Linux's"; against($w; "64 B stream"; "linux"); ">="; 12),
	goal("8 KiB stream / Linux's"; against($w; "8 KiB stream"; "linux"); ">="; 3),
	goal("64 KiB stream / Linux's"; against($w; "64 KiB stream"; "linux"); ">="; 3),
	goal("64 KiB stream / verbs (aim)"; against($w; "64 KiB stream"; "verbs"); ">="; 0.9),
	goal("64 B latency / Linux's"; against($w; "64 B latency"; "linux"); "<="; 1),
	remote_goals($w),
	goal("512 KiB write, 2 at a time / verbs (aim)";
		against($w; "remote"; "512 KiB write, 2 at a time"; "verbs"); ">="; 1),
	path_goals($w),
	interop_goals($w),
	goal("8 KiB to 16 members, group / loop";
		within($w; "groups"; "8 KiB to 16, group send"; "8 KiB to 16, loop of sends");
		">="; 4),
	(("bulk", "reads") as $load | ("median", "99%") as $p
		| goal("beside \($load) / on another link, \($p)"; within($w; "mixed";
			"beside \($load), \($p)"; "\($load) on another link, \($p)"); "<="; 2)),
	goal("beside a stalled port / quiet";
		within($w; "mixed"; "beside a stalled port, median"; "quiet, median"); "<="; 3),
	goal("round trip, 10000 sockets / 100";
		within($w; "sockets"; "round trip, 10000 sockets"; "round trip, 100 sockets");
		"<="; 1.25),
	goal("round trip, 1000 sessions / 100";
		ratio(across($w; 1000); across($w; 100)); "<="; 1.25),
	(("100 idle", "1000 idle", "idle again") as $when | goal("KiB a session, \($when)";
		level($w; "scale"; "memory, \($when)"); "<="; 256)),
	goal("sessions up"; level($w; "scale"; "sessions up at the end"); ">="; 1000);

# Each run begins with a line that describes the machine.
def number_turns:
	[foreach .[] as $line (0; if $line.kernel then . + 1 else . end;
		$line + {turn: [., $line.round]})];

def results:
	map(select(.kernel)) as $runs
	| map(.model // empty) as $models
	| number_turns | map(select(.value and .per > 0) | .value /= .per) | . as $samples
	| {
		runs: $runs,
		models: $models,
		rows: in_order([.part, .work, .unit]) | map(row),
		goals: [(map(.who | select(startswith("rdsib"))) | unique[]) as $who
			| {who: $who} + ($samples | goals($who))]
	};
