from tests.support.errors import refused


def test_an_address_that_would_never_be_called_is_refused_when_it_is_set(world, endpoint):
    world.agent("scout")

    with refused("INVALID_ARGUMENT", contains="127.0.0.1 is not a public address"):
        world.admin.SetWebhook(agent_handle="scout", url=endpoint.origin)

    assert not world.admin.ListWebhooks().webhooks
