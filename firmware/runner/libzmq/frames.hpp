/* libzmq's messages, with their memory from ../frames.c. */
extern "C" {
void *frames_allocate(size_t);
void frames_release(void *);
}
#define malloc frames_allocate
#define free frames_release
#include "msg.cpp"
