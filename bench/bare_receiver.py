"""The daemon's yardstick: take every message from ENDPOINT without a copy, and do nothing."""

import sys

import zmq

if __name__ == "__main__":
    socket = zmq.Context().socket(zmq.PULL)
    socket.rcvhwm = 12  # as the daemon's
    socket.connect(sys.argv[1])
    while socket.recv(copy=False).more:  # only the end message has a single frame
        socket.recv(copy=False)
