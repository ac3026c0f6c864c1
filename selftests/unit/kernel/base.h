/* SPDX-License-Identifier: GPL-2.0 */
/* Types, arithmetic, atomics and warnings. Only one thread runs, so an atomic is a plain number. */
#ifndef _SIM_KERNEL_BASE_H
#define _SIM_KERNEL_BASE_H

#include <asm/byteorder.h>
#include <limits.h>
#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;
typedef u64 compat_u64;
typedef unsigned short ushort;

/* Each of these ends the seed, with a message and the place. */
void sim_fail_at(const char *file, int line, const char *format, ...)
	__attribute__((noreturn, cold, format(printf, 3, 4)));
#define sim_fail(...)		sim_fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define sim_verify(true_, ...)	(likely(true_) ? (void)0 : sim_fail(__VA_ARGS__))

/* Where instructions are counted, only the checks that every kernel makes are left. */
#ifdef SIM_UNCHECKED
#define sim_require(true_, ...)	((void)(true_))
#else
#define sim_require		sim_verify
#endif

/* The readable trace. It draws no random number, so it changes no run. */
extern bool sim_tracing;
void sim_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define sim_trace(...)		(unlikely(sim_tracing) ? sim_print(__VA_ARGS__) : (void)0)

#define WARN_ON(wrong)		({ sim_verify(!(wrong), "warning: %s", #wrong); false; })
#define WARN_ON_ONCE		WARN_ON
#define WARN(wrong, ...)	({ sim_verify(!(wrong), __VA_ARGS__); false; })
#define WARN_ONCE		WARN
#define DEBUG_NET_WARN_ON_ONCE	WARN_ON
#define BUILD_BUG_ON(wrong)	_Static_assert(!(wrong), #wrong)
#undef static_assert
#define static_assert(true_, ...) _Static_assert(true_, #true_)
#define pr_err			sim_trace
#define net_warn_ratelimited	sim_trace

/* It knows the two formats in which the module prints an address. */
int sim_format_address(char *text, size_t room, const char *format, const void *addr);
#ifdef SIM_MODULE
#define snprintf		sim_format_address
#endif

#define __init
#define __exit
#define __net_init
#define __net_exit
#define __refconst
#define __read_mostly
#define __ro_after_init
#define __percpu
#define __rcu
#define __user
#define __force
#define __must_hold(lock)
#define __acquires(lock)
#define __releases(lock)
#define __packed		__attribute__((packed))
#define __maybe_unused		__attribute__((unused))
#define fallthrough		__attribute__((__fallthrough__))
#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)

#define KERNEL_VERSION(a, b, c)	((a) << 16 | (b) << 8 | (c))
#define LINUX_VERSION_CODE	KERNEL_VERSION(6, 12, 0)
#define IS_ENABLED(option)	(option)
#define CONFIG_IPV6		1
#define CONFIG_DEBUG_NET	1
#define CONFIG_RDSIB_LINUX_PEERS 1

/* A tracepoint is an ordinary function, which node/module.c defines. */
#define TP_PROTO(...)				__VA_ARGS__
#define TRACE_EVENT(name, proto, ...)		void trace_##name(proto)
#define DEFINE_EVENT(class, name, proto, ...)	void trace_##name(proto)
#define DECLARE_EVENT_CLASS(class, ...)		struct class##_class

#define U8_MAX			0xff
#define U16_MAX			0xffff
#define U32_MAX			0xffffffffU
#define U64_MAX			(~0ULL)
#define S64_MAX			LLONG_MAX
#define SZ_1K			0x400
#define SZ_4K			0x1000
#define SZ_32K			0x8000
#define SZ_64K			0x10000
#define SZ_128K			0x20000
#define SZ_1M			0x100000
#define SZ_1G			0x40000000

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) \
	((type *)((char *)(pointer) - offsetof(type, member)))
#define offsetofend(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define struct_size(p, member, count) (sizeof(*(p)) + sizeof((p)->member[0]) * (count))

#define SIM_JOIN_(a, b)		a##b
#define SIM_JOIN(a, b)		SIM_JOIN_(a, b)
#define SIM_PICK(a, op, b, id) ({						\
	__auto_type SIM_JOIN(a_, id) = (a) + 0;					\
	__auto_type SIM_JOIN(b_, id) = (b) + 0;					\
	SIM_JOIN(a_, id) op SIM_JOIN(b_, id) ? SIM_JOIN(a_, id) : SIM_JOIN(b_, id); })
#define min(a, b)		SIM_PICK(a, <, b, __COUNTER__)
#define max(a, b)		SIM_PICK(a, >, b, __COUNTER__)
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp(x, low, high)	min(max(x, low), high)
#define clamp_t(type, x, low, high) min_t(type, max_t(type, x, low), high)
#define swap(a, b)		({ typeof(a) was_ = (a); (a) = (b); (b) = was_; (void)0; })
#ifdef SIM_MODULE
#define abs(x)			({ __auto_type x_ = (x); x_ < 0 ? -x_ : x_; })
#endif

#define DIV_ROUND_UP(x, by)	(((x) + (by) - 1) / (by))
#define round_down(x, to)	((x) & ~((typeof(x))(to) - 1))
#define round_up(x, to)		round_down((x) + (to) - 1, to)
#define ALIGN(x, to)		round_up(x, to)
#define IS_ALIGNED(x, to)	(!((x) & ((to) - 1)))
#define div_u64(x, by)		((u64)(x) / (u32)(by))
#define div64_u64(x, by)	((u64)(x) / (u64)(by))
#define ilog2(x)		(63 - __builtin_clzll(x))
#define order_base_2(x)		((x) > 1 ? ilog2((x) - 1) + 1 : 0)

