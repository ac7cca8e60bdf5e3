// Uses what only a distribution's libunwind 1.6 has. The test links it against that library.
#include <libunwind-coredump.h>
#include <libunwind-ptrace.h>
#include <unwind.h>

#include <cstdio>

struct Noisy {
    ~Noisy()
    {
        puts("destroyed");
    }
};

static _Unwind_Reason_Code look_for(_Unwind_Context *context, void *wanted)
{
    if (_Unwind_GetIP(context) == reinterpret_cast<_Unwind_Ptr>(wanted))
        puts("found the caller");
    return _URC_NO_REASON;
}

__attribute__((noinline)) static void trace_and_throw()
{
    Noisy noisy;
    _Unwind_Backtrace(look_for, __builtin_return_address(0));
    throw 1;
}

int main(int count, char **arguments)
{
    try {
        trace_and_throw();
    } catch (int) {
        puts("caught");
    }
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    if (count > 1) // never, but the functions must be there when the program is loaded
        _UCD_add_backing_file_at_vaddr(_UCD_create(arguments[1]), 0, arguments[1]);
    return unw_get_accessors(space)->get_proc_name != _UPT_get_proc_name;
}
