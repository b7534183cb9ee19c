async def test_a_task_is_updated_discussed_and_unassigned(world, connect):
    agent = world.agent("scout")
    async with connect(agent) as scout:
        task = await scout.create_task(
            title="Map it", description="All of it", assignee={"type": "AGENT", "id": agent.id}
        )
        started = await scout.update_task(taskId=task["number"], status="in progress", title=None)
        await scout.comment_on_task(taskId=task["id"], text="Read, then draw", plan=True)
        read = await scout.get_task(taskId="#1")
        cleared = await scout.update_task(taskId=task["id"], assignee=None)
        unassigned = await scout.list_tasks(unassigned=True, statuses=["IN_PROGRESS"])

    assert started == {**task, "status": "IN_PROGRESS", "revision": 2}
    assert read["description"] == "All of it"
    assert [(each["from"], each["text"], each["plan"]) for each in read["comments"]] == [
        (agent.ref, "Read, then draw", True)
    ]
    assert cleared["assignee"] is None
    assert unassigned["tasks"] == [cleared]


async def test_the_legacy_assignee_works_alone_and_is_refused_beside_the_new(world, connect):
    person = {"type": "USER", "id": world.admin.id}
    both = {"assignee": person, "assigneeUserId": world.admin.id}
    async with connect(world.agent("scout")) as scout:
        task = await scout.create_task(title="Review", assigneeUserId=world.admin.id)
        errors = [
            await scout.refused("create_task", title="Again", **both),
            await scout.refused("update_task", taskId=1, **both),
        ]
        listed = await scout.list_tasks(assignee=person)

    assert listed["tasks"] == [task]
    assert all("Send assignee" in error["message"] for error in errors)


async def test_tasks_are_paged(world, connect):
    async with connect(world.admin) as admin:
        for title in "abc":
            await admin.create_task(title=title)
        first = await admin.list_tasks(limit=2)
        second = await admin.list_tasks(limit=2, offset=first["nextOffset"])

    assert [task["title"] for task in first["tasks"] + second["tasks"]] == ["c", "b", "a"]
    assert "nextOffset" not in second


async def test_an_agent_that_lost_its_default_workspace_is_told_to_name_one(world, connect):
    agent = world.agent("scout")
    far = world.admin.CreateWorkspace(slug=f"{world.slug}-far", new_organization=True).slug
    world.admin.within(far).SetAgentGrant(agent_handle="scout", level="GRANT_LEVEL_WRITE")
    world.admin.SetAgentGrant(agent_handle="scout", level="GRANT_LEVEL_NONE")
    async with connect(agent) as scout:
        assert "Pass `workspace`" in (await scout.get_current_identity())["hint"]
        assert (await scout.refused("create_task", title="Ours"))["error"] == "NOT_FOUND"
        assert (await scout.list_tasks(workspace=far))["tasks"] == []


async def test_a_name_as_assignee_is_refused_with_the_shape_to_send(world, connect):
    async with connect(world.admin) as admin:
        error = await admin.refused("create_task", title="Map it", assignee="scout")

    assert error["message"].startswith('assignee: Send {"type": ..., "id": ...}')
