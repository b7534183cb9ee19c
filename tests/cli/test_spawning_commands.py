"""A worker's life, from the command line."""


def test_allow_spawn_and_retire(compass, world):
    owner = world.user()
    boss = world.agent("boss", owner=owner)

    assert "is now 0" in compass("allowance", "set", "@boss", "2", key=owner.key)
    assert "is now 2" in compass("allowance", "approve", boss.ref, "2")
    spawned = compass.json("spawn", "worker", "--expires", "2h", key=boss.key)
    assert compass.json("whoami", key=spawned["secret"])
    assert [each["live"] for each in compass.json("allowance", "list")] == [1]

    compass("retire", "worker", key=boss.key)

    assert "worker" not in compass("channel", "list", "--all", key=owner.key)
    (home,) = compass.json("channel", "list", "--retired", key=owner.key)
    assert home["name"].startswith("worker-retired-")
