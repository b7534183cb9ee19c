from tests.support.world import Actor

NONE, READ, WRITE = range(3)


def manager(world, allowance=10, handle="boss", **placement):
    agent = world.agent(handle, **placement)
    agent.owner.SetSpawnAllowance(agent_handle=handle, allowance=allowance)
    world.admin.ApproveSpawnAllowance(agent_handle=agent.ref, allowance=allowance)
    return agent


def spawn(parent, handle, **fields):
    spawned = parent.SpawnAgent(handle=handle, **fields)
    return Actor(parent.world, spawned.secret, spawned.account, parent.owner)


def level_of(agent):
    return next((each.level for each in agent.GetCurrentIdentity().workspaces), NONE)


def live(agent):
    allowances = agent.owner.ListSpawnAllowances().allowances
    return next(each.live for each in allowances if each.agent_account_id == agent.id)


def join(world, person):
    """Make a person of another workspace a member of this one."""
    person.RedeemInvite(invite_code=world.admin.CreateUser(handle=f"{world.slug}-x").invite_code)