#define BITS_PER_LONG		(8 * __SIZEOF_LONG__)
#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK_ULL(high, low)	(~0ULL >> (63 - (high)) & ~0ULL << (low))
#define DECLARE_BITMAP(name, bits) unsigned long name[DIV_ROUND_UP(bits, BITS_PER_LONG)]
#define test_bit(n, map)	((map)[(n) / BITS_PER_LONG] >> (n) % BITS_PER_LONG & 1)
#define __set_bit(n, map)	((map)[(n) / BITS_PER_LONG] |= BIT((n) % BITS_PER_LONG))
#define __change_bit(n, map)	((map)[(n) / BITS_PER_LONG] ^= BIT((n) % BITS_PER_LONG))

static inline unsigned long find_next_bit(const unsigned long *map, unsigned long bits,
					  unsigned long from)
{
	for (; from < bits; from = round_down(from, BITS_PER_LONG) + BITS_PER_LONG) {
		unsigned long rest = map[from / BITS_PER_LONG] >> from % BITS_PER_LONG;

		if (rest)
			return from + __builtin_ctzl(rest);
	}
	return bits;
}

#define hash_64(x, bits)	((u64)(x) * 0x9e3779b97f4a7c15ULL >> (64 - (bits)))
#define hash_ptr(p, bits)	hash_64((unsigned long)(p), bits)

#define cpu_to_be16		__cpu_to_be16
#define cpu_to_be32		__cpu_to_be32
#define cpu_to_be64		__cpu_to_be64
#define be16_to_cpu		__be16_to_cpu
#define be32_to_cpu		__be32_to_cpu
#define be64_to_cpu		__be64_to_cpu
#define htons			__cpu_to_be16
#define htonl			__cpu_to_be32
#define ntohs			__be16_to_cpu
#define be64_add_cpu(p, n)	(*(p) = cpu_to_be64(be64_to_cpu(*(p)) + (n)))

#define ERR_PTR(err)		((void *)(long)(err))
#define ERR_CAST(p)		((void *)(p))
#define PTR_ERR(p)		((long)(p))
#define IS_ERR(p)		((unsigned long)(p) >= -4095UL)
#define IS_ERR_OR_NULL(p)	({ const void *p_ = (p); !p_ || IS_ERR(p_); })
#define PTR_ERR_OR_ZERO(p)	({ const void *p_ = (p); IS_ERR(p_) ? PTR_ERR(p_) : 0; })

#define READ_ONCE(x)		(*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value)	((void)(*(volatile typeof(x) *)&(x) = (value)))
#define data_race(x)		(x)
#define smp_mb()		((void)0)
#define smp_mb__before_atomic	smp_mb
#define cpu_relax		smp_mb
#define smp_load_acquire(p)	READ_ONCE(*(p))
#define smp_store_release(p, value) WRITE_ONCE(*(p), value)
#define smp_store_mb		WRITE_ONCE
#define xchg(p, value)		({ __auto_type old_ = *(p); *(p) = (value); old_; })

typedef struct { int counter; } atomic_t;
typedef struct { s64 counter; } atomic64_t;
typedef struct { long counter; } atomic_long_t;

#define atomic_read(a)		READ_ONCE((a)->counter)
#define atomic_set(a, n)	((void)((a)->counter = (n)))
#define atomic_add_return(n, a)	((a)->counter += (n))
#define atomic_add(n, a)	((void)atomic_add_return(n, a))
#define atomic_sub(n, a)	((void)((a)->counter -= (n)))
#define atomic_inc(a)		atomic_add(1, a)
#define atomic_dec(a)		atomic_sub(1, a)
#define atomic_inc_return(a)	atomic_add_return(1, a)
#define atomic_dec_and_test(a)	(!--(a)->counter)
#define atomic_xchg(a, n)	xchg(&(a)->counter, n)
#define atomic_dec_return_release	atomic_dec
#define atomic_read_acquire	atomic_read
#define atomic64_read		atomic_read
#define atomic64_set		atomic_set
#define atomic64_add		atomic_add
#define atomic64_sub		atomic_sub
#define atomic64_add_return	atomic_add_return
#define atomic64_or(n, a)	((void)((a)->counter |= (n)))
#define atomic64_xchg(a, n)	xchg(&(a)->counter, n)
#define atomic_long_read	atomic_read
#define atomic_long_add		atomic_add
#define atomic_long_sub		atomic_sub
#define atomic_long_add_return	atomic_add_return

static inline bool atomic64_try_cmpxchg(atomic64_t *a, s64 *old, s64 new)
{
	bool same = a->counter == *old;

	*old = a->counter;
	if (same)
		a->counter = new;
	return same;
}

typedef struct { int count; } refcount_t;

#define refcount_set(r, n)	((void)((r)->count = (n)))
#define refcount_read(r)	((r)->count + 0)
#define refcount_inc(r)		sim_require((r)->count++ > 0, "a reference to a dead object")
#define refcount_dec(r)		sim_require(--(r)->count > 0, "refcount_dec() reached zero")
#define refcount_inc_not_zero(r) ((r)->count && (refcount_inc(r), true))
#define refcount_dec_and_test(r) \
	(sim_require((r)->count > 0, "a reference count underflows"), !--(r)->count)

#endif
