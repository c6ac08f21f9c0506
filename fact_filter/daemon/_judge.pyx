# distutils: libraries = firmware
"""The boundary to the firmware's parser, ledger and verdict."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from fact_filter.chain._chain cimport Pages, Settings, Workspace, ff_prepare, ff_tables_bytes
from fact_filter.daemon._firmware cimport *
from fact_filter.model._estimate cimport CompiledModel

from fact_data.errors import DataError

START, EVENT, END = FF_START, FF_EVENT, FF_END


cdef double now_s() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


def default_prescale(double keep):
    return ff_default_prescale(keep)


cdef class Message:
    """One parsed message from the camera. It keeps its frames alive."""

    cdef ff_message c
    cdef ff_summary summary
    cdef Py_buffer views[FF_MAX_FRAMES]
    cdef int n_views
    cdef const char *error
    cdef bint of_run
    cdef double received_s, latency_s
    cdef readonly list frames

    def __cinit__(self, list frames not None):
        cdef ff_frame parts[FF_MAX_FRAMES]
        cdef int i
        self.received_s = now_s()
        self.frames = frames
        for i in range(min(len(frames), FF_MAX_FRAMES)):
            PyObject_GetBuffer(frames[i], &self.views[i], PyBUF_SIMPLE)
            self.n_views += 1
            parts[i] = ff_frame(<const uint8_t *>self.views[i].buf, self.views[i].len)
        self.error = ff_parse(&self.c, parts, len(frames))

    def __dealloc__(self):
        for i in range(self.n_views):
            PyBuffer_Release(&self.views[i])

    @property
    def kind(self):
        return self.c.kind

    @property
    def more(self):
        """Of an end: whether another run follows."""
        return self.c.more

    @property
    def problem(self):
        return self.error.decode() if self.error else None

    @property
    def kept(self):
        return self.summary.verdict == FF_FORWARDED

    def payload(self):
        """Of a kept event: its summary, start cells and samples, as the uplink carries them."""
        cdef uint8_t record[FF_SUMMARY_BYTES]
        assert self.kept
        ff_pack_summary(record, &self.summary)
        cells = self.c.start_cells[:FF_START_CELL_BYTES]
        return b"".join((record[:FF_SUMMARY_BYTES], cells, self.frames[1]))


cdef class OpenRun:
    """What a start message says, with its calibration prepared for the chain."""

    cdef ff_run c
    cdef ff_tables *tables
    cdef Pages memory
    cdef readonly bytes track, calibration

    def __cinit__(self, Message start not None):
        cdef ff_constants constants
        cdef const char *error
        assert start.c.kind == FF_START
        self.c = start.c.run
        self.calibration = (<uint8_t *>self.c.calibration)[:FF_DIGEST_BYTES]
        self.track = start.c.track.rows[:start.c.track.n_rows * FF_TRACK_ROW_BYTES]
        self.memory = Pages(ff_tables_bytes)
        self.tables = <ff_tables *>self.memory.address
        ff_start_constants(&start.c, &constants)
        with nogil:
            error = ff_prepare(self.tables, &constants)
        if error:
            raise DataError(error.decode())


cdef class Filter:
    """A selection applied to a run, or to none. It never changes, so threads may share it."""

    cdef ff_filter c
    cdef object owners
    cdef readonly bytes label

    def __cinit__(self, selection, OpenRun run):
        cdef Settings chain = <Settings?>selection.chain
        cdef CompiledModel model = <CompiledModel?>selection.compiled
        cdef bytes track = selection.track
        if track is None:
            track = run.track if run else b""
        cdef bytes digest = model.model.digest
        cdef uint8_t label[FF_LABEL_BYTES]
        self.owners = chain, model, run, track
        self.c.chain, self.c.model = &chain.c, &model.c
        self.c.policy = selection.policy._asdict()
        self.c.track = ff_track(track, len(track) // FF_TRACK_ROW_BYTES)
        if run:
            self.c.run, self.c.tables = &run.c, run.tables
        ff_pack_label(label, &self.c, digest)
        self.label = label[:FF_LABEL_BYTES]

    def judge(self, Message event not None, Workspace workspace not None):
        """Give an admitted event its verdict, without the GIL."""
        assert event.c.kind == FF_EVENT
        with nogil:
            event.error = ff_judge(&self.c, &event.c, workspace.c, &event.summary)
            event.of_run = ff_belongs(&event.c, self.c.run)
            event.latency_s = now_s() - event.received_s


cdef class Ledger:
    """The place in the camera's stream, and what has been booked since the last `take`."""

    cdef ff_cursor cursor
    cdef ff_counts counts
    cdef uint64_t booked_sequence  # behind the cursor by the events that workers still have
    cdef bytearray summaries
    cdef list latencies_s
    cdef double first_s, last_s

    def __cinit__(self, stream=0, next_sequence=0):
        self.cursor.stream = stream
        self.cursor.next_sequence = self.booked_sequence = next_sequence
        self.summaries, self.latencies_s = bytearray(), []

    def follow(self, Message message not None):
        self.counts.lost += ff_follow(&self.cursor, &message.c)
        self.booked_sequence = self.cursor.next_sequence

    def admit(self, Message event not None):
        """Whether the event is to be judged and booked. If not, its `problem` says why."""
        event.error = ff_admit(&self.cursor, &event.c, &event.summary)
        return event.error == NULL

    def book(self, Message event not None):
        """Count a judged event. Returns how many messages are waiting to be taken."""
        cdef uint8_t record[FF_SUMMARY_BYTES]
        ff_count(&self.counts, &event.summary, event.c.body.size)
        self.booked_sequence = event.summary.sequence + 1
        if not self.latencies_s:
            self.first_s = event.received_s
        self.last_s = event.received_s + event.latency_s
        self.latencies_s.append(event.latency_s)
        if event.of_run:
            ff_pack_summary(record, &event.summary)
            self.summaries += record[:FF_SUMMARY_BYTES]
        return self.counts.received

    def count_invalid(self):
        ff_count_invalid(&self.counts)

    def take(self):
        """Counts, summaries, timing, and the stream and sequence number to resume from."""
        position = self.cursor.stream, self.booked_sequence
        timing = self.first_s, self.last_s, self.latencies_s
        taken = self.counts, bytes(self.summaries), timing, position
        memset(&self.counts, 0, sizeof(self.counts))
        self.summaries, self.latencies_s = bytearray(), []
        return taken
