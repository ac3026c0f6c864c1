# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: rdsib
protocol: genetlink
uapi-header: linux/rdsib_netlink.h

doc: |
  Sessions, sockets, groups, counters and the allow list of rdsib, in the
  caller's network namespace. An address is 16 bytes, with IPv4 as
  ::ffff:a.b.c.d. Ports are in host order.

definitions:
  -
    type: enum
    name: session-state
    entries:
      -
        name: idle
        doc: No link, and none wanted.
      -
        name: waiting
        doc: No link; pausing between attempts.
      -
        name: connecting
        doc: An attempt is under way.
      -
        name: syncing
        doc: A link, but not yet the peer's state.
      -
        name: up
        doc: Messages flow.
      -
        name: closing
        doc: An orderly close is under way.
      -
        name: closed
        doc: Forgotten; seen only in notices.
      -
        name: local
        doc: Both addresses are on this node.
  -
    type: enum
    name: notice-kind
    entries:
      -
        name: state
        doc: The state changed. If a link fell, the failure is given.
      -
        name: peer-restarted
        doc: The peer has a new incarnation.
      -
        name: peer-stall
        doc: The peer's port stalled; with no port, all of them.
      -
        name: peer-unstall
        doc: The peer's port drained.
      -
        name: local-stall
        doc: The peer was told that our port stalled; with no port, all of them.
      -
        name: local-unstall
        doc: The peer was told that our port drained.

attribute-sets:
  -
    name: value
    attributes:
      -
        name: pad
        type: pad
      -
        name: name
        type: string
      -
        name: value
        type: u64
  -
    name: node
    attributes:
      -
        name: version
        type: string
        doc: The module's release.
      -
        name: protocol
        type: u32
        doc: The version on the wire.
      -
        name: listen-port
        type: u16
      -
        name: listening
        type: flag
      -
        name: counter
        type: nest
        nested-attributes: value
        multi-attr: true
        doc: A count that only grows.
      -
        name: gauge
        type: nest
        nested-attributes: value
        multi-attr: true
        doc: A level.
  -
    name: path
    attributes:
      -
        name: local
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
        doc: Absent if routing picks it.
      -
        name: peer
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: active
        type: flag
        doc: The link runs here.
      -
        name: device
        type: string
        doc: The RDMA device of the active path.
      -
        name: device-port
        type: u32
  -
    name: session
    attributes:
      -
        name: pad
        type: pad
      -
        name: local
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: peer
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: tos
        type: u8
      -
        name: scope
        type: u32
        doc: The interface, if the addresses are link-local.
      -
        name: state
        type: u32
        enum: session-state
      -
        name: path
        type: nest
        nested-attributes: path
        multi-attr: true
      -
        name: heard-ms
        type: u64
        doc: How long ago the peer was heard; absent if never.
      -
        name: rtt-us
        type: u32
        doc: The round-trip time; absent if never measured.
      -
        name: queued-bytes
        type: u64
        doc: Accepted, and not yet in frames.
      -
        name: unacked-bytes
        type: u64
        doc: In frames, and not yet acked.
      -
        name: send-credits
        type: u32
      -
        name: recv-buffers
        type: u32
        doc: The receive ring's present size.
      -
        name: packet-size
        type: u32
        doc: Absent until negotiated.
      -
        name: stalled-count
        type: u32
        doc: How many of the peer's ports are stalled.
      -
        name: stalled-port
        type: u16
        multi-attr: true
        doc: The first 64 of them.
      -
        name: stalled-all
        type: flag
        doc: The peer has stalled every port.
      -
        name: reconnects
        type: u64
      -
        name: failure
        type: string
        doc: The last failure's name.
      -
        name: failure-text
        type: string
        doc: The same in words.
      -
        name: failure-ms
        type: u64
        doc: How long ago it was.
      -
        name: counter
        type: nest
        nested-attributes: value
        multi-attr: true
      -
        name: with-counters
        type: flag
        doc: Asks session-get for each session's counters. Other commands ignore it.
      -
        name: force
        type: flag
        doc: Makes session-close evict at once, dropping what is queued. Other commands ignore it.
      -
        name: matched
        type: u32
        doc: How many sessions the request reached.
      -
        name: notice
        type: u32
        enum: notice-kind
      -
        name: port
        type: u16
        doc: The port of a stall or unstall.
      -
        name: protocol
        type: string
        doc: |
          What the latest link spoke: rdsib-5, or with Linux's own RDS
          linux-4.1, linux-4.0 or linux-3.1. Absent until a link has come up.
  -
    name: socket
    attributes:
      -
        name: pad
        type: pad
      -
        name: inode
        type: u64
      -
        name: uid
        type: u32
      -
        name: local
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
        doc: Absent if unbound.
      -
        name: local-port
        type: u16
      -
        name: peer
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
        doc: Absent if not connected.
      -
        name: peer-port
        type: u16
      -
        name: tos
        type: u8
      -
        name: recv-bytes
        type: u64
        doc: Payload waiting to be read.
      -
        name: recv-memory
        type: u64
        doc: The memory that it takes.
      -
        name: send-bytes
        type: u64
        doc: Payload not yet acked.
      -
        name: rcvbuf
        type: u32
        doc: SO_RCVBUF, as it was set.
      -
        name: sndbuf
        type: u32
        doc: SO_SNDBUF, as it was set.
      -
        name: stalled
        type: flag
  -
    name: allow
    attributes:
      -
        name: address
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: prefix-len
        type: u8
        checks:
          max: 128
        doc: Out of 128 bits, so IPv4 adds 96.
  -
    name: adapter
    attributes:
      -
        name: name
        type: string
      -
        name: objection
        type: string
        doc: Why the module does not use it. Absent if it does.
      -
        name: spent
        type: string
        doc: What it has had none left of within the last minute, such as "queue pairs".
  -
    name: member
    attributes:
      -
        name: group
        type: binary
        display-hint: ipv6
        doc: The group's multicast address.
      -
        name: group-port
        type: u16
      -
        name: address
        type: binary
        display-hint: ipv6
        doc: The address to which the member is bound.
      -
        name: port
        type: u16
      -
        name: scope
        type: u32
        doc: The interface, if the address is link-local.
      -
        name: local
        type: binary
        display-hint: ipv6
        doc: |
          This node's address in the session that told of the member. Absent
          for a member on this node.
      -
        name: tos
        type: u8
        doc: That session's type of service.
      -
        name: reason
        type: u32
        doc: Why it has left, as an enum rdsib_down_reason of linux/rdsib.h.

