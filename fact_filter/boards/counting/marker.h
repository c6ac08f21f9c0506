/* How a program tells plugin.c what to count: by a system call that can only fail. */
#ifndef MARKER_H
#define MARKER_H

enum { MARK_BEGIN = 0x7fac7001, MARK_END = 0x7fac7002 };

/* Needs <unistd.h>. */
#define MARK(which) ((void)close(which))

#endif
