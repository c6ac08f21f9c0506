#include "sender.h"

#include <sys/random.h>

#include "connection.h"
#include "queue.h"
#include "system.h"

enum { MOST_PATIENCE = 32 };

static connection receiver = {
    .peer = "receiver", .type = ZMQ_DEALER, .queued_messages = 256, .max_frame_bytes = 1024,
};
static uint64_t spool;
static double timeout_s, patience_s;
static double waiting_since_s; /* for an answer; 0 if none is due */

void sender_start(const options *settings)
{
    if (getrandom(&spool, sizeof spool, 0) != sizeof spool) fail("no random numbers are to be had");
    patience_s = timeout_s = settings->timeout_s;
    receiver.endpoint = settings->output;
    receiver.keys = settings->keys ? read_keys(settings->keys) : NULL;
    connection_open(&receiver);
}

/* Once a socket has taken a message's first frame, it takes the others. */
static bool send_head(ff_envelope envelope, const uint8_t *second, size_t second_bytes)
{
    uint8_t packed[FF_ENVELOPE_BYTES];
    ff_pack_envelope(packed, &envelope);
    if (zmq_send(receiver.socket, packed, sizeof packed, ZMQ_SNDMORE | ZMQ_DONTWAIT) < 0)
        return false;
    zmq_send(receiver.socket, second, second_bytes, ZMQ_SNDMORE | ZMQ_DONTWAIT);
    if (!waiting_since_s) waiting_since_s = monotonic_s();
    return true;
}

static bool send_item(item *it, uint64_t floor)
{
    if (!send_head((ff_envelope){it->kind, spool, it->number, floor}, it->label, FF_LABEL_BYTES))
        return false;
    zmq_msg_t shared;
    zmq_msg_init(&shared);
    zmq_msg_copy(&shared, &it->payload);
    zmq_msg_send(&shared, receiver.socket, ZMQ_DONTWAIT);
    zmq_msg_close(&shared);
    return true;
}

static void send_part(const uint8_t digest[FF_DIGEST_BYTES], uint64_t offset)
{
    zmq_msg_t calibration;
    zmq_msg_init(&calibration);
    if (queue_find_calibration(digest, &calibration) && offset < zmq_msg_size(&calibration) &&
        send_head((ff_envelope){FF_PART, spool, offset, 0}, digest, FF_DIGEST_BYTES)) {
        const size_t rest = zmq_msg_size(&calibration) - (size_t)offset;
        zmq_send(receiver.socket, (uint8_t *)zmq_msg_data(&calibration) + offset,
                 rest < FF_PART_BYTES ? rest : FF_PART_BYTES, ZMQ_DONTWAIT);
    }
    zmq_msg_close(&calibration);
}

/* Returns whether it was an answer to us. */
static bool obey(const multipart *answer)
{
    ff_envelope envelope;
    if (!ff_parse_envelope(&envelope, answer->frames[0]) || envelope.spool != spool) return false;
    if (envelope.kind == FF_WANT && answer->count == 2 && answer->frames[1].size == FF_DIGEST_BYTES)
        send_part(answer->frames[1].data, envelope.number);
    if (envelope.kind == FF_CONFIRM && queue_confirm(envelope.number) && waiting_since_s)
        patience_s = timeout_s + 3 * (monotonic_s() - waiting_since_s);
    return true;
}

bool sender_step(void)
{
    if (receiver.connected) queue_send(send_item);
    connection_wait(&receiver);
    bool answered = false;
    for (multipart answer; connection_receive(&receiver, &answer); multipart_release(&answer))
        answered |= obey(&answer);
    if (answered) waiting_since_s = queue_read().items_in_flight ? monotonic_s() : 0;

    const bool silent = waiting_since_s && monotonic_s() - waiting_since_s > patience_s;
    if (silent) {
        say("the receiver has not answered for %.0f s; connecting anew", patience_s);
        /* The link may be alive, but too slow to carry an event in that time. */
        if (patience_s < MOST_PATIENCE * timeout_s) patience_s *= 2;
    }
    if (silent || receiver.dropped || connection_given_up(&receiver)) {
        connection_open(&receiver);
        queue_send_all_again();
        waiting_since_s = 0;
    }
    return answered;
}
