PRAGMA page_size = 4096;
PRAGMA auto_vacuum = 0;
PRAGMA application_id = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE attempt (
	job_id integer NOT NULL,
	number integer NOT NULL,
	host text NOT NULL,
	outcome text NOT NULL,
	started_at integer NOT NULL,
	finished_at integer NOT NULL,
	duration_ms integer NOT NULL,
	exit_code integer,
	signal integer,
	http_status integer,
	error text,
	result text,
	stdout_bytes integer NOT NULL,
	stderr_bytes integer NOT NULL,
	stdout blob,
	stderr blob
) STRICT;
INSERT INTO "attempt" VALUES(1,1,'one','succeeded',1798156800065,1798156800077,6,0,NULL,NULL,NULL,NULL,5,0,X'7469636B0A',NULL);
INSERT INTO "attempt" VALUES(2,1,'one','succeeded',1798158600947,1798158600950,0,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL);
INSERT INTO "attempt" VALUES(3,1,'one','succeeded',1798158600972,1798158600975,0,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL);
INSERT INTO "attempt" VALUES(4,1,'one','succeeded',1798158600981,1798158600993,2,0,NULL,NULL,NULL,NULL,6,4,X'6F757400FF0A',X'6572720A');
INSERT INTO "attempt" VALUES(5,1,'one','failed',1798158600998,1798158601005,1,1,NULL,NULL,'exited with code 1',NULL,6,0,X'74727920310A',NULL);
INSERT INTO "attempt" VALUES(5,2,'one','succeeded',1798158601009,1798158601020,4,0,NULL,NULL,NULL,NULL,6,0,X'74727920320A',NULL);
INSERT INTO "attempt" VALUES(6,1,'one','failed',1798158601030,1798158601046,14,7,NULL,NULL,'exited with code 7',NULL,19,0,X'6275696C7420696E20617474656D707420310A',NULL);
INSERT INTO "attempt" VALUES(7,1,'one','succeeded',1798158601046,1798158601052,0,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL);
INSERT INTO "attempt" VALUES(8,1,'one','timed_out',1798158601058,1798158601167,104,NULL,15,NULL,'timed out after 100ms; allow more with --timeout',NULL,0,0,NULL,NULL);
INSERT INTO "attempt" VALUES(9,1,'one','succeeded',1798158601188,1798158601192,1,NULL,NULL,NULL,NULL,'{"rows":3,"note":"é"}',0,0,NULL,NULL);
INSERT INTO "attempt" VALUES(12,1,'one','paused',1798158601224,1798158601275,44,NULL,15,NULL,NULL,NULL,19,0,X'6275696C7420696E20617474656D707420310A',NULL);
INSERT INTO "attempt" VALUES(12,2,'one','paused',1798158601292,1798158601327,31,NULL,15,NULL,NULL,NULL,34,0,X'6275696C7420696E20617474656D707420310A666972737420617070726F7665640A',NULL);
INSERT INTO "attempt" VALUES(14,1,'one','failed',1798158601349,1798158601356,4,1,NULL,NULL,'exited with code 1',NULL,0,0,NULL,NULL);
CREATE TABLE dependency (
	parent integer NOT NULL,
	child integer NOT NULL,
	PRIMARY KEY (parent, child)
) STRICT, WITHOUT ROWID;
INSERT INTO "dependency" VALUES(12,17);
INSERT INTO "dependency" VALUES(14,17);
CREATE TABLE job (
	id integer PRIMARY KEY,
	name text NOT NULL,
	queue text NOT NULL,
	host text NOT NULL,
	need text NOT NULL,
	state text NOT NULL CHECK (state = 'waiting' OR state = 'running' OR state = 'completed'
		OR state = 'blocked' OR state = 'delayed' OR state = 'paused' OR state = 'dead'
		OR state = 'cancelled'),
	awaits integer NOT NULL,
	priority integer NOT NULL,
	turn integer NOT NULL,
	run_at integer NOT NULL,
	pinned integer NOT NULL,
	created_at integer NOT NULL,
	started_at integer,
	finished_at integer,
	attempt integer NOT NULL DEFAULT 0,
	failures integer NOT NULL DEFAULT 0,
	stalls integer NOT NULL DEFAULT 0,
	node text, -- left null, since there is only one
	ran_on text,
	wish text,
	gate text,
	lock_key text,
	idem_key text,
	schedule text,
	submitter text,
	error text,
	spec text NOT NULL
) STRICT;
INSERT INTO "job" VALUES(1,'resting','default','one','shell','completed',0,0,1,1798156800060,0,1798156800060,1798156800065,1798156800077,1,0,0,NULL,'one',NULL,NULL,'schedule:resting',NULL,'resting','root',NULL,'{"shell":"echo tick","cwd":"/","max_attempts":1,"schedule":"resting","tick":"2026-12-25T00:00:00.060Z","lock":"schedule:resting","on_conflict":"wait"}');
INSERT INTO "job" VALUES(2,'daily','default','','task:noop','completed',0,0,2,1798158600940,0,1798158600940,1798158600947,1798158600950,1,0,0,NULL,'one',NULL,NULL,NULL,NULL,'daily',NULL,NULL,'{"task":"noop","params":{"n":1},"max_attempts":1,"schedule":"daily","tick":"2026-12-25T00:30:00.000Z"}');
INSERT INTO "job" VALUES(3,'plain','default','','task:noop','completed',0,-3,3,1798158600972,0,1798158600972,1798158600972,1798158600975,1,0,0,NULL,'one',NULL,NULL,NULL,'once',NULL,'root',NULL,'{"idempotency_key":"once","tags":["a","ü"],"params":{"z":[1,2.5,null],"a":"it''s \"quoted\"\n\\ \u0000 ☃"},"task":"noop"}');
INSERT INTO "job" VALUES(4,'bytes','default','one','shell','completed',0,0,4,1798158600981,0,1798158600981,1798158600981,1798158600993,1,0,0,NULL,'one',NULL,NULL,NULL,NULL,NULL,'root',NULL,'{"argv":["sh","-c","printf ''out\\0\\377\\n''; echo err >&2"],"cwd":"/"}');
INSERT INTO "job" VALUES(5,'second try','default','one','shell','completed',0,0,5,1798158601006,0,1798158600998,1798158601009,1798158601020,2,1,0,NULL,'one',NULL,NULL,NULL,NULL,NULL,'root',NULL,'{"shell":"echo try $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1","backoff_type":"fixed","backoff_delay_ms":1,"backoff_jitter":0.5,"cwd":"/"}');
INSERT INTO "job" VALUES(6,'failed step','default','one','shell','dead',0,0,6,1798158601030,0,1798158601030,1798158601030,1798158601046,1,1,0,NULL,'one',NULL,NULL,NULL,'given up',NULL,'root','exited with code 7','{"shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1 || exit 7","max_attempts":1,"idempotency_key":"given up","on_failure":"noop","cwd":"/"}');
INSERT INTO "job" VALUES(7,'noop','default','','task:noop','completed',0,0,7,1798158601046,0,1798158601046,1798158601046,1798158601052,1,0,0,NULL,'one',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"alert":true,"params":{"id":6,"name":"failed step","queue":"default","state":"dead","priority":0,"host":"one","shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1 || exit 7","max_attempts":1,"idempotency_key":"given up","on_failure":"noop","cwd":"/","max_stalled":5,"backoff_type":"exponential","backoff_delay_ms":1000,"backoff_jitter":0.2,"on_full":"coalesce","on_conflict":"wait","params":null,"tags":[],"timeout_ms":3600000,"user":"root","attempts_made":1,"stalls":0,"exit_code":7,"error":"exited with code 7","result":null,"created_at":"2026-12-25T00:30:01.030Z","run_at":"2026-12-25T00:30:01.030Z","started_at":"2026-12-25T00:30:01.030Z","finished_at":"2026-12-25T00:30:01.046Z","gate":null,"steps":[{"name":"build","attempt":1,"finished_at":"2026-12-25T00:30:01.040Z"}],"attempts":[{"number":1,"host":"one","outcome":"failed","exit_code":7,"signal":null,"http_status":null,"started_at":"2026-12-25T00:30:01.030Z","finished_at":"2026-12-25T00:30:01.046Z","duration_ms":14,"error":"exited with code 7"}]}}');
INSERT INTO "job" VALUES(8,'timed out','default','one','shell','dead',0,0,8,1798158601058,0,1798158601058,1798158601058,1798158601167,1,1,0,NULL,'one',NULL,NULL,NULL,NULL,NULL,'root','timed out after 100ms; allow more with --timeout','{"argv":["sleep","600"],"timeout_ms":100,"at_most_once":true,"cwd":"/"}');
INSERT INTO "job" VALUES(9,'report','default','','task:report','completed',0,0,9,1798158601188,0,1798158601188,1798158601188,1798158601192,1,0,0,NULL,'one',NULL,NULL,NULL,NULL,NULL,'root',NULL,'{}');
INSERT INTO "job" VALUES(10,'request','default','','http','cancelled',0,0,10,1798162201195,0,1798158601195,NULL,1798158601215,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'root','cancelled by root: not needed','{"url":"http://user:secret@127.0.0.1:1/path?query","method":"PUT","headers":["X-Token: secret"],"body":"body","delay_ms":3600000}');
INSERT INTO "job" VALUES(11,'orphan','default','','task:noop','cancelled',0,0,11,1798158601204,0,1798158601204,NULL,1798158601215,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'root','cancelled because job 10, which it was to run after, is cancelled','{"after":[10],"task":"noop"}');
INSERT INTO "job" VALUES(12,'gated','default','one','shell','paused',0,0,12,1798158601291,0,1798158601224,1798158601292,NULL,2,0,0,NULL,'one',NULL,'{"name":"ship","message":"Ship it?"}','/usr',NULL,NULL,'root',NULL,'{"lock_path":"/usr","shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; droverctl gate first; droverctl gate ship -m ''Ship it?''","cwd":"/"}');
INSERT INTO "job" VALUES(13,'behind the gate','default','one','task:noop','blocked',0,0,13,1798158601347,0,1798158601347,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,'/usr',NULL,NULL,'root',NULL,'{"lock_path":"/usr","task":"noop"}');
INSERT INTO "job" VALUES(14,'backoff','default','one','shell','delayed',0,0,14,1798162100954,0,1798158601349,1798158601349,NULL,1,1,0,NULL,'one',NULL,NULL,'kept',NULL,NULL,'root','exited with code 1','{"shell":"! test $DROVER_ATTEMPT = 1","lock":"kept","backoff_delay_ms":3000000,"cwd":"/"}');
INSERT INTO "job" VALUES(15,'behind the backoff','default','','task:noop','blocked',0,0,15,1798158601371,0,1798158601371,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,'kept',NULL,NULL,'root',NULL,'{"lock":"kept","task":"noop"}');
INSERT INTO "job" VALUES(16,'later','default','','task:noop','delayed',0,0,16,1798165801378,0,1798158601378,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,'pending',NULL,'root',NULL,'{"delay_ms":7200000,"idempotency_key":"pending","max_waiting":1,"task":"noop"}');
INSERT INTO "job" VALUES(17,'child','default','','task:noop','blocked',1,0,17,1798158601392,0,1798158601392,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'root',NULL,'{"after":[12,14],"task":"noop"}');
INSERT INTO "job" VALUES(18,'running','narrow','one','shell','running',0,0,18,1798158601404,0,1798158601404,1798158601404,NULL,1,0,0,NULL,'one',NULL,NULL,'held',NULL,NULL,'root',NULL,'{"lock":"held","timeout_ms":0,"shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1 || exec sleep 600","cwd":"/"}');
INSERT INTO "job" VALUES(19,'behind the running','default','','task:noop','blocked',0,0,19,1798158601434,0,1798158601434,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,'held',NULL,NULL,'root',NULL,'{"lock":"held","task":"noop"}');
INSERT INTO "job" VALUES(20,'second in line','narrow','','task:noop','waiting',0,2,20,1798158601445,0,1798158601445,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'root',NULL,'{"task":"noop"}');
INSERT INTO "job" VALUES(21,'first in line','narrow','','task:noop','waiting',0,1,21,1798158601450,0,1798158601450,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'root',NULL,'{"task":"noop"}');
INSERT INTO "job" VALUES(22,'options','held','one','shell','waiting',0,0,22,1798158601465,0,1798158601465,NULL,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'root',NULL,'{"shell":"echo \"$WORD $(nice)\"; cat","env":{"WORD":"kept"},"params":[1],"nice":19,"max_memory":1099511627776,"max_cpu_time_ms":60000,"max_stalled":2,"max_pending":5,"on_full":"reject","cwd":"/"}');
CREATE TABLE lock (
	lock_key text PRIMARY KEY,
	job_id integer NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO "lock" VALUES('/usr',12);
INSERT INTO "lock" VALUES('held',18);
INSERT INTO "lock" VALUES('kept',14);
CREATE TABLE meta (
	id text NOT NULL,
	last_id integer NOT NULL
) STRICT;
INSERT INTO "meta" VALUES('a81fd05439b918ad4c25c3364f7b7fcc',0);
CREATE TABLE queue (
	name text PRIMARY KEY,
	paused integer NOT NULL DEFAULT 0,
	max_running integer,
	rate text
) STRICT, WITHOUT ROWID;
INSERT INTO "queue" VALUES('held',1,NULL,NULL);
INSERT INTO "queue" VALUES('narrow',0,1,'100/1h');
CREATE TABLE queue_start (
	queue text NOT NULL,
	at integer NOT NULL,
	n integer NOT NULL
) STRICT;
INSERT INTO "queue_start" VALUES('narrow',1798158601404,1);
CREATE TABLE recheck (
	id integer PRIMARY KEY,
	job_id integer,
	lock_key text
) STRICT;
CREATE TABLE run (
	id integer PRIMARY KEY,
	schedule text NOT NULL,
	cause text NOT NULL,
	tick integer NOT NULL,
	recorded_at integer NOT NULL,
	job_id integer,
	skipped integer NOT NULL,
	last_tick integer,
	reason text,
	state text,
	finished_at integer,
	outcome text,
	exit_code integer,
	signal integer,
	http_status integer,
	duration_ms integer,
	CHECK ((job_id IS NULL) = (skipped > 0))
) STRICT;
INSERT INTO "run" VALUES(1,'resting','manual',1798156800060,1798156800060,1,0,NULL,NULL,'completed',1798156800077,'succeeded',0,NULL,NULL,6);
INSERT INTO "run" VALUES(2,'daily','tick',1798158600000,1798158600940,2,0,NULL,NULL,'completed',1798158600950,'succeeded',NULL,NULL,NULL,0);
CREATE TABLE schedule (
	name text PRIMARY KEY,
	expr text NOT NULL,
	tz text NOT NULL,
	overlap text NOT NULL,
	catch_up text NOT NULL,
	expect_success integer NOT NULL,
	job text NOT NULL,
	task_defaults text NOT NULL,
	home text,
	source text,
	boot_node text,
	boot_host text,
	boot_id text,
	set_by text NOT NULL,
	set_at integer NOT NULL,
	paused integer NOT NULL DEFAULT 0,
	next_at integer NOT NULL DEFAULT 0,
	skips integer NOT NULL DEFAULT 0,
	watched_from integer NOT NULL DEFAULT 0,
	alarm_at integer NOT NULL DEFAULT 0,
	alarmed_for integer NOT NULL DEFAULT 0,
	due_at integer
) STRICT;
INSERT INTO "schedule" VALUES('daily','30 9 * * *','Asia/Tokyo','allow','all',2592000000,'{"name":"daily","task":"noop","params":{"n":1},"max_attempts":1}','{}',NULL,NULL,NULL,NULL,NULL,'root',1798156800049,0,1798245000000,0,1798156800049,1800748800049,0,1798245000000);
INSERT INTO "schedule" VALUES('resting','@every 6h','UTC','queue','none',0,'{"name":"resting","shell":"echo tick","cwd":"/","max_attempts":1,"host":"one"}','{}',NULL,NULL,NULL,NULL,NULL,'root',1798156800055,1,1798178400000,0,1798156800055,0,0,NULL);
CREATE TABLE step (
	job_id integer NOT NULL,
	is_gate integer NOT NULL,
	name text NOT NULL,
	attempt integer NOT NULL,
	position integer NOT NULL,
	finished_at integer NOT NULL,
	truncated integer NOT NULL,
	output blob NOT NULL,
	PRIMARY KEY (job_id, is_gate, name)
) STRICT;
INSERT INTO "step" VALUES(6,0,'build',1,0,1798158601040,0,X'6275696C7420696E20617474656D707420310A');
INSERT INTO "step" VALUES(12,0,'build',1,0,1798158601244,0,X'6275696C7420696E20617474656D707420310A');
INSERT INTO "step" VALUES(12,1,'first',1,1,1798158601291,0,X'666972737420617070726F766564');
INSERT INTO "step" VALUES(18,0,'build',1,0,1798158601423,0,X'6275696C7420696E20617474656D707420310A');
CREATE TABLE tally (
	queue text NOT NULL,
	host text NOT NULL,
	need text NOT NULL,
	state text NOT NULL,
	n integer NOT NULL,
	PRIMARY KEY (queue, host, need, state)
) STRICT, WITHOUT ROWID;
INSERT INTO "tally" VALUES('default','','http','cancelled',1);
INSERT INTO "tally" VALUES('default','','http','delayed',0);
INSERT INTO "tally" VALUES('default','','task:noop','blocked',3);
INSERT INTO "tally" VALUES('default','','task:noop','cancelled',1);
INSERT INTO "tally" VALUES('default','','task:noop','completed',3);
INSERT INTO "tally" VALUES('default','','task:noop','delayed',1);
INSERT INTO "tally" VALUES('default','','task:noop','running',0);
INSERT INTO "tally" VALUES('default','','task:noop','waiting',0);
INSERT INTO "tally" VALUES('default','','task:report','completed',1);
INSERT INTO "tally" VALUES('default','','task:report','running',0);
INSERT INTO "tally" VALUES('default','one','shell','completed',3);
INSERT INTO "tally" VALUES('default','one','shell','dead',2);
INSERT INTO "tally" VALUES('default','one','shell','delayed',1);
INSERT INTO "tally" VALUES('default','one','shell','paused',1);
INSERT INTO "tally" VALUES('default','one','shell','running',0);
INSERT INTO "tally" VALUES('default','one','shell','waiting',0);
INSERT INTO "tally" VALUES('default','one','task:noop','blocked',1);
INSERT INTO "tally" VALUES('held','one','shell','waiting',1);
INSERT INTO "tally" VALUES('narrow','','task:noop','waiting',2);
INSERT INTO "tally" VALUES('narrow','one','shell','running',1);
CREATE INDEX job_waiting ON job (queue, host, need, priority, turn) WHERE state = 'waiting';
CREATE INDEX job_delayed ON job (run_at) WHERE state = 'delayed';
CREATE INDEX job_running ON job (id) WHERE state = 'running';
CREATE INDEX job_paused ON job (id) WHERE state = 'paused';
CREATE INDEX job_wished ON job (node) WHERE wish IS NOT NULL;
CREATE INDEX job_queued ON job (name, queue, id) WHERE (state = 'waiting' OR state = 'blocked' OR state = 'delayed')
;
CREATE INDEX job_locking ON job (lock_key, state, awaits, priority, turn)
	WHERE lock_key IS NOT NULL AND finished_at IS NULL
;
CREATE UNIQUE INDEX job_key ON job (idem_key) WHERE idem_key IS NOT NULL AND state <> 'dead' AND state <> 'cancelled'
;
CREATE UNIQUE INDEX attempt_key ON attempt (job_id, number);
CREATE INDEX dependency_child ON dependency (child);
CREATE INDEX queue_start_at ON queue_start (queue, at);
CREATE INDEX schedule_due ON schedule (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedule_source ON schedule (source) WHERE source IS NOT NULL;
CREATE INDEX schedule_boot ON schedule (boot_node) WHERE boot_node IS NOT NULL;
CREATE UNIQUE INDEX run_tick ON run (schedule, tick) WHERE cause = 'tick';
CREATE INDEX run_order ON run (schedule, id);
CREATE INDEX run_made ON run (schedule, job_id) WHERE job_id IS NOT NULL;
CREATE INDEX run_success ON run (schedule, finished_at) WHERE state = 'completed';
CREATE INDEX run_age ON run (recorded_at);
COMMIT;
