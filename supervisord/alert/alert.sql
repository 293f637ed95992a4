-- Alerts, and the outbox that they share with jobs' mail.  alert.h has the design.

-- name: alert_tables
-- The events that each node's [alert] sections ask for.  A node renews its rows while it runs.
CREATE TABLE alert_subscription (
	event {{key_text}} NOT NULL,
	alert {{key_text}} NOT NULL,
	node {{key_text}} NOT NULL,
	expires_at {{bigint}} NOT NULL,
	PRIMARY KEY (event, alert, node)
);

-- Events that are not yet in a message.  The notice is JSON: see notice.h.
CREATE TABLE alert_event (
	id {{serial_key}},
	alert {{key_text}} NOT NULL,
	event {{key_text}} NOT NULL,
	topic {{key_text}} NOT NULL,
	notice text NOT NULL
);
CREATE INDEX alert_event_order ON alert_event (alert, event, id);

-- When an alert last had a message for an event, and may have the next.  See gather.c.
CREATE TABLE alert_stream (
	alert {{key_text}} NOT NULL,
	event {{key_text}} NOT NULL,
	sent_at {{bigint}} NOT NULL,
	quiet_until {{bigint}} NOT NULL,
	streak {{bigint}} NOT NULL,
	PRIMARY KEY (alert, event)
);

-- States that have not recovered, and the nodes that see each.  The node is '' if all do.
CREATE TABLE alert_problem (
	topic {{key_text}} NOT NULL,
	node {{key_text}} NOT NULL,
	event {{key_text}} NOT NULL,
	since {{bigint}} NOT NULL,
	PRIMARY KEY (topic, node)
);

-- Messages to deliver.  A job's mail has an address and an alert of '', and its node sends it.
CREATE TABLE outbox (
	id {{serial_key}},
	alert {{key_text}} NOT NULL,
	address text,
	node {{key_text}} NOT NULL,
	-- It tells of a state, and must not overtake another that does.
	in_order {{bigint}} NOT NULL,
	created_at {{bigint}} NOT NULL,
	-- While it is being sent: when to assume that its sender has died.
	due_at {{bigint}} NOT NULL,
	sending {{bigint}} NOT NULL DEFAULT 0,
	tries {{bigint}} NOT NULL DEFAULT 0,
	error text,
	message text NOT NULL
);
CREATE INDEX outbox_order ON outbox (alert, id);

-- name: subscriptions_forget
DELETE FROM alert_subscription WHERE node = $1 OR expires_at < $2

-- name: subscription_add
INSERT INTO alert_subscription (event, alert, node, expires_at) VALUES ($1, $2, $3, $4)

-- name: subscription_any
SELECT 1 FROM alert_subscription WHERE expires_at > $1 LIMIT 1

-- name: unwanted_events_forget
DELETE FROM alert_event WHERE NOT EXISTS (SELECT 1 FROM alert_subscription AS s
	WHERE s.event = alert_event.event AND s.alert = alert_event.alert)

-- name: unwanted_problems_forget
DELETE FROM alert_problem WHERE NOT EXISTS (SELECT 1 FROM alert_subscription AS s
	WHERE s.event = alert_problem.event AND alert_problem.node IN ('', s.node))

-- name: unwanted_messages_forget
DELETE FROM outbox WHERE (alert = '' AND node <> $1 AND created_at < $2)
	OR (alert <> '' AND alert NOT IN (SELECT alert FROM alert_subscription))

-- Has the schedules that were late at some time looked at now, in case they still are.
-- name: late_schedules_recheck
UPDATE schedule SET due_at = $1 WHERE name IN (SELECT name FROM schedule
	WHERE alarmed_for <> 0 AND due_at > $1 {{skip_locked}})

-- Adds the event $1 for the alerts that ask for $4, unless they also ask for $5.
-- name: event_add
INSERT INTO alert_event (alert, event, topic, notice)
SELECT alert, $1, $2, $3 FROM alert_subscription AS s
WHERE event = $4 AND (node = $6 OR expires_at > $7)
	AND NOT EXISTS (SELECT 1 FROM alert_subscription WHERE event = $5 AND alert = s.alert)
GROUP BY alert

-- name: recovery_withdraw
DELETE FROM alert_event WHERE id IN (SELECT id FROM alert_event
	WHERE alert IN (SELECT alert FROM alert_subscription) AND event = 'recovered' AND topic = $1
	{{skip_locked}})

-- A recovery waits until its problem has been told of.
-- name: events_ready
SELECT id FROM alert_event AS e
WHERE alert = $1 AND event = $2 AND (event <> 'recovered' OR topic NOT IN (
	SELECT topic FROM alert_event
	WHERE alert = $1 AND event IN ('schedule_late', 'service_down', 'unhealthy')))
ORDER BY id LIMIT $3

