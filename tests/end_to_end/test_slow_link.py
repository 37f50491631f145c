"""The agent's uplink through a link of 96 kbit/s."""

from contextlib import closing
from threading import Event, Thread

from pydantic import SecretStr

from motewatch_edge.delivery.link import RedisLink
from motewatch_edge.delivery.pace import Pace
from motewatch_edge.delivery.spool import Spool
from motewatch_edge.delivery.uplink import Uplink
from motewatch_proto.v1.records_pb2 import Record
from tests.rig.links import CuttableLink
from tests.rig.processes import eventually
from tests.rig.records import event, preview, report


def test_an_event_that_takes_longer_than_any_usual_timeout_is_sent_once(tmp_path, redis, aggregator):
    with CuttableLink(redis.port, 12_000) as link, closing(Spool(tmp_path, 2**30)) as spool:
        spool.put([event("large", picture_bytes=130_000)])
        uplink, stop = Uplink(spool, RedisLink(SecretStr(f"redis://127.0.0.1:{link.port}"), "north")), Event()
        Thread(target=uplink.run, args=[stop], daemon=True).start()
        eventually(lambda: not spool.backlog().records)
        stop.set()
    assert aggregator.metric("motewatch_ingested_records_total") == 1


def test_previews_take_turns_and_give_way_when_the_link_is_slow_and_a_report_never_waits():
    def taken():
        return [Record.FromString(message).camera for message in pace.take()]

    pace = Pace()
    for record in (*(preview(str(number), bytes(50_000)) for number in range(9)), report([])):
        pace.offer(record)
    assert taken() == ["", "0", "1", "2"]
    pace.sent(150_000, duration_s=0.05)
    pace.offer(preview("0", b"again"))
    assert taken() == ["3", "4", "5"]
    pace.sent(150_000, duration_s=12.5)
    pace.offer(report([]))
    assert (taken(), pace.round_bytes) == ([""], 18_000)
