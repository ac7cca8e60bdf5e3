/* A library for testing that cached rules do not outlive dlclose. Its builds have the same
 * instructions at the same offsets, but frames of different sizes. */
#ifndef FRAME_SIZE
#define FRAME_SIZE 200
#endif

__attribute__((visibility("default"))) int plugin(void (*callback)(volatile char *))
{
    volatile char frame[FRAME_SIZE];
    frame[0] = 0;
    callback(frame);
    return frame[0];
}
