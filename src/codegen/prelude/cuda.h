/* The CUDA dialect of GPU kernels. This text is embedded in generated code. NVRTC has no standard headers. */
/* clang-format off */
#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
#endif

#define TN_INLINE static __device__ __forceinline__
#define TN_GLOBAL
#define TN_MATH(name, f) name##f
#define __builtin_nanf(text) __int_as_float(0x7fc00000)
#define __builtin_inff() __int_as_float(0x7f800000)

#define TN_TASK(name, threads, residents) extern "C" __global__ void __launch_bounds__(threads, residents) name
#define TN_RESTRICT __restrict__
#define TN_BUFFER(T, name, qualifier) T *qualifier name
#define TN_OPEN(T, name, qualifier)
#define TN_BLOCK blockIdx.x
#define TN_THREAD threadIdx.x
#define TN_LOCAL(T, name, count) __align__(16) T name[count]
#define TN_UNROLL _Pragma("unroll")

#define tn_barrier() __syncthreads()
#define tn_fail(launch, number) atomicCAS(failure, 0, (int32_t)failures_before + number)

typedef uint16_t tn_bytes2;
typedef uint32_t tn_bytes4;
typedef uint2 tn_bytes8;
typedef uint4 tn_bytes16;
#define tn_move(count, bytes, to, from) (*(tn_bytes##bytes *)(to) = *(const tn_bytes##bytes *)(from))

#ifdef __CUDA_ARCH__
/* Only dynamic shared memory can exceed 48 KB. */
extern __shared__ __align__(16) char tn_shared[];
#define TN_SHARED(T, name, count, offset) T *const name = (T *)(tn_shared + offset)

#define TN_HAS_FLOAT16
TN_INLINE float tn_widen_f16(uint16_t a) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(a));
    return result;
}

TN_INLINE uint16_t tn_narrow_f16(float a) {
    uint16_t result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(a));
    return result;
}

#if __CUDA_ARCH__ >= 800
/* Only a move of 16 bytes can bypass the L1 cache. */
#define TN_CACHING_4 "ca"
#define TN_CACHING_8 "ca"
#define TN_CACHING_16 "cg"
#define tn_move_async(bytes, to, from) \
    asm volatile("cp.async." TN_CACHING_##bytes ".shared.global [%0], [%1], " #bytes ";" \
                 : : "r"((uint32_t)__cvta_generic_to_shared(to)), "l"(__cvta_generic_to_global(from)) : "memory")
#define tn_commit() asm volatile("cp.async.commit_group;" : : : "memory")
#define tn_wait(pending) asm volatile("cp.async.wait_group " #pending ";" : : : "memory")

#define TN_LDMATRIX(name, form) \
    TN_INLINE void name(uint32_t *to, const void *row) { \
        asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) \
                     : "r"((uint32_t)__cvta_generic_to_shared(row)) \
                     : "memory"); \
    }
TN_LDMATRIX(tn_load_matrices, "")
TN_LDMATRIX(tn_load_transposed_matrices, ".trans")

/* The value of the thread whose number in the warp differs by these bits. */
#define tn_shuffle(value, bits) __shfl_xor_sync(0xffffffff, value, bits)

/* For results that are rounded to 16 bits. */
TN_INLINE float tn_rough_exp(float a) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(a * 1.44269504f));
    return result;
}

#define TN_PAIR(format, type) \
    TN_INLINE uint32_t tn_pair_##format(float low, float high) { \
        uint32_t result; \
        asm("cvt.rn." type ".f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low)); \
        return result; \
    }
TN_PAIR(float16, "f16x2")
TN_PAIR(bfloat16, "bf16x2")

#define TN_MMA(format, T, sum, instruction) \
    TN_INLINE void tn_mma_##format(T *sums, const uint32_t *left, const uint32_t *right) { \
        asm volatile("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                     : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3]) \
                     : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1])); \
    }
TN_MMA(float16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
TN_MMA(bfloat16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
TN_MMA(float32, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
TN_MMA(uint8, int32_t, "+r", "m16n8k32.row.col.s32.u8.s8.s32")
#endif
#endif
/* clang-format on */
