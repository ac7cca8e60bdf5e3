/* The basic types of COM, which both the profiling API and the diagnostics protocol use. */
#pragma once

#include <stdint.h>

typedef int32_t hresult;

struct guid {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];
};

#define S_OK 0
#define E_NOINTERFACE ((hresult)0x80004002)
#define E_FAIL ((hresult)0x80004005)
