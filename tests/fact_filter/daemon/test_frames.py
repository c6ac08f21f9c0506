import signal
import threading

import pytest
import zmq

from fact_filter.daemon._frames import receive


@pytest.fixture
def pair():
    with zmq.Context() as zero, zero.socket(zmq.PUSH) as push, zero.socket(zmq.PULL) as pull:
        pull.bind("inproc://frames")
        push.connect("inproc://frames")
        yield push, pull


def test_frames_are_those_that_pyzmq_sent_and_outlive_their_socket(pair):
    push, pull = pair
    sent = [b"", b"short", bytes(range(256)) * 4000]
    for message in sent, [b"x"] * 9, [b"next"]:
        push.send_multipart(message)
    pull.rcvtimeo = 10
    frames, too_many, following = (receive(pull.underlying) for _ in range(3))
    assert receive(pull.underlying) is None
    pull.close()
    assert [bytes(frame) for frame in frames] == sent
    assert len(too_many) == 4
    assert bytes(*following) == b"next"


def test_a_signal_is_handled_and_the_wait_goes_on(pair):
    push, pull = pair
    before = signal.signal(signal.SIGUSR1, lambda *_: push.send(b"from the handler"))
    pull.rcvtimeo = 30_000
    threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1)).start()
    try:
        assert bytes(*receive(pull.underlying)) == b"from the handler"
    finally:
        signal.signal(signal.SIGUSR1, before)
