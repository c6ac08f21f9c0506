/* The link to the receiver. It follows the sender's three rules of docs/wire.md, on one thread. */
#ifndef RUNNER_SENDER_H
#define RUNNER_SENDER_H

#include "options.h"

void sender_start(const options *);

/* Send what is due, and wait a moment for answers. Returns whether any came. */
bool sender_step(void);

#endif
