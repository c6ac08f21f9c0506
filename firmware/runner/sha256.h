#ifndef RUNNER_SHA256_H
#define RUNNER_SHA256_H

#include "message.h"

bool has_sha256(ff_frame, const uint8_t digest[FF_DIGEST_BYTES]);

#endif
