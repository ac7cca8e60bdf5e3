/* Weak handles to managed objects, from .NET 7 on. */
#pragma once

#include "agent/runtimes/clr/com.h"

#include <stddef.h>

/* In the object's allocation event. NULL on failure. */
static inline void *handle_create(uint64_t object)
{
    enum { COR_PRF_HANDLE_TYPE_WEAK = 1 };
    void *handle = NULL;
    hresult result = COM_METHOD(clr_info, INFO_CREATE_HANDLE, uint64_t, uint32_t,
                                void **)(clr_info, object, COR_PRF_HANDLE_TYPE_WEAK, &handle);
    return result == S_OK ? handle : NULL;
}

static inline bool handle_is_alive(void *handle)
{
    uint64_t object = 0;
    COM_METHOD(clr_info, INFO_GET_OBJECT_ID_FROM_HANDLE, void *, uint64_t *)
    (clr_info, handle, &object);
    return object != 0;
}

static inline void handle_destroy(void *handle)
{
    COM_METHOD(clr_info, INFO_DESTROY_HANDLE, void *)(clr_info, handle);
}
