/* A stand-in for libOpenCL.so.1 that passes calls on to the real one, whose device then seems a modest GPU: it has no
 * float64, and only the limits that OpenCL 1.2 promises. $MODEST_FLAW makes it "busy", or gives its kernels "narrow"
 * work-groups. The test adds the functions that change nothing. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_BUFFER = 128 << 20, PARAMETER_BYTES = 1024, NARROW_GROUP = 16 };

void *real_function(const char *name);
void *real_function(const char *name) {
    return dlsym(dlopen(getenv("MODEST_REAL_LIBRARY"), RTLD_NOW), name);
}

#define REAL(name) (__extension__(__typeof__(name) *) real_function(#name))

static int has_flaw(const char *name) {
    const char *flaw = getenv("MODEST_FLAW");
    return flaw && !strcmp(flaw, name);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size, void *param_value,
                       size_t *param_value_size_ret) {
    cl_int result = REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value, param_value_size_ret);
    if (param_name == CL_DEVICE_DOUBLE_FP_CONFIG)
        *(cl_device_fp_config *)param_value = 0;
    if (param_name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
        *(cl_ulong *)param_value = LARGEST_BUFFER;
    if (param_name == CL_DEVICE_MAX_PARAMETER_SIZE)
        *(size_t *)param_value = PARAMETER_BYTES;
    return result;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices, const cl_device_id *devices,
                           void (*pfn_notify)(const char *, const void *, size_t, void *), void *user_data,
                           cl_int *errcode_ret) {
    *errcode_ret = CL_DEVICE_NOT_AVAILABLE;
    return has_flaw("busy")
               ? NULL
               : REAL(clCreateContext)(properties, num_devices, devices, pfn_notify, user_data, errcode_ret);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr, cl_int *errcode_ret) {
    *errcode_ret = CL_INVALID_BUFFER_SIZE;
    return size > LARGEST_BUFFER ? NULL : REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info param_name,
                                size_t param_value_size, void *param_value, size_t *param_value_size_ret) {
    cl_int result =
        REAL(clGetKernelWorkGroupInfo)(kernel, device, param_name, param_value_size, param_value, param_value_size_ret);
    if (param_name == CL_KERNEL_WORK_GROUP_SIZE && has_flaw("narrow"))
        *(size_t *)param_value = NARROW_GROUP;
    return result;
}
