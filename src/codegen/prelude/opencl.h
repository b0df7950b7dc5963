/* The OpenCL dialect of GPU kernels. This text is embedded in generated code. */
/* clang-format off */
#pragma OPENCL FP_CONTRACT OFF
#ifndef TN_WITHOUT_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define int8_t char
#define int16_t short
#define int32_t int
#define int64_t long
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong

#define TN_INLINE static inline
#define TN_GLOBAL __global
#define TN_MATH(name, f) name
#define __builtin_nanf(text) NAN
#define __builtin_inff() INFINITY

#define TN_TASK(name, threads, residents) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name
#define TN_RESTRICT restrict
#define TN_BUFFER(T, name, qualifier) __global T *name##_memory, long name##_offset
#define TN_OPEN(T, name, qualifier) __global T *qualifier name = name##_memory + name##_offset / (long)sizeof(T)
#define TN_BLOCK get_group_id(0)
#define TN_THREAD get_local_id(0)
#define TN_SHARED(T, name, count, offset) __local T name[count] __attribute__((aligned(16)))
#define TN_LOCAL(T, name, count) T name[count]
/* A CPU keeps what crosses a barrier in memory anyway, and takes far longer to compile unrolled loops. */
#ifdef TN_ON_CPU
#define TN_UNROLL
#else
#define TN_UNROLL _Pragma("unroll")
#endif

#define tn_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define tn_fail(launch, number) atomic_cmpxchg(failure, 0, (int32_t)failures_before + number)
#define tn_move(count, bytes, to, from) vstore##count(vload##count(0, from), 0, to)

#define TN_HAS_FLOAT16
TN_INLINE float tn_widen_f16(uint16_t a) {
    return vload_half(0, (const half *)&a);
}

TN_INLINE uint16_t tn_narrow_f16(float a) {
    uint16_t result;
    vstore_half_rte(a, 0, (half *)&result);
    return result;
}
/* clang-format on */
