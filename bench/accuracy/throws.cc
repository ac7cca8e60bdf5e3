/* A workload in which a C++ exception passes through a destructor on its way to a catch. */
static volatile int sink;

struct guard {
    ~guard()
    {
        sink = 0;
    }
};

static __attribute__((noinline)) void fail()
{
    if (sink == 0)
        throw 1;
}

static __attribute__((noinline)) void guarded()
{
    const guard cleanup;
    fail();
    sink = 1;
}

extern "C" __attribute__((visibility("default"))) void shapes()
{
    try {
        guarded();
    } catch (int) {
        sink = 0;
    }
}

/* The first throw binds symbols and sorts tables, which would take too many steps. It is therefore
 * done at load, before stepping starts. */
static __attribute__((constructor)) void warm_up()
{
    shapes();
}
