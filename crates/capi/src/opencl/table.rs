//! The dispatch table, through which the ICD loader calls the driver.

use super::{
    clGetExtensionFunctionAddress, clGetExtensionFunctionAddressForPlatform, convert::put,
    image::*, memory::*, platform::*, program::*, queue::*,
};
use opencl_sys::{CL_INVALID_OPERATION, cl_icd::cl_icd_dispatch, cl_int};
use std::ffi::c_void;

/// An entry point of a feature that the device lacks. The loader would call a null one.
trait Absent {
    const FUNCTION: Self;
}

macro_rules! absent_functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Absent for unsafe extern "C" fn($first, $($rest),*) -> cl_int {
            const FUNCTION: Self = {
                extern "C" fn refuse<$first, $($rest),*>(_: $first, $(_: $rest),*) -> cl_int {
                    CL_INVALID_OPERATION
                }
                refuse
            };
        }

        impl<$($rest),*> Absent for unsafe extern "C" fn($($rest,)* *mut cl_int) -> *mut c_void {
            const FUNCTION: Self = {
                unsafe extern "C" fn refuse<$($rest),*>($(_: $rest,)* error: *mut cl_int) -> *mut c_void {
                    put(error, CL_INVALID_OPERATION);
                    std::ptr::null_mut()
                }
                refuse
            };
        }

        absent_functions!($($rest)*);
    };
}
absent_functions!(A B C D E F G H I J K L);

macro_rules! table {
    (present { $($present:ident)* } absent { $($absent:ident)* }) => {
        static TABLE: cl_icd_dispatch = cl_icd_dispatch {
            $($present: Some($present),)*
            $($absent: Some(Absent::FUNCTION),)*
        };
    };
}

table! {
    present {
        clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clCreateContext
        clCreateContextFromType clRetainContext clReleaseContext clGetContextInfo
        clCreateCommandQueue clRetainCommandQueue clReleaseCommandQueue clGetCommandQueueInfo
        clCreateBuffer clRetainMemObject clReleaseMemObject clGetSupportedImageFormats
        clGetMemObjectInfo clCreateProgramWithSource clCreateProgramWithBinary clRetainProgram
        clReleaseProgram clBuildProgram clUnloadCompiler clGetProgramInfo clGetProgramBuildInfo
        clCreateKernel clCreateKernelsInProgram clRetainKernel clReleaseKernel clSetKernelArg
        clGetKernelInfo clGetKernelWorkGroupInfo clWaitForEvents clGetEventInfo clRetainEvent
        clReleaseEvent clGetEventProfilingInfo clFlush clFinish clEnqueueReadBuffer
        clEnqueueWriteBuffer clEnqueueCopyBuffer clEnqueueMapBuffer clEnqueueUnmapMemObject
        clEnqueueNDRangeKernel clEnqueueTask clEnqueueMarker clEnqueueWaitForEvents
        clEnqueueBarrier clGetExtensionFunctionAddress clSetEventCallback clCreateSubBuffer
        clSetMemObjectDestructorCallback clCreateUserEvent clSetUserEventStatus
        clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
        clCreateSubDevices clRetainDevice clReleaseDevice clCreateProgramWithBuiltInKernels
        clCompileProgram clLinkProgram clUnloadPlatformCompiler clGetKernelArgInfo
        clEnqueueFillBuffer clEnqueueMigrateMemObjects clEnqueueMarkerWithWaitList
        clEnqueueBarrierWithWaitList clGetExtensionFunctionAddressForPlatform
        clCreateCommandQueueWithProperties clSVMAlloc clSVMFree clEnqueueSVMFree
        clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap
        clSetKernelArgSVMPointer clSetKernelExecInfo
        clCreateImage2D clCreateImage3D clGetImageInfo clCreateSampler clRetainSampler
        clReleaseSampler clGetSamplerInfo clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage
        clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage clEnqueueMapImage clCreateImage
        clEnqueueFillImage clCreateSamplerWithProperties
    }
    absent {
        clSetCommandQueueProperty clEnqueueNativeKernel clCreateFromGLBuffer
        clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateFromGLRenderbuffer
        clGetGLObjectInfo clGetGLTextureInfo clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects
        clGetGLContextInfoKHR clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR
        clCreateFromD3D10Texture2DKHR clCreateFromD3D10Texture3DKHR clEnqueueAcquireD3D10ObjectsKHR
        clEnqueueReleaseD3D10ObjectsKHR clCreateSubDevicesEXT clRetainDeviceEXT clReleaseDeviceEXT
        clCreateEventFromGLsyncKHR clCreateFromGLTexture clGetDeviceIDsFromD3D11KHR
        clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR clCreateFromD3D11Texture3DKHR
        clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireD3D11ObjectsKHR
        clEnqueueReleaseD3D11ObjectsKHR clGetDeviceIDsFromDX9MediaAdapterKHR
        clEnqueueAcquireDX9MediaSurfacesKHR clEnqueueReleaseDX9MediaSurfacesKHR
        clCreateFromEGLImageKHR clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR
        clCreateEventFromEGLSyncKHR clCreatePipe clGetPipeInfo clGetKernelSubGroupInfoKHR
        clCloneKernel clCreateProgramWithIL clEnqueueSVMMigrateMem clGetDeviceAndHostTimer
        clGetHostTimer clGetKernelSubGroupInfo clSetDefaultDeviceCommandQueue
        clSetProgramReleaseCallback clSetProgramSpecializationConstant clCreateBufferWithProperties
        clCreateImageWithProperties clSetContextDestructorCallback
        clGetKernelSuggestedLocalWorkSize
    }
}

pub fn address() -> usize {
    (&raw const TABLE) as usize
}
