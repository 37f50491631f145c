"""For the hundreds of short processes that the tests start, in which collecting garbage is a third of start-up."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