-- The $2 topics with the most events, and the last notice of each.
-- name: events_by_topic
SELECT n, topics, (SELECT notice FROM alert_event WHERE id = newest) FROM (
	SELECT count(*) AS n, count(*) OVER () AS topics, max(id) AS newest
	FROM alert_event WHERE id {{in_ids}} GROUP BY topic ORDER BY 1 DESC, 3 LIMIT $2) AS t
ORDER BY n DESC, newest

-- name: events_delete
DELETE FROM alert_event WHERE id {{in_ids}}

-- Here and below, $2 is the time.  One that is far ahead was set before the clock went back.
-- name: stream_is_quiet
(quiet_until > $2 AND sent_at < $2 + 60000)

-- name: message_is_due
(due_at <= $2 OR due_at > $2 + 600000)

-- name: stream_read
SELECT CASE WHEN {{stream_is_quiet}} THEN 1 ELSE 0 END AS is_quiet, quiet_until, streak
FROM alert_stream WHERE alert = $1 AND event = $3

-- name: stream_write
INSERT INTO alert_stream (alert, event, sent_at, quiet_until, streak) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (alert, event) DO UPDATE
SET sent_at = excluded.sent_at, quiet_until = excluded.quiet_until, streak = excluded.streak

-- name: problem_nodes
SELECT node, since FROM alert_problem WHERE topic = $1

-- name: problem_add
INSERT INTO alert_problem (topic, node, event, since) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING

-- name: problem_delete
DELETE FROM alert_problem WHERE topic = $1 AND node = $2

-- name: outbox_of_node_1
((alert = '' AND node = $1) OR alert IN (SELECT alert FROM alert_subscription WHERE node = $1))

-- What the node $1 has to do, now or later: events to gather, and, with no event, messages to send.
-- name: outbox_work
SELECT alert, event, CASE WHEN EXISTS (SELECT 1 FROM alert_stream
	WHERE alert = s.alert AND event = s.event AND {{stream_is_quiet}}) THEN 0 ELSE 1 END AS is_due,
	NULL AS due_in
FROM alert_subscription AS s
WHERE node = $1 AND EXISTS (SELECT 1 FROM alert_event WHERE alert = s.alert AND event = s.event)
UNION ALL
SELECT alert, NULL, max(CASE WHEN {{message_is_due}} THEN 1 ELSE 0 END),
	min(CASE WHEN due_at > $2 THEN due_at - $2 END)
FROM outbox WHERE {{outbox_of_node_1}} GROUP BY alert

-- name: outbox_add
INSERT INTO outbox (alert, address, node, in_order, created_at, due_at, message)
VALUES ($1, $2, $3, $4, $5, $5, $6)

-- name: outbox_next
SELECT id, address, created_at, tries, message FROM outbox AS o
WHERE alert = $3 AND (alert <> '' OR node = $1) AND {{message_is_due}} AND (in_order = 0
	OR NOT EXISTS (SELECT 1 FROM outbox WHERE alert = $3 AND id < o.id AND in_order = 1))
ORDER BY due_at, id LIMIT $4 {{skip_locked}}

-- name: outbox_claim
UPDATE outbox SET sending = 1, due_at = $2 WHERE id = $1

-- SQLite may give the id of a deleted row to another, so these two also compare created_at.
-- name: outbox_delete
DELETE FROM outbox WHERE id = $1 AND created_at = $2

-- name: outbox_postpone
UPDATE outbox SET sending = 0, tries = tries + 1, due_at = $3, error = $4
WHERE id = $1 AND created_at = $2

-- Makes the failed messages of the alert $3, or of all the node's, due now.
-- name: outbox_hurry
UPDATE outbox SET due_at = $2 WHERE id IN (SELECT id FROM outbox
	WHERE sending = 0 AND due_at > $2 AND {{outbox_of_node_1}} AND ($3 IS NULL OR alert = $3)
	{{skip_locked}})

-- name: outbox_mail_excess
SELECT id, created_at, tries, address, error, message FROM outbox
WHERE alert = '' AND node = $1 AND sending = 0 AND error IS NOT NULL
ORDER BY id DESC LIMIT 10 OFFSET $2

-- name: outbox_failures
SELECT t.alert, n, since, address, error FROM (
	SELECT alert, count(*) AS n, min(created_at) AS since,
		max(CASE WHEN error IS NOT NULL THEN id END) AS newest
	FROM outbox GROUP BY alert) AS t
JOIN outbox ON id = newest ORDER BY t.alert

-- The durations of a schedule's last successes, other than that of the job $2.
-- name: recent_durations
SELECT duration_ms FROM run
WHERE schedule = $1 AND state = 'completed' AND job_id <> $2 AND duration_ms IS NOT NULL
ORDER BY finished_at DESC LIMIT $3

-- name: attempt_end
SELECT exit_code, duration_ms, stdout, stderr FROM attempt WHERE job_id = $1 AND number = $2

-- name: attempt_duration
SELECT duration_ms FROM attempt WHERE job_id = $1 AND number = $2
