/* A libOpenCL.so.1 that passes calls on to the one named by REAL_OPENCL, and fails them as
 * fake_cuda.c does. No call has more than sixteen integers or pointers. */
#include "failures.h"

#include <dlfcn.h>
#include <stdint.h>

enum { OUT_OF_RESOURCES = -5 };

#define EIGHT(F, p) F(p##0), F(p##1), F(p##2), F(p##3), F(p##4), F(p##5), F(p##6), F(p##7)
#define PARAMETER(name) intptr_t name
#define ARGUMENT(name) name
#define PARAMETERS EIGHT(PARAMETER, a), EIGHT(PARAMETER, b)

#define FORWARD(name, failure)                                                                     \
    intptr_t name(PARAMETERS) {                                                                    \
        static intptr_t (*real)(PARAMETERS);                                                       \
        if (!real)                                                                                 \
            real = dlsym(dlopen(getenv("REAL_OPENCL"), RTLD_LAZY | RTLD_DEEPBIND), #name);         \
        return fails(#name) ? failure : real(EIGHT(ARGUMENT, a), EIGHT(ARGUMENT, b));              \
    }
#define CALL(name) FORWARD(name, OUT_OF_RESOURCES)
#define CREATE(name, status) FORWARD(name, (*(int *)status = OUT_OF_RESOURCES, 0))

CALL(clGetPlatformIDs)
CALL(clGetDeviceIDs)
CALL(clGetDeviceInfo)
CREATE(clCreateContext, a5)
CREATE(clCreateCommandQueue, a3)
CREATE(clCreateProgramWithSource, a4)
CALL(clBuildProgram)
CALL(clGetProgramBuildInfo)
CREATE(clCreateKernel, a2)
CALL(clSetKernelArg)
CALL(clEnqueueNDRangeKernel)
CALL(clFlush)
CALL(clFinish)
CREATE(clCreateBuffer, a4)
CALL(clReleaseMemObject)
CALL(clEnqueueWriteBuffer)
CALL(clEnqueueReadBuffer)
CALL(clEnqueueWriteBufferRect)
CALL(clEnqueueReadBufferRect)
CALL(clEnqueueFillBuffer)
CALL(clEnqueueCopyBuffer)
