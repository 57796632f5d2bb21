-- A store as format 0003 left it: a chain of two runs, a draft, and a confined task whose one run succeeded with a refusal.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE attempts (
	run_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	lease TEXT NOT NULL, 
	worker TEXT NOT NULL, 
	status TEXT NOT NULL, 
	reason TEXT, 
	exit_code INTEGER, 
	pool TEXT, 
	started_at BIGINT NOT NULL, 
	ended_at BIGINT, node TEXT, 
	PRIMARY KEY (run_id, number), 
	CONSTRAINT attempts_status CHECK (status = 'queued' OR status = 'waiting' OR status = 'running' OR status = 'retrying' OR status = 'succeeded' OR status = 'failed' OR status = 'denied' OR status = 'cancelled' OR status = 'ambiguous' OR status = 'skipped' OR status = 'missed'), 
	CONSTRAINT attempts_run FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "attempts" VALUES('528bb7eb362de39410ce',1,'f4b67d3e961b641251e1','6a00809551033f9c7c94','succeeded',NULL,0,NULL,1798779600000000,1798779600000000,NULL);
INSERT INTO "attempts" VALUES('8adc179921bc2f6d4987',1,'07da93c4031ab19b2510','6a00809551033f9c7c94','failed','exit-code',3,NULL,1798779600000000,1798779600000000,NULL);
INSERT INTO "attempts" VALUES('b795cd718f42364b2a42',1,'1d540f96749990e5d0d6','fa88aa9c723246099b8c','succeeded',NULL,0,NULL,1798779600000000,1798779600000000,NULL);
CREATE TABLE changes (
	seq INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	task_id TEXT, 
	revision INTEGER, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	detail JSON NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (seq), 
	CONSTRAINT changes_owner FOREIGN KEY(owner) REFERENCES owners (name), 
	CONSTRAINT changes_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
INSERT INTO "changes" VALUES(1,'owner','65bcb6a610f2c9f19856',1,'tester','created','{}',1798779600000000);
INSERT INTO "changes" VALUES(2,'owner','9ab06424a72616c470ef',1,'tester','created','{}',1798779600000000);
INSERT INTO "changes" VALUES(3,'owner','174755730403ab96cdf9',1,'tester','created','{}',1798779600000000);
INSERT INTO "changes" VALUES(4,'owner','a280db5923a0069591be',1,'tester','created','{}',1798779600000000);
INSERT INTO "changes" VALUES(5,'owner','65bcb6a610f2c9f19856',1,'tester','approved','{"grant": "e0bf035762c6bbbba011", "permissions": {"secrets": [], "unconfined": true}}',1798779600000000);
INSERT INTO "changes" VALUES(6,'owner','65bcb6a610f2c9f19856',1,'tester','enabled','{}',1798779600000000);
INSERT INTO "changes" VALUES(7,'owner','9ab06424a72616c470ef',1,'tester','approved','{"grant": "3205b1bd399d58bf9d21", "permissions": {"secrets": [], "unconfined": true}}',1798779600000000);
INSERT INTO "changes" VALUES(8,'owner','9ab06424a72616c470ef',1,'tester','enabled','{}',1798779600000000);
INSERT INTO "changes" VALUES(9,'owner','a280db5923a0069591be',1,'tester','approved','{"grant": "cf91998baaf6417397fb", "permissions": {"read": [], "write": [], "network": [], "secrets": [], "unconfined": false}}',1798779600000000);
INSERT INTO "changes" VALUES(10,'owner','65bcb6a610f2c9f19856',1,'tester','ran','{"run": "528bb7eb362de39410ce"}',1798779600000000);
INSERT INTO "changes" VALUES(11,'owner','65bcb6a610f2c9f19856',1,'tester','paused','{}',1798779600000000);
INSERT INTO "changes" VALUES(12,'owner','a280db5923a0069591be',1,'tester','ran','{"run": "b795cd718f42364b2a42"}',1798779600000000);
CREATE TABLE chunks (
	file_id TEXT NOT NULL, 
	start BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (file_id, start), 
	CONSTRAINT chunks_file FOREIGN KEY(file_id) REFERENCES files (id) ON DELETE CASCADE
);
CREATE TABLE deliveries (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	run_id TEXT, 
	channel TEXT NOT NULL, 
	event TEXT NOT NULL, 
	title TEXT NOT NULL, 
	body TEXT NOT NULL, 
	data JSON NOT NULL, 
	status TEXT NOT NULL, 
	next_try_at BIGINT, 
	tries INTEGER NOT NULL, 
	parts_sent INTEGER NOT NULL, 
	worker TEXT, 
	error TEXT, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	delivered_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT deliveries_status CHECK (status = 'pending' OR status = 'delivered' OR status = 'dead'), 
	CONSTRAINT deliveries_task FOREIGN KEY(task_id) REFERENCES tasks (id), 
	CONSTRAINT deliveries_id UNIQUE (id)
);
CREATE TABLE events (
	seq INTEGER NOT NULL, 
	run_id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	bytes INTEGER NOT NULL, 
	is_kept BOOLEAN NOT NULL, 
	received_at BIGINT NOT NULL, 
	PRIMARY KEY (seq), 
	CONSTRAINT events_run_id UNIQUE (run_id), 
	CONSTRAINT events_run FOREIGN KEY(run_id) REFERENCES runs (id), 
	CONSTRAINT events_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
CREATE TABLE files (
	id TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	mode INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	bytes BIGINT NOT NULL, 
	modified BIGINT NOT NULL, 
	resumed_at BIGINT NOT NULL, 
	stored_at BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE grants (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	authority TEXT NOT NULL, 
	grantor TEXT NOT NULL, 
	granted_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	revoked_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT grants_revision FOREIGN KEY(task_id, revision) REFERENCES revisions (task_id, number), 
	CONSTRAINT grants_id UNIQUE (id)
);
INSERT INTO "grants" VALUES(1,'e0bf035762c6bbbba011','65bcb6a610f2c9f19856',1,'{"permissions": {"secrets": [], "unconfined": true}, "path": "/usr/bin:/bin", "toolchains": [], "user_home": "/home/owner", "umask": 18, "server_tools": [], "agent": null}','tester',1798779600000000,NULL,NULL);
INSERT INTO "grants" VALUES(2,'3205b1bd399d58bf9d21','9ab06424a72616c470ef',1,'{"permissions": {"secrets": [], "unconfined": true}, "path": "/usr/bin:/bin", "toolchains": [], "user_home": "/home/owner", "umask": 18, "server_tools": [], "agent": null}','tester',1798779600000000,NULL,NULL);
INSERT INTO "grants" VALUES(3,'cf91998baaf6417397fb','a280db5923a0069591be',1,'{"permissions": {"read": [], "write": [], "network": [], "secrets": [], "unconfined": false}, "path": "/usr/bin:/bin", "toolchains": [], "user_home": "/home/owner", "umask": 18, "server_tools": [], "agent": null}','tester',1798779600000000,NULL,NULL);
CREATE TABLE halts (
	seq INTEGER NOT NULL, 
	actor TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	reason TEXT, 
	PRIMARY KEY (seq)
);
CREATE TABLE hooks (
	task_id TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at BIGINT NOT NULL, 
	PRIMARY KEY (task_id), 
	CONSTRAINT hooks_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
CREATE TABLE marks (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE nodes (
	id TEXT NOT NULL, 
	pools JSON NOT NULL, 
	day_budget DOUBLE, 
	seen_at BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE notices (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	run_id TEXT, 
	kind TEXT NOT NULL, 
	message TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	dismissed_at BIGINT, 
	dismissed_by TEXT, 
	PRIMARY KEY (seq), 
	CONSTRAINT notices_task FOREIGN KEY(task_id) REFERENCES tasks (id), 
	CONSTRAINT notices_id UNIQUE (id)
);
INSERT INTO "notices" VALUES(1,'9cdbc11a3523722104c2','9ab06424a72616c470ef','8adc179921bc2f6d4987','failure','repair failed (exit-code). The command exited with status 3. Read the transcript: remit logs 8adc1799',1798779600000000,NULL,NULL);
INSERT INTO "notices" VALUES(2,'b3cda084c26e59da53c4','a280db5923a0069591be','b795cd718f42364b2a42','refusal','It succeeded, though /home/owner/archive was made in its private home, which is thrown away. To keep it from now on: remit approve archive --allow-write /home/owner/archive',1798779600000000,NULL,NULL);
CREATE TABLE offers (
	run_id TEXT NOT NULL, 
	job_id BIGINT, 
	PRIMARY KEY (run_id), 
	CONSTRAINT offers_run FOREIGN KEY(run_id) REFERENCES runs (id)
);
CREATE TABLE owners (
	seq INTEGER NOT NULL, 
	name TEXT NOT NULL, is_admin BOOLEAN DEFAULT 0 NOT NULL, bounds JSON, disabled_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT owners_name UNIQUE (name)
);
INSERT INTO "owners" VALUES(1,'owner',1,'{"read": [], "write": [], "network": [], "secrets": [], "unconfined": false}',NULL);
CREATE TABLE proposals (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	action TEXT NOT NULL, 
	definition TEXT, 
	status TEXT NOT NULL, 
	proposer TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	decided_by TEXT, 
	decided_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT proposals_id UNIQUE (id), 
	CONSTRAINT proposals_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
CREATE TABLE replies (
	token_id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	status INTEGER, 
	body TEXT, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (token_id, "key")
);
CREATE TABLE revisions (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	definition TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	author TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (task_id, number), 
	CONSTRAINT revisions_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
INSERT INTO "revisions" VALUES('65bcb6a610f2c9f19856',1,'{"limits":{"memory":"none","processes":"none","temp":"none"},"overlap":"skip","pause_after":3,"permissions":{"secrets":[],"unconfined":true},"schedule":"daily at 9:00","shell":"echo hello","timeout":"30m","timezone":"UTC","workspace":"/"}','94ea1d6f24e3ca21030721b979ec2c28d4dee08cebb70fc1408e4ad8b9178cda','tester',1798779600000000);
INSERT INTO "revisions" VALUES('9ab06424a72616c470ef',1,'{"after":{"on":"success","task":"check"},"limits":{"memory":"none","processes":"none","temp":"none"},"overlap":"skip","pause_after":3,"permissions":{"secrets":[],"unconfined":true},"shell":"exit 3","timeout":"30m","timezone":"UTC","workspace":"/"}','4ad70815dad6b69e6aa563e4d9a3f3570a8f694677a9ca8a721d1ce90a58abde','tester',1798779600000000);
INSERT INTO "revisions" VALUES('174755730403ab96cdf9',1,'{"limits":{"memory":"8GiB","processes":4096,"temp":"16GiB"},"overlap":"skip","pause_after":3,"permissions":{"network":[],"read":[],"secrets":[],"unconfined":false,"write":[]},"shell":"true","timeout":"30m","timezone":"UTC","workspace":"/"}','b4d712e8705b190af274af25b0bb550e0b3f513573cc8f145f1e47601bb29ad4','tester',1798779600000000);
INSERT INTO "revisions" VALUES('a280db5923a0069591be',1,'{"limits":{"memory":"8GiB","processes":4096,"temp":"16GiB"},"overlap":"skip","pause_after":3,"permissions":{"network":[],"read":[],"secrets":[],"unconfined":false,"write":[]},"shell":"false | cat; mkdir ~/archive; date > ~/archive/today","timeout":"30m","timezone":"UTC","workspace":"/"}','d04fd2477beea94b114336ff63596abb13cc860301312e8b951a73d2e0588d7c','tester',1798779600000000);
CREATE TABLE runs (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	grant_id TEXT, 
	"trigger" TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	slot BIGINT, 
	"key" TEXT, 
	parent TEXT, 
	due_at BIGINT NOT NULL, 
	start_at BIGINT, 
	start_by BIGINT, 
	timed_at BIGINT, 
	attempts INTEGER NOT NULL, 
	story JSON, 
	missed_count BIGINT NOT NULL, 
	reserved_for TEXT, 
	status TEXT NOT NULL, 
	reason TEXT, 
	message TEXT, 
	outcome JSON, 
	cancel_reason TEXT, 
	cancelled_by TEXT, 
	cancelled_at BIGINT, 
	created_at BIGINT NOT NULL, 
	started_at BIGINT, 
	finished_at BIGINT, owner TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (seq), 
	CONSTRAINT runs_granted CHECK (started_at IS NULL OR grant_id IS NOT NULL), 
	CONSTRAINT runs_reason CHECK ((finished_at IS NULL OR status = 'succeeded') = (reason IS NULL)), 
	CONSTRAINT runs_status CHECK (status = 'queued' OR status = 'waiting' OR status = 'running' OR status = 'retrying' OR status = 'succeeded' OR status = 'failed' OR status = 'denied' OR status = 'cancelled' OR status = 'ambiguous' OR status = 'skipped' OR status = 'missed'), 
	CONSTRAINT runs_grant FOREIGN KEY(grant_id) REFERENCES grants (id), 
	CONSTRAINT runs_revision FOREIGN KEY(task_id, revision) REFERENCES revisions (task_id, number), 
	CONSTRAINT runs_id UNIQUE (id), 
	CONSTRAINT runs_slot UNIQUE (task_id, slot)
);
INSERT INTO "runs" VALUES(1,'528bb7eb362de39410ce','65bcb6a610f2c9f19856',1,'e0bf035762c6bbbba011','manual','tester',NULL,NULL,NULL,1798779600000000,NULL,NULL,NULL,1,NULL,0,'6a00809551033f9c7c94','succeeded',NULL,NULL,'{"reason": null, "detail": null, "summary": "hello", "exit_code": 0, "nothing_to_report": false, "sandbox": "none", "usage": {"input_tokens": 0, "output_tokens": 0, "cost": 0.0}, "refusals": [], "unreadable": [], "changes": null, "artifacts": [], "warnings": [], "advice": null, "work": null}',NULL,NULL,NULL,1798779600000000,1798779600000000,1798779600000000,'owner');
INSERT INTO "runs" VALUES(2,'8adc179921bc2f6d4987','9ab06424a72616c470ef',1,'3205b1bd399d58bf9d21','chain','check',NULL,'after:528bb7eb362de39410ce','528bb7eb362de39410ce',1798779600000000,NULL,1798801200000000,NULL,1,NULL,0,'6a00809551033f9c7c94','failed','exit-code','The command exited with status 3. Read the transcript: remit logs 8adc1799','{"reason": "exit-code", "detail": "The command exited with status 3.", "summary": null, "exit_code": 3, "nothing_to_report": false, "sandbox": "none", "usage": {"input_tokens": 0, "output_tokens": 0, "cost": 0.0}, "refusals": [], "unreadable": [], "changes": null, "artifacts": [], "warnings": [], "advice": null, "work": null}',NULL,NULL,NULL,1798779600000000,1798779600000000,1798779600000000,'owner');
INSERT INTO "runs" VALUES(3,'b795cd718f42364b2a42','a280db5923a0069591be',1,'cf91998baaf6417397fb','manual','tester',NULL,NULL,NULL,1798779600000000,NULL,NULL,NULL,1,NULL,0,'fa88aa9c723246099b8c','succeeded',NULL,'It succeeded, though /home/owner/archive was made in its private home, which is thrown away. To keep it from now on: remit approve archive --allow-write /home/owner/archive','{"reason": null, "detail": null, "summary": null, "exit_code": 0, "nothing_to_report": false, "sandbox": "bubblewrap", "usage": {"input_tokens": 0, "output_tokens": 0, "cost": 0.0}, "refusals": [{"kind": "write", "target": "/home/owner/archive", "allow": "/home/owner/archive", "made_up": false, "thrown_away": true}], "unreadable": [], "changes": null, "artifacts": [], "warnings": [], "advice": null, "work": null}',NULL,NULL,NULL,1798779600000000,1798779600000000,1798779600000000,'owner');
CREATE TABLE secrets (
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at BIGINT NOT NULL, 
	PRIMARY KEY (owner, name), 
	CONSTRAINT secrets_owner FOREIGN KEY(owner) REFERENCES owners (name)
);
CREATE TABLE starts (
	lease TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	cost DOUBLE NOT NULL, 
	PRIMARY KEY (lease), 
	CONSTRAINT starts_task FOREIGN KEY(task_id) REFERENCES tasks (id)
);
CREATE TABLE tasks (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	held_name TEXT, 
	source TEXT, 
	state TEXT NOT NULL, 
	state_reason TEXT, 
	revision INTEGER NOT NULL, 
	grant_id TEXT, 
	lapses_at BIGINT, 
	next_run_at BIGINT, 
	planned_at BIGINT, 
	resumes_to TEXT, 
	paused_for TEXT, 
	failures INTEGER NOT NULL, 
	incident JSON, 
	check_at BIGINT, 
	"after" TEXT, 
	pool TEXT, 
	queues BOOLEAN NOT NULL, 
	created_at BIGINT NOT NULL, runs_on TEXT, 
	PRIMARY KEY (id), 
	CONSTRAINT tasks_granted CHECK (state IN ('draft', 'deleted') OR grant_id IS NOT NULL), 
	CONSTRAINT tasks_planned CHECK (state = 'enabled' OR next_run_at IS NULL), 
	CONSTRAINT tasks_state CHECK (state = 'draft' OR state = 'ready' OR state = 'enabled' OR state = 'paused' OR state = 'needs_attention' OR state = 'completed' OR state = 'deleted'), 
	CONSTRAINT tasks_owner FOREIGN KEY(owner) REFERENCES owners (name), 
	CONSTRAINT tasks_held_name UNIQUE (owner, held_name)
);
INSERT INTO "tasks" VALUES('65bcb6a610f2c9f19856','owner','check','check',NULL,'paused','requested',1,'e0bf035762c6bbbba011',NULL,NULL,NULL,'enabled','requested',0,NULL,NULL,NULL,NULL,0,1798779600000000,NULL);
INSERT INTO "tasks" VALUES('9ab06424a72616c470ef','owner','repair','repair',NULL,'enabled',NULL,1,'3205b1bd399d58bf9d21',NULL,NULL,NULL,NULL,NULL,0,'{"id": "8adc179921bc2f6d4987", "failures": 1, "alerted": 3, "is_in_the_work": true}',NULL,'check',NULL,0,1798779600000000,NULL);
INSERT INTO "tasks" VALUES('174755730403ab96cdf9','owner','later','later',NULL,'draft',NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,1798866000000000,NULL,NULL,0,1798779600000000,NULL);
INSERT INTO "tasks" VALUES('a280db5923a0069591be','owner','archive','archive',NULL,'ready',NULL,1,'cf91998baaf6417397fb',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,1798779600000000,NULL);
CREATE TABLE tokens (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	scopes JSON NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	revoked_at BIGINT, 
	PRIMARY KEY (seq), 
	CONSTRAINT tokens_id UNIQUE (id), 
	CONSTRAINT tokens_digest UNIQUE (digest), 
	CONSTRAINT tokens_owner FOREIGN KEY(owner) REFERENCES owners (name)
);
CREATE TABLE tolerated (
	grant_id TEXT NOT NULL, 
	refusal TEXT NOT NULL, 
	PRIMARY KEY (grant_id, refusal), 
	CONSTRAINT tolerated_grant FOREIGN KEY(grant_id) REFERENCES grants (id)
);
INSERT INTO "tolerated" VALUES('cf91998baaf6417397fb','thrown-away /home/owner/archive');
CREATE TABLE undoings (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	actor TEXT, 
	job_id BIGINT NOT NULL, 
	answer JSON, 
	PRIMARY KEY (id), 
	CONSTRAINT undoings_run FOREIGN KEY(run_id) REFERENCES runs (id)
);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	role TEXT NOT NULL, 
	beat DOUBLE NOT NULL, about JSON, heartbeat_id BIGINT, 
	PRIMARY KEY (id)
);
CREATE INDEX tasks_after ON tasks (owner, "after") WHERE after IS NOT NULL;
CREATE INDEX tasks_check_at ON tasks (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX tasks_lapses_at ON tasks (lapses_at) WHERE lapses_at IS NOT NULL;
CREATE INDEX tasks_next_run_at ON tasks (next_run_at) WHERE next_run_at IS NOT NULL;
CREATE INDEX tasks_planned_at ON tasks (planned_at) WHERE planned_at IS NOT NULL;
CREATE INDEX changes_by_task ON changes (task_id, seq);
CREATE INDEX deliveries_due ON deliveries (next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX deliveries_in_line ON deliveries (status, task_id, channel, seq);
CREATE INDEX deliveries_run ON deliveries (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX notices_by_task ON notices (task_id, seq);
CREATE INDEX notices_open ON notices (dismissed_at, seq);
CREATE INDEX notices_run ON notices (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX starts_by_task ON starts (task_id, at);
CREATE INDEX starts_by_time ON starts (at);
CREATE INDEX grants_task ON grants (task_id, seq);
CREATE INDEX runs_by_status ON runs (status, seq);
CREATE UNIQUE INDEX runs_key ON runs (task_id, "key") WHERE key IS NOT NULL;
CREATE INDEX runs_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX runs_task ON runs (task_id, seq);
CREATE INDEX runs_task_status ON runs (task_id, status);
CREATE INDEX runs_timed ON runs (status, timed_at) WHERE timed_at IS NOT NULL;
CREATE INDEX runs_by_owner ON runs (owner, seq);
CREATE INDEX changes_by_owner ON changes (owner, seq);
CREATE INDEX tasks_by_state ON tasks (owner, state, name);
CREATE INDEX events_by_time ON events (task_id, received_at);
CREATE INDEX events_kept ON events (task_id, is_kept, seq);
CREATE INDEX proposals_by_task ON proposals (task_id, status);
CREATE INDEX proposals_by_expiry ON proposals (status, expires_at);
CREATE INDEX replies_by_age ON replies (created_at);
CREATE INDEX offers_held ON offers (run_id) WHERE job_id IS NULL;
CREATE INDEX undoings_by_run ON undoings (run_id);
CREATE INDEX files_by_holder ON files (holder);
COMMIT;
