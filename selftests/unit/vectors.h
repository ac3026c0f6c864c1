/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The golden vectors: every wire structure, as Documentation/protocol.rst lays
 * it out. A change here is a change of protocol.
 */
#ifndef _UNIT_VECTORS_H
#define _UNIT_VECTORS_H

#include "peer.h"

#define GOLDEN_ACK		0x0102030405060708
#define GOLDEN_BUFID		0x1112131415161718
#define GOLDEN_CONTROL_LIMIT	0x21222324
#define GOLDEN_DATA_LIMIT	0x31323334
#define GOLDEN_NUMBER		0x4142434445464748
#define MAX_VECTOR		512	/* in bytes */

#define CONTROL(code) \
	code " 00000000000000 0102030405060708 1112131415161718 21222324 31323334 "

#define VECTORS(X)									\
	X(request, "52445349 05 01 b8 01 0102030405060708 1112131415161718 2122232425262728") \
	X(reply, "52445349 05 00 0000 2122232425262728")				\
	X(reject, "52445349 05 03 0000 0000000000000000")				\
	X(ack_word, "0102030405060708 fefdfcfbfaf9f8f7")				\
	X(stall, CONTROL("01") "0102 fffe")						\
	X(unstall, CONTROL("02") "0102 fffe")						\
	X(stall_ports, CONTROL("03"))							\
	X(unstall_ports, CONTROL("04"))							\
	X(heartbeat, CONTROL("05"))							\
	X(close_session, CONTROL("06") "4142434445464748")				\
	X(hello, "07 00000000000000 0102030405060708 0000000000000000 00000104 00000000" \
		 "4142434445464748 5152535455565758 6162636465666768 7172737475767778"	\
		 "81828384 00002000 00010203 00000005")					\
	X(ready, CONTROL("08"))								\
	X(ack, CONTROL("09"))								\
	X(grant_ask, CONTROL("0a") "4142434445464748")					\
	X(grant, CONTROL("0b") "4142434445464748")					\
	X(shrink, CONTROL("0c") "0000000000000102")					\
	X(addresses, CONTROL("0d") "00000000000000000000ffffc0000201"			\
				   "20010db8000000000000000000000002")			\
	X(op_write, CONTROL("0e") "41424344 02 000000 5152535455565758 6162636465666768" \
				  "7172737475767778 81828384 00010203 00040506"		\
				  "000000000000000000000000")				\
	X(op_swap, CONTROL("0e") "41424344 04 000000 5152535455565758 6162636465666768"	\
				 "7172737475767778 8182838485868788 9192939495969798"	\
				 "a1a2a3a4a5a6a7a8")					\
	X(op_result, CONTROL("0f") "41424344 51525354 6162636465666768")		\
	X(receipts, CONTROL("10") "4142434445464748")					\
	X(refusals, CONTROL("10") "000000000000000b 0204" /* and 126 zeros */)		\
	X(empty_frame, "0000000000000000 0102030405060708 31323334 21222304"		\
		       "0000 00 0000000000")						\
	X(frame, "1112131415161718 0102030405060708 31323334 21222304 0005 01 0000000000" \
		 /* DATA, FIRST and REPORT: "hello", padded */				\
		 "01 05 0005 0102 0304 00000000 68656c6c6f 000000"			\
		 /* DATA, FIRST, BULK and COOKIE; then a last piece, BULK */		\
		 "01 0b 0003 0506 0708 00000000 5152535455565758"			\
		 "01 02 0002 090a 0b0c 00000000"					\
		 /* ABORT, NO_PORT, RELEASE */						\
		 "02 00 0000 0d0e 0f10 00000000"					\
		 "03 00 0000 1112 1314 00000000"					\
		 "04 00 0000 0000 0000 00a1a2a3"					\
		 /* the bulk: "abc", "de" */						\
		 "616263 6465")								\
	X(op_frame, "1112131415161718 0102030405060708 31323334 21222304 0002 00 0000000000"	\
		    /* STEP: a write of "hello", padded */				\
		    "05 00 0005 0000 0000 00000000"					\
		    "41424344 02 000000 5152535455565758 6162636465666768"		\
		    "0000000000000000 00000000 00000005 00040506"			\
		    "000000000000000000000000 68656c6c6f 000000"			\
		    /* FOLLOWER, FIRST and COOKIE: "abc", padded */			\
		    "07 09 0003 0102 0304 00000000 0000000041424344 616263 00"		\
		    /* STEP: a compare and swap */					\
		    "05 00 0000 0000 0000 00000000"					\
		    "41424345 04 000000 5152535455565758 6162636465666768"		\
		    "7172737475767778 8182838485868788 9192939495969798"		\
		    "a1a2a3a4a5a6a7a8"							\
		    /* RESULT with no data; then one of a read, BULK: "de" */		\
		    "06 00 0000 0000 0000 00000000 41424344 51525354 6162636465666768"	\
		    "06 02 0002 0000 0000 00000000 41424346 00000000 0000000000000000"	\
		    "6465")								\
	X(group_frame, "1112131415161718 0102030405060708 31323334 21222304 0000 00 0000000000"	\
		       /* NOTE: a LEAVE */						\
		       "08 00 0000 0000 0000 00000000"					\
		       "07 02 0102 41424344 5152535455565758 61626364 7172 b8 00"	\
		       "00000000000000000000ffffe9fc0001 00000000000000000000ffffc0000201" \
		       /* GROUP, FIRST, COOKIE and RECEIPT: "abc", padded */		\
		       "09 19 0003 0102 0001 00000000 5152535455565758 616263 00")

#define X(name, text) extern const char golden_##name[];
VECTORS(X)
#undef X

struct bytes {
	void *data;
	size_t length;
};

/*
 * Hexadecimal with any spaces, then @zeros more bytes. The buffer has no slack,
 * so a sanitizer sees a read beyond it, and lasts until the next call.
 */
struct bytes from_hex(const char *text, size_t zeros);

/* A session, up, that would send the vectors' headers and accepts them too. */
void golden_session(void);
/* The same, with the vectors' frame as the next one to come. */
void golden_receiver(void);
/* A session with a new link, which accepts the vectors' HELLO. */
void golden_listener(void);

#endif
