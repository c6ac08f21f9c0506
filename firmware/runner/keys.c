#include "keys.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "system.h"

/* A ZeroMQ certificate has lines such as: public-key = "40 letters of Z85" */
static void read_key(uint8_t key[KEY_BYTES], const char *folder, const char *file_name,
                     const char *key_name)
{
    char path[PATH_MAX], line[256], name[16], text[42];
    snprintf(path, sizeof path, "%s/%s", folder, file_name);
    FILE *file = fopen(path, "r");
    if (!file)
        fail("cannot read %s (%s): --keys names a filter's folder from `fact-filter keys`", path,
             strerror(errno));
    int found = 0;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, " %15[a-z-] = \"%41[^\"]", name, text) == 2 && !strcmp(name, key_name);
    fclose(file);
    if (!found || strlen(text) != 40 || !zmq_z85_decode(key, text))
        fail("%s holds no %s for CURVE", path, key_name);
}

const curve_keys *read_keys(const char *folder)
{
    static curve_keys keys;
    read_key(keys.own_public, folder, "own.key_secret", "public-key");
    read_key(keys.own_secret, folder, "own.key_secret", "secret-key");
    read_key(keys.receiver, folder, "receiver.key", "public-key");
    return &keys;
}
