-- name: SharesHome
SELECT count(*) > 0 FROM channel_members
WHERE channel_id = (SELECT home_channel_id FROM accounts WHERE id = :agent_id::uuid)
  AND account_id = :caller_id::uuid;

-- name: MarkPaneOpened
UPDATE accounts SET pane_opened = true WHERE id = :agent_id::uuid AND NOT pane_opened;