operations:
  list:
    -
      name: node-get
      doc: Get the version, the listener, the counters and the gauges.
      attribute-set: node
      do:
        reply:
          attributes:
            - version
            - protocol
            - listen-port
            - listening
            - counter
            - gauge
    -
      name: session-get
      doc: List the sessions that match each attribute given.
      attribute-set: session
      dump:
        request:
          # The three session commands accept the same attributes.
          attributes: &session-request
            - local
            - peer
            - tos
            - with-counters
            - force
        reply:
          attributes:
            - local
            - peer
            - tos
            - scope
            - state
            - path
            - heard-ms
            - rtt-us
            - queued-bytes
            - unacked-bytes
            - send-credits
            - recv-buffers
            - packet-size
            - stalled-count
            - stalled-port
            - stalled-all
            - reconnects
            - failure
            - failure-text
            - failure-ms
            - counter
            - protocol
    -
      name: session-reset
      doc: Drop the links of the matching sessions, and reconnect.
      attribute-set: session
      flags: [ admin-perm ]
      do:
        request:
          attributes: *session-request
        reply:
          attributes:
            - matched
    -
      name: session-close
      doc: Begin an orderly close of the matching sessions, which needs a link.
      attribute-set: session
      flags: [ admin-perm ]
      do:
        request:
          attributes: *session-request
        reply:
          attributes:
            - matched
    -
      name: session-ntf
      doc: A session changed state, its peer restarted, or a port stalled or drained.
      attribute-set: session
      event:
        attributes:
          - local
          - peer
          - tos
          - scope
          - notice
          - state
          - failure
          - failure-text
          - port
      mcgrp: monitor
    -
      name: socket-get
      doc: List the sockets.
      attribute-set: socket
      dump:
        reply:
          attributes:
            - inode
            - uid
            - local
            - local-port
            - peer
            - peer-port
            - tos
            - recv-bytes
            - recv-memory
            - send-bytes
            - rcvbuf
            - sndbuf
            - stalled
    -
      name: allow-get
      doc: List the prefixes that may connect. Empty means all.
      attribute-set: allow
      dump:
        reply:
          attributes:
            - address
            - prefix-len
    -
      name: allow-add
      doc: |
        Add a prefix. EEXIST if it is there, EINVAL if it has host bits set,
        ENOSPC if there are 1024.
      attribute-set: allow
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - address
            - prefix-len
    -
      name: allow-del
      doc: Delete a prefix. ENOENT if it is not there.
      attribute-set: allow
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - address
            - prefix-len
    -
      name: adapter-get
      doc: List the RDMA devices.
      attribute-set: adapter
      dump:
        reply:
          attributes:
            - name
            - objection
            - spent
    -
      name: member-get
      doc: |
        List the members of all groups. One on another node is listed once for
        each session that has told of it.
      attribute-set: member
      dump:
        reply:
          attributes:
            - group
            - group-port
            - address
            - port
            - scope
            - local
            - tos
    -
      name: member-ntf
      doc: |
        A member joined, or with a reason left. For one on another node, each
        session gives a notice of its own.
      attribute-set: member
      event:
        attributes:
          - group
          - group-port
          - address
          - port
          - scope
          - local
          - tos
          - reason
      mcgrp: members

mcast-groups:
  list:
    -
      name: monitor
    -
      name: members
