"""Frame limits and repeats, which a real server provokes only slowly or by chance."""

import uuid

from compass.v1 import comms_pb2
from compass_client import Batch, Delivery
from compass_client._listen.held_mail import HeldMail, Parcel
from compass_client._listen.send_queue import ACK, END_TURN, RENEW_TURN, Action, SendQueue


def offer(*ids, steer=False, redelivered=False, retry=False, size=1):
    message = comms_pb2.Message(blocks=[{"text": "x" * size}])
    deliveries = [Delivery(each, message, "channel", "topic", steer, redelivered) for each in ids]
    return Parcel(Batch((), deliveries, 0, retry, _size=len(ids) * message.ByteSize()))


def take(mail, max_bytes=10**6):
    return [each.id for each in mail.take_batch(100, max_bytes)]


async def test_equal_acks_share_an_operation_and_a_frame_with_the_receipt():
    send_queue = SendQueue()
    for slot in range(1_000):
        send_queue.submit(Action(ACK, ("a", "b")), [slot])
    send_queue.confirm_receipt(7)

    frame = await send_queue.next_frame()

    (operation,) = frame.operations
    assert (frame.received, operation.message_ids) == (7, ["a", "b"])
    assert operation.slots == list(range(1_000))


async def test_sharing_never_ends_a_turn_before_it_takes_its_steers():
    send_queue = SendQueue()
    send_queue.submit(Action(END_TURN, failed=True), [1], ["turn-1"])
    send_queue.submit(Action(RENEW_TURN, ("steer",)), [2], ["turn-2"])
    send_queue.submit(Action(END_TURN, failed=True), [2], ["turn-2"])

    frame = await send_queue.next_frame()

    assert [each.kind for each in frame.operations] == [RENEW_TURN, END_TURN]


async def test_a_huge_turn_end_is_split_within_the_limits_and_ends_last():
    ids = tuple(str(uuid.uuid4()) for _ in range(150_000))
    send_queue, operations = SendQueue(), []
    send_queue.submit(Action(END_TURN, ids), [1], ["turn"])

    while not operations or operations[-1].kind != END_TURN:
        frame = await send_queue.next_frame()
        assert frame.ByteSize() < 4 * 1024 * 1024
        operations += frame.operations

    assert max(len(each.message_ids) for each in operations) < 10_000
    assert tuple(each for operation in operations for each in operation.message_ids) == ids


async def test_an_ack_for_very_many_agents_is_split_between_them():
    send_queue = SendQueue()
    send_queue.submit(Action(ACK, tuple(map(str, range(1_000)))), range(10_000))

    operations = (await send_queue.next_frame()).operations

    assert max(len(each.slots) * len(each.message_ids) for each in operations) <= 1_000_000
    assert [slot for each in operations for slot in each.slots] == list(range(10_000))


def test_mail_offered_again_while_it_waits_is_held_once_and_shown_as_new():
    mail = HeldMail()
    mail.receive(offer("a", "b"))
    mail.receive(offer("a", "b", "c", redelivered=True))

    shown = mail.take_batch(100, 10**6)

    assert [(each.id, each.redelivered) for each in shown] == [
        ("a", False),
        ("b", False),
        ("c", True),
    ]


def test_only_a_handled_repeat_is_dropped_and_acked_again():
    mail = HeldMail()
    for message_id, handled in (("done", True), ("failed", False)):
        mail.receive(offer(message_id))
        take(mail)
        mail.finish_turn(handled=handled)

    assert mail.receive(offer("done", "failed", redelivered=True)) == ("done",)
    assert take(mail) == ["failed"]


def test_the_memory_of_handled_messages_is_bounded():
    mail = HeldMail()
    for number in range(1_000):
        mail.receive(offer(str(number)))
        take(mail)
        mail.finish_turn(handled=True)

    assert mail.receive(offer("0", "900", "999")) == ("900", "999")


def test_a_retry_shares_its_turn_with_nothing():
    mail = HeldMail()
    mail.receive(offer("retry", steer=True, retry=True))
    mail.receive(offer("new"))
    assert take(mail) == ["retry"]

    mail.receive(offer("another retry", steer=True, retry=True))
    assert mail.take_steers(None) == []


def test_a_message_above_the_byte_budget_comes_alone():
    mail = HeldMail()
    mail.receive(offer("large", size=500))
    mail.receive(offer("small"))

    assert take(mail, max_bytes=100) == ["large"]
